"""`doctor`, on a healthy guard with one thing broken at a time."""

import io
import json

import pytest

from tests.support.cli import (
    cli,
    data,
    deny,
    intercept,
    make_function,
    policy,
    redeploy,
    refusal,
    remove_guard,
)
from tests.support.world import state, thing, unprobeable
from tfstate_guard_cli.doctor import drill, stack

OTHER = "210987654321"
PROBE_ROLE = f"arn:aws:iam::{OTHER}:role/tfstate-guard-probe"


def queue_arn(world, url):
    return world.aws("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"][
        "QueueArn"
    ]


@pytest.fixture
def healthy(world):
    """With one state, and a mapped function. moto would try to run that, so write nothing afterwards."""
    world.tracking(unprobeable(2), locking="both")
    world.aws("sns").subscribe(
        TopicArn=world.settings.alarms_topic_arn, Protocol="email", Endpoint="a@example.com"
    )
    world.role = make_function(world, "guard")["Role"]
    world.mapping = world.aws("lambda").create_event_source_mapping(
        EventSourceArn=queue_arn(world, world.settings.events_queue_url), FunctionName="guard"
    )["UUID"]
    return world


def ailments(world, *words):
    """Every finding but "ok", as `check status detail fix`."""
    answer = cli("doctor", f"s3://{world.bucket}", "--json", *words)
    checks = json.loads(answer.stdout)["checks"]
    assert answer.exit_code == any(each["status"] == "problem" for each in checks)
    return [" ".join(map(str, each.values())) for each in checks if each["status"] != "ok"]


def of(check, world, *words):
    return [
        each.removeprefix(f"{check} ") for each in ailments(world, *words) if each.startswith(f"{check} ")
    ]


def statuses(findings):
    return [each.split()[0] for each in findings]


def test_a_healthy_guard_passes_and_each_broken_part_is_found_with_its_fix(healthy):
    world, s3, here = healthy, healthy.aws("s3"), {"Bucket": healthy.bucket}
    assert ailments(world) == []

    s3.put_bucket_versioning(**here, VersioningConfiguration={"Status": "Suspended"})
    s3.put_bucket_notification_configuration(**here, NotificationConfiguration={})
    world.aws("events").disable_rule(Name="tfstate-guard-writes")
    world.aws("lambda").update_event_source_mapping(UUID=world.mapping, Enabled=False)
    world.aws("lambda").put_function_concurrency(FunctionName="guard", ReservedConcurrentExecutions=0)
    world.aws("sqs").send_message(QueueUrl=world.sandbox.dead_letters_url, MessageBody="{}")
    cli("unsubscribe", f"s3://{world.bucket}", world.sandbox.alerts_queue_url)
    redeploy(world, mode="alert", lock_tables=("misspelt",))

    expected = [
        ("versioning problem", "Status=Enabled"),
        ("events problem", "eventbridge = true"),
        ("lock-tables problem", "misspelt is no lock table"),
        ("lock-tables problem", f"Add {world.lock_table} to"),
        ("rule problem", "enable-rule --name tfstate-guard-writes"),
        ("function problem", f"--uuid {world.mapping} --enabled"),
        ("function problem", "delete-function-concurrency"),
        ("dead-letters problem", "start-message-move-task"),
        ("subscriptions problem", "tfstate-guard subscribe"),
        ("mode warning", "alert mode"),
    ]
    for found, (start, fix) in zip(ailments(world), expected, strict=True):
        assert (found.startswith(start), fix in found) == (True, True), found


@pytest.mark.parametrize(("terraform", "fix"), [(False, "deploy again."), (True, "Terraform module.")])
def test_a_fix_suits_the_way_that_the_guard_was_deployed(healthy, terraform, fix):
    healthy.aws("events").remove_targets(Rule="tfstate-guard-writes", Ids=["events"])
    redeploy(healthy, terraform=terraform, mode="alert", lock_tables=("misspelt",))
    found = ailments(healthy)
    assert [each.endswith(fix) for each in found] == [True] * 4
    assert any("remove the guard" in each for each in found) != terraform


