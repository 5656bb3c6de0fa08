"""Durations, as people type them."""

import re

from tfstate_guard_cli.common.terminal import UserError

_LONGEST_DAYS = 7
_DAY = 24 * 60 * 60
_SPELLINGS = {
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    60 * 60: "h hr hrs hour hours",
    _DAY: "d day days",
    7 * _DAY: "w week weeks",
}
UNITS = {word: seconds for seconds, words in _SPELLINGS.items() for word in words.split()}
_PART = r"([0-9]{1,12}(?:\.[0-9]+)?|\.[0-9]+) *([a-z]+) *"


def seconds_in(typed: str) -> int:
    text = typed.strip().lower()
    parts = re.findall(_PART, text) if re.fullmatch(f"({_PART})+", text) else []
    if not parts or any(unit not in UNITS for _, unit in parts):
        raise UserError(
            f"--for {typed} is not a duration. Give a number and a unit, such as 30m, 1h30m or 2d."
        )
    seconds = round(sum(float(number) * UNITS[unit] for number, unit in parts))
    if not 0 < seconds <= _LONGEST_DAYS * _DAY:
        raise UserError(
            f"--for {typed} is out of range: a declaration lasts from 1 second to {_LONGEST_DAYS} days."
        )
    return seconds
