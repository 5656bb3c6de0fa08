"""Every role and command, under the bucket policies that teams use, with an evaluator in IAM's place."""

import json

import pytest
from botocore.exceptions import ClientError

from tests.cdk.evaluator import Role, queue_arn
from tests.cdk.locked_down import (
    ADDRESS,
    AES,
    BUCKETS,
    HEADER,
    NAMED,
    ONE_KEY,
    ONLY_AES,
    ONLY_KMS,
    OURS,
    PERSON,
    READS,
    THEIRS,
    TLS,
    WRITER,
    check_chat_can_read_its_secret_under_a_key_that_names_its_roles,
    check_the_guard_and_a_person_are_denied_nothing,
    check_the_role_may_make_every_probe,
    denying,
    documented,
    encryption,
    kms,
)
from tests.cdk.locked_down import evaluate as evaluate
from tests.cdk.locked_down import made as made
from tests.cdk.locked_down import site as site
from tests.cdk.needs import table_arn
from tests.cdk.switch import request
from tests.cdk.webhook import server as server
from tests.support.cli import intercept, make_function, redeploy, remove_guard
from tests.support.world import FOREIGN, state, unprobeable
from tfstate_guard.aws import Clients
from tfstate_guard_cli.sandbox.cloud import ACCOUNT
from tfstate_guard_cli.sandbox.provision import BUCKET, LOCK_TABLE
from tfstate_guard_deploy.options import SETTINGS_METADATA, stack_name


@pytest.mark.parametrize(("rules", "headers"), BUCKETS)
def test_the_guard_and_a_person_are_denied_nothing(site, rules, headers):
    check_the_guard_and_a_person_are_denied_nothing(site, rules, headers)


@pytest.mark.parametrize(("rules", "headers"), BUCKETS)
def test_the_readers_are_denied_nothing(site, rules, headers, tmp_path):
    site.iam.bucket_policy = rules
    key = site.world.tracking(unprobeable(2), locking="both", **headers)
    key.delete()
    [alert] = key.look()
    reader, first = documented(READS, "`backtest`"), f"{key.address}?versionId={key.written[0]}"
    for words in (["history", key.address], ["status", ADDRESS], ["backtest", ADDRESS]):
        assert key.name in site.types(reader, *words, "--json")
    assert key.name in site.types(reader, "find", ADDRESS, "vm-0")
    site.types(reader, "report", ADDRESS, "--output", tmp_path / "report.html")
    site.types(documented(READS, "`backtest`", "`show` with no bucket"), "show", alert["id"])
    site.types(documented(READS), "diff", first, key.address)
    site.types(documented(READS), "audit", key.address)
    site.types(documented("`expect`"), "allow", key.address)
    site.types(documented(READS, "`expect`"), "allow", key.address, "google_compute_instance.vm0")
    assert site.iam.denied == []


def test_a_person_who_may_not_delete_from_the_table_can_still_end_an_incident(site):
    world = site.world
    held = world.tracking(world.roles("app"), locking="both")
    held.run(state([], 6))
    [alert] = held.look()
    world.sweep()
    ledger, locks = table_arn(world.settings.ledger_table), table_arn(world.lock_table)
    allowed = [
        ("*", ["s3:*", "ssm:*", "iam:*"]),
        (ledger, [f"dynamodb:{call}" for call in ("Query", "Scan", "BatchGetItem", "UpdateItem", "PutItem")]),
        (locks, ["dynamodb:*"]),
    ]
    role = Role(PERSON, [{"Effect": "Allow", "Action": actions, "Resource": on} for on, actions in allowed])

    assert alert["id"] in site.types(role, "status", ADDRESS)
    assert "is open." in site.types(role, "show", ADDRESS, alert["id"])
    site.types(role, "release", held.address)
    assert world.endings() == []
    world.sweep()
    assert [ending["id"] for ending in world.endings()] == [alert["id"]]


@pytest.mark.parametrize(("rules", "headers"), BUCKETS)
def test_the_drill_passes_where_every_state_is_older_than_the_policy(site, rules, headers):
    world = site.world
    world.tracking(unprobeable(2), **kms() if headers == AES else AES)
    if "SSEKMSKeyId" in headers:
        site.default_to(OURS)
    site.iam.bucket_policy = rules

    def guard_runs():
        listed = world.aws("s3").list_objects_v2(Bucket=BUCKET, Prefix="tfstate-guard-drill/")["Contents"]
        site.look(world.key(listed[0]["Key"]))

    intercept(site.monkeypatch, "ReceiveMessage", guard_runs, when=lambda p: "drill" in p["QueueUrl"])
    checks = site.doctor(rules, "--drill", "--timeout=60")
    assert [each["status"] for each in checks if each["check"] == "drill"] == ["ok", "ok"]
    # The guard could restore the old state, unless that meant taking it out of KMS.
    refused = any((each["check"], each["status"]) == ("bucket-policy", "problem") for each in checks)
    assert refused == (headers == AES)
    assert {action for action, _ in site.iam.denied} == ({"s3:PutObject"} if headers else set())


