"""`tfstate-guard withdraw`."""

from tfstate_guard.ledger.declarations import DeclaredPlan
from tfstate_guard.text import iso_time
from tfstate_guard_cli.common.pipeline import access_to, guard_of
from tfstate_guard_cli.common.terminal import print_result
from tfstate_guard_cli.common.terms import terms_from_now
from tfstate_guard_cli.declare.allow import parse_target


def withdraw_declarations(text: str, role_arn: str | None, *, dry_run: bool, as_json: bool) -> None:
    target, is_prefix = parse_target(text)
    guard = guard_of(access_to(target.bucket, role_arn).guard, target.bucket)
    now, declarations = terms_from_now(guard.aws, 0).start, guard.ledger.declarations
    ended = declarations.withdraw(target.key, now, prefix=is_prefix, dry_run=dry_run)
    # A large one is stored in parts.
    listed = dict.fromkeys(
        ("plan" if isinstance(d, DeclaredPlan) else "allowance", d.who, d.end) for d in ended
    )
    verb = "Would withdraw" if dry_run else "Withdrew"
    lines = [f"{verb} the {kind} of {who}, which ran until {iso_time(end)}." for kind, who, end in listed]
    if not ended:
        wider = {each.key for each in declarations.of(target.key, now + 1) if each.key != target.key}
        lines.append(f"Nothing is declared for just {target}.")
        lines += [f"An allowance covers it, for s3://{target.bucket}/{prefix}*" for prefix in sorted(wider)]
    result = {
        "bucket": target.bucket,
        "key": target.key,
        "prefix": is_prefix,
        "dry_run": dry_run,
        "withdrawn": [{"kind": kind, "who": who, "until": iso_time(end)} for kind, who, end in listed],
    }
    print_result(result, *lines, as_json=as_json)
