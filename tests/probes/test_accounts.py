from datetime import UTC, datetime, timedelta

import boto3
import pytest

from tests.probes.states import ACCOUNT, OTHER, entry, subjects_of
from tfstate_guard.probes.engine import Prober
from tfstate_guard.rules.departure import Status
from tfstate_guard.settings import Policy

ROLE = f"arn:aws:iam::{OTHER}:role/tfstate-guard-probe"
LISTED, ORGANISATION = Policy(accounts=(OTHER,)), Policy(organization="o-abcdefghij")
MANY = tuple(f"{n:012}" for n in range(1, 61))


def role_in(account, name="app"):
    return entry("aws_iam_role", id=name, account=account)


def granted(minutes):
    keys = dict.fromkeys(["AccessKeyId", "SecretAccessKey", "SessionToken"], "test")
    return lambda _: {"Credentials": keys | {"Expiration": datetime.now(UTC) + timedelta(minutes=minutes)}}


def no_such_role(_):
    return {"Error": {"Code": "NoSuchEntity"}}


@pytest.mark.parametrize("access", [LISTED, ORGANISATION])
def test_an_object_is_looked_for_in_its_own_account(access, aws, wire):
    keys = aws("sts").assume_role(RoleArn=ROLE, RoleSessionName="test")["Credentials"]
    there = boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"]).client("iam")
    there.create_role(RoleName="theirs", AssumeRolePolicyDocument="{}")
    aws("iam").create_role(RoleName="ours", AssumeRolePolicyDocument="{}")

    targets = subjects_of(
        *(role_in(account, name) for account in (OTHER, ACCOUNT) for name in ("theirs", "ours"))
    )
    survey = Prober(wire.session, ACCOUNT, access).survey(targets)
    assert survey.statuses == [Status.ALIVE, Status.GONE, Status.GONE, Status.ALIVE]
    assert [call.params["RoleArn"] for call in wire.calls if call.operation == "AssumeRole"] == [ROLE]


def test_an_account_that_is_not_listed_gets_no_call(wire):
    survey = Prober(wire.session, ACCOUNT, LISTED).survey(subjects_of(role_in(MANY[0])))
    assert (survey.statuses, survey.unlisted_accounts, survey.why) == (
        [Status.UNKNOWN],
        [MANY[0]],
        {0: "no-account"},
    )
    assert wire.calls == []


def test_a_role_that_cannot_be_assumed_is_named(wire):
    wire.answers = {"AssumeRole": lambda _: {"Error": {"Code": "AccessDenied"}}, "GetRole": no_such_role}
    prober = Prober(wire.session, ACCOUNT, Policy(accounts=(OTHER,), probe_role="audit/probe"))
    survey = prober.survey(subjects_of(role_in(OTHER), role_in(ACCOUNT)))
    assert (survey.statuses, survey.why) == ([Status.UNKNOWN, Status.GONE], {0: "denied"})
    assert survey.missing_roles == [f"arn:aws:iam::{OTHER}:role/audit/probe"]
    assert wire.operations() == ["AssumeRole", "GetRole"]


@pytest.mark.parametrize(("minutes", "assumed"), [(60, 1), (5, 2)])
def test_credentials_are_reused_until_near_expiry(minutes, assumed, wire):
    wire.answers = {"AssumeRole": granted(minutes), "GetRole": no_such_role}
    prober, targets = Prober(wire.session, ACCOUNT, LISTED), subjects_of(role_in(OTHER))
    assert (
        prober.survey(targets, max_calls=None).statuses
        == prober.survey(targets, max_calls=None).statuses
        == [Status.GONE]
    )
    assert wire.operations().count("AssumeRole") == assumed


def test_a_state_cannot_make_the_guard_try_many_accounts(wire):
    wire.answers = {"AssumeRole": granted(60), "GetRole": no_such_role}
    targets = subjects_of(*map(role_in, MANY), role_in(MANY[-1], "second"), role_in("not an account"))
    survey = Prober(wire.session, ACCOUNT, ORGANISATION).survey(targets, max_calls=None)
    assert wire.operations().count("AssumeRole") == 10
    assert survey.statuses[-3:] == [Status.GONE, Status.GONE, Status.UNKNOWN]  # The largest goes first.
    assert len(survey.unknown_for("no-account")) == 51


def test_assuming_roles_counts_towards_the_limit_and_each_account_gets_its_share(wire):
    wire.answers = {"AssumeRole": granted(60), "GetRole": no_such_role}
    targets = subjects_of(*(role_in(account, f"r{n}") for account in MANY for n in range(3)))
    prober = Prober(wire.session, ACCOUNT, Policy(accounts=MANY))
    survey = prober.survey(targets)
    assert len(wire.calls) == 100
    assert len({targets[n].place.account for n in range(180) if n not in survey.why}) == 50
    assert prober.survey(targets) == survey
