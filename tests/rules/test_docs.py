"""The docs have the tables that the code runs. `python -m tests.rules.test_docs` prints them."""

import re
from pathlib import Path

from tests.rules.changes import CASES, SKIP_REASONS
from tfstate_guard.rules.change import Evidence
from tfstate_guard.rules.rule import OF_ACCIDENT
from tfstate_guard.rules.verdict import RULES, judge

PAGE = (Path(__file__).parents[2] / "docs" / "how-it-decides.md").read_text()


def table(headings, rows):
    lines = [" | ".join(headings), *(" | ".join(row) for row in rows)]
    return "\n".join(
        [f"| {lines[0]} |", "|---" * len(headings) + "|", *(f"| {line} |" for line in lines[1:]), "\n"]
    )


def signs():
    strongest_first = sorted(OF_ACCIDENT, key=lambda rule: -rule.strength)
    return table(("Sign", "When"), ((f"`{rule.name}`", rule.when) for rule in strongest_first))


def skip_reasons():
    return table(
        ("The alert's note", "Severity"), ((r.text, r.severity or "unchanged") for r in SKIP_REASONS)
    )


def test_the_tables_are_the_codes():
    assert signs() in PAGE
    assert [rule.name for rule in RULES.values() if f"| `{rule.name}` | {rule.when} |" not in PAGE] == []
    assert skip_reasons() in PAGE


def test_each_rule_has_an_example():
    examples = PAGE.partition("## Examples")[2].partition("\n## ")[0]
    assert sorted(re.findall(r"^\| `([\w-]+)` \| \S", examples, re.M)) == sorted(RULES)


def test_no_two_signs_are_equally_strong():
    assert len({rule.strength for rule in OF_ACCIDENT}) == len(OF_ACCIDENT)


def test_each_row_has_a_case():
    assert {judge(case[0], Evidence(**case[1])).rule for case in CASES.values()} == set(RULES.values())


if __name__ == "__main__":
    print(signs(), skip_reasons(), sep="")
