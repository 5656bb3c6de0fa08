output "text_topic_arn" {
  description = "The topic of alerts for people."
  value       = aws_sns_topic.this["text"].arn
}

output "json_topic_arn" {
  description = "The topic of alerts for programs."
  value       = aws_sns_topic.this["json"].arn
}

output "alarm_topic_arn" {
  description = "The topic of the guard's own alarms. Subscribe without a filter."
  value       = aws_sns_topic.this["alarms"].arn
}

output "events_queue_url" {
  description = "The queue of writes to look at."
  value       = aws_sqs_queue.this["events"].url
}

output "dead_letters_url" {
  description = "The queue of writes that the guard gave up on."
  value       = aws_sqs_queue.this["dead_letters"].url
}

output "ledger_table" {
  description = "The DynamoDB table with the record of incidents. A destroy leaves it."
  value       = local.names.ledger

  depends_on = [aws_lambda_invocation.ledger]
}

output "dashboard_name" {
  description = "The CloudWatch dashboard."
  value       = aws_cloudwatch_dashboard.this.dashboard_name
}

output "function_name" {
  description = "The Lambda function that judges each write."
  value       = module.guard.name
}

output "pipeline_policy_arn" {
  description = "The IAM policy for pipelines that use `tfstate-guard run` or `expect`."
  value       = aws_iam_policy.pipeline.arn
}
