"""Commands that put the guard on a bucket, and take it off."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tfstate_guard_cli.commands.flags import AsJson, BucketAddress
from tfstate_guard_cli.common.terminal import Manner
from tfstate_guard_deploy.options import OPTIONS

Many = list[str] | None


def _setting(name: str, metavar: str | None = None, *flag: str) -> Any:
    return typer.Option(*flag, metavar=metavar, help=OPTIONS[name].help)


def deploy(
    bucket: BucketAddress,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Start from this TOML file, not from what is deployed."),
    ] = None,
    lock_tables: Annotated[Many, _setting("lock_tables", "NAME", "--lock-table")] = None,
    emails: Annotated[Many, _setting("emails", "ADDRESS", "--email")] = None,
    kms_keys: Annotated[Many, _setting("kms_keys", "ARN", "--kms-key")] = None,
    exclude: Annotated[Many, _setting("exclude", "PATTERN")] = None,
    accounts: Annotated[Many, _setting("accounts", "ID", "--account")] = None,
    organization: Annotated[str | None, _setting("organization", "ID")] = None,
    probe_role: Annotated[str | None, _setting("probe_role", "NAME")] = None,
    mode: Annotated[str | None, _setting("mode", "restore|alert")] = None,
    hold: Annotated[bool | None, _setting("hold")] = None,
    large_wipe: Annotated[str | None, _setting("large_wipe", "N")] = None,
    partial_loss: Annotated[str | None, _setting("partial_loss", "alert|hold|restore")] = None,
    slack_secret: Annotated[str | None, _setting("slack_secret", "NAME")] = None,
    teams_secret: Annotated[str | None, _setting("teams_secret", "NAME")] = None,
    architecture: Annotated[str | None, _setting("architecture", "arm64|x86_64")] = None,
    *,
    manner: Manner,
) -> None:
    """Guard a bucket, or change or upgrade its guard. A setting that you leave out stays as it is.

    The flags for lists are repeatable, and replace the whole list. "" empties one.

    \b
    tfstate-guard deploy s3://acme-state --email ops@example.com
    tfstate-guard deploy s3://acme-state --mode alert
    tfstate-guard deploy s3://acme-state --config guard.toml --dry-run
    """
    from tfstate_guard_cli.deploy import deploy as command

    given = {name: value for name, value in locals().items() if name in OPTIONS and value is not None}
    # So that `--email a,b` means what `-c emails=a,b` does. A key can hold a comma.
    given |= {n: ",".join(value) for n, value in given.items() if isinstance(value, list) and n != "exclude"}
    command.deploy(given, config, manner)


def remove(bucket: BucketAddress, *, manner: Manner) -> None:
    """Take the guard off a bucket. The states and the guard's table stay.

    \b
    tfstate-guard remove s3://acme-state
    """
    from tfstate_guard_cli.deploy import remove as command

    command.remove(bucket, manner)


def module(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder for the module alone.")],
    as_json: AsJson = False,
) -> None:
    """Write a Terraform module that deploys the guard. Run it again after an upgrade.

    It holds the function's code, so applying it needs only terraform or tofu, and the AWS provider.

    \b
    tfstate-guard module modules/tfstate-guard
    """
    from tfstate_guard_cli.deploy.module import write_module

    write_module(folder, as_json=as_json)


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

    print_template(bucket, ",".join(guard_account or []), name)
