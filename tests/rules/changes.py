"""Changes to judge, and a case for each rule and for the edges between rules."""

from msgspec.structs import replace

from tfstate_guard.rules.change import Change
from tfstate_guard.rules.departure import Departure, ProbeTarget, Status, Why
from tfstate_guard.rules.plan import CANNOT_HOLD, NEWER_WORK, NOT_ALLOWED, NOT_MERGEABLE, REPEATED_LOSS
from tfstate_guard.settings import KeySettings
from tfstate_guard.state.identity import AccountRegion
from tfstate_guard.state.model import Absent, Encrypted, NotAState, State, StateObject, Unreadable
from tfstate_guard.state.read import TOO_LARGE
from tfstate_guard.state.snapshot import Version
from tfstate_guard.state.values import LostValue

JUNK, NEWER = NotAState("junk"), Unreadable("newer")
RM, PUSH = frozenset({"state-rm"}), frozenset({"state-push"})


def objects(name, count, kind="aws_vpc"):
    return [
        StateObject(f"{kind}.{name}{n}", None, kind, f"{name}{n}", None, "", False, n) for n in range(count)
    ]


def departure(found, status):
    return Departure(ProbeTarget(found, AccountRegion()), Version("before", 0, "etag"), status)


def change(*, stay=0, arrive=0, arrive_as="new", passwords=0, serial=6, lineage="a", new=None, **statuses):
    departed = [departure(o, Status(s)) for s, count in statuses.items() for o in objects(s, count)]
    departed += [departure(o, Status.STATE_ONLY) for o in objects("p", passwords, "random_password")]
    stayed, arrived = objects("stay", stay), objects(arrive_as, arrive)
    old = State(4, "a", 5, stayed + [d.object for d in departed], b"")
    return Change(old, new or State(4, lineage, serial, stayed + arrived, b""), departed, arrived)


def deposing(what, count=1):
    """The first that were removed were deposed, at the address of the first object that stayed."""
    address = what.new.objects[0].address
    old = [(replace(d.object, address=address, deposed="0a"), d.status) for d in what.departed[:count]]
    return replace(what, departed=[departure(*each) for each in old] + what.departed[count:])


def unsure(what):
    """The declared plan had found the last of them deleted."""
    return replace(what, departed=[*what.departed[:-1], replace(what.departed[-1], planned="unsure")])


def throttled(what):
    unanswered = (replace(d, why=Why.THROTTLED) if d.status is Status.UNKNOWN else d for d in what.departed)
    return replace(what, departed=list(unanswered))


def with_password(what):
    added = objects("fresh", 1, "random_password")
    return replace(
        what, new=replace(what.new, objects=what.new.objects + added), arrived=what.arrived + added
    )


def in_format_3(what):
    return replace(what, old=replace(what.old, format=3), new=replace(what.new, format=3))


def of_one_provider(what, *, spared=0):
    """Those that were removed have a provider configuration of their own, with so many that stayed."""
    own = {d.object for d in what.departed} | set(what.new.objects[:spared])
    other = {o: replace(o, provider='provider["x/y/aws"].other') if o in own else o for o in what.old.objects}
    departed = [departure(other[d.object], d.status) for d in what.departed]
    return replace(what, old=replace(what.old, objects=list(other.values())), departed=departed)


def sealed(size, serial=6, lineage="a"):
    return Encrypted(lineage, serial, size)


FULL, PLAIN = sealed(9000, 5), change(stay=3).old
NOTHING, RESTORE, HOLD, REPAIR = set(), {"restore"}, {"restore", "hold"}, {"restore", "partial", "hold"}
PLANNED, UNHELD = {"planned": True}, REPAIR - {"hold"}
APPLY, REFRESH = ({"operations": {f"OperationType{run}"}, "lock_file": True} for run in ("Apply", "Refresh"))
RESTORING = {"settings": KeySettings(partial_loss="restore")}
NEEDED, MAYBE_NEEDED = ({"depended_on": {f"aws_vpc.{status}0"}} for status in ("alive", "unknown"))

