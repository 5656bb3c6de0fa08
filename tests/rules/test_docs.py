"""docs/verdicts.md shows the tables that the code runs. `python -m tests.rules.test_docs` prints them."""

import re
from pathlib import Path

from tests.rules.test_verdict import CASES
from tfstate_guard.rules.change import Evidence
from tfstate_guard.rules.plan import SKIP_REASONS
from tfstate_guard.rules.verdict import RULES, judge

PAGE = (Path(__file__).parents[2] / "docs" / "verdicts.md").read_text()


def outcome(row):
    parts = [row.verdict and f"`{row.verdict}`", row.severity, row.write and f"**{row.write}**"]
    return ", ".join(filter(None, [*parts, row.hold and "**hold**"]))


def table(headings, rows):
    lines = [" | ".join(headings), *(" | ".join(row) for row in rows)]
    return "\n".join(
        [f"| {lines[0]} |", "|---" * len(headings) + "|", *(f"| {line} |" for line in lines[1:]), "\n"]
    )


def rules():
    def row(rule):
        variants = (f"If {variant.when}: {outcome(variant.then)}." for variant in rule.variants)
        return f"`{rule.name}`", rule.when, " ".join([f"{outcome(rule.then)}.", *variants])

    return table(("Rule", "When", "Then"), map(row, RULES))


def skip_reasons():
    return table(
        ("The alert's note", "Severity"), ((r.text, r.severity or "unchanged") for r in SKIP_REASONS)
    )


def test_the_tables_are_the_codes():
    assert rules() in PAGE
    assert skip_reasons() in PAGE


def test_each_rule_has_an_example():
    examples = PAGE.partition("## Examples")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `([\w-]+)` \| \S", examples, re.M) == list(dict.fromkeys(r.name for r in RULES))


def test_each_row_has_a_case():
    assert {judge(case[0], Evidence(**case[1])).rule for case in CASES.values()} == set(RULES)


if __name__ == "__main__":
    print(rules(), skip_reasons(), sep="")
