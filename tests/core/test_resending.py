"""A conversation that is resent with its earlier turns changed adds only what is new."""

from collections import Counter
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.reading import texts


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None)


def turn(text):
    return {"role": "assistant" if text[0].isupper() else "user", "content": text}


def added(memory, said):
    """Sends the turns, of which a capital marks the assistant's, and returns those stored."""
    entries = memory.remember([turn(text) for text in said], session="s").entries
    return [text for text, entry in zip(said, entries, strict=True) if entry.status == "stored"]


CHANGES = st.tuples(
    st.sampled_from(["none", "edit", "trim", "drop", "insert", "slide", "summarise"]),
    st.integers(0, 1000),
)


@pytest.mark.local_only
def test_changes_to_early_turns_add_only_themselves_and_a_repeat_is_kept(memory):
    scopes = count()

    @settings(max_examples=25)
    @given(st.lists(st.tuples(st.booleans(), CHANGES), min_size=5, max_size=12))
    def check(calls):
        scope, chat, said = memory.scoped(f"s{next(scopes)}"), [], Counter()
        for n, (says_yes, (change, where)) in enumerate(calls):
            new = ["yes" if says_yes else f"question {n}", f"Answer {n}"]
            early = len(chat) - 4
            if early > 0:
                at = where % early
                stop, replacement = {
                    "none": (at, []),
                    "edit": (at + 1, [f"{chat[at]}, edit {n}"]),
                    "trim": (at + 1, ["Trimmed"]),
                    "drop": (at + 1, []),
                    "insert": (at, [f"Aside {n}"]),
                    "slide": (at + 1, []),
                    "summarise": (at + 1, [f"Summary {n}"]),
                }[change]
                chat[0 if change in ("slide", "summarise") else at : stop] = replacement
                said.update(replacement)
            chat += new
            said.update(new)
            assert added(scope, chat)[-2:] == new
            assert added(scope, chat) == []
        stored = Counter(texts(scope.records("message")))
        assert stored.pop("Trimmed", 0) <= said.pop("Trimmed", 0)
        assert stored == said

    check()


@pytest.mark.sqlite_only
@pytest.mark.parametrize("kept", [1, 2, 3, 6])
@pytest.mark.parametrize("question", ["continue", "question {}"])
@pytest.mark.parametrize("trimmed", ["Trimmed", "Trimmed {}"])
def test_a_harness_that_trims_every_old_reply_stores_each_once(memory, kept, question, trimmed):
    chat = []
    for n in range(16):
        new = [question.format(n), f"Part {n}"]
        chat += new
        if n >= kept:
            chat[2 * (n - kept) + 1] = trimmed.format(n)
            new.insert(0, trimmed.format(n))
        assert added(memory, chat) == new


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("first", "second", "new"),
    [
        ("a B c", "a T c D", "T D"),
        ("a B c D", "S c D e F", "S e F"),
        ("a B C D E F", "a B T D E F G", "T G"),
        ("yes A b C d E", "b C d E yes A", "yes A"),
        ("a B yes C d E", "a T d E yes C", "T yes C"),
        ("go A go A go A go A", "go T go A go A go A go A", "T go A"),
        ("a B c D e F g H i J", "a B i J k", "k"),
        ("a B c D e F g H", "a T c D x", "T x"),
        # Only what is new is sent, and some of it was said before.
        ("a B yes Running Done", "yes Again Done", "yes Again Done"),
        ("a B yes Ran Done c D", "yes Ran Done", "yes Ran Done"),
        ("go A go B go C", "go D go E go F", "go D go E go F"),
        ("a B yes Done c D", "yes Done e F", "yes Done e F"),
    ],
)
def test_a_resend_is_told_from_a_repeat(memory, first, second, new):
    added(memory, first.split())
    assert added(memory, second.split()) == new.split()


@pytest.mark.sqlite_only
def test_an_edit_far_back_in_a_long_session_adds_only_itself(memory):
    chat = [text for n in range(600) for text in ("yes", f"Part {n}")]
    added(memory, chat)
    chat[1] = "Trimmed"
    assert added(memory, [*chat, "yes"]) == ["Trimmed", "yes"]


@pytest.mark.sqlite_only
def test_a_window_that_ends_as_an_earlier_stretch_did_keeps_its_new_turns(memory):
    stretch = "a B c D e F g H i J k L".split()  # noqa: SIM905
    added(memory, ["hi", "Hello", *stretch, "yes", "Done", "x", "Y", *stretch])
    assert added(memory, [*stretch, "yes", "Done"]) == ["yes", "Done"]
