"""The rules, and how they give a verdict. The first that fits wins. docs/verdicts.md has the same table."""

from msgspec import Struct
from msgspec.structs import astuple

from tfstate_guard.rules import accidents
from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.departure import Status, Why
from tfstate_guard.rules.rule import Needs, Outcome, Rule, Severity, Variant, Write
from tfstate_guard.rules.value_loss import secrets_dropped, values_lost
from tfstate_guard.state.model import (
    Absent,
    Encrypted,
    NotAState,
    State,
    Unreadable,
    is_corrupt,
    surely_a_state,
)
from tfstate_guard.state.read import TOO_LARGE
from tfstate_guard.text import counted, some_of

ALIVE, GONE, UNKNOWN, MOVED = Status.ALIVE, Status.GONE, Status.UNKNOWN, Status.MOVED
DECLARED = Status.DECLARED
_MANY_UNKNOWN, _SMALLEST_SAMPLE = 20, 20


def _unguarded(c: Change, e: Evidence) -> str:
    """Like the others that return text, it gives the reason if its rule fits, and else nothing."""
    if e.by_guard:
        return "The guard wrote this version."
    if isinstance(c.old, Unreadable) or surely_a_state(c.old) or c.new == TOO_LARGE:
        return ""
    if isinstance(c.new, NotAState):
        return f"This object is no state: {c.new.cause}."
    return "There was no state before."


def _cant_read(c: Change, _: Evidence) -> str:
    for which, content in (("new", c.new), ("previous", c.old)):
        if isinstance(content, Unreadable):
            return f"The guard can't read the {which} version: {content.cause}."
    return ""


def _corrupt(c: Change, _: Evidence) -> str:
    if isinstance(c.new, NotAState) and not (c.encrypted and c.was_empty):
        return f"Terraform can't read the new version: {c.new.cause}."
    return ""


def _meant(c: Change, e: Evidence) -> str:
    # No apply, refresh or destroy gets past the hold entry.
    under_entry = isinstance(c.new, State) and c.new.hold and e.by_terraform and not c.out_of_sequence
    if "state-rm" in e.operations or under_entry:
        return "Someone ran `state rm`."
    wipe = c.wipe or (c.emptied and not c.departed)  # An encrypted state lists no departures.
    if "state-push" in e.operations and not (c.other_lineage or wipe or isinstance(c.new, Absent)):
        return "Someone ran `state push`."
    if c.other_lineage and e.earlier_lineage:
        return "Someone brought back a lineage that this key had before."
    return ""


def _overwritten(c: Change, _: Evidence) -> str:
    if c.new is Absent.DELETED:
        return "The state was deleted."
    if c.new is Absent.ZERO_BYTES:
        return "The state was overwritten with zero bytes."
    if c.other_lineage:
        return "A state of another lineage overwrote it."
    what = "An empty state" if c.emptied else "A copy"
    return f"{what} whose serial is not higher overwrote it." if c.stale else ""


def _accounted_for(c: Change, _: Evidence) -> bool:
    # A sample in which none is alive speaks for those that it left out.
    presumed_gone = c.unknown_for(Why.UNSAMPLED) if c.count(GONE) >= _SMALLEST_SAMPLE else 0
    outweighed = c.count(GONE, MOVED) + presumed_gone > c.count(UNKNOWN) - presumed_gone
    return outweighed and not c.count(ALIVE) and not (c.out_of_sequence and c.count(UNKNOWN))


def _orphaned(c: Change, e: Evidence) -> str:
    duplicates = f"A duplicate took the address of {c.duplicated}." if c.duplicated else ""
    return f"{_overwritten(c, e)} {_untracked(c)} {duplicates}"


def _untracked(c: Change) -> str:
    return f"The state no longer tracks {counted(c.count(ALIVE), 'object')} that AWS still has."


def _wiped(c: Change) -> str:
    return "The state is now empty" if c.emptied else "The state now tracks no remote object"


