"""Asks AWS about many objects at once, within a budget of time and of calls."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import boto3
from botocore import xform_name
from botocore.exceptions import ClientError

from tfstate_guard.aws import cause
from tfstate_guard.catalogue import entry_for, kind_of
from tfstate_guard.probes.accounts import PARALLEL_CALLS, Accounts
from tfstate_guard.probes.paging import next_page
from tfstate_guard.probes.plan import Question, Request, in_turn, question_about, requests_for
from tfstate_guard.probes.reply import (
    Answer,
    DoubtfulReplyError,
    answer,
    is_among,
    once_found,
    once_missing,
    sightings,
    why_failed,
)
from tfstate_guard.rules.departure import ProbeTarget, Status, Why
from tfstate_guard.settings import Policy

# A state can name any number of accounts. Only so many that no setting lists are tried at a time.
MOST_UNLISTED_ACCOUNTS = 10
RETRY_PAUSES = (1, 2)  # In seconds. Each retry has a third of the time that the first try had.

_log = logging.getLogger(__name__)
_T = TypeVar("_T")
_R = TypeVar("_R")
_Progress = Callable[[int], None]


@dataclass
class ProbeResults:
    statuses: list[Status]
    why: dict[int, Why] = field(default_factory=dict)  # For each that is unknown.
    missing_roles: list[str] = field(default_factory=list)  # The ARNs of those that couldn't be assumed.
    unlisted_accounts: list[str] = field(default_factory=list)  # No setting allows asking them.

    def unknown_for(self, why: Why) -> list[int]:
        return sorted(number for number, cause in self.why.items() if cause == why)


class Prober:
    """Keeps clients and credentials between calls, but no answers. `account` is the session's own."""

    def __init__(self, session: boto3.Session, account: str, policy: Policy | None = None) -> None:
        self._accounts = Accounts(session, account, policy or Policy())

    def missing_roles(self) -> list[str]:
        """Those of the listed accounts that can't be assumed."""
        accounts = self._accounts
        with ThreadPoolExecutor(PARALLEL_CALLS) as pool:
            tries = {
                account: pool.submit(accounts.enter, account)
                for account in accounts.policy.accounts
                if account != accounts.own
            }
        return [accounts.role_arn(account) for account, outcome in tries.items() if outcome.exception()]

    def survey(
        self,
        targets: Sequence[ProbeTarget],
        *,
        seconds: float = 20,
        max_calls: int | None = 100,
        progress: _Progress | None = None,
    ) -> ProbeResults:
        """Never raises for what AWS or a state does. What `progress` is told adds up to all subjects."""
        started = time.time()
        results = _Run(self._accounts, seconds, max_calls, progress or (lambda _: None)).survey(targets)

        def ask_again(numbers: list[int], pause: float) -> None:
            time.sleep(pause)
            retry = _Run(self._accounts, seconds / 3, max_calls, lambda _: None)
            again = retry.survey([targets[n] for n in numbers])
            for position, number in enumerate(numbers):
                results.statuses[number] = again.statuses[position]
                results.why.pop(number, None)
            results.why |= {numbers[position]: why for position, why in again.why.items()}
            results.missing_roles = sorted({*results.missing_roles, *again.missing_roles})

        for pause in RETRY_PAUSES:
            if not (numbers := results.unknown_for(Why.THROTTLED)):
                break
            ask_again(numbers, pause)
        alive = [number for number, status in enumerate(results.statuses) if status is Status.ALIVE]
        # One that is surely alive shows a loss, which must not wait.
        if alive and all(lags := [_lag_left(targets[number], started) for number in alive]):
            ask_again(alive, max(0, started + max(lags) - time.time()))
        return results


class _Reading(NamedTuple):
    """How far a request has got. Threads only pass these around, so a late one changes nothing."""

    request: Request
    seen: dict[int, list[Any]]
    token: dict[str, Any]
    answers: dict[int, Answer] | None = None  # Once there is no more to read.


