"""What to run next: each problem's commands, and those that see, keep or take back what the guard did."""

import shlex

from tfstate_guard.incident import VALUE_KINDS, Incident
from tfstate_guard.problems.lost_objects import LostObjects
from tfstate_guard.problems.problem import (
    ACCIDENT,
    DESTROYS,
    MEANT,
    Problem,
    Step,
    Steps,
    brings_back,
    is_fixable,
    problems_in,
    step,
)
from tfstate_guard.text import command_line, common_folder, printable

FIX = command_line("fix")
_STAYS_OUT = "Whatever was removed then stays untracked"


def advise(incident: Incident) -> list[Step]:
    """The first is the one that the guard recommends."""
    problems = [] if incident.corrects else problems_in(incident)
    if any(problem.own_advice for problem in problems):
        steps = [each for problem in problems for each in problem.commands()]
    else:
        steps = [*_after_a_job(incident), *_for_an_accident(incident, problems), *_if_meant(incident)]
    steps = [each for each in steps if incident.can_be_merged or not _merges(each)]
    if incident.needs_a_person and not (incident.held or incident.about_bucket):
        left = _STAYS_OUT if incident.counts.unexplained else "That changes no state"
        resolve = ["resolve", f"s3://{incident.bucket}", incident.id, "--note=meant"]
        steps.append(
            step(
                f"If the change was meant, or you have dealt with it, close the incident. {left}",
                resolve,
                MEANT,
            )
        )
    if incident.verdict == "forgotten":  # Someone asked for it, so its reversal is not what to try first.
        steps.sort(key=lambda each: each.way != MEANT)
    unexplained = incident.counts.unexplained and not incident.wrote
    # Beside a real destroy, a dangling reference is for a person to correct.
    has_a_loss = not incident.is_explained or incident.counts.unexplained or incident.found(*VALUE_KINDS)
    is_for_fix = is_fixable(incident) and (has_a_loss or brings_back(incident))
    if is_for_fix and (incident.needs_a_person or unexplained):
        purpose = (
            f"Run this in the folder of the configuration that uses {incident.key}. It checks what still "
            "exists, and asks before it writes. Without that folder, choose one of the commands below"
        )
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
    keep = (
        "If they were accidents, stop whatever caused them, and then end the holds. "
        f"{DESTROYS.format('came')}"
    )
    undo = "If the changes were meant, undo the restores. That changes only the states, and destroys nothing"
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
    purpose = "End the hold. This first lists the objects that an apply could then destroy, and asks"
    return step(purpose, ["release", f"s3://{bucket}/{key}"])


def hold_reason(incident: Incident, *, restored: bool) -> str:
    """For the lock's `Info`, which Terraform prints. It gives both ways out."""
    release, undo = (command_line(verb, incident.address) for verb in ("release", "undo"))
    if restored:
        did, accident = "restored this state and holds it", release
        meant = f", an apply could now destroy what you meant to forget. To prevent that, run: {undo}"
    elif brings_back(incident):
        did, accident, meant = "holds this state", FIX, f", run: {release}"
    else:
        did, meant = "holds this state", f", run: {release}"
        lost = LostObjects(incident)
        whole = incident.go_back if lost.goes_back_whole() else ["history", incident.address]
        restores = lost.put_back() if incident.can_be_merged else [whole]
        accident = " && ".join(command_line(*words) for words in restores)
    return printable(
        f"tfstate-guard {did} (alert {incident.id}, for the write at {incident.time}). {incident.reason} "
        f"To put it right, run `{FIX}` in this folder. Or decide yourself. "
        f"If it was an accident, run: {accident} -- If the change was meant{meant}"
    )


def _after_a_job(incident: Incident) -> Steps:
    if incident.repeats:
        deleted = ["restore", f"s3://{incident.bucket}", "--deleted", f"--at={incident.repeats}"]
        purpose = "Stop the job that deletes them, then bring back all that it has deleted"
        yield step(f"{purpose}. {DESTROYS.format('comes')}", deleted, ACCIDENT)


def _for_an_accident(incident: Incident, problems: list[Problem]) -> list[Step]:
    fixes = [each for problem in problems if problem.before_release for each in problem.commands()]
    if incident.wrote and incident.held:
        purpose = (
            "If it was an accident, stop whatever caused it, and then end the hold. That keeps what the "
            "guard put back. " + DESTROYS.format("came")
        )
        fixes.append(step(purpose, ["release", incident.address], ACCIDENT))
    fixes += (each for problem in problems if not problem.before_release for each in problem.commands())
    look = _look(incident)
    if incident.wrote and not (fixes or incident.by_hand):
        return [
            Step(f"If it was an accident, the guard has put it right. {look.purpose}", look.command, ACCIDENT)
        ]
    fixes.insert(0 if _look_first(incident, problems) else 1, look)
    return fixes


def _merges(step: Step) -> bool:
    return any(word.startswith(("--only=", "--missing")) for word in shlex.split(step.command))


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
        return step("See who wrote the latest versions", ["history", incident.address])
    ids = (versions.before, versions.latest or versions.after)
    return step("See what changed", ["diff", *(f"{incident.address}?versionId={each}" for each in ids)])


def _if_meant(incident: Incident) -> Steps:
    counts = incident.counts
    if incident.wrote:
        guess = incident.sign.is_a_guess(alive=counts.alive, unchecked=counts.unknown + counts.kept)
        purpose = (
            f"If the change was meant{', or was a real destroy' if guess else ''}, undo what the guard did. "
            "That changes only the state, and destroys nothing"
        )
        purpose += f". {DESTROYS.format('comes')}" if incident.has_foreign_state else ""
        yield step(purpose, ["undo", incident.address], MEANT)
    elif not incident.corrects:
        if incident.held:
            then = DESTROYS.format("came") if brings_back(incident) else _STAYS_OUT
            yield step(f"If the change was meant, end the hold. {then}", ["release", incident.address], MEANT)
        if counts.alive:
            yield step(
                "List everything that this state once tracked and that still exists",
                ["audit", incident.address],
            )
