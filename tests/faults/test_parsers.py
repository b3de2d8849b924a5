import json
from contextlib import suppress
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wellworn import ModelError
from wellworn.formats import markdown
from wellworn.models.prompting import parse_reply

MARKS = [
    "---\n",
    "\n",
    "a",
    ": ",
    "- ",
    "# ",
    "```",
    "[",
    "](",
    ")",
    "<",
    "\\",
    '"',
    "*x",
    "&a",
    " ",
    "é",
]
MARKDOWN = st.lists(st.sampled_from(MARKS), max_size=30).map("".join)
NOISE = st.lists(
    st.sampled_from(["{", "}", '"', "[", "<think>", "</think>", "```", ":", "answer", "1"])
).map("".join)


@dataclass
class Reply:
    answer: str


@given(MARKDOWN)
def test_any_markdown_is_cut_into_blocks_that_lose_no_word(text):
    body = markdown.parse(text).body
    assert "".join(block.source for block in markdown.blocks(body)).count("é") == body.count("é")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("# Ana\n- likes\n  tea\n* rows\n\n1) sings", ["Ana", "likes tea", "rows", "sings"]),
        ("# Ana\n\n    - indented\n    - too", ["Ana", "indented", "too"]),
        ("- one\n• pasted\n  - nested", ["one", "pasted", "nested"]),
        ("<!-- note -->\n- one", ["<!-- note -->", "one"]),
        ("> - a\n>\n> - b\n\n```\n- c\n\n# d\n```", ["> - a > > - b", "``` - c # d ```"]),
        pytest.param("> " * 5000 + "deep", ["> " * 5000 + "deep"], id="deep"),
    ],
)
def test_a_body_is_cut_where_a_reader_sees_a_new_block(body, expected):
    assert [block.text for block in markdown.blocks(body)] == expected


@given(MARKDOWN)
def test_a_quote_holds_no_link(text):
    assert markdown.links(markdown.quote(f"{text}\n[a](b)")) == []


@given(MARKDOWN.filter(str.strip), MARKDOWN)
def test_no_name_can_forge_frontmatter(name, body):
    document = markdown.parse(markdown.with_frontmatter(body, name=name, description=name))
    written = markdown.one_line(name).replace("---", "—")  # Some readers end the block at any.
    assert document.fields == dict.fromkeys(["name", "description"], written)


@given(MARKDOWN)
def test_an_escaped_line_reads_back_and_holds_no_link(text):
    line = markdown.escape(text)
    assert (markdown.unescape(line), markdown.links(line)) == (markdown.one_line(text), [])


@given(NOISE)
def test_a_reply_is_parsed_or_refused(text):
    with suppress(ModelError):
        assert isinstance(parse_reply(text, Reply).answer, str)


@given(NOISE)
def test_any_value_survives_a_fenced_reply(value):
    assert (
        parse_reply(f"Sure:\n```json\n{json.dumps({'answer': value})}\n```", Reply).answer == value
    )
