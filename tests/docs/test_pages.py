"""The manual's links resolve, and what it quotes is what the product says."""

import re

from tests.docs.pages import MANUAL, PAGES, ROOT, read

SNAPSHOTS = ROOT / "tests/accounts/snapshots"


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_resolves():
    broken, links = [], [(page, link) for page in PAGES for link in re.findall(r"\]\((.*?)\)", prose(page))]
    for page, link in links:
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not link.startswith("https://") and not (
            target.exists() and (not anchor or anchor in anchors(target))
        ):
            broken.append(f"{page.name}: {link}")
    assert (broken, len(links) > 100) == ([], True)


def test_the_readme_lists_all_twelve_pages():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", read(ROOT / "README.md"), re.MULTILINE)
    assert (sorted(listed), len(listed)) == ([page.name for page in MANUAL], 12)


def test_the_runbook_has_every_subject():
    mails = "".join(map(read, SNAPSHOTS.iterdir()))
    subjects = set(re.findall(r"^Subject: \[tfstate-guard\] ([^:,]*)", mails, re.MULTILINE))
    rows = re.findall(r"^\| (.*?) \|", read(ROOT / "docs/runbook.md"), re.MULTILINE)
    assert (subjects - {name for row in rows for name in row.split(", ")}, len(subjects) > 20) == (
        set(),
        True,
    )


def test_the_sample_mail_is_a_real_one():
    def words(text):
        return re.sub(r"(tfstate-sandbox|acme-state)?/?prod\S*|\d\S*( \d\S*)?|TIME|ID|#", "", text).split()

    sample = words(re.search(r"```text\n(.*?)```", read(ROOT / "docs/alerts.md"), re.DOTALL)[1])
    assert sample == words(read(SNAPSHOTS / "wiped.txt"))[: len(sample)]