def _rebuilt(c: Change, e: Evidence) -> str:
    unsure = 0 if _accounted_for(c, e) or c.count(GONE) > c.count(UNKNOWN) else c.displaced[UNKNOWN]
    if not (e.rebuilt and (c.duplicated or unsure)) or e.allowed:
        return ""
    originals = counted(c.duplicated + unsure, "object")
    return f"The state was lost, and an apply has started afresh. It built duplicates of {originals}."


def _raced(c: Change, e: Evidence) -> str:
    if not (lost := accidents.raced(c, e)):
        return ""
    cause = "Two runs raced" if e.by_terraform else "Two runs raced, or an old copy came back"
    return f"{cause}: the last write has no higher serial, and lacks {counted(len(lost), 'object')}."


def _unverified_wipe(c: Change, e: Evidence) -> str:
    # One that is seen alive counts with the unknown ones: more proof of a loss must not weaken the answer.
    lost, alive = c.count(UNKNOWN, ALIVE), c.count(ALIVE)
    # Only what takes time to destroy would have brought snapshots.
    large = lost >= e.settings.large_wipe and not c.unknown_for(Why.THROTTLED)
    unverified = (lost or c.count(Status.KEPT)) and not c.count(GONE) and c.count(MOVED) <= lost
    if not (c.wipe and e.sudden and unverified and not c.remote_arrived and (large or not e.by_terraform)):
        return ""
    how = "at once, with no snapshot on the way" if large else "in a write that Terraform didn't make"
    seen = f"AWS still has {alive} of them" if alive else "the guard could not verify that they still exist"
    return f"{_wiped(c)}. Its objects left {how}, and {seen}."


def _doubt(c: Change, e: Evidence) -> str:
    doubt = f"The guard could not verify what became of {counted(c.count(UNKNOWN), 'departed object')}."
    nothing = "What departed leaves nothing in AWS to check."
    seen = _overwritten(c, e) or (f"{_wiped(c)}." if c.wipe else "")
    return f"{seen} {doubt if c.count(UNKNOWN) else nothing}"


def _shrank_to(c: Change) -> float | None:
    return c.new.size / c.old.size if isinstance(c.old, Encrypted) and isinstance(c.new, Encrypted) else None


def _collapsed(c: Change) -> bool:
    return c.emptied or ((share := _shrank_to(c)) is not None and share < 1 / 2)


def _in_order(c: Change) -> bool:
    return not (c.replaced or _collapsed(c) or (c.stale and _shrank_to(c) != 1))


def _why_in_order(c: Change, _: Evidence) -> str:
    in_order = "The state is encrypted, and its lineage, serial and size are in order."
    return "The previous state was empty." if c.was_empty else in_order


def _encrypted_doubt(c: Change, e: Evidence) -> str:
    seen = "Its size collapsed." if _collapsed(c) else _overwritten(c, e)
    return f"The state is encrypted, so the guard can't see what departed. {seen}"


_OK, _WARNING = Outcome("ok"), Outcome(severity="warning")
_RESTORE = Outcome("lost", "critical", "restore")
_RESTORE_AND_HOLD = Outcome("lost", "critical", "restore", hold=True)
_REPAIR, _HOLD = Outcome(write="repair"), Outcome(hold=True)
_LOST_VALUES, _REPAIRED = Outcome("lost", "warning"), Outcome("lost", "critical", "repair")
_REPAIRED_AND_HELD = Outcome("lost", "critical", "repair", hold=True)
_REPAIR_AND_HOLD = Outcome(write="repair", hold=True)
_SET_TO_HOLD = Variant('`partial_loss = "hold"`', lambda c, e: e.settings.partial_loss == "hold", _HOLD)
_PARTLY_MEANT = Variant(
    "some were declared, moved or gone", lambda c, e: c.count(DECLARED, MOVED, GONE), _REPAIR
)

