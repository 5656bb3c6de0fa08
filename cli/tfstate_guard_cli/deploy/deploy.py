"""`deploy`."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from tfstate_guard.text import counted, some_of
from tfstate_guard_cli.common.config import read_config
from tfstate_guard_cli.common.connect import clients_for
from tfstate_guard_cli.common.terminal import Manner
from tfstate_guard_cli.deploy.cdk import Cdk
from tfstate_guard_cli.deploy.preflight import bootstrapped, check_bucket, keys_to_add
from tfstate_guard_cli.deploy.stack import find_stack
from tfstate_guard_deploy.options import Options, read_options, stack_name

_MOST_TABLES_SHOWN = 10


class Plan(msgspec.Struct, kw_only=True):
    """What `--json` prints."""

    stack: str
    account: str
    region: str
    bootstrap: bool
    before: dict[str, Any] | None
    settings: dict[str, Any]
    deployed: bool = False
    outputs: dict[str, str] = {}


def deploy(flags: Mapping[str, object], config: Path | None, manner: Manner) -> None:
    bucket = read_options(flags).bucket
    from_file = read_config(config, bucket) if config else None
    aws = clients_for(bucket)
    account, region = aws("sts").get_caller_identity()["Account"], aws.session.region_name
    # First, since whoever has a guard from Terraform has no use for CDK.
    before = stack.settings if (stack := find_stack(aws, bucket)) else None
    cdk = Cdk()
    check_bucket(aws, bucket, account)
    chosen = read_options({**(from_file or before or {}), **flags})
    found = [arn for arn in keys_to_add(aws, chosen) if arn.rpartition("/")[2] not in chosen.kms_keys]
    options = read_options(chosen.plain() | {"kms_keys": [*chosen.kms_keys, *found]})
    plan = Plan(
        stack=stack_name(bucket),
        account=account,
        region=region,
        bootstrap=not bootstrapped(aws),
        before=before,
        settings=json.loads(json.dumps(options.plain())),  # In the same form as `before`.
    )
    manner.confirm(_describe(plan))
    if not manner.dry_run:
        if plan.bootstrap:
            cdk.bootstrap(account, region)
        cdk.deploy(options, region)
        plan.deployed, plan.outputs = True, stack.outputs if (stack := find_stack(aws, bucket)) else {}
    words = ["Nothing was changed."] if manner.dry_run else _next_steps(plan, options)
    manner.report(plan, *words)


def _describe(plan: Plan) -> Iterator[str]:
    where = f"the account {plan.account}, {plan.region}"
    if plan.bootstrap:
        yield f"Bootstrap CDK in {where}. That makes the stack CDKToolkit: a bucket, a registry, and roles"
        yield "that let CloudFormation act as an administrator. To narrow those, bootstrap it yourself."
    yield f"{'Update' if plan.before else 'Create'} the stack {plan.stack} in {where}, with:"
    for name, value in plan.settings.items():
        was = plan.before.get(name, value) if plan.before else value
        if name == "keys" and max(len(value), len(was)) > _MOST_TABLES_SHOWN:
            yield from _many_keys(value, was)
        elif was != value:
            yield f"~ {name:<14}{_shown(value)}  (was {_shown(was)})"
        elif value not in (None, []):
            yield f"  {name:<14}{_shown(value)}"
    if not plan.before:
        yield "The bucket's EventBridge delivery will be turned on. No state is touched."


def _many_keys(now: list[Any], was: list[Any]) -> Iterator[str]:
    count = f"{'keys':<14}{counted(len(now), 'table')}"
    yield f"  {count}" if now == was else f"~ {count}  (was {len(was)})"
    new, old = (dict.fromkeys(map(_shown, tables)) for tables in (now, was))
    for sign, tables, others in (("+", new, old), ("-", old, new)):
        if differing := [table for table in tables if table not in others]:
            yield f"    {sign} {some_of(differing, _MOST_TABLES_SHOWN)}"


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_shown, value)) or "none"
    return value if isinstance(value, str) else "none" if value is None else json.dumps(value)


def _next_steps(plan: Plan, options: Options) -> Iterator[str]:
    address = f"s3://{options.bucket}"
    yield f"{address} is guarded{', on trial: it alerts, and restores nothing' * (options.mode == 'alert')}."
    if set(options.emails) - set((plan.before or {}).get("emails", ())):
        yield "Each new address gets two emails from SNS to confirm: one for alerts, one for alarms."
    if not plan.before:
        yield "S3 takes about five minutes to start sending events. Then:"
        if not (options.emails or options.slack_secret or options.teams_secret):
            yield f"  tfstate-guard subscribe {address} you@example.com"
        yield f"  tfstate-guard doctor {address} --drill"
