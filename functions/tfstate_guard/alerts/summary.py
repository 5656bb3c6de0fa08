"""Messages for people, in place of the alerts on many keys.

SNS hands a whole message to everyone whose filter passes it. So alerts share a summary only if the same
filters pass them, and its commands reach no further than each of its readers follows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tfstate_guard.alerts.account import OTHER_COMMANDS, TO_RUN, headline
from tfstate_guard.alerts.advice import ways_out_of_holds
from tfstate_guard.alerts.alert import Alert
from tfstate_guard.alerts.text import as_message, fitted_subject, steps_under
from tfstate_guard.grouping import collected
from tfstate_guard.problems.problem import Step, step
from tfstate_guard.rules.rule import SEVERITIES
from tfstate_guard.text import common_folder, counted, in_parts, printable

_LONGEST_KEY, _LIST_BYTES, _MOST_PLACES = 300, 60_000, 5

Filter = dict[str, Any] | None  # A subscription's filter policy. None if it could not be read.
Scopes = dict[str, str]  # By key: the start of it under which every reader follows all keys.


class Message(NamedTuple):
    alerts: list[Alert]
    subject: str
    body: str
    attributes: dict[str, str]


def summaries(alerts: list[Alert], filters: list[Filter]) -> Iterator[Message]:
    """Each alert is in exactly one, and the gravest come first."""
    audiences = defaultdict[object, list[tuple[Alert, str]]](list)
    for alert in sorted(alerts, key=lambda alert: -SEVERITIES.index(alert.severity)):
        passed = tuple(_passes(each, _attributes(alert)) for each in filters)
        if None in passed:  # Any filter treats alike the alerts that have the same attributes.
            audiences[alert.key, alert.severity].append((alert, alert.key))
        else:
            readers = (each for each, gets_it in zip(filters, passed, strict=True) if each and gets_it)
            scope = max((_scope(each, alert.key) for each in readers), key=len, default="")
            audiences[passed].append((alert, scope))
    for heard in audiences.values():
        scopes = {alert.key: scope for alert, scope in heard}
        # A list that is cut could leave out a loss that was put right, which `status` doesn't show.
        for part in in_parts((a for a, _ in heard), _LIST_BYTES, lambda a: len(printable(_line(a)).encode())):
            subject = fitted_subject(counted(len(part), "more alert"), part[0].bucket)
            yield Message(part, subject, _body(part, scopes), _attributes(part[0]))


def _attributes(alert: Alert) -> dict[str, str]:
    return {"severity": alert.severity, "event": "summary", "key": printable(alert.key)}


def _passes(policy: Filter, attributes: dict[str, str]) -> bool | None:
    """As SNS decides. None if only SNS can tell."""
    if policy is None:
        return None
    answers = [[_matches(rule, attributes.get(name)) for rule in rules] for name, rules in policy.items()]
    return None if any(None in each for each in answers) else all(map(any, answers))


def _matches(rule: object, value: str | None) -> bool | None:
    match rule:
        case str():
            return value == rule
        case {"exists": bool(wanted)}:
            return (value is not None) == wanted
        case {"prefix": str(start)}:
            return value is not None and value.startswith(start)
        case {"suffix": str(end)}:
            return value is not None and value.endswith(end)
        case {"anything-but": excepted}:
            found = [_matches(each, value) for each in (excepted if type(excepted) is list else [excepted])]
            return None if None in found else value is not None and not any(found)
    return None


def _scope(policy: dict[str, Any], key: str) -> str:
    if "key" not in policy:
        return ""
    starts = (rule["prefix"] for rule in policy["key"] if isinstance(rule, dict) and "prefix" in rule)
    return min((start for start in starts if key.startswith(start)), key=len, default=key)


def _line(alert: Alert) -> str:
    return f"  {alert.id}  {alert.key[-_LONGEST_KEY:]}: {headline(alert)}"


def _body(alerts: list[Alert], scopes: Scopes) -> str:
    keys = counted(len({alert.key for alert in alerts}), "key")
    kinds = Counter(f"{headline(alert)} ({alert.severity})" for alert in alerts)
    first, *others = filter(None, _ways(alerts, scopes))
    return as_message(
        [f"{counted(len(alerts), 'more alert')}, on {keys}: s3://{alerts[0].bucket}"],
        [
            "Many keys were hit at once, so their alerts come together.",
            *(f"  {n} x {k}" for k, n in kinds.items()),
        ],
        steps_under(f"{TO_RUN}:", first),
        steps_under(f"{OTHER_COMMANDS}:", [each for way in others for each in way]),
        [_line(alert) for alert in alerts],
    )


def _ways(alerts: list[Alert], scopes: Scopes) -> Iterator[list[Step]]:
    bucket = f"s3://{alerts[0].bucket}"

    def way(purpose: str, verb: str, arguments: list[list[str]]) -> list[Step]:
        return _one_way([step(purpose, [verb, *words]) for words in arguments])

    if repeated := [alert for alert in alerts if alert.repeats]:
        whole = ["--deleted", f"--at={min(alert.repeats or '' for alert in repeated)}"]
        yield way(
            "Stop the job that deletes them, then bring back what it has deleted",
            "restore",
            [
                [f"{bucket}/{place}", *(whole if place[-1:] in ("", "/") else ["--last-good"])]
                for place in _places(repeated, scopes)
            ],
        )
    followed = collected(sorted((scopes[alert.key], alert.key) for alert in alerts))
    starts = [[f"{bucket}/{max(common_folder(keys), scope, key=len)}"] for scope, keys in followed.items()]
    yield way("See every open incident, with what to run for it", "status", starts) or way(
        "See one incident and its commands. The list below has the ids of the others",
        "show",
        [[bucket, alerts[0].id]],
    )
    # Where nothing was restored, `release` is the answer only if the change was meant.
    if (held := [alert for alert in alerts if alert.held]) and all(alert.versions.restored for alert in held):
        places = (
            common_folder(keys) if len(keys) > 1 else min(keys) for keys in _places(held, scopes).values()
        )
        yield from map(
            _one_way, zip(*(ways_out_of_holds(f"{bucket}/{place}") for place in places), strict=True)
        )


def _one_way(steps: Sequence[Step]) -> list[Step]:
    """One that would take too many commands is empty."""
    first, *more = steps
    return (
        [first, *(Step("Then do the same here", each.command) for each in more)]
        if len(steps) <= _MOST_PLACES
        else []
    )


def _places(alerts: list[Alert], scopes: Scopes) -> dict[str, list[str]]:
    """Their keys, by the widest folder in scope, or else each alone. A write takes no other prefix."""

    def place(key: str) -> str:
        end = key.find("/", len(scopes[key]) - 1) + 1
        return (key[:end] or key) if scopes[key] else ""

    return collected(sorted({(place(alert.key), alert.key) for alert in alerts}))
