locals {
  keys = [for table in local.key_tables : { for name, value in table : name => value if value != null }]

  # Lambda measures its environment in bytes of JSON, where the settings are a string.
  bytes = {
    for name, value in { policy = local.policy, keys = local.keys, both = merge(local.policy, { keys = local.keys }) } :
    name => length(trim(base64encode(jsonencode(jsonencode(value))), "=")) * 3 / 4
  }

  # Keys that don't fit beside the other settings go into parameters of their own.
  keys_apart  = length(var.keys) == 0 ? false : floor(local.bytes.both) > local.limits.policy_bytes
  inline_keys = [for table in local.keys : table if !local.keys_apart]
  keys_text   = local.keys_apart ? base64gzip(jsonencode(local.keys)) : ""
  keys_digest = substr(sha256(local.keys_text), 0, local.limits.digest_characters)
  keys_parts  = ceil(length(local.keys_text) / local.limits.part_characters)
  stored_keys = local.keys_apart ? [local.keys_digest, local.keys_parts] : null

  buckets_with_stored_keys = local.keys_apart ? [var.bucket] : []
}

# New ones come before the settings that name them, and old ones go last.
resource "aws_ssm_parameter" "keys" {
  count = local.keys_parts

  name           = "${local.keys_path}${local.keys_digest}/${count.index}"
  description    = local.descriptions.keys
  type           = "String"
  insecure_value = substr(local.keys_text, count.index * local.limits.part_characters, local.limits.part_characters)
  tags           = var.tags

  lifecycle {
    create_before_destroy = true

    precondition {
      condition     = floor(local.bytes.keys) <= local.limits.keys_bytes
      error_message = "The variable keys takes ${floor(local.bytes.keys)} bytes, and ${local.limits.keys_bytes} fit. Use fewer, wider patterns."
    }
  }
}

# This leads commands to the guard. CDK makes one of the same name, so "ParameterAlreadyExists" too means that
# the bucket has a guard. All else waits for it: AWS would hand a second guard the first one's queues and topics.
resource "aws_ssm_parameter" "one_guard_per_bucket" {
  name           = local.parameter_name
  description    = local.descriptions.settings
  type           = "String"
  insecure_value = jsonencode(local.settings)
  tags           = var.tags

  depends_on = [aws_ssm_parameter.keys]

  lifecycle {
    precondition {
      condition     = local.is_only_guard
      error_message = "s3://${var.bucket} has a guard already, whose settings are in the SSM parameter ${local.parameter_name}. If you renamed or moved this module's block, add a block `moved` with `from = module.OLD_NAME` and `to = module.NEW_NAME`. If CDK deployed that guard, run `tfstate-guard remove` first."
    }

    precondition {
      condition     = floor(local.bytes.policy) <= local.limits.policy_bytes
      error_message = "With lock_tables, exclude and accounts, the function's settings take ${floor(local.bytes.policy)} bytes, and ${local.limits.policy_bytes} fit. Use fewer, wider patterns, or organization."
    }
  }
}
