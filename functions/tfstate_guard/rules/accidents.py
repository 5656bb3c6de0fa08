"""Evidence that living objects were not forgotten on purpose, and which of them it speaks for."""

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.departure import Departure, Status, Why

ALIVE, GONE, UNKNOWN = Status.ALIVE, Status.GONE, Status.UNKNOWN
FEWEST_FOR_A_SHARE = 10


def only_under(e: Evidence, operation: str) -> bool:
    """Of two locks that could cover the write, neither may be able to forget. A plan writes nothing."""
    return e.operations - {"OperationTypePlan"} == {f"OperationType{operation}"}


def raced(c: Change, e: Evidence) -> list[Departure]:
    """What only the overwritten run had. A copy that differs in a mere `random_id` is just stale."""
    left = {departure.object.address for departure in c.departed}
    new_work = c.remote_arrived or (e.by_terraform and any(o.address not in left for o in c.arrived))
    return [d for d in c.unexplained if d.object not in e.in_both_runs] if c.stale and new_work else []


def refresh_wiped(c: Change, e: Evidence) -> bool:
    mostly_gone = c.count(GONE) > c.count(ALIVE, UNKNOWN)
    return only_under(e, "Refresh") and c.wipe and not mostly_gone


def nearly_wiped(c: Change, _: Evidence) -> bool:
    left = sum(departure.object.remote for departure in c.unexplained)
    unchecked = c.count(UNKNOWN) - c.unknown_for(Why.UNSAMPLED)
    if c.remote_arrived or c.count(ALIVE) <= unchecked:
        return False
    return c.remote_before >= FEWEST_FOR_A_SHARE and left * 10 >= c.remote_before * 9


def still_needed(c: Change, e: Evidence) -> bool:
    named = (d for d in c.departed if d.status is ALIVE and d.object.address in e.depended_on)
    return e.lock_file and only_under(e, "Apply") and any(named)


def dropped_deposed(c: Change, _: Evidence) -> list[Departure]:
    """No command forgets a deposed object and keeps its successor."""
    deposed = [d for d in c.departed if d.status is ALIVE and d.object.deposed]
    current = {o.address for o in c.objects_now if not o.deposed} if deposed else set()
    current -= {departure.object.address for departure in c.departed if not departure.object.deposed}
    return [departure for departure in deposed if departure.object.address in current]


def only_deposed_go_back(c: Change, e: Evidence) -> bool:
    dropped = dropped_deposed(c, e)
    return bool(dropped) and (e.settings.partial_loss != "restore" or dropped == c.unexplained)


def alive(c: Change, _: Evidence) -> list[Departure]:
    return [departure for departure in c.departed if departure.status is ALIVE]
