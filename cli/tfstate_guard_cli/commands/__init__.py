"""Flags and help, for main.py to list. A command imports its work late, so `--help` loads no boto3."""
