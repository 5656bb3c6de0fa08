locals {
  alarm_arns = [
    for alarm in concat(values(aws_cloudwatch_metric_alarm.on_any), [aws_cloudwatch_metric_alarm.no_sweeps]) :
    format(local.arn, "cloudwatch", "alarm:${alarm.alarm_name}")
  ]
}

resource "aws_cloudwatch_metric_alarm" "on_any" {
  for_each = merge(local.alarms, local.chat_alarms)

  alarm_name          = "${local.name}-${each.key}"
  alarm_description   = each.value.description
  namespace           = each.value.namespace
  metric_name         = each.value.metric
  dimensions          = each.value.dimensions
  statistic           = each.value.statistic
  period              = 60
  evaluation_periods  = local.alarm_minutes
  datapoints_to_alarm = 1
  comparison_operator = "GreaterThanOrEqualToThreshold"
  threshold           = 1
  treat_missing_data  = "notBreaching"
  alarm_actions       = [local.topic_arns.alarms]
  tags                = var.tags

  depends_on = [aws_sns_topic.this]
}

resource "aws_cloudwatch_metric_alarm" "no_sweeps" {
  alarm_name          = "${local.name}-NoSweeps"
  alarm_description   = local.sweep_alarm.description
  evaluation_periods  = local.sweep_alarm.missed
  comparison_operator = "LessThanThreshold"
  threshold           = 1
  treat_missing_data  = "breaching"
  alarm_actions       = [local.topic_arns.alarms]
  tags                = var.tags

  metric_query {
    id          = "swept"
    label       = local.sweep_alarm.metric
    expression  = local.sweeps_expression
    return_data = true
  }

  metric_query {
    id = "sweeps"

    metric {
      namespace   = local.sweep_alarm.namespace
      metric_name = local.sweep_alarm.metric
      dimensions  = local.sweep_alarm.dimensions
      stat        = local.sweep_alarm.statistic
      period      = local.sweep.minutes * 60
    }
  }

  depends_on = [aws_cloudwatch_event_target.sweep]

  # The provider fails an update whose expression the plan didn't know, if it turns out to be the same.
  lifecycle {
    replace_triggered_by = [aws_lambda_invocation.ledger]
  }
}

resource "aws_cloudwatch_dashboard" "this" {
  dashboard_name = local.name
  dashboard_body = jsonencode(local.dashboard)
}
