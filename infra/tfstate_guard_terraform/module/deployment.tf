# To Terraform, a block that was renamed without `moved` is one guard to destroy and another to make, in no
# order. The new one would fail on the old one's names, and leave the bucket with none. So a block that is new
# looks for a guard while it is planned, and the settings' precondition refuses the whole plan.

resource "terraform_data" "deployment" {
  input            = plantimestamp()
  triggers_replace = var.bucket

  lifecycle {
    ignore_changes = [input]
  }
}

# A data source that named the resource itself would wait for the apply.
locals {
  deployment    = terraform_data.deployment.id
  is_new        = terraform_data.deployment.input == plantimestamp()
  other_guards  = flatten(data.aws_ssm_parameters_by_path.guards[*].names)
  is_only_guard = !contains(local.other_guards, local.parameter_name)
}

# If a plan doesn't know the bucket, this is read in the apply, once this block's earlier settings are gone.
data "aws_ssm_parameters_by_path" "guards" {
  count = local.is_new ? 1 : 0

  path            = trimsuffix(local.parameter_name, "/${var.bucket}")
  with_decryption = false
}
