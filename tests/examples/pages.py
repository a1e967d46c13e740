"""The pages of the manual, and the examples in them."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def text_of(page):
    return (DOCS / page).read_text(encoding="utf-8")


def blocks(page, language):
    found = re.findall(f"```{language}\n(.*?)```", text_of(page), re.DOTALL)
    assert found, f"{page} has no {language}"
    return found


def run_python(page, **names):
    """Run a page's examples in turn with `names` given, and return all names as they leave them."""
    exec("".join(blocks(page, "python")), names)
    return names
