"""`--only` and `--missing`: the head, with what earlier versions give back."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from tfstate_guard.errors import UserError
from tfstate_guard.evidence.other_states import Search
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard.probes.imports import import_id
from tfstate_guard.state.diff import Pair, diff
from tfstate_guard.state.import_blocks import ImportBlocks
from tfstate_guard.state.merge import Draft, blank, fitting, tracked_as
from tfstate_guard.state.model import Absent, NotAState, State, StateObject
from tfstate_guard.state.read import read_details
from tfstate_guard.state.retyping import retyped
from tfstate_guard.state.snapshot import Snapshot
from tfstate_guard.state.values import OUTPUT, differing, output_value, outputs_of, secrets_differ, staying
from tfstate_guard.text import counted, some_of
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.restore.aside import Sorting
from tfstate_guard_cli.restore.plan import LeftOut, Listed, Overwritten, Plan
from tfstate_guard_cli.restore.request import Request
from tfstate_guard_cli.restore.selection import PATIENCE_SECONDS, Selection, as_mergeable, ask_about


class Merging:
    def __init__(
        self, guard: GuardedBucket, plan: Plan, request: Request, head: Snapshot, like: State, meter: Meter
    ) -> None:
        self._guard, self._plan, self._request, self._meter = guard, plan, request, meter
        gone = isinstance(head.content, Absent | NotAState)
        self._into = blank(like, outputs={}) if gone else as_mergeable(head, "the current version")
        self._draft, self._tracked, self._unchecked = Draft(self._into), list(self._into.objects), 0
        self._sorting = request.aside and Sorting(guard, plan, request.aside, head, self._into)
        self._like, self._other_secrets = like, list[LeftOut]()
        self._sources = [self._into]  # Of all that is tracked.
        if self._into.lineage != like.lineage:
            self._refuse_a_copy()

    def take(self, selection: Selection) -> None:
        """The newest first, since it has the first claim on an address."""
        plan, state, only = self._plan, selection.state, self._request.only
        gone = diff(state.objects, self._tracked).departed
        new_types, maybe = self._under_new_types(gone, state)
        absent = set(gone) - new_types
        lacking = [o.knowing(self._into.secrets) for o in selection.objects if o in absent]
        twins = tracked_as(lacking, self._tracked) | {o: maybe[o] for o in lacking if o in maybe}
        lacking = [o for o in lacking if o not in twins]
        self._unchecked += ask_about(self._guard, plan, selection, lacking, self._meter)
        doubts = selection.doubts
        wanted = lacking if only else [o for o in lacking if o not in doubts]
        returning = fitting(wanted, self._tracked)
        placed, asked = set(returning), set(selection.objects)
        homeless = [o for o in wanted if o not in placed]
        stayed = staying(state.objects, self._into.objects, diff(state.objects, self._into.objects))
        pairs = [(was, now) for was, now in stayed if was in asked and was.type == now.type]
        if self._request.overwrite:
            pairs += (remade := self._remade(state, homeless))
            homeless = _without(homeless, (was for was, _ in remade))
            self._overwrite(state, pairs)
            pairs = []
        origin = f". Version {selection.source.version.id} has it" if selection.earlier_loss else ""
        why = dict.fromkeys(homeless, f"another object has taken its address{origin}")
        if self._sorting and not selection.earlier_loss:  # An address can have been put to another use since.
            originals, displaced = self._sorting.sort(selection, why, pairs)
            self._draft.remove(displaced)
            self._draft.outputs |= self._sorting.outputs
            self._tracked = _without(self._tracked, displaced)
            returning += originals
            pairs = [(was, now) for was, now in pairs if now not in displaced]
        self._draft.add(state, returning)
        self._tracked += returning
        self._sources += [replace(state, objects=returning)] if returning else []
        self._take_outputs(
            selection, with_all=bool(returning) and self._into.empty and not self._draft.outputs
        )
        self._note_other_secrets(selection, pairs)

        note = selection.earlier_loss and f"it left earlier, at {selection.earlier_loss}"
        plan.comes_back += [Listed.of(o, doubts.get(o) or note) for o in returning]
        plan.left_out += self._importable(state, why)
        plan.left_out += [LeftOut(o.address, o.shown_id, f"{at} has its id") for o, at in twins.items()]
        if not only:
            plan.left_out += [LeftOut(o.address, o.shown_id, doubts[o]) for o in lacking if o in doubts]

    def finish(self) -> None:
        plan = self._plan
        changes = bool(plan.comes_back or plan.overwritten or plan.outputs)
        if self._sorting:
            self._sorting.finish(self._draft)
        elif any(each.import_block for each in plan.left_out):
            plan.warnings.append("To sort out taken addresses, add --duplicates FILE or --originals FILE.")
        if self._unchecked:
            plan.warnings.append(f"Could not check {self._unchecked} of these objects in AWS.")
        if changes and self._into.lineage != self._like.lineage:
            self._warn_of_lineage()
        if self._request.only and not changes:
            plan.left_out += self._other_secrets
        elif others := [each.address for each in self._other_secrets]:
            plan.warnings.append(
                f"Secrets have changed since in {some_of(others)}. --only ADDRESS --overwrite puts one back."
            )
        if changes:
            plan.merged = self._draft.encode()
        elif not plan.set_aside:
            taken = "Nothing can go back. If duplicates have taken their addresses, add --duplicates FILE."
            plan.leave(taken if plan.left_out else "The current version already tracks it all.")

    def _under_new_types(
        self, objects: list[StateObject], state: State
    ) -> tuple[set[StateObject], dict[StateObject, str]]:
        """Those that are tracked so, and those that may be, with the address."""
        found = [retyped(objects, state, source) for source in self._sources]
        maybe = {was: now.address for each in found for was, now in each.perhaps.items()}
        return {was for each in found for was in each.surely}, maybe

    def _remade(self, state: State, homeless: list[StateObject]) -> list[Pair]:
        """Nothing but values stands behind a state-only object, so overwriting one orphans nothing."""
        arrived = diff(state.objects, self._into.objects).arrived
        slots = {o.slot: o for o in arrived if not o.remote}
        pairs = ((was, slots.get(was.slot)) for was in homeless)
        return [(was, now) for was, now in pairs if now and now.type == was.type]

    def _overwrite(self, state: State, pairs: list[Pair]) -> None:
        before, after = read_details(state), read_details(self._into)
        changed = {(was, now): differing(before[was.position], after[now.position]) for was, now in pairs}
        self._draft.overwrite(state, (pair for pair, names in changed.items() if names))
        self._plan.overwritten += [Overwritten(now.address, n) for (_, now), n in changed.items() if n]

    def _note_other_secrets(self, selection: Selection, pairs: list[Pair]) -> None:
        before, after = read_details(selection.state), read_details(self._into)
        self._other_secrets += [
            LeftOut(was.address, was.shown_id, "its secret has changed since. --overwrite puts that back")
            for was, now in pairs
            if secrets_differ(was, before[was.position], after[now.position])
        ]

    def _take_outputs(self, selection: Selection, *, with_all: bool) -> None:
        earlier, outputs = outputs_of(selection.state), self._draft.outputs
        for name in earlier if with_all else selection.outputs:
            differs = name in outputs and output_value(outputs[name]) != output_value(earlier[name])
            if name not in outputs or (differs and self._request.overwrite):
                outputs[name] = earlier[name]
                self._plan.outputs.append(name)
            elif differs and self._request.only:
                why = "it has another value now. --overwrite puts the earlier one back"
                self._plan.left_out.append(LeftOut(OUTPUT + name, None, why))

    def _importable(self, state: State, reasons: dict[StateObject, str]) -> list[LeftOut]:
        details, blocks = read_details(state) if reasons else [], ImportBlocks(self._tracked)
        return [
            LeftOut(o.address, o.shown_id, why, blocks.block(o, import_id(o, details[o.position])))
            for o, why in reasons.items()
        ]

    def _refuse_a_copy(self) -> None:
        """A fresh start after a loss has objects worth keeping. A copy of another state has that state's."""
        plan, lineage = self._plan, self._into.lineage
        with suppress(TimeoutError):
            search = Search(plan.key, [], lineage, plan.head.time, PATIENCE_SECONDS)
            for other, _ in () if self._into.empty else self._guard.other_states.who_tracks(search):
                if other.lineage == lineage:
                    raise UserError(
                        f"The current version has the lineage of {other.key}. A merge would keep that "
                        "state's objects here, where the next apply destroys them. Leave out --only and "
                        "--missing to restore the whole version."
                    )

    def _warn_of_lineage(self) -> None:
        warnings, known = self._plan.warnings, {o.address for o in self._like.objects}
        warnings.append("The current version is of another lineage, and the result keeps that one.")
        if strangers := [o for o in self._into.objects if o.address not in known]:
            warnings.append(
                f"It keeps {counted(len(strangers), 'object')} of that lineage, such as "
                f"{strangers[0].address}. If that is another configuration's, the next apply DESTROYS it: "
                "restore the whole version instead."
            )


def _without(objects: list[StateObject], these: Iterable[StateObject]) -> list[StateObject]:
    unwanted = set(these)
    return [o for o in objects if o not in unwanted]