def test_a_denied_check_stops_no_other(healthy, monkeypatch):
    for operation in ("GetBucketPolicy", "ListTables"):
        deny(monkeypatch, operation)
    redeploy(healthy, mode="alert", lock_tables=(healthy.lock_table,))
    found = [each.split()[:3] for each in ailments(healthy)]
    assert found == [
        ["bucket-policy", "could-not-check", "GetBucketPolicy"],
        ["lock-tables", "could-not-check", "ListTables"],
        ["mode", "warning", "The"],
    ]


def test_with_no_guard_the_bucket_is_still_checked(world):
    remove_guard(world)
    answer = cli("doctor", f"s3://{world.bucket}")
    assert (answer.exit_code, "Fix: tfstate-guard deploy" in answer.stdout) == (1, True)
    assert "Versioning is on." in answer.stdout
    assert "doesn't exist" in refusal("doctor", "s3://missing")


def test_a_queue_with_no_function_is_a_problem_once_events_stay_in_it(world, monkeypatch):
    monkeypatch.setattr(stack, "_DRAIN_SECONDS", 0)
    assert statuses(of("function", world)) == ["warning"]
    world.key().copy_over(b"{}")
    assert statuses(of("function", world)) == ["problem"]


def test_lifecycle_rules_count_only_where_they_reach_a_state(healthy):
    def old(days, **more):
        return {"NoncurrentVersionExpiration": {"NoncurrentDays": days, **more}}

    expire = {"Expiration": {"Days": 365}}
    rules = {
        "expires": expire | {"Filter": {"Prefix": "prod/"}},
        "logs": expire | {"Filter": {"Prefix": "logs/"}},
        "off": expire | {"Status": "Disabled"},
        "tagged": expire | {"Filter": {"Tag": {"Key": "a", "Value": "b"}}},
        "markers": {"Expiration": {"ExpiredObjectDeleteMarker": True}},
        "archives": {"Transitions": [{"Days": 30, "StorageClass": "GLACIER"}]},
        "cheaper": {"Transitions": [{"Days": 30, "StorageClass": "STANDARD_IA"}]},
        "day": old(1),
        "month": old(30),
        "year": old(365),
        "frozen": {"NoncurrentVersionTransitions": [{"NoncurrentDays": 1, "StorageClass": "DEEP_ARCHIVE"}]},
    }
    healthy.aws("s3").put_bucket_lifecycle_configuration(
        Bucket=healthy.bucket,
        LifecycleConfiguration={
            "Rules": [
                {"ID": name, "Status": "Enabled", "Filter": {"Prefix": ""}} | r for name, r in rules.items()
            ]
        },
    )
    assert {each.split()[3]: each.split()[0] for each in of("lifecycle", healthy)} == {
        "expires": "problem",
        "tagged": "warning",
        "archives": "problem",
        "day": "problem",
        "month": "warning",
        "frozen": "problem",
    }


