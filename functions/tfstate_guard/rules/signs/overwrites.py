"""No run that began from the previous version would have written this one."""

from tfstate_guard.rules.change import Change, Evidence, has_new_work
from tfstate_guard.rules.rule import Sign, Signs, sign_of_accident
from tfstate_guard.rules.wording import overwritten
from tfstate_guard.text import counted


@sign_of_accident("replaced", strength=110, whole=True, overwrite=True)
def replaced(c: Change, _: Evidence) -> Signs:
    """It was deleted, or overwritten by zero bytes or another lineage, or emptied with no higher serial."""
    if c.replaced:
        yield Sign(overwritten(c), c.unexplained, hold=c.loses_remote)


@sign_of_accident("race", strength=100, recheck="first", never_meant=True)
def race(c: Change, e: Evidence) -> Signs:
    """The serial is not higher, and it has new work. It speaks for what only the overwritten run had."""
    lost = [departure for departure in c.unexplained if departure.object not in e.in_both_runs]
    if lost and c.stale and not c.replaced and has_new_work(c, e):
        cause = "Two runs wrote the state at the same time" + ", or an old copy came back" * (
            not e.by_terraform
        )
        lacks = counted(len(lost), "object")
        yield Sign(f"{cause}. The later write lacked {lacks} that the earlier one had.", lost)


@sign_of_accident("stale", strength=90, whole=True, overwrite=True)
def stale(c: Change, e: Evidence) -> Signs:
    """The serial is not higher, and it has no new work."""
    if c.unexplained and c.stale and not (c.replaced or has_new_work(c, e)):
        yield Sign(overwritten(c), c.unexplained)
