"""A command and a guard that don't fit say which to upgrade."""

import json

import msgspec
import pytest

from tests.support.cli import data, refusal
from tests.support.world import state
from tfstate_guard.settings import SETTINGS_FORMAT, parameter_name


def deployed_by_another_release(world, **marks):
    settings = msgspec.to_builtins(world.settings)
    stored = json.dumps({name: settings[name] for name in settings.keys() - {"format"}} | marks)
    world.aws("ssm").put_parameter(
        Name=parameter_name(world.bucket), Type="String", Value=stored, Overwrite=True
    )


@pytest.fixture
def held(world):
    key = world.tracking(world.roles("app"))
    key.run(state([], 6))
    key.look()
    return key


@pytest.mark.parametrize("words", [["status"], ["undo", "--yes"], ["release", "--yes"], ["allow", "--yes"]])
@pytest.mark.parametrize(
    ("marks", "advice"),
    [({"format": SETTINGS_FORMAT + 1, "mode": 7}, "Upgrade tfstate-guard here"), ({}, "deploying it again")],
    ids=["newer", "first release"],
)
def test_a_command_that_does_not_fit_changes_nothing(world, held, words, marks, advice):
    deployed_by_another_release(world, **marks)
    before = held.head(), held.locks(), world.ledger()
    assert advice in refusal(*words, held.address)
    assert (held.head(), held.locks(), world.ledger()) == before


@pytest.mark.parametrize("marks", [{"journals": True}, {"format": SETTINGS_FORMAT}], ids=["second", "this"])
def test_a_guard_that_fits_is_used(world, held, marks):
    deployed_by_another_release(world, **marks)
    assert [alert["key"] for alert in data("status", held.address)["open"]] == [held.name]
