"""One state: a row, which unfolds to its chart and its incidents."""

from collections.abc import Iterator

from tfstate_guard.text import counted, iso_time, when
from tfstate_guard_cli.report.cards import history_card, pill
from tfstate_guard_cli.report.chart import chart, sparkline
from tfstate_guard_cli.report.index import reasons
from tfstate_guard_cli.report.markup import Html, lines, tag
from tfstate_guard_cli.report.model import UNCOUNTED, Story, state_anchor


def headings(start: int, now: int) -> Html:
    span = tag("span", (tag("span", iso_time(time)[:10]) for time in (start, now)), class_="span")
    names = tag("span", "State"), span, tag("span", "Objects", class_="count"), tag("span", "Incidents")
    return tag("div", names, class_="row headings", aria_hidden="true")


def row(story: Story, start: int, now: int) -> Html:
    content = story.now.content
    count = UNCOUNTED[content][0] if content in UNCOUNTED else f"{story.now.objects:,}"
    summary = tag(
        "summary",
        tag("span", story.key, class_="key"),
        sparkline(story, start, now),
        tag("span", count, class_=f"count {content}" if content in UNCOUNTED else "count"),
        tag("span", _pills(story), class_="pills"),
        tag("span", class_="matches", hidden=True),
        class_="row",
    )
    inside = tag(
        "div",
        chart(story, now) if story.points else None,
        tag("ul", _legend(story), class_="legend"),
        tag("p", " ".join(_facts(story)), class_="aside"),
        (history_card(*numbered) for numbered in reversed([*enumerate(story.incidents, 1)])),
        tag("div", lines(reasons(story)), class_="reasons", hidden=True),
        class_="inside",
    )
    return tag("details", summary, inside, id=state_anchor(story.key), class_="entry", data_key=story.key)


def _pills(story: Story) -> Iterator[Html]:
    """Only what needs a person has a colour."""
    opened = [incident.facts.severity for incident in story.incidents if incident.open]
    if story.now.hold:
        yield pill("held", "held")
    if opened:
        yield pill(f"{len(opened)} open", f"open {'critical' if 'critical' in opened else 'warning'}")
    if story.now.lock:
        yield pill("locked", "plain")
    if past := len(story.incidents) - len(opened):
        yield pill(f"{past} past", "plain")


def _legend(story: Story) -> Iterator[Html]:
    for content in dict.fromkeys([*(point.content for point in story.points), story.now.content]):
        if content in UNCOUNTED:
            name, meaning = UNCOUNTED[content]
            yield tag("li", f"{name.capitalize()}: {meaning}.", class_=f"swatch {content}")
    for restore in story.restores:
        after = f", {restore.delay(restore.loss)} after the loss" if restore.loss else ""
        words = f"Restored by {restore.by} at {when(restore.point.time)}{after}."
        yield tag("li", words, class_="restored")


def _facts(story: Story) -> Iterator[str]:
    if points := story.points:
        yield f"{counted(len(points), 'version')}, the latest at {when(points[-1].time)}."
    if story.now.cause:
        yield f"It can't be counted: {story.now.cause}."
    if story.denial:
        yield f"Some could not be read: {story.denial}."
    if hold := story.now.hold:
        yield f"Held by the guard since {hold.date}."
    if lock := story.now.lock:
        yield f"Locked {lock.in_words}."
