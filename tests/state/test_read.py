import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import PROVIDER, SECRET, encrypted, instance, resource, state
from tfstate_guard.state.model import Absent, Encrypted, NotAState, State, StateObject, Unreadable
from tfstate_guard.state.read import read_details, read_state

VPC = resource("aws_vpc", "main", instance("vpc-1"))


def objects(*resources):
    return read_state(state(*resources)).objects


def legacy(version, resources, path=("root",)):
    return json.dumps(
        {"version": version, "serial": 8, "modules": [{"path": path, "resources": resources}]}
    ).encode()


def test_a_state_gives_its_header_and_objects():
    arn = "arn:aws:ec2:us-east-1:123456789012:vpc/vpc-1"
    found = read_state(state(resource("aws_vpc", "main", instance("vpc-1", arn))))
    assert (found.format, found.serial, found.lineage, found.empty) == (4, 3, "lineage-1", False)
    assert found.objects == [StateObject("aws_vpc.main", None, "aws_vpc", "vpc-1", arn, PROVIDER, False, 0)]


@pytest.mark.parametrize(
    ("module", "key", "address"),
    [
        (None, 0, "aws_vpc.main[0]"),
        (None, "0", 'aws_vpc.main["0"]'),
        (None, "", 'aws_vpc.main[""]'),
        (None, 'a.b["ü"]', 'aws_vpc.main["a.b[\\"ü\\"]"]'),
        ('module.a["x"].module.b', None, 'module.a["x"].module.b.aws_vpc.main'),
    ],
)
def test_addresses_are_spelled_as_terraform_spells_them(module, key, address):
    [found] = objects(resource("aws_vpc", "main", instance("vpc-1", index_key=key), module=module))
    assert found.address == address


def test_tainted_and_deposed_objects_count():
    found = objects(
        resource("aws_vpc", "a", instance("new", status="tainted"), instance("old", deposed="64285bc8"))
    )
    assert [(o.id, o.tainted, o.deposed) for o in found] == [("new", True, None), ("old", False, "64285bc8")]


def test_data_sources_and_resources_without_instances_do_not_count():
    assert objects(resource("aws_vpc", "a", instance("vpc-1"), mode="data"), resource("aws_vpc", "b")) == []


@pytest.mark.parametrize(
    ("written", "read"), [("none", None), ("-", None), ("", None), (None, None), ({"a": 1}, None), (42, "42")]
)
def test_a_placeholder_is_no_id(written, read):
    assert objects(resource("x_y", "a", instance(written, "not-an-arn")))[0].id == read


def test_flat_attributes_give_identifiers_too():
    assert objects(resource("aws_vpc", "a", {"attributes_flat": {"id": "vpc-1"}}))[0].id == "vpc-1"


@pytest.mark.parametrize(
    "kind", ["random_string", "tls_private_key", "null_resource", "terraform_data", "local_file"]
)
def test_a_state_only_id_is_never_shown(kind):
    [found] = objects(resource(kind, "a", instance(SECRET)))
    assert (found.remote, found.shown_id) == (False, None)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_old_formats(version):
    resources = {
        "aws_vpc.a.1": {"type": "aws_vpc", "primary": {"id": "1", "tainted": True}, "deposed": [{"id": "2"}]},
        "aws_vpc.b": {"type": "aws_vpc", "primary": None, "deposed": [{"id": "3"}]},
        "data.aws_vpc.c": {"type": "aws_vpc", "primary": {"id": "4"}},
    }
    found = read_state(legacy(version, resources, ["root", "x", "y"]))
    assert (found.format, found.serial, found.lineage) == (version, 8, None)
    assert [(o.address, o.deposed, o.id, o.tainted) for o in found.objects] == [
        ("module.x.module.y.aws_vpc.a[1]", None, "1", True),
        ("module.x.module.y.aws_vpc.a[1]", "00000001", "2", False),
        ("module.x.module.y.aws_vpc.b", "00000001", "3", False),
    ]


def test_format_1_lists_tainted_objects_apart():
    found = read_state(legacy(1, {"aws_vpc.a": {"type": "aws_vpc", "tainted": [{"id": "1"}, {"id": "2"}]}}))
    assert [(o.id, o.tainted) for o in found.objects] == [("1", True), ("2", True)]


