locals {
  topics_key_arn = aws_kms_key.topics.arn

  # People get serious alerts, and every alarm. An alarm has no attributes, so it would pass no filter.
  filters = { text = jsonencode({ severity = local.topics.serious }), alarms = null }

  chats      = { for service, secret in local.secrets : service => secret if secret != null }
  chat_names = { for service, chat in module.chat : service => { function = chat.name, logs = chat.log_group } }
  chat_topics = {
    for pair in setproduct(keys(local.chats), keys(local.filters)) :
    join(" ", pair) => { service = pair[0], topic = pair[1] }
  }
}

# CloudWatch can't publish through AWS's own key for SNS.
resource "aws_kms_key" "topics" {
  description         = local.descriptions.topics_key
  enable_key_rotation = true
  tags                = var.tags

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Principal = { AWS = "arn:${local.partition}:iam::${local.account}:root" }, Action = "kms:*", Resource = "*" },
      local.cloudwatch_statements.key,
    ]
  })

  depends_on = [aws_ssm_parameter.one_guard_per_bucket]
}

resource "aws_sns_topic" "this" {
  for_each = local.topic_names

  name              = each.value
  display_name      = local.topics.display_name
  kms_master_key_id = local.topics_key_arn
  tags              = var.tags

  # SNS demands a distinct Sid of each statement.
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [{
        Sid       = "OnlyTls"
        Effect    = "Deny"
        Principal = "*"
        Action    = "sns:Publish"
        Resource  = local.topic_arns[each.key]
        Condition = local.without_tls
      }],
      [for statement in [local.cloudwatch_statements.topic] : merge(statement, { Sid = "Alarms" }) if each.key == "alarms"],
    )
  })
}

resource "aws_sns_topic_subscription" "email" {
  for_each = {
    for pair in setproduct(distinct(var.emails), keys(local.filters)) :
    join(" ", pair) => { address = pair[0], topic = pair[1] }
  }

  topic_arn     = local.topic_arns[each.value.topic]
  protocol      = "email"
  endpoint      = each.value.address
  filter_policy = local.filters[each.value.topic]

  depends_on = [aws_sns_topic.this]

  lifecycle {
    replace_triggered_by = [aws_sns_topic.this["text"].id, aws_sns_topic.this["alarms"].id]
  }
}

module "chat" {
  source   = "./modules/function"
  for_each = local.chats

  name            = "${local.name}-${lower(each.key)}"
  platform        = local.platform
  definition      = local.chat_functions[each.key]
  inline_policies = { chat = local.chat_policies[each.key][startswith(each.value, "arn:") ? "by_arn" : "by_name"] }

  depends_on = [aws_ssm_parameter.one_guard_per_bucket]
}

resource "aws_lambda_permission" "chat" {
  for_each = local.chat_topics

  function_name = module.chat[each.value.service].name
  action        = "lambda:InvokeFunction"
  principal     = "sns.amazonaws.com"
  source_arn    = local.topic_arns[each.value.topic]

  lifecycle {
    replace_triggered_by = [terraform_data.functions]
  }
}

resource "aws_sns_topic_subscription" "chat" {
  for_each = local.chat_topics

  topic_arn     = local.topic_arns[each.value.topic]
  protocol      = "lambda"
  endpoint      = module.chat[each.value.service].arn
  filter_policy = local.filters[each.value.topic]

  depends_on = [aws_sns_topic.this, aws_lambda_permission.chat]

  lifecycle {
    replace_triggered_by = [aws_sns_topic.this["text"].id, aws_sns_topic.this["alarms"].id]
  }
}