class _Run:
    def __init__(
        self, accounts: Accounts, seconds: float, max_calls: int | None, progress: _Progress
    ) -> None:
        self._accounts, self._progress = accounts, progress
        self._pool = ThreadPoolExecutor(PARALLEL_CALLS, thread_name_prefix="probe")
        self._deadline = time.monotonic() + seconds
        self._calls_left = max_calls
        self._result, self._open = ProbeResults([]), set[int]()
        self._failures: Counter[str] = Counter()
        self._denied = set[tuple[str, str]]()  # Accounts, each with an action.

    def survey(self, targets: Sequence[ProbeTarget]) -> ProbeResults:
        result, accounts = self._result, self._accounts
        result.statuses = [Status.UNKNOWN] * len(targets)
        questions = []
        for number, target in enumerate(targets):
            if not target.object.remote:
                result.statuses[number] = Status.STATE_ONLY
            elif target.kept:
                result.statuses[number] = Status.KEPT
            elif question := question_about(number, target, accounts.partition, accounts.regions):
                questions.append(question)
            else:
                nowhere = entry_for(target.object.type) and not target.place.account
                result.why[number] = Why.NO_ACCOUNT if nowhere else Why.NO_PROBE
        self._open = {question.number for question in questions}
        self._progress(len(targets) - len(questions))
        try:
            entered = self._enter_accounts(questions)
            self._read(requests_for(question for question in questions if question.place.account in entered))
        finally:
            self._pool.shutdown(wait=False, cancel_futures=True)
        self._give_up([q.number for q in questions if self._would_be_denied(q)], Why.DENIED)
        self._give_up(self._open, Why.THROTTLED if time.monotonic() >= self._deadline else Why.UNSAMPLED)
        if self._failures:
            _log.warning("Some probes failed, so their objects are unknown: %s", dict(self._failures))
        return result

    def _would_be_denied(self, question: Question) -> bool:
        """If a role lacks a child's own call, no sample speaks for the children that it left out."""
        own = question.lookup.confirm_found
        if not (question.number in self._open and question.lookup.of_parent and own):
            return False
        return (question.place.account, own.action) in self._denied

    def _enter_accounts(self, questions: list[Question]) -> set[str]:
        accounts, result = self._accounts, self._result
        sizes = Counter(question.place.account for question in questions)
        others = sorted(sizes.keys() - {accounts.own}, key=lambda account: (-sizes[account], account))
        wanted = [account for account in others if account in accounts.policy.accounts]
        unlisted = [account for account in others if account not in accounts.policy.accounts]
        if accounts.policy.organization:
            wanted += unlisted[:MOST_UNLISTED_ACCOUNTS]
        else:
            result.unlisted_accounts = sorted(unlisted)
        if self._calls_left is not None:
            # Charged even if the credentials are at hand, so that a recheck takes the same sample.
            wanted = wanted[: self._calls_left // 2]
            self._calls_left -= len(wanted)

        entered, closed = {accounts.own}, dict.fromkeys(result.unlisted_accounts, Why.NO_ACCOUNT)
        if self._calls_left is None:  # Where all are to be checked, no sample speaks for those left out.
            closed |= dict.fromkeys(unlisted[MOST_UNLISTED_ACCOUNTS:], Why.NO_ACCOUNT)
        for account, outcome in self._in_parallel(accounts.enter, wanted):
            if error := outcome.exception():
                self._failures[f"sts:AssumeRole {cause(error)}"] += 1
                closed[account] = why_failed(error)
                result.missing_roles += [accounts.role_arn(account)] * (closed[account] is not Why.THROTTLED)
            else:
                entered.add(account)
        result.missing_roles.sort()
        for question in questions:
            if why := closed.get(question.place.account):
                self._give_up([question.number], why)
        return entered

    def _read(self, requests: list[Request]) -> None:
        """In rounds of one page a request, so that which calls are made doesn't depend on their speed."""
        waiting = deque(_Reading(request, {}, {}) for request in requests)
        while waiting and self._calls_left != 0 and time.monotonic() < self._deadline:
            size = len(waiting)
            if self._calls_left is not None:
                size = min(size, math.ceil(self._calls_left / 2))  # The rest is saved for further pages.
                self._calls_left -= size
            readings = [waiting.popleft() for _ in range(size)]
            unfinished = {}
            following: list[Question] = []
            for reading, outcome in self._in_parallel(self._advance, readings):
                request = reading.request
                if error := outcome.exception():
                    self._failures[f"{request.lookup.action} {cause(error)}"] += 1
                    self._give_up((question.number for question in request.questions), why_failed(error))
                    if why_failed(error) is Why.DENIED:
                        self._denied.add((request.place.account, request.lookup.action))
                elif answers := (read := outcome.result()).answers:
                    following += (then for then in answers.values() if isinstance(then, Question))
                    self._settle({n: said for n, said in answers.items() if not isinstance(said, Question)})
                else:
                    # Half a listing counts for nothing: it can show who is alive, but not who is gone.
                    unfinished[request] = read
            if following:
                # In turn with the rest, so that under a limit on calls neither kind takes them all.
                confirming = requests_for(sorted(following, key=lambda question: question.number))
                waiting = deque(in_turn([[_Reading(each, {}, {}) for each in confirming], list(waiting)]))
            waiting.extendleft(unfinished[r.request] for r in reversed(readings) if r.request in unfinished)

    def _advance(self, reading: _Reading) -> _Reading:
        """Read one page or, if calls aren't counted, all of them."""
        reading = self._read_page(reading)
        while not reading.answers and self._calls_left is None and time.monotonic() < self._deadline:
            reading = self._read_page(reading)
        return reading

    def _read_page(self, reading: _Reading) -> _Reading:
        request, seen, token, _ = reading

        def done(read: Callable[[Question], Answer]) -> _Reading:
            return reading._replace(answers={q.number: read(q) for q in request.questions})

        client = self._accounts.client(request.lookup.service, request.place)
        try:
            page = getattr(client, xform_name(request.lookup.operation))(**request.params, **token)
        except ClientError as error:
            if is_among(error, request.lookup.not_found):
                return done(once_missing)
            if is_among(error, request.lookup.found):
                return done(once_found)
            raise
        seen = seen | {n: seen.get(n, []) + items for n, items in sightings(page, request.questions).items()}
        following = next_page(request.lookup, page)
        if not following or all(q.number in seen and not q.lookup.check for q in request.questions):
            return done(lambda question: answer(question, seen.get(question.number, [])))
        if following == token:
            raise DoubtfulReplyError
        return _Reading(request, seen, following)

    def _in_parallel(self, work: Callable[[_T], _R], tasks: Iterable[_T]) -> Iterator[tuple[_T, Future[_R]]]:
        """Those that finish in time."""
        if (left := self._deadline - time.monotonic()) <= 0:
            return
        started = {self._pool.submit(work, task): task for task in tasks}
        with suppress(TimeoutError):
            for future in as_completed(started, None if math.isinf(left) else left):
                yield started[future], future

    def _give_up(self, numbers: Iterable[int], why: Why) -> None:
        self._settle(dict.fromkeys(numbers, why))

    def _settle(self, answers: dict[int, Status | Why]) -> None:
        for number, said in answers.items():
            if isinstance(said, Why):
                self._result.why[number] = said
            else:
                self._result.statuses[number] = said
        self._open.difference_update(answers)
        self._progress(len(answers))


def _lag_left(target: ProbeTarget, now: float) -> float:
    """How much longer AWS could show the object after a destroy. `made_by` is about when it departed."""
    lag = kind_of(target.object.type).lag
    return max(0, min(lag, target.made_by.timestamp() + lag - now)) if target.made_by else 0
