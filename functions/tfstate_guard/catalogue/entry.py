"""What an entry of the catalogue can say. Strings with braces are templates: see `catalogue.template`."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tfstate_guard.catalogue.template import attributes_in

# Where IAM's name for a service is not botocore's.
_IAM_PREFIXES = {
    "accessanalyzer": "access-analyzer",
    "amp": "aps",
    "efs": "elasticfilesystem",
    "elbv2": "elasticloadbalancing",
    "opensearch": "es",
}
NOT_FOUND = "ResourceNotFoundException"
DELETED = ("deleted", "deleting")

_NONE: Mapping[str, Any] = {}

Names = str | tuple[str, ...]
Fields = str | Mapping[str, Any]  # A lone name stands for `{name: "{id}"}`.
Values = Mapping[str, str]


@dataclass(frozen=True)
class Check:
    """For an object that is no single item: whether those that match amount to it, or None if unclear."""

    decide: Callable[[list[Any], Values], bool | None]
    reads: tuple[str, ...] = ()  # The attributes that it needs. `name.*` is a list: see `attributes.listed`.


@dataclass(frozen=True)
class Batch:
    """A list parameter that many objects share. The call must not fail because one of them is missing."""

    template: str
    size: int


@dataclass(frozen=True, eq=False)
class Lookup:
    """One read-only call, and how to find an object in its reply. Paths into the reply are JMESPath."""

    service: str
    operation: str
    params: Mapping[str, Any] = field(default_factory=dict)
    items: str = "@"  # The object, or a list of candidates.
    match: Mapping[str, str] = field(default_factory=dict)  # Path in an item -> what it must equal.
    # Errors which mean that all that the call asked for is gone: "Code", or "Code: part of its message".
    not_found: tuple[str, ...] = ()
    found: tuple[str, ...] = ()  # Errors which AWS gives only after it has found the object.
    nested: str | None = None  # A list in each item. Its members are the candidates, with the item's fields.
    fold: Callable[[str], str] = str  # Applied to both sides of `match`.
    status: str | None = None
    dead: tuple[str, ...] = ()  # Statuses, in any case, of what is deleted but still listed.
    unsure: tuple[str, ...] = ()  # Statuses that a living object and a deleted one can both have.
    same: Mapping[str, str] = field(default_factory=dict)  # As `match`; tells the object from a namesake.
    created: str | None = None  # The item's creation time, which does so too.
    check: Check | None = None
    confirm_found: "Lookup | None" = None  # What this call finds may be deleted, so that one decides.
    confirm_missing: "Lookup | None" = None  # `not_found` may be a denial, unless that one misses it too.
    doubt: str | None = None  # If this finds anything in a reply, the reply can't be trusted.
    next_page: str | None = None  # What names the next page, if botocore has no paginator.
    one_page: bool = False  # The object is on the first page or on none.
    iam_action: str | None = None  # If it isn't named after the call.
    iam_resource: str = "*"
    of_parent: bool = False  # It finds what the object can't outlive, so by itself it can only show it gone.

    @property
    def action(self) -> str:
        return self.iam_action or f"{_IAM_PREFIXES.get(self.service, self.service)}:{self.operation}"

    def with_confirmations(self) -> Iterator["Lookup"]:
        yield self
        yield from filter(None, (self.confirm_found, self.confirm_missing))

    @property
    def attributes(self) -> set[str]:
        templates: list[str] = []
        fields = [[each.params, each.match, each.same] for each in self.with_confirmations()]
        map_templates(fields, templates.append, lambda batch: templates.append(batch.template))
        checked = (name for each in self.with_confirmations() if each.check for name in each.check.reads)
        return {name for template in templates for name in attributes_in(template)}.union(checked)


@dataclass(frozen=True, eq=False)
class ResourceType:
    lookups: tuple[Lookup, ...] = ()  # The first one whose attributes the object has is used.
    kept: bool = False  # A real destroy leaves it in place...
    unless: str | None = None  # ...unless this attribute is true.
    kept_if: Mapping[str, str] = field(default_factory=dict)  # Attribute -> the value that makes it so.
    arn: str | None = "arn"  # The attribute whose ARN, if it holds one, says where the object is.
    account: str = "{owner_id|account?}"
    region: str | None = "region"  # None where that attribute means some other region.
    import_ids: tuple[str, ...] = ("{id}",)  # The first that can be filled is used.
    lag: int = 0  # For so many seconds after a destroy, AWS may still show it.

    @property
    def calls(self) -> list[Lookup]:
        return [each for lookup in self.lookups for each in lookup.with_confirmations()]

    @property
    def how(self) -> str:
        if self.kept:
            return "kept"
        return "parent" if all(call.of_parent for call in self.calls) else "probed"


Entries = dict[str, ResourceType | Lookup]


def get(
    call: str,
    params: Fields = _NONE,
    items: str = "@",
    *,
    not_found: Names = (),
    dead: Mapping[str, Names] = _NONE,
    **options: Any,
) -> Lookup:
    """A "service:Operation" that gives one object. `dead` maps its status's path to those statuses."""
    (service, operation), [(status, statuses)] = call.split(":"), dead.items() or [(None, ())]
    options |= {"not_found": _names(not_found), "status": status, "dead": _names(statuses)}
    return Lookup(service, operation, _fields(params), items, **options)


