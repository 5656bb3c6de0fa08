"""Object counts over time, as SVG that stretches to any width."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from tfstate_guard_cli.common.wording import when
from tfstate_guard_cli.history.report.markup import Html, tag
from tfstate_guard_cli.history.report.model import Incident, Story

_TICKS = 4
_DAY = 24 * 60 * 60


class _Scale(NamedTuple):
    """To percentages."""

    start: int
    end: int
    top: int

    def x(self, time: float) -> float:
        return round(100 * min(1, max(0, (time - self.start) / max(1, self.end - self.start))), 2)

    def y(self, objects: int) -> float:
        return round(100 - 100 * objects / self.top, 1)


def sparkline(story: Story, start: int, end: int) -> Html:
    """All share one time axis, so that an event that hit many states shows as a column."""
    scale = _Scale(start, end, _top(story))
    marks = (_mark(story, incident, scale, 3.5) for incident in story.incidents)
    return tag("svg", _steps(story, scale), marks, class_="spark", aria_hidden="true")


def chart(story: Story, now: int) -> Html:
    first, last = min(p.time for p in story.points), max(p.time for p in story.points)
    # A little past the last write: up to today, an old state's whole life would be a sliver.
    scale = _Scale(first, min(max(now, last), last + (last - first) // 20) + 1, _top(story))
    marks = (
        tag("a", _mark(story, incident, scale, 6), href=f"#incident-{incident.alert.id}")
        for incident in story.incidents
    )
    label = f"Objects over time: at most {max(point.objects or 0 for point in story.points)}"
    return tag(
        "svg", _axes(scale), _steps(story, scale), marks, class_="chart", role="group", aria_label=label
    )


def _top(story: Story) -> int:
    most = max(2, *(point.objects or 0 for point in story.points))
    return most + most % 2


def _steps(story: Story, scale: _Scale) -> Html:
    """It has a gap where the objects can't be counted."""
    line, area, level = [], [], None
    for x, objects in [*((scale.x(point.time), point.objects) for point in story.points), (100, None)]:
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


def _mark(story: Story, incident: Incident, scale: _Scale, radius: float) -> Html:
    alert, time = incident.alert, incident.time
    # A restore can come in the same second as its loss. The mark belongs at the loss.
    objects = min((point.objects or 0 for point in story.points if point.time == time), default=0)
    return tag(
        "circle",
        tag("title", f"{when(alert.time)}: {alert.verdict}"),
        cx=f"{scale.x(time)}%",
        cy=f"{scale.y(objects)}%",
        r=radius,
        class_=alert.severity,
    )


def _axes(scale: _Scale) -> Iterator[Html]:
    for objects in (0, scale.top // 2, scale.top):
        y = f"{scale.y(objects)}%"
        yield tag("line", x1=0, x2="100%", y1=y, y2=y)
        yield tag("text", str(objects), x=-10, y=y, dy=4, text_anchor="end")
    span = scale.end - scale.start
    layout = "%Y-%m-%d" if span > _TICKS * _DAY else "%m-%d %H:%M" if span > 600 else "%H:%M:%S"
    for tick in range(_TICKS + 1):
        time = datetime.fromtimestamp(scale.start + span * tick / _TICKS, UTC)
        anchor = {0: "start", _TICKS: "end"}.get(tick, "middle")
        x = f"{100 * tick // _TICKS}%"
        yield tag("text", f"{time:{layout}}", x=x, y="100%", dy=22, text_anchor=anchor, class_=anchor)
