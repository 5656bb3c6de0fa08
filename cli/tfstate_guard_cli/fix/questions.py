"""What only the user knows. With `--yes`, or with nobody there, nothing is guessed."""

from tfstate_guard.grouping import collected, grouped
from tfstate_guard.rules.departure import Status
from tfstate_guard.text import some_of
from tfstate_guard_cli.common.terminal import Manner, answer_to
from tfstate_guard_cli.fix.decide import Fate
from tfstate_guard_cli.fix.suspects import Case, Suspect


def settle_doubts(fates: dict[Suspect, Fate], manner: Manner) -> None:
    """Asks once for each reason, and gives the suspects the answer."""
    asked = (
        s for s, fate in fates.items() if fate is Fate.UNDECIDED and s.answer.wanted and not s.tracked_by
    )
    for why, suspects in grouped(asked, lambda each: each.answer.why).items():
        if (exists := _whether_they_exist([each.object.label for each in suspects], why, manner)) is not None:
            for each in suspects:
                # While the provider looks in the wrong place, only the hold keeps an apply from them.
                if not (exists and each.tracked and each.answer.not_found):
                    each.answer = each.answer._replace(status=Status.ALIVE if exists else Status.GONE)


def unknown_creates(why_by_address: dict[str, str], manner: Manner) -> dict[str, list[str]]:
    """By reason, those that may exist, though `fix` can't put them in."""
    groups = collected((why, address) for address, why in why_by_address.items())
    return {why: them for why, them in groups.items() if _whether_they_exist(them, why, manner) is not False}


def raced_values(case: Case, manner: Manner) -> dict[str, list[str]]:
    """Keeps in the case only the values that are to go back. Returns those that are still in doubt."""
    why, doubtful = "Two runs may have raced, so either's values may be right.", list[str]()
    for lost in [each for each in case.values if each.raced]:
        addresses = list(dict.fromkeys(value.address for value in lost.values))
        right = _ask(f"Values differ in {some_of(addresses)}. {why}", "Are the earlier ones right?", manner)
        doubtful += addresses if right is None else []
        if not right:
            case.values.remove(lost)
    return {why: doubtful} if doubtful else {}


def swaps(case: Case, fates: dict[Suspect, Fate], lost: set[str], manner: Manner) -> dict[str, list[str]]:
    """Keeps in the case only the originals that are to displace another object. Returns those in doubt.

    `lost` has the addresses that an open incident names. With no such sign, the swap may have been meant.
    """
    unnamed = [
        s for s, fate in fates.items() if s.rival and fate is Fate.BACK and s.object.address not in lost
    ]
    dropped = {each for each in unnamed if not each.recent}
    unsure = [each for each in unnamed if each.recent and each.source.lineage == case.base.lineage]
    why = "An earlier object at that address still exists, and may have been swapped out on purpose."
    addresses, right = [each.object.label for each in unsure], None
    if unsure:
        right = _ask(
            f"Another object is now at {some_of(addresses)}. {why}", "Are the earlier ones right?", manner
        )
        dropped |= set() if right else set(unsure)
    slots = {each.object.slot for each in dropped}
    case.suspects = [each for each in case.suspects if not (each.rival and each.object.slot in slots)]
    return {why: addresses} if unsure and right is None else {}


def _whether_they_exist(addresses: list[str], why: str, manner: Manner) -> bool | None:
    return _ask(f"Can't tell what became of {some_of(addresses)}. {why}", "Do they still exist?", manner)


def _ask(cause: str, question: str, manner: Manner) -> bool | None:
    if manner.yes or manner.dry_run:
        return None
    answer = answer_to(cause, f"{question} [y/n, or Enter if you don't know]: ").strip().lower()
    return {"y": True, "yes": True, "n": False, "no": False}.get(answer)
