"""With twice the catalogue's actions, each role stays within IAM's limits, and no grant moves."""

import json
from dataclasses import replace
from itertools import count

import cfnlint.api
import pytest
from aws_cdk import Stack

from tests.cdk.synthesized import Synthesized, flat, listed, unbundled_app
from tests.support.cli import run
from tests.terraform import planned
from tfstate_guard.catalogue.entry import kind
from tfstate_guard.catalogue.known import CATALOGUE
from tfstate_guard.probes.policy import ADDED_CALLS, first_grants, iam_statements
from tfstate_guard_cdk.__main__ import GuardStack
from tfstate_guard_cdk._probe_role import ProbeRole
from tfstate_guard_deploy.options import MOST_IN_TRUST, SettingError, compact_json, read_options
from tfstate_guard_deploy.permissions import Site, assume_statements, probe_policies, within_policy_size

MANAGED, INLINE, ATTACHED, TEMPLATE_BODY = 6144, 10240, 10, 51_200
NAME, GUARDS = "r" * 64, [f"{n:012}" for n in range(MOST_IN_TRUST)]


def settings(accounts):
    listing = [f"{n:012}" for n in range(accounts)]
    return {"bucket": "state", "probe_role": NAME, "organization": "o-" + "a" * 32, "accounts": listing}


def most_accounts():
    for accounts in count(100):
        try:
            read_options(settings(accounts + 1))
        except SettingError:
            return settings(accounts)
    raise AssertionError


def grants(statements):
    return {(a, r) for s in statements for a in listed(s["Action"]) for r in listed(s["Resource"])}


def double(monkeypatch):
    """Each grant gets a twin with a longer name, added as a developer would."""
    calls = {(c.action, c.iam_resource): c for known in CATALOGUE.values() for c in known.calls}
    twins = [
        replace(
            c,
            operation=f"{c.operation}2",
            iam_action=f"{c.action}2",
            confirm_found=None,
            confirm_missing=None,
        )
        for c in calls.values()
    ]
    before = grants(iam_statements("aws"))
    monkeypatch.setitem(CATALOGUE, "aws_twins", kind(*twins))
    added = [*ADDED_CALLS, *(f"{twin.service}:{twin.operation}" for twin in twins)]
    monkeypatch.setattr("tfstate_guard.probes.policy.ADDED_CALLS", added)
    assert len({action for action, _ in grants(iam_statements("aws"))}) == 2 * len({a for a, _ in before})


def of_template(resources, named=""):
    """A role's managed and inline policies, each by the name that an update goes by."""
    found = {name: each for name, each in flat(resources).items() if named in name}
    of_type = lambda kind: {n: r["Properties"] for n, r in found.items() if r["Type"] == f"AWS::IAM::{kind}"}  # noqa: E731
    ((logical_id, role),) = of_type("Role").items()
    managed = {
        name: policy["PolicyDocument"]
        for name, policy in of_type("ManagedPolicy").items()
        if name in role.get("ManagedPolicyArns", ()) or policy.get("Roles") == [logical_id]
    }
    inline = [*role.get("Policies", ()), *of_type("Policy").values()]
    return managed, {policy["PolicyName"]: policy["PolicyDocument"] for policy in inline}


def guard_by_cdk(folder):
    made = Synthesized(GuardStack(unbundled_app(folder), read_options(most_accounts())))
    assert made.nag_findings() == []
    return of_template(made.template["Resources"], "Handler")


def role_by_cdk(folder):
    ProbeRole(stack := Stack(unbundled_app(folder), "Workload"), "Probe", guard_accounts=GUARDS, name=NAME)
    made = Synthesized(stack)
    assert made.nag_findings() == []
    return of_template(made.template["Resources"])


def role_by_template(_):
    printed = run("probe-role", f"--name={NAME}", *(f"--guard-account={a}" for a in GUARDS)).stdout
    assert len(printed.encode()) <= TEMPLATE_BODY
    assert [
        found for found in cfnlint.api.lint(printed) if found.rule.id != "W3037"
    ] == []  # The twins' names.
    return of_template(json.loads(printed)["Resources"])


def of_module(given, named):
    planned._plan.cache_clear()  # It goes by the settings alone.
    changes = {a: c for a, c in planned.planned(it=given)["it"].items() if named in a}
    planned._plan.cache_clear()

    def documents(kind):
        return {
            a: json.loads(c["change"]["after"]["policy"]) for a, c in changes.items() if c["type"] == kind
        }

    managed = documents("aws_iam_policy")
    assert all(a.replace("aws_iam_policy", "aws_iam_role_policy_attachment") in changes for a in managed)
    return managed, documents("aws_iam_role_policy")


def guard_by_module(_):
    return of_module(most_accounts(), ".module.guard.")


def role_by_module(_):
    return of_module({"guard_accounts": GUARDS, "name": NAME}, "")


def size(document):
    """In the partition with the longest name."""
    return len(compact_json(document).replace("arn:aws:", "arn:aws-us-gov:"))


@pytest.mark.parametrize(
    "policies_of",
    [
        guard_by_cdk,
        role_by_cdk,
        role_by_template,
        *(
            pytest.param(each, marks=[pytest.mark.e2e, pytest.mark.release])
            for each in (guard_by_module, role_by_module)
        ),
    ],
)
def test_twice_the_actions_fit_and_none_moves(policies_of, monkeypatch, tmp_path):
    before = policies_of(tmp_path / "before")
    double(monkeypatch)
    managed, inline = policies_of(tmp_path / "after")

    assert 1 <= len(managed) <= ATTACHED
    assert max(map(size, managed.values())) <= MANAGED
    assert sum(map(size, inline.values())) <= INLINE
    after = {name: grants(document["Statement"]) for name, document in (managed | inline).items()}
    assert grants(iam_statements("aws")) <= set().union(*after.values())
    for name, document in (before[0] | before[1]).items():
        assert grants(document["Statement"]) <= after[name], name


@pytest.mark.parametrize("accounts", [0, 30, 140])
def test_a_guards_policies_start_with_those_that_the_releases_deployed(accounts):
    site, options = Site("aws", "us-east-1", GUARDS[0]), read_options(settings(accounts))
    released = within_policy_size([*iam_statements("aws", first_grants()), *assume_statements(site, options)])
    assert probe_policies(site, options)[: len(released)] == released
