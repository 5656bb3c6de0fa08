"""What the filter searches. A row shows each line that matched, so every line reads as a reason."""

from collections.abc import Iterator

from tfstate_guard.ledger.entries import Entry
from tfstate_guard.text import naturally, when
from tfstate_guard_cli.report.model import Shown, Story


def reasons(story: Story) -> Iterator[str]:
    if story.now.hold:
        yield "is held by the guard"
    if lock := story.now.lock:
        yield f"is locked by {lock.who or 'someone'}"
    # An incident has only ids. One that it hides keeps its ARN hidden too.
    arns = {(each.address, each.id): each.arn for each in story.removed if each.id}
    for incident in reversed(story.incidents):
        yield from _of_incident(incident, arns)
    yield from sorted((f"tracks {_named(each)}" for each in story.tracked), key=naturally)


def _of_incident(incident: Shown, arns: dict[tuple[str, str], str | None]) -> Iterator[str]:
    facts, day = incident.facts, when(incident.facts.time)[:10]
    yield f"has {'an open' if incident.open else 'a past'} {facts.severity} incident of {day}: {facts.id}"
    if who := (facts.writer and facts.writer.who) or (facts.request and facts.request.in_words()):
        yield f"was written on {day} by {who}"
    for each in facts.departed:
        arn = arns.get((each.address, each.id or ""))
        name = _named(Entry(each.type, each.address, each.deposed, each.id, arn))
        yield f"{'dropped' if each.status in ('gone', 'moved', 'declared') else 'lost'} {name} on {day}"
    listed = {each.address for each in facts.departed}
    for found in facts.findings:
        if found.address not in listed:
            yield f"had a problem on {day} with {found.address}  {found.id or ''}".rstrip()


def _named(entry: Entry) -> str:
    return "  ".join(dict.fromkeys(filter(None, [entry.as_object().label, entry.id, entry.arn])))
