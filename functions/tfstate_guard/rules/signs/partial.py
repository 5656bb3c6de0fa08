"""Some objects were removed that still exist, or that the run should have kept."""

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.rule import Severity, Sign, Signs, only_says, sign_of_accident
from tfstate_guard.rules.wording import overwritten, removed, secrets_dropped, untracked
from tfstate_guard.text import counted, some_of, them


@sign_of_accident("undeclared", strength=120, recheck="first", outweighs_probes=True, certain=True)
def undeclared(c: Change, e: Evidence) -> Signs:
    """A plan was declared for this run. It speaks for what is neither in that plan, gone nor moved."""
    if e.planned and (lost := [departure for departure in c.unexplained if departure.planned is None]):
        yield Sign(f"{removed(len(lost))}, and the declared plan does not explain that.", lost)


@sign_of_accident("refresh", strength=55, recheck="first")
def refresh(c: Change, e: Evidence) -> Signs:
    """The lock says `OperationTypeRefresh`. It speaks for those that are alive."""
    if c.alive and e.only_under("Refresh"):
        yield Sign(
            f"{untracked(c)} `terraform refresh` had wrongly found {them(len(c.alive))} deleted.", c.alive
        )


@sign_of_accident("depended-on", strength=50, recheck="first")
def depended_on(c: Change, e: Evidence) -> Signs:
    """Under a lock file's apply, a survivor's `dependencies` still name a living object's vacant address."""
    needed = sorted(e.depended_on & {d.object.address for d in c.alive})
    if needed and e.lock_file and e.only_under("Apply"):
        yield Sign(
            f"{untracked(c)} Other objects in the state still depended on {some_of(needed)}.", c.unexplained
        )


@sign_of_accident("deposed", strength=30, recheck="first", never_meant=True)
def deposed(c: Change, _: Evidence) -> Signs:
    """It speaks for each deposed object that is alive, if its current instance stayed. No command forgets
    such an object, so this calls for no hold."""
    dropped = [departure for departure in c.alive if departure.object.deposed]
    current = {o.address for o in c.objects_now if not o.deposed} if dropped else set()
    current -= {departure.object.address for departure in c.departed if not departure.object.deposed}
    if dropped := [departure for departure in dropped if departure.object.address in current]:
        reason = (
            f"{untracked(c)} A deposed object is the old half of a replacement, and must "
            "stay in the state until Terraform has destroyed it."
        )
        yield Sign(reason, dropped, hold=False)


@sign_of_accident("secret-lost", strength=20, outweighs_probes=True)
def secret_lost(c: Change, e: Evidence) -> Signs:
    """A generated secret was removed in a write that Terraform didn't make. It is the next serial, it is no
    wipe, and none is alive. This only warns."""
    if secrets_dropped(c, e) and not (c.out_of_sequence or c.wipe or c.alive):
        yield only_says("lost", "warning", "")


@sign_of_accident("orphans", strength=10, recheck="first")
def orphans(c: Change, e: Evidence) -> Signs:
    """Some are alive. This only warns, unless `partial_loss` says to hold or to restore. It is critical if it
    is not the next serial, or a duplicate took an address."""
    if c.alive:
        duplicates = (
            f"An apply built duplicates of {counted(c.duplicated, 'object')}." if c.duplicated else ""
        )
        severity: Severity = "critical" if c.out_of_sequence or c.duplicated else "warning"
        choice = e.settings.partial_loss
        lost, hold = c.unexplained if choice == "restore" else [], choice in ("hold", "restore")
        yield Sign(f"{overwritten(c)} {untracked(c)} {duplicates}", lost, "orphaned", severity, hold)
