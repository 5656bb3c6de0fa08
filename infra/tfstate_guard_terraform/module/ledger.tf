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
  found       = jsondecode(aws_lambda_invocation.ledger.result)
  deployed_at = local.found.deployed_at
}

module "setup" {
  source = "./modules/function"

  name            = "${local.name}-setup"
  platform        = local.platform
  definition      = local.setup_function
  inline_policies = { setup = local.setup_policy }

  depends_on = [aws_ssm_parameter.one_guard_per_bucket]
}

# Both fail if the bucket is missing, unversioned, or in another account or region.
resource "aws_lambda_invocation" "ledger" {
  function_name = module.setup.name
  input         = jsonencode({ tags = coalesce(module.setup.tags_all, {}) })
  triggers      = { setup = sha256(jsonencode(local.setup)) }

  depends_on = [aws_lambda_invocation.events]
}

# An aws_s3_bucket_notification would replace the bucket's other notifications. This adds to them, and only
# once, so it never fights one that turns events off. A destroy leaves them on: others may listen by then.
resource "aws_lambda_invocation" "events" {
  function_name = module.setup.name
  input         = jsonencode({ task = "events" })
  triggers      = { deployment = local.deployment }
}

# It warns in the apply that looked, and after that the guard does. To look at each plan would take a data
# source, which fails a read-only role, or within this block makes every plan exit 2 under -detailed-exitcode.
locals {
  looks          = [jsondecode(aws_lambda_invocation.events.result), local.found]
  events_warning = concat([for look in local.looks : look.warning if timecmp(plantimestamp(), look.time) <= 0], [""])[0]
}

check "bucket_events" {
  assert {
    condition     = local.events_warning == ""
    error_message = "s3://${var.bucket}: ${local.events_warning}"
  }
}
