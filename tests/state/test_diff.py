"""Identity, and the diff that rests on it."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfstate_guard.state.diff import Diff, diff
from tfstate_guard.state.identity import AccountRegion, place_in, same_object, surely_one_object
from tfstate_guard.state.model import StateObject

HERE = "arn:aws:logs:us-east-1:111111111111:log-group:app"
OTHER_ACCOUNT = "arn:aws:logs:us-east-1:222222222222:log-group:app"
OTHER_REGION = "arn:aws:logs:eu-west-1:111111111111:log-group:app"
NOWHERE = "arn:aws:s3:::app"


def thing(address="a", id=None, arn=None, *, kind="aws_thing", deposed=None, provider="aws", tainted=False):
    return StateObject(address, deposed, kind, id, arn, provider, tainted, 0)


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        pytest.param(thing("a", "1"), thing("b", "1"), True, id="renamed"),
        pytest.param(thing("a", "1"), thing("a", "2"), False, id="replaced"),
        pytest.param(thing("a", "1"), thing("a", "1", kind="other"), False, id="another type"),
        pytest.param(thing("a", "1"), thing("a", "1", provider="tofu"), True, id="another provider"),
        pytest.param(thing("a", "1", HERE), thing("b", "2", HERE), True, id="an upgrade changed the id"),
        pytest.param(thing("a", "1"), thing("a", "1", HERE), True, id="an upgrade added the ARN"),
        pytest.param(thing("a", "1", HERE), thing("a", "1", f"{HERE}:*"), True, id="the ARN was respelled"),
        pytest.param(thing("a", "1", HERE), thing("a", "1", OTHER_ACCOUNT), False, id="another account"),
        pytest.param(thing("a", "1", HERE), thing("a", "1", OTHER_REGION), False, id="another region"),
        pytest.param(thing("a", "1", HERE), thing("a", "1", NOWHERE), True, id="an ARN names no place"),
        pytest.param(thing("a"), thing("a"), True, id="no id, same address"),
        pytest.param(thing("a"), thing("b"), False, id="no id, another address"),
        pytest.param(thing("a", "1"), thing("a"), True, id="an upgrade dropped the id"),
        pytest.param(thing("a", None, HERE), thing("a", None, OTHER_REGION), False, id="no id, another ARN"),
    ],
)
def test_same_object(old, new, same):
    assert same_object(old, new) is same
    assert same_object(new, old) is same
    assert len(diff([old], [new]).departed) == (0 if same else 1)


@pytest.mark.parametrize(
    ("arn", "place"),
    [
        (HERE, AccountRegion("111111111111", "us-east-1")),
        (NOWHERE, AccountRegion()),
        ("arn:", AccountRegion()),
        (None, AccountRegion()),
    ],
)
def test_the_place_in_an_arn(arn, place):
    assert place_in(arn) == place


def test_two_objects_that_swap_addresses_both_moved():
    old, new = [thing("a", "1"), thing("b", "2")], [thing("a", "2"), thing("b", "1")]
    assert diff(old, new) == Diff([], [], [(old[0], new[1]), (old[1], new[0])])


def test_being_deposed_or_tainted_is_no_departure_and_no_move():
    new = [thing("a", "2"), thing("a", "1", deposed="0a", tainted=True)]
    assert diff([thing("a", "1")], new) == Diff([], [new[0]], [])


@pytest.mark.parametrize("ids", [("1", "2"), ("1", "1"), (None, None)])
def test_a_dropped_deposed_object_departs(ids):
    current, deposed = thing("a", ids[0]), thing("a", ids[1], deposed="0a")
    assert diff([deposed, current], [current]) == Diff([deposed], [], [])


def test_of_twins_the_one_that_left_its_address_departs():
    twins = [thing(address, "1") for address in "abc"]
    assert diff(twins, [twins[0], twins[2]]) == Diff([twins[1]], [], [])


def test_moved_namesakes_pair_within_their_region():
    old = [thing("a", "app", HERE), thing("b", "app", OTHER_REGION)]
    new = [thing("c", "app", f"{OTHER_REGION}:*")]
    assert diff(old, new) == Diff([old[0]], [], [(old[1], new[0])])


def test_a_candidate_that_does_not_fit_hides_no_other():
    new = [thing("a", None, f"{NOWHERE}2", deposed="0a"), thing("a", deposed="0b")]
    assert diff([thing("a", None, NOWHERE)], new) == Diff([], [new[0]], [])


def test_thousands_of_twins_move():
    old, new = (
        [thing(f"{name}[{n}]", "1") for n in range(count)] for name, count in (("a", 20_000), ("b", 19_999))
    )
    found = diff(old, new)
    assert (len(found.departed), len(found.arrived), len(found.moved)) == (1, 0, 19_999)


def states(ids, arns):
    things = st.builds(
        thing,
        st.sampled_from("abcdef"),
        st.sampled_from(ids),
        st.sampled_from(arns),
        kind=st.sampled_from(["x", "y"]),
        deposed=st.sampled_from([None, None, "0a", "0b"]),
    )
    return st.lists(things, max_size=14, unique_by=lambda o: (o.address, o.deposed))


any_state = states([None, "1", "2"], [None, HERE, f"{HERE}:*", OTHER_ACCOUNT, OTHER_REGION, NOWHERE])
state_with_ids = states(["1", "2", "3"], [None])


@given(any_state, any_state)
def test_counts_add_up_and_nothing_that_stayed_is_reported(old, new):
    found = diff(old, new)
    twins = [was for was in old if any(surely_one_object(was, now) for now in new)]
    assert 0 <= (len(old) - len(found.departed)) - (len(new) - len(found.arrived)) <= len(twins)
    assert not set(twins) & set(found.departed)
    assert not any(same_object(was, now) for was in found.departed for now in found.arrived)
    assert all(same_object(was, now) and was.address != now.address for was, now in found.moved)


@given(state_with_ids, state_with_ids)
def test_twins_are_counted_not_merged(old, new):
    def tally(objects):
        return Counter((o.type, o.id) for o in objects)

    found = diff(old, new)
    assert tally(found.departed) == tally(old) - tally(new)
    assert tally(found.arrived) == tally(new) - tally(old)


@given(any_state, st.data())
def test_exactly_what_was_removed_departs_whatever_the_order(old, data):
    kept = data.draw(st.permutations(old))[: data.draw(st.integers(0, len(old)))]
    lost = [o for o in old if o not in kept and not any(surely_one_object(o, twin) for twin in kept)]
    assert diff(old, kept) == Diff(lost, [], [])
