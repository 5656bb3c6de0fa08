"""Buckets with strict policies, and what must hold in them however the guard was deployed."""

import json
import re
from pathlib import Path

import msgspec
import pytest

from tests.cdk.evaluator import Iam, Role, evaluator, queue_arn
from tests.cdk.needs import PROBES, Need, table_arn, through
from tests.cdk.synthesized import Synthesized, unbundled_app
from tests.cdk.webhook import ALERT
from tests.support.cli import cli, intercept, policy, run
from tests.support.declared import expect
from tests.support.handler import Invoker, event
from tests.support.world import FOREIGN, state, unprobeable
from tfstate_guard import chat, handler
from tfstate_guard.aws import Clients
from tfstate_guard.settings import SETTINGS_VARIABLE
from tfstate_guard_cdk.__main__ import GuardStack
from tfstate_guard_cli.doctor import stack
from tfstate_guard_cli.sandbox.cloud import ACCOUNT, REGION
from tfstate_guard_cli.sandbox.mapping import Context
from tfstate_guard_cli.sandbox.provision import BUCKET, LOCK_TABLE
from tfstate_guard_deploy.options import Options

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


def check_the_guard_and_a_person_are_denied_nothing(site, rules, headers):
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


def check_chat_can_read_its_secret_under_a_key_that_names_its_roles(site, server):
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


def check_the_role_may_make_every_probe(site):
    needed = {Need(p.action, p.iam_resource.replace("{@partition}", "aws")) for p in PROBES.values()}
    # The evaluator knows no type of resource for these, which are API Gateway v2's.
    needed -= {Need("apigateway:GET", f"arn:aws:apigateway:*::/apis{p}") for p in ("", "/??????????/routes")}
    assert [need for need in needed if not site.iam.allows(site.guard, need)] == []
