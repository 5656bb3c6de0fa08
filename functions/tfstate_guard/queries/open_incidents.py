"""Which incidents still need a person, also where the guard hasn't caught up."""

from collections.abc import Callable

from tfstate_guard.grouping import collected
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.guard.review import reasons_to_end
from tfstate_guard.incident import Incident
from tfstate_guard.parallel import in_order


def open_incidents(
    guard: GuardedBucket, prefix: str, up_to_date: Callable[[Incident], bool] = lambda _: False
) -> list[Incident]:
    """With those about the whole bucket. The most urgent first.

    It takes the guard's word on those that are `up_to_date`, and checks the rest itself.
    """
    if not guard.deployed:
        return []
    stored = guard.ledger.incidents
    listed = stored.open()
    checked, found = (
        {each.id for each in listed if not each.quiet},
        (*stored.unlisted(), *stored.behind(listed)),
    )
    wanted = {i.id: i for i in found if i.open and (i.about_bucket or i.key.startswith(prefix))}
    doubtful = collected((i.key, i) for i in wanted.values() if not (i.id in checked and up_to_date(i)))

    def over(key: str) -> list[str]:
        reasons = zip(doubtful[key], reasons_to_end(guard, key, doubtful[key]), strict=True)
        return [incident.id for incident, why in reasons if why]

    ended = {id for ids in in_order(over, doubtful) for id in ids}
    opened = [incident for incident in wanted.values() if incident.id not in ended]
    return sorted(opened, key=lambda incident: (not incident.held, incident.severity != "critical"))


def is_open(guard: GuardedBucket, incident: Incident) -> bool:
    return incident.open and not any(reasons_to_end(guard, incident.key, [incident]))
