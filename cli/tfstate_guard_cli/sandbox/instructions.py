"""What to paste, so that terraform and tfstate-guard reach the sandbox and nothing else."""

from tfstate_guard_cli.sandbox.cloud import FAKE_ENVIRONMENT, HOST, REGION
from tfstate_guard_cli.sandbox.provision import BUCKET, LOCK_TABLE

KEY = "app/terraform.tfstate"


def exports(endpoint: str) -> str:
    """A profile, a session token or one service's own endpoint would outrank what is set here."""
    variables = {"AWS_ENDPOINT_URL": endpoint, **FAKE_ENVIRONMENT}
    unset = "unset AWS_PROFILE $(env | grep -o '^AWS_[A-Z0-9_]*')"
    return "\n".join([unset, *(f"export {name}={value}" for name, value in variables.items())])


def backend_block(endpoint: str) -> str:
    return f"""\
terraform {{
  backend "s3" {{
    bucket       = "{BUCKET}"
    key          = "{KEY}"
    use_lockfile = true # Before Terraform 1.10: dynamodb_table = "{LOCK_TABLE}"

    region                      = "{REGION}"
    access_key                  = "test"
    secret_key                  = "test"
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
    endpoints = {{
      s3       = "{endpoint}"
      dynamodb = "{endpoint}"
    }}
  }}
}}
"""


def instructions(endpoint: str) -> str:
    """Each block has fake credentials of its own, in case it is used in a shell without the exports."""
    return f"""\
The sandbox is at {endpoint}. It keeps nothing once it ends.

# 1. In a new shell:

{exports(endpoint)}

# 2. In main.tf of a new folder, with any resources:

{backend_block(endpoint)}
provider "aws" {{
  region                  = "{REGION}"
  access_key              = "test"
  secret_key              = "test"
  s3_use_path_style       = true
  skip_metadata_api_check = true

  # Without the exports, calls fail at the sandbox and never leave this machine.
  http_proxy  = "{endpoint}"
  https_proxy = "{endpoint}"
  no_proxy    = "{HOST}"
  max_retries = 2
}}

# 3. Apply, lose the state, and watch here:

terraform init && terraform apply
aws s3 rm s3://{BUCKET}/{KEY}

# The guard restores it, and holds it in case you meant to start over. Keep its restore with:

tfstate-guard release s3://{BUCKET}/{KEY}
terraform plan

# To rehearse a rollout, make a versioned bucket here and apply the Terraform module to it.

Verdicts follow. Ctrl-C ends the sandbox.
"""
