"""Every outcome that the simulation lets pass although it breaks a promise.

Each name is that of a row under "Where they end" in docs/testing.md, which says why the bucket can't show
the case. Each function says whether its excuse applies, and `Excuses.used` has the names of those that did.
"""

from tests.simulation.cloud import LEDGER
from tests.simulation.states import DEPOSED, KEY, LOCK_FILE, ROLE, is_out_of_sequence, roles_in

NAMES = []
_JOURNAL_DELAY_SECONDS = 15  # A pause of the journal's writer, and two slow calls.


def _excuse(name):
    NAMES.append(name)

    def counting(applies):
        def ask(self, *given):
            if answer := bool(applies(self, *given)):
                self.used.add(name)
            return answer

        return ask

    return counting


class Excuses:
    def __init__(self, cloud, truth, trace):
        self.cloud, self.truth, self.trace, self.used = cloud, truth, trace, set()

    def _shows_its_lock(self, write):
        """A check that saw a table's lock leaves it in the key's record."""
        saves = (params for _, _, operation, params, _ in self.trace if operation == "update_item")
        entries = (str(params["ExpressionAttributeValues"].get(":entry")) for params in saves)
        return write.lock_file or any(f'"{write.lock_id}"' in entry for entry in entries)

    @_excuse("A message that was sent but not noted")
    def unnoted_message(self, earlier_copy):
        return earlier_copy.struck

    @_excuse("A late digest")
    def late_digest(self, writer, written_since_the_guards_put):
        return writer == "terraform -lock=false" and written_since_the_guards_put

    @_excuse("A repeated put")
    def repeated_put(self, replaced, judged):
        return replaced.id != judged.id and replaced.data == judged.data

    def for_put_back(self, name, how):
        """For a role that a destroy took out of the state."""
        excuses = self.slow_deposed, self.beside_a_loss, self.written_over, self.stale_destroy
        return any(excuse(name, how) for excuse in excuses)

    @_excuse("A slow deletion of a deposed object")
    def slow_deposed(self, name, how):
        return how.seemed_alive and name.startswith(DEPOSED)

    @_excuse("A slow deletion beside a real loss")
    def beside_a_loss(self, _, how):
        return how.seemed_alive and how.together & self.cloud.roles

    @_excuse("A slow deletion, and then a write past the hold")
    def written_over(self, _, how):
        versions = self.cloud.objects[KEY]
        return how.seemed_alive and self.truth.writes[-1].version in versions[versions.index(how.version) :]

    @_excuse("A destroy's snapshot that is not the next serial")
    def stale_destroy(self, name, how):
        versions, write = self.cloud.objects[KEY], self.truth.last_removal(name)
        before = versions[versions.index(write.version) - 1]
        return is_out_of_sequence(before, write.version) and write.removed & self.cloud.roles

    @_excuse("An unmarked `state rm`")
    def unmarked_state_rm(self, names):
        """Of the roles that the guard has put back, or holds the state for."""
        removals = (self.truth.last_removal(name) for name in names)
        return any(
            write and write.what == "state rm" and not self._shows_its_lock(write) for write in removals
        )

    @_excuse("Another lineage's objects, once the hold has ended")
    def other_lineage(self, name, restores):
        """Each restore is an alert with the version that it replaced, and the one that it wrote."""
        return any(
            alert["held"] and name in roles_in(replaced) - roles_in(written) and name in str(alert["notes"])
            for alert, replaced, written in restores
        )

    @_excuse("A refresh in an apply's last second")
    def shared_second(self, write):
        files = self.cloud.objects.get(LOCK_FILE, [])
        own = next(
            (n for n, file in enumerate(files) if f'"{write.lock_id}"'.encode() in (file.data or b"")), 0
        )
        return write.what == "refresh" and own and files[own - 1].time == write.version.time

    @_excuse("A table's lock that no check saw")
    def unseen_table_lock(self, write):
        return write.lock_id and not self._shows_its_lock(write)

    @_excuse("A later snapshot with no lock file")
    def later_snapshot(self, write, plans_version):
        versions = self.cloud.objects[KEY]
        return (
            not self._shows_its_lock(write)
            and versions[versions.index(write.version) - 1].id != plans_version
        )

    @_excuse("A kill before the journal's next write")
    def unjournalled(self, name):
        steps = (item["steps"]["S"] for item in self.cloud.tables[LEDGER].values() if "steps" in item)
        journalled = any(f'"{ROLE}.{name}"' in each for each in steps)
        began, killed = self.truth.unsaved[name]
        return not journalled and killed - began < _JOURNAL_DELAY_SECONDS
