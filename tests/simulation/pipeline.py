"""A pipeline's apply, under `tfstate-guard run` or after `expect`, and work by hand after `allow`.

The commands' own code reads the plan, declares it, and writes the journal from Terraform's messages.
"""

import io
import json
import math
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from types import SimpleNamespace

from greenlet import getcurrent

from tests.simulation.cloud import BUCKET, LOCK_TABLE
from tests.simulation.runtime import replaced
from tests.simulation.scheduler import Stopped
from tests.simulation.states import KEY, PASSWORD, ROLE, attributes, names_in, state_of
from tfstate_guard.ledger.declarations import Allowance
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.pipeline import as_declared, current_state
from tfstate_guard_cli.common.terms import terms_from_now
from tfstate_guard_cli.run import guarding, journal, recording
from tfstate_guard_cli.run.declaration import read_beside
from tfstate_guard_cli.run.messages import Log

SAVED, FAILED_UPLOAD, TERRAFORM_KILLED, KILLED = "saved", "failed upload", "Terraform killed", "all killed"
_ADDRESS = Address(BUCKET, KEY)


class Apply:
    """It forgets, deletes and creates roles. With `drops`, its last snapshot also loses one by accident."""

    def __init__(self, schedule, forgets, deletes, creates, drops=False):
        self.schedule, self.terraform, self.truth = schedule, schedule.terraform, schedule.truth
        self.scheduler, self.cloud, self.random = schedule.scheduler, schedule.cloud, schedule.random
        self._counts, self._drops = (forgets, deletes, creates), drops
        self._output, self._began, self._fatal_step = io.BytesIO(), {}, None
        self.dropped = self.lock_id = None

    def after_expect(self):
        guard, plan = self.schedule.deployment(), self._plan()
        state = current_state(guard.aws, _ADDRESS, {})
        foreseen = read_beside(state.content, plan, refreshed=True).outlook.foreseen
        for part in as_declared(terms_from_now(guard.aws, 3600), KEY, state, foreseen):
            guard.ledger.declarations.add(part)
        self._apply(uploads=True)

    def under_run(self, ending):
        """A kill leaves the lock taken."""
        guard, terraform = self.schedule.deployment(), self.terraform
        process = self.scheduler.begin(faulty=False, seconds=math.inf)
        settings = {
            "use_lockfile": terraform.uses_file,
            "dynamodb_table": (terraform.uses_table and LOCK_TABLE) or None,
        }
        with replaced(
            (guarding, "access_for", lambda *_: SimpleNamespace(state=guard.aws, guard=guard.aws)),
            (guarding, "guard_of", lambda *_: guard),
            (guarding, "in_background", _done),
            (recording, "in_background", _Later),
            (journal, "threading", _Threads(self.scheduler, process)),
        ):
            to = guarding.Connection(SimpleNamespace(address=_ADDRESS, settings=settings), None)
            checked = guarding.Guarding(to, None, _done(self._plan), refreshed=True)
            run = recording.Recording(checked, locks=True, own_plan=True)
            run.open(Log(SimpleNamespace(read=self._read_output)))
            run._learning.result()
            if ending in (KILLED, TERRAFORM_KILLED):
                self._fatal_step = self.random.randint(1, 2 * (len(self.deletes) + len(self.creates)))
            status, errored = 137, None
            with suppress(Stopped):
                errored = self._apply(uploads=ending != FAILED_UPLOAD)
                status = 1 if errored else 0
            saved = set(names_in(self.cloud.head(KEY).data))
            unsaved = (name for name in self._began if name in self.cloud.roles and name not in saved)
            self.truth.unsaved |= {name: (self._began[name], self.cloud.now) for name in unsaved}
            if ending == KILLED:
                process.stopped = True
            else:
                recording.finish(checked, run, status, errored)
        getcurrent().process = None

    def _plan(self):
        """As `terraform show -json` gives it."""
        head, (forgets, deletes, creates) = self.cloud.head(KEY), self._counts
        self.version, self._before, self._names = head.id, json.loads(head.data), names_in(head.data)
        self.forgets, self.deletes = self._names[:forgets], self._names[forgets : forgets + deletes]
        self.creates = [self.terraform.unique("role") for _ in range(creates)]
        self.truth.declared |= {*self.forgets, *self.deletes}
        actions = dict.fromkeys(self.forgets, "forget") | dict.fromkeys(self.deletes, "delete")
        objects = [(ROLE, name, attributes(name), actions.get(name, "no-op")) for name in self._names]
        objects.append(("random_string", "db", PASSWORD, "no-op"))
        prior = [{"address": f"{kind}.{name}", "type": kind, "values": was} for kind, name, was, _ in objects]
        changes = [_change(kind, name, action, before=was) for kind, name, was, action in objects]
        changes += [_change(ROLE, name, "create", after={"name": name}) for name in self.creates]
        kept = [each for each, (*_, action) in zip(prior, objects, strict=True) if action == "no-op"]
        plan = {
            "format_version": "1.2",
            "prior_state": {"values": {"root_module": {"resources": prior}}},
            "planned_values": {"root_module": {"resources": kept}},
            "resource_changes": changes,
        }
        return json.dumps(plan).encode()

    def _apply(self, uploads):
        """Returns errored.tfstate, if it can't upload the state."""
        terraform, serial, lineage = self.terraform, self._before["serial"], self._before["lineage"]
        self.scheduler.sleep(self.random.uniform(0.5, 3))
        self.lock_id = terraform.unique("lock")
        assert terraform.lock(self.lock_id, "OperationTypeApply"), "held a state that lost nothing"
        self._print("planned_change")
        names = [name for name in self._names if name not in self.forgets]
        save = partial(
            terraform.save,
            lineage=lineage,
            what="apply",
            lock_id=self.lock_id,
            destroyed=self.deletes,
            forgetting=self.forgets,
        )
        for name in (*self.deletes, *self.creates):
            action = "delete" if name in self.deletes else "create"
            self._print("apply_start", name, action, name if action == "delete" else "")
            self._began[name] = self.cloud.now
            self.scheduler.sleep(self.random.uniform(0, 1))
            self.cloud.delete_role(name) if action == "delete" else self.cloud.roles.add(name)
            self._step()
            self._print("apply_complete", name, action, name if action == "create" else "")
            names = [each for each in names if each != name] + [name] * (action == "create")
            self._step()
            if uploads and self.random.random() < 0.25:
                save(names, serial := serial + 1)
        if self._drops:
            self.dropped = names.pop(0)
        if uploads:
            save(names, serial + 1)
        terraform.unlock()
        return None if uploads else state_of(names, serial + 1, lineage)

    def _step(self):
        self.scheduler.sleep(self.random.uniform(0, self.random.choice([0.2, 2, 12])))
        if self._fatal_step == 1:
            raise Stopped
        self._fatal_step = self._fatal_step and self._fatal_step - 1

    def _print(self, kind, name="", action="", id=""):
        hook = {"resource": {"addr": f"{ROLE}.{name}"}, "action": action, "id_key": "id", "id_value": id}
        self._output.write(json.dumps({"type": kind, "hook": hook}).encode() + b"\n")

    def _read_output(self):
        output, self._output = self._output, io.BytesIO()
        return output.getvalue()


