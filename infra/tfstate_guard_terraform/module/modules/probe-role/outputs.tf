output "role_arn" {
  description = "The probe role's ARN."
  value       = aws_iam_role.this.arn
}
