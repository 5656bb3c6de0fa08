"""One story's outcome, for people."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from tfstate_guard.state.model import State
from tfstate_guard.state.read import read_state
from tfstate_guard.text import counted
from tfstate_guard_cli.sandbox.demo.outcome import Outcome
from tfstate_guard_cli.sandbox.demo.stories import Story
from tfstate_guard_cli.sandbox.live import SEVERITY_STYLES
from tfstate_guard_cli.sandbox.live import outcome as verdict_words

_LISTED_OBJECTS = 4
_WAYS_OUT = ("tfstate-guard release", "tfstate-guard undo")


def told(number: int, story: Story, outcome: Outcome, faults: list[str]) -> RenderableType:
    table = Table.grid(padding=(0, 0, 0, 3), pad_edge=True)
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for alert in outcome.alerts:
        style = SEVERITY_STYLES.get(alert["severity"], "bold green")
        table.add_row("verdict", Text.assemble((verdict_words(alert), style), f" ({alert['severity']})"))
    table.add_row("state", Text(_course(outcome)))
    for text in outcome.texts:
        table.add_row("alert", Text.assemble((text["Subject"], "bold"), "\n", excerpt(text["Message"])))
    if ways_out := [step for alert in outcome.alerts for step in alert["next"] if step.startswith(_WAYS_OUT)]:
        table.add_row("next", Text("\n".join(ways_out)))
    table.add_row(
        "check", Text(f"WRONG: {'; '.join(faults)}", "bold red") if faults else Text("right", "green")
    )
    return Group(Text(f"\n{number}. {story.title}", "bold"), Text(f"   {story.telling}"), table)


def _course(outcome: Outcome) -> str:
    afterwards = "left alone" if outcome.head == outcome.written else _size(outcome.head)
    return f"{_size(outcome.good)} -> {_size(outcome.written)} -> {afterwards}"


def _size(data: bytes) -> str:
    state = read_state(data)
    return counted(len(state.objects), "object") if isinstance(state, State) else "no state"


def excerpt(alert: str) -> str:
    """What happened, in the alert's order. Only lists are cut, and never to nothing."""
    shown = []
    for paragraph in alert.split("\n\n")[1:-1]:  # The first repeats the subject, and the last has ids.
        heading, *lines = paragraph.splitlines()
        if heading in ("Next:", "Other ways:"):
            continue
        if len(lines) > _LISTED_OBJECTS and all(line.startswith(" ") for line in lines):
            lines[_LISTED_OBJECTS - 1 :] = ["  ..."]
        shown += [heading, *lines]
    return "\n".join(shown)
