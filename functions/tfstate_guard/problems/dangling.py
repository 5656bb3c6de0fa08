"""Surviving objects still name what the run destroyed."""

from tfstate_guard.evidence.sources import Sources
from tfstate_guard.problems.now import Now
from tfstate_guard.problems.problem import Listings, Problem, listed
from tfstate_guard.rules.assessment import Assessment, Concern
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.diff import diff_states
from tfstate_guard.state.model import State, Unreadable
from tfstate_guard.state.references import references_to
from tfstate_guard.text import counted


class Dangling(Problem):
    findings, order, headline = ("dangling",), 50, "Dangling reference"

    @classmethod
    def notice(cls, found: Assessment, sources: Sources) -> Assessment:
        before, after, removed = found.before.content, found.after.content, found.change.departed
        destroyed = {d.object: d for d in removed if d.status is Status.GONE or d.planned == "delete"}
        if not (destroyed and isinstance(before, State) and isinstance(after, State)):
            return found
        references = references_to(list(destroyed), before, after)
        # A declared delete was never probed. In another cloud the plan's word must do.
        named = (destroyed[o] for o in dict.fromkeys(reference.target for reference in references))
        if asked := [d.target for d in named if d.status is not Status.GONE and d.object.type[:4] == "aws_"]:
            answers = zip(asked, sources.prober.survey(asked, seconds=5).statuses, strict=True)
            doubtful = {target.object for target, status in answers if status is not Status.GONE}
            references = [reference for reference in references if reference.target not in doubtful]
        concerns = [Concern("dangling", holder.address, path, target) for holder, path, target in references]
        sentence = (
            f"Other objects still referred to a destroyed one, in {counted(len(concerns), 'attribute')}."
        )
        return found.with_warning(sentence, concerns) if concerns else found

    def standing(self) -> str:
        return "The references stay broken until you correct those attributes and apply."

    def details(self) -> Listings:
        lines = [f"{f.address} at {f.path} names {f.target} ({f.id})" for f in self.found]
        yield listed("References to destroyed objects", lines)

    def why_over(self, now: Now) -> str | None:
        before, state, targets = now.before.content, now.head.content, {f.target for f in self.found}
        if not isinstance(before, State) or isinstance(state, Unreadable):
            return None
        if isinstance(state, State):
            destroyed = [o for o in diff_states(before, state).departed if o.address in targets]
            if references_to(destroyed, before, state):
                return None
        return "Nothing names what was destroyed any more."
