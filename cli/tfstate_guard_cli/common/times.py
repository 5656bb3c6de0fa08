"""Times and durations as people type them. One that could mean two things is refused, never guessed."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from tfstate_guard.errors import UserError
from tfstate_guard.settings import DAY

_LONGEST_DAYS = 7
_SPELLINGS = {
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    60 * 60: "h hr hrs hour hours",
    DAY: "d day days",
    7 * DAY: "w week weeks",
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
    if not 0 < seconds <= _LONGEST_DAYS * DAY:
        raise UserError(
            f"--for {typed} is out of range: a declaration lasts from 1 second to {_LONGEST_DAYS} days."
        )
    return seconds


_AMOUNT = re.compile(r"(\d{1,6}(?:\.\d+)?|an?\b) ?([a-z]+)[ ,]*(?:and )?")
_CLOCK = re.compile(
    r"(?:\bat |(?<=\d)T|(?<![\d:+-]))(?P<hour>\d{1,2})(?=:\d\d| ?[ap]m\b)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?)?(?: ?(?P<half>[ap])m\b)?",
    re.IGNORECASE,
)
# Go, and so Terraform, prints a name after the offset.
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d{1,2})(?::?([0-5]\d))?(?: [A-Z]{3,5})?", re.IGNORECASE)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]* (?=.)", re.IGNORECASE)
_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
)


class _Unclear(Exception):
    """The rest of a sentence that starts with the time as typed."""


def parse_moment(typed: str) -> datetime:
    """Without a zone, the time is this machine's."""
    now, text = datetime.now(UTC), " ".join(typed.split())
    try:
        moment = _relative(text.lower(), now) or _absolute(text, now)
        understood = describe(moment)
    except _Unclear as cause:
        raise UserError(f'The time "{text}" {cause}.') from None
    except (ValueError, OverflowError, OSError):
        raise UserError(
            f'Can\'t read "{text}" as a time. Write it like "2026-03-01 14:00", '
            '"2026-03-01 14:00 Europe/Paris", "yesterday 14:00 UTC" or "2h ago".'
        ) from None
    if moment > now:
        raise UserError(f'The time "{text}" is in the future: it reads as {understood}.')
    return moment


def describe(moment: datetime) -> str:
    in_utc = f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"{moment.isoformat(' ', 'seconds')} ({in_utc})" if moment.utcoffset() else in_utc


def _relative(text: str, now: datetime) -> datetime | None:
    if text == "now":
        return now.astimezone()
    if not text.endswith(" ago"):
        return None
    amounts = _AMOUNT.findall(text := text.removesuffix(" ago"))
    if _AMOUNT.sub("", text) or any(unit not in UNITS for _, unit in amounts):
        raise _Unclear("must count seconds, minutes, hours, days or weeks, as in 2h ago")
    seconds = sum((1 if number[0] == "a" else float(number)) * UNITS[unit] for number, unit in amounts)
    return (now - timedelta(seconds=seconds)).astimezone()


def _absolute(text: str, now: datetime) -> datetime:
    if clock := _CLOCK.search(text):
        day, rest, of_day = text[: clock.start()], text[clock.end() :].strip(" ,"), _time_of_day(clock)
        # `date` prints the year last, and people say "14:00 yesterday".
        if late := re.search(r"(?:^| )(\d{4}|yesterday|today)(?= |$)", rest, re.IGNORECASE):
            day, rest = f"{day} {late[1]}", rest[: late.start()] + rest[late.end() :]
    elif text.lower() in ("today", "yesterday"):
        raise _Unclear(f"needs a time of day, as in {text} 14:00")
    elif re.fullmatch(r"\d{8}T\d{4,6}(Z|[+-]\d+)", text):
        return datetime.fromisoformat(text)
    elif dated := re.fullmatch(r"(.*?\d)( [A-Za-z][\w/+-]*)?", text):
        day, rest, of_day = dated[1], dated[2] or "", time()
    else:
        raise ValueError(text)
    zone = _zone(rest.strip(" ()"))
    return _only_moment(datetime.combine(_date(day, now.astimezone(zone).date()), of_day, zone))


def _time_of_day(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if half := clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if half.lower() == "p" else 0)
    return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0))


def _date(text: str, today: date) -> date:
    text = _WEEKDAY.sub("", " ".join(text.replace(",", " ").split()).lower())
    if text in ("", "today", "yesterday"):
        return today - timedelta(days=text == "yesterday")
    readings = set()
    for layout in _DATES:
        with suppress(ValueError):
            readings.add(datetime.strptime(text, layout).replace(tzinfo=UTC).date())
    if len(readings) > 1:
        raise _Unclear(f"is ambiguous: write the date as {' or '.join(map(str, sorted(readings)))}")
    if not readings:
        raise ValueError(text)
    return readings.pop()


def _zone(text: str) -> tzinfo | None:
    if not text:
        return None
    if text.upper() in ("Z", "UTC", "GMT"):
        return UTC
    if offset := _OFFSET.fullmatch(text):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(size if offset[1] == "+" else -size)
    if re.fullmatch("[A-Za-z]{2,5}", text):
        raise _Unclear(
            f"is ambiguous: an abbreviation such as {text} can stand for several offsets. "
            "Give UTC, an offset such as -06:00, or a zone such as America/Chicago"
        )
    if name := next((name for name in available_timezones() if name.lower() == text.lower()), None):
        return ZoneInfo(name)
    raise _Unclear(
        f"ends in {text}, which is no time zone. Give UTC, an offset, or a zone such as Asia/Tokyo"
    )


def _only_moment(wall: datetime) -> datetime:
    first, second = (wall.replace(fold=fold).timestamp() for fold in (0, 1))
    if first > second:
        raise _Unclear("never came: the clocks skipped that hour. Give it in UTC, or with an offset")
    one, other = (datetime.fromtimestamp(at, UTC).astimezone(wall.tzinfo) for at in (first, second))
    if first < second:
        raise _Unclear(f"is ambiguous: the clocks went back. Write {one.isoformat()} or {other.isoformat()}")
    return one
