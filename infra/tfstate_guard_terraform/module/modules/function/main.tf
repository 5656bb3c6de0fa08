# A function whose logs expire, and whose role allows only the given policies and writing those logs.

resource "aws_cloudwatch_log_group" "this" {
  name              = "/aws/lambda/${var.name}"
  retention_in_days = var.platform.log_days
  tags              = var.platform.tags
}

# One path for all roles, so that a bucket, a key or a probe role admits them with one pattern.
resource "aws_iam_role" "this" {
  name                 = var.name
  path                 = var.platform.role_path
  permissions_boundary = var.platform.permissions_boundary
  tags                 = var.platform.tags

  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

# Lambda's grant to decrypt a function's variables ends with the role, and a new one of the same name gets none.
# This stands in for the role, which triggers no replacement itself if it was deleted by hand and is made anew.
resource "terraform_data" "role" {
  triggers_replace = aws_iam_role.this.unique_id
}

locals {
  logs_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect   = "Allow"
      Action   = ["logs:CreateLogStream", "logs:PutLogEvents"]
      Resource = format(var.platform.arn, "logs", "log-group:${aws_cloudwatch_log_group.this.name}:*")
    }]
  })
}

resource "aws_iam_role_policy" "this" {
  for_each = merge(var.inline_policies, { logs = local.logs_policy })

  role   = aws_iam_role.this.name
  name   = each.key
  policy = each.value

  lifecycle {
    replace_triggered_by = [aws_iam_role.this.unique_id]
  }
}

resource "aws_iam_policy" "this" {
  count = length(var.managed_policies)

  name   = "${var.name}-${count.index + 1}"
  policy = var.managed_policies[count.index]
  tags   = var.platform.tags
}

resource "aws_iam_role_policy_attachment" "this" {
  count = length(var.managed_policies)

  role       = aws_iam_role.this.name
  policy_arn = aws_iam_policy.this[count.index].arn

  lifecycle {
    replace_triggered_by = [aws_iam_role.this.unique_id]
  }
}

resource "aws_lambda_function" "this" {
  function_name    = var.name
  description      = var.definition.description
  handler          = var.definition.handler
  memory_size      = var.definition.memory_size
  timeout          = var.definition.timeout
  role             = aws_iam_role.this.arn
  runtime          = var.platform.runtime
  architectures    = [var.platform.architecture]
  filename         = var.platform.zip
  source_code_hash = var.platform.zip_hash
  tags             = var.platform.tags

  environment {
    variables = var.definition.environment
  }

  depends_on = [aws_iam_role_policy.this, aws_iam_role_policy_attachment.this]

  lifecycle {
    replace_triggered_by = [terraform_data.role]
  }
}
