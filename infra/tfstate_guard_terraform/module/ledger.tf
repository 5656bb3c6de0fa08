# The ledger is the record of incidents, and Terraform can't leave a table behind when it destroys. So a
# function makes it, or finds the one that an earlier guard of this bucket left.

locals {
  setup = merge(local.ledger, {
    bucket     = var.bucket
    account    = local.account
    region     = local.region
    deployment = local.deployment
    name       = local.names.ledger
  })
  deployment  = terraform_data.deployment.id
  found       = jsondecode(aws_lambda_invocation.ledger.result)
  deployed_at = local.found.deployed_at
}

resource "terraform_data" "deployment" {
  triggers_replace = var.bucket

  depends_on = [aws_ssm_parameter.one_guard_per_bucket]
}

module "setup" {
  source = "./modules/function"

  name            = "${local.name}-setup"
  platform        = local.platform
  definition      = local.setup_function
  inline_policies = { setup = local.setup_policy }

  depends_on = [aws_ssm_parameter.one_guard_per_bucket]
}

# It fails if the bucket is missing, unversioned, or in another account or region.
resource "aws_lambda_invocation" "ledger" {
  function_name = module.setup.name
  input         = jsonencode({ tags = coalesce(module.setup.tags_all, {}) })
  triggers      = { setup = sha256(jsonencode(local.setup)) }
}

# An aws_s3_bucket_notification replaces all of a bucket's notifications, so this module has none. It warns,
# in the apply that looked. After that the guard's sweep does: to look at each plan would take a data source,
# which fails a read-only role, or within this block makes every plan exit 2 under -detailed-exitcode.
check "bucket_events" {
  assert {
    condition     = local.found.warning == "" || timecmp(plantimestamp(), local.found.time) > 0
    error_message = "s3://${var.bucket}: ${local.found.warning}"
  }
}
