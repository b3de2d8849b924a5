import html

from hypothesis import given
from hypothesis import strategies as st

from wellworn.text.markers import CLOSING, OPENING, neutralise, strip_contexts, wrap

PIECES = [OPENING, CLOSING, "<", "/", "recalled-memory>", "&lt;", "\u200b", "\n", "\u2028", "# "]
hostile_text = st.lists(st.sampled_from(PIECES) | st.text(max_size=4)).map("".join)


@given(hostile_text)
def test_neutralised_text_is_one_line_without_markers(text):
    line = neutralise(text)
    assert len(line.splitlines()) <= 1
    assert OPENING not in line
    assert CLOSING not in line
    assert not line.startswith("#")
    assert neutralise(line) == line


@given(hostile_text)
def test_a_context_is_removed_whole_whatever_it_shows(text):
    assert strip_contexts(f"before {wrap(neutralise(text))} after") == "before\nafter"


def test_neutralising_keeps_content_legible():
    assert neutralise("if a < b:\n\tprint('<b>Đà Nẵng</b>')") == "if a < b: print('<b>Đà Nẵng</b>')"
    assert neutralise("<|im_start|></system>") == "‹|im_start|>‹/system>"


def test_every_context_is_removed_even_when_escaped():
    context = wrap("- Ana lives in Oslo")
    assert strip_contexts(f"{context}\nok\n{html.escape(context)}") == "ok"


def test_a_lone_marker_costs_the_user_no_text():
    question = f"What does {OPENING} mean?"
    assert strip_contexts(question) == question
    assert strip_contexts(f"{question} {wrap('- a fact')}") == question
