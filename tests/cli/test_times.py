import time
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import time_machine

from tfstate_guard.errors import UserError
from tfstate_guard_cli.common.times import describe, parse_moment


@pytest.fixture(autouse=True)
def _in_new_york():
    with time_machine.travel(datetime(2026, 12, 1, 22, tzinfo=ZoneInfo("America/New_York")), tick=False):
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("typed", "utc"),
    [
        ("2026-03-01 14:00", "03-01 19:00:00"),
        ("  2026-07-01\u00a0 14:00 ", "07-01 18:00:00"),
        ("2026-03-01", "03-01 05:00:00"),
        ("2026-03-01 UTC", "03-01 00:00:00"),
        ("2026-03-01 14:00 utc", "03-01 14:00:00"),
        ("2026-03-01T14:00:05Z", "03-01 14:00:05"),
        ("20260301T140005Z", "03-01 14:00:05"),
        ("2026-03-01T14:00:05.250+05:30", "03-01 08:30:05"),
        ("2026-03-01 14:00 -0800", "03-01 22:00:00"),
        ("2026-03-01 14:00 UTC+1", "03-01 13:00:00"),
        ("2026-03-01 14:00 europe/paris", "03-01 13:00:00"),
        ("2026-03-01 14:00:05.123456789 +0000 UTC", "03-01 14:00:05"),
        ("March 1, 2026, 14:00:05 (UTC+01:00)", "03-01 13:00:05"),
        ("Sun Mar  1 14:00:05 UTC 2026", "03-01 14:00:05"),
        ("Sun, 01 Mar 2026 14:00:05 GMT", "03-01 14:00:05"),
        ("1 March 2026 at 2:30 PM", "03-01 19:30:00"),
        ("25/03/2026 12am UTC", "03-25 00:00:00"),
        ("2026-11-01 01:30 -05:00", "11-01 06:30:00"),
        ("14:00", "12-01 19:00:00"),
        ("yesterday 14:00", "11-30 19:00:00"),
        ("2pm yesterday", "11-30 19:00:00"),
        ("Yesterday 14:00 UTC", "12-01 14:00:00"),
        ("2h ago", "12-02 01:00:00"),
        ("1h30m ago", "12-02 01:30:00"),
        ("an hour ago", "12-02 02:00:00"),
        ("1.5 days ago", "11-30 15:00:00"),
    ],
)
def test_a_time_is_read_as_it_was_meant(typed, utc):
    assert f"{parse_moment(typed).astimezone(UTC):%Y-%m-%d %H:%M:%S}" == f"2026-{utc}"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("01/02/2026", "2026-01-02 or 2026-02-01"),
        ("01/02/2026 14:00", "2026-01-02 or 2026-02-01"),
        ("2026-11-01 01:30", "01:30:00-04:00 or 2026-11-01T01:30:00-05:00"),
        ("2026-10-25 02:30 Europe/Paris", "clocks went back"),
        ("2026-03-08 02:30", "skipped"),
        ("2026-03-29 02:30 Europe/Paris", "skipped"),
        ("2026-03-01 14:00 CST", "abbreviation"),
        ("2026-03-01 14:00 EST", "abbreviation"),
        ("2026-03-01 14:00 Mars/Olympus", "no time zone"),
        ("23:00", "future"),
        ("yesterday", "time of day"),
        ("2 months ago", "must count"),
        ("999999 weeks ago", "Can't read"),
        ("2026-02-30 14:00", "Can't read"),
        ("2026-03-01 25:00", "Can't read"),
        ("0001-01-01 00:00 +05:00", "Can't read"),
        ("2h", "Can't read"),
        ("", "Can't read"),
    ],
)
def test_an_unclear_time_is_refused_with_the_cause(typed, cause):
    with pytest.raises(UserError, match=cause):
        parse_moment(typed)


def test_the_time_understood_is_shown_in_its_zone_and_in_utc():
    shown = describe(parse_moment("2026-03-01 14:00"))
    assert shown == "2026-03-01 14:00:00-05:00 (2026-03-01 19:00:00 UTC)"
