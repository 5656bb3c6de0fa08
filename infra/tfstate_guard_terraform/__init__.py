"""The Terraform module: `module/`, and what is generated from the data that CDK reads. Nothing is public."""
