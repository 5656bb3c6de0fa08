import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import encrypted, resource, state
from tfstate_guard.state.header import StateHeader, glimpse, with_serial

ZONE = resource("dns_zone", "a", {"attributes": {"serial": 99, "note": '"serial": 98'}})


@pytest.mark.parametrize(
    ("data", "seen"),
    [
        (state(ZONE), StateHeader(3, "lineage-1")),
        (state(ZONE)[:120], StateHeader(3, "lineage-1")),
        (encrypted(), StateHeader(3, "lineage-1")),
        (b'{"version": 1, "serial": 0}', StateHeader(0, None)),
        (b'{"serial": null, "lineage": ""}', StateHeader(None, None)),
        (b"\xff\x00", StateHeader(None, None)),
    ],
)
def test_a_glimpse_needs_only_the_first_bytes(data, seen):
    assert glimpse(data) == seen


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_only_the_serials_digits_change(newline):
    old, new = (state(ZONE, serial=serial).replace(b"\n", newline) for serial in (3, 1000))
    assert b"".join(with_serial(old, 1000)) == new


@given(
    order=st.permutations(["version", "serial", "resources", "outputs"]),
    old=st.sampled_from([3, 99, None, "missing"]),
    new=st.sampled_from([0, 3, 99, 2**63]),
)
def test_an_attribute_called_serial_is_left_alone_wherever_it_stands(order, old, new):
    fields = {"version": 4, "serial": old, "resources": [ZONE], "outputs": {"a": {"value": {"serial": 7}}}}
    data = json.dumps({name: fields[name] for name in order if fields[name] != "missing"}).encode()
    assert json.loads(b"".join(with_serial(data, new))) == {**json.loads(data), "serial": new}
