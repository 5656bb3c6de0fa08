data "aws_partition" "current" {}

locals {
  partition = data.aws_partition.current.partition
}

resource "aws_iam_role" "this" {
  name                 = local.role.RoleName
  description          = local.role.Description
  assume_role_policy   = jsonencode(local.role.AssumeRolePolicyDocument)
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags
}

resource "aws_iam_role_policy" "this" {
  for_each = { for policy in local.role.Policies : policy.PolicyName => policy.PolicyDocument }

  role   = aws_iam_role.this.name
  name   = each.key
  policy = jsonencode(each.value)
}

# For what the inline policy has no room for.
resource "aws_iam_policy" "more" {
  count = length(local.more_policies)

  name   = "${local.role.RoleName}-${count.index + 1}"
  policy = jsonencode(local.more_policies[count.index])
  tags   = var.tags
}

resource "aws_iam_role_policy_attachment" "more" {
  count = length(local.more_policies)

  role       = aws_iam_role.this.name
  policy_arn = aws_iam_policy.more[count.index].arn

  lifecycle {
    replace_triggered_by = [aws_iam_role.this.unique_id]
  }
}
