"""Which versions of a key put an earlier one back, and after which loss."""

from collections.abc import Iterator

from tfstate_guard.queries.replay.keys import Point
from tfstate_guard_cli.report.model import Restore, Shown


def restores_in(points: list[Point], incidents: list[Shown]) -> Iterator[Restore]:
    places = {point.version.id: place for place, point in enumerate(points)}
    by_id = {incident.facts.id: incident for incident in incidents}
    losses = {each.facts.versions.after: each for each in incidents if each.facts.severity != "info"}
    # By the ETag of the version before it, each loss that stands. A plain copy of that version has no mark.
    standing = dict[str | None, Shown]()
    for place, point in enumerate(points):
        mark, loss = point.mark, losses.get(point.version.id)
        if mark and mark.puts_back:
            since = points[places.get(mark.source, place) + 1 : place]
            first = next((losses[each.version.id] for each in since if each.version.id in losses), None)
            record = by_id.get(mark.incident)
            if mark.kind == "manual":
                writer = record.facts.writer if record else None
                yield Restore(point, writer.who if writer else "hand", first)
            else:
                yield Restore(point, "the guard", record or first)
            standing.clear()
        elif not point.version.deleted and point.version.etag in standing:
            yield Restore(point, "hand", standing[point.version.etag])
            standing.clear()
        if loss and loss.facts.judged_version and (before := loss.facts.versions.before) in places:
            standing.setdefault(points[places[before]].version.etag, loss)
