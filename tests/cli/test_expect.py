import json
from email.utils import formatdate

import pytest
from botocore.httpsession import URLLib3Session

from tests.support.cli import cli, refusal
from tests.support.plans import address, expect, plan_for
from tests.support.world import SECRET, encrypted, password, state, thing, unprobeable
from tfstate_guard_cli.common.plans import plan_file


def intents(world, key):
    return world.deployment.ledger.declarations.of(key.name, 0)


def addresses_in(key):
    return {address(each) for each in json.loads(key.head())["resources"]}


def test_what_the_plan_removes_passes_and_any_other_loss_is_repaired(world):
    things = [*unprobeable(4), password()]
    key = world.tracking(things)
    result = expect(key.address, plan_for(things, vm0=["forget"], vm1=["delete"], db=["delete"]), "--json")
    said = json.loads(result.stdout)
    assert (said["recorded"], said["serial"], said["version"]) == (True, 5, key.written[0])
    assert said["counts"] == {"delete": 2, "forget": 1, "unsure": 0}
    assert said["who"] == world.aws("sts").get_caller_identity()["Arn"] == intents(world, key)[0].who
    assert SECRET not in json.dumps(world.ledger())

    key.run(state(things[3:4], 6))
    (alert,) = key.look()
    assert alert["verdict"] == "lost"
    assert addresses_in(key) == {address(things[2]), address(things[3])}


def test_a_plan_that_removes_nothing_makes_any_loss_certain(world):
    things = unprobeable(3)
    key = world.tracking(things)
    assert "removes 0 objects" in expect(key.address, plan_for(things)).stderr
    key.run(state(things[1:], 6))
    assert [alert["verdict"] for alert in key.look()] == ["lost"]
    assert len(addresses_in(key)) == 3


def test_it_expires_and_a_dry_run_records_nothing(world):
    things = unprobeable(3)
    key = world.tracking(things)
    assert (
        json.loads(expect(key.address, plan_for(things), "--dry-run", "--json").stdout)["recorded"] is False
    )
    assert intents(world, key) == []
    expect(key.address, plan_for(things), "--for", "10m")
    world.later(601)
    key.run(state(things[1:], 6))
    assert [alert["verdict"] for alert in key.look()] == ["unverified"]


def test_it_starts_by_the_clock_of_aws(world, monkeypatch):
    key, send = world.tracking(things := unprobeable(1)), URLLib3Session.send

    def dated_otherwise(session, request):
        response = send(session, request)
        response.headers["Date"] = formatdate(2_000_000_000, usegmt=True)
        return response

    monkeypatch.setattr(URLLib3Session, "send", dated_otherwise)
    expect(key.address, plan_for(things))
    (intent,) = intents(world, key)
    assert (intent.start, intent.end) == (2_000_000_000, 2_000_003_600)


def test_a_large_plan_is_stored_in_parts_that_fit(world):
    things = unprobeable(1500, prefix="v" * 150)
    key = world.tracking(things)
    expect(key.address, plan_for(things, **{each["name"]: ["delete"] for each in things}))
    parts = intents(world, key)
    assert len({part.id for part in parts}) == len(parts) == 2
    assert sum(len(part.objects) for part in parts) == 1500
    assert [part.complete for part in sorted(parts, key=lambda part: -len(part.objects))] == [False, True]
    key.run(state([], 6))
    assert key.look() == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_saved_by_powershell_works(world, tmp_path, encoding):
    key = world.tracking([thing("google_thing", "a", {"id": "a", "note": "café"})])
    plan = plan_for([thing("google_thing", "a", {"id": "a", "note": "caf├⌐"})], a=["delete"])
    (tmp_path / "plan.json").write_bytes((json.dumps(plan, ensure_ascii=False) + "\r\n").encode(encoding))
    result = cli("expect", key.address, str(tmp_path / "plan.json"), typing=None)
    assert result.exit_code == 0, result.output
    assert [each.address for each in intents(world, key)[0].objects] == ["google_thing.a"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\x03\x04\x14\x00\x08\x00", "binary plan file"),
        (state([password()], 5), "it is a state"),
        (encrypted(900, 5), "encrypted"),
        (b'{"format_version": "1.0", "values": {"root_module": {}}}', "it shows a state"),
        (b'{"format_version": "1.0"}', "it shows a state"),
        (b'{"@level":"info","@message":"Terraform 1.15.5"}\n{"@level":"info"}\n', "terraform plan -json"),
        (b"[command]/opt/terraform-bin show -json tfplan\n{}", "terraform_wrapper: false"),
        (b"Terraform will perform the following actions:", "not valid JSON"),
        (b'{"format_version": "1.2", "variables": {"a": "' + SECRET.encode(), "not valid JSON"),
        (b'{"format_version": "1.2", "resource_changes": "' + SECRET.encode() + b'"}', "not laid out"),
        (b'{"format_version": "2.0", "planned_values": {}}', "newer"),
        (b'{"name": "app"}', "not from `terraform show -json`"),
        (b"\n", "empty"),
        (b"{\xff\xfe}", "not UTF-8"),
    ],
)
def test_what_is_no_plan_is_refused_with_the_cause(content, cause):
    (line,) = expect("s3://acme/prod.tfstate", content, status=2).stderr.splitlines()
    assert cause in line


