"""DynamoDB's conditions and updates, as far as the guard writes them. Each text is parsed once."""

import re
from functools import cache

_TERM = re.compile(r"attribute_(not_)?exists\((\S+)\)|(\S+) ([=<]) (\S+)")


@cache
def _clauses(condition):
    clauses = (re.sub(r"^\((.*)\)$", r"\1", clause) for clause in condition.split(" AND "))
    return [[_TERM.fullmatch(term).groups() for term in clause.split(" OR ")] for clause in clauses]


def meets(item, condition, names, values):
    for clause in _clauses(condition):
        for negated, tested, name, comparison, value in clause:
            found = item.get(names.get(tested or name, tested or name))
            if tested or found is None:
                holds = tested and (found is None) == bool(negated)
            else:
                holds = (
                    found == values[value] if comparison == "=" else int(found["N"]) < int(values[value]["N"])
                )
            if holds:
                break
        else:
            return False
    return True


@cache
def _changes(update):
    setting, _, removing = update.partition("REMOVE ")
    return re.findall(r"(#\w+) = (:\w+)", setting), re.findall(r"#\w+", removing)


def updated(item, update, names, values):
    (setting, removing), item = _changes(update), dict(item)
    for name, value in setting:
        item[names[name]] = values[value]
    for name in removing:
        item.pop(names[name], None)
    return item
