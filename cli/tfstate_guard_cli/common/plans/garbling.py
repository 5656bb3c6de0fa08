"""Whether a shell has garbled a plan's text, which makes it look like the plan of another state."""

import re

from tfstate_guard.state.model import State
from tfstate_guard_cli.common.plans.matching import as_object
from tfstate_guard_cli.common.plans.planned import PlanView


def is_garbled(view: PlanView, state: State) -> bool:
    """PowerShell reads UTF-8 in its own code page, which lengthens a name, and pipes it on with `?`."""
    shown = (as_object(each, each.before, each.moved_from or each.address) for each in view.objects)
    theirs, ours = (
        {n for o in side for n in (o.address, o.id, o.arn) if n} for side in (shown, state.objects)
    )
    lengths = {_outline(name): len(name) for name in ours - theirs if not name.isascii()}
    return any(
        (length := lengths.get(_outline(name))) and (len(name) > length or "?" in name)
        for name in theirs - ours
    )


def _outline(name: str) -> str:
    return re.sub(r"(?:[^\x00-\x7f]|\?)+", "?", name)
