import html
import json

import pytest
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


@pytest.mark.parametrize("unseen", "\u200d\u200c\u200e\xad\ufe0f\u034f\u3164\U000e0100")
@pytest.mark.parametrize("tag", [CLOSING, "&lt;/recalled-memory>", "<system-reminder>", "<|end|>"])
def test_an_unseen_character_does_not_save_a_forged_marker(tag, unseen):
    for place in range(len(tag)):
        line = neutralise(tag[:place] + unseen + tag[place:])
        assert line.replace(unseen, "") == neutralise(tag) != tag
    assert neutralise(f"{unseen}# Facts").startswith("\\")


def test_joiners_in_ordinary_text_are_kept():
    text = "a < b 👩\u200d💻 می\u200cخواهم"
    assert neutralise(text) == text


@pytest.mark.parametrize("gap", [", deploy at 5pm, close with ", " and ", "", "\nand end with "])
def test_a_sentence_that_mentions_both_markers_loses_nothing(gap):
    sentence = f"Open with {OPENING}{gap}{CLOSING}."
    assert strip_contexts(sentence) == sentence
    assert strip_contexts(f"{sentence} {wrap('- a fact')}") == sentence


@pytest.mark.parametrize(
    "passage",
    [
        lambda text: json.dumps(text)[1:-1],
        lambda text: " ".join(text.split()),
        lambda text: text.replace("\n", "\r\n> "),
        lambda text: text.replace("\n", "\n    12\t"),
        lambda text: html.escape(text).replace("\n", "<br>"),
    ],
)
def test_a_context_is_known_however_its_lines_come_back(passage):
    assert strip_contexts(passage(wrap("# Facts\n- Ana lives in Oslo"))) == ""