def test_details_line_up_with_objects():
    found = read_state(
        state(
            resource("aws_vpc", "skipped", instance("vpc-0"), mode="data"),
            resource("aws_vpc", "a", instance("vpc-1", identity={"region": "eu-west-1"})),
            resource("aws_vpc", "b", {"attributes_flat": {"id": "vpc-2"}}),
        )
    )
    details = [read_details(found)[o.position] for o in found.objects]
    assert [json.loads(bytes(d.attributes))["id"] for d in details] == ["vpc-1", "vpc-2"]
    assert [json.loads(bytes(d.identity)) for d in details] == [{"region": "eu-west-1"}, None]


def test_details_of_an_old_format():
    resources = {
        "a.b": {"type": "a", "primary": {"id": "1", "attributes": {"k": "v"}}, "deposed": [{"id": "2"}]}
    }
    details = read_details(read_state(legacy(3, resources)))
    assert [json.loads(bytes(d.attributes)) for d in details] == [{"k": "v"}, None]


def test_an_encrypted_state_shows_its_lineage_serial_and_size():
    assert read_state(encrypted(2000)) == Encrypted("lineage-1", 3, 2000)
    assert [read_state(encrypted(size)).empty for size in (240, 520)] == [True, False]


def test_zero_bytes_are_no_state_yet():
    assert read_state(b"") is Absent.ZERO_BYTES


@pytest.mark.parametrize(
    "data", [state(VPC).replace(b"\n", b"\r\n"), state(VPC, outputs=None, check_results=None, unheard_of=[1])]
)
def test_harmless_differences_change_nothing(data):
    assert read_state(data).objects == objects(VPC)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (state(VPC)[:-20], "not valid JSON"),
        (state(VPC) + b"}", "not valid JSON"),
        (b" \n", "it is blank"),
        (f"password = {SECRET}".encode(), "not valid JSON"),
        (b"PK\x03\x04\xff" + SECRET.encode(), "not valid JSON"),
        (state(VPC).decode().encode("utf-8-sig"), "byte order mark"),
        (state(VPC).decode().encode("utf-16"), "UTF-16"),
        (json.dumps([SECRET]).encode(), "not laid out as a state"),
        (state(VPC, serial=SECRET), "$.serial"),
        (state(VPC, serial=-1), "$.serial"),
        (state(VPC, version=SECRET), "$.version"),
        (state(SECRET), "$.resources[0]"),
        (legacy(3, {SECRET: SECRET}), "$.modules[0].resources"),
        (json.dumps({"password": SECRET}).encode(), "no state format"),
        (b'{"format_version": "1.0", "values": {}}', "terraform state pull"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_terraform_refuses_is_no_state_and_the_cause_holds_no_secret(data, cause):
    found = read_state(data)
    assert isinstance(found, NotAState)
    assert cause in found.cause
    assert SECRET not in found.cause


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (state(VPC, version=5), "format, 5, is newer"),
        (state(version=5, resources={"laid": "out anew"}), "format, 5, is newer"),
        (state(version=5, serial="a-b", lineage={}), "format, 5, is newer"),
        (state(resource("a_b", "c", mode="novel")), "mode"),
        (state(resource("a_b", "c", {"attributes": [SECRET]})), "attributes"),
        (state(resource("a_b", "c", None)), "null"),
        (state(VPC).replace(b'"vpc-1"', b"1e999"), "out of range"),
        (state(VPC).replace(b"vpc-1", b"\xff"), "Unicode"),
        (state(VPC).replace(b"vpc-1", b"\\ud800"), "Unicode"),
        (state(VPC).replace(b'"vpc-1"', b"[" * 200_000 + b"]" * 200_000), "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_terraform_may_accept_is_never_called_corrupt(data, cause):
    found = read_state(data)
    assert isinstance(found, Unreadable)
    assert cause in found.cause
    assert SECRET not in found.cause


def test_a_state_cut_anywhere_is_no_state():
    data = state(VPC)
    assert {type(read_state(data[:end])) for end in range(1, len(data))} == {NotAState}


@given(st.integers(0, len(state(VPC))), st.integers(0, 20), st.binary(max_size=8))
def test_damage_never_raises_or_leaks(start, cut, noise):
    data = state(VPC)
    found = read_state(data[:start] + noise + data[start + cut :])
    assert SECRET not in repr(found)
    if isinstance(found, State):
        assert len(read_details(found)) == len(found.objects)
