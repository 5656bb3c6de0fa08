output "name" {
  description = "The function's name."
  value       = aws_lambda_function.this.function_name
}

output "id" {
  description = "Unknown in a plan that replaces the function."
  value       = aws_lambda_function.this.id
}

output "arn" {
  description = "The function's ARN, which a first plan knows."
  value       = format(var.platform.arn, "lambda", "function:${aws_lambda_function.this.function_name}")
}

output "log_group" {
  description = "The name of its log group."
  value       = aws_cloudwatch_log_group.this.name
}

output "tags_all" {
  description = "Its tags, with the provider's default_tags."
  value       = aws_lambda_function.this.tags_all
}
