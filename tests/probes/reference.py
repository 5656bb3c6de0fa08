"""The list of types in docs/probes.md. To rewrite it: `python -m tests.probes.reference`."""

import textwrap
from collections import Counter
from pathlib import Path

from tests.probes.recipes import RECIPES
from tfstate_guard.catalogue.known import CATALOGUE, how_known

PAGE = Path(__file__).parents[2] / "docs" / "probes.md"
MARK = "<!-- Generated from the catalogue: python -m tests.probes.reference -->\n"


def _row(name, kind):
    calls = ", ".join(dict.fromkeys(f"`{lookup.service}:{lookup.operation}`" for lookup in kind.calls))
    how = f"kept, unless `{kind.unless}`" if kind.unless else kind.how
    return f"| `{name}` | {how} | {calls} | {'moto' if name in RECIPES else 'model'} |"


def current_page():
    counts = Counter(how_known().values())
    asked = {name: kind for name, kind in CATALOGUE.items() if kind.lookups}
    kept = ", ".join(f"`{name}`" for name in CATALOGUE if name not in asked)
    lines = [
        f"The catalogue knows {len(CATALOGUE)} types: {counts['probed']} probed, {counts['parent']}"
        f" that follow their parent, and {counts['kept']} kept.",
        f"Of the {len(asked)} with a call, {len(RECIPES)} are tested on moto.",
        "",
        "| Type | How | Call | Tested on |",
        "|---|---|---|---|",
        *(_row(name, kind) for name, kind in asked.items()),
        "",
        "### Always kept",
        "",
        textwrap.fill(f"{kept}.", 110),
    ]
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n" + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(current_page())
