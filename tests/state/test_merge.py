import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.world import state, thing
from tfstate_guard.state.diff import diff
from tfstate_guard.state.import_blocks import ImportBlocks
from tfstate_guard.state.merge import fitting, merge
from tfstate_guard.state.model import StateObject
from tfstate_guard.state.read import read_state

slots = st.tuples(
    st.sampled_from("ab"), st.sampled_from([None, 0, 1, "0"]), st.sampled_from([None, "5c1e77a0"])
)
states = st.dictionaries(slots, st.integers(0, 1))


def built(ids, serial):
    things = [
        thing(
            "x_y",
            name,
            {"id": f"{name}{index!r}{deposed}{n}"},
            index_key=index,
            deposed=deposed,
            private=str(n),
        )
        for (name, index, deposed), n in ids.items()
    ]
    return read_state(state(things, serial))


def instances(data):
    return sorted(json.dumps([r["name"], i]) for r in json.loads(data)["resources"] for i in r["instances"])


@given(states, states)
def test_a_merge_fills_free_addresses_and_changes_nothing_else(old_ids, new_ids):
    old, new = built(old_ids, 1), built(new_ids, 2)
    merged = merge(new, [(old, fitting(diff(old.objects, new.objects).departed, new.objects))])

    assert instances(merged) == instances(built(old_ids | new_ids, 2).data)
    names = [resource["name"] for resource in json.loads(merged)["resources"]]
    assert len(names) == len(set(names))


def orphan(address, deposed=None):
    return StateObject(address, deposed, "aws_vpc", "vpc-1", None, "", False, 0)


@pytest.mark.parametrize(
    ("address", "deposed", "target"),
    [
        ('module.a["x.y"].aws_vpc.b[0]', None, 'module.a["x.y"].aws_vpc.b[0]'),
        ('aws_vpc.b["${x}"]', None, 'aws_vpc.b["$${x}"]'),
        ('module.a["$${x}"].aws_vpc.b["$${x}"]', None, 'module.a["$${x}"].aws_vpc.b["$$${x}"]'),
        ('module.a["%{x}"].aws_vpc.b', None, 'module.a["%%{x}"].aws_vpc.b'),
        (r'aws_vpc.b["\b\\b\f"]', None, r'aws_vpc.b["\u0008\\b\u000c"]'),
        ("aws_vpc.free", "5c1e77a0", "aws_vpc.free_orphan"),
        ("aws_vpc.taken", None, "aws_vpc.taken_orphan_2"),
        ("aws_vpc.a\n}\nresource", None, "aws_vpc.unnamed_orphan"),
    ],
)
def test_an_import_block_has_a_free_address_and_holds_only_text(address, deposed, target):
    blocks = ImportBlocks([orphan("aws_vpc.taken"), orphan("aws_vpc.taken_orphan")])
    block = blocks.block(orphan(address, deposed), 'a"\n${file("x")}')
    assert block.splitlines() == ["import {", f"  to = {target}", '  id = "a\\"\\n$${file(\\"x\\")}"', "}"]
