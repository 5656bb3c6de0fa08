import json

import pytest

from tests.support.cli import run
from tests.support.world import encrypted, state, thing, unprobeable
from tfstate_guard.errors import UserError
from tfstate_guard.state.read import read_state
from tfstate_guard_cli.common.resource_addresses import as_meant, resolve
from tfstate_guard_cli.common.times import seconds_in


def allow(*arguments, status=0):
    return run("allow", *arguments, status=status, typing="y\n")


def objects():
    keys = ["blue", "80", "a.b", "${x}", "a]b"]
    things = [thing("aws_subnet", "private", {"id": f"s{n}"}, index_key=key) for n, key in enumerate(keys)]
    things += [thing("aws_eip", "nat", {"id": "e"}, index_key=0), thing("aws_vpc", "main", {"id": "v"})]
    document = json.loads(state(things, 1))
    document["resources"][-1]["module"] = 'module.net["eu"].module.core'
    return read_state(json.dumps(document).encode()).objects


def test_any_change_stands_until_it_expires(world):
    key = world.tracking(unprobeable(2))
    said = json.loads(allow(key.address, "--for", "10m", "--json").stdout)
    (intent,) = world.deployment.ledger.declarations.of(key.name, 0)
    assert said["who"] == intent.who == world.aws("sts").get_caller_identity()["Arn"]
    key.delete()
    assert key.look() == []

    key.run(state(unprobeable(2), 1))
    world.later(600)
    key.delete()
    assert [alert["action"] for alert in key.look()] == ["restored"]


def test_only_the_named_addresses_may_leave(world):
    roles = world.roles("app", "app2", "db")
    key = world.tracking(roles)
    allow(key.address, "aws_iam_role.app")
    key.run(state(roles[1:], 6))
    assert key.look() == []
    key.run(state(roles[2:], 7))
    assert [alert["verdict"] for alert in key.look()] == ["orphaned"]


@pytest.mark.parametrize(("rest", "restored"), [("/old/", 2), ("/old*", 1), ("/old/*", 2), ("", 0)])
def test_a_prefix_covers_the_keys_under_it(world, rest, restored):
    keys = [world.tracking(unprobeable(1), name) for name in ("old/a", "older", "prod")]
    assert json.loads(allow(f"s3://{world.bucket}{rest}", "--json").stdout)["prefix"] is True
    for key in keys:
        key.delete()
    assert [bool(key.look()) for key in keys] == [False] * (3 - restored) + [True] * restored


def test_mistakes_and_a_dry_run_record_nothing(world):
    key, hidden = world.key(), world.key("hidden.tfstate")
    key.run(state(unprobeable(2), 5))
    hidden.run(encrypted(900, 5))
    bucket = f"s3://{world.bucket}"
    for arguments, words in [
        ([f"{bucket}/prod/teraform.tfstate"], f"Did you mean {key.address}?"),
        ([f"{bucket}/prod"], f"write {bucket}/prod/"),
        ([f"{bucket}/prd/"], f"Did you mean {bucket}/prod/?"),
        ([f"{bucket}/*/terraform.tfstate"], "only at the end"),
        ([f"{key.address}?versionId=1"], "not one version"),
        ([key.address, "google_compute_instanse.vm1"], "Did you mean 'google_compute_instance.vm1'?"),
        ([hidden.address, "aws_vpc.main"], "it is encrypted"),
        (["s3://no-such-bucket/a"], "doesn't exist"),
    ]:
        assert words in allow(*arguments, status=2).stderr
    assert "even a delete" in allow(key.address, "--dry-run").stderr
    assert world.ledger() == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("aws_subnet.private", "aws_subnet.private"),
        ("aws_subnet.private[*]", "aws_subnet.private"),
        ("aws_subnet.private[blue]", 'aws_subnet.private["blue"]'),
        ("aws_subnet.private['blue']", 'aws_subnet.private["blue"]'),
        ('aws_subnet.private[\\"blue\\"]', 'aws_subnet.private["blue"]'),
        ("'aws_subnet.private[blue]'", 'aws_subnet.private["blue"]'),  # cmd.exe keeps single quotes.
        ("aws_subnet.private[80]", 'aws_subnet.private["80"]'),
        ("aws_subnet.private[a.b]", 'aws_subnet.private["a.b"]'),
        ('aws_subnet.private["$${x}"]', 'aws_subnet.private["${x}"]'),
        ('aws_subnet.private["a]b"]', 'aws_subnet.private["a]b"]'),
        ("aws_eip.nat[0]", "aws_eip.nat[0]"),
        ("module.net", "module.net"),
        ("module.net[eu].module.core", 'module.net["eu"].module.core'),
    ],
)
def test_addresses_as_people_type_them(typed, meant):
    assert resolve([as_meant(typed)], objects()) == [meant]


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("module", "not the address"),
        ("1h", "not the address"),
        ("data.aws_ami.base", "data source"),
        ("aws_subnet.private[blu]", """Did you mean 'aws_subnet.private["blue"]'?"""),
        ("aws_subnet.priv", "Did you mean 'aws_subnet.private'?"),
        ("aws_vpc.main", "nothing at aws_vpc.main"),
    ],
)
def test_an_address_that_stands_for_nothing_is_refused(typed, words):
    with pytest.raises(UserError) as refusal:
        resolve([as_meant(typed)], objects())
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        ("45s", 45),
        ("90 min", 5400),
        ("1h30m", 5400),
        ("1.5H", 5400),
        (" 2 hours 5 minutes", 7500),
        ("1w", 604800),
    ],
)
def test_durations_as_people_type_them(typed, seconds):
    assert seconds_in(typed) == seconds


@pytest.mark.parametrize(
    "typed", ["", "30", "h", "-1h", "1h30", "1 month", "1,5h", "0m", "8d", "9" * 400 + "d"]
)
def test_an_unclear_or_excessive_duration_is_refused(typed):
    with pytest.raises(UserError, match=r"such as 30m|to 7 days"):
        seconds_in(typed)
