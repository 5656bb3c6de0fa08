"""Changes to moto, where the guard depends on how AWS really behaves."""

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
        setattr(backend, name, correction(getattr(backend, name)))


def _of_living_distributions(list_tags: Method) -> Method:
    """moto gives tags for any ARN."""

    def tags(self: CloudFrontBackend, resource: str) -> Any:
        if ":distribution/" in resource and resource.rpartition("/")[2] not in self.distributions:
            raise CloudFrontException("NoSuchResource", "There is no such distribution.")
        return list_tags(self, resource)

    return tags


def _of_living_rules(describe_tags: Method) -> Method:
    """moto gives tags for any ARN."""

    from moto.elbv2.exceptions import RuleNotFoundError

    def tags(self: Any, resource_arns: list[str]) -> Any:
        listeners = [
            each for balancer in self.load_balancers.values() for each in balancer.listeners.values()
        ]
        rules = {rule.arn for listener in listeners for rule in listener.rules.values()}
        if any(":listener-rule/" in arn and arn not in rules for arn in resource_arns):
            raise RuleNotFoundError
        return describe_tags(self, resource_arns)

    return tags


def _leaving_a_guards_messages(create_mapping: Method) -> Method:
    """moto would take each message as it is sent, for Docker. `Mapping` polls in its place."""

    def create(self: Any, spec: dict[str, Any]) -> Any:
        mapping = create_mapping(self, spec)
        if self.get_function(mapping.function_arn).handler == GUARD_FUNCTION.handler:
            for queue in list(sqs_backends[self.account_id][self.region_name].queues.values()):
                queue.lambda_event_source_mappings.pop(mapping.function_arn, None)
        return mapping

    return create


def _unless_only_scheduled(send_to_targets: Method) -> Method:
    """moto takes a schedule for a rule that matches all, fails on it, and drops the event for later rules."""

    def send(self: Any, *event: Any, **options: Any) -> None:
        if not self.scheduled_expression or self.event_pattern.get_pattern():
            send_to_targets(self, *event, **options)

    return send


def _notifying(delete_object: Method) -> Method:
    """moto sends no event for a delete in a versioned bucket."""

    def delete(self: S3Backend, bucket_name: str, key_name: str, *args: Any, **options: Any) -> Any:
        deleted, meta = delete_object(self, bucket_name, key_name, *args, **options)
        bucket = self.get_bucket(bucket_name)
        if deleted and bucket.is_versioned:
            key = SimpleNamespace(name=key_name, size=0, etag="", version_id=meta["version-id"])
            event = notifications.S3NotificationEvent.OBJECT_REMOVED_DELETE_MARKER_CREATED_EVENT
            notifications.send_event(self.account_id, event, bucket, key)
        return deleted, meta

    return delete


def _with_the_eventbridge_flag(get_bucket_notification: Method) -> Method:
    """moto keeps the flag, and leaves it out of its answer."""

    def get(self: S3Response) -> Any:
        status, headers, body = get_bucket_notification(self)
        stored = self.backend.get_bucket_notification_configuration(self.bucket_name)
        if stored and stored.event_bridge is not None:
            root = ElementTree.fromstring(body)  # noqa: S314 - moto has just written it.
            ElementTree.SubElement(root, "EventBridgeConfiguration")
            body = ElementTree.tostring(root, encoding="unicode")
        return status, headers, body

    return get


class _Uncopied(list[Any]):
    def __deepcopy__(self, _: object) -> "_Uncopied":
        return self


def _without_copying(list_object_versions: Method) -> Method:
    """moto copies every body in the bucket for each listing, and sorts by time alone."""

    def list_versions(self: S3Backend, bucket_name: str, *, prefix: str = "", **options: Any) -> Any:
        keys: Any = self.get_bucket(bucket_name).keys
        # Newest first, which moto's stable sort keeps for versions of the same instant.
        matching = [
            (key, _Uncopied(found[::-1])) for key, found in keys.iterlists() if key.startswith(prefix)
        ]
        bucket = SimpleNamespace(keys=SimpleNamespace(iterlists=lambda: matching))
        narrowed = SimpleNamespace(get_bucket=lambda _: bucket)
        return list_object_versions(narrowed, bucket_name, prefix=prefix, **options)

    return list_versions


def _of_one_partition(query: Method) -> Method:
    """moto sorts the whole table for each query."""

    def narrowed(self: Table, hash_key: Any, *args: Any, **options: Any) -> Any:
        if not options.get("index_name") and self.range_key_attr:
            whole, self = self.items, copy.copy(self)
            self.items = defaultdict(dict, {hash_key: dict(whole.get(hash_key, {}))})
        return query(self, hash_key, *args, **options)

    return narrowed


def _with_no_copy_to_roll_back_to(transact: Method) -> Method:
    """moto copies the whole table. If a condition fails it goes back to that, and loses others' writes."""
    turn = threading.Lock()

    def conditions_first(self: DynamoDBBackend, writes: list[dict[str, Any]]) -> None:
        requests, backend = [request for write in writes for request in write.values()], copy.copy(self)
        backend.tables = {r["TableName"]: copy.copy(self.get_table(r["TableName"])) for r in requests}
        for table in backend.tables.values():
            vars(table)["__deepcopy__"] = lambda _: None
        with turn:
            transact(backend, [{"ConditionCheck": {"Key": r.get("Item")} | r} for r in requests])
            transact(backend, writes)

    return conditions_first


def _alone_in_the_queue(method: Method) -> Method:
    """moto drops a message that arrives during a delete, and can give one message to two receivers."""

    def alone(self: SQSBackend, queue_name: str, *args: Any, **options: Any) -> Any:
        # A long poll waits on this same condition, which frees it meanwhile.
        with self.get_queue(queue_name)._messages_lock:
            return method(self, queue_name, *args, **options)

    return alone
