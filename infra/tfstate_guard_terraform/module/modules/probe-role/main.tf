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
