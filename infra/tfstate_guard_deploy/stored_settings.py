"""The settings as a deployment stores them. `Settings.with_stored_keys` reads back what is stored apart."""

import base64
import gzip
from typing import Any

import msgspec

from tfstate_guard.settings import Settings, StoredKeys, keys_digest, parameter_name
from tfstate_guard_deploy.options import Options, compact_json

PART_CHARACTERS = 4096  # What a standard parameter holds.


def settings_of(options: Options, **parts: Any) -> Settings:
    """`parts` are the fields that only the deployment knows."""
    return Settings(bucket=options.bucket, **msgspec.structs.asdict(options.policy()) | parts)


def parameters(options: Options, **parts: Any) -> dict[str, str]:
    """Each SSM parameter's value by its name. The last has the settings, and names the others."""
    values = {}
    if options.stores_keys_apart:
        text = base64.b64encode(gzip.compress(compact_json(options.keys).encode(), mtime=0)).decode()
        pieces = [text[start : start + PART_CHARACTERS] for start in range(0, len(text), PART_CHARACTERS)]
        stored = StoredKeys(keys_digest(text), len(pieces))
        values = dict(zip(stored.names(options.bucket), pieces, strict=True))
        parts |= {"keys": (), "stored_keys": stored}
    return values | {parameter_name(options.bucket): compact_json(settings_of(options, **parts))}
