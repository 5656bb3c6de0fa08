"""botocore's models of AWS's services, cut down to what the functions use."""

import ast
import gzip
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from tfstate_guard.catalogue.known import CATALOGUE

_MODEL = re.compile(r"botocore/data/(?P<service>[^/]+)/(?P<version>[^/]+)/([^/]+)")


def with_needed_models(files: Mapping[str, bytes], sources: Iterable[bytes]) -> dict[str, bytes]:
    """A service is needed if the catalogue asks it, or if any string in the sources is its name."""
    needed = {lookup.service for kind in CATALOGUE.values() for lookup in kind.calls}
    needed.update(*map(_strings, sources))
    models = {name: found for name in files if (found := _MODEL.fullmatch(name))}
    latest = dict(sorted((found["service"], found["version"]) for found in models.values()))
    kept = {name: content for name, content in files.items() if name not in models}
    for name, found in models.items():
        service, version, kind = found.groups()
        if service in needed and version == latest[service] and not kind.startswith("examples"):
            text = gzip.decompress(files[name]) if name.endswith(".gz") else files[name]
            model = json.loads(text, object_hook=_without_prose)
            kept[name.removesuffix(".gz")] = json.dumps(model, separators=(",", ":")).encode()
    return kept


def _strings(source: bytes) -> set[str]:
    constants = (node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant))
    return {value for value in constants if isinstance(value, str)}


def _without_prose(fields: dict[str, Any]) -> dict[str, Any]:
    """A shape's member can be called "documentation" too, and is no string."""
    return fields | {"documentation": ""} if isinstance(fields.get("documentation"), str) else fields
