"""Gathering the evidence on one run, and no more than its verdict needs."""

import time
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from tfstate_guard.backend.lock_history import LockHistory
from tfstate_guard.backend.versions import Version
from tfstate_guard.evidence.declared import Declarations
from tfstate_guard.evidence.lineage import lineage_returned
from tfstate_guard.evidence.moves import Moves, find_moves
from tfstate_guard.evidence.other_states import OtherStates
from tfstate_guard.evidence.runs import Run
from tfstate_guard.ledger.declarations import DeclaredPlan
from tfstate_guard.ledger.keys import KeyReader
from tfstate_guard.probes.engine import Prober, ProbeResults
from tfstate_guard.rules.change import Change, Departure, Evidence
from tfstate_guard.rules.status import Status
from tfstate_guard.rules.verdict import Verdict, judge
from tfstate_guard.state.model import State, StateObject, surely_a_state
from tfstate_guard.state.references import Reference, references_to
from tfstate_guard.state.snapshot import Snapshot

SECOND_LOOK_SECONDS = 3
_SUDDEN_SECONDS = 600
# Up to this many, every object is checked. More are sampled, in two looks of 50 calls each.
_CHECKED_IN_FULL, _CALLS_PER_LOOK = 2000, 50


class Sources(NamedTuple):
    prober: Prober
    neighbours: OtherStates


