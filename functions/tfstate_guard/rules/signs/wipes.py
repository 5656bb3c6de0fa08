"""All of a state's remote objects were removed, or nearly all."""

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.departure import Status, Why
from tfstate_guard.rules.rule import Sign, Signs, sign_of_accident
from tfstate_guard.rules.wording import untracked, wiped
from tfstate_guard.text import them

ALIVE, GONE, UNKNOWN, MOVED = Status.ALIVE, Status.GONE, Status.UNKNOWN, Status.MOVED
_FEWEST_FOR_A_SHARE = 10


@sign_of_accident("wipe", strength=80, whole=True, recheck="under lock")
def wipe(c: Change, _: Evidence) -> Signs:
    """It is a wipe, nothing remote was added, and more are alive than gone, moved or declared."""
    if c.wipe and not c.remote_arrived and c.count(ALIVE) > c.count(GONE, MOVED, Status.DECLARED):
        yield Sign(
            f"{wiped(c)}. AWS still had {_those_alive(c)} afterwards, so this looks like an accident.",
            c.unexplained,
        )


@sign_of_accident("refresh-wipe", strength=70, whole=True, recheck="under lock", unsure=True)
def refresh_wipe(c: Change, e: Evidence) -> Signs:
    """The lock says `OperationTypeRefresh`, and it is a wipe that is not mostly gone."""
    if e.only_under("Refresh") and c.wipe and c.count(GONE) <= c.count(ALIVE, UNKNOWN):
        reason = (
            f"{wiped(c)}. It came from `terraform refresh`, which destroys nothing, so that probably "
            "ran against the wrong account, region or cluster."
        )
        yield Sign(reason, c.unexplained)


@sign_of_accident("near-wipe", strength=60, recheck="under lock")
def near_wipe(c: Change, _: Evidence) -> Signs:
    """Nine tenths of ten or more remote objects were removed and are not gone, more are alive than unknown,
    and nothing remote was added."""
    removed = sum(departure.object.remote for departure in c.unexplained)
    nearly_all = c.remote_before >= _FEWEST_FOR_A_SHARE and removed * 10 >= c.remote_before * 9
    unchecked = c.count(UNKNOWN) - c.unknown_for(Why.UNSAMPLED)
    if nearly_all and not c.remote_arrived and c.count(ALIVE) > unchecked:
        yield Sign(f"{untracked(c)} That left the state nearly empty.", c.unexplained)


@sign_of_accident("unverified-wipe", strength=45, whole=True, recheck="under lock", unsure=True)
def unverified_wipe(c: Change, e: Evidence) -> Signs:
    """It is a sudden wipe that added nothing remote. No object is known to be gone, and at most half have
    moved. Either Terraform didn't write it, or it removed at least `large_wipe` objects and AWS throttled no
    probe."""
    # One that is seen alive counts with the unknown ones: more proof of a loss must not weaken the answer.
    lost, alive = c.count(UNKNOWN, ALIVE), c.count(ALIVE)
    # Only what takes time to destroy would have brought snapshots.
    large = lost >= e.settings.large_wipe and not c.unknown_for(Why.THROTTLED)
    unverified = (lost or c.count(Status.KEPT)) and not c.count(GONE) and c.count(MOVED) <= lost
    if c.wipe and e.sudden and unverified and not c.remote_arrived and (large or not e.by_terraform):
        how = (
            "A destroy of so many usually takes several writes"
            if large
            else "Terraform didn't make that write"
        )
        seen = f"AWS still had {_those_alive(c)}" if alive else "The guard could not check what still exists"
        yield Sign(f"{wiped(c)}. {how}. {seen}.", c.unexplained)


def _those_alive(c: Change) -> str:
    return them(len(c.alive)) if len(c.alive) == len(c.departed) else f"{len(c.alive)} of them"
