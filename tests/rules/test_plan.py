"""Each reason to skip a write, beside the case most like it in which the guard does write."""

import pytest
from msgspec.structs import replace

from tests.rules.changes import SKIP_REASONS, change, objects, sealed
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.plan import (
    Circumstances,
    PastRestore,
    plan,
)
from tfstate_guard.settings import KeySettings
from tfstate_guard.state.model import Absent, NotAState, State, Unreadable
from tfstate_guard.state.snapshot import TERRAFORM_CONTENT_TYPE, Snapshot, Version, VersionMetadata

NOW = 10_000


def snapshot(content):
    version = Version("id", NOW, None if content is Absent.DELETED else "etag")
    return Snapshot(version, content, VersionMetadata(content_type=TERRAFORM_CONTENT_TYPE))


def assessed(what, **evidence):
    after = snapshot(what.new)
    return Assessment(
        before=snapshot(what.old),
        first=after.version,
        after=after,
        change=what,
        evidence=Evidence(**evidence),
    )


def tracking(*groups, serial=7, format=4):
    return State(format, "a", serial, [o for group in groups for o in group], b"")


def restored(count, rule="replaced", *, deleted=False, ago=60):
    return {"restores": [PastRestore(NOW - ago, rule, deleted)] * count}


REPAIRING, HOLDING = ({"settings": KeySettings(partial_loss=choice)} for choice in ("restore", "hold"))
DELETE, WIPE = assessed(change(alive=2, new=Absent.DELETED)), assessed(change(alive=2))
BET, STALE = assessed(change(unknown=50)), assessed(change(alive=1, stay=2, serial=4))
DROP, DROP_HELD = (assessed(change(alive=2, stay=1), **choice) for choice in (REPAIRING, HOLDING))
SEALED, CORRUPT = (
    assessed(Change(sealed(9000), Absent.DELETED)),
    assessed(Change(WIPE.change.old, NotAState("x"))),
)
LOST, STAY, NEW = objects("alive", 2), objects("stay", 1), objects("new", 1)
PASSWORD = objects("p", 1, "random_password")


def with_settings(loss, **settings):
    return replace(
        loss, evidence=replace(loss.evidence, settings=replace(loss.evidence.settings, **settings))
    )