def test_a_bucket_policy_is_read_as_it_applies_to_the_guard(healthy, monkeypatch):
    arn, sse = f"arn:aws:s3:::{healthy.bucket}", "s3:x-amz-server-side-encryption"
    harmless = {
        "Tls": {"Condition": {"Bool": {"aws:SecureTransport": False}}},
        "OldTls": {"Condition": {"NumericLessThan": {"s3:TlsVersion": 1.2}}},
        "Header": {"Action": "s3:PutObject", "Condition": {"Null": {sse: "true"}}},
        "Exempt": {"Condition": {"ArnNotLike": {"aws:PrincipalArn": ["arn:aws:iam::*:role/gu*"]}}},
        "Erase": {"Action": "s3:DeleteObjectVersion"},
        "Logs": {"Resource": f"{arn}/logs/*"},
        "Other": {"Principal": {"AWS": f"arn:aws:iam::{OTHER}:root"}},
    }
    harmful = {
        "OnlyCi": {"Condition": {"StringNotLike": {"aws:PrincipalArn": "arn:aws:iam::*:role/ci"}}},
        "Vpc": {"Condition": {"StringNotEquals": {"aws:sourceVpce": "vpce-1"}}},
        "Office": {"Condition": {"NotIpAddress": {"aws:SourceIp": "192.0.2.0/24"}}},
        "NoDelete": {"Action": ["s3:Delete*"]},
        "Named": {"Principal": {"AWS": [healthy.role]}},
    }
    unknown = {"Tagged": {"Condition": {"StringNotEquals": {"aws:PrincipalTag/team": "ops"}}}}
    base = {"Effect": "Deny", "Principal": "*", "Action": "s3:*", "Resource": [arn, f"{arn}/*"]}
    text = policy(*(base | {"Sid": name} | more for name, more in (harmless | harmful | unknown).items()))
    # moto would enforce it on the caller too, and ignore its conditions.
    intercept(monkeypatch, "GetBucketPolicy", lambda: {"Policy": text})

    found = {each.split()[3]: each.split()[0] for each in of("bucket-policy", healthy)}

    assert found == dict.fromkeys(harmful, "problem") | {"Tagged": "could-not-check"}


def test_a_kms_key_needs_both_the_role_and_its_own_policy(healthy):
    kms, use = healthy.aws("kms"), {"Effect": "Allow", "Action": "kms:*", "Resource": "*"}
    account = use | {"Principal": {"AWS": f"arn:aws:iam::{healthy.settings.account}:root"}}
    key = kms.create_key(Policy=policy(account))["KeyMetadata"]["Arn"]
    default = {"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": key}}
    healthy.aws("s3").put_bucket_encryption(
        Bucket=healthy.bucket, ServerSideEncryptionConfiguration={"Rules": [default]}
    )
    assert f"Add {key} to the setting `kms_keys`" in of("kms", healthy)[0]

    given = use | {"Resource": key, "Condition": {"StringLike": {"kms:ViaService": ["s3.*"]}}}
    healthy.aws("iam").put_role_policy(RoleName="guard", PolicyName="own", PolicyDocument=policy(given))
    assert of("kms", healthy) == []

    only_admin = account | {"Action": ["kms:Describe*", "kms:Get*", "kms:Put*", "kms:Disable*"]}
    kms.put_key_policy(KeyId=key, PolicyName="default", Policy=policy(only_admin))
    assert "refuses the guard" in of("kms", healthy)[0]
    kms.disable_key(KeyId=key)
    assert "enable-key" in of("kms", healthy)[0]


def test_an_account_that_states_name_must_be_listed_and_have_its_role(world):
    role = thing("aws_iam_role", "a", {"id": "a", "name": "a", "arn": f"arn:aws:iam::{OTHER}:role/a"})
    key = world.tracking([role])
    assert f"Add {OTHER} to the setting `accounts`" in of("accounts", world)[0]

    redeploy(world, accounts=(OTHER,))
    world.deny("AssumeRole")
    key.run(state([], 6))
    key.look()
    unasked, noted = of("accounts", world)
    assert (statuses([unasked, noted]), PROBE_ROLE in noted) == (["could-not-check", "warning"], True)


def test_the_guard_is_asked_to_try_its_roles(healthy, monkeypatch):
    def invoked():
        answer = {"missing_roles": healthy.deployment.prober.missing_roles()}
        return {"Payload": io.BytesIO(json.dumps(answer).encode())}

    intercept(monkeypatch, "Invoke", invoked)
    redeploy(healthy, accounts=(OTHER,))
    healthy.deny("AssumeRole")
    assert of("accounts", healthy)[0].startswith(f"problem The guard can't assume {PROBE_ROLE}")


