"""Reading an incident as any release has stored it."""

import logging
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from tfstate_guard.incident import Ending, Incident
from tfstate_guard.table import Item, Table


def incidents_in(items: Iterable[Item]) -> Iterator[Incident]:
    for item in items:
        try:
            incident = msgspec.json.decode(item.get("alert", ""), type=Incident)
            ended = msgspec.json.decode(item.get("ended", "null"), type=Ending | None)
        except (msgspec.DecodeError, TypeError):
            leave_out(item)
            continue
        if incident.corrects:  # Earlier releases stored its action as "none".
            incident = replace(incident, action="undone" if incident.versions.restored else "released")
        yield replace(incident, ended=ended)


def without_a_status(table: Table) -> Iterator[Incident]:
    """Those of the first release, to which nothing leads. It reads the whole table."""
    where = "begins_with(sk, :incident) AND attribute_not_exists(#status)"
    return incidents_in(table.scan(where, consistent=True, incident="incident#"))


def leave_out(item: Item) -> None:
    logging.getLogger(__name__).warning("warning: %s is damaged, and is left out.", item["sk"])
