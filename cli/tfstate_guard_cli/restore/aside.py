"""`--duplicates` and `--originals`: of two objects that claim one address, one goes to a state of its own."""

import re

from msgspec import Raw

from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.state.diff import Pair, diff
from tfstate_guard.state.merge import Draft, imported_twice, state_apart, tracked_as
from tfstate_guard.state.model import State, StateObject
from tfstate_guard.state.read import read_details, read_state
from tfstate_guard.state.references import references_to
from tfstate_guard.state.retyping import retyped
from tfstate_guard.state.sensitive import leaves
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard.state.values import attributes_of, differing, output_value, outputs_of
from tfstate_guard.text import counted, some_of
from tfstate_guard_cli.restore.plan import Listed, Plan, SetAside
from tfstate_guard_cli.restore.request import Aside
from tfstate_guard_cli.restore.selection import Selection, tracked_elsewhere


class Sorting:
    """What it sets aside is meant to be destroyed, so in doubt it leaves both objects where they are."""

    def __init__(self, guard: GuardedBucket, plan: Plan, aside: Aside, head: Snapshot, into: State) -> None:
        self._guard, self._plan, self._aside, self._head, self._into = guard, plan, aside, head, into
        self._file = state_apart(into)
        self._set_aside, self._unchecked = list[StateObject](), list[str]()
        self.outputs: dict[str, Raw] = {}  # Earlier values, for those that show a duplicate.

    def sort(
        self, selection: Selection, homeless: dict[StateObject, str], stayed: list[Pair]
    ) -> tuple[list[StateObject], set[StateObject]]:
        """Returns the objects that go back, and those that they displace.

        What it settles leaves `homeless`, and the rest get their reason there.
        """
        pairs = self._rivals(selection, homeless)
        for was, _ in pairs:
            del homeless[was]
        if self._aside.which == "originals":
            self._put_aside(selection.state, [was for was, _ in pairs])
            return [], set()
        self._unchecked += [was.address for was, _ in pairs if was.remote and was not in selection.alive]
        if pairs:
            pairs += self._regenerated(selection, stayed)
            self._take_outputs(selection.state, pairs)
        self._put_aside(self._into, [now for _, now in pairs])
        return [was for was, _ in pairs], {now for _, now in pairs}

    def finish(self, result: Draft) -> None:
        plan = self._plan
        if not self._set_aside:
            plan.warnings.append(f"There are no {self._aside.which} to set aside, so no file is written.")
            return
        plan.set_aside = SetAside(self._aside, [Listed.of(o) for o in self._set_aside], self._file.encode())
        if self._unchecked:
            plan.warnings.append(
                f"AWS doesn't confirm the original of {some_of(self._unchecked)}. "
                "Destroy the duplicates only once `terraform plan` is clean."
            )
        after = read_state(result.encode())
        references = references_to(self._set_aside, after, after) if isinstance(after, State) else []
        if holders := sorted({reference.holder.address for reference in references}):
            plan.warnings.append(
                f"What is set aside is still named by {counted(len(holders), 'object')}: {some_of(holders)}. "
                "Plan and apply before you destroy it."
            )

    def _rivals(self, selection: Selection, homeless: dict[StateObject, str]) -> list[Pair]:
        earlier, taken = selection.state.objects, {o.slot for o in self._set_aside}
        arrived = diff(earlier, self._into.objects).arrived
        twins = {*tracked_as(arrived, earlier), *retyped(arrived, self._into, selection.state).perhaps}
        newcomers = {o.slot: o for o in arrived if o not in twins}
        pairs = []
        for was in homeless:
            if was in selection.doubts:
                homeless[was] = selection.doubts[was]
            elif not selection.surely_lost(was):
                homeless[was] = "it may just have been replaced. If it is an original, name it with --only"
            elif (slot := was.slot) in newcomers and slot not in taken:
                pairs.append((was, newcomers[slot]))
        doomed = [now for _, now in pairs if self._aside.which == "duplicates"]
        elsewhere = tracked_elsewhere(self._guard, self._plan, self._head, self._head.version, doomed)
        elsewhere |= imported_twice(doomed, self._into)
        for was, now in pairs:
            if now in elsewhere:
                homeless[was] = f"{elsewhere[now]} also tracks the object that has taken its address"
        return [(was, now) for was, now in pairs if now not in elsewhere]

    def _regenerated(self, selection: Selection, stayed: list[Pair]) -> list[Pair]:
        """A password has no id to tell it by. The lost one belongs with the originals."""
        before, after = read_details(selection.state), read_details(self._into)
        return [
            (was, now)
            for was, now in stayed
            if not was.remote and was in selection.left_next and was.address == now.address
            if selection.surely_lost(was) and differing(before[was.position], after[now.position])
        ]

    def _take_outputs(self, source: State, pairs: list[Pair]) -> None:
        before, after = read_details(source), read_details(self._into)
        theirs = {value for _, now in pairs for value in leaves(attributes_of(after[now.position]))}
        theirs -= {value for was, _ in pairs for value in leaves(attributes_of(before[was.position]))}
        earlier = outputs_of(source)
        for name, output in outputs_of(self._into).items():
            shown = set(leaves(output_value(output)))
            shown |= {word for value in shown for word in re.split(r"[^\w.-]+", str(value))}
            if name in earlier and name not in self.outputs and not theirs.isdisjoint(shown):
                self.outputs[name] = earlier[name]
                self._plan.outputs.append(name)

    def _put_aside(self, state: State, objects: list[StateObject]) -> None:
        self._file.add(state, objects)
        self._set_aside += objects