def allow(schedule, names):
    """With no names, any change."""
    guard, addresses = schedule.deployment(), tuple(f"{ROLE}.{name}" for name in names)
    terms = terms_from_now(guard.aws, 3600).for_declaration(KEY)
    guard.ledger.declarations.add(Allowance(**terms, addresses=addresses))
    schedule.truth.declared |= set(names or schedule.cloud.roles)


def _change(kind, name, action, **values):
    return {"address": f"{kind}.{name}", "type": kind, "change": {"actions": [action], **values}}


def _done(work):
    future = Future()
    future.set_result(work())
    return future


class _Later:
    """Work that its thread could begin only once the journal is open."""

    def __init__(self, work):
        self.result = cache(work)


class _Threads:
    """Stands in for `threading`, its thread and its event, so that the journal's writer is an actor."""

    def __init__(self, scheduler, process):
        self._scheduler, self._process, self._is_set = scheduler, process, False

    def Event(self):
        return self

    def Thread(self, target, args, **_):
        self._work = partial(target, *args)
        return self

    def start(self):
        def work():
            with suppress(Stopped):
                self._work()

        self._actor = self._scheduler.start("terraform's journal", work, self._process)

    def join(self):
        while not self._actor.dead:
            self._scheduler.sleep(0.1)

    def set(self):
        self._is_set = True

    def wait(self, seconds):
        self._scheduler.sleep(seconds)
        if self._process.stopped:
            raise Stopped
        return self._is_set
