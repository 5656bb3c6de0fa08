"""Checks of the guard's own parts: settings, ledger, rule, queue, function, topics."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tfstate_guard.aws import ignoring
from tfstate_guard.errors import UserError
from tfstate_guard.ledger.lease import is_indexed
from tfstate_guard.settings import SWEEP_MINUTES, AlteredKeys, keys_path
from tfstate_guard.table import NO_TABLE
from tfstate_guard.text import counted, some_of
from tfstate_guard_cli.common.subscriptions import dead_letters_arn, list_subscriptions, queue_attributes
from tfstate_guard_cli.doctor.facts import BucketFacts
from tfstate_guard_cli.doctor.finding import Finding

_DRAIN_SECONDS = 3


def guard(facts: BucketFacts) -> Iterator[Finding]:
    if facts.lookup_error:
        raise facts.lookup_error
    if facts.found is None:
        yield Finding(
            "problem",
            f"This account has no guard for the bucket in {facts.region}.",
            f"tfstate-guard deploy s3://{facts.bucket.name}, or with Terraform: tfstate-guard module DIR",
        )
        return
    settings = facts.found.settings
    if not (settings.keys or _has_its_keys(facts)):  # If it has any, they have been read.
        detail = (
            f"The parameters under {keys_path(settings.bucket)} are missing or altered, so it can't start."
        )
        yield Finding("problem", detail, _put_back(facts))
    with ignoring(NO_TABLE):
        facts.aws("dynamodb").describe_table(TableName=settings.ledger_table)
        return
    again = "Apply the module again. If the table was deleted, -replace its aws_lambda_invocation.ledger."
    detail = f"Its table {settings.ledger_table} doesn't exist, so it guards nothing."
    yield Finding("problem", detail, again if facts.by_terraform else _put_back(facts))


def _has_its_keys(facts: BucketFacts) -> bool:
    with suppress(AlteredKeys), ignoring("ParameterNotFound"):
        facts.guard.settings.with_stored_keys(facts.aws("ssm").get_parameter)
        return True
    return False


def mode(facts: BucketFacts) -> Iterator[Finding]:
    settings = facts.guard.settings
    if settings.stored_keys and not settings.keys:
        raise UserError("It needs the setting `keys`, which can't be read.")
    fix = f"When the trial is over, set `mode` to restore, and {facts.redeploy}."
    if settings.mode == "alert":
        yield Finding(
            "warning", "The guard runs in alert mode: it tells of a loss, and restores nothing.", fix
        )
    elif patterns := [rules.pattern for rules in settings.keys if rules.mode == "alert"]:
        yield Finding("warning", f"The guard only alerts on {some_of(patterns)}.", fix)


def rule(facts: BucketFacts) -> Iterator[Finding]:
    rules = _rules_for(facts, facts.queue["QueueArn"])
    if not rules:
        yield Finding("problem", "No EventBridge rule sends events to the guard's queue.", _put_back(facts))
    elif all(each["State"] == "DISABLED" for each in rules):
        name = rules[0]["Name"]
        yield Finding("problem", f"The rule {name} is disabled.", f"aws events enable-rule --name {name}")


def _put_back(facts: BucketFacts) -> str:
    """CloudFormation doesn't notice what was deleted behind its back."""
    return f"To put it back, {'' if facts.by_terraform else 'remove the guard, and '}{facts.redeploy}."


def _rules_for(facts: BucketFacts, target_arn: str) -> list[Any]:
    events = facts.aws("events")
    names = events.get_paginator("list_rule_names_by_target").paginate(TargetArn=target_arn)
    return [events.describe_rule(Name=name) for name in names.search("RuleNames")]


