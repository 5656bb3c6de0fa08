"""Half of the third question: what says intent? That speaks for every object, and outweighs all else."""

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.rule import rule
from tfstate_guard.state.model import Absent, State
from tfstate_guard.text import counted

DELIBERATE = rule(
    "deliberate",
    """The lock says `state rm`. Or it says `state push`, and the push keeps the lineage and is no wipe. Or
    Terraform wrote past the hold's entry, which only a `state` command can. Or a lineage returns that this
    key had before, and that no restore replaced.""",
)


def why_meant(c: Change, e: Evidence) -> str | None:
    lacks = f", which removed {counted(len(c.departed), 'object')} from the state." if c.departed else "."
    # No apply, refresh or destroy gets past the hold entry.
    under_entry = isinstance(c.new, State) and c.new.hold and e.by_terraform and not c.out_of_sequence
    if "state-rm" in e.operations or under_entry:
        return f"Someone ran `state rm`{lacks}"
    wipe = c.wipe or (c.emptied and not c.departed)  # An encrypted state lists no departures.
    if "state-push" in e.operations and not (c.other_lineage or wipe or isinstance(c.new, Absent)):
        return f"Someone ran `state push`{lacks}"
    if c.other_lineage and e.earlier_lineage:
        return f"Someone brought back a lineage that this key had before{lacks}"
    return None
