"""The page. It needs no network, and its policy lets nothing run or load but its own script and style."""

import base64
import hashlib
from collections import Counter
from importlib.resources import files

from tfstate_guard.alerts.alert import Alert, iso_time
from tfstate_guard.text import counted
from tfstate_guard_cli.common.wording import when
from tfstate_guard_cli.history.findings import CAVEAT
from tfstate_guard_cli.history.report.chart import chart, sparkline
from tfstate_guard_cli.history.report.markup import Html, tag
from tfstate_guard_cli.history.report.model import SEVERITIES, Incident, Story
from tfstate_guard_cli.history.wording import FATES, tally

OPENING = (
    '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="generator" content="tfstate-guard">'
)
_UNFOLDED_OBJECTS = 8
_FOOTER = (
    "A recorded incident is what a deployed guard found at the time. The others were worked out for this "
    f"report. {CAVEAT} So a loss whose objects have since been destroyed reads as a destroy, and a name that "
    "was used again reads as alive. A chart has a gap where objects can't be counted. Times are UTC."
)


def render(address: str, stories: list[Story], now: int) -> str:
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    head = [
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{address} · tfstate-guard"),
        tag("style", Html(style)),
    ]
    start = min((point.time for story in stories for point in story.points), default=now)
    worst_first = sorted(stories, key=lambda s: (s.worst, -s.incidents[-1].time if s.incidents else 0, s.key))
    rows = (
        _state(story, start, now, unfolded=not index and bool(story.incidents))
        for index, story in enumerate(worst_first)
    )
    body = tag(
        "body",
        tag("header", tag("p", f"tfstate-guard report · {when(iso_time(now))} UTC"), tag("h1", address)),
        _totals(stories),
        _search(),
        tag(
            "main",
            _headings(start, now),
            rows,
            tag("p", "No state to show.", id="none", hidden=bool(stories)),
        ),
        tag("footer", _FOOTER),
        tag("script", Html(script)),
    )
    return "".join([OPENING, *head, body, "</html>\n"])


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _totals(stories: list[Story]) -> Html:
    severities = Counter(incident.alert.severity for story in stories for incident in story.incidents)
    totals = [
        ("States", len(stories), None),
        ("Objects now", sum(story.points[-1].objects or 0 for story in stories), None),
        ("Versions", sum(len(story.points) for story in stories), None),
        *((severity.capitalize(), severities[severity], severity) for severity in SEVERITIES),
    ]
    cells = (tag("div", tag("dt", name, class_=kind), tag("dd", f"{n:,}")) for name, n, kind in totals)
    return tag("dl", cells, class_="totals")


def _search() -> Html:
    """The script shows it."""
    prompt = "Filter by key, address or id"
    return tag(
        "div",
        tag("input", type="search", id="filter", placeholder=prompt, aria_label=prompt),
        tag("label", tag("input", type="checkbox", id="troubled"), " Only with incidents"),
        tag("output", id="shown"),
        id="search",
        hidden=True,
    )


def _headings(start: int, now: int) -> Html:
    span = tag("span", (tag("span", iso_time(time)[:10]) for time in (start, now)), class_="span")
    names = tag("span", "State"), span, tag("span", "Objects", class_="count"), tag("span", "Incidents")
    return tag("div", names, class_="row headings")


def _state(story: Story, start: int, now: int, *, unfolded: bool) -> Html:
    objects, counts = story.points[-1].objects, Counter(i.alert.severity for i in story.incidents)
    summary = tag(
        "summary",
        tag("span", story.key, class_="key"),
        sparkline(story, start, now),
        tag("span", "?" if objects is None else f"{objects:,}", class_="count"),
        tag("span", (tag("span", f"{counts[s]} {s}", class_=f"pill {s}") for s in SEVERITIES if counts[s])),
        class_="row",
    )
    facts = f"{counted(len(story.points), 'version')}, the latest at {when(iso_time(story.points[-1].time))}."
    denial = f" Some could not be read: {story.denial}." if story.denial else ""
    inside = (
        chart(story, now),
        tag("p", facts + denial, class_="aside"),
        *map(_incident, story.incidents[::-1]),
    )
    return tag("details", summary, tag("div", inside, class_="inside"), class_="state", open=unfolded)


def _incident(incident: Incident) -> Html:
    alert = incident.alert
    source = "recorded" if incident.recorded else "worked out now"
    return tag(
        "article",
        tag(
            "h2",
            tag("span", alert.verdict, class_=f"pill {alert.severity}"),
            tag("span", incident.outcome.capitalize()),
            tag("small", f"{when(alert.time)} · {source} · ", tag("code", alert.id)),
        ),
        tag("p", f"{alert.reason} {tally(alert)}"),
        (tag("p", note, class_="aside") for note in (*alert.notes, *incident.caveats)),
        _departed(alert) if alert.counts.departed else None,
        id=f"incident-{alert.id}",
        class_=alert.severity,
    )


def _departed(alert: Alert) -> Html:
    rows = [
        tag(
            "tr",
            tag("td", each.status, title=FATES.get(each.status)),
            tag("td", tag("code", each.address), each.deposed and f" (deposed {each.deposed})"),
            tag("td", tag("code", each.id), each.tracked_by and f" in {each.tracked_by}"),
        )
        for each in alert.departed
    ]
    more = alert.counts.departed - len(rows)
    return tag(
        "details",
        tag("summary", "What departed"),
        tag("table", rows),
        tag("p", f"And {more:,} more, which tfstate-guard diff lists.", class_="aside") if more else None,
        open=len(rows) <= _UNFOLDED_OBJECTS,
    )
