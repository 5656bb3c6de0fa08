"""The commands' flags and help. Each imports its work late, so that `--help` loads neither boto3 nor CDK."""