@pytest.mark.parametrize(("rules", "headers"), BUCKETS)
def test_the_stack_can_be_deployed_and_removed(site, rules, headers):
    world, site.iam.bucket_policy = site.world, rules
    key = world.tracking(unprobeable(50), locking="both", **headers)
    key.run(state([], 6), **headers)
    key.look()
    template = {"Metadata": {SETTINGS_METADATA: json.dumps({"bucket": BUCKET, "lock_tables": [LOCK_TABLE]})}}
    template["Resources"] = {"Topic": {"Type": "AWS::SNS::Topic"}}
    world.aws("cloudformation").create_stack(StackName=stack_name(BUCKET), TemplateBody=json.dumps(template))
    site.types(documented("`deploy`"), "deploy", ADDRESS, "--dry-run")
    removal = site.types(documented(READS, "`remove`"), "remove", ADDRESS, "--json")
    assert json.loads(removal)["holds"] == [key.name]

    remove_guard(world)
    world.aws("s3").put_bucket_notification_configuration(Bucket=BUCKET, NotificationConfiguration={})
    world.aws("events").remove_targets(Rule="tfstate-guard-writes", Ids=["events"])
    world.aws("events").delete_rule(Name="tfstate-guard-writes")
    with site.iam.acting_as(site.role("Delivery")):
        created = request("Create", bucket=BUCKET)
        assert world.deployment.bucket.sends_events()
        request("Delete", request("Update", created, bucket=BUCKET, before=BUCKET), bucket=BUCKET)
    assert (world.deployment.bucket.sends_events(), site.iam.denied) == (False, [])


def test_a_policy_that_admits_only_the_function_is_named_and_blocks_no_removal(site):
    world = site.world
    world.aws("s3").put_bucket_notification_configuration(Bucket=BUCKET, NotificationConfiguration={})
    world.aws("events").remove_targets(Rule="tfstate-guard-writes", Ids=["events"])
    world.aws("events").delete_rule(Name="tfstate-guard-writes")
    narrow = denying("s3:*", {"ArnNotLike": {"aws:PrincipalArn": [PERSON, site.guard.arn]}})
    remove_guard(world)
    with site.iam.acting_as(site.role("Delivery")):
        created = request("Create", bucket=BUCKET)
        site.iam.bucket_policy = narrow
        assert "/tfstate-guard/" in request("Create", bucket=BUCKET, expect="FAILED")["Reason"]
        request("Delete", created, bucket=BUCKET)
    assert world.deployment.bucket.sends_events()

    def doctor(rules):
        return [(c["status"], c["fix"]) for c in site.doctor(rules) if c["check"] == "bucket-policy"]

    redeploy(world, events_queue_url=world.sandbox.settings.events_queue_url)
    make_function(world, "guard")
    trust = world.aws("iam").get_role(RoleName="guard")["Role"]["AssumeRolePolicyDocument"]
    world.aws("iam").create_role(
        RoleName="Handler", Path="/tfstate-guard/", AssumeRolePolicyDocument=json.dumps(trust)
    )
    world.aws("lambda").update_function_configuration(FunctionName="guard", Role=site.guard.arn)
    source = queue_arn(world.sandbox.settings.events_queue_url)
    world.aws("lambda").create_event_source_mapping(EventSourceArn=source, FunctionName="guard")
    site.iam.denied.clear()
    [(status, fix)] = doctor(narrow)
    assert (status, f"{ACCOUNT}:role/tfstate-guard/* " in fix) == ("warning", True)
    assert doctor(NAMED) == [("ok", None)]
    redeploy(world, terraform=True)  # The module has no such role.
    assert doctor(narrow) == [("ok", None)]
    remove_guard(world)
    assert (doctor(narrow), doctor(NAMED), site.iam.denied) == ([("problem", fix)], [("ok", None)], [])


def test_chat_can_read_its_secret_under_a_key_that_names_its_roles(site, server):
    check_chat_can_read_its_secret_under_a_key_that_names_its_roles(site, server)


