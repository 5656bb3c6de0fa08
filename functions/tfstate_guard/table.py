"""A DynamoDB table whose items are plain values. In a condition, `#name` is an attribute, `:name` a value."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from boto3.dynamodb.types import TypeDeserializer, TypeSerializer
from botocore.exceptions import ClientError

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

Item = dict[str, Any]
Write = dict[str, Any]  # One part of a transaction.
NO_TABLE = "ResourceNotFoundException"
MOST_PUTS, MOST_GETS = 25, 100  # In one batch.
_SERIALIZER, _DESERIALIZER = TypeSerializer(), TypeDeserializer()
_BATCH_PAUSES = (0.1, 0.2, 0.5, 1, 2, 4)
_THROTTLES = (
    *("ProvisionedThroughputExceededException", "ThrottlingException", "RequestLimitExceeded"),
    # A transaction gives these as its reasons. Two that meet on one item are a wait too.
    *("ProvisionedThroughputExceeded", "ThrottlingError", "TransactionConflict"),
    *("TransactionConflictException", "TransactionInProgressException"),
)


class Table:
    def __init__(self, dynamodb: "DynamoDBClient", name: str) -> None:
        self.dynamodb, self.name = dynamodb, name

    def get(self, key: Item) -> Item | None:
        found = self.dynamodb.get_item(TableName=self.name, Key=encoded(key), ConsistentRead=True)
        return decoded(found["Item"]) if "Item" in found else None

    def put(self, item: Item, only_if: str = "", **values: object) -> None:
        self.dynamodb.put_item(**self.putting(item, only_if, **values)["Put"])

    def put_batch(self, items: Sequence[Item]) -> None:
        puts = {self.name: [{"PutRequest": {"Item": encoded(item)}} for item in items]}
        _until_done(self.dynamodb.batch_write_item, puts, "UnprocessedItems")

    def delete_batch(self, keys: Sequence[Item]) -> None:
        deletes = {self.name: [{"DeleteRequest": {"Key": encoded(key)}} for key in keys]}
        _until_done(self.dynamodb.batch_write_item, deletes, "UnprocessedItems")

    def get_batch(self, keys: Sequence[Item]) -> list[Item]:
        """Those that exist, in no order."""
        return [item for _, item in get_across(self.dynamodb, [(self.name, key) for key in keys])]

    def delete(self, key: Item, only_if: str = "", **values: object) -> None:
        self.dynamodb.delete_item(**self.deleting(key, only_if, **values)["Delete"])

    def update(self, key: Item, changes: Item, only_if: str, **values: object) -> Item:
        """Returns the whole item as it was before."""
        request = self.updating(key, changes, only_if, **values)["Update"]
        return decoded(self.dynamodb.update_item(ReturnValues="ALL_OLD", **request).get("Attributes", {}))

    def transact(self, writes: Sequence[Write]) -> bool:
        """All of them or, if a condition fails, none. Returns which."""
        try:
            self.dynamodb.transact_write_items(TransactItems=cast("Any", writes))
        except ClientError as error:
            if "ConditionalCheckFailed" not in _codes(error):
                raise
            return False
        return True

    def putting(self, item: Item, only_if: str = "", **values: object) -> Write:
        return {"Put": {"Item": encoded(item), **self._request(values, ConditionExpression=only_if)}}

    def deleting(self, key: Item, only_if: str = "", **values: object) -> Write:
        return {"Delete": {"Key": encoded(key), **self._request(values, ConditionExpression=only_if)}}

    def updating(self, key: Item, changes: Item, only_if: str, **values: object) -> Write:
        """None removes an attribute."""
        new = {name: value for name, value in changes.items() if value is not None}
        clauses = {
            "SET": [f"#{name} = :{name}" for name in new],
            "REMOVE": [f"#{name}" for name in changes if name not in new],
        }
        update = " ".join(f"{verb} {', '.join(terms)}" for verb, terms in clauses.items() if terms)
        request = self._request(new | values, UpdateExpression=update, ConditionExpression=only_if)
        return {"Update": {"Key": encoded(key), **request}}

    def query(self, condition: str, **values: object) -> Iterator[Item]:
        request = self._request(values, KeyConditionExpression=condition)
        return _items(self.dynamodb.get_paginator("query").paginate(ConsistentRead=True, **request))

    def scan(
        self, where: str = "", *, index: str = "", consistent: bool = False, **values: object
    ) -> Iterator[Item]:
        request = self._request(values, FilterExpression=where)
        request |= {"IndexName": index} if index else {"ConsistentRead": consistent}
        return _items(self.dynamodb.get_paginator("scan").paginate(**request))

    def _request(self, values: Mapping[str, object], **expressions: str) -> dict[str, Any]:
        names = {name: name[1:] for name in re.findall(r"#\w+", " ".join(expressions.values()))}
        placeholders = encoded({f":{name}": value for name, value in values.items()})
        parts = {"ExpressionAttributeNames": names, "ExpressionAttributeValues": placeholders, **expressions}
        return {"TableName": self.name} | {name: part for name, part in parts.items() if part}


def throttled(error: BaseException) -> bool:
    return isinstance(error, ClientError) and not _codes(error).isdisjoint(_THROTTLES)


def _codes(error: ClientError) -> set[str | None]:
    reasons = error.response.get("CancellationReasons", [])
    return {error.response.get("Error", {}).get("Code"), *(reason.get("Code") for reason in reasons)}


def get_across(
    dynamodb: "DynamoDBClient", keys: Iterable[tuple[str, Item]], *, patient: bool = True
) -> list[tuple[str, Item]]:
    """One batch. Each key, and each item found, comes with its table."""
    gets = dict[str, Any]()
    for table, key in keys:
        gets.setdefault(table, {"Keys": [], "ConsistentRead": True})["Keys"].append(encoded(key))
    answers = _until_done(dynamodb.batch_get_item, gets, "UnprocessedKeys", patient) if gets else []
    return [
        (table, decoded(i)) for each in answers for table, found in each["Responses"].items() for i in found
    ]


def _until_done(call: Callable[..., Any], asked: Any, rest: str, patient: bool = True) -> list[Any]:
    """A batch that is throttled in part returns the rest, and one that is throttled whole raises."""
    answers = []
    for pause in (0, *_BATCH_PAUSES):
        if pause:
            time.sleep(pause)
        try:
            answers.append(call(RequestItems=asked))
        except ClientError as error:
            if not (patient and throttled(error)):
                raise
        else:
            if not (asked := answers[-1].get(rest)):
                return answers
    raise ClientError({"Error": {"Code": _THROTTLES[0], "Message": "It stayed throttled."}}, "batch")


def encoded(item: Item) -> Any:
    """Most values are text, for which boto3 would try five other types first."""
    return {name: {"S": v} if type(v) is str else _SERIALIZER.serialize(v) for name, v in item.items()}


def decoded(item: Any) -> Item:
    return {name: v["S"] if "S" in v else _DESERIALIZER.deserialize(v) for name, v in item.items()}


def _items(pages: Iterable[Any]) -> Iterator[Item]:
    return (decoded(item) for page in pages for item in page["Items"])
