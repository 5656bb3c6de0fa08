"""Every role and command, under the bucket policies that teams use, with an evaluator in IAM's place."""

import json
import re
from pathlib import Path

import msgspec
import pytest
from botocore.exceptions import ClientError

from tests.cdk.evaluator import Iam, Role, evaluator, queue_arn
from tests.cdk.needs import PROBES, Need, table_arn, through
from tests.cdk.synthesized import Synthesized, unbundled_app
from tests.cdk.test_chat import ALERT, server  # noqa: F401
from tests.cdk.test_eventbridge_switch import request
from tests.guard.test_handler import Invoker, event
from tests.guard.test_partial_loss import expect
from tests.support.cli import cli, intercept, make_function, policy, redeploy, remove_guard, run
from tests.support.world import FOREIGN, state, unprobeable
from tfstate_guard import chat, handler
from tfstate_guard.aws import Clients
from tfstate_guard.settings import SETTINGS_VARIABLE
from tfstate_guard_cdk.__main__ import GuardStack
from tfstate_guard_cli.doctor import stack
from tfstate_guard_cli.sandbox.cloud import ACCOUNT, REGION
from tfstate_guard_cli.sandbox.mapping import Context
from tfstate_guard_cli.sandbox.provision import BUCKET, LOCK_TABLE
from tfstate_guard_deploy.options import SETTINGS_METADATA, Options, stack_name

DOCS = (Path(__file__).parents[2] / "docs/permissions.md").read_text(encoding="utf-8")
ADMITTED = json.loads(re.search(r"```json\n(.*)\n```", DOCS)[1].replace("ACCOUNT", ACCOUNT))
PERSON, ADDRESS = f"arn:aws:iam::{ACCOUNT}:role/YOURS", f"s3://{BUCKET}"
OURS, THEIRS = (f"arn:aws:kms:{REGION}:{ACCOUNT}:key/{n * 8}-1111-1111-1111-111111111111" for n in "ab")
SSE, KEY_ID = "s3:x-amz-server-side-encryption", "s3:x-amz-server-side-encryption-aws-kms-key-id"
AES = {"ServerSideEncryption": "AES256"}


