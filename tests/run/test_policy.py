"""The pipeline policy, with an evaluator in IAM's place. It allows what `run` does, and no other write."""

import io
import json

import pytest

from tests.cdk.evaluator import Iam, Role, evaluator, queue_arn
from tests.cdk.needs import Need, table_arn
from tests.run.messages import ADDRESS
from tests.support.cli import run
from tests.support.plans import plan_for
from tests.support.world import state, unprobeable
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.backend import Backend
from tfstate_guard_cli.run.guarding import Connection, Guarding
from tfstate_guard_cli.run.messages import Log
from tfstate_guard_cli.run.process import in_background
from tfstate_guard_cli.run.recording import Recording, finish
from tfstate_guard_cli.sandbox.cloud import ACCOUNT, REGION
from tfstate_guard_deploy.options import Options
from tfstate_guard_deploy.permissions import Site, pipeline_statements

KEY = "prod/terraform.tfstate"


@pytest.fixture
def iam(world):
    with evaluator() as evaluate, (iam := Iam(evaluate, tls=True)).enforced():
        yield iam


@pytest.fixture
def pipeline(world):
    """With what Terraform's documentation gives a backend."""
    settings, bucket = world.settings, f"arn:aws:s3:::{world.bucket}"
    parts = {"ledger": table_arn(settings.ledger_table), "queue": queue_arn(settings.events_queue_url)}
    backend = [
        {"Effect": "Allow", "Action": "s3:ListBucket", "Resource": bucket},
        {"Effect": "Allow", "Action": ["s3:GetObject", "s3:PutObject"], "Resource": f"{bucket}/{KEY}"},
    ]
    own = pipeline_statements(Site("aws", REGION, ACCOUNT), Options(bucket=world.bucket), **parts)
    return Role(f"arn:aws:iam::{ACCOUNT}:role/pipeline", [*backend, *own])


def test_it_allows_a_whole_run_and_expect(world, iam, pipeline):
    key = world.tracking(things := unprobeable(2), KEY)
    plan = json.dumps(plan_for(things, vm0=["delete", "create"]))
    started = {"type": "apply_start", "hook": {"resource": {"addr": ADDRESS}, "action": "create"}}

    with iam.acting_as(pipeline):
        to = Connection(Backend(Address(world.bucket, KEY), "default", {}), None)
        guarding = Guarding(to, None, in_background(plan.encode), refreshed=True)
        guarding.check_creates()
        recording = Recording(guarding, locks=True, own_plan=True)
        recording.open(Log(io.BytesIO(json.dumps(started).encode() + b"\n")))
        finish(guarding, recording, 1, state(things, 6))
        run("expect", key.address, "-", typing=plan)
        assert "Withdrew" in run("withdraw", key.address).stdout

    assert iam.denied == []
    assert [alert["rule"] for alert in world.serve()] == ["upload-failed"]


def test_it_allows_no_other_write_to_the_ledger(world, iam, pipeline):
    key = world.tracking(unprobeable(2), KEY)
    key.run(state([], 6))
    run("allow", f"s3://{world.bucket}", "--yes")
    key.look()
    world.sweep()
    partitions = {item["pk"]["S"] for item in world.ledger()} | {"open", "outbox", "incidents"}
    assert {f"key#{KEY}", "prefixes", "bucket"} < partitions

    def allows(action, partition):
        need = Need(
            f"dynamodb:{action}",
            table_arn(world.settings.ledger_table),
            (("dynamodb:LeadingKeys", partition),),
        )
        return iam.allows(pipeline, need)

    for action in ("PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem"):
        allowed = {each for each in (*partitions, "journals", f"pipeline#{KEY}") if allows(action, each)}
        assert allowed == ({"journals", f"pipeline#{KEY}"} if action == "PutItem" else set())
