"""The report in a real browser, on a bucket with months of history."""

import json
import re
import shlex
import time
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

import pytest
from msgspec.structs import replace

from tests.e2e.browser import chromium
from tests.e2e.months import months_of_history
from tests.support.cli import HOSTILE, data, run
from tests.support.world import SECRET, state, thing, unprobeable
from tfstate_guard.ledger.entries import Entry
from tfstate_guard_cli.common.address import Address
from tfstate_guard_cli.common.connect import open_bucket
from tfstate_guard_cli.common.progress import Meter
from tfstate_guard_cli.report.gather import gather
from tfstate_guard_cli.report.model import Report
from tfstate_guard_cli.report.page import render

pytestmark = [pytest.mark.e2e, pytest.mark.release]

KEY = f"</script><script>document.title='owned'</script>{HOSTILE}  #?"
LONG = "accounts/production-eu-west-1/platform/networking/transit-gateway/terraform.tfstate"
PHONE, DESK = {"width": 390, "height": 720}, {"width": 1280, "height": 800}
both_screens = pytest.mark.parametrize("screen", [DESK, PHONE], ids=["desk", "phone"])


class Made(NamedTuple):
    url: str
    html: str
    status: dict
    report: Report


@pytest.fixture(scope="module")
def made(aws, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    with months_of_history(aws) as world:
        _add_trouble(world)
        run("report", f"s3://{world.bucket}", "--output", path)
        guard = open_bucket(world.bucket)
        with Meter("") as meter:
            report = gather(guard, guard, Address(world.bucket, ""), meter)
        return Made(path.as_uri(), path.read_text("utf-8"), data("status", f"s3://{world.bucket}"), report)


def _add_trouble(world):
    hostile = thing("google_project", "needle", {"id": KEY}, index_key=KEY)
    key = world.tracking([hostile, *world.roles("hostile")], KEY)
    key.run(state([], 6))
    key.look()

    names = ["transit-gateway-attachment-accepter-for-production", "stays"]
    key = world.tracking(roles := world.roles(*names), LONG)
    key.run(state(roles[1:], 6))
    key.look()

    key = world.tracking(roles := world.roles("put-back", "kept"), "healed.tfstate")
    key.run(state(roles[1:], 6))
    key.look()
    key.run(state(roles, 7))  # The guard has yet to see that it is over.

    for number in range(14):
        key = world.tracking(unprobeable(12, f"team{number}-"), f"teams/{number}.tfstate")
        if number < 4:
            key.delete()
            key.look()

    world.configure(mode="alert")
    key = world.tracking(unprobeable(3, "lost"), "gone.tfstate")
    key.delete()
    key.look()
    world.key("busy.tfstate").run(state(unprobeable(1, "busy"), 1))
    world.key("busy.tfstate").lock()


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


def keys(tab):
    return tab.each(".entry", "e.querySelector('.key').textContent")


def entry(key):
    return f".entry[data-key='{key}']"


def card(key):
    return f".card[data-key='{key}']"


def unfold_all(tab):
    tab.value("document.querySelectorAll('details').forEach(e => e.open = true)")


def test_what_is_held_and_open_is_what_status_says_and_comes_first(made, tab):
    tab.open(made.url)
    opened, held = made.status["open"], {state["key"] for state in made.status["states"] if state["hold"]}
    opened = sorted(opened, key=lambda a: (not a["held"], a["severity"] != "critical", a["time"]))
    troubled = {alert["key"] for alert in opened}
    assert (len(keys(tab)), len(opened), len(held)) == (26, 9, 6)
    assert troubled - held == {LONG, "gone.tfstate", "prod/api.tfstate"}
    shown = "['h3 code', '.key', 'pre'].map(part => e.querySelector(part).textContent)"
    assert tab.each(".card", shown) == [[alert["id"], alert["key"], alert["next"][0]] for alert in opened]
    assert set(tab.each(".card:has(.held)", "e.dataset.key")) == held
    assert set(tab.each(".entry:has(.row .held)", "e.dataset.key")) == held
    assert set(tab.each(".entry:has(.row .open)", "e.dataset.key")) == troubled
    assert keys(tab)[: len(troubled)] == [alert["key"] for alert in opened]
    assert set(keys(tab)) >= {state["key"] for state in made.status["states"]}
    objects = sum(state["objects"] or 0 for state in made.status["states"])
    totals = dict(zip(tab.each(".totals dt"), tab.each(".totals b"), strict=True))
    assert [totals[name] for name in ("Held", "Open incidents", "Objects now")] == [
        str(number) for number in (len(held), len(opened), objects)
    ]


def test_it_loads_cleanly_and_hostile_names_stay_text(made, tab):
    tab.open(made.url)
    assert tab.value("[document.images.length, document.scripts.length]") == [0, 1]
    assert tab.complaints == []
    assert SECRET not in made.html


def test_the_keyboard_copies_a_command_as_it_is(made, tab):
    tab.open(made.url)
    tab.fill("#filter", "google_project.NEEDLE")
    assert keys(tab) == [KEY]
    # The choice of states, two links and the state's line. Then the button of `fix`, and the next.
    for stops in (4, 2):
        for _ in range(stops):
            tab.press("Tab")
        tab.press("Enter")
    tab.until("document.activeElement.textContent.startsWith('Copied')")
    copied = shlex.split(tab.value("navigator.clipboard.readText()"))
    assert copied == ["tfstate-guard", "release", f"s3://{made.status['bucket']}/{KEY}"]


def test_a_dangling_reference_names_both_ends(made, tab):
    tab.open(made.url)
    tab.click(f"{card('prod/api.tfstate')} summary")
    listed = tab.each(f"{card('prod/api.tfstate')} li")
    assert "aws_lambda_function.api at role names aws_iam_role.api-legacy (api-legacy)" in listed


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("DNS-107", ["prod/dns.tfstate"]),
        ("arn:aws:iam::123456789012:role/stays", [LONG]),
        ("lost-2", ["gone.tfstate"]),
        ("s3://{bucket}/prod/dns.tfstate", ["prod/dns.tfstate"]),
        (" 's3://{bucket}/prod/dns.tfstate?versionId=3sL4kq' ", ["prod/dns.tfstate"]),
        ("s3://{bucket}/prod/d", ["prod/database.tfstate", "prod/dns.tfstate"]),
        ("s3://{bucket}/" + KEY, [KEY]),
        ("{bucket}/prod/dns.tfstate", ["prod/dns.tfstate"]),
        ("s3://another/prod/dns.tfstate", []),
        ("release", []),
    ],
)
def test_the_filter_finds_it_and_its_link_shows_the_same(made, tab, typed, expected):
    typed = typed.replace("{bucket}", made.status["bucket"])
    tab.open(made.url)
    tab.fill("#filter", typed)
    assert keys(tab) == expected
    assert set(tab.each(".card", "e.dataset.key")) <= set(expected)
    tab.open(tab.value("location.href"))
    assert (keys(tab), tab.each("#filter", "e.value")) == (expected, [typed])


