"""A target has two subscriptions: a filtered one for alerts, and one for alarms, which pass no filter."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from tfstate_guard.aws import ignoring
from tfstate_guard.errors import UserError
from tfstate_guard.guard.bucket import GuardedBucket
from tfstate_guard_cli.common.address import SCHEME, parse_prefix
from tfstate_guard_cli.common.connect import connect
from tfstate_guard_cli.common.subscriptions import (
    HIDDEN,
    SEVERITIES,
    Subscription,
    dead_letters_arn,
    filter_policy,
    in_words,
    list_subscriptions,
    queue_attributes,
    topics,
)
from tfstate_guard_cli.common.terminal import DRY_RUN, Manner, print_result
from tfstate_guard_cli.subscribe.grants import grants_of
from tfstate_guard_cli.subscribe.target import Target, parse_target

_MOST_PREFIXES = 49  # SNS allows a filter 150 combinations: 3 severities, by these and "no key".
_REPLACES = "A new password replaces its subscriptions. It gets nothing until it confirms the new ones."
_PENDING = (
    "Pending: nothing is delivered until the messages that SNS sent there are confirmed, one per topic."
)


def subscribe(bucket: str, typed: str, severity: str, prefixes: Sequence[str], manner: Manner) -> None:
    address = parse_prefix(bucket)
    policy = _policy(address.bucket, severity, [*prefixes, *filter(None, [address.key])])
    guard = connect(address.bucket)
    target = parse_target(typed, guard.settings)
    every, wanted = topics(guard.settings), ("alarms", "text" if target.protocol == "email" else "json")
    chosen = {topic: every[topic] for topic in wanted if topic in every}
    found = sorted(_of(guard, target), key=lambda each: not each.pending)  # So a confirmed one wins.
    outdated = _with_another_password(guard, target, found)
    existing = {each.topic: each for each in found if each not in outdated}
    if target.hides_password and not all(topic in existing and existing[topic].arn for topic in chosen):
        raise UserError(
            f"{HIDDEN} only stands for the password of a confirmed subscription. Give the real one."
        )
    grants, notes = None, []
    if target.protocol == "sqs":
        _refuse_own_queues(guard, target)
    if _ours_to_grant(guard, target):
        if (grants := grants_of(guard.aws, target)) is None:
            raise UserError(f"{target} doesn't exist.")
        notes = grants.warnings()
    elif target.protocol in ("sqs", "lambda"):
        notes = [
            f"It is in another account, whose owner must let {' and '.join(chosen.values())} deliver to it."
        ]
    notes += [_REPLACES] if outdated else []
    plan = [
        f"This {'updates' if found else 'subscribes'} {target} ({target.protocol}).",
        f"Alerts: {in_words(policy)}." + (" Also the guard's own alarms." if "alarms" in chosen else ""),
        *(["It adds a statement to its policy, so that the topics may deliver."] if grants else []),
    ]
    manner.confirm(plan + notes)
    if manner.dry_run:
        return _report(target, found, [DRY_RUN], manner, notes=notes)
    sns, new = guard.aws("sns"), set[str]()
    with ExitStack() as rollback:
        for topic_arn in chosen.values():
            if grants and grants.set(topic_arn, granted=True):
                rollback.callback(grants.set, topic_arn, granted=False)
        for topic, topic_arn in chosen.items():  # Alarms first: all before the last step can be taken back.
            only = None if topic == "alarms" else policy
            if made := _subscribe(sns, topic_arn, target, only, existing.get(topic)):
                rollback.callback(sns.unsubscribe, SubscriptionArn=made)
                new.add(made)
        rollback.pop_all()
    for arn in {each.arn for each in outdated} - new:  # Last, so that a failure leaves it subscribed.
        sns.unsubscribe(SubscriptionArn=arn)
    now = _of(guard, target)
    words = ["Updated. SNS can take 15 minutes to apply a changed filter." if existing else "Subscribed."]
    words = ["Changed the password."] if outdated else words
    return _report(target, now, words + [_PENDING] * any(s.pending for s in now), manner, notes=notes)


def _with_another_password(
    guard: GuardedBucket, target: Target, found: list[Subscription]
) -> list[Subscription]:
    """SNS can't change an endpoint. A listing hides its password, and only its attributes show it."""
    if str(target) == target.endpoint:
        return []
    attributes = guard.aws("sns").get_subscription_attributes
    readable = (each for each in found if each.arn and each.filter is not None)
    return [
        s for s in readable if attributes(SubscriptionArn=s.arn)["Attributes"]["Endpoint"] != target.endpoint
    ]


def _refuse_own_queues(guard: GuardedBucket, target: Target) -> None:
    """Alerts there would count as events, or raise the alarm for lost ones."""
    if target == parse_target(guard.settings.events_queue_url, guard.settings):
        raise UserError("That is the guard's own queue of events. Give a queue of yours.")
    with ignoring("AccessDenied", "AccessDeniedException"):  # Not every subscriber may look.
        own_queue = queue_attributes(guard.aws("sqs"), guard.settings.events_queue_url)
        if target.endpoint == dead_letters_arn(own_queue):
            raise UserError("That is the guard's own queue of dead letters. Give a queue of yours.")