# The loss, later versions, the circumstances; then the deed, or the reason not to and its severity.
CASES = {
    "a delete": (DELETE, [], {}, "restore, hold"),
    "a second delete": (DELETE, [], restored(1, deleted=True), ("deleted again", "warning")),
    "a second delete, an hour on": (DELETE, [], restored(1, deleted=True, ago=3600), "restore, hold"),
    "a delete after another loss": (DELETE, [], restored(1), "restore, hold"),
    "a second bet": (BET, [], restored(1, "unverified-wipe"), ("emptied again", "warning")),
    "a second proven wipe": (WIPE, [], restored(1, "wipe"), "restore, hold"),
    "a third restore": (DELETE, [], restored(2), "restore, hold"),
    "a fourth": (DELETE, [], restored(3), ("three times", "critical")),
    "emptied, then deleted": (WIPE, [Absent.DELETED], {}, ("looks deliberate", "warning")),
    "stale, then deleted": (STALE, [Absent.DELETED], {}, "restore, hold"),
    "unreadable since": (DELETE, [Unreadable("denied")], {}, ("can't see", "critical")),
    "encrypted since": (DELETE, [sealed(9000)], {}, ("can't see", "critical")),
    "encrypted since, and empty": (DELETE, [sealed(240)], {}, "restore, hold"),
    "applied again": (WIPE, [tracking(LOST)], {}, ("ordinary run", "info")),
    "put back by hand": (DELETE, [tracking(LOST)], {}, ("again.", "warning")),
    "a remote object since": (DELETE, [tracking(), tracking(NEW)], {}, ("would leave untracked", "critical")),
    "a password since": (DELETE, [tracking(PASSWORD)], {}, "restore, hold"),
    "more left since": (STALE, [tracking(STAY)], {}, ("more objects", "critical")),
    "no more left since": (STALE, [tracking(objects("stay", 2))], {}, "restore, hold"),
    "a drop": (DROP, [], {}, "repair 2, hold"),
    "a drop with no lock": (DROP, [], {"has_lock": False}, "repair 2, hold, entry"),
    "a drop with no lock, and holds off": (
        with_settings(DROP, hold=False),
        [],
        {"has_lock": False},
        "repair 2",
    ),
    "a drop, and work since": (DROP, [tracking(STAY, NEW)], {}, "repair 2, hold"),
    "a drop, and one is back": (DROP, [tracking(STAY, LOST[:1])], {}, "repair 1, hold"),
    "a drop, and both are back": (DROP, [tracking(STAY, LOST)], {}, ""),
    "a drop, and another": (DROP, [tracking()], {}, ("more has changed", "critical")),
    "a drop, and a stale copy": (DROP, [tracking(STAY, serial=2)], {}, ("more has changed", "critical")),
    "a drop in an old format": (DROP, [tracking(STAY, format=3)], {}, ("0.12", "critical")),
    "duplicates took both addresses": (
        assessed(change(alive=2, arrive=2, arrive_as="alive"), **REPAIRING),
        [],
        {},
        "",
    ),
    "a wipe, partly moved": (assessed(change(alive=2, moved=1)), [], {}, "repair 2, hold"),
    "a wipe, partly moved, with no lock": (
        assessed(change(alive=2, moved=1)),
        [],
        {"has_lock": False},
        "repair 2, hold, entry",
    ),
    "alert mode": (with_settings(WIPE, mode="alert"), [], {}, ("put back what was lost", None)),
    "a mode of a newer release": (with_settings(WIPE, mode="ask"), [], {}, ("put back what was lost", None)),
    "a hold": (DROP_HELD, [], {}, "hold"),
    "a hold in alert mode": (with_settings(DROP_HELD, mode="alert"), [], {}, ("held the state", None)),
    "a hold with no lock": (DROP_HELD, [], {"has_lock": False}, "hold, entry"),
    "and more left since": (DROP_HELD, [tracking()], {"has_lock": False}, ("more has changed", "critical")),
    "and versioning off": (
        DROP_HELD,
        [],
        {"has_lock": False, "versioned": False},
        ("versioning is off", "critical"),
    ),
    "a wipe with no lock": (WIPE, [], {"has_lock": False}, "restore, hold, entry"),
    "encrypted, with a lock": (SEALED, [], {}, "restore, hold"),
    "encrypted, with no lock": (SEALED, [], {"has_lock": False}, ("stop the next apply", "critical")),
    "corrupt, with no lock": (CORRUPT, [NotAState("junk")], {"has_lock": False}, "restore"),
    "corrupt, then deleted": (CORRUPT, [Absent.DELETED, NotAState("junk")], {}, "restore, hold"),
    "unread states": (assessed(WIPE.change, unread_states=True), [], {}, ("may have moved", "critical")),
    "versioning is off": (DELETE, [], {"versioned": False}, ("versioning is off", "critical")),
    "a hold needs no versions": (DROP_HELD, [], {"versioned": False}, "hold"),
    "a destroy in alert mode": (with_settings(assessed(change(gone=2)), mode="alert"), [], {}, ""),
    "an ordinary write": (
        assessed(Change(tracking(STAY, serial=6), tracking(STAY, NEW))),
        [],
        restored(3),
        "",
    ),
}


def planned(loss, later, circumstances):
    return plan(loss, map(snapshot, later), Circumstances(**circumstances))


@pytest.mark.parametrize(("loss", "later", "circumstances", "expected"), CASES.values(), ids=CASES)
def test_the_plan(loss, later, circumstances, expected):
    made = planned(loss, later, circumstances)
    write = f"repair {len(made.put_back)}" if made.write == "repair" else made.write
    deed = ", ".join(filter(None, [write, made.hold and "hold", made.entry_since and "entry"]))
    if isinstance(expected, str):
        assert (deed, made.skipped) == (expected, None)
    else:
        assert (deed, expected[0] in made.skipped.text, made.skipped.severity) == ("", True, expected[1])


def test_every_reason_has_a_case():
    assert {planned(*case[:3]).skipped for case in CASES.values()} == {*SKIP_REASONS, None}
