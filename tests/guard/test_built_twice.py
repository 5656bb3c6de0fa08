"""A computed key changes, and an apply builds the whole stack again under the new one."""

import pytest

from tests.support.cli import follow
from tests.support.world import FOREIGN, state, thing


def stack(number, name="app", account="123456789012", region="us-east-1", **tags):
    def made(kind, short, id, **attributes):
        arn = f"arn:aws:ec2:{region}:{account}:{short}/{id}"
        return thing(kind, "main", {"id": id, "arn": arn, **attributes})

    return [
        made("aws_vpc", "vpc", f"vpc-{number:017x}", tags={"Name": name, **tags}),
        made("aws_subnet", "subnet", f"subnet-{number:017x}", tags={"Name": f"{name}-a", **tags}),
        made(
            "aws_security_group",
            "security-group",
            f"sg-{number:017x}",
            name=f"{name}-{number}",
            name_prefix=name,
        ),
    ]


@pytest.fixture
def original(world):
    key = world.tracking(stack(1), "app/terraform.tfstate")
    world.sweep()
    world.later(3600)
    return key


@pytest.mark.parametrize("snapshots", [[3], [0, 3], [1, 3]])
def test_it_warns_once_and_names_the_original(world, original, snapshots):
    copy = world.key("live/app/terraform.tfstate")

    copy.run(*(state(stack(2)[:count], serial, FOREIGN) for serial, count in enumerate(snapshots, 1)))
    (alert,) = copy.look()

    assert (alert["severity"], alert["open"], copy.guard_writes()) == ("warning", True, [])
    assert {(f["kind"], f["tracked_by"]) for f in alert["findings"]} == {("twin", original.name)}
    assert sorted(f["id"] for f in alert["findings"]) == original.ids()
    assert "aws_vpc.main" in follow(alert).stdout


def test_it_ends_when_the_copy_is_destroyed(world, original):
    copy = world.key("live/app/terraform.tfstate")
    copy.run(state(stack(2), 1, FOREIGN))
    (alert,) = copy.look()

    copy.run(state([], 2, FOREIGN))
    copy.look()

    assert [ending["id"] for ending in world.endings()] == [alert["id"]]


@pytest.mark.parametrize(
    "second",
    [
        stack(2, "staging"),
        stack(2, Environment="staging"),
        stack(2, account="222222222222"),
        stack(2, region="eu-west-1"),
        stack(1),
    ],
    ids=["other names", "another tag", "another account", "another region", "the same objects"],
)
def test_a_second_environment_is_quiet(world, original, second):
    key = world.key("staging/terraform.tfstate")

    key.run(state(second, 1, FOREIGN))

    assert key.look() == []


@pytest.mark.parametrize(
    ("name", "warns"), [("main", False), ("main-2", False), ("web", False), ("billing-web", True)]
)
def test_a_name_that_any_environment_could_have_shows_nothing(world, name, warns):
    def unnamed(number):
        *network, group = stack(number, "main")
        group["instance"]["attributes"] |= {"name": name, "name_prefix": ""}
        for each in network:
            del each["instance"]["attributes"]["tags"]
        return [*network, group]

    world.tracking(unnamed(1), "app/terraform.tfstate")
    world.sweep()
    second = world.key("staging/terraform.tfstate")

    second.run(state(unnamed(2), 1, FOREIGN))

    assert bool(second.look()) is warns


def test_an_ordinary_write_looks_for_no_twin(world, original):
    world.calls.clear()

    original.run(state(stack(1), 6))

    assert original.look() == []
    assert not [params for name, params in world.calls if name == "Query" and "index#term" in str(params)]
