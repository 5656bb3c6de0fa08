"""Whether the bucket's policy, or a KMS key, would refuse the guard's role."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from botocore.exceptions import ClientError

from tfstate_guard.backend.encryption import Encryption, guesses, may_replace
from tfstate_guard.errors import UserError
from tfstate_guard.settings import LOCK_SUFFIX
from tfstate_guard.text import some_of
from tfstate_guard_cli.doctor.facts import BucketFacts
from tfstate_guard_cli.doctor.finding import Finding, attempt
from tfstate_guard_cli.doctor.iam import Request, Statement, all_of, any_of, applies, statements
from tfstate_guard_deploy.permissions import (
    DYNAMODB_CONTEXT,
    ON_BUCKET,
    ON_KEYS,
    ON_STATES,
    S3_CONTEXT,
    TO_DEPLOY,
)
from tfstate_guard_deploy.probe_template import GUARD_ROLE_PATH

_ON_LOCK = ("s3:GetObject", "s3:PutObject", "s3:DeleteObject")
_DRILL = "`tfstate-guard doctor --drill` tries it for real."

Context = dict[str, str | None]


def _request(facts: BucketFacts, role: str | None, action: str, resource: str, more: Context) -> Request:
    organization = facts.policy.organization
    context: Context = {
        "aws:principalaccount": facts.account,
        "aws:principaltype": "AssumedRole",
        "aws:principalisawsservice": "false",
        "aws:securetransport": "true",
        "aws:requestedregion": facts.region,
        "aws:sourcevpc": None,
        "aws:sourcevpce": None,
    }
    context |= {"aws:principalarn": role} if role else {}
    context |= {"aws:principalorgid": organization} if organization else {}
    return Request(action, resource, facts.account, role, context | more)


def bucket_policy(facts: BucketFacts) -> Iterator[Finding]:
    policy = json.loads(facts.setting("get_bucket_policy", "NoSuchBucketPolicy").get("Policy", "{}"))
    if not (denials := statements(policy, "Deny")):
        return
    path = f"arn:{facts.arn.split(':')[1]}:iam::{facts.account}:role{GUARD_ROLE_PATH}"
    # The stack's other roles have generated names, and so will those of a guard yet to be deployed.
    unnamed, role = f"{path}any", None
    with suppress(UserError, ClientError):  # A denial of everyone shows without it.
        role = facts.function["Role"] if facts.found else unnamed
    in_path = bool(role and role.startswith(path))
    requests = list(_s3_requests(facts, role, denials))
    # The Terraform module has no role that turns the bucket's events on.
    switching = TO_DEPLOY.split() if in_path and not facts.by_terraform else []
    deploying = [_s3_request(facts, unnamed, action, facts.arn) for action in switching]
    exempt = role if role and not in_path else f"{path}*"
    fix = f"Exempt {exempt} from it, with ArnNotLike on aws:PrincipalArn."
    for number, denial in enumerate(denials, 1):
        name = f"The statement {denial['Sid']}" if denial.get("Sid") else f"Denial number {number}"
        answers = [(request.action, applies(denial, request)) for request in requests]
        if refused := sorted({action for action, answer in answers if answer}):
            yield Finding("problem", f"{name} denies the guard {some_of(refused)}.", fix)
        elif refused := [request.action for request in deploying if applies(denial, request)]:
            detail = (
                f"{name} denies a new role under {GUARD_ROLE_PATH} {some_of(refused)}. A first deployment "
                "would roll back, and `remove` can leave the bucket's events on."
            )
            yield Finding("warning", detail, fix)
        elif any(answer is None for _, answer in answers):
            yield Finding("could-not-check", f"{name} turns on something that isn't known here.", _DRILL)


def _s3_request(
    facts: BucketFacts, role: str | None, action: str, resource: str, encryption: Encryption | None = None
) -> Request:
    sent = encryption if encryption and action == "s3:PutObject" else {}
    context: Context = {
        "aws:viaawsservice": "false",
        "s3:tlsversion": "1.2",
        "s3:x-amz-acl": None,
        "s3:x-amz-server-side-encryption": sent.get("ServerSideEncryption"),
        "s3:x-amz-server-side-encryption-aws-kms-key-id": sent.get("SSEKMSKeyId"),
        "s3:x-amz-server-side-encryption-customer-algorithm": None,
    }
    return _request(facts, role, action, resource, context)


def _s3_requests(facts: BucketFacts, role: str | None, denials: list[Statement]) -> Iterator[Request]:
    def admitted(resource: str, own: Encryption) -> Encryption:
        """A restore asks for its version's encryption, and if that is refused for the bucket's default."""
        wanted = own or guesses(facts.default_encryption)[0]  # S3 encrypts every new object somehow.

        def tried() -> Iterator[Encryption]:
            yield wanted
            yield from (each for each in guesses(facts.default_encryption) if may_replace(each, wanted))

        puts = ((e, _s3_request(facts, role, "s3:PutObject", resource, e)) for e in tried())
        return next((e for e, put in puts if not any(applies(each, put) for each in denials)), wanted)

    yield from (_s3_request(facts, role, action, facts.arn) for action in ON_BUCKET.split())
    states = {state.key: state.encryption for state in facts.states if not state.unreadable}
    for key, own in (states or {"terraform.tfstate": {}}).items():
        for name, actions in ((key, ON_STATES.split()), (key + LOCK_SUFFIX, _ON_LOCK)):
            encryption = admitted(resource := f"{facts.arn}/{name}", own)
            yield from (_s3_request(facts, role, action, resource, encryption) for action in actions)


def kms(facts: BucketFacts) -> Iterator[Finding]:
    keys: dict[tuple[str, str], Context] = {}  # With what the service tells KMS.
    used = [(f"/{state.key}", state.encryption) for state in facts.states]
    for path, encryption in (*used, ("/terraform.tfstate", facts.default_encryption)):
        if key := encryption.get("SSEKMSKeyId"):
            subject = facts.arn if encryption.get("BucketKeyEnabled") else facts.arn + path
            keys.setdefault((str(key), "s3"), {S3_CONTEXT.lower(): subject})
    for table in facts.policy.lock_tables or facts.found_tables():
        with suppress(ClientError):  # The check of lock tables tells of that.
            described = facts.aws("dynamodb").describe_table(TableName=table)["Table"]
            if key := described.get("SSEDescription", {}).get("KMSMasterKeyArn"):
                keys[str(key), "dynamodb"] = {DYNAMODB_CONTEXT.lower(): facts.account}
    checks = (attempt(_key(facts, key, via, told), f"{key}: ") for (key, via), told in keys.items())
    found = (finding for check in checks for finding in check)
    yield from dict.fromkeys(found)  # One key can go by its alias too.
    if unread := [state.key for state in facts.states if state.unreadable and not state.encryption]:
        raise UserError(f"Could not read which key encrypts {some_of(unread)}.")


def _key(facts: BucketFacts, key: str, via: str, told: Context) -> Iterator[Finding]:
    client = facts.aws("kms")
    about = client.describe_key(KeyId=key)["KeyMetadata"]
    arn = about["Arn"]
    if about["KeyState"] != "Enabled":
        first = f"aws kms cancel-key-deletion --key-id {arn} && " * (about["KeyState"] == "PendingDeletion")
        detail = f"The key {arn} is {about['KeyState']}, so nothing that it encrypts can be read."
        yield Finding("problem", detail, f"{first}aws kms enable-key --key-id {arn}")
        return
    if about["KeyManager"] == "AWS":
        return
    role, account = facts.function["Role"], facts.guard.settings.account
    context = told | {
        "kms:viaservice": f"{via}.{facts.region}.amazonaws.com",
        "kms:calleraccount": account,
        "aws:viaawsservice": "true",
    }
    actions = ON_KEYS.split() if via == "s3" else ["kms:Decrypt"]
    requests = [_request(facts, role, action, arn, context) for action in actions]

    def allowed(*policies: Any, by_account: bool = True) -> bool | None:
        allows = [each for policy in policies for each in statements(policy, "Allow")]
        return all_of(any_of(applies(s, r, by_account=by_account) for s in allows) for r in requests)

    by_role = allowed(*_policies_of(facts, role))
    not_given = Finding(
        "problem",
        f"The guard's role may not use the key {arn}, so it can't read what that encrypts.",
        f"Add {arn} to the setting `kms_keys`, or empty that setting, and {facts.redeploy}.",
    )
    if arn.split(":")[4] != account:
        if by_role is False:
            yield not_given
        raise UserError(f"It is in another account, and its policy there must allow {role}.")

    policy = json.loads(client.get_key_policy(KeyId=arn, PolicyName="default")["Policy"])
    denied = any_of(applies(each, request) for each in statements(policy, "Deny") for request in requests)
    usable = any_of([allowed(policy, by_account=False), all_of([allowed(policy), by_role])])
    if denied or allowed(policy) is False:
        fix = f"In the key's policy, allow {role} {' and '.join(actions)}, and exempt it from any denial."
        yield Finding("problem", f"The policy of the key {arn} refuses the guard.", fix)
    elif usable is False:
        yield not_given
    elif usable is None or denied is None:
        yield Finding(
            "could-not-check", f"The policy of {arn} turns on something that isn't known here.", _DRILL
        )


def _policies_of(facts: BucketFacts, role: str) -> Iterator[Any]:
    iam, name = facts.aws("iam"), role.rpartition("/")[2]
    for inline in iam.get_paginator("list_role_policies").paginate(RoleName=name).search("PolicyNames"):
        yield iam.get_role_policy(RoleName=name, PolicyName=inline)["PolicyDocument"]
    attached = iam.get_paginator("list_attached_role_policies").paginate(RoleName=name)
    for arn in attached.search("AttachedPolicies[].PolicyArn"):
        version = iam.get_policy(PolicyArn=arn)["Policy"]["DefaultVersionId"]
        yield iam.get_policy_version(PolicyArn=arn, VersionId=version)["PolicyVersion"]["Document"]
