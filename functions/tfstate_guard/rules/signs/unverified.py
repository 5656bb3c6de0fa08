"""Objects were removed that the guard can't ask about, in a way that a real destroy seldom takes."""

from collections import Counter

from tfstate_guard.rules.change import Change, Evidence
from tfstate_guard.rules.departure import Status
from tfstate_guard.rules.rule import Signs, only_says, sign_of_accident
from tfstate_guard.state.address import provider_name
from tfstate_guard.state.model import State
from tfstate_guard.text import some_of

_FEWEST_OF_A_PROVIDER = 3


@sign_of_accident("unverified-dependency", strength=6, unsure=True)
def unverified_dependency(c: Change, e: Evidence) -> Signs:
    """Under a lock file's apply, a survivor's `dependencies` still name an unknown object's vacant address.
    This only warns."""
    needed = sorted(e.depended_on & {d.object.address for d in c.departed if d.status is Status.UNKNOWN})
    if needed and e.lock_file and e.only_under("Apply"):
        reason = (
            f"An apply removed {some_of(needed)} from the state, though other objects still depended on that."
        )
        yield only_says("unverified", "warning", reason)


@sign_of_accident("provider-wipe", strength=8, unsure=True)
def provider_wipe(c: Change, e: Evidence) -> Signs:
    """All of one provider configuration's remote objects, three or more, were removed suddenly and are
    unknown, while other remote objects stayed. This only warns."""
    if (
        c.wipe
        or c.count(Status.UNKNOWN) < _FEWEST_OF_A_PROVIDER
        or not (e.sudden and isinstance(c.old, State))
    ):
        return
    unknown = {d.object for d in c.departed if d.status is Status.UNKNOWN}
    kept = {d.object for d in c.departed if d.status is Status.KEPT}
    # By the old version, since a switch to OpenTofu renames every provider.
    rest = (o for o in (*c.old.objects, *c.arrived) if o.remote and o not in unknown and o not in kept)
    spared = {"", *(o.provider for o in rest)}
    for provider, number in sorted(Counter(o.provider for o in unknown if o.provider not in spared).items()):
        if number >= _FEWEST_OF_A_PROVIDER:
            reason = f"One write removed all {number} objects of the provider {provider_name(provider)}."
            yield only_says(
                "unverified", "warning", f"{reason} A refresh against the wrong account or host does that."
            )
