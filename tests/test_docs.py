import re
from pathlib import Path

import pytest

from docs.reference import PAGES

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", PAGES)
def test_the_generated_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == PAGES[name](), "run docs/reference.py"


def test_every_link_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
