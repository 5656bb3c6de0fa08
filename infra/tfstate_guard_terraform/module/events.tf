locals {
  queue_policies = {
    for name, arn in { events = local.queue_arn, dead_letters = local.dead_letters_arn } : name => jsonencode({
      Version = "2012-10-17"
      Statement = [
        { Effect = "Deny", Principal = { AWS = "*" }, Action = "sqs:*", Resource = arn, Condition = local.without_tls },
        {
          Effect    = "Allow"
          Principal = { Service = "events.amazonaws.com" }
          Action    = "sqs:SendMessage"
          Resource  = arn
          Condition = { ArnEquals = { "aws:SourceArn" = local.rule_arn } }
        },
      ]
    })
  }
}

resource "aws_sqs_queue" "dead_letters" {
  name                       = local.names.dead_letters
  visibility_timeout_seconds = local.queues.VisibilityTimeout
  message_retention_seconds  = local.queues.MessageRetentionPeriod
  sqs_managed_sse_enabled    = true
  policy                     = local.queue_policies.dead_letters
  tags                       = var.tags

  depends_on = [aws_ssm_parameter.one_guard_per_bucket]
}

resource "aws_sqs_queue" "events" {
  name                       = local.names.queue
  visibility_timeout_seconds = local.queues.VisibilityTimeout
  message_retention_seconds  = local.queues.MessageRetentionPeriod
  sqs_managed_sse_enabled    = true
  policy                     = local.queue_policies.events
  redrive_policy             = jsonencode({ deadLetterTargetArn = local.dead_letters_arn, maxReceiveCount = local.queues.MaxReceiveCount })
  tags                       = var.tags

  depends_on = [aws_sqs_queue.dead_letters]
}

resource "aws_cloudwatch_event_rule" "writes" {
  name          = local.names.rule
  description   = local.descriptions.rule
  event_pattern = jsonencode(local.event_pattern)
  tags          = var.tags

  depends_on = [aws_ssm_parameter.one_guard_per_bucket]
}

resource "aws_cloudwatch_event_target" "writes" {
  rule = aws_cloudwatch_event_rule.writes.name
  arn  = local.queue_arn

  dead_letter_config {
    arn = local.dead_letters_arn
  }

  depends_on = [aws_sqs_queue.events]
}

resource "aws_lambda_event_source_mapping" "events" {
  function_name           = module.guard.name
  event_source_arn        = local.queue_arn
  batch_size              = local.mapping.batch_size
  function_response_types = ["ReportBatchItemFailures"]
  tags                    = var.tags

  scaling_config {
    maximum_concurrency = local.mapping.maximum_concurrency
  }

  depends_on = [aws_sqs_queue.events]
}

resource "aws_cloudwatch_event_rule" "sweep" {
  name                = "${local.name}-sweep"
  description         = local.descriptions.sweep
  schedule_expression = "rate(${local.sweep.minutes} minutes)"
  tags                = var.tags

  depends_on = [aws_ssm_parameter.one_guard_per_bucket]
}

resource "aws_lambda_permission" "sweep" {
  function_name = module.guard.name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  source_arn    = format(local.arn, "events", "rule/${aws_cloudwatch_event_rule.sweep.name}")
}

resource "aws_cloudwatch_event_target" "sweep" {
  rule  = aws_cloudwatch_event_rule.sweep.name
  arn   = module.guard.arn
  input = jsonencode(local.sweep.event)

  depends_on = [aws_lambda_permission.sweep, aws_sqs_queue.events]
}