def test_a_missing_or_oversized_file_is_refused(tmp_path, monkeypatch):
    def refusal():
        result = cli("expect", "s3://acme/prod.tfstate", str(tmp_path / "plan.json"), typing=None)
        assert result.exit_code == 2
        return result.stderr

    assert "No such file" in refusal()
    with (tmp_path / "plan.json").open("wb") as sparse:
        sparse.truncate(plan_file.SIZE_LIMIT + 1)
    assert "over the limit of 1 GB" in refusal()
    monkeypatch.setattr(plan_file, "SIZE_LIMIT", 10)
    assert "over the limit" in expect("s3://acme/prod.tfstate", " " * 11, status=2).stderr


def test_a_changed_attribute_shows_another_serial_unless_the_provider_could_have_changed_it(world):
    def one(**changes):
        return [thing("google_thing", "a", {"id": "a", "token": SECRET, "size": 1, "on": True} | changes)]

    key = world.tracking(one())
    for name, value in {"token": SECRET + "2", "size": 2, "on": False}.items():
        refusal = expect(key.address, plan_for(one(**{name: value})), status=2).stderr
        assert f"google_thing.a has another `{name}`" in refusal
        assert "another serial than 5" in refusal
    assert "is another object" in expect(key.address, plan_for(one(id="b")), status=2).stderr
    assert intents(world, key) == []

    expect(key.address, plan_for(one(token=None, size=1.0, on="true", added="x")))
    expect(key.address, plan_for(one(token="other"), schema_version=1))
    upgraded = expect(key.address, plan_for(one(id="b"), schema_version=1), "--json")
    assert [(o["id"], o["fate"]) for o in json.loads(upgraded.stdout)["objects"]] == [("a", "unsure")]


def test_a_moved_object_may_depart_from_either_address(world):
    old, new = (thing("google_thing", name, {"id": "a"}) for name in ("old", "new"))
    key = world.tracking([old, *(others := unprobeable(1))])
    plan = plan_for([new, *others], new=["delete"])
    plan["resource_changes"][0]["previous_address"] = address(old)
    expect(key.address, plan)
    key.run(state([new, *others], 6), state(others, 7))
    assert key.look() == []


def test_a_move_to_another_type_passes(world):
    old, new = thing("null_resource", "a", {"id": "1"}), thing("terraform_data", "a", {"id": "2"})
    key, plan = world.tracking([old]), plan_for([new])
    plan["resource_changes"][0]["previous_address"] = address(old)
    expect(key.address, plan)
    key.run(state([new], 6))
    assert key.look() == []


def test_a_refresh_that_finds_everything_deleted_declares_nothing(world):
    roles = world.roles("a", "b")
    key = world.tracking(roles)
    drift = plan_for(roles, a=["delete"], b=["delete"])["resource_changes"]
    plan = {"format_version": "1.2", "planned_values": {}, "resource_drift": drift}
    assert "found 2 objects already deleted" in expect(key.address, plan).stderr
    key.run(state([], 6))
    assert [(alert["verdict"], alert["action"]) for alert in key.look()] == [("lost", "restored")]


def test_with_nothing_to_guard_the_pipeline_goes_on(world):
    world.aws("ssm").put_parameter(
        Name=f"/tfstate-guard/{world.bucket}",
        Value=json.dumps(json.loads(stored_settings(world)) | {"exclude": ["scratch/*"]}),
        Type="String",
        Overwrite=True,
    )
    new, hidden, excluded = world.key("new"), world.key("hidden"), world.key("scratch/a")
    hidden.run(encrypted(900, 5))
    excluded.run(state(unprobeable(1), 5))
    assert "no state yet" in expect(new.address, plan_for([])).stdout
    assert "encrypted" in expect(hidden.address, plan_for(unprobeable(1))).stdout
    said = json.loads(expect(excluded.address, plan_for(unprobeable(1)), "--json").stdout)
    assert (said["recorded"], said["reason"]) == (False, "The guard's settings exclude this key.")
    assert world.ledger() == []


def stored_settings(world):
    return world.aws("ssm").get_parameter(Name=f"/tfstate-guard/{world.bucket}")["Parameter"]["Value"]


def test_a_misspelt_key_is_no_first_apply(world):
    key = world.tracking(things := unprobeable(2))
    refusal = expect(key.address.replace("prod", "prd"), plan_for(things), status=2).stderr
    assert f"Did you mean {key.address}?" in refusal


@pytest.mark.parametrize("part", ["name", "id"])
@pytest.mark.parametrize("code_page", ["cp437", "cp850", "cp1252", "ascii"])
def test_a_plan_that_powershell_garbled_is_called_so(world, tmp_path, code_page, part):
    things = [
        thing(
            "google_project", "büro" if part == "name" else "web", {"id": "büro" if part == "id" else "web"}
        )
    ]
    key, text = world.tracking(things), json.dumps(plan_for(things), ensure_ascii=False)
    garbled = text.encode().decode(code_page, "replace").replace("\ufffd", "?")
    (file := tmp_path / "plan.json").write_text(garbled, "utf-16")
    assert "when PowerShell redirects" in refusal("expect", key.address, file)
    file.write_text(text.replace("ü", "ö"), "utf-16")
    assert "is for another state" in refusal("expect", key.address, file)
    file.write_text(text, "utf-16")
    assert cli("expect", key.address, file).exit_code == 0
