from pathlib import Path

ROOT = Path(__file__).parents[2]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL, *(ROOT / "infra").rglob("README.md")]


def read(page):
    return page.read_text(encoding="utf-8")