def function(facts: BucketFacts) -> Iterator[Finding]:
    if not facts.mappings:
        yield _unmapped(facts)
        return
    mapping = facts.mappings[0]
    if not any(each["State"] in ("Enabled", "Enabling", "Updating") for each in facts.mappings):
        fix = f"aws lambda update-event-source-mapping --uuid {mapping['UUID']} --enabled"
        yield Finding("problem", f"The function's event source mapping is {mapping['State'].lower()}.", fix)
    name = facts.function["FunctionName"]
    reserved = facts.aws("lambda").get_function_concurrency(FunctionName=name)
    if reserved.get("ReservedConcurrentExecutions") == 0:
        fix = f"aws lambda delete-function-concurrency --function-name {name}"
        yield Finding("problem", "The function is throttled to zero, so it never runs.", fix)
    for schedule in _rules_for(facts, mapping["FunctionArn"]):
        if schedule["State"] == "DISABLED":
            fix = f"aws events enable-rule --name {schedule['Name']}"
            yield Finding("warning", "The sweep's schedule is disabled, so a lost event stays lost.", fix)


def _unmapped(facts: BucketFacts) -> Finding:
    """Something else may read the queue. Events that stay in it show that nothing does."""
    deadline, url = time.monotonic() + _DRAIN_SECONDS, facts.guard.settings.events_queue_url
    while waiting := int(queue_attributes(facts.aws("sqs"), url)["ApproximateNumberOfMessages"]):
        if time.monotonic() > deadline:
            detail = f"No function reads the guard's queue, which holds {counted(waiting, 'event')}."
            return Finding("problem", detail, _put_back(facts))
        time.sleep(0.5)
    return Finding(
        "warning",
        "No Lambda function is mapped to the guard's queue, though no event waits in it.",
        f"To see whether anything answers: tfstate-guard doctor s3://{facts.bucket.name} --drill",
    )


def dead_letters(facts: BucketFacts) -> Iterator[Finding]:
    if not (arn := dead_letters_arn(facts.queue)):
        raise UserError("The guard's queue has no queue for dead letters.")
    url = facts.aws("sqs").get_queue_url(QueueName=arn.split(":")[5])["QueueUrl"]
    if dead := int(queue_attributes(facts.aws("sqs"), url)["ApproximateNumberOfMessages"]):
        yield Finding(
            "problem",
            f"The guard gave up on {counted(dead, 'event')}.",
            "Find the cause in the function's log, then: aws sqs start-message-move-task "
            f"--source-arn {arn} --destination-arn {facts.queue['QueueArn']}",
        )


def index(facts: BucketFacts) -> Iterator[Finding]:
    guard = facts.guard
    judged = guard.ledger.keys.heads()
    heads = {key: head for key, head in guard.bucket.keys() if not guard.policy.excludes(key)}
    lacking = [key for key, head in heads.items() if not is_indexed(judged.get(key), head)]
    has = f"It has {len(heads) - len(lacking)} of {counted(len(heads), 'key')}."
    # One that was just written may still be locked.
    if behind := [key for key in lacking if heads[key].time < time.time() - 60 * SWEEP_MINUTES]:
        yield Finding(
            "warning",
            f"{has} Until it has the rest, the guard reads them after each loss: {some_of(behind, 3)}.",
            f"A sweep fills it every {SWEEP_MINUTES} minutes. If this lasts, {facts.redeploy}.",
        )
    else:
        yield Finding("ok", has)


def subscriptions(facts: BucketFacts) -> Iterator[Finding]:
    found = list_subscriptions(facts.guard)
    heard = {each.topic for each in found if not each.pending}
    fix = f"tfstate-guard subscribe s3://{facts.bucket.name} you@example.com"
    if not heard - {"alarms"}:
        yield Finding("problem", "Nobody gets the alerts.", fix)
    elif facts.guard.settings.alarms_topic_arn and "alarms" not in heard:
        yield Finding("warning", "Nobody gets the alarms, which tell when the guard itself fails.", fix)
    if pending := sorted({each.endpoint for each in found if each.pending}):
        fix = "Confirm each message that SNS sent there. `tfstate-guard subscribe` sends them again."
        yield Finding("warning", f"Not confirmed yet: {some_of(pending)}.", fix)
