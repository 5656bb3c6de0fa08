"""The plan of a fix and its outcome, for people and for programs."""

from collections.abc import Iterator

from tfstate_guard.text import counted, some_of
from tfstate_guard_cli.fix.check import Check
from tfstate_guard_cli.fix.decide import Fate, Result
from tfstate_guard_cli.fix.suspects import Suspect
from tfstate_guard_cli.restore.plan import Plan

_MOST_SHOWN = 30
_HEADINGS = {
    Fate.BACK: "+ Puts back {}, which the configuration has:",
    Fate.STAYS: "= Keeps {}, which the state has again and the configuration has too:",
    Fate.FORGOTTEN: "- Leaves out {} that the configuration no longer has. These still exist, UNTRACKED:",
    Fate.ELSEWHERE: "- Leaves out {} that another state tracks:",
    Fate.GONE: "- Leaves out {} that no longer exist:",
}


def plan_lines(result: Result, plan: Plan, doubts: dict[str, list[str]]) -> Iterator[str]:
    for fate, heading in _HEADINGS.items():
        if suspects := result.of(fate):
            sign, words = heading.split(" ", 1)
            yield "  " + words.format(counted(len(suspects), "object"))
            # Nothing is taken as forgotten unseen.
            most = _MOST_SHOWN if fate in (Fate.GONE, Fate.STAYS) else len(suspects)
            yield from (f"    {sign} {_line(each, fate)}" for each in suspects[:most])
            yield from [f"    and {len(suspects) - most} more"] if suspects[most:] else ()
    if aside := plan.set_aside:
        yield f"  Sets aside {counted(len(aside.objects), 'duplicate')}, in {aside.to.file}:"
        yield from (f"    - {each.label}  {each.id or ''}" for each in aside.objects)
    if dropped := [o.label for o in result.displaced if o not in result.set_aside]:
        yield f"  Takes out what stood at {some_of(dropped)}: it is gone, or is tracked elsewhere too."
    if result.overwritten:
        yield f"  Puts back the earlier values of {', '.join(result.overwritten)}."
    if result.outputs:
        yield f"  Puts back {counted(len(result.outputs), 'output')}: {some_of(result.outputs)}."
    for why, addresses in doubts.items():
        yield f"  Can't tell what is right for {some_of(addresses)}. {why}"


def why_undecided(suspect: Suspect) -> str:
    if suspect.tracked_by:
        return (
            f"{suspect.tracked_by} tracks them, and this configuration has them too, so an apply would "
            "build them again. Update this checkout, or take them out of one of the two."
        )
    return suspect.answer.why or "That depends on the objects that left with them, or Terraform failed first."


def _line(suspect: Suspect, fate: Fate) -> str:
    replaced = suspect.answer.replaced and fate in (Fate.BACK, Fate.STAYS)
    words = [
        suspect.object.label,
        suspect.object.shown_id,
        suspect.tracked_by and f"in {suspect.tracked_by}",
        "<- the configuration has changed, so the next apply REPLACES it" if replaced else None,
    ]
    return "  ".join(filter(None, words))


def objects_as_data(result: Result) -> list[dict[str, object]]:
    return [
        {
            "address": each.object.address,
            "deposed": each.object.deposed,
            "id": each.object.shown_id,
            "status": each.answer.status,
            "in_configuration": each.answer.wanted,
            "fate": fate,
            "tracked_by": each.tracked_by,
        }
        for each, fate in result.fates.items()
    ]


def check_lines(found: Check) -> Iterator[str]:
    yield f"{found.summary} {found.error or ''}"
    if found.destroys:
        yield f"DON'T APPLY: it destroys {some_of(found.destroys)}. Correct the configuration, or run `undo`."
    if found.rebuilds:
        yield (
            f"DON'T APPLY: it builds {some_of(found.rebuilds)} again, which may still exist. "
            "Check which account or host the provider points at."
        )