class Inquiry:
    def __init__(self, view: KeyReader, witnesses: Sources, locks: LockHistory, run: Run) -> None:
        self.view, self.locks, self.run, self._witnesses = view, locks, run, witnesses
        self.departed = [Departure(leaver.subject.object, Status.UNKNOWN) for leaver in run.leavers]
        self.plan: DeclaredPlan | None = None
        self.survey, self.moves = ProbeResults([]), Moves()
        self._leavers = {id(leaver.subject.object): leaver for leaver in run.leavers}
        self._dangling: list[Reference] = []
        self._to_delete: list[Departure] = []
        self._evidence = self._evidence_at_hand()
        if not self.departed and (self.verdict.severity is None or self.verdict.rule == "unreadable"):
            return
        self._hear_declarations()
        if self.verdict.rule not in ("unguarded", "declared"):
            self.survey = self._probe([d for d in self.departed if d.status is not Status.DECLARED])
            self._ask_who_meant_it()
            self._look_elsewhere()
        self._look_for_dangling()

    @property
    def change(self) -> Change:
        run = self.run
        return Change(
            run.before.content, run.after.content, self.departed, run.arrived, run.moved, self._dangling
        )

    @property
    def verdict(self) -> Verdict:
        return judge(self.change, self._evidence)

    @property
    def source(self) -> Version:
        """The version to restore: what a run destroyed before it lost the rest should stay destroyed."""
        alive = (d.object for d in self.departed if d.status is Status.ALIVE)
        return next((self._leavers[id(o)].last_seen for o in alive), self.run.before.version)

    def snapshot(self, version: Version) -> Snapshot:
        at_hand = (snapshot for snapshot in (self.run.before, self.run.after) if snapshot.version == version)
        return next(at_hand, None) or self.view.read(version)

    def by_last_state(self, objects: Iterable[StateObject]) -> Iterator[tuple[State, list[StateObject]]]:
        """Departed objects, in their order, with the state that each was last in."""
        for version, group in groupby(objects, lambda o: self._leavers[id(o)].last_seen):
            if isinstance(state := self.snapshot(version).content, State):
                yield state, list(group)

    def look_again(self) -> None:
        """AWS shows deleted things for a while, and the second half of a move takes a moment."""
        time.sleep(SECOND_LOOK_SECONDS)
        self._probe([d for d in self.departed if d.status is Status.ALIVE])
        self._look_elsewhere()
        self._look_for_dangling()

    def conclude(self) -> None:
        """Note in the key's entry that this run has been judged, and stands."""
        entry, run = self.view.entry, self.run
        entry.cursor, entry.was_state = run.after.version, surely_a_state(run.after.content)
        entry.last_departure = max(run.remote_departure_times, default=entry.last_departure)

    def _evidence_at_hand(self) -> Evidence:
        before, after = self.run.before, self.run.after
        entry, times = self.view.entry, self.run.remote_departure_times
        earlier = times[-2] if len(times) > 1 else entry.last_departure
        return Evidence(
            by_guard=after.by_guard(before.version),
            by_terraform=after.by_terraform,
            looks_like_state=entry.was_state
            or ".tfstate" in self.view.key
            or any(surely_a_state(each.content) or each.label.glimpse.lineage for each in (before, after)),
            sudden=earlier is None or (len(times) == 1 and times[0] - earlier > _SUDDEN_SECONDS),
            rules=self.view.rules,
        )

    def _hear_declarations(self) -> None:
        declarations = Declarations(self.view, self.locks, self.run)
        self.plan = declarations.plan
        self._evidence = replace(self._evidence, allowed=declarations.allowed, planned=self.plan is not None)
        for departure in self.departed:
            fate = declarations.fate(departure.object)
            departure.foreseen = fate == "unsure"
            if fate in ("delete", "forget"):
                departure.status = Status.DECLARED
            if fate == "delete":
                self._to_delete.append(departure)

    def _probe(self, departures: list[Departure]) -> ProbeResults:
        subjects = [self._leavers[id(departure.object)].subject for departure in departures]
        calls = None if len(self.departed) <= _CHECKED_IN_FULL else _CALLS_PER_LOOK
        survey = self._witnesses.prober.survey(subjects, max_calls=calls, seconds=15)
        # No sample stands for one that time ran out on, or that the first look saw alive.
        sampling = calls is not None and not self.survey.statuses
        for index, departure in enumerate(departures):
            departure.status = survey.statuses[index]
            departure.unsampled = sampling and index in survey.skipped
        return survey

    def _ask_who_meant_it(self) -> None:
        if self.verdict.rule in ("corrupt", "no-departure", "accounted-for"):
            return
        after = self.run.after
        self._evidence = replace(
            self._evidence,
            operations=frozenset(lock.operation for lock in self.locks.covering(after.version)),
            earlier_lineage=self.change.other_lineage and lineage_returned(self.view, self.run),
        )

    def _look_elsewhere(self) -> None:
        """It lists the bucket, so only on suspicion."""
        verdict, run, view = judge(replace(self.change, dangling=[]), self._evidence), self.run, self.view
        sought = self.change.unexplained
        if not verdict.loud or verdict.rule == "corrupt" or not (sought or run.after.version.deleted):
            return
        objects = [departure.object for departure in sought]
        self.moves = moves = find_moves(
            view.bucket,
            self._witnesses.neighbours,
            view.key,
            run.before,
            run.after.version,
            objects,
            # Nobody ends a move by overwriting the source, so there an idle state is only a leftover.
            trust_dormant=not self.change.broken_succession,
        )
        self._evidence = replace(
            self._evidence,
            renamed=moves.renamed_to is not None,
            dormant_home=moves.dormant or self._evidence.dormant_home,
        )
        for index, home in moves.homes.items():
            sought[index].status, sought[index].home, sought[index].unsampled = Status.MOVED, home, False

    def _look_for_dangling(self) -> None:
        before, after = self.run.before.content, self.run.after.content
        self._dangling = []
        if not (isinstance(before, State) and isinstance(after, State)):
            return
        gone = [departure.object for departure in self.departed if departure.status is Status.GONE]
        found = references_to(gone + [departure.object for departure in self._to_delete], before, after)
        # A declared delete was never probed. In another cloud the plan's word must do.
        unprobed = {id(r.target): r.target for r in found if r.target.type.startswith("aws_")}
        for destroyed in gone:
            unprobed.pop(id(destroyed), None)
        subjects = [self._leavers[key].subject for key in unprobed]
        statuses = self._witnesses.prober.survey(subjects, seconds=5).statuses if subjects else []
        doubtful = {key for key, status in zip(unprobed, statuses, strict=True) if status is not Status.GONE}
        self._dangling = [reference for reference in found if id(reference.target) not in doubtful]