class TestDrill:
    @pytest.fixture(autouse=True)
    def _world(self, world, monkeypatch):
        monkeypatch.setattr(stack, "_DRAIN_SECONDS", 0)
        self.world, self.keys, self.alerts = world, set(), []
        self.words = "doctor", f"s3://{world.bucket}", "--drill"
        before = self.belongings()
        yield
        assert self.belongings() == before
        for name in self.keys:
            assert world.key(name).look() == []
        assert self.belongings() == before

    def belongings(self):
        aws = self.world.aws
        versions = aws("s3").list_object_versions(Bucket=self.world.bucket)
        return (
            versions.get("Versions", []) + versions.get("DeleteMarkers", []),
            aws("sqs").list_queues()["QueueUrls"],
            aws("sns").list_subscriptions()["Subscriptions"],
        )

    def note_keys(self):
        listed = self.world.aws("s3").list_objects_v2(Bucket=self.world.bucket).get("Contents", [])
        self.keys |= {item["Key"] for item in listed}

    def guard_runs(self):
        self.note_keys()
        self.alerts += [alert for name in self.keys for alert in self.world.key(name).look()]

    def while_it_waits(self, monkeypatch, action):
        intercept(monkeypatch, "ReceiveMessage", action, when=lambda params: "drill" in params["QueueUrl"])

    def test_it_times_the_restore_and_the_alert_and_pages_nobody(self, monkeypatch):
        self.while_it_waits(monkeypatch, self.guard_runs)
        timings = data(*self.words)["drill"]
        assert 0 < timings["restore_seconds"] <= timings["alert_seconds"]
        assert [(alert["severity"], alert["action"]) for alert in self.alerts] == [("info", "restored")]

    def test_it_loses_another_if_the_subscription_was_not_ready(self, monkeypatch):
        monkeypatch.setattr(drill, "DELIVERY_SECONDS", 0)
        self.while_it_waits(monkeypatch, lambda: self.guard_runs() or ({} if len(self.keys) == 1 else None))
        assert data(*self.words)["drill"]["alert_seconds"] > 0
        assert len(self.keys) == 2

    def test_alert_mode_is_no_problem(self, monkeypatch):
        redeploy(self.world, mode="alert")
        self.while_it_waits(monkeypatch, self.guard_runs)
        assert statuses(of("drill", self.world, "--drill")) == ["warning"]

    def test_a_denied_restore_is_explained(self, monkeypatch):
        self.world.deny("PutObject")
        self.while_it_waits(monkeypatch, self.guard_runs)
        assert "PutObject was denied" in of("drill", self.world, "--drill")[0]

    def test_a_guard_that_never_answers_is_a_problem(self, monkeypatch):
        self.while_it_waits(monkeypatch, self.note_keys)
        assert statuses(of("drill", self.world, "--drill", "--timeout=1")) == ["problem", "problem"]

    def test_ctrl_c_cleans_up(self, monkeypatch):
        def interrupt():
            self.guard_runs()
            raise KeyboardInterrupt

        self.while_it_waits(monkeypatch, interrupt)
        assert cli(*self.words).exit_code == 130

    def test_a_drill_that_may_not_run_fails_and_a_dry_one_writes_nothing(self, monkeypatch):
        deny(monkeypatch, "PutObject")
        assert data(*self.words, "--dry-run")["drill"] is None
        assert data(*self.words, status=1)["checks"][-1]["status"] == "could-not-check"


def test_a_drill_that_may_not_erase_versions_leaves_a_delete_that_stands(world, monkeypatch):
    deny(monkeypatch, "DeleteObject", when=lambda params: "VersionId" in params)
    assert "Could not remove all of" in of("drill", world, "--drill", "--timeout=1")[-1]
    [marker] = world.aws("s3").list_object_versions(Bucket=world.bucket)["DeleteMarkers"]
    key = world.key(marker["Key"])
    assert (key.look(), key.head()) == ([], None)
