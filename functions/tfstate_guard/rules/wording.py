"""Sentences that several rules share, and what a verdict says of lost values."""

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.state.model import Absent
from tfstate_guard.state.values import OUTPUT
from tfstate_guard.text import counted, some_of, them


def overwritten(c: Change) -> str:
    """Empty if it is in sequence."""
    if c.new is Absent.DELETED:
        return "The state was deleted."
    if c.new is Absent.ZERO_BYTES:
        return "The state was overwritten with zero bytes."
    if c.other_lineage:
        return "The state was overwritten by a different one, which has another lineage."
    what = "an empty one" if c.emptied else "what looks like an older copy"
    if not (c.stale and c.states):
        return ""
    old, new = (state.serial for state in c.states)
    return f"The state was overwritten by {what}, with the serial {new} after {old}."


def removed(number: int) -> str:
    return f"A write removed {counted(number, 'object')} from the state"


def untracked(c: Change) -> str:
    return f"{removed(len(c.alive))}, although AWS still had {them(len(c.alive))}."


def wiped(c: Change) -> str:
    """Objects that live only in the state may have stayed, and others may have been added."""
    if c.emptied:
        return f"A write emptied the state, removing {counted(len(c.departed), 'object')}"
    return f"{removed(len(c.departed))}, which included all its real infrastructure"


def secrets_dropped(c: Change, e: Evidence) -> list[str]:
    """Terraform drops one only by destroying it, which is then no loss."""
    return [] if e.by_terraform else [d.object.address for d in c.unexplained if d.object.generated_secret]


def values_lost(c: Change, e: Evidence) -> str:
    def named(kind: str) -> list[str]:
        return list(dict.fromkeys(lost.address for lost in c.values if lost.kind == kind))

    sentences = []
    if emptied := named("emptied"):
        sentences.append(f"A write emptied a sensitive value in {some_of(emptied)}.")
    if secrets := secrets_dropped(c, e):
        sentences.append(f"A write that Terraform didn't make dropped the secret of {some_of(secrets)}.")
    if sentences:
        sentences.append("The previous version may hold the only copy.")
    if outputs := [address.removeprefix(OUTPUT) for address in named("vanished")]:
        had = f"{counted(len(outputs), 'output')} that other states may read: {some_of(outputs)}"
        sentences.append(f"A write removed every output. The state had {had}.")
    if reverted := named("reverted"):
        sentences.append(f"A version whose serial was not higher changed values in {some_of(reverted)}.")
        if e.matches:
            sentences.append(f"It matched the earlier version {e.matches}.")
        elif e.by_terraform and not c.departed:
            sentences.append("Two runs may have raced.")
    return " ".join(sentences)
