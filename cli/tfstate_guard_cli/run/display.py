"""An apply's messages as Terraform shows them to a person, and its question beforehand."""

import sys
from collections import Counter
from contextlib import suppress
from typing import Any

import msgspec
import typer

from tfstate_guard_cli.common.backend import DEFAULT_WORKSPACE
from tfstate_guard_cli.run.arguments import Arguments
from tfstate_guard_cli.run.diagnostics import laid_out
from tfstate_guard_cli.run.messages import ERRORED, PLANNED, Message
from tfstate_guard_cli.run.outputs import output_lines

# The plan has shown these, or a diagnostic will.
_UNSHOWN = ("version", PLANNED, "resource_drift", "provision_complete", "provision_errored", ERRORED)


class Display:
    """`name` is Terraform or OpenTofu."""

    def __init__(self, arguments: Arguments, name: str) -> None:
        self._arguments, self._name, self._colour = arguments, name, not arguments.is_on("no-color")
        self._warnings = Counter[str]()

    def approved(self, workspace: str) -> bool:
        arguments, name = self._arguments, self._name
        where = "" if workspace == DEFAULT_WORKSPACE else f' in workspace "{workspace}"'
        question, effect = "perform these actions", "perform the actions described above"
        if destroys := arguments.destroy or arguments.is_on("destroy"):
            question, effect = "destroy all resources", "destroy all that it manages. There is no undo"
        elif arguments.is_on("refresh-only"):
            question, effect = "update the state", "write these changes to the state, and change nothing else"
        self._print(f"\nDo you {'really ' * destroys}want to {question}{where}?", bold=True)
        self._print(f"  {name} will {effect}.\n  Only 'yes' will be accepted.\n")
        self._print("  Enter a value: ", bold=True, end="")
        answer = sys.stdin.readline()
        self._print("")
        if not answer:
            self._print("Error: error asking for approval: EOF", error=True)
        elif answer.rstrip() != "yes":
            self._print(f"{'Destroy' if destroys else 'Apply'} cancelled.")
        return answer.rstrip() == "yes"

    def show(self, line: bytes, message: Message) -> None:
        try:
            self._show(line, message)
        except Exception:  # A later Terraform may lay a message out in another way.
            self._print(message.text)

    def _show(self, line: bytes, message: Message) -> None:
        arguments = self._arguments
        if message.type == "change_summary" and arguments.destroy:  # Terraform only saw a plan file.
            message.text = f"Destroy complete! Resources: {message.changes.get('remove')} destroyed."
            changed = {"@message": message.text, "changes": message.changes | {"operation": "destroy"}}
            line = msgspec.json.encode(msgspec.json.decode(line) | changed)
        if arguments.is_on("json"):
            repeated = ("version", PLANNED, *(["outputs"] if arguments.destroy else []))
            if arguments.plan_file or message.type not in repeated:
                self._print(line.decode(errors="replace"))
        elif message.type == "diagnostic":
            self._diagnostic(message.diagnostic)
        elif message.type == "change_summary":
            self._print(f"\n{message.text}", bold=True, fg="green")
        elif message.type == "outputs":
            if message.outputs and not arguments.destroy:
                self._print("\nOutputs:\n", bold=True, fg="green")
                self._print("\n".join(output_lines(message.outputs)))
        elif (hook := message.hook).output is not None:
            self._print(f"{hook.resource.addr} ({hook.provisioner}): {hook.output}")
        elif message.state:
            self._print(dumped_state(message).decode())
        elif message.type not in _UNSHOWN and not (hook.action and arguments.is_on("concise")):
            self._print(message.text, bold=bool(hook.action))

    def end(self) -> None:
        for summary, number in self._warnings.items():
            if number > 1:
                self._print(f"(and {number - 1} more similar warnings elsewhere: {summary})")

    def _diagnostic(self, diagnostic: dict[str, Any]) -> None:
        summary, error = diagnostic.get("summary", ""), diagnostic.get("severity") == "error"
        if not error and self._arguments.is_on("consolidate-warnings", default=True):
            self._warnings[summary] += 1
            if self._warnings[summary] > 1:
                return
        brief = not error and self._arguments.is_on("compact-warnings")
        self._print(laid_out(diagnostic, colour=self._colour, brief=brief), error=error)

    def _print(self, text: str, *, error: bool = False, end: str = "\n", **style: Any) -> None:
        """In UTF-8, and in colour even through a pipe, as Terraform does."""
        styled = typer.style(text, **style) if self._colour and any(style.values()) else text
        with suppress(OSError):  # A reader that has gone must not stop the journal.
            typer.echo((styled + end).encode(errors="replace"), nl=False, err=error)


def dumped_state(message: Message) -> bytes:
    """It comes as text, or as JSON."""
    state = msgspec.json.decode(message.state)
    return state.encode() if isinstance(state, str) else bytes(message.state)
