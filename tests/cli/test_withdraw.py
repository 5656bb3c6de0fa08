from tests.support.cli import data, run
from tests.support.plans import expect, plan_for
from tests.support.world import state, unprobeable


def test_a_withdrawn_plan_binds_no_later_apply(world):
    key = world.tracking(things := unprobeable(3))
    expect(key.address, plan_for(things))
    assert any(item["pk"]["S"].startswith("pipeline#") for item in world.ledger())

    assert "Would withdraw the plan" in run("withdraw", key.address, "--dry-run").stdout
    assert [each["kind"] for each in data("withdraw", key.address)["withdrawn"]] == ["plan"]
    assert data("withdraw", key.address)["withdrawn"] == []
    world.later(2)
    key.run(state(things[1:], 6))

    assert [alert["action"] for alert in key.look()] == ["none"]


def test_what_was_covered_stays_covered(world):
    early, late = world.tracking(unprobeable(2), "old/a"), world.tracking(unprobeable(2, "b"), "old/b")
    prefix = f"s3://{world.bucket}/old/"
    run("allow", prefix, "--yes")
    early.delete()

    assert f"An allowance covers it, for {prefix}*" in run("withdraw", late.address).stdout
    assert "Withdrew the allowance" in run("withdraw", prefix).stdout
    world.later(2)
    late.delete()

    assert early.look() == []
    assert [alert["action"] for alert in late.look()] == ["restored"]
