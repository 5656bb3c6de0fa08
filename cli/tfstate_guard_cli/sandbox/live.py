"""The handler's log, as lines for people."""

from rich.text import Text

from tfstate_guard.text import printable
from tfstate_guard_cli.sandbox.running import LogRecord

SEVERITY_STYLES = {"critical": "bold red", "warning": "bold yellow"}
_PROBLEM_STYLES = {"WARNING": "yellow", "ERROR": "red", "CRITICAL": "red"}


def is_problem(record: LogRecord) -> bool:
    return record.get("level") in _PROBLEM_STYLES


def describe(record: LogRecord) -> Text | None:
    """None for metrics and routine records."""
    if record.get("message") == "verdict":
        style = SEVERITY_STYLES.get(record.get("severity") or "", "green")
        return _line(record, outcome(record), style, record.get("reason"))
    if record.get("message") == "waiting":
        return _line(record, "waiting", "dim", record.get("reason"))
    if is_problem(record):
        cause = record.get("reason") or record.get("cause") or record.get("exception_name")
        return _line(record, str(record.get("message")), _PROBLEM_STYLES[record["level"]], cause)
    return None


def outcome(record: LogRecord) -> str:
    """Such as "lost, restored, held"."""
    words = [record["verdict"], record.get("action"), "held" if record.get("held") else None]
    return ", ".join(word for word in words if word not in (None, "none"))


def _line(record: LogRecord, what: str, style: str, why: object) -> Text:
    clock = str(record.get("timestamp", ""))[11:19]
    parts = [(clock, "dim"), (record.get("key"), "bold"), (what, style), (why, "")]
    return Text("  ").join(Text(printable(str(text)), style) for text, style in parts if text)