RULES = (
    Rule(
        "rebuilt",
        "It is a first state after a delete, and has other objects at the last real one's addresses",
        _rebuilt,
        Outcome("orphaned", "critical"),
    ),
    Rule(
        "unguarded",
        "The guard wrote the new version, or the old one is no state, or has neither a lineage nor objects",
        _unguarded,
        _OK,
        needs=Needs.NOTHING,
    ),
    Rule(
        "unreadable",
        "Either version is past a limit, in a newer format, expired, archived or denied",
        _cant_read,
        Outcome("unverified"),
        variants=(Variant("the key looks like a state's", lambda c, e: e.looks_like_state, _WARNING),),
        needs=Needs.NOTHING,
    ),
    Rule(
        "corrupt",
        "Terraform could not read the new version",
        _corrupt,
        Outcome("corrupt", "critical", "restore"),
        variants=(
            Variant(
                "it is blank or `{}`, and remote objects come back",
                lambda c, e: c.loses_remote and not is_corrupt(c.new),
                _HOLD,
            ),
        ),
        needs=Needs.DECLARATIONS,
    ),
    Rule(
        "declared",
        "Every departure was declared, or any change was allowed",
        lambda c, e: e.allowed or set(c.tally) == {DECLARED},
        _OK,
        "This change was declared beforehand.",
        needs=Needs.NOTHING,
    ),
    Rule(
        "no-departure",
        "The state is encrypted, and was empty, or its lineage, serial and size are in order",
        lambda c, e: c.encrypted and (c.was_empty or _in_order(c)),
        _OK,
        _why_in_order,
    ),
    Rule(
        "values-lost",
        "Nothing departed, and values were lost",
        lambda c, e: c.values and not c.departed,
        _LOST_VALUES,
        "",
        needs=Needs.DECLARATIONS | Needs.LOCKS,
    ),
    Rule(
        "no-departure",
        "Nothing departed",
        lambda c, e: not (c.departed or c.encrypted),
        _OK,
        "No object departed.",
        variants=(
            Variant(
                "it is out of sequence and objects changed, other than by a push that adds new ones",
                lambda c, e: c.out_of_sequence and (c.arrived or c.renamed) and not e.new_work,
                _WARNING,
                lambda c, e: f"{_overwritten(c, e)} Objects changed, but none departed.",
            ),
        ),
        needs=Needs.DECLARATIONS | Needs.LOCKS,
    ),
    Rule(
        "undeclared",
        "A plan was declared for this run, and a departure is neither in it, gone nor moved, nor deliberate",
        lambda c, e: e.planned and c.undeclared and not _meant(c, e),
        _REPAIRED_AND_HELD,
        lambda c, e: (
            f"The declared plan does not account for {counted(len(c.undeclared), 'departed object')}."
        ),
        variants=(
            Variant(
                "all was lost",
                lambda c, e: c.emptied and c.undeclared == c.departed,
                Outcome(write="restore"),
            ),
        ),
        recheck="first",
        puts_back=lambda c, e: c.undeclared,
        certain=True,
    ),
    Rule(
        "accounted-for",
        "The state is encrypted, and was copied to another key before it was deleted",
        lambda c, e: c.encrypted and e.renamed_to,
        Outcome("moved", "info"),
        "The state was copied to another key, and then deleted.",
    ),
    Rule(
        "secret-lost",
        "A generated secret departed in a write that Terraform didn't make. "
        "It is in sequence, no wipe, and none is alive",
        lambda c, e: secrets_dropped(c, e) and not (c.out_of_sequence or c.wipe or c.count(ALIVE)),
        _LOST_VALUES,
        "",
    ),
    Rule(
        "accounted-for",
        "None is alive, and more are gone or moved than unknown. Out of sequence, none may be unknown",
        _accounted_for,
        Outcome("destroyed"),
        "AWS confirms that they were destroyed.",
        variants=(
            Variant("it is a wipe", lambda c, e: c.wipe, Outcome(severity="info")),
            Variant(
                "no more are gone than moved",
                lambda c, e: c.count(MOVED) >= c.count(GONE),
                Outcome("moved"),
                "Another state tracks them now.",
            ),
            Variant(
                "some moved to an idle state",
                lambda c, e: c.count(MOVED) and e.moved_to_idle,
                Outcome("moved", "warning"),
                "Another state tracks them, but it has not been written for a while, "
                "and may be the leftover of a migration.",
            ),
        ),
        needs=Needs.OTHER_STATES,
    ),
    Rule(
        "deliberate",
        "The lock says `state-rm`; or `state-push`, in the same lineage and with no wipe; "
        "or Terraform wrote it in sequence and kept the hold entry; "
        "or an earlier lineage returns that no restore replaced",
        _meant,
        Outcome("forgotten", "warning"),
    ),
    Rule(
        "replaced",
        "It was deleted, or overwritten by zero bytes or another lineage, or emptied with no higher serial",
        lambda c, e: c.replaced,
        _RESTORE,
        _overwritten,
        variants=(Variant("remote objects come back", lambda c, e: c.loses_remote, _HOLD),),
    ),
    Rule(
        "doubt",
        "The state is encrypted, and its size has halved or its serial is not higher",
        lambda c, e: c.encrypted,
        Outcome("unverified", "warning"),
        _encrypted_doubt,
        unsure=True,
    ),
    Rule(
        "race",
        "The serial is not higher, and objects also arrived",
        _raced,
        _REPAIRED_AND_HELD,
        recheck="first",
        puts_back=accidents.raced,
        never_meant=True,
    ),
    Rule(
        "stale",
        "The serial is not higher, and nothing remote arrived",
        lambda c, e: c.stale and not c.remote_arrived,
        _RESTORE_AND_HOLD,
        _overwritten,
    ),
    Rule(
        "wipe",
        "It is a wipe, nothing remote arrived, and more are alive than gone, moved or declared",
        lambda c, e: c.wipe and not c.remote_arrived and c.count(ALIVE) > c.count(GONE, MOVED, DECLARED),
        _RESTORE_AND_HOLD,
        lambda c, e: f"{_wiped(c)}, yet AWS shows that its objects were not destroyed.",
        variants=(_PARTLY_MEANT,),
        recheck="under lock",
    ),
    Rule(
        "refresh-wipe",
        "The lock says `OperationTypeRefresh`, and it is a wipe that is not mostly gone",
        accidents.refresh_wiped,
        _RESTORE_AND_HOLD,
        lambda c, e: f"{_wiped(c)} after `terraform refresh`, which destroys nothing. Check its credentials.",
        variants=(_PARTLY_MEANT, Variant("a remote object arrived", lambda c, e: c.remote_arrived, _REPAIR)),
        recheck="under lock",
        unsure=True,
    ),
    Rule(
        "near-wipe",
        "Nine tenths of ten or more remote objects departed and are not gone, "
        "more are alive than unknown, and nothing remote arrived",
        accidents.nearly_wiped,
        _REPAIRED_AND_HELD,
        lambda c, e: f"The state is now nearly empty. {_untracked(c)}",
        recheck="under lock",
    ),
    Rule(
        "refresh",
        "The lock says `OperationTypeRefresh`, and some are alive. Only those go back",
        lambda c, e: accidents.only_under(e, "Refresh") and c.count(ALIVE),
        _REPAIRED_AND_HELD,  # A `state rm -lock=false` beside a refresh looks the same.
        lambda c, e: f"{_untracked(c)} `terraform refresh` wrongly found them deleted.",
        recheck="first",
        puts_back=accidents.alive,
    ),
    Rule(
        "depended-on",
        "Under a lock file's apply, a survivor's `dependencies` still name a living object's vacant address",
        accidents.still_needed,
        _REPAIRED_AND_HELD,
        lambda c, e: f"{_untracked(c)} Others in the state still depend on {some_of(sorted(e.depended_on))}.",
        recheck="first",
    ),
    Rule(
        "deposed",
        "A deposed object is alive, and its current instance stayed. Only those go back, "
        'so `partial_loss = "restore"` leaves a wider loss to `orphans`',
        accidents.only_deposed_go_back,
        _REPAIRED,
        lambda c, e: f"{_untracked(c)} A deposed object was dropped before Terraform had destroyed it.",
        variants=(Variant("`partial_loss` is set", lambda c, e: e.settings.partial_loss != "alert", _HOLD),),
        recheck="first",
        puts_back=accidents.dropped_deposed,
        never_meant=True,
    ),
    Rule(
        "unverified-wipe",
        "It is a sudden wipe, nothing remote arrived, none is gone, no more are moved than unknown or alive, "
        "and either `large_wipe` or more are unknown or alive, none unknown for throttling, "
        "or Terraform didn't write it",
        _unverified_wipe,
        _RESTORE_AND_HOLD,
        variants=(_PARTLY_MEANT,),
        recheck="under lock",
        unsure=True,
    ),
    Rule(
        "orphans",
        "Some that departed are alive",
        lambda c, e: c.count(ALIVE),
        Outcome("orphaned", "warning"),
        _orphaned,
        variants=(
            Variant(
                "it is out of sequence or a duplicate took an address",
                lambda c, e: c.out_of_sequence or c.duplicated,
                Outcome(severity="critical"),
            ),
            _SET_TO_HOLD,
            Variant(
                '`partial_loss = "restore"`',
                lambda c, e: e.settings.partial_loss == "restore",
                _REPAIR_AND_HOLD,
            ),
        ),
        recheck="first",
    ),
    Rule(
        "doubt",
        "No other rule fits",
        _doubt,
        Outcome("unverified", "info"),
        variants=(
            Variant(
                f"it is a wipe or out of sequence, over {_MANY_UNKNOWN} are unknown, or AWS didn't answer",
                lambda c, e: (
                    c.wipe
                    or c.out_of_sequence
                    or c.count(UNKNOWN) > _MANY_UNKNOWN
                    or c.unknown_for(Why.THROTTLED)
                ),
                _WARNING,
            ),
        ),
        unsure=True,
    ),
)
# For stored alerts, which have only the name. Of two rows with one name, the later is for a plain state.
RULES_BY_NAME = {rule.name: rule for rule in RULES}


