# A new state bucket, with a guard on trial.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "bucket" {
  description = "The name of the bucket to create."
  type        = string
}

resource "aws_s3_bucket" "state" {
  bucket = var.bucket
}

resource "aws_s3_bucket_versioning" "state" {
  bucket = aws_s3_bucket.state.id

  versioning_configuration {
    status = "Enabled"
  }
}

# This replaces all of a bucket's notifications. If yours has one of these, add the last line to it.
resource "aws_s3_bucket_notification" "state" {
  bucket      = aws_s3_bucket.state.id
  eventbridge = true
}

module "tfstate_guard" {
  source = "../.."

  bucket  = aws_s3_bucket_versioning.state.bucket # So the guard waits for versioning.
  mode    = "alert"
  exclude = ["sandbox/*"]
  keys    = [{ pattern = "prod/*", partial_loss = "hold", large_wipe = 10 }]
  tags    = { team = "platform" }
}
