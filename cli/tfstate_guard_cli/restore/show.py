"""Plans and outcomes, for people and for programs."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from tfstate_guard.state.snapshot import NOTHING
from tfstate_guard.text import counted, iso_time, some_of
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.times import describe
from tfstate_guard_cli.restore.decisions import addresses_in, risk_lines
from tfstate_guard_cli.restore.plan import Listed, Plan, SetAside

_MOST_SHOWN = 30
_DESTROYS = (
    "Warning: an object that comes back, and whose configuration is gone, will be DESTROYED by the next "
    "apply. Run `terraform plan` first."
)


def plan_lines(bucket: str, plans: Sequence[Plan]) -> Iterator[str]:
    due = [plan for plan in plans if plan.outcome == "planned"]
    yield from (line for plan in due for line in _plan(bucket, plan))
    if any(plan.writes_state for plan in due):
        yield _DESTROYS
        if plans[0].head != NOTHING.version:
            yield "No version is erased, and `tfstate-guard undo` takes a restore back."


def outcome_lines(bucket: str, plans: Sequence[Plan]) -> list[str]:
    lines = [line for plan in plans for line in _outcome(bucket, plan)]
    if not plans:
        lines.append("No key was deleted since then.")
    if len(plans) > 1:
        tally = Counter(plan.outcome for plan in plans)
        lines.append(", ".join(f"{number} {outcome}" for outcome, number in sorted(tally.items())) + ".")
    if any(plan.written for plan in plans):
        lines.append("Check it with `terraform plan`.")
    return lines + [line for plan in plans for line in how_to_destroy(plan.set_aside)]


def as_data(plan: Plan) -> dict[str, object]:
    coming_back = (each.label for each in plan.comes_back)
    return {
        "key": plan.key,
        "outcome": plan.outcome,
        "reason": plan.reason,
        "source": plan.source and plan.source.id,
        "source_time": plan.source and iso_time(plan.source.time),
        "replaced": plan.head.id,
        "version": plan.written and plan.written.id,
        "comes_back": plan.comes_back,
        "dropped": plan.dropped,
        "overwritten": plan.overwritten,
        "outputs": plan.outputs,
        "set_aside": plan.set_aside.objects if plan.set_aside else [],
        "set_aside_file": plan.set_aside and str(plan.set_aside.to.file),
        "left_out": plan.left_out,
        "held": plan.hold is not None,
        "at_risk": list(dict.fromkeys([*coming_back, *addresses_in(plan.at_risk.objects)])),
        "at_risk_unlisted": plan.sealed or plan.at_risk.unseen,
        "digest": plan.digest,
        "warnings": plan.warnings + plan.aftermath,
    }


def _plan(bucket: str, plan: Plan) -> Iterator[str]:
    yield str(Address(bucket, plan.key))
    if plan.reason:
        yield f"  {plan.reason}"
    if plan.writes_state and (source := plan.source):
        what = "Puts back objects of" if plan.merged else "Puts back all of"
        yield f"  {what} version {source.id}, written {describe(source.written_at)}."
        now = "the delete" if plan.head.deleted else f"version {plan.head.id}"
        how = "Keeps all else of" if plan.merged and not plan.head.deleted else "Replaces"
        if plan.head != NOTHING.version:
            yield f"  {how} {now}, of {describe(plan.head.written_at)}."
    if plan.comes_back:
        yield f"  Brings back {counted(len(plan.comes_back), 'object')}:"
        yield from _objects("+", plan.comes_back, most=len(plan.comes_back))  # An apply may destroy any.
    if plan.overwritten:
        yield f"  OVERWRITES the values of {counted(len(plan.overwritten), 'object')}:"
        yield from (f"    ~ {o.address}  {some_of(o.attributes)}" for o in plan.overwritten[:_MOST_SHOWN])
        yield from _more(plan.overwritten)
    if plan.outputs:
        yield f"  Puts back {counted(len(plan.outputs), 'output')}: {some_of(plan.outputs)}."
    if aside := plan.set_aside:
        number = counted(len(aside.objects), "object")
        yield f"  SETS ASIDE {number}, the {aside.to.which}, in {aside.to.file}:"
        yield from _objects("-", aside.objects)
    yield from _left_out(plan)
    if plan.dropped:
        yield f"  DROPS {counted(len(plan.dropped), 'object')}, which Terraform will no longer track:"
        yield from _objects("-", plan.dropped)
        if plan.source_key:
            yield "  The apply that failed to upload had destroyed or forgotten them."
        elif not plan.other_lineage:
            yield "  To keep them, and put back only what is lacking, use --missing."
    elif (not plan.warnings or plan.merged) and not aside:
        yield "  Drops no object."
    if plan.hold and plan.writes_state:
        yield "  Ends the guard's hold."
        yield from (f"  {line}" for line in risk_lines(plan.at_risk))
    yield from (f"  Warning: {warning}" for warning in plan.warnings)


def how_to_destroy(aside: SetAside | None) -> Iterator[str]:
    """With an S3 backend, Terraform ignores `-state`, and would destroy what the real state tracks."""
    if not (aside and aside.written):
        return
    file, flag = aside.to.file, f" -state={shlex.quote(aside.to.file.name)}"
    ids = some_of([each.id or each.label for each in aside.objects])
    yield f"You are not done yet: the {aside.to.which} still exist, and only {file} tracks them."
    yield "If `terraform plan` is clean for your configuration, destroy them:"
    yield "  1. Go to a folder that has only that file. NEVER do this beside your configuration's files."
    yield (
        "  2. Copy in your required_providers, provider, variable and any encryption blocks, and "
        "nothing else."
    )
    yield f"  3. Run: terraform init && terraform destroy{flag * (file.name != 'terraform.tfstate')}"
    yield f"     Say yes only if it lists just these: {ids}"
    yield "  4. Delete that folder, and don't commit it, since the file can hold secrets."
    yield "If you run `undo` or `restore` first, your real state may track them again. Then destroy nothing."


def _objects(sign: str, objects: Sequence[Listed], most: int = _MOST_SHOWN) -> Iterator[str]:
    for o in sorted(objects, key=lambda o: o.warning is None)[:most]:
        words = [o.address, o.deposed and "(deposed)", o.id, o.warning and f"<- but {o.warning}"]
        yield f"    {sign} {'  '.join(filter(None, words))}"
    yield from _more(objects) if most < len(objects) else ()


def _left_out(plan: Plan) -> Iterator[str]:
    if plan.left_out:
        yield f"  Leaves out {counted(len(plan.left_out), 'object')}:"
    for o in plan.left_out[:_MOST_SHOWN]:
        yield f"    {o.address}: {o.reason}." + (" To track it too, add:" if o.import_block else "")
        yield from (f"      {line}" for line in (o.import_block or "").split("\n") if line)
    yield from _more(plan.left_out)


def _more(listed: Sequence[object]) -> Iterator[str]:
    if len(listed) > _MOST_SHOWN:
        yield f"    and {len(listed) - _MOST_SHOWN} more, which --dry-run --json lists."


def _outcome(bucket: str, plan: Plan) -> Iterator[str]:
    address = Address(bucket, plan.key)
    if plan.written:
        yield f"{address}: restored, as version {plan.written.id}."
        yield from (f"  Warning: {warning}" for warning in plan.aftermath)
    elif plan.outcome == "planned":
        would = "be restored" if plan.writes_state else "stay as it is"
        yield f"{address}: would {would}. Dry run: nothing changed."
    else:
        yield f"{address}: {plan.outcome}. {plan.reason}"
        yield from _left_out(plan)
        yield from (f"  Warning: {warning}" for warning in plan.warnings)
        if plan.hold:
            yield "  The guard still holds it. `tfstate-guard release` ends the hold."