def kms(key=OURS):
    return {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": key}


def denying(action, condition):
    resources = [f"arn:aws:s3:::{BUCKET}", f"arn:aws:s3:::{BUCKET}/*"]
    return [
        {"Effect": "Deny", "Principal": "*", "Action": action, "Resource": resources, "Condition": condition}
    ]


NAMED, TLS = denying("s3:*", ADMITTED), denying("s3:*", {"Bool": {"aws:SecureTransport": "false"}})
HEADER = denying("s3:PutObject", {"Null": {SSE: "true"}})
ONLY_AES, ONLY_KMS = (denying("s3:PutObject", {"StringNotEquals": {SSE: s}}) for s in ("AES256", "aws:kms"))
ONE_KEY = denying("s3:PutObject", {"StringNotEquals": {KEY_ID: OURS}})
# Each with the headers that its owners send.
BUCKETS = [
    pytest.param(NAMED + TLS + HEADER + ONLY_KMS + ONE_KEY, kms(), id="all at once"),
    pytest.param(NAMED, {}, id="named roles", marks=pytest.mark.release),
    pytest.param(TLS, {}, id="TLS", marks=pytest.mark.release),
    pytest.param(HEADER + ONLY_AES, AES, id="AES256", marks=pytest.mark.release),
    pytest.param(HEADER + ONLY_KMS, kms(), id="aws:kms", marks=pytest.mark.release),
    pytest.param(ONE_KEY, kms(), id="one key", marks=pytest.mark.release),
]


def documented(*rows):
    """A person with the actions in these rows of the docs' table."""
    actions = []
    for row in ("All, to find a guard", *rows):
        (cell,) = re.findall(rf"^\| {re.escape(row)}(?:, [^|]*)? \|(.*)", DOCS, re.MULTILINE)
        for service, name in re.findall(r"`(?:(\w+):)?([A-Z]\w+)`", cell):
            actions.append(f"{service or actions[-1].partition(':')[0]}:{name}")
    return Role(PERSON, [{"Effect": "Allow", "Action": actions, "Resource": "*"}])


READS = "All that read states"
WRITER = documented(READS, "`restore`", "To send a follow-up at once")


class Stack(Synthesized):
    def role(self, named, settings):
        """As the stack makes it, with this world's names in place of references."""
        references = json.loads(self.one("AWS::SSM::Parameter")["Value"])
        names = {"AWS::Region": REGION, "AWS::AccountId": ACCOUNT}
        names[references["ledger_table"]] = table_arn(settings.ledger_table)
        names[references["events_queue_url"]] = queue_arn(settings.events_queue_url)
        names |= {references[part]: getattr(settings, part) for part in ("text_topic_arn", "json_topic_arn")}
        text = json.dumps(self.statements(named))
        for reference, name in names.items():
            text = text.replace(reference, name)
        text = re.sub(r'"(Guard\w+)"', r'"arn:aws:unused:::\1"', text)  # Logs, and the topics' key.
        path = self.one("AWS::IAM::Role", named).get("Path", "/")
        return Role(f"arn:aws:iam::{ACCOUNT}:role{path}{named}", json.loads(text))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    options = Options(bucket=BUCKET, lock_tables=(LOCK_TABLE,), kms_keys=(OURS, THEIRS), slack_secret="hook")
    return Stack(GuardStack(unbundled_app(tmp_path_factory.mktemp("stack")), options))


@pytest.fixture(scope="module")
def evaluate():
    with evaluator() as evaluate, pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.delenv("AWS_ENDPOINT_URL")  # moto has no TLS. This client is never called.
        tls = Clients()("s3").meta.endpoint_url.startswith("https://")
        monkeypatch.undo()
        yield evaluate, tls


class Site:
    def __init__(self, world, made, iam, monkeypatch):
        self.world, self.made, self.iam, self.monkeypatch = world, made, iam, monkeypatch
        self.invoker = Invoker(world, monkeypatch)
        self.guard = self.role("Handler")

    def role(self, named):
        return self.made.role(named, self.world.settings)

    def look(self, key):
        with self.iam.acting_as(self.guard):
            assert self.invoker(event(BUCKET, key.name)) == []
        return [alert["action"] for alert in self.world.alerts()]

    def types(self, role, *words, status=0):
        with self.iam.acting_as(role):
            return run(*words, status=status, typing="y\n").stdout

    def doctor(self, rules, *words):
        """moto would enforce a bucket's policy on everyone, and ignore its conditions."""
        with self.monkeypatch.context() as patch:
            intercept(patch, "GetBucketPolicy", lambda: {"Policy": policy(*rules)})
            with self.iam.acting_as(documented(READS, "`doctor`", *["`doctor --drill`"] * bool(words))):
                printed = cli("doctor", ADDRESS, "--json", *words).stdout
        return json.loads(printed.splitlines()[-1])["checks"]  # In a drill, the guard's metrics come first.

    def default_to(self, key):
        rule = {"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": key}}
        self.world.aws("s3").put_bucket_encryption(
            Bucket=BUCKET, ServerSideEncryptionConfiguration={"Rules": [rule]}
        )


@pytest.fixture
def site(world, made, evaluate, monkeypatch):
    iam = Iam(evaluate[0], tls=evaluate[1])
    root, admitted = {"AWS": f"arn:aws:iam::{ACCOUNT}:root"}, {"ArnLike": ADMITTED["ArnNotLike"]}
    use = {"Effect": "Allow", "Action": ["kms:Decrypt", "kms:GenerateDataKey"], "Resource": "*"}
    iam.key_policies[OURS] = [use | {"Principal": root, "Condition": admitted}]
    site = Site(world, made, iam, monkeypatch)
    monkeypatch.setattr(stack, "_DRAIN_SECONDS", 0)
    # Only sessions that are made from now on are watched.
    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)
    handler._wire.cache_clear()
    with iam.enforced():
        yield site
    handler._wire.cache_clear()


def encryption(key):
    head = key.s3.head_object(**key.where)
    return {name: head[name] for name in kms() if name in head}


