"""The page. It needs no network, and its policy lets nothing run or load but its own script and style."""

import base64
import hashlib
from importlib.resources import files

from tfstate_guard.queries.would_have import CAVEAT
from tfstate_guard.text import when
from tfstate_guard_cli.report.cards import open_cards
from tfstate_guard_cli.report.markup import Html, prose, tag
from tfstate_guard_cli.report.model import Report
from tfstate_guard_cli.report.rows import headings, row

OPENING = (
    '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="generator" content="tfstate-guard">'
)
_TERMS = {
    "Held": "The guard keeps Terraform from planning or applying, until a person decides what is right.",
    "Open": "It still needed a person when this page was made. `tfstate-guard status` tells how it is now.",
    "Recorded": "A deployed guard found it at the time. What the guard let pass is not judged again.",
    "Worked out now": (
        f"No guard's verdict on that version is known. {CAVEAT} So a loss whose objects have since been "
        "destroyed reads as a destroy, and a name that was used again reads as alive."
    ),
    "Charts": (
        "A dot is an incident, and its number leads to the account below the chart. It is hollow "
        "if the count "
        "is unknown. A triangle is a restore. A shaded band is a time with no count. Times are UTC."
    ),
}
_VIEWS = {"": "All states", "open": "Held or open", "incidents": "With incidents"}


def render(report: Report, now: int) -> str:
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    address = str(report.address)
    head = [
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{address} · tfstate-guard"),
        tag("style", Html(style)),
    ]
    terms = (
        part for term, meaning in _TERMS.items() for part in (tag("dt", term), tag("dd", prose(meaning)))
    )
    body = tag(
        "body",
        tag("header", tag("p", f"tfstate-guard report · {when(now)} UTC"), tag("h1", address)),
        _totals(report),
        _search(),
        tag("main", _open(report), _states(report, now), data_bucket=report.address.bucket),
        tag("footer", tag("h2", "Terms", id="terms"), tag("dl", terms)),
        tag("script", Html(script)),
    )
    return "".join([OPENING, *head, body, "</html>\n"])


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _totals(report: Report) -> Html:
    counts, held = [story.now.objects for story in report.stories], len(report.held)
    critical, unknown = sum(each.facts.severity == "critical" for each in report.open), counts.count(None)
    totals = [
        ("Held", f"{held:,}", None, "critical" if held else None),
        (
            "Open incidents",
            f"{len(report.open):,}" if report.guarded else "–",  # noqa: RUF001
            f"{critical:,} critical" if critical else None if report.guarded else "no guard",
            "critical" if critical else "warning" if report.open else None,
        ),
        ("States", f"{len(counts):,}", f"{unknown:,} uncounted" if unknown else None, None),
        ("Objects now", f"{sum(filter(None, counts)):,}", "or more" if unknown else None, None),
        ("Past incidents", f"{report.incidents - len(report.open):,}", None, None),
    ]
    cells = (
        tag(
            "div",
            tag("dt", name),
            tag("dd", tag("b", number), aside and tag("small", f" ({aside})")),
            class_=tone,
        )
        for name, number, aside, tone in totals
    )
    return tag("dl", cells, class_="totals")


def _search() -> Html:
    """The script shows it. The address bar is its only memory, so the browser must not fill it in."""
    prompt = "Key, object, ARN, writer, held…"
    views = (tag("option", name, value=view) for view, name in _VIEWS.items())
    return tag(
        "div",
        tag("input", type="search", id="filter", placeholder=prompt, aria_label="Filter", autocomplete="off"),
        tag("select", views, id="view", aria_label="Which states", autocomplete="off"),
        tag("output", id="shown"),
        tag("a", "States", href="#states"),
        tag("a", "Terms", href="#terms"),
        id="search",
        role="search",
        hidden=True,
    )


def _open(report: Report) -> Html:
    cards = list(open_cards(report))
    calm = (
        "Nothing is held or open."
        if report.guarded
        else "No guard watches this bucket, so no incident is on record."
    )
    notice = tag("p", id="left-out", hidden=True) if cards else tag("p", calm, class_="aside")
    return tag("section", tag("h2", "Holds and open incidents"), cards, notice, id="open")


def _states(report: Report, now: int) -> Html:
    start = min((point.time for story in report.stories for point in story.points), default=now)
    rows = (row(story, start, now) for story in report.stories)
    none = tag("p", "No state to show.", id="none", hidden=bool(report.stories))
    return tag("section", tag("h2", "States"), tag("div", headings(start, now), rows, none), id="states")
