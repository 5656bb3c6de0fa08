"""`tfstate-guard fix`: its steps, in their order."""

import os
import tempfile
from functools import partial
from pathlib import Path

import typer

from tfstate_guard.alerts.account import headline
from tfstate_guard.alerts.advice import advise, first_steps
from tfstate_guard.alerts.text import steps_under
from tfstate_guard.backend.lock import as_lock
from tfstate_guard.errors import UserError
from tfstate_guard.incident import Incident, alert_id
from tfstate_guard.problems.problem import is_fixable, main_problem, problems_in
from tfstate_guard.queries.open_incidents import is_open
from tfstate_guard.restore import manual
from tfstate_guard.restore.at_risk import at_risk
from tfstate_guard.restore.write import WITH_A_TABLE
from tfstate_guard.state.model import StateObject
from tfstate_guard.text import when
from tfstate_guard_cli.common.backend import Backend
from tfstate_guard_cli.common.connect import lease
from tfstate_guard_cli.common.credentials import Access, access_for
from tfstate_guard_cli.common.ending import end_decided
from tfstate_guard_cli.common.program import Program
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.common.providers.asking import Answers
from tfstate_guard_cli.common.providers.decrypting import DecryptingBucket
from tfstate_guard_cli.common.providers.in_aws import askers_for
from tfstate_guard_cli.common.providers.private_copy import PrivateCopy
from tfstate_guard_cli.common.terminal import DRY_RUN, Manner, ending_like_ctrl_c
from tfstate_guard_cli.fix.check import Check, check
from tfstate_guard_cli.fix.checkout import open_checkout
from tfstate_guard_cli.fix.decide import Fate, Result, fates_of, result_of
from tfstate_guard_cli.fix.evidence import ask_about, ask_aws, look_elsewhere, require_a_fit
from tfstate_guard_cli.fix.questions import raced_values, settle_doubts, swaps, unknown_creates
from tfstate_guard_cli.fix.show import check_lines, objects_as_data, plan_lines, why_undecided
from tfstate_guard_cli.fix.suspects import Case, add_tracked, investigate
from tfstate_guard_cli.fix.unsaved import add_creates, with_failed_upload
from tfstate_guard_cli.restore.opening import open_for_writing
from tfstate_guard_cli.restore.plan import Listed, Plan, SetAside
from tfstate_guard_cli.restore.planner import look_at_locks
from tfstate_guard_cli.restore.request import Aside
from tfstate_guard_cli.restore.show import how_to_destroy
from tfstate_guard_cli.restore.write import carry_out, top_serial

_ENDING = "A person ran `tfstate-guard fix`."


def fix(named: str | None, variables: list[str], role_arn: str | None, manner: Manner) -> None:
    with ending_like_ctrl_c(), tempfile.TemporaryDirectory(prefix="tfstate-guard-") as private:
        program, backend = open_checkout(named, variables, Path(private))
        os.environ.update(program.environment)  # Terragrunt may have assumed a role.
        copy = PrivateCopy(program, backend.workspace, Path(private))
        if not _Fix(program, backend, copy, access_for(backend.settings, role_arn), manner).run():
            raise typer.Exit(1)


