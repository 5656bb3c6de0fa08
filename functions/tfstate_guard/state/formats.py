"""The JSON layouts of state formats 1 to 4.

Unnamed fields are skipped without being built, which is where the speed comes from. No type here is
stricter than Terraform's own, since a refusal can lead to a restore: Go accepts `null` anywhere.
"""

import re
from collections.abc import Iterator, Sequence
from json.encoder import encode_basestring
from typing import Annotated, Any, Generic, TypeVar

from msgspec import Meta, Raw, Struct

from tfstate_guard.catalogue.sameness import FOREIGN_ARN
from tfstate_guard.state import hold_entry
from tfstate_guard.state.model import NULL, Details, StateObject
from tfstate_guard.state.secrets import NO_SECRETS, Secrets

_PLACEHOLDER_IDS = frozenset({"", "-", "none", "static", "id-attribute-not-set"})
_ODD_KEY = "?"  # Terraform writes only numbers and strings. Anything else could hold a secret.
_LEGACY_COUNT_INDEX = re.compile(r"^([^.]+\.[^.]+)\.(\d+)$")

Whole = Annotated[int, Meta(ge=0)]
AttributesT = TypeVar("AttributesT")


class Identifiers(Struct, gc=False):
    id: Any = None
    arn: Any = None


class Instance(Struct, gc=False):
    index_key: Any = None
    status: str | None = None
    deposed: str | None = None
    attributes: Identifiers | None = None
    attributes_flat: Identifiers | None = None
    sensitive_attributes: tuple[Raw, ...] | None = None


class RawInstance(Struct, gc=False):
    attributes: Raw = NULL
    attributes_flat: Raw = NULL
    identity: Raw = NULL
    sensitive_attributes: Raw = NULL
    dependencies: Raw = NULL


InstanceT = TypeVar("InstanceT")


class Resource(Struct, Generic[InstanceT], gc=False):
    mode: str | None = None
    module: str | None = None
    type: str | None = None
    name: str | None = None
    provider: str | None = None
    instances: list[InstanceT] | None = None


class LegacyInstance(Struct, Generic[AttributesT], gc=False, kw_only=True):
    id: str | None = None
    attributes: AttributesT = None  # type: ignore[assignment]
    tainted: bool | None = None


class LegacyResource(Struct, Generic[AttributesT], gc=False):
    type: str | None = None
    provider: str | None = None
    primary: LegacyInstance[AttributesT] | None = None
    tainted: list[LegacyInstance[AttributesT] | None] | None = None  # Format 1 only.
    deposed: list[LegacyInstance[AttributesT] | None] | None = None


class LegacyModule(Struct, Generic[AttributesT], gc=False):
    path: list[str] | None = None
    outputs: Raw = NULL
    resources: dict[str, LegacyResource[AttributesT] | None] | None = None


class Versioned(Struct):
    """All that a newer format is sure to keep."""

    version: Whole | None = None


class Header(Versioned):
    serial: Whole | None = None
    lineage: str | None = None
    encrypted_data: str | None = None
    format_version: Any = None  # Marks the output of `terraform show -json`.


class Document(Header, Generic[InstanceT, AttributesT]):
    resources: list[Resource[InstanceT]] | None = None
    modules: list[LegacyModule[AttributesT] | None] | None = None


class Outline(Header):
    """Its resources stay undecoded, since most are the same as in the version before."""

    outputs: Raw = NULL
    resources: Raw = NULL
    modules: list[LegacyModule[Identifiers | None] | None] | None = None


Detailed = Document[RawInstance, Raw]

_NO_IDENTIFIERS = Identifiers()


def extent(resources: Sequence[Resource[Instance]]) -> tuple[int, int]:
    """How many entries they have, and about how long their addresses are together. Nothing is built."""
    entries = length = 0
    for r in resources:
        entries += (own := len(r.instances or ()))
        length += own * (len(r.module or "") + len(r.type or "") + len(r.name or ""))
    return entries, length


def legacy_extent(document: Outline) -> tuple[int, int]:
    sizes = []
    for module in filter(None, document.modules or ()):
        resources = list(filter(None, (module.resources or {}).values()))
        entries = sum(1 + len(r.tainted or ()) + len(r.deposed or ()) for r in resources)
        sizes.append((entries, sum(len(name) + len("module..") for name in module.path or ())))
    return sum(entries for entries, _ in sizes), sum(entries * length for entries, length in sizes)


