"""Whether a policy's statement applies to a request. None means that it depends on something unknown."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

Statement = dict[str, Any]


class Request(NamedTuple):
    action: str
    resource: str
    account: str
    role: str | None  # None if it is not known.
    context: Mapping[str, str | None]  # In lower case. None: surely absent. Not listed: unknown.


def statements(policy: Mapping[str, Any], effect: str) -> list[Statement]:
    return [each for each in _listed(policy.get("Statement", [])) if each.get("Effect") == effect]


def any_of(answers: Iterable[bool | None]) -> bool | None:
    seen = set(answers)
    return True if True in seen else None if None in seen else False


def all_of(answers: Iterable[bool | None]) -> bool | None:
    return _negated(any_of(map(_negated, answers)))


def applies(statement: Statement, request: Request, *, by_account: bool = True) -> bool | None:
    """Without `by_account`, naming the whole account doesn't count as naming the role."""
    return all_of(
        [
            _element(statement, "Action", lambda pattern: _like(request.action.lower(), pattern.lower())),
            _element(statement, "Resource", lambda pattern: _like(request.resource, pattern)),
            _element(statement, "Principal", lambda given: _names(given, request, by_account)),
            *(
                _holds(operator, key.lower(), _listed(values), request)
                for operator, tests in statement.get("Condition", {}).items()
                for key, values in tests.items()
            ),
        ]
    )


def _element(statement: Statement, name: str, matches: Callable[[Any], bool | None]) -> bool | None:
    if (excepted := statement.get(f"Not{name}")) is not None:
        return _negated(any_of(map(matches, _listed(excepted))))
    return any_of(map(matches, _listed(statement[name]))) if name in statement else True


def _names(principal: Any, request: Request, by_account: bool) -> bool | None:
    def one(name: str) -> bool | None:
        if name == request.account or name.endswith(f"::{request.account}:root"):
            return by_account
        if request.role is None and f"::{request.account}:role/" in name:
            return None
        return name in ("*", request.role)

    return any_of(map(one, _listed(principal.get("AWS", []) if isinstance(principal, dict) else principal)))


def _holds(operator: str, key: str, values: list[Any], request: Request) -> bool | None:
    qualifier, _, operator = operator.rpartition(":")
    test, negative = operator.removesuffix("IfExists").replace("Not", ""), "Not" in operator
    if key == "aws:sourceip" and test == "IpAddress":  # The function calls from an address of AWS's.
        return ("0.0.0.0/0" in values) != negative
    if key not in request.context:
        return None
    actual, wanted = request.context[key], [str(value) for value in values]
    if test == "Null":
        return (actual is None) == (wanted[0].lower() == "true")
    if actual is None:
        return operator.endswith("IfExists") or (qualifier == "ForAllValues" if qualifier else negative)
    found = any_of(_compare(test, actual, value) for value in wanted)
    return _negated(found) if negative else found


def _compare(test: str, actual: str, wanted: str) -> bool | None:
    if "${" in wanted:
        return None
    match test:
        case "StringEquals":
            return actual == wanted
        case "Bool" | "StringEqualsIgnoreCase":
            return actual.lower() == wanted.lower()
        case "StringLike" | "ArnLike" | "ArnEquals":
            return _like(actual, wanted)
        case "NumericLessThan" if re.fullmatch(r"\d+(\.\d+)?", wanted):
            return float(actual) < float(wanted)
    return None


def _like(text: str, pattern: str) -> bool | None:
    if "${" in pattern:
        return None
    return (
        re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), text, re.DOTALL) is not None
    )


def _negated(answer: bool | None) -> bool | None:
    return None if answer is None else not answer


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
