# The values that these files use and don't define are in definition.tf.

data "aws_partition" "current" {}

data "aws_region" "current" {}

data "aws_caller_identity" "current" {}

# Names and ARNs follow from the bucket. So the settings can be stored before anything that they name, and a
# first plan shows the policies.
locals {
  partition = data.aws_partition.current.partition
  region    = data.aws_region.current.region
  account   = data.aws_caller_identity.current.account_id

  # The longest name below has 64 characters.
  name      = "tfstate-guard-${substr(replace(var.bucket, ".", "-"), 0, 28)}-${substr(sha256(var.bucket), 0, 8)}"
  arn       = "arn:${local.partition}:%s:${local.region}:${local.account}:%s"
  queue_url = "https://sqs.${local.region}.${data.aws_partition.current.dns_suffix}/${local.account}/%s"

  names = {
    function         = local.name
    logs             = "/aws/lambda/${local.name}"
    ledger           = "${local.name}-ledger"
    rule             = "${local.name}-writes"
    queue            = "${local.name}-events"
    queue_url        = format(local.queue_url, "${local.name}-events")
    dead_letters     = "${local.name}-dead-letters"
    dead_letters_url = format(local.queue_url, "${local.name}-dead-letters")
  }
  topic_names = { for topic in ["text", "json", "alarms"] : topic => "${local.name}-${topic}" }

  ledger_arn       = format(local.arn, "dynamodb", "table/${local.names.ledger}")
  rule_arn         = format(local.arn, "events", "rule/${local.names.rule}")
  queue_arn        = format(local.arn, "sqs", local.names.queue)
  dead_letters_arn = format(local.arn, "sqs", local.names.dead_letters)
  topic_arns       = { for topic, name in local.topic_names : topic => format(local.arn, "sns", name) }

  kms_key_arns = [for key in var.kms_keys : key if startswith(key, "arn:")]
  kms_key_ids  = [for key in var.kms_keys : key if !startswith(key, "arn:")]

  kms_key_wildcard = length(var.kms_keys) > 0 ? [] : ["*"]

  without_tls = { Bool = { "aws:SecureTransport" = "false" } }

  # What all the functions share.
  platform = merge(local.lambda, {
    zip                  = "${path.module}/function.zip"
    zip_hash             = filebase64sha256("${path.module}/function.zip")
    arn                  = local.arn
    architecture         = var.architecture
    permissions_boundary = var.permissions_boundary
    tags                 = var.tags
  })
}

module "guard" {
  source = "./modules/function"

  name             = local.names.function
  platform         = local.platform
  definition       = local.guard_function
  inline_policies  = local.guard_policies
  managed_policies = concat(local.probe_policies, local.account_policies)

  depends_on = [aws_lambda_invocation.ledger, aws_sns_topic.this]
}

# A replacement keeps its name, but not what was attached to it. Hence each replace_triggered_by.
resource "terraform_data" "functions" {
  triggers_replace = concat([module.guard.id], values(module.chat)[*].id)
}

resource "aws_iam_policy" "pipeline" {
  name        = "${local.name}-pipeline"
  description = local.descriptions.pipeline
  policy      = local.pipeline_policy
  tags        = var.tags

  depends_on = [aws_ssm_parameter.one_guard_per_bucket]
}
