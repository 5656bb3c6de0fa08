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

module "tfstate_guard" {
  source = "../.."

  bucket  = aws_s3_bucket_versioning.state.bucket # So the guard waits for versioning.
  mode    = "alert"
  exclude = ["sandbox/*"]
  keys    = [{ pattern = "prod/*", partial_loss = "hold", large_wipe = 10 }]
  tags    = { team = "platform" }
}
