"""What really happened: what each write meant, and what the guard brought back."""

from dataclasses import dataclass

from tests.simulation.cloud import Stored
from tests.simulation.states import KEY, roles_in


@dataclass
class Write:
    what: str
    version: Stored
    removed: set  # The roles that left the state by it.
    destroyed: set  # Those of them that its own run had deleted.
    lock_id: str | None = None
    lock_file: bool = False


@dataclass
class PutBack:
    version: Stored
    seemed_alive: bool  # Or AWS had not answered, when the guard last asked.
    together: set  # All that this version brought back.


class Truth:
    def __init__(self, cloud):
        self.cloud, self.writes = cloud, []
        self.put_back = {}  # By name: the roles that have stayed in the state since the guard wrote them.
        self.ever_put_back = set()
        self.declared = set()  # The roles that a plan or an allowance lets leave.
        self.accepted = set()  # Those whose loss, or whose return, the operator has accepted.
        self.elsewhere = set()  # Those of a state outside the bucket, which was uploaded here by mistake.
        self.unsaved = {}  # Those of a run that never saved them, with when each began and the run ended.

    def _last_change(self):
        *_, before, after = None, *self.cloud.objects[KEY]
        self.put_back = {name: how for name, how in self.put_back.items() if name in roles_in(after)}
        return after, roles_in(before) - roles_in(after), roles_in(after) - roles_in(before)

    def terraform_wrote(self, what, destroyed=(), **lock):
        version, removed, _ = self._last_change()
        self.writes.append(Write(what, version, removed, removed & set(destroyed), **lock))

    def guard_wrote(self):
        version, _, added = self._last_change()
        self.put_back |= {name: PutBack(version, name in self.cloud.not_shown_gone, added) for name in added}
        self.ever_put_back |= added

    def operator_wrote(self):
        self.accepted |= self._last_change()[1]

    def last_removal(self, name, up_to=None):
        versions = self.cloud.objects[KEY]
        later = versions[versions.index(up_to) + 1 :] if up_to in versions else ()
        return next((w for w in reversed(self.writes) if name in w.removed and w.version not in later), None)

    def left_by_a_destroy(self, name, up_to=None):
        return bool(removal := self.last_removal(name, up_to)) and name in removal.destroyed

    def tracked(self):
        states = (key for key in self.cloud.objects if key.endswith(".tfstate"))
        return {(key, name) for key in states for name in roles_in(self.cloud.head(key))}

    def untracked(self):
        return self.cloud.roles - {name for _, name in self.tracked()}

    def lost(self):
        return self.untracked() - self.elsewhere
