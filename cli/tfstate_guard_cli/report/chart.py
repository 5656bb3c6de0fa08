"""Object counts over time, as SVG that stretches to any width."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby, pairwise
from typing import NamedTuple

from tfstate_guard.queries.replay.keys import Point
from tfstate_guard.settings import DAY
from tfstate_guard.text import when
from tfstate_guard_cli.report.markup import Html, tag
from tfstate_guard_cli.report.model import UNCOUNTED, Shown, Story

_TICKS = 4
# As percentages of the chart's width.
_LABEL_WIDTHS = {"narrow": 48, "wide": 20}  # Of a restore's, by the screen.
_BAND_LABEL_WIDTH, _NUMBER_WIDTH, _THINNEST_BAND = 25, 12, 0.5


class _Scale(NamedTuple):
    """To percentages."""

    start: int
    end: int
    top: int

    def x(self, time: float) -> float:
        return round(100 * min(1, max(0, (time - self.start) / max(1, self.end - self.start))), 2)

    def y(self, objects: int | None) -> float:
        return 50 if objects is None else round(100 - 100 * objects / self.top, 1)


def sparkline(story: Story, start: int, end: int) -> Html:
    """All share one time axis, so that an event that hit many states shows as a column."""
    scale = _Scale(start, end, _top(story))
    restores = (_triangle(scale.x(restore.point.time), 4) for restore in story.restores)
    marks = (_mark(story, incident, scale, 3.5) for incident in story.incidents)
    parts = _bands(story, scale, labelled=False), _steps(story, scale), restores, marks
    return tag("svg", *parts, class_="spark", aria_hidden="true")


def chart(story: Story, now: int) -> Html:
    times = [each.time for each in story.points] + [each.time for each in story.incidents]
    first, last = min(times), max(times)
    # A little past the last write: up to today, an old state's whole life would be a sliver.
    end = min(now, last + (last - first) // 10) if last > first else now
    scale = _Scale(first, max(end, last) + 1, _top(story))
    marks = (
        tag(
            "a",
            _mark(story, incident, scale, 6),
            href=f"#{incident.anchor}",
            aria_label=f"{number}. {incident.title}, at {when(incident.facts.time)}",
        )
        for number, incident in enumerate(story.incidents, 1)
    )
    counts = [count for point in story.points if (count := _count(point)) is not None]
    return tag(
        "svg",
        _count_axis(scale) if counts else None,
        _time_axis(scale),
        _bands(story, scale, labelled=True),
        _steps(story, scale),
        _restores(story, scale),
        marks,
        _numbers(story, scale),
        class_="chart",
        role="group",
        aria_label=f"Objects over time: at most {max(counts)}" if counts else "No version can be counted",
    )


def _count(point: Point) -> int | None:
    return None if point.content in UNCOUNTED else point.objects


def _top(story: Story) -> int:
    most = max([2, *(point.objects or 0 for point in story.points)])
    return most + most % 2


def _steps(story: Story, scale: _Scale) -> Html:
    """It has a gap wherever there is a band."""
    line, area, level = [], [], None
    for x, objects in [*((scale.x(point.time), _count(point)) for point in story.points), (100, None)]:
        if objects == level:
            continue
        if objects is None:
            line.append(f"H{x}")
            area.append(f"H{x}V100Z")
        else:
            y = scale.y(objects)
            line.append(f"M{x} {y}" if level is None else f"H{x}V{y}")
            area.append(f"M{x} 100V{y}" if level is None else f"H{x}V{y}")
        level = objects
    paths = tag("path", d="".join(area), class_="area"), tag("path", d="".join(line), class_="line")
    return tag("svg", paths, viewBox="0 0 100 100", preserveAspectRatio="none")


def _bands(story: Story, scale: _Scale, *, labelled: bool) -> Iterator[Html]:
    starts = [
        (content, scale.x(next(run).time)) for content, run in groupby(story.points, lambda p: p.content)
    ]
    for (content, x), (_, end) in pairwise([*starts, ("", 100)]):
        if content in UNCOUNTED:
            width = max(round(end - x, 2), _THINNEST_BAND)
            yield tag("rect", x=f"{x}%", width=f"{width}%", height="100%", class_=f"band {content}")
            if labelled and width >= _BAND_LABEL_WIDTH:
                yield tag("text", UNCOUNTED[content][0], x=f"{x + width / 2}%", y=18, text_anchor="middle")


def _restores(story: Story, scale: _Scale) -> Iterator[Html]:
    """Above the plot, since a loss that lasted seconds has no width. Of crowded labels the latest stays."""
    free_up_to = dict.fromkeys(_LABEL_WIDTHS, 100.0)
    for restore in reversed(story.restores):
        x = scale.x(restore.point.time)
        yield tag("line", x1=f"{x}%", x2=f"{x}%", y1=0, y2="100%", class_="stem")
        yield _triangle(x, 6)
        leftwards, screens = x > 50, []
        for screen, width in _LABEL_WIDTHS.items():
            if (left := x - width * leftwards) + width <= free_up_to[screen]:
                free_up_to[screen] = left
                screens.append(screen)
        if screens:
            anchor, kind = "end" if leftwards else "start", " ".join(["restored", *screens])
            label = f"restored after {restore.delay(restore.loss)}" if restore.loss else "restored"
            yield tag("text", label, x=f"{x}%", y=-16, text_anchor=anchor, class_=kind)


def _triangle(x: float, size: int) -> Html:
    return tag("svg", tag("path", d=f"M{-size} 0H{size}L0 {-size * 1.7:.0f}Z", class_="restore"), x=f"{x}%")


def _count_at(story: Story, incident: Shown) -> int | None:
    points, after = story.points[::-1], incident.facts.versions.after
    point = next((p for p in points if p.version.id == after), None)
    point = point or next((p for p in points if p.time <= incident.time), None)
    return point.objects if point else None


def _numbers(story: Story, scale: _Scale) -> Iterator[Html]:
    """Those of the incidents below the chart. Dots that crowd share one label."""
    crowds = list[list[tuple[int, Shown]]]()
    for number, incident in enumerate(story.incidents, 1):
        if not crowds or scale.x(incident.time) - scale.x(crowds[-1][0][1].time) > _NUMBER_WIDTH:
            crowds.append([])
        crowds[-1].append((number, incident))
    for (first, incident), *others in crowds:
        x, y = scale.x(incident.time), scale.y(_count_at(story, incident))
        label = f"{first}-{others[-1][0]}" if others else str(first)
        place = {"x": f"{x}%", "y": f"{y}%", "dx": -8, "dy": 18 if y < 25 else -8}
        yield tag("text", label, **place, text_anchor="end", class_="number", aria_hidden="true")


def _mark(story: Story, incident: Shown, scale: _Scale, radius: float) -> Html:
    """Where the count is unknown, it is hollow and at half height."""
    objects = _count_at(story, incident)
    return tag(
        "circle",
        cx=f"{scale.x(incident.time)}%",
        cy=f"{scale.y(objects)}%",
        r=radius,
        class_=incident.facts.severity + " hollow" * (objects is None),
    )


def _count_axis(scale: _Scale) -> Iterator[Html]:
    for objects in (0, scale.top // 2, scale.top):
        y = f"{scale.y(objects)}%"
        yield tag("line", x1=0, x2="100%", y1=y, y2=y)
        yield tag("text", str(objects), x=-10, y=y, dy=4, text_anchor="end")


def _time_axis(scale: _Scale) -> Iterator[Html]:
    span = scale.end - scale.start
    layout = "%Y-%m-%d" if span > _TICKS * DAY else "%m-%d %H:%M" if span > 600 else "%H:%M:%S"
    for tick in range(_TICKS + 1):
        time = datetime.fromtimestamp(scale.start + span * tick / _TICKS, UTC)
        anchor = {0: "start", _TICKS: "end"}.get(tick, "middle")
        x = f"{100 * tick // _TICKS}%"
        yield tag("text", f"{time:{layout}}", x=x, y="100%", dy=22, text_anchor=anchor, class_=anchor)