def is_hold(resource: Resource[Any]) -> bool:
    return hold_entry.is_entry(resource.mode, resource.module, resource.type, resource.name)


def marks_any(paths: Raw) -> bool:
    return len(paths) > len(NULL)


def details_in(document: Detailed) -> list[Details]:
    """In the order of the state's objects."""
    if document.version != 4:
        return [Details(found.attributes or NULL) for *_, found in _legacy_instances(document.modules)]
    return details_of(document.resources or ())


def details_of(resources: Sequence[Resource[RawInstance]]) -> list[Details]:
    return [
        Details(
            found.attributes_flat if found.attributes == NULL else found.attributes,
            found.identity,
            found.sensitive_attributes,
            found.dependencies,
        )
        for resource in resources
        if resource.mode == "managed" and not is_hold(resource)
        for found in resource.instances or ()
    ]


def data_sources_in(resources: Sequence[Resource[RawInstance]]) -> Iterator[tuple[str, Details]]:
    """Each with its type."""
    for resource in resources:
        for found in resource.instances or () if resource.mode != "managed" else ():
            yield resource.type or "", Details(found.attributes, sensitive_paths=found.sensitive_attributes)


def objects_in(
    resources: Sequence[Resource[Instance]], position: int = 0, secrets: Secrets = NO_SECRETS
) -> tuple[list[StateObject], bool]:
    """They come with whether any, or a data source, marks something sensitive."""
    objects, marked = list[StateObject](), False
    for resource in resources:
        if resource.mode != "managed":
            marked |= any(instance.sensitive_attributes for instance in resource.instances or ())
            continue
        kind, provider = resource.type or "", resource.provider or ""
        name = f"{resource.module}.{kind}.{resource.name}" if resource.module else f"{kind}.{resource.name}"
        own_arn = kind not in FOREIGN_ARN
        for instance in resource.instances or ():
            # The usual cases come first and make no call: this loop is a sixth of a diff's time.
            key = instance.index_key
            if key is not None and type(key) is not int:
                key = encode_basestring(key) if type(key) is str else _ODD_KEY
            found = instance.attributes or instance.attributes_flat or _NO_IDENTIFIERS
            id, arn = found.id, found.arn
            if instance.sensitive_attributes:
                marked = True
            objects.append(
                StateObject(
                    name if key is None else f"{name}[{key}]",
                    instance.deposed or None,
                    kind,
                    id if type(id) is str and id not in _PLACEHOLDER_IDS else _real_id(id),
                    arn if own_arn and type(arn) is str and arn[:4] == "arn:" else None,
                    provider,
                    instance.status == "tainted",
                    position,
                    secrets,
                )
            )
            position += 1
    return objects, marked


def legacy_objects(document: Outline, secrets: Secrets) -> list[StateObject]:
    objects: list[StateObject] = []
    for address, resource, deposed, tainted, instance in _legacy_instances(document.modules):
        found = instance.attributes or _NO_IDENTIFIERS
        objects.append(
            StateObject(
                address,
                deposed,
                resource.type or "",
                _real_id(instance.id or found.id),
                None if resource.type in FOREIGN_ARN else _real_arn(found.arn),
                resource.provider or "",
                tainted,
                len(objects),
                secrets,
            )
        )
    return objects


def _legacy_instances(
    modules: Sequence[LegacyModule[AttributesT] | None] | None,
) -> Iterator[tuple[str, LegacyResource[AttributesT], str | None, bool, LegacyInstance[AttributesT]]]:
    for module in filter(None, modules or ()):
        prefix = "".join(f"module.{name}." for name in (module.path or [])[1:])
        for key, resource in (module.resources or {}).items():
            if resource is None or key.startswith("data."):
                continue
            address = prefix + _LEGACY_COUNT_INDEX.sub(r"\1[\2]", key)
            if resource.primary:
                yield address, resource, None, bool(resource.primary.tainted), resource.primary
            for instance in filter(None, resource.tainted or ()):
                yield address, resource, None, True, instance
            # These formats have no deposed keys; Terraform numbers them when it upgrades.
            for number, instance in enumerate(filter(None, resource.deposed or ()), start=1):
                yield address, resource, f"{number:08x}", bool(instance.tainted), instance


def _real_id(value: object) -> str | None:
    if type(value) is str:
        return None if value in _PLACEHOLDER_IDS else value
    return str(value) if type(value) is int else None


def _real_arn(value: object) -> str | None:
    return value if type(value) is str and value.startswith("arn:") else None
