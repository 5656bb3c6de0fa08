"""Outputs that a destroy left behind, beside outputs that someone still wants."""

import pytest

from tests.support.commands import backtest, outcomes, verdicts
from tests.support.world import FOREIGN, state, vm

ENDINGS = {
    "deleted": lambda key: key.delete(),
    "zero bytes": lambda key: key.copy_over(b""),
    "an empty push": lambda key: key.run(state([], 1, FOREIGN), operation="state-push"),
    "an apply": lambda key: key.run(state([vm("new", "new")], 99)),
}


def destroyed(world, *outputs):
    """A key with a version for each of these sets of outputs, the first of which is the destroy's."""
    roles, key = world.roles("app"), world.key()
    key.run(state(roles, 5, url="u", zone="a"))
    world.destroy(roles)
    for serial, each in enumerate(outputs, 6):
        key.run(state([], serial, **each))
    assert [alert["severity"] for alert in key.look()] == ["info"]
    return key


@pytest.mark.parametrize("ending", ENDINGS.values(), ids=ENDINGS)
@pytest.mark.parametrize(
    "outputs", [[{"url": "u"}], [{"url": "u", "zone": ""}, *[{"url": "u"}] * 12]], ids=["at once", "later"]
)
def test_what_a_destroy_left_behind_may_go(world, outputs, ending):
    key = destroyed(world, *outputs)
    ending(key)
    assert (key.look(), verdicts(key)[0]) == ([], "ok")
    assert "lost" not in [verdict for _, verdict, _ in outcomes(backtest(world))]


@pytest.mark.parametrize(
    "outputs",
    [
        [{}, {"url": "u"}],
        [{"url": "u"}, {"url": "v"}],
        [{"url": "u"}, {"url": "u", "new": "n"}],
        [{"new": "n"}],
    ],
    ids=["written again", "changed", "added", "added by the same apply"],
)
def test_outputs_that_were_written_since_are_lost(world, outputs):
    key = destroyed(world, *outputs)
    key.delete()
    assert [(alert["rule"], alert["severity"]) for alert in key.look()] == [("values-lost", "warning")]


def test_a_state_that_only_ever_had_outputs_loses_them(world):
    key = world.key()
    key.run(state([], 1, url="u"))
    key.run(state([], 2, url="u"))
    key.delete()
    assert [alert["rule"] for alert in key.look()] == ["values-lost"]
