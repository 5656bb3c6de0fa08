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


def facts_of(alert):
    """An alert's other fields are worked out from these, each time it is shown."""
    return {name: alert[name] for name in alert.keys() - {"schema", "event", "open", "next", "ways"}}


def with_facts(entry):
    """A key's entry, whose unfinished write has an alert."""
    pending = entry.get("pending")
    return entry | {"pending": pending | {"alert": facts_of(pending["alert"])}} if pending else entry
