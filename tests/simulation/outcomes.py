"""The end of every schedule, against what really happened."""

from datetime import datetime

from tests.simulation.states import (
    KEY,
    ROLE,
    entries_in,
    has_password,
    is_out_of_sequence,
    names_in,
    roles_in,
)

LOUD = ("warning", "critical")


class Outcome:
    def __init__(self, promises):
        self.promises, self.cloud = promises, promises.cloud
        self.truth, self.excuses = promises.truth, promises.excuses

    def _version(self, alert, which):
        versions = self.cloud.objects.get(alert["key"], ())
        return next((each for each in versions if each.id == alert["versions"][which]), None)

    def covered_by(self, alert):
        """The roles that it names, that left between its two versions, or that its restore replaced."""
        listed = (each for each in alert["departed"] if each["type"] == ROLE)
        named = {each["id"] or each["address"].removeprefix(f"{ROLE}.") for each in listed}
        before, after, restored = (self._version(alert, which) for which in ("before", "after", "restored"))
        left = roles_in(before) - roles_in(after) if after else set()
        return named | left | (roles_in(after) - roles_in(restored) if restored else set())

    def note_decision(self, held):
        """The operator has ended the hold of these incidents, and so accepts the state as it is."""
        self.truth.accepted |= self.truth.untracked() & set().union(*map(self.covered_by, held))
        self.truth.put_back.clear()

    def broken(self):
        yield from self._unnoticed()
        yield from self._untrue()
        yield from self.unsettled()

    def unsettled(self):
        """What a further sweep may put right."""
        opened = self.promises.open_incidents()
        yield from self._put_back()
        yield from self._held(opened)
        if not all(map(self._has_work_left, opened)):
            yield "left an incident open with nothing to do"

    def _unnoticed(self):
        truth, told = self.truth, {a["id"] for a in self.promises.alerts() if a["severity"] in LOUD}
        lost = truth.lost() - self.promises.configuration.removed - truth.accepted
        for alert in self.promises.open_incidents() if lost else ():
            lost -= self.covered_by(alert) if alert["id"] in told else set()
        if not all(map(self._is_excused, lost)):
            yield "left a loss with no open incident"

    def _is_excused(self, lost):
        if lost in self.truth.unsaved:
            return self.excuses.unjournalled(lost)
        alerts = self.promises.alerts()
        restores = [
            (a, self._version(a, "after"), self._version(a, "restored"))
            for a in alerts
            if a["action"] == "restored" and a["key"] == KEY
        ]
        return self.excuses.other_lineage(lost, [each for each in restores if self._hold_has_ended(each[2])])

    def _hold_has_ended(self, restored):
        """Another loss may have brought a new one since."""
        versions = self.cloud.objects[KEY]
        since = [
            bool(entries_in(v.data))
            for v in versions[versions.index(restored) :]
            if names_in(v.data) is not None
        ]
        return not self.promises.holds() or (since[0] and not all(since))

    def _untrue(self):
        for alert in self.promises.alerts():
            statuses = {each["id"]: each["status"] for each in alert["departed"]}
            if any(statuses.get(name) == "gone" for name in self.cloud.roles):
                yield "called a living object gone"

    def _put_back(self):
        for name, how in self.truth.put_back.items():
            if self.truth.left_by_a_destroy(name) and not self.excuses.for_put_back(name, how):
                yield "left a destroyed object put back"

    def _held(self, opened):
        held = [(name, self._version(a, "after")) for a in opened if a["held"] for name in self.covered_by(a)]
        written_back = (f for a in opened for f in a["findings"] if f["kind"] == "written-back")
        if any(each["address"].removeprefix(f"{ROLE}.") in self.cloud.roles for each in written_back):
            return
        if held and all(self.truth.left_by_a_destroy(*each) for each in held) and self.promises.holds():
            yield "still holds a destroy"

    def _has_work_left(self, alert):
        if alert["rule"] in ("no-events", "stuck-lock", "obstructed"):
            return self._fault_lasts(alert)
        head = self.cloud.head(alert["key"])
        if (alert["held"] and self.promises.holds()) or self.covered_by(alert) & self.truth.untracked():
            return True
        before = self._version(alert, "before")
        if head and head is self._version(alert, "after") and is_out_of_sequence(before, head):
            return True  # It may be the wrong state, and nobody has worked on it since.
        is_corrupt = head and head.data and names_in(head.data) is None
        lacks_password = has_password(before) and not has_password(head)
        # A person must say what became of a create that was in flight, and put a failed upload in place.
        in_flight = (
            alert["verdict"] == "orphaned" and not alert["versions"]["after"] and alert["counts"]["unknown"]
        )
        return bool(is_corrupt or lacks_password or in_flight or alert["versions"]["errored"])

    def _fault_lasts(self, notice):
        if notice["rule"] == "stuck-lock":
            return bool(self.cloud.head(f"{notice['key']}.tflock") or self.promises.locks())
        if notice["rule"] == "obstructed":  # A denial counts as lasting until an hour has passed without one.
            return self.cloud.now < datetime.fromisoformat(notice["time"]).timestamp() + 3600
        return not self.cloud.sends_events
