"""Whether two states are one stack, built twice in one place. Names are only compared, never shown. Pure."""

import re
from typing import Any

from tfstate_guard.catalogue.attributes import text_of
from tfstate_guard.probes.targets import locate
from tfstate_guard.state.diff import Pair
from tfstate_guard.state.identity import same_object
from tfstate_guard.state.model import Content, State, StateObject
from tfstate_guard.state.read import read_details
from tfstate_guard.state.values import attributes_of

_NAMES = ("name", "identifier", "cluster_identifier", "bucket", "function_name", "alias")
_TELLING_TAG = re.compile(r"name|.*(env|environment|stage|workspace)", re.IGNORECASE)
_WORD, _COMMON_WORDS = re.compile(r"[a-z][a-z0-9]*"), ("default", "main", "terraform", "tf")
_SHORTEST_SUFFIX, _MOST_SOUGHT = 4, 3


def named_in(state: State) -> list[StateObject]:
    """A few of its AWS objects whose name is not their id, so that AWS lets it be used twice."""
    names = _names(state)
    return [
        o for o in state.objects if _tells_the_stack(o, names.get(o, {})) and o.id not in names[o].values()
    ][:_MOST_SOUGHT]


def twins(old: Content, new: State) -> list[Pair]:
    """None if any name differs, since that is how a second environment is told apart."""
    if not isinstance(old, State):
        return []
    was_named, now_named = _names(old), _names(new)
    slots = {o.slot: o for o in was_named}
    pairs = [(slots[now.slot], now) for now in now_named if now.slot in slots]
    if len(pairs) * 3 < len(now_named) * 2 or any(was_named[was] != now_named[now] for was, now in pairs):
        return []
    doubled = [(was, now) for was, now in pairs if was.id and now.id and not same_object(was, now)]
    places = zip(
        locate(old, [was for was, _ in doubled]), locate(new, [now for _, now in doubled]), strict=True
    )
    together = [(one.place, other.place) for one, other in places]
    if any(one.conflicts_with(other) for one, other in together):
        return []
    named_here = (
        _tells_the_stack(now, now_named[now]) and one == other and all(one)
        for (_, now), (one, other) in zip(doubled, together, strict=True)
    )
    return doubled if any(named_here) else []


def _tells_the_stack(found: StateObject, names: dict[str, str]) -> bool:
    """Each environment's VPC can have an `aws_security_group.web` that is called web."""
    plain = {*_WORD.findall(found.address.lower()), *_COMMON_WORDS}
    given = (set(_WORD.findall(name.lower())) for name in names.values())
    # Such a name need only be unique within its VPC, so it is often no more than a purpose.
    fewest = 2 if found.type == "aws_security_group" else 1
    return any(len(words) >= fewest and words - plain for words in given)


def _names(state: State) -> dict[StateObject, dict[str, str]]:
    """For each AWS object, without the parts that the provider or a `random_*` made up."""
    details = read_details(state)
    made_up = {
        text
        for found in state.objects
        if found.type.startswith("random_")
        for name in ("id", "hex", "dec")
        if len(text := text_of(attributes_of(details[found.position]).get(name))) >= _SHORTEST_SUFFIX
    }

    def names(attributes: dict[str, Any]) -> dict[str, str]:
        tags = attributes.get("tags_all") or attributes.get("tags")
        given = {name: attributes.get(f"{name}_prefix") or attributes.get(name) for name in _NAMES}
        if isinstance(tags, dict):
            given |= {f"tag {k}": v for k, v in tags.items() if _TELLING_TAG.fullmatch(k)}
        texts = {name: text for name, value in given.items() if (text := text_of(value))}
        for part in sorted(made_up, key=len, reverse=True):
            texts = {name: text.replace(part, "*") for name, text in texts.items()}
        return texts

    on_aws = (o for o in state.objects if o.type.startswith("aws_") and not o.deposed)
    return {found: names(attributes_of(details[found.position])) for found in on_aws}
