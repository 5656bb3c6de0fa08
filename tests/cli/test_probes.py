from tests.support.cli import data, run


def test_it_lists_each_type_once_with_how_it_is_known():
    listed = data("probes")
    assert {"type": "aws_vpc", "how": "probed"} in listed
    assert {"type": "aws_default_vpc", "how": "kept"} in listed
    assert {entry["how"] for entry in listed} == {"probed", "parent", "kept"}
    assert len({entry["type"] for entry in listed}) == len(listed) >= 200

    lines = run("probes").stdout.splitlines()
    assert [line.split() for line in lines] == [[entry["how"], entry["type"]] for entry in listed]
