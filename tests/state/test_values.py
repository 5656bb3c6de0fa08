import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.world import marks, state, thing
from tfstate_guard.state import cutting
from tfstate_guard.state.diff import diff, diff_states
from tfstate_guard.state.read import read_state
from tfstate_guard.state.values import lost_values

IN_A_BLOCK = [
    [
        {"type": "get_attr", "value": "auth"},
        {"type": "index", "value": {"value": 0, "type": "number"}},
        {"type": "get_attr", "value": "key"},
    ]
]
TOKEN, AUTH = marks("token"), marks("auth")


@pytest.mark.parametrize(
    ("marked", "was", "now", "paths"),
    [
        (TOKEN, {"token": "s3"}, {"token": ""}, ["token"]),
        (TOKEN, {"token": "s3"}, {"token": None}, ["token"]),
        (IN_A_BLOCK, {"auth": [{"key": "s3"}]}, {"auth": [{"key": ""}]}, ["auth[0].key"]),
        (IN_A_BLOCK, {"auth": [{"key": "s3"}]}, {"auth": []}, ["auth[0].key"]),
        (AUTH, {"auth": {"a": "s3", "b": "s4"}}, {"auth": {"a": "s3", "b": None}}, ["auth"]),
        (TOKEN, {"token": "s3", "token_wo_version": 0}, {"token": "", "token_wo_version": 0}, ["token"]),
        (TOKEN, {"token": "s3"}, {"token": "s4"}, []),
        (TOKEN, {"token": ""}, {"token": None}, []),
        (TOKEN, {"token": "s3", "note": "a"}, {"token": "s3", "note": ""}, []),
        (TOKEN, {"token": "s3"}, {"token": None, "token_wo": None, "token_wo_version": 1}, []),
        (TOKEN, {"token": "s3"}, {"token": None, "api_token": "s3"}, []),
        (AUTH, {"auth": {"a": "s3", "b": "s4"}}, {"auth": {"a": "s3"}}, []),
        (marks("password"), {"password": "s3"}, {"password": None, "manage_master_user_password": True}, []),
    ],
)
def test_what_counts_as_emptied(marked, was, now, paths):
    old, new = (
        read_state(
            state([thing("vendor_app", "a", {"id": "a", **values}, sensitive_attributes=marked)], serial)
        )
        for serial, values in enumerate((was, now))
    )
    assert [lost.path for lost in lost_values(old, new, diff_states(old, new))] == paths


things = st.lists(
    st.builds(
        lambda name, id, secret: thing(
            "aws_vpc",
            name,
            {"id": id, "pad": "p" * 200, "token": secret},
            sensitive_attributes=TOKEN * bool(secret),
        ),
        st.sampled_from("abcdefgh"),
        st.sampled_from(["vpc-1", "vpc-2", "vpc-3", "vpc-4"]),
        st.sampled_from([None, "s3", "},\n    {\n"]),
    ),
    max_size=8,
    unique_by=lambda each: each["name"],
)


@given(things, things, st.integers(0, 8), st.sampled_from([1, 900]))
def test_reusing_the_last_states_chunks_changes_no_answer(first, second, shared, chunk_bytes):
    names = {each["name"] for each in first[:shared]}
    documents = state(first, 1), state([t for t in second if t["name"] not in names] + first[:shared], 2)
    plain_old, plain_new = (read_state(json.dumps(json.loads(data)).encode()) for data in documents)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(cutting, "_CHUNK_BYTES", chunk_bytes)
        old = read_state(documents[0])
        new = read_state(documents[1], old)
    assert (old.objects, new.objects) == (plain_old.objects, plain_new.objects)
    assert diff_states(old, new) == (change := diff(plain_old.objects, plain_new.objects))
    assert lost_values(old, new, change) == lost_values(plain_old, plain_new, change)