class _Fix:
    def __init__(
        self, program: Program, backend: Backend, copy: PrivateCopy, access: Access, manner: Manner
    ) -> None:
        self._program, self._copy, self._manner, self._address = program, copy, manner, backend.address
        self._askers, tables = askers_for(access.state), backend.settings.get("dynamodb_table")
        self._guard, _ = open_for_writing(backend.address.bucket, [tables] if tables else [], access.guard)
        self._bucket, key = DecryptingBucket(self._guard.bucket, copy), backend.address.key
        self._head = self._bucket.current(key)
        self._plan = Plan(key, self._head.version)
        look_at_locks(self._guard, self._plan)
        self._hold = self._plan.hold or as_lock(self._head.hold)
        recorded = list(self._guard.ledger.incidents.of(key)) if self._guard.deployed else []
        opened = [each for each in recorded if each.open and not each.about_bucket]
        self._incidents = [each for each in opened if is_fixable(each)]
        self._others = [each for each in opened if not is_fixable(each) and is_open(self._guard, each)]
        # Whoever set the originals aside, and closed the incident, has chosen the new objects.
        self._settled = {f.address for each in recorded if each.ended for f in each.found("duplicate")}
        self._doubts, self._ended = dict[str, list[str]](), list[str]()

    def run(self) -> bool:
        """Returns whether all is well."""
        with Meter(f"Reading {self._address}") as meter:
            case = self._case()
            creates = add_creates(case, self._copy, self._incidents) if case else {}
            if not (
                case and (case.suspects or case.values or case.not_uploaded or self._incidents or self._hold)
            ):
                return self._report(Result({}), None, [f"Nothing is missing from {self._address}."])
            meter.say("Asking the providers")
            answers = ask_about(case, self._copy)
            ask_aws(case, self._askers)
            homes = look_elsewhere(case, self._guard, self._plan.key)
        require_a_fit(case, answers, self._address)
        result = self._decide(case, answers, homes, creates)
        lines = [str(self._address), *plan_lines(result, self._plan, self._doubts)]
        lines += ["  Puts in place the state that Terraform could not upload."] * case.not_uploaded
        # A hold or a corrupt state stops every apply, and a part of a fix would let one start.
        if self._doubts and (self._hold or case.corrupt or not result.state):
            stays = "The hold stays. " * bool(self._hold)
            return self._report(result, None, [*lines, f"Nothing was changed. {stays}{self._how_to_go_on()}"])
        if result.state or self._hold or self._incidents:
            lines += ["  Ends the guard's hold."] * bool(self._hold)
            lines += [
                f"  Ends the incident {each.id}: {headline(each)}, {when(each.time)} UTC."
                for each in self._to_end()
            ]
            lines += ["This changes only the state, and `tfstate-guard undo` takes it back."] * bool(
                result.state
            )
            self._manner.confirm(lines)
            lines = []
        if self._manner.dry_run:
            return self._report(result, None, [*lines, DRY_RUN])
        lines += self._write(case, result)
        with Meter("Planning"):
            found = check(self._program, result, case.base.secrets)
        if not found.error:  # Terraform has read the state, so its checksum is right.
            lines = [line for line in lines if not line.startswith(WITH_A_TABLE)]
        self._ended = [each.id for each in self._to_end()]
        if self._ended:
            end_decided(self._guard, self._plan.key, lambda each: each.id in self._ended, _ENDING)
        return self._report(
            result, found, [*lines, *check_lines(found), *how_to_destroy(self._plan.set_aside)]
        )

    def _case(self) -> Case | None:
        bucket, key = self._bucket, self._plan.key
        case = investigate(bucket, key, self._head, self._incidents)
        case = with_failed_upload(case, bucket, self._copy, self._plan, self._program.folder, self._incidents)
        if case and case.not_uploaded:  # What was lost before that apply is missing from its state too.
            investigate(bucket, key, self._head, self._incidents, case)
        if case and self._hold:
            add_tracked(case, self._head, at_risk(bucket, key, self._hold, self._head, self._head).objects)
        if case is None and not all(main_problem(each).in_a_version for each in self._incidents):
            case = Case(self._head, self._copy.first_state(), self._head)
        self._copy.encrypted |= bool(bucket.was_encrypted)
        return case

    def _decide(
        self, case: Case, answers: Answers, homes: dict[StateObject, str], creates: dict[str, str]
    ) -> Result:
        duplicated = {finding.address for each in self._incidents for finding in each.found("duplicate")}
        case.suspects = [
            s for s in case.suspects if not s.rival or s.object.address not in self._settled - duplicated
        ]
        decide = partial(fates_of, case, held=bool(self._hold), duplicated=duplicated)
        settle_doubts(decide(), self._manner)
        accidents = [each for each in self._incidents if each.verdict != "forgotten"]
        lost = {departed.address for each in accidents for departed in each.departed}
        lost |= {finding.address for each in accidents for finding in each.found("duplicate")}
        self._doubts = unknown_creates(creates, self._manner) | raced_values(case, self._manner)
        self._doubts |= swaps(case, decide(), lost, self._manner)
        serial = max(
            top_serial(self._guard.bucket, self._plan.key, self._head.version) or 0, case.base.serial
        )
        result = result_of(case, decide(), answers, homes, serial + 1)
        for each in result.of(Fate.UNDECIDED):
            self._doubts.setdefault(why_undecided(each), []).append(each.object.label)
        if result.duplicates:
            file = Path(f"duplicates-{alert_id(self._head.version.id)[:8]}/terraform.tfstate")
            listed = [Listed.of(o) for o in result.set_aside]
            self._plan.set_aside = SetAside(
                Aside("duplicates", file), listed, self._copy.as_stored(result.duplicates)
            )
        return result

    def _how_to_go_on(self) -> str:
        return "Put that right, or answer its question, and run `tfstate-guard fix` again" + (
            " without --yes." if self._manner.yes else "."
        )

    def _write(self, case: Case, result: Result) -> list[str]:
        plan, written = self._plan, None
        try:
            if result.state:
                plan.merged = self._copy.as_stored(result.state)
                plan.comes_back = [Listed.of(each.object) for each in result.of(Fate.BACK)]
                carry_out(self._guard, plan, case.latest.version)
            elif self._hold:
                with lease(self._guard, plan.key) as writer:
                    written = manual.release(writer, plan.head)
        except manual.CannotRestore as cause:
            raise UserError(f"Can't fix {self._address}: {cause}.") from None
        done = [f"Fixed {self._address}, as version {plan.written.id}."] if plan.written else []
        done += ["Ended the hold."] * bool(self._hold)
        return [*done, *plan.aftermath, *filter(None, [written and written.by_hand])]

    def _to_end(self) -> list[Incident]:
        """One with another problem too is left to the guard, which sees when that is over."""
        return [
            each for each in self._incidents if not self._doubts and all(p.fixable for p in problems_in(each))
        ]

    def _report(self, result: Result, found: Check | None, lines: list[str]) -> bool:
        mixed = [each for each in self._incidents if found and not (self._doubts or each.id in self._ended)]
        for incident in (*self._others, *mixed):
            lines += [
                "",
                *steps_under(
                    f"Still open, and not for `fix`: {incident.reason}", first_steps(advise(incident))
                ),
            ]
        is_well = not self._doubts and (found is None or found.safe)
        plan = self._plan
        data = {
            "bucket": self._address.bucket,
            "key": plan.key,
            "ok": is_well,
            "dry_run": self._manner.dry_run,
            "version": plan.written and plan.written.id,
            "objects": objects_as_data(result),
            "values": result.overwritten,
            "outputs": result.outputs,
            "set_aside": plan.set_aside.objects if plan.set_aside else [],
            "set_aside_file": plan.set_aside and str(plan.set_aside.to.file),
            "undecided": [{"addresses": them, "why": why} for why, them in self._doubts.items()],
            "ended": self._ended,
            "still_open": [
                each.id for each in (*self._others, *self._incidents) if each.id not in self._ended
            ],
            "plan": found,
        }
        self._manner.report(data, *lines)
        return is_well