def find(call: str, match: Fields, params: Fields = _NONE, *, items: str = "", **options: Any) -> Lookup:
    """A call that lists candidates. Unless `items` says otherwise, `ListAliases` gives `Aliases`."""
    items = items or re.sub(r".+:(Describe|Get|List)", "", call)
    return get(call, params, items, match=_fields(match), **options)


def described(service: str, name: str, key: str, **options: Any) -> Lookup:
    """As many services name it: `DescribeTable` takes a `TableName`, and gives a `Table`."""
    return get(f"{service}:Describe{name}", name + key, name, **options)


def holding(path: str) -> str:
    """The `items` of a setting that a reply leaves out, or leaves empty, once it is deleted."""
    return f"[{path}][?@]"


def _names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


def _fields(fields: Fields) -> Mapping[str, Any]:
    return {fields: "{id}"} if isinstance(fields, str) else fields


def kind(*lookups: Lookup, import_id: Names = "{id}", **options: Any) -> ResourceType:
    """An entry that is a lone lookup needs no `kind` around it."""
    return ResourceType(lookups, import_ids=_names(import_id), **options)


def kept(*lookups: Lookup, **options: Any) -> ResourceType:
    return kind(*lookups, kept=True, **options)


def using(lookup: Lookup, **fields: str) -> Lookup:
    """The same lookup for a type whose attributes differ: `id="{vpc_id}"` replaces each `{id}`."""

    def renamed(text: str) -> str:
        for name, template in fields.items():
            text = text.replace(f"{{{name}}}", template)
        return text

    params, match = map_templates(
        [lookup.params, lookup.match], renamed, lambda batch: Batch(renamed(batch.template), batch.size)
    )
    confirming = [each and using(each, **fields) for each in (lookup.confirm_found, lookup.confirm_missing)]
    return replace(
        lookup, params=params, match=match, confirm_found=confirming[0], confirm_missing=confirming[1]
    )


def parent(lookup: Lookup, **fields: str) -> Lookup:
    """A lookup of the object's parent. `fields` say which of the child's attributes name it."""
    return replace(using(lookup, **fields), same={}, confirm_found=None, of_parent=True)


def within(of_parent: Lookup, *own: Lookup, **options: Any) -> ResourceType:
    """The parent is asked first: that takes fewer calls, and works with a role that lacks the newer action.

    If it lives, the first of `own` whose attributes the object has decides.
    """
    return kind(*(replace(of_parent, confirm_found=each) for each in own), of_parent, **options)


def map_templates(value: Any, on_text: Callable[[str], Any], on_batch: Callable[[Batch], Any]) -> Any:
    """A copy of nested parameters, with each string and each batch replaced."""
    match value:
        case str():
            return on_text(value)
        case Batch():
            return on_batch(value)
        case dict():
            return {key: map_templates(member, on_text, on_batch) for key, member in value.items()}
        case list():
            return [map_templates(member, on_text, on_batch) for member in value]
    return value