def test_a_match_shows_the_tracked_object_and_what_the_filter_hides(made, tab):
    tab.open(f"{made.url}?filter=dns-107")
    assert tab.each(".matches") == ["tracks google_compute_instance.dns107  dns-107"]
    count = len(made.status["open"])
    assert tab.each("#left-out, #all-holds") == [f"The filter hides {count} of {count}."]


def test_back_keeps_the_box_the_list_and_the_address_together(made, tab):
    def view():
        given = parse_qs(urlsplit(tab.value("location.href")).query)
        return given, tab.each("#filter, #view", "e.value"), keys(tab)

    tab.open(made.url)
    tab.fill("#filter", "prod/")
    tab.press("Tab")
    tab.press("ArrowDown")
    first = (
        {"filter": ["prod/"], "show": ["open"]},
        ["prod/", "open"],
        ["prod/iam.tfstate", "prod/api.tfstate"],
    )
    assert view() == first
    tab.click(f"{card('prod/api.tfstate')} summary")
    tab.until("location.hash")
    tab.click(f"{card('prod/api.tfstate')} .inside > p a")
    tab.until(f'document.querySelector("{entry("prod/api.tfstate")}").open')
    tab.fill("#filter", "gone")
    assert keys(tab) == ["gone.tfstate"]
    tab.back()
    assert view() == first
    tab.visit("about:blank")
    tab.back()
    assert view() == first