def _subscribe(
    sns: Any, topic_arn: str, target: Target, policy: dict[str, Any] | None, existing: Subscription | None
) -> str | None:
    """Returns the ARN of a new subscription that needs no confirmation."""
    where = {"TopicArn": topic_arn, "Protocol": target.protocol, "Endpoint": target.endpoint}
    if existing is None:
        attributes = {"FilterPolicy": json.dumps(policy)} if policy else {}
        attributes |= {"RawMessageDelivery": "true"} if target.protocol == "sqs" else {}
        arn = str(sns.subscribe(**where, Attributes=attributes)["SubscriptionArn"])
        return arn if arn.startswith("arn:") else None
    # Asking again sends the confirmation again, and is the only way to learn a pending one's ARN.
    arn = existing.arn or sns.subscribe(**where, ReturnSubscriptionArn=True)["SubscriptionArn"]
    if policy and policy != existing.filter:
        sns.set_subscription_attributes(
            SubscriptionArn=arn, AttributeName="FilterPolicy", AttributeValue=json.dumps(policy)
        )
    return None


def unsubscribe(bucket: str, typed: str, manner: Manner) -> None:
    guard = connect(name := _whole_bucket(bucket))
    target = parse_target(typed, guard.settings)
    existing = _of(guard, target)
    grants = grants_of(guard.aws, target) if _ours_to_grant(guard, target) else None
    if existing or grants:
        also = ", and takes back the topics' right to deliver there" if grants else ""
        manner.confirm([f"This stops all that {SCHEME}{name} sends to {target}{also}."])
    if manner.dry_run:
        return _report(target, existing, [DRY_RUN], manner, removed=0)
    confirmed, pending = [each for each in existing if each.arn], [each for each in existing if each.pending]
    for each in confirmed:
        guard.aws("sns").unsubscribe(SubscriptionArn=each.arn)
    if grants:
        for topic_arn in topics(guard.settings).values():
            grants.set(topic_arn, granted=False)
    words = ["Unsubscribed."] if confirmed else [] if pending else [f"{target} is not subscribed."]
    if pending:
        words.append("SNS can't remove one that is pending. It gets nothing, and lapses unless confirmed.")
    return _report(target, pending, words, manner, removed=len(confirmed))


def show(bucket: str, *, as_json: bool) -> None:
    name = _whole_bucket(bucket)
    found = list_subscriptions(connect(name))
    rows = [
        f"{s.protocol:<7}{s.topic:<7}{s.endpoint} ({'PENDING' if s.pending else in_words(s.filter)})"
        for s in sorted(found, key=lambda each: (each.endpoint, each.topic == "alarms"))
    ]
    nobody = f"Nobody is subscribed. Run: tfstate-guard subscribe {SCHEME}{name} you@example.com"
    lines = [f"{'KIND':<7}{'TOPIC':<7}TARGET", *rows] if rows else [nobody]
    print_result({"bucket": name, "subscriptions": found}, *lines, as_json=as_json)


def _policy(bucket: str, severity: str, typed: Sequence[str]) -> dict[str, Any]:
    if severity.lower() not in SEVERITIES:
        raise UserError(f"--severity is one of {', '.join(SEVERITIES)}: the lowest that gets through.")
    prefixes = list(dict.fromkeys(p.removeprefix(f"{SCHEME}{bucket}/").removesuffix("*") for p in typed))
    if odd := next((p for p in prefixes if p.startswith(SCHEME) or "*" in p), None):
        raise UserError(f"{odd} is not the start of a key in {bucket}. Write it like prod/, with no pattern.")
    if len(prefixes) > _MOST_PREFIXES:
        raise UserError(f"SNS can filter by at most {_MOST_PREFIXES} prefixes.")
    return filter_policy(severity.lower(), [] if "" in prefixes else prefixes)


def _whole_bucket(text: str) -> str:
    if (address := parse_prefix(text)).key:
        raise UserError(f"This command takes the whole bucket: {SCHEME}{address.bucket}")
    return address.bucket


def _of(guard: GuardedBucket, target: Target) -> list[Subscription]:
    def same(endpoint: str) -> bool:
        if target.protocol == "email":
            return endpoint.lower() == target.endpoint.lower()
        return endpoint == str(target)

    return [s for s in list_subscriptions(guard) if s.protocol == target.protocol and same(s.endpoint)]


def _ours_to_grant(guard: GuardedBucket, target: Target) -> bool:
    return target.protocol in ("sqs", "lambda") and target.account == guard.settings.account


def _report(
    target: Target, now: list[Subscription], words: list[str], manner: Manner, **more: object
) -> None:
    result = {"protocol": target.protocol, "endpoint": str(target), "subscriptions": now, **more}
    manner.report(result, *words)