CASES = {
    "the guard's own write": (change(alive=3), {"by_guard": True}, "unguarded", None, NOTHING),
    "a first state": (Change(Absent.DELETED, PLAIN), {}, "unguarded", None, NOTHING),
    "a plan file is deleted": (Change(JUNK, Absent.DELETED), {}, "unguarded", None, NOTHING),
    "a newer format": (Change(PLAIN, NEWER), {}, "unreadable", "warning", NOTHING),
    "an unreadable previous version": (Change(NEWER, Absent.DELETED), {}, "unreadable", "warning", NOTHING),
    "a first state over the limit": (Change(Absent.DELETED, TOO_LARGE), {}, "unreadable", "warning", NOTHING),
    "a large archive": (
        Change(TOO_LARGE, TOO_LARGE),
        {"looks_like_state": False},
        "unreadable",
        None,
        NOTHING,
    ),
    "junk": (Change(PLAIN, JUNK), {"operations": RM}, "corrupt", "critical", RESTORE),
    "an ordinary apply": (change(stay=2, arrive=1), {}, "no-departure", None, NOTHING),
    "the same state again": (change(stay=2, serial=5), {}, "no-departure", None, NOTHING),
    "an empty state is deleted": (change(new=Absent.DELETED), {}, "no-departure", None, NOTHING),
    "a stale copy that has more": (
        change(stay=2, arrive=1, serial=4),
        {},
        "no-departure",
        "warning",
        NOTHING,
    ),
    "a destroy": (change(gone=3, passwords=9, kept=9), {}, "accounted-for", "info", NOTHING),
    "a targeted destroy": (change(gone=1, stay=1), {}, "accounted-for", None, NOTHING),
    "a destroy, mostly verified": (change(gone=3, unknown=2), {}, "accounted-for", "info", NOTHING),
    "a delete after all is gone": (change(gone=3, new=Absent.DELETED), {}, "accounted-for", "info", NOTHING),
    "state rm of everything": (change(alive=60), {"operations": RM}, "deliberate", "warning", NOTHING),
    "either of two locks": (
        change(alive=3),
        {"operations": RM | {"OperationTypeApply"}},
        "deliberate",
        "warning",
        NOTHING,
    ),
    "an older copy is pushed": (
        change(alive=3, stay=1, serial=2),
        {"operations": PUSH},
        "deliberate",
        "warning",
        NOTHING,
    ),
    "a lineage returns": (
        change(alive=3, lineage="b"),
        {"earlier_lineage": True},
        "deliberate",
        "warning",
        NOTHING,
    ),
    "a delete with one doubt": (
        change(gone=9, unknown=1, new=Absent.DELETED),
        {},
        "replaced",
        "critical",
        HOLD,
    ),
    "only passwords are deleted": (
        change(passwords=1, new=Absent.DELETED),
        {},
        "replaced",
        "critical",
        RESTORE,
    ),
    "zero bytes": (change(unknown=1, new=Absent.ZERO_BYTES), {}, "replaced", "critical", HOLD),
    "a foreign push": (
        change(alive=1, stay=1, lineage="b"),
        {"operations": PUSH},
        "replaced",
        "critical",
        HOLD,
    ),
    "emptied at the same serial": (change(unknown=1, serial=5), {}, "replaced", "critical", HOLD),
    "a stale copy": (change(unknown=1, stay=1, serial=4), {}, "stale", "critical", HOLD),
    "a wipe of living objects": (change(alive=2, unknown=9), {}, "wipe", "critical", HOLD),
    "a wipe of which one is gone": (change(alive=2, gone=1, unknown=9), {}, "wipe", "critical", REPAIR),
    "an empty state is pushed": (change(alive=2), {"operations": PUSH}, "wipe", "critical", HOLD),
    "a destroy with leftovers": (change(alive=2, gone=2), {}, "orphans", "warning", NOTHING),
    "a removed block": (change(alive=5, stay=1), {}, "orphans", "warning", NOTHING),
    "a wipe with arrivals": (change(alive=2, arrive=1), {}, "orphans", "warning", NOTHING),
    "duplicates": (change(alive=2, arrive=2, arrive_as="alive"), {}, "orphans", "critical", NOTHING),
    "concurrent applies": (change(alive=1, arrive=1, stay=1, serial=5), {}, "race", "critical", REPAIR),
    "one apply after another": (change(alive=1, arrive=1, stay=1), {}, "orphans", "warning", NOTHING),
    "a push with arrivals": (
        change(alive=1, arrive=1, stay=1, serial=5),
        {"operations": PUSH},
        "deliberate",
        "warning",
        NOTHING,
    ),
    "a refresh drops one": (change(alive=1, stay=1), REFRESH, "refresh", "critical", REPAIR),
    "a refresh, seen in a table": (
        change(alive=1, stay=1),
        REFRESH | {"lock_file": False},
        "refresh",
        "critical",
        REPAIR,
    ),
    "a refresh or an apply": (
        change(alive=1, stay=1),
        {"operations": REFRESH["operations"] | APPLY["operations"], "lock_file": True},
        "orphans",
        "warning",
        NOTHING,
    ),
    "a refresh finds one gone": (change(gone=1, stay=1), REFRESH, "accounted-for", None, NOTHING),
    "a refresh drops an unknown one": (change(unknown=1, stay=1), REFRESH, "doubt", "info", NOTHING),
    "a refresh wipes one": (change(unknown=1), REFRESH, "refresh-wipe", "critical", HOLD),
    "a refresh finds all gone": (change(gone=2, unknown=1), REFRESH, "accounted-for", "info", NOTHING),
    "nine of ten": (change(alive=9, stay=1), {}, "near-wipe", "critical", REPAIR),
    "eight of nine": (change(alive=8, stay=1), {}, "orphans", "warning", NOTHING),
    "17 of 19": (change(alive=17, stay=2), {}, "orphans", "warning", NOTHING),
    "nine of ten, and one arrives": (change(alive=9, stay=1, arrive=1), {}, "orphans", "warning", NOTHING),
    "nine of ten, most destroyed": (change(alive=2, gone=7, stay=1), {}, "orphans", "warning", NOTHING),
    "state rm of nine of ten": (
        change(alive=9, stay=1),
        {"operations": RM},
        "deliberate",
        "warning",
        NOTHING,
    ),
    "still depended on": (change(alive=1, stay=1), APPLY | NEEDED, "depended-on", "critical", REPAIR),
    "depended on, under a table's lock": (
        change(alive=1, stay=1),
        APPLY | NEEDED | {"lock_file": False},
        "orphans",
        "warning",
        NOTHING,
    ),
    "an unknown object is still depended on": (
        change(unknown=1, stay=1),
        APPLY | MAYBE_NEEDED,
        "unverified-dependency",
        "warning",
        NOTHING,
    ),
    "that, under a table's lock": (
        change(unknown=1, stay=1),
        APPLY | MAYBE_NEEDED | {"lock_file": False},
        "doubt",
        "info",
        NOTHING,
    ),
    "all three of a provider": (
        of_one_provider(change(unknown=3, stay=2)),
        {},
        "provider-wipe",
        "warning",
        NOTHING,
    ),
    "both of a provider": (of_one_provider(change(unknown=2, stay=2)), {}, "doubt", "info", NOTHING),
    "three of a provider's four": (
        of_one_provider(change(unknown=3, stay=2), spared=1),
        {},
        "doubt",
        "info",
        NOTHING,
    ),
    "all of a provider, bit by bit": (
        of_one_provider(change(unknown=3, stay=2)),
        {"sudden": False},
        "doubt",
        "info",
        NOTHING,
    ),
    "all of a provider, declared": (
        of_one_provider(change(declared=3, stay=2)),
        PLANNED,
        "declared",
        None,
        NOTHING,
    ),
    "a deposed object": (deposing(change(alive=1, stay=1)), {}, "deposed", "critical", UNHELD),
    "a deposed object, with partial_loss": (
        deposing(change(alive=1, stay=1)),
        {"settings": KeySettings(partial_loss="restore")},
        "deposed",
        "critical",
        REPAIR,
    ),
    "a deposed object is destroyed": (deposing(change(gone=1, stay=1)), {}, "accounted-for", None, NOTHING),
    "a rebuild": (
        change(alive=2, arrive=2, arrive_as="alive", lineage="b"),
        {"rebuilt": True},
        "rebuilt",
        "critical",
        NOTHING,
    ),
    "an emptied token": (
        replace(change(stay=1), values=[LostValue("emptied", "aws_vpc.stay0", "token")]),
        {},
        "values-lost",
        "warning",
        NOTHING,
    ),
    "a script drops a password": (
        change(passwords=1, stay=1),
        {"by_terraform": False},
        "secret-lost",
        "warning",
        NOTHING,
    ),
    "an apply drops a password": (change(passwords=1, stay=1), {}, "doubt", "info", NOTHING),
    "a large sudden wipe": (change(unknown=50), {}, "unverified-wipe", "critical", HOLD),
    "what a destroy only forgets takes no time": (
        change(kept=60, unknown=2),
        {},
        "doubt",
        "warning",
        NOTHING,
    ),
    "a wipe after a split": (change(alive=2, moved=1), {}, "wipe", "critical", HOLD | REPAIR),
    "a large wipe, one moved": (change(unknown=55, moved=1), {}, "unverified-wipe", "critical", REPAIR),
    "and one alive": (change(unknown=55, moved=1, alive=1), {}, "unverified-wipe", "critical", REPAIR),
    "a small one": (change(unknown=5, moved=1, alive=1), {}, "orphans", "warning", NOTHING),
    "a large split, one left": (change(unknown=50, moved=60, alive=1), {}, "orphans", "warning", NOTHING),
    "a refresh wipes all, and one arrives": (
        change(unknown=2, arrive=1),
        REFRESH,
        "refresh-wipe",
        "critical",
        REPAIR,
    ),
    "mostly moved": (change(unknown=30, moved=30), {}, "doubt", "warning", NOTHING),
    "large, as configured": (
        change(unknown=5),
        {"settings": KeySettings(large_wipe=5)},
        "unverified-wipe",
        "critical",
        HOLD,
    ),
    "a wipe by another program": (
        change(unknown=1),
        {"by_terraform": False},
        "unverified-wipe",
        "critical",
        HOLD,
    ),
    "a small wipe": (change(unknown=49, passwords=5), {}, "doubt", "warning", NOTHING),
    "a gradual wipe": (change(unknown=50), {"sudden": False}, "doubt", "warning", NOTHING),
    "a large wipe, one gone": (change(unknown=50, gone=1), {}, "doubt", "warning", NOTHING),
    "a large wipe with an arrival": (change(unknown=50, arrive=1), {}, "doubt", "warning", NOTHING),
    "as many gone as unknown": (change(unknown=2, gone=2, stay=1), {}, "doubt", "info", NOTHING),
    "20 unknown": (change(unknown=20, stay=1), {}, "doubt", "info", NOTHING),
    "21 unknown": (change(unknown=21, stay=1), {}, "doubt", "warning", NOTHING),
    "stale, with an arrival": (change(unknown=1, stay=1, arrive=1, serial=5), {}, "race", "critical", REPAIR),
    "only passwords are destroyed": (change(passwords=60), {}, "doubt", "info", NOTHING),
    "holds are off": (change(alive=2), {"settings": KeySettings(hold=False)}, "wipe", "critical", RESTORE),
    "a split": (change(moved=3, stay=1, unknown=2), {}, "accounted-for", None, NOTHING),
    "a move with leftovers": (change(moved=3, alive=3), {}, "orphans", "warning", NOTHING),
    "all declared": (change(declared=60), PLANNED, "declared", None, NOTHING),
    "a delete is allowed": (
        change(alive=1, new=Absent.DELETED),
        {"allowed": True},
        "declared",
        None,
        NOTHING,
    ),
    "junk is never allowed": (Change(PLAIN, JUNK), {"allowed": True}, "corrupt", "critical", RESTORE),
    "undeclared, but gone": (change(declared=1, gone=1, stay=1), PLANNED, "accounted-for", None, NOTHING),
    "one undeclared among many gone": (change(gone=9, unknown=1), PLANNED, "undeclared", "critical", REPAIR),
    "an undeclared password": (change(passwords=1, stay=1), PLANNED, "undeclared", "critical", REPAIR),
    "a small undeclared wipe": (change(unknown=1), PLANNED, "undeclared", "critical", HOLD),
    "state rm beats a plan": (
        change(alive=1),
        PLANNED | {"operations": RM},
        "deliberate",
        "warning",
        NOTHING,
    ),
    "a wipe, partly allowed": (change(alive=2, declared=1), {}, "wipe", "critical", REPAIR | HOLD),
    "a delete, partly allowed": (
        change(alive=2, declared=1, new=Absent.DELETED),
        {},
        "replaced",
        "critical",
        HOLD,
    ),
    "partial loss: hold": (
        change(alive=1, stay=1),
        {"settings": KeySettings(partial_loss="hold")},
        "orphans",
        "warning",
        {"hold"},
    ),
    "partial loss: restore": (
        change(alive=1, stay=1),
        {"settings": KeySettings(partial_loss="restore")},
        "orphans",
        "warning",
        REPAIR,
    ),
    "encrypted: renamed": (
        Change(FULL, Absent.DELETED),
        {"renamed_to": "new"},
        "accounted-for",
        "info",
        NOTHING,
    ),
    "encrypted: an apply": (Change(FULL, sealed(8000)), {}, "no-departure", None, NOTHING),
    "encrypted: turned on": (Change(PLAIN, sealed(8000)), {}, "no-departure", None, NOTHING),
    "encrypted: turned off": (Change(sealed(8000, 4), PLAIN), {}, "no-departure", None, NOTHING),
    "encrypted: junk": (Change(FULL, JUNK), {}, "corrupt", "critical", RESTORE),
    "encrypted: deleted": (Change(FULL, Absent.DELETED), {}, "replaced", "critical", HOLD),
    "encrypted: another lineage": (
        Change(FULL, sealed(9000, lineage="b")),
        {},
        "replaced",
        "critical",
        HOLD,
    ),
    "encrypted: emptied, stale": (
        Change(FULL, sealed(240, 5)),
        {"operations": PUSH},
        "replaced",
        "critical",
        HOLD,
    ),
    "encrypted: empty, then deleted": (
        Change(sealed(240), Absent.DELETED),
        {},
        "no-departure",
        None,
        NOTHING,
    ),
    "encrypted: empty, then junk": (Change(sealed(240), JUNK), {}, "no-departure", None, NOTHING),
    "encrypted: a collapse": (Change(FULL, sealed(4000)), {}, "doubt", "warning", NOTHING),
    "encrypted: a stale copy": (Change(FULL, sealed(8000, 3)), {}, "doubt", "warning", NOTHING),
    "encrypted: state rm": (Change(FULL, sealed(240)), {"operations": RM}, "deliberate", "warning", NOTHING),
    # Where two signs speak, what follows is their union.
    "a declared plan, and a wipe that it doesn't explain": (
        unsure(change(alive=2, unknown=1)),
        PLANNED,
        "undeclared",
        "critical",
        HOLD,
    ),
    "a deposed object beside an orphan": (
        deposing(change(alive=2, stay=1), 1),
        {},
        "deposed",
        "critical",
        UNHELD,
    ),
    "a deposed object beside an orphan, with partial_loss": (
        deposing(change(alive=2, stay=1), 1),
        RESTORING,
        "deposed",
        "critical",
        REPAIR,
    ),
    # A restore would bring back what is gone, or take out what a run added.
    "a wipe in which a password is added": (with_password(change(alive=2)), {}, "wipe", "critical", REPAIR),
    "a wipe with one gone, in a state of Terraform 0.11": (
        in_format_3(change(alive=2, gone=1)),
        {},
        "wipe",
        "critical",
        HOLD,
    ),
    "a stale copy with new work, which only lacks what both runs began with": (
        with_password(change(unknown=1, stay=1, serial=5)),
        {"in_both_runs": frozenset(objects("unknown", 1))},
        "doubt",
        "warning",
        NOTHING,
    ),
    # A lock that shows intent outweighs every sign.
    "a password is pushed away": (
        change(passwords=1, stay=1),
        {"by_terraform": False, "operations": PUSH},
        "deliberate",
        "warning",
        NOTHING,
    ),
    "AWS never answers": (throttled(change(unknown=1, stay=1)), {}, "doubt", "warning", NOTHING),
    "AWS never answers for one of a destroy": (
        throttled(change(unknown=1, gone=2, stay=1)),
        {},
        "accounted-for",
        None,
        NOTHING,
    ),
}


SKIP_REASONS = (
    *REPEATED_LOSS,
    *NEWER_WORK["restore"],
    *NEWER_WORK["repair"],
    NOT_MERGEABLE,
    *NOT_ALLOWED,
    CANNOT_HOLD,
)
