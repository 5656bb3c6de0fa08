resource "aws_sqs_queue" "this" {
  for_each = { events = local.names.queue, dead_letters = local.names.dead_letters }

  name                       = each.value
  visibility_timeout_seconds = local.queues.VisibilityTimeout
  message_retention_seconds  = local.queues.MessageRetentionPeriod
  sqs_managed_sse_enabled    = true
  tags                       = var.tags

  depends_on = [aws_ssm_parameter.one_guard_per_bucket]

  # The next resource owns it. This one would read it back, and plan to rewrite its white space.
  lifecycle {
    ignore_changes = [redrive_policy]
  }
}

resource "aws_sqs_queue_redrive_policy" "events" {
  queue_url      = aws_sqs_queue.this["events"].url
  redrive_policy = jsonencode({ deadLetterTargetArn = local.dead_letters_arn, maxReceiveCount = local.queues.MaxReceiveCount })

  depends_on = [aws_sqs_queue.this]
}

resource "aws_sqs_queue_policy" "this" {
  for_each = { events = local.queue_arn, dead_letters = local.dead_letters_arn }

  queue_url = aws_sqs_queue.this[each.key].url

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Deny", Principal = { AWS = "*" }, Action = "sqs:*", Resource = each.value, Condition = local.without_tls },
      {
        Effect    = "Allow"
        Principal = { Service = "events.amazonaws.com" }
        Action    = "sqs:SendMessage"
        Resource  = each.value
        Condition = { ArnEquals = { "aws:SourceArn" = local.rule_arn } }
      },
    ]
  })

  # No event gets in before there is a place for those that fail.
  depends_on = [aws_sqs_queue_redrive_policy.events]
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

  depends_on = [aws_sqs_queue_policy.this]

  lifecycle {
    replace_triggered_by = [aws_cloudwatch_event_rule.writes.id]
  }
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

  depends_on = [aws_sqs_queue.this]

  lifecycle {
    replace_triggered_by = [terraform_data.functions]
  }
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

  lifecycle {
    replace_triggered_by = [terraform_data.functions]
  }
}

resource "aws_cloudwatch_event_target" "sweep" {
  rule  = aws_cloudwatch_event_rule.sweep.name
  arn   = module.guard.arn
  input = jsonencode(local.sweep.event)

  depends_on = [aws_lambda_permission.sweep, aws_sqs_queue.this]

  lifecycle {
    replace_triggered_by = [aws_cloudwatch_event_rule.sweep.id]
  }
}
