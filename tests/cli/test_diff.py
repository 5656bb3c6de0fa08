import json
import os
import threading

import pytest

from tests.support.builders import SECRET, encrypted, instance, resource, state
from tests.support.cli import cli
from tfstate_guard.state.read import SIZE_LIMIT
from tfstate_guard_cli.history import diff as command

OLD = state(
    resource(
        "aws_vpc", "main", instance("vpc-1", index_key="ü"), instance("vpc-0", index_key="ü", deposed="0a")
    ),
    resource("aws_subnet", "a", instance("subnet-1")),
    resource("random_string", "token", instance(SECRET)),
)
NEW = state(
    resource("aws_vpc", "main", instance("vpc-1", index_key="ü")),
    resource("aws_subnet", "a", instance("subnet-1"), module="module.net"),
    resource("aws_iam_role", "app", instance("app")),
    serial=4,
)
EXPECTED = {
    "before": {"objects": 4},
    "after": {"objects": 3},
    "departed": [
        {"address": 'aws_vpc.main["ü"]', "deposed": "0a", "type": "aws_vpc", "id": "vpc-0"},
        {"address": "random_string.token", "deposed": None, "type": "random_string", "id": None},
    ],
    "arrived": [{"address": "aws_iam_role.app", "deposed": None, "type": "aws_iam_role", "id": "app"}],
    "moved": [
        {
            "from": "aws_subnet.a",
            "to": "module.net.aws_subnet.a",
            "deposed": None,
            "type": "aws_subnet",
            "id": "subnet-1",
        }
    ],
    "values_lost": [],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old").write_bytes(OLD)
    (tmp_path / "new").write_bytes(NEW)
    return tmp_path


@pytest.fixture
def s3(aws):
    aws("s3").create_bucket(Bucket="states")
    aws("s3").put_bucket_versioning(Bucket="states", VersioningConfiguration={"Status": "Enabled"})
    return aws("s3")


def run(*arguments):
    return cli("diff", *arguments)


def compared(old, new):
    result = run(old, new, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def refusal(old, new):
    result = run(old, new, "--json")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert SECRET not in result.stderr
    return result.stderr


def test_for_programs():
    assert compared("old", "new") == EXPECTED


def test_for_people():
    assert run("old", "new").stdout.splitlines() == [
        "old: old (4 objects, serial 3)",
        "new: new (3 objects, serial 4)",
        "",
        '  - aws_vpc.main["ü"] (deposed 0a)  vpc-0',
        "  - random_string.token",
        "  + aws_iam_role.app  app",
        "  > aws_subnet.a -> module.net.aws_subnet.a  subnet-1",
        "",
        "2 removed, 1 added, 1 moved.",
    ]


def test_people_are_told_of_another_lineage(folder):
    (folder / "new").write_bytes(state(lineage="other"))
    assert "lineages differ" in run("old", "new").stdout


def test_a_state_cannot_drive_the_terminal(folder):
    (folder / "new").write_bytes(state(resource("a_b", "c", instance("x\x1b[2J\nforged"))))
    assert "  + a_b.c  x\\x1b[2J\\nforged\n" in run("old", "new").stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_file_as_powershell_saves_it_diffs_like_a_clean_one(folder, encoding):
    (folder / "old").write_bytes(OLD.decode().replace("\n", "\r\n").encode(encoding))
    assert compared("old", "new") == EXPECTED


def test_a_pipe_is_a_file(folder):
    os.mkfifo(folder / "pipe")
    threading.Thread(target=(folder / "pipe").write_bytes, args=(OLD,), daemon=True).start()
    assert compared("pipe", "new") == EXPECTED


def test_zero_bytes_hold_no_objects_and_the_output_says_so(folder):
    (folder / "new").write_bytes(b"")
    found = compared("old", "new")
    assert (found["after"], len(found["departed"])) == ({"objects": 0, "absent": "zero bytes"}, 4)
    assert "new (0 objects, zero bytes)" in run("old", "new").stdout


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (encrypted(), "encrypted"),
        (OLD[:-9], "not valid JSON"),
        (state(version=5), "newer"),
        (b'{"format_version": "1.0"}', "terraform state pull"),
        (OLD.decode().encode("cp1252"), "not UTF-8 text"),
        (OLD.decode().encode("utf-16")[:-1], "not UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_input_and_the_cause(folder, data, cause):
    (folder / "bad").write_bytes(data)
    for role, message in (("old", refusal("bad", "new")), ("new", refusal("old", "bad"))):
        assert f"the {role} state, bad: " in message
        assert cause in message


@pytest.mark.parametrize(
    ("path", "cause"), [("missing", "No such file"), (".", "directory"), ("s3://x", "s3://BUCKET/KEY")]
)
def test_what_is_no_file_is_refused(path, cause):
    assert cause in refusal("old", path)


def test_a_file_past_the_limit_is_refused(folder):
    os.truncate(folder / "new", SIZE_LIMIT + 1)
    assert "200 MB" in refusal("old", "new")


def test_versions_in_s3(s3):
    key = "env:/prod/a b+c?#%41.tfstate"
    first, _ = (s3.put_object(Bucket="states", Key=key, Body=body)["VersionId"] for body in (OLD, NEW))
    assert compared(f"s3://states/{key}?versionId={first}", f"s3://states/{key}") == EXPECTED


def test_a_delete_marker_holds_no_objects_and_the_output_says_so(s3):
    s3.put_object(Bucket="states", Key="k", Body=OLD)
    marker = s3.delete_object(Bucket="states", Key="k")["VersionId"]
    for address in ("s3://states/k", f"s3://states/k?versionId={marker}"):
        assert compared("old", address)["after"] == {"objects": 0, "absent": "deleted"}
        assert "(0 objects, deleted)" in run("old", address).stdout


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("s3://states/never", "key does not exist"),
        ("s3://states/bom?versionId=nope", "version does not exist"),
        ("s3://no-such-bucket/k", "bucket does not exist"),
        ("s3://not a bucket/k", "Invalid bucket name"),
        ("s3://states/bom", "byte order mark"),
    ],
)
def test_refusals_in_s3(s3, address, cause):
    s3.put_object(Bucket="states", Key="bom", Body=OLD.decode().encode("utf-8-sig"))
    message = refusal("old", address)
    assert f"the new state, {address}: " in message
    assert cause in message


def test_an_object_past_the_limit_is_refused(s3, monkeypatch):
    monkeypatch.setattr(command, "SIZE_LIMIT", len(OLD) - 1)
    s3.put_object(Bucket="states", Key="k", Body=OLD)
    assert "over the limit" in refusal("s3://states/k", "s3://states/k")
