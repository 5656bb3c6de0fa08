"""In an initialised configuration's folder, a command takes the state's address from the backend."""

import json

import pytest

from tests.support.cli import data, refusal, run
from tests.support.world import state


@pytest.fixture
def key(world, tmp_path, monkeypatch):
    key = world.tracking(world.roles("a", "b"), "env:/staging/app.tfstate")
    (tmp_path / ".terraform").mkdir()
    backend = {"type": "s3", "config": {"bucket": world.bucket, "key": "app.tfstate"}}
    (tmp_path / ".terraform/terraform.tfstate").write_text(json.dumps({"backend": backend}))
    (tmp_path / ".terraform/environment").write_text("staging")
    monkeypatch.chdir(tmp_path)
    return key


@pytest.mark.parametrize(
    ("command", "rest"),
    [
        ("history", []),
        ("history", ["aws_iam_role.a"]),
        ("status", []),
        ("audit", []),
        ("backtest", []),
        ("restore", ["--last-good", "--dry-run"]),
        ("release", ["--dry-run"]),
        ("undo", ["--dry-run"]),
        ("withdraw", ["--dry-run"]),
    ],
)
def test_it_answers_as_with_the_address(key, command, rest):
    key.run(state([], 6))
    assert key.look()[0]["held"]

    assert data(command, *rest) == data(command, key.address, *rest)


def test_a_lone_word_is_what_would_follow_the_address(world, key):
    (role,) = world.roles("c")
    key.run(state([role], 6))
    (alert,) = key.look()

    assert data("allow", "aws_iam_role.c")["addresses"] == ["aws_iam_role.c"]
    assert key.name in run("find", "aws_iam_role.c").stdout
    assert alert["id"] in run("show", alert["id"][:8]).stdout
    assert data("resolve", alert["id"], "--note", "Meant.")["resolved"] == [alert["id"]]


@pytest.mark.parametrize("command", ["history", "status", "undo", "fix"])
def test_elsewhere_it_says_what_it_needs(world, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)

    assert "configuration's folder" in refusal(command)
