"""`probe-role`."""

import json

import typer

from tfstate_guard.errors import UserError
from tfstate_guard_cli.common.connect import connect
from tfstate_guard_deploy.options import read_options, read_trust
from tfstate_guard_deploy.probe_template import probe_template


def print_template(bucket: str | None, guard_accounts: str, name: str | None) -> None:
    if bucket:
        settings = connect(read_options({"bucket": bucket}).bucket).settings
        guard_accounts, name = f"{settings.account},{guard_accounts}", name or settings.probe_role
    if not guard_accounts:
        raise UserError("Say whom the role trusts: give s3://BUCKET, or --guard-account ID.")
    typer.echo(json.dumps(probe_template(*read_trust(guard_accounts, name)), indent=2))
