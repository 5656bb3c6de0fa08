import pytest

from tfstate_guard.backend.versions import list_versions


@pytest.mark.parametrize("seconds_apart", [0, 2])
@pytest.mark.parametrize(
    "pattern", ["", "P", "PD", "PDPDDPPDP" * 3, "P" * 80, "P" * 8 + "PD", "PD" + "P" * 8]
)
def test_versions_and_delete_markers_come_in_their_true_order(world, pattern, seconds_apart):
    s3, where = world.aws("s3"), {"Bucket": world.bucket, "Key": "k"}
    for neighbour in ("j", "k.tflock", "k/deeper"):
        s3.put_object(Bucket=world.bucket, Key=neighbour, Body=b"x")
    written = []
    for step in pattern:
        answer = s3.put_object(**where, Body=b"x") if step == "P" else s3.delete_object(**where)
        written.append((answer["VersionId"], step == "D"))
        world.later(seconds_apart)

    assert [(v.id, v.deleted) for v in list_versions(s3, world.bucket, "k")] == written[::-1]
