"""Surviving objects that still name what the run destroyed."""

from msgspec.structs import replace

from tfstate_guard.evidence.sources import Sources
from tfstate_guard.rules.assessment import Assessment
from tfstate_guard.rules.departure import Status
from tfstate_guard.state.model import State
from tfstate_guard.state.references import references_to


def with_dangling(found: Assessment, sources: Sources) -> Assessment:
    before, after = found.before.content, found.after.content
    if not (isinstance(before, State) and isinstance(after, State)):
        return found
    departed = found.change.departed
    destroyed = {d.object: d for d in departed if d.status is Status.GONE or d.planned == "delete"}
    references = references_to(list(destroyed), before, after)
    # A declared delete was never probed. In another cloud the plan's word must do.
    named = (destroyed[o] for o in dict.fromkeys(reference.target for reference in references))
    if unprobed := [d.target for d in named if d.status is not Status.GONE and d.object.type[:4] == "aws_"]:
        answers = zip(unprobed, sources.prober.survey(unprobed, seconds=5).statuses, strict=True)
        doubtful = {target.object for target, status in answers if status is not Status.GONE}
        references = [reference for reference in references if reference.target not in doubtful]
    return replace(found, change=replace(found.change, dangling=references)) if references else found
