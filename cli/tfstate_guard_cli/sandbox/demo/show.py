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

_WAYS = {"accident": "Or by hand, if it was an accident:", "meant": "Or by hand, if it was meant:"}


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
    for alert in (alert for alert in outcome.alerts if alert["open"]):
        ways = (f"# {_WAYS[name]}\n{way['command']}" for name, way in alert["ways"].items())
        table.add_row("next", Text("\n".join([alert["next"][0], *ways])))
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
    """What happened, what the guard did and how things stand, without their headings."""
    paragraphs = [paragraph.splitlines() for paragraph in alert.split("\n\n")[1:4]]
    return "\n".join(" ".join(sentences) for _, *sentences in paragraphs)