LOUD = ("warning", "critical")


class Verdict(Struct, frozen=True):
    rule: Rule
    name: str
    reason: str
    severity: Severity | None  # None: no alert.
    write: Write | None
    hold: bool


def _is_a_guess(rule: Rule, c: Change) -> bool:
    unchecked = c.count(UNKNOWN, Status.KEPT) or c.encrypted
    return (rule.unsure or rule.certain) and bool(unchecked) and not c.count(ALIVE)


def judge(change: Change, evidence: Evidence) -> Verdict:
    rule = next(rule for rule in RULES if rule.fits(change, evidence))
    (name, severity, write, hold), reason = (
        astuple(rule.then),
        rule.fits if rule.reason is None else rule.reason,
    )
    for variant in rule.variants:
        if variant.fits(change, evidence):
            then, reason = variant.then, variant.reason or reason
            name, severity = then.verdict or name, then.severity or severity
            write, hold = then.write or write, then.hold or hold
    text = reason if isinstance(reason, str) else str(reason(change, evidence)).strip()
    if _is_a_guess(rule, change):
        text += " They may really have been destroyed: that would look the same."
    # A restore brings them back, and a destroy or a move of everything takes its secrets along.
    at_stake = not (evidence.allowed or evidence.rebuilt or write == "restore" or change.wipe)
    if at_stake and rule.name != "unguarded" and (lost := values_lost(change, evidence)):
        text, severity = f"{text} {lost}".strip(), severity if severity in LOUD else "warning"
    if change.dangling:
        text += f" What was destroyed is still named in {counted(len(change.dangling), 'attribute')}."
        severity = severity if severity in LOUD else "warning"
    if shared := change.shared:
        text += (
            f" The run destroyed {counted(shared.total(), 'object')} that {some_of(sorted(shared))} still "
            f"{'track' if len(shared) > 1 else 'tracks'}. Run `terraform plan` there."
        )
        severity = severity if severity in LOUD else "warning"
    return Verdict(rule, name, text, severity, write, hold and (evidence.settings.hold or not write))
