"""Whether a stored record is read with nothing lost."""

import json

import msgspec


def assert_whole(opened, stored):
    """A later release may add fields."""
    if isinstance(stored, dict):
        for name, value in stored.items():
            assert_whole(opened[name], value)
    elif isinstance(stored, list):
        for pair in zip(opened, stored, strict=True):
            assert_whole(*pair)
    else:
        assert opened == stored


def plain(value):
    return json.loads(msgspec.json.encode(value))
