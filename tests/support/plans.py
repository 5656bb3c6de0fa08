"""Plans as Terraform shows them, and `expect`."""

import json

from tests.support.cli import run


def address(each):
    return f"{each['type']}.{each['name']}"


def plan_for(things, schema_version=0, **actions):
    """`actions` are by the resources' names. test_expect_recorded.py has plans from the real programs."""
    values = {
        "root_module": {
            "resources": [
                {
                    "address": address(each),
                    "mode": "managed",
                    "type": each["type"],
                    "schema_version": schema_version,
                    "values": each["instance"]["attributes"],
                }
                for each in things
            ]
        }
    }
    changes = [
        {
            "address": address(each),
            "mode": "managed",
            "type": each["type"],
            "change": {
                "actions": actions.get(each["name"], ["no-op"]),
                "before": each["instance"]["attributes"],
            },
        }
        for each in things
    ]
    return {
        "format_version": "1.2",
        "prior_state": {"values": values},
        "planned_values": values,
        "resource_changes": changes,
    }


def expect(target, plan, *flags, status=0):
    given = json.dumps(plan) if isinstance(plan, dict) else plan
    return run("expect", target, "-", *flags, typing=given, status=status)
