"""The report in a real browser."""

import html
import os
import re
import shutil
import subprocess

import pytest

from tests.support.cli import HOSTILE, run
from tests.support.world import state, thing, unprobeable

pytestmark = [pytest.mark.e2e, pytest.mark.release]

BUCKET = "report-state"
KEY = f"</script><script>document.title='owned'</script>{HOSTILE}"
OFF_THE_NETWORK = (
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


@pytest.fixture(scope="module")
def report(aws, tmp_path_factory):
    s3 = aws("s3")
    s3.create_bucket(Bucket=BUCKET)
    s3.put_bucket_versioning(Bucket=BUCKET, VersioningConfiguration={"Status": "Enabled"})
    hostile = [thing("google_project", "needle", {"id": KEY}, index_key=KEY)]
    for key, data in ((KEY, state(hostile, 1)), (KEY, b""), ("calm", state(unprobeable(3), 1))):
        s3.put_object(Bucket=BUCKET, Key=key, Body=data)
    path = tmp_path_factory.mktemp("report") / "report.html"
    run("report", f"s3://{BUCKET}", "--output", path)
    return path


@pytest.fixture
def browse(tmp_path):
    """`browse(url)` is the page after its scripts have run, and the console's messages."""
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert browser, "This test needs chromium or google-chrome on PATH."
    flags = [
        "--headless",
        "--disable-gpu",
        "--enable-logging=stderr",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")  # It won't start as root otherwise.

    def load(url):
        command = [browser, *flags, *OFF_THE_NETWORK, "--dump-dom", url]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
        return done.stdout, [line for line in done.stderr.splitlines() if "CONSOLE" in line]

    return load


def visible_keys(page):
    found = re.findall(r'<details class="state"([^>]*)>.*?<span class="key">(.*?)</span>', page)
    return [html.unescape(key) for attributes, key in found if "hidden" not in attributes]


def test_it_loads_cleanly_and_hostile_names_stay_text(report, browse):
    page, console = browse(report.as_uri())
    assert console == []
    assert visible_keys(page) == [KEY, "calm"]
    assert '<output id="shown">2 of 2</output>' in page
    assert (page.count("<img"), page.count("<script")) == (0, 1)


def test_the_filter_finds_a_state_by_what_departed(report, browse):
    page, _ = browse(f"{report.as_uri()}?filter=google_project.NEEDLE")
    assert visible_keys(page) == [KEY]


def test_its_policy_would_stop_markup_that_got_in(report, browse, tmp_path):
    planted = "<script>document.title='owned'</script><img src='picture.png'>"
    tampered = tmp_path / "tampered.html"
    tampered.write_text(report.read_text("utf-8").replace("<footer>", f"{planted}<footer>"), "utf-8")
    page, console = browse(tampered.as_uri())
    assert "<title>owned" not in page
    assert sum("Content Security Policy" in message for message in console) == 2