def test_a_restore_is_marked_with_its_delay_and_a_dot_leads_to_its_incident(made, tab):
    tab.open(made.url, **PHONE)
    for key, delay in (("staging/network.tfstate", "5 h"), ("prod/iam.tfstate", r"\d+ s")):
        tab.click(f"{entry(key)} .row")
        labels = tab.each(f"{entry(key)} text.restored", "e.textContent")
        assert re.fullmatch(f"restored after {delay}", labels[0])
    widths = tab.each(f"{entry(key)} .chart .restore", "e.getBoundingClientRect().width")
    assert [width >= 10 for width in widths] == [True, True]
    tab.click(f"{entry(key)} .chart circle")
    tab.until("document.querySelector(':target')?.checkVisibility()")
    assert "The state was deleted." in tab.each(":target")[0]


def test_a_state_with_no_count_says_why(made, tab):
    tab.open(made.url)
    unfold_all(tab)
    for key, word in (("prod/vault.tfstate", "encrypted"), ("preview/pr-412.tfstate", "deleted")):
        assert tab.each(f"{entry(key)} .count") == [word]
        assert tab.each(f"{entry(key)} .swatch")[0].startswith(f"{word.capitalize()}: ")


def test_on_a_phone_nothing_overflows_or_needs_a_hover_and_names_have_room(made, tab):
    tab.open(made.url, **PHONE)
    unfold_all(tab)
    assert tab.value("document.documentElement.scrollWidth") == PHONE["width"]
    assert tab.value("document.querySelectorAll('body [title], body title').length") == 0
    breaks = tab.each("li code, .card .key", "[e.textContent.length, e.getClientRects().length]")
    assert max(lines for _, lines in breaks) > 1
    assert [(length, lines) for length, lines in breaks if lines > 2 + length // 30] == []


def test_focus_is_never_covered(made, tab):
    tab.open(made.url, **PHONE)
    in_view = """(e => [...e.getClientRects()].some(box => e.contains(
        document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))))(document.activeElement)"""
    stops = len(tab.each("a, button, input, select, summary"))
    assert stops > 30
    for shift in [False] * stops + [True] * (stops - 1):
        tab.press("Tab", shift=shift)
        assert tab.value(in_view), tab.value("document.activeElement.outerHTML")
    assert tab.value("document.activeElement.id") == "filter"


def test_its_policy_would_stop_markup_that_got_in(made, tab, tmp_path):
    planted = "<script>document.title='owned'</script><img src='picture.png'>"
    tampered = tmp_path / "tampered.html"
    tampered.write_text(made.html.replace("<footer>", f"{planted}<footer>"), "utf-8")
    tab.open(tampered.as_uri())
    assert tab.value("document.title") != "owned"
    assert sum("Content Security Policy" in message for message in tab.complaints) == 2


IN_VIEW = "(box => box.top >= -1 && box.bottom <= innerHeight)(e.getBoundingClientRect())"


@both_screens
def test_the_first_screen_has_one_line_for_each_open_state_and_its_account_is_folded(made, tab, screen):
    tab.open(made.url, **screen)
    assert tab.each(".card > summary", f"[{IN_VIEW}, e.offsetHeight < 40]") == [[True, True]] * 9
    assert tab.each("#open pre, #open dt") == []
    tab.click(f"{card('gone.tfstate')} summary")
    assert tab.each("#open dt") == [
        "What happened",
        "What the guard did",
        "How things stand now",
        "What to run",
    ]
    assert tab.value("document.documentElement.scrollWidth") <= screen["width"]


@both_screens
def test_the_address_follows_the_row_that_is_open(made, tab, screen):
    def after_a_click_on(row, expected):
        before = tab.value("location.href")
        tab.click(f"{row} > summary")
        tab.until(f"location.href !== {json.dumps(before)}")
        links.append((tab.value("location.href"), expected))

    tab.open(made.url, **screen)
    links, first, last = [], card("gone.tfstate"), entry("teams/9.tfstate")
    after_a_click_on(first, [["card", "gone.tfstate"]])
    after_a_click_on(last, [["entry", "teams/9.tfstate"]])
    after_a_click_on(last, [["card", "gone.tfstate"]])
    for typed, expected in (("gone", [["card", "gone.tfstate"]]), ("dns", [])):
        tab.fill("#filter", typed)
        links.append((tab.value("location.href"), expected))
    for link, expected in links:
        tab.open(link, **screen)
        assert tab.each(".card[open], .entry[open]", "[e.classList[0], e.dataset.key]") == expected
        assert all(tab.each(":is(.card, .entry)[open] > summary", IN_VIEW))


@both_screens
@pytest.mark.parametrize(
    ("typed", "count", "why"),
    [
        ("google_compute_instance.lost1", 1, r"lost google_compute_instance.lost1  lost-1 on \d"),
        ("role/transit-gateway-attachment", 1, "lost aws_iam_role.transit.* arn:aws:iam::123456789012:role/"),
        ("held", 6, "is held by the guard"),
        ("critical", 8, "critical incident"),
        ("ci@runner", 7, "by ci@runner"),
        ("held team2-11", 1, "is held by the guard\nlost google_compute_instance.team2-11"),
    ],
)
def test_each_row_says_why_it_matched(made, tab, screen, typed, count, why):
    tab.open(made.url, **screen)
    tab.fill("#filter", typed)
    assert len(keys(tab)) == count
    reasons = tab.each(".card, .entry", "e.querySelector('.matches').innerText")
    assert [reason for reason in reasons if not re.search(why, reason)] == []


@both_screens
def test_dots_have_labels_that_lead_to_their_incidents(made, tab, screen):
    tab.open(made.url, **screen)
    tab.click(f"{(row := entry('prod/iam.tfstate'))} > summary")
    assert tab.each(f"{row} text.number", "e.textContent") == ["1", "2"]
    assert tab.each(f"{row} h3 .number") == ["2.", "1."]
    assert tab.each(f"{row} .chart a", "e.ariaLabel")[0].startswith("1. Lost state restored and held, at ")


def test_code_is_marked_lists_are_sorted_and_each_copy_button_has_its_own_name(made, tab):
    tab.open(made.url)
    unfold_all(tab)
    assert ("`" in tab.value("document.body.innerText"), "undo" in tab.each("dd code")) == (False, True)
    listed = tab.each(f"{card('teams/0.tfstate')} li", "e.innerText.split('  ')[1]")
    assert listed == [f"team0--{number}" for number in range(12)]
    nodes = tab.call("Accessibility.getFullAXTree")["nodes"]
    names = [node["name"]["value"] for node in nodes if node.get("role", {}).get("value") == "button"]
    assert len(set(names)) == len(names) == len(tab.each("button")) > 30


@pytest.fixture(scope="module")
def large(made, tmp_path_factory):
    """The same bucket, with so many more states that it has 2,000."""
    report, model = made.report, next(s for s in made.report.stories if s.key == "staging/network.tfstate")
    more = [
        model._replace(
            now=replace(model.now, key=f"more/{n}.tfstate"), tracked=[Entry("t", "t.a", id=f"own-{n}-")]
        )
        for n in range(2000 - len(report.stories))
    ]
    path = tmp_path_factory.mktemp("large") / "report.html"
    path.write_text(render(report._replace(stories=[*report.stories, *more]), int(time.time())), "utf-8")
    return path.as_uri()


@both_screens
def test_with_2000_states_the_open_ones_come_first_and_any_other_can_be_found_and_linked(large, tab, screen):
    tab.open(large, **screen)
    assert (tab.each("#shown"), tab.each(".card > summary", IN_VIEW)) == (["2000 of 2000"], [True] * 9)
    tab.fill("#filter", "own-1973-")
    tab.until("[...document.querySelectorAll('.matches')].some(e => e.innerText)")  # A far row is drawn late.
    assert (keys(tab), tab.each(".matches")) == (["more/1973.tfstate"], ["tracks t.a  own-1973-"])
    tab.click(f"{entry('more/1973.tfstate')} > summary")
    tab.until("location.hash")
    tab.open(large + tab.value("location.hash"), **screen)
    assert tab.each(".entry[open] > summary", f"[e.parentNode.dataset.key, {IN_VIEW}]") == [
        ["more/1973.tfstate", True]
    ]
    assert tab.complaints == []
