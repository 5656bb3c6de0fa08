"""Commands that put the guard on a bucket, and take it off."""

from pathlib import Path
from typing import Annotated

import typer

from tfstate_guard_cli.commands.flags import AsJson, DryRun, Yes
from tfstate_guard_cli.common.terminal import clear_errors

app = typer.Typer()

Bucket = Annotated[str, typer.Argument(metavar="s3://BUCKET", help="The state bucket.")]
Many = list[str] | None


@app.command()
def deploy(
    bucket: Bucket,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Start from this TOML file, not from what is deployed."),
    ] = None,
    lock_table: Annotated[Many, typer.Option(metavar="NAME", help="A backend's DynamoDB table.")] = None,
    email: Annotated[Many, typer.Option(metavar="ADDRESS", help="Gets serious alerts, and alarms.")] = None,
    kms_key: Annotated[Many, typer.Option(metavar="ARN", help="A key besides the bucket's own.")] = None,
    exclude: Annotated[Many, typer.Option(metavar="PATTERN", help="Keys to leave alone.")] = None,
    account: Annotated[Many, typer.Option(metavar="ID", help="An account with the probe role.")] = None,
    organization: Annotated[str | None, typer.Option(metavar="ID", help="Or any account of this.")] = None,
    probe_role: Annotated[str | None, typer.Option(metavar="NAME", help="The probe role's name.")] = None,
    mode: Annotated[str | None, typer.Option(metavar="restore|alert", help="alert is a trial.")] = None,
    hold: Annotated[bool | None, typer.Option(help="Whether a restored state can be kept locked.")] = None,
    large_wipe: Annotated[
        str | None, typer.Option(metavar="N", help="Restore an unverified wipe from this many objects.")
    ] = None,
    partial_loss: Annotated[
        str | None, typer.Option(metavar="alert|hold|restore", help="What to do about an undeclared one.")
    ] = None,
    slack_secret: Annotated[str | None, typer.Option(metavar="NAME", help="Holds a Slack webhook.")] = None,
    teams_secret: Annotated[str | None, typer.Option(metavar="NAME", help="Holds a Teams webhook.")] = None,
    architecture: Annotated[str | None, typer.Option(metavar="arm64|x86_64", help="The Lambda's.")] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Guard a bucket, or change or upgrade its guard. A setting that you leave out stays as it is.

    The flags for lists are repeatable, and replace the whole list. "" empties one.

    \b
    tfstate-guard deploy s3://acme-state --email ops@example.com --lock-table terraform-locks
    tfstate-guard deploy s3://acme-state --mode alert
    tfstate-guard deploy s3://acme-state --config guard.toml --dry-run
    """
    from tfstate_guard_cli.deploy import deploy as command

    flags = {
        "lock_tables": _joined(lock_table),
        "emails": _joined(email),
        "kms_keys": _joined(kms_key),
        "exclude": exclude,  # A key can hold a comma.
        "accounts": _joined(account),
        "organization": organization,
        "probe_role": probe_role,
        "mode": mode,
        "hold": hold,
        "large_wipe": large_wipe,
        "partial_loss": partial_loss,
        "slack_secret": slack_secret,
        "teams_secret": teams_secret,
        "architecture": architecture,
    }
    given = {name: value for name, value in flags.items() if value is not None}
    with clear_errors():
        command.deploy(bucket, config, given, yes=yes, dry_run=dry_run, as_json=as_json)


@app.command()
def remove(bucket: Bucket, yes: Yes = False, dry_run: DryRun = False, as_json: AsJson = False) -> None:
    """Take the guard off a bucket. The states and the ledger stay.

    \b
    tfstate-guard remove s3://acme-state
    """
    from tfstate_guard_cli.deploy import remove as command

    with clear_errors():
        command.remove(bucket, yes=yes, dry_run=dry_run, as_json=as_json)


@app.command()
def probe_role(
    bucket: Annotated[
        str | None, typer.Argument(metavar="[s3://BUCKET]", help="Trust this guard's account.")
    ] = None,
    guard_account: Annotated[
        Many, typer.Option(metavar="ID", help="Trust the guards of this account. Repeatable.")
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The role's name.")] = None,
    _as_json: Annotated[bool, typer.Option("--json", help="The template is always JSON.")] = False,
) -> None:
    """Print the CloudFormation template of the read-only role for other accounts. It fits a StackSet.

    \b
    tfstate-guard probe-role s3://acme-state > probe-role.json
    tfstate-guard probe-role --guard-account 111122223333 > probe-role.json
    """
    from tfstate_guard_cli.deploy.probe_role import print_template

    with clear_errors():
        print_template(bucket, _joined(guard_account) or "", name)


def _joined(repeated: Many) -> str | None:
    """So that `--email a,b` means what `-c emails=a,b` does."""
    return None if repeated is None else ",".join(repeated)