@pytest.mark.parametrize(("rules", "headers"), BUCKETS)
def test_the_guard_and_a_person_are_denied_nothing(site, rules, headers):
    world, site.iam.bucket_policy, things = site.world, rules, unprobeable(3)
    key = world.tracking(things, "kms/a.tfstate", "both", Tagging="team=a", **headers)
    key.delete()
    assert site.look(key) == ["restored"]
    site.types(WRITER, "undo", key.address)
    assert key.head() is None
    site.types(WRITER, "restore", key.address, f"--version={key.written[0]}")
    assert (encryption(key), key.locks()) == (headers, {})

    key = world.tracking(things := unprobeable(3, "c"), "c.tfstate", "both", **headers)
    expect(world, key, c0="delete")
    key.run(state(things[2:], 6), **headers)
    assert site.look(key) == ["repaired"]
    assert encryption(key) == headers

    held = world.tracking(world.roles("app"), "b.tfstate", "both", **headers)
    held.run(state([], 6), **headers)
    assert (site.look(held), len(held.locks())) == (["restored"], 2)
    site.types(WRITER, "release", held.address)
    assert held.locks() == {}

    unlocked = world.tracking(unprobeable(1, "d"), "d.tfstate", "none", **headers)
    unlocked.delete()
    assert (site.look(unlocked), unlocked.holds()) == (["restored"], ["entry"])
    site.types(WRITER, "release", unlocked.address)
    assert (encryption(unlocked), unlocked.holds()) == (headers, [])
    site.monkeypatch.setenv(SETTINGS_VARIABLE, msgspec.json.encode(world.settings).decode())
    world.key("unseen").run(state(things, 1, FOREIGN), **headers)
    with site.iam.acting_as(site.guard):
        assert handler.handler({"task": "sweep"}, Context("arn"))["queued"]
    assert site.iam.denied == []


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


def test_roles_that_were_set_up_for_the_first_release_keep_working(site):
    world = site.world
    held = world.tracking(world.roles("app"), locking="both")
    held.run(state([], 6))
    [alert] = held.look()
    world.sweep()
    ledger, locks = table_arn(world.settings.ledger_table), table_arn(world.lock_table)
    allowed = [
        ("*", ["s3:*", "ssm:*", "iam:*"]),
        (ledger, ["dynamodb:Query", "dynamodb:Scan", "dynamodb:UpdateItem", "dynamodb:PutItem"]),
        (locks, ["dynamodb:*"]),
    ]
    role = Role(PERSON, [{"Effect": "Allow", "Action": actions, "Resource": on} for on, actions in allowed])

    assert alert["id"] in site.types(role, "status", ADDRESS)
    assert "still open" in site.types(role, "show", ADDRESS, alert["id"])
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


def test_chat_can_read_its_secret_under_a_key_that_names_its_roles(site, server):  # noqa: F811
    secret = site.world.aws("secretsmanager").create_secret(Name="hook", SecretString=server.url)["ARN"]
    site.monkeypatch.setenv(chat.SECRET_VARIABLE, secret)
    site.monkeypatch.setenv(chat.SERVICE_VARIABLE, "Slack")
    role, decrypt = site.role("Slack"), through("secretsmanager", "kms:Decrypt", OURS, SecretARN=secret)
    another = through("secretsmanager", "kms:Decrypt", OURS, SecretARN=secret.replace("hook", "other"))
    assert not site.iam.allows(role, another)
    with site.iam.acting_as(role):
        chat.handler({"Records": [{"Sns": ALERT}]}, None)
    assert (len(server.posts), site.iam.allows(role, decrypt)) == (1, True)
    assert not site.iam.allows(role._replace(arn=f"arn:aws:iam::{ACCOUNT}:role/Slack"), decrypt)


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
    needed = {Need(p.action, p.iam_resource.replace("{@partition}", "aws")) for p in PROBES.values()}
    # The evaluator knows no type of resource for these, which are API Gateway v2's.
    needed -= {Need("apigateway:GET", f"arn:aws:apigateway:*::/apis{p}") for p in ("", "/??????????/routes")}
    assert [need for need in needed if not site.iam.allows(site.guard, need)] == []
