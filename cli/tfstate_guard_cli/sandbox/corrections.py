"""Changes to moto, where the guard depends on how AWS really behaves. Each gets the method it replaces."""

import copy
import functools
import threading
from collections import defaultdict
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any
from xml.etree import ElementTree

from moto.cloudfront.exceptions import CloudFrontException
from moto.cloudfront.models import CloudFrontBackend
from moto.dynamodb.models import DynamoDBBackend
from moto.dynamodb.models.table import Table
from moto.s3 import notifications
from moto.s3.models import S3Backend
from moto.s3.responses import S3Response
from moto.sqs.models import SQSBackend, sqs_backends

from tfstate_guard_deploy.resources import GUARD_FUNCTION

Method = Callable[..., Any]
_TRANSACTING = threading.Lock()


@functools.cache
def correct_moto() -> None:
    # Late, since it makes a boto3 session, which must not see the user's profile.
    from moto.awslambda.models import LambdaBackend
    from moto.elbv2.models import ELBv2Backend
    from moto.events.models import Rule

    for backend, name, correction in (
        (CloudFrontBackend, "list_tags_for_resource", _of_living_distributions),
        (DynamoDBBackend, "transact_write_items", _with_no_copy_to_roll_back_to),
        (Table, "query", _of_one_partition),
        (ELBv2Backend, "describe_tags", _of_living_rules),
        (LambdaBackend, "create_event_source_mapping", _leaving_a_guards_messages),
        (Rule, "send_to_targets", _unless_only_scheduled),
        (S3Backend, "delete_object", _notifying),
        (S3Backend, "list_object_versions", _without_copying),
        (S3Response, "get_bucket_notification", _with_the_eventbridge_flag),
        (SQSBackend, "receive_message", _alone_in_the_queue),
        (SQSBackend, "delete_message", _alone_in_the_queue),
        (SQSBackend, "change_message_visibility", _alone_in_the_queue),
    ):
        setattr(backend, name, functools.partialmethod(correction, getattr(backend, name)))


def _of_living_distributions(self: CloudFrontBackend, list_tags: Method, resource: str) -> Any:
    """moto gives tags for any ARN."""
    if ":distribution/" in resource and resource.rpartition("/")[2] not in self.distributions:
        raise CloudFrontException("NoSuchResource", "There is no such distribution.")
    return list_tags(self, resource)


def _of_living_rules(self: Any, describe_tags: Method, resource_arns: list[str]) -> Any:
    """moto gives tags for any ARN."""
    from moto.elbv2.exceptions import RuleNotFoundError

    listeners = [each for balancer in self.load_balancers.values() for each in balancer.listeners.values()]
    rules = {rule.arn for listener in listeners for rule in listener.rules.values()}
    if any(":listener-rule/" in arn and arn not in rules for arn in resource_arns):
        raise RuleNotFoundError
    return describe_tags(self, resource_arns)


def _leaving_a_guards_messages(self: Any, create_mapping: Method, spec: dict[str, Any]) -> Any:
    """moto would take each message as it is sent, for Docker. `Triggers` polls in its place."""
    mapping = create_mapping(self, spec)
    if self.get_function(mapping.function_arn).handler == GUARD_FUNCTION.handler:
        for queue in list(sqs_backends[self.account_id][self.region_name].queues.values()):
            queue.lambda_event_source_mappings.pop(mapping.function_arn, None)
    return mapping


def _unless_only_scheduled(self: Any, send_to_targets: Method, *event: Any, **options: Any) -> None:
    """moto takes a schedule for a rule that matches all, fails on it, and drops the event for later rules."""
    if not self.scheduled_expression or self.event_pattern.get_pattern():
        send_to_targets(self, *event, **options)


def _notifying(
    self: S3Backend, delete_object: Method, bucket_name: str, key_name: str, *args: Any, **options: Any
) -> Any:
    """moto sends no event for a delete in a versioned bucket."""
    deleted, meta = delete_object(self, bucket_name, key_name, *args, **options)
    bucket = self.get_bucket(bucket_name)
    if deleted and bucket.is_versioned:
        key = SimpleNamespace(name=key_name, size=0, etag="", version_id=meta["version-id"])
        event = notifications.S3NotificationEvent.OBJECT_REMOVED_DELETE_MARKER_CREATED_EVENT
        notifications.send_event(self.account_id, event, bucket, key)
    return deleted, meta


def _with_the_eventbridge_flag(self: S3Response, get_bucket_notification: Method) -> Any:
    """moto keeps the flag, and leaves it out of its answer."""
    status, headers, body = get_bucket_notification(self)
    stored = self.backend.get_bucket_notification_configuration(self.bucket_name)
    if stored and stored.event_bridge is not None:
        root = ElementTree.fromstring(body)  # noqa: S314 - moto has just written it.
        ElementTree.SubElement(root, "EventBridgeConfiguration")
        body = ElementTree.tostring(root, encoding="unicode")
    return status, headers, body


class _Uncopied(list[Any]):
    def __deepcopy__(self, _: object) -> "_Uncopied":
        return self


def _without_copying(
    self: S3Backend, list_object_versions: Method, bucket_name: str, *, prefix: str = "", **options: Any
) -> Any:
    """moto copies every body in the bucket for each listing, and sorts by time alone."""
    keys: Any = self.get_bucket(bucket_name).keys
    # Newest first, which moto's stable sort keeps for versions of the same instant.
    matching = [(key, _Uncopied(found[::-1])) for key, found in keys.iterlists() if key.startswith(prefix)]
    bucket = SimpleNamespace(keys=SimpleNamespace(iterlists=lambda: matching))
    narrowed = SimpleNamespace(get_bucket=lambda _: bucket)
    return list_object_versions(narrowed, bucket_name, prefix=prefix, **options)


def _of_one_partition(self: Table, query: Method, hash_key: Any, *args: Any, **options: Any) -> Any:
    """moto sorts the whole table for each query."""
    if not options.get("index_name") and self.range_key_attr:
        whole, self = self.items, copy.copy(self)
        self.items = defaultdict(dict, {hash_key: dict(whole.get(hash_key, {}))})
    return query(self, hash_key, *args, **options)


def _with_no_copy_to_roll_back_to(
    self: DynamoDBBackend, transact: Method, writes: list[dict[str, Any]]
) -> None:
    """moto copies the whole table. If a condition fails it goes back to that, and loses others' writes."""
    requests, backend = [request for write in writes for request in write.values()], copy.copy(self)
    backend.tables = {r["TableName"]: copy.copy(self.get_table(r["TableName"])) for r in requests}
    for table in backend.tables.values():
        vars(table)["__deepcopy__"] = lambda _: None
    with _TRANSACTING:
        transact(backend, [{"ConditionCheck": {"Key": r.get("Item")} | r} for r in requests])
        transact(backend, writes)


def _alone_in_the_queue(self: SQSBackend, method: Method, queue_name: str, *args: Any, **options: Any) -> Any:
    """moto drops a message that arrives during a delete, and can give one message to two receivers."""
    # A long poll waits on this same condition, which frees it meanwhile.
    with self.get_queue(queue_name)._messages_lock:
        return method(self, queue_name, *args, **options)
