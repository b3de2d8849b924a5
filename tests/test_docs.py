import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from docs.outputs import EXAMPLE, new_user, printed_by, refreshed
from docs.reference import PAGES
from tests.harness.test_conversation import Chat
from wellworn import local

ROOT = Path(__file__).parents[1]
MANUAL = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
WITH_EXAMPLES = [page for page in MANUAL if EXAMPLE.search(page.read_text("utf-8"))]


@pytest.mark.parametrize("name", PAGES)
def test_the_generated_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == PAGES[name](), "run docs/reference.py"


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_print_what_their_page_shows(page, embedder):
    text = page.read_text("utf-8")
    with new_user():
        assert refreshed(text, embedder) == text, "if the new output is right, run docs/outputs.py"


def test_an_example_that_prints_something_else_is_noticed(embedder):
    page = "```python\nprint(1 + 1)\n```\n\n```text\n{}\n```\n"
    assert refreshed(page.format(3), embedder) == page.format(2)


def test_the_conversation_on_the_coding_agents_page(embedder, monkeypatch):
    def steady(text):
        """Without ids, times and the token counts that depend on them."""
        return re.sub(r"\b[a-z]{3}_[0-9a-f]+|[0-9a-f-]{36}|\w+ \d\d \d\d:\d\d|\d+", "", text)

    monkeypatch.setattr(local, "MiniLM", lambda: embedder)
    with new_user():
        first, second = Chat(Path.cwd(), options=()), Chat(Path.cwd(), options=())
        first.turn("Round the cart total", "pytest tests", "uv run pytest tests")
        first.turn("Use uv, not pip.")
        first.turn("The payments sandbox listens on port 7443.")
        reply = "I added the table. Its migration is still to be run."
        first.turn("Add a coupons table.", reply=reply)
        first.send("SessionEnd")
        shown = [second.send("SessionStart", source="startup")]
        commands = ("pip install httpx", "uv add httpx", "uv run pytest tests")
        second.turn("Point the smoke test at the payments sandbox.", *commands)
        second.turn("thanks")
        shown += [printed_by("sh", f"wellworn {verb}", {}) for verb in ("injected", "learned")]
    for text in shown:
        assert text.strip()
        assert steady(text) in steady((ROOT / "docs/coding-agents.md").read_text("utf-8"))


def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them. Of two headings with the same words, a link can name the first."""
    tokens = parsed(page)
    headings = (tokens[n + 1].content for n, t in enumerate(tokens) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    known = {page: anchors(page) for page in MANUAL}
    broken = []
    for page in MANUAL:
        inline = (child for token in parsed(page) for child in token.children or ())
        for link in filter(None, (each.attrGet("href") or each.attrGet("src") for each in inline)):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            is_there = anchor in known.get(target, ()) if anchor else target.exists()
            if "://" not in link and not is_there:
                broken.append(f"{page.name}: {link}")
    assert not broken


def test_the_code_names_only_pages_that_exist():
    for source in ROOT.glob("src/**/*.py"):
        for name in re.findall(r"\bdocs/\w+\.md", source.read_text("utf-8")):
            assert (ROOT / name).exists(), f"{source.name}: {name}"
