"""What to run next: each problem's commands, and those that see, keep or take back what the guard did."""

from tfstate_guard.incident import VALUE_KINDS, Incident
from tfstate_guard.problems.lost_objects import LostObjects
from tfstate_guard.problems.problem import (
    ACCIDENT,
    DESTROYS,
    MEANT,
    Problem,
    Step,
    Steps,
    is_fixable,
    problems_in,
    step,
)
from tfstate_guard.text import command_line, common_folder, printable

FIX = command_line("fix")


def advise(incident: Incident) -> list[Step]:
    """The first is the one that the guard recommends."""
    problems = [] if incident.corrects else problems_in(incident)
    if any(problem.own_advice for problem in problems):
        steps = [each for problem in problems for each in problem.commands()]
    else:
        steps = [*_after_a_job(incident), *_for_an_accident(incident, problems), *_if_meant(incident)]
    if incident.needs_a_person and not (incident.held or incident.about_bucket):
        left = "What left the state stays untracked" if incident.counts.unexplained else "It changes no state"
        resolve = ["resolve", f"s3://{incident.bucket}", incident.id, "--note=meant"]
        steps.append(step(f"If it was meant, or is dealt with, close the incident. {left}", resolve, MEANT))
    if incident.verdict == "forgotten":  # Someone asked for it, so its reversal is not what to try first.
        steps.sort(key=lambda each: each.way != MEANT)
    unexplained = incident.counts.unexplained and not incident.wrote
    if is_fixable(incident) and (incident.needs_a_person or unexplained):
        where = f"In the folder whose backend has the key {incident.key}"
        purpose = f"{where}, this asks the providers, and shows its plan first. The rest need no folder"
        steps.insert(0, Step(purpose, FIX))
    return steps


def both_ways(steps: list[Step]) -> list[Step]:
    """The best step for an accident and for a change that was meant, in their order. Or neither."""
    best = {each.way: each for each in reversed(steps) if each.way}
    return [each for each in steps if each in best.values()] if len(best) == 2 else []


def first_steps(steps: list[Step]) -> list[Step]:
    """What is shown before all else: `fix`, the best of the others, and both ways."""
    best = 2 if steps and steps[0].command == FIX else 1
    return list(dict.fromkeys([*steps[:best], *both_ways(steps)]))


def ways_out_of_holds(place: str) -> list[Step]:
    """For all the restores that are held there."""
    keep = f"If they were accidents, fix the cause, then end the holds. {DESTROYS.format('came')}"
    undo = "If they were meant, undo them. What came back leaves the states again, and runs on untracked"
    return [step(keep, ["release", place]), step(undo, ["undo", place, "--held"])]


def for_all_holds(bucket: str, prefix: str, held: list[str], opened: list[Incident]) -> list[Step]:
    """Both ways, if one command ends these holds and no other, and is right for each."""
    folder, restored = common_folder(held), {each.key for each in opened if each.held and each.wrote}
    unrestored = any(each.held and not each.wrote for each in opened)
    if len(held) < 2 or not folder.startswith(prefix) or not restored >= set(held) or unrestored:
        return []
    return ways_out_of_holds(f"s3://{bucket}/{folder}")


def for_a_bare_hold(bucket: str, key: str) -> Step:
    """A hold can outlast its incident or its guard, and a copy of a held state has the entry too."""
    purpose = "End the hold. It first names what an apply may destroy, and how to keep that out of the state"
    return step(purpose, ["release", f"s3://{bucket}/{key}"])


def hold_reason(incident: Incident, *, restored: bool) -> str:
    """For the lock's `Info`, which Terraform prints. It gives both ways out."""
    did, risk, meant = "holds this state", "", command_line("release", incident.address)
    if restored:
        did, accident = "restored this state and holds it", f"fix the cause and run: {meant}"
        risk, meant = (
            ", an apply can now destroy what was forgotten. To prevent that",
            command_line("undo", incident.address),
        )
    else:
        accident = f"run: {' && '.join(command_line(*words) for words in LostObjects(incident).put_back())}"
    return printable(
        f"tfstate-guard {did} (alert {incident.id}, for the write at {incident.time}). {incident.reason} "
        f"In this folder, `{FIX}` decides by your configuration. Or decide yourself. "
        f"If that was an accident, {accident} -- If it was meant{risk}, run: {meant}"
    )


def _after_a_job(incident: Incident) -> Steps:
    if incident.repeats:
        deleted = ["restore", f"s3://{incident.bucket}", "--deleted", f"--at={incident.repeats}"]
        purpose = "Stop the job that deletes them, then bring back all that it has deleted"
        yield step(f"{purpose}. {DESTROYS.format('comes')}", deleted, ACCIDENT)


def _for_an_accident(incident: Incident, problems: list[Problem]) -> list[Step]:
    fixes = [each for problem in problems if problem.before_release for each in problem.commands()]
    if incident.wrote and incident.held:
        purpose = f"If it was an accident, fix the cause, then end the hold. {DESTROYS.format('came')}"
        fixes.append(step(purpose, ["release", incident.address], ACCIDENT))
    fixes += (each for problem in problems if not problem.before_release for each in problem.commands())
    look = _look(incident)
    if incident.wrote and not (fixes or incident.by_hand):
        return [
            Step(f"If it was an accident, the guard has put it right. {look.purpose}", look.command, ACCIDENT)
        ]
    fixes.insert(0 if _look_first(incident, problems) else 1, look)
    return fixes


def _look_first(incident: Incident, problems: list[Problem]) -> bool:
    """Where the guard has put it right, can't write yet, or knows of no loss."""
    if incident.wrote:
        return not (incident.held or incident.found("duplicate"))
    healed = incident.versions.latest and incident.counts.alive and not incident.found("orphan", "duplicate")
    unsure = incident.severity == "info" or incident.verdict in ("moved", "unverified")
    return bool(healed) or unsure or any(each.unsure for each in problems) or incident.action == "blocked"


def _look(incident: Incident) -> Step:
    versions = incident.versions
    if not (incident.counts.departed or incident.counts.arrived or incident.found(*VALUE_KINDS)):
        return step("See the latest versions", ["history", incident.address])
    ids = (versions.before, versions.latest or versions.after)
    return step("See what changed", ["diff", *(f"{incident.address}?versionId={each}" for each in ids)])


def _if_meant(incident: Incident) -> Steps:
    counts = incident.counts
    if incident.wrote:
        guess = incident.sign.is_a_guess(alive=counts.alive, unchecked=counts.unknown + counts.kept)
        purpose = (
            f"If it was meant{', or was a real destroy' if guess else ''}, undo what the guard did. "
            "What came back leaves the state again, and stays as it is in the cloud"
        )
        yield step(purpose, ["undo", incident.address], MEANT)
    elif not incident.corrects:
        if incident.held:
            purpose = "If it was meant, end the hold. What left the state stays untracked"
            yield step(purpose, ["release", incident.address], MEANT)
        if counts.alive:
            yield step("List all that this key has left behind", ["audit", incident.address])