@pytest.mark.parametrize(
    ("rules", "role", "tls", "headers"),
    [
        (NAMED, f"arn:aws:iam::{ACCOUNT}:role/other", True, {}),
        (TLS, PERSON, False, {}),
        (HEADER, PERSON, True, {}),
        (ONLY_AES, PERSON, True, kms()),
        (ONLY_KMS, PERSON, True, AES),
        (ONE_KEY, PERSON, True, kms(THEIRS)),
    ],
)
def test_each_policy_refuses_what_it_should(site, rules, role, tls, headers):
    s3, site.iam.tls = Clients()("s3"), tls
    with site.iam.acting_as(WRITER._replace(arn=role)):
        s3.put_object(Bucket=BUCKET, Key="a", **headers)
        site.iam.bucket_policy = rules
        with pytest.raises(ClientError, match="s3:PutObject"):
            s3.put_object(Bucket=BUCKET, Key="a", **headers)


def wipe(key, headers):
    key.run(state([], 6), **headers)


def stranger(key, headers):
    key.run(state(unprobeable(1, "x"), 1, FOREIGN), **headers)


def upload(key, headers):
    key.copy_over(b"", **headers)


def delete(key, _):
    key.delete()


@pytest.mark.parametrize(
    ("first", "loss", "then", "rules", "default", "expected"),
    [
        pytest.param(AES, wipe, kms(), [], None, kms(), id="the owners moved to KMS"),
        pytest.param(kms(THEIRS), wipe, kms(), [], None, kms(), id="or to another key"),
        pytest.param(kms(), wipe, AES, [], None, kms(), id="a key is not dropped"),
        pytest.param(kms(), wipe, AES, ONLY_AES, None, AES, id="unless owners and policy both did"),
        pytest.param(AES, stranger, kms(THEIRS), [], None, AES, id="a stranger's key is not taken"),
        pytest.param(kms(), upload, kms(THEIRS), ONLY_KMS, None, kms(), id="nor an upload's"),
        pytest.param(AES, stranger, kms(THEIRS), ONLY_KMS, OURS, kms(), id="nor before the default"),
        pytest.param(AES, upload, kms(), ONE_KEY, None, kms(), id="unless it is the one key"),
        pytest.param(AES, delete, {}, ONE_KEY, OURS, kms(), id="only the default shows the key"),
        pytest.param({}, delete, {}, HEADER, None, AES, id="a version from before encryption"),
    ],
)
def test_a_restore_and_its_undoing_suit_the_owners_and_the_policy(
    site, first, loss, then, rules, default, expected
):
    key = site.world.tracking(unprobeable(50), **first)
    loss(key, then)
    if default:
        site.default_to(default)
    site.iam.bucket_policy = rules
    assert (site.look(key), encryption(key)) == (["restored"], expected)
    site.types(WRITER, "undo", key.address)
    assert key.locks() == {}
    if loss is upload:
        assert encryption(key) == expected


def test_a_restore_by_hand_keeps_the_heads_key_also_past_a_delete_or_an_unreadable_version(site):
    key = site.world.tracking(unprobeable(2), **AES)
    key.run(state(unprobeable(3), 6), **kms())
    key.run(state(unprobeable(4), 7), **kms(THEIRS))
    key.delete()
    site.iam.key_policies[THEIRS] = [site.iam.key_policies[OURS][0] | {"Effect": "Deny"}]
    site.types(WRITER, "restore", key.address, f"--version={key.written[0]}")
    assert encryption(key) == kms()


def test_the_lock_file_shows_a_key_that_no_version_has(site):
    key = site.world.tracking(unprobeable(2), **AES)
    key.s3.put_object(**key.lock_file, Body=b"{}", **kms())  # As a plan does.
    key.unlock()
    key.delete()
    site.iam.bucket_policy = ONLY_KMS
    assert (site.look(key), encryption(key)) == (["restored"], kms())


@pytest.mark.parametrize("by", ["KMS", "the bucket"])
def test_a_refusal_alone_never_takes_a_state_out_of_kms(site, by):
    key = site.world.tracking(unprobeable(2), locking="table", **kms())
    key.delete()
    if by == "KMS":
        site.iam.key_policies[OURS][0]["Action"] = "kms:Decrypt"
    else:
        site.iam.bucket_policy = ONLY_AES
    assert (site.look(key), key.head(), key.locks()) == (["failed"], None, {})


@pytest.mark.release
def test_the_role_may_make_every_probe(site):
    check_the_role_may_make_every_probe(site)
