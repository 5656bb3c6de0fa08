"""The plan that follows a fix: does it destroy what came back, or build again what exists?"""

from collections import Counter

from msgspec import Struct

from tfstate_guard.grouping import collected
from tfstate_guard.state.address import as_stored
from tfstate_guard.state.secrets import Secrets
from tfstate_guard_cli.common.program import Program
from tfstate_guard_cli.common.providers.asking import error_in_words
from tfstate_guard_cli.common.providers.private_copy import errors_in, read_only_plan
from tfstate_guard_cli.fix.decide import Fate, Result


class Check(Struct):
    summary: str
    clean: bool = False
    destroys: list[str] = []
    rebuilds: list[str] = []
    error: str | None = None

    @property
    def safe(self) -> bool:
        return not (self.destroys or self.rebuilds or self.error)


def check(program: Program, result: Result, secrets: Secrets) -> Check:
    messages = read_only_plan(program)
    if errors := errors_in(messages):
        return Check("The plan failed.", error=error_in_words(errors[0], secrets))
    changes = (each["change"] for each in messages if each.get("type") == "planned_change")
    actions = collected((as_stored(change["resource"]["addr"]), change["action"]) for change in changes)
    tracked = result.of(Fate.BACK, Fate.STAYS)
    # A message doesn't say whether its object is deposed, and those are there to be destroyed.
    deposed = Counter(each.answer.address for each in tracked if each.object.deposed)
    current = {each.answer.address or each.object.address for each in tracked if not each.object.deposed}
    destroys = [a for a in current if "replace" in actions[a] or actions[a].count("delete") > deposed[a]]
    may_exist = current | {each.answer.address for each in result.of(Fate.UNDECIDED)}
    rebuilds = [address for address in may_exist if "create" in actions[address]]
    outputs = (each["outputs"].values() for each in messages if each.get("type") == "outputs")
    changes_outputs = any(output.get("action", "noop") != "noop" for each in outputs for output in each)
    clean = not (changes_outputs or any(actions.values()))
    said = next((each["@message"] for each in messages if each.get("type") == "change_summary"), "")
    summary = "The plan is clean." if clean else said + " Outputs change." * changes_outputs
    return Check(summary, clean, sorted(destroys), sorted(rebuilds))
