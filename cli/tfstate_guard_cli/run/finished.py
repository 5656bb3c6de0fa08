"""What a plan explains once its apply is over: only the deletes that were carried out. Pure."""

from collections import defaultdict

from tfstate_guard.grouping import collected
from tfstate_guard.ledger.declarations import UPDATE, PlannedChange
from tfstate_guard.state.model import StateObject
from tfstate_guard_cli.common.plans.matching import Conditional, Outlook, as_changes
from tfstate_guard_cli.run.messages import COMPLETE, ERRORED, PLANNED, START, Hook, Message


class Reports:
    """Terraform keeps one report an address. Of two changes at once there, it can lose or mislabel an end."""

    def __init__(self) -> None:
        self._hooks = {kind: defaultdict[str, list[Hook]](list) for kind in (START, COMPLETE, ERRORED)}
        self.began = False

    def note(self, message: Message) -> None:
        self.began |= message.type in (PLANNED, START)
        if message.type in self._hooks:
            self._hooks[message.type][message.hook.address].append(message.hook)

    @property
    def unfinished(self) -> bool:
        started, complete, errored = self._hooks.values()
        return any(len(hooks) > len(complete[at]) + len(errored[at]) for at, hooks in started.items())

    def explained(self, outlook: Outlook, *, succeeded: bool) -> list[PlannedChange]:
        deletes = collected((each.address, each) for each in outlook.conditional if each.deletes)
        conditional = {row for each in outlook.conditional for row in each.concerned}
        rows: list[tuple[str, StateObject]] = [
            row for row in (*outlook.fates, *outlook.aliases) if row not in conditional
        ]
        for each in outlook.conditional:
            done = self._deleted(each, deletes[each.address], succeeded) if each.deletes else False
            if done:
                rows += each.concerned
            elif done is None or not each.as_stored:
                rows += [("unsure", found) for _, found in each.concerned]
            elif not each.deletes:
                rows += [(UPDATE, found) for _, found in each.concerned]
        return as_changes(rows)

    def _deleted(self, planned: Conditional, beside: list[Conditional], succeeded: bool) -> bool | None:
        """None if the reports leave it open. `beside` has all the deletes at its address."""
        started, complete, errored = (hooks[planned.address] for hooks in self._hooks.values())
        ids = [hook.id for hook in started if hook.action == "delete"]
        told_apart = all(id and [each.id for each in beside].count(id) == 1 for id in ids)
        if not ids or (told_apart and planned.id not in ids):
            return False
        if not told_apart and len(ids) < len(beside):
            return None
        if succeeded or len(complete) == len(started):
            return True
        # A replacement's delete and create come one after the other, so their reports are right.
        alone = len(beside) == 1 and [hook.action for hook in (*complete, *errored)].count("delete") == 1
        return any(hook.action == "delete" for hook in complete) if alone else None
