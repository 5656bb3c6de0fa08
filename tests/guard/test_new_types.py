"""Objects that come back under a new type, through the guard and the commands."""

import pytest

from tests.support.audits import statuses
from tests.support.cli import data
from tests.support.commands import addresses, backtest, outcomes, restore
from tests.support.world import FOREIGN, state, thing, vm

BASE, ZONE = vm("base", "base"), "543e33c48b3c23d3b3ef151358533bc2"
IDS = {"www": "aa958db7345246cd945699ff77e47e90", "api": "f0508ae80a61c1754e146cd18efb4add"}
OLD, NEW = (
    [thing(kind, name, {"id": id, "zone_id": ZONE}) for name, id in IDS.items()]
    for kind in ("cloudflare_record", "cloudflare_dns_record")
)
PARENT = thing("cloudflare_zone", "main", {"id": ZONE})
CHILD = thing("cloudflare_total_tls", "main", {"id": ZONE, "zone_id": ZONE})


def forgotten(world, things):
    key = world.tracking(things)
    key.run(state([], 6), operation="state-rm")
    assert [alert["verdict"] for alert in key.look()] == ["forgotten"]
    return key


def returning(key, *words):
    return addresses(restore(key.address, *words, "--dry-run")["comes_back"])


def test_an_import_under_the_new_type_ends_the_incident_and_nothing_goes_back(world):
    key = forgotten(world, OLD)
    key.run(state(NEW[:1], 7))
    assert (key.look(), world.endings()) == ([], [])
    assert returning(key, "--last-good", "--missing") == ["cloudflare_record.api"]
    key.run(state(NEW, 8))
    assert (key.look(), len(world.endings())) == ([], 1)
    first = f"--version={key.written[0]}"
    for words in (["--last-good"], [first, "--missing"], [first, "--only=cloudflare_record.www"]):
        assert returning(key, *words) == []
    assert statuses(key) == {}


def test_a_child_that_arrives_ends_nothing_and_its_parent_goes_back(world):
    key = forgotten(world, [PARENT])
    key.run(state([CHILD], 7))
    assert (key.look(), world.endings()) == ([], [])
    assert returning(key, "--last-good", "--missing") == ["cloudflare_zone.main"]


@pytest.mark.parametrize("steps", [[NEW], [[], NEW], [OLD + NEW, NEW]], ids=["at once", "after", "before"])
def test_a_change_of_type_within_a_run_is_no_loss(world, steps):
    key = world.tracking(OLD)
    key.run(*(state(things, serial) for serial, things in enumerate(steps, 6)))
    assert (key.look(), outcomes(backtest(world))) == ([], [])
    versions = [f"{key.address}?versionId={key.written[n]}" for n in (0, -1)]
    assert data("diff", *versions)["departed"] == []


def test_of_two_losses_under_two_types_only_the_later_goes_back(world):
    key = forgotten(world, OLD)
    key.run(state(NEW, 7))
    key.run(state([], 8), operation="state-rm")
    assert returning(key, "--last-good", "--missing") == [f"cloudflare_dns_record.{name}" for name in IDS]


def test_what_was_destroyed_under_its_new_type_stays_out(world):
    key = world.tracking([BASE, *OLD])
    key.run(state([BASE], 6), operation="state-rm")
    key.run(state([BASE, *NEW], 7))
    key.run(state([BASE], 8))
    key.run(state([], 9), operation="state-rm")
    assert returning(key, "--last-good", "--missing") == ["google_compute_instance.base"]


def test_what_may_be_tracked_under_a_new_type_stays_lost_and_out(world):
    old, new = (thing(kind, "a", {"id": "analyst"}) for kind in ("snowflake_role", "snowflake_account_role"))
    key = forgotten(world, [old])
    key.run(state([new], 7))
    assert (key.look(), world.endings()) == ([], [])
    result = restore(key.address, "--last-good", "--only=snowflake_role.a", status=1)
    assert [each["reason"] for each in result["left_out"]] == ["snowflake_account_role.a has its id"]
    assert key.ids() == ["analyst"]


def test_a_repair_leaves_out_what_a_later_version_has_under_a_new_type(world):
    key, extra = world.tracking([BASE]), vm("extra", "extra")
    key.run(state([BASE, *OLD], 6))
    key.save(state([BASE, extra], 6))
    world.later(2)
    key.run(state([BASE, extra, NEW[0]], 7))
    assert [alert["action"] for alert in key.look()] == ["repaired"]
    assert key.ids() == sorted(["base", "extra", *IDS.values()])


@pytest.fixture(params=[0, 4], ids=["read", "indexed"])
def other(world, request):
    """A second state, alone or among enough for the index to be asked."""
    for number in range(request.param):
        world.tracking([vm("vm", f"vm-{number}")], f"idle/{number}.tfstate")
    return world.key("dns/terraform.tfstate")


@pytest.mark.parametrize(("old", "new", "verdict"), [(OLD, NEW, "moved"), ([PARENT], [CHILD], "unverified")])
def test_another_state_that_has_them_first(world, other, old, new, verdict):
    key = world.tracking(old)
    other.run(state(new, 1, FOREIGN))
    assert other.look() == []
    key.run(state([], 6))
    assert [alert["verdict"] for alert in key.look()] == [verdict]
    assert {name for _, name, _ in outcomes(backtest(world))} <= {verdict}
    assert set(statuses(key).values()) == {"moved" if verdict == "moved" else "unknown"}


def test_another_state_that_has_them_days_later(world, other):
    key = forgotten(world, OLD)
    world.later(3 * 24 * 3600)
    other.run(state(NEW, 1, FOREIGN))
    other.look()
    world.sweep()
    assert len(world.endings()) == 1
    assert returning(key, "--last-good", "--missing") == []
