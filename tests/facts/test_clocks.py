"""Of undated writes the later one wins, whatever the clocks say."""

from datetime import timedelta

import pytest

from tests.support.reading import recalled

SLIGHT, GROSS = timedelta(seconds=5), timedelta(days=20_000)
ROTA = {"entity": "Rota", "attribute": "on call"}
WRITES = {
    "fact": lambda m, name: m.add_fact(f"{name} is on call", **ROTA, value=name),
    "keyed fact": lambda m, name: m.add_fact(f"{name} is on call", **ROTA, value=name, key="k"),
    "key alone": lambda m, name: m.add_fact(f"{name} is on call", entity="Rota", key="k"),
    "keyed message": lambda m, name: m.remember(f"{name} is on call", key="k"),
    "keyed episode": lambda m, name: m.record(f"see that {name} is on call", key="k"),
}


@pytest.fixture
def handles(open_memory, clock):
    """Two handles with their own connections. The first one's clock is `skew` ahead."""

    def handles(skew):
        return open_memory(clock=lambda: clock() + skew, embedder=None), open_memory(embedder=None)

    return handles


@pytest.mark.parametrize("skew", [SLIGHT, GROSS], ids=["slight", "gross"])
@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_the_later_write_wins_and_is_recalled_at_once(handles, clock, write, skew):
    fast, slow = handles(skew)
    names = ["Al", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal", "Ivy"]
    for memory, name in zip([fast, slow, slow] * 3, names, strict=True):
        (id_,) = write(memory, name).ids
        for reader in fast, slow:
            (text,) = recalled(reader, "who is on call")
            assert text.endswith(f"{name} is on call")
    assert slow.get(id_).version == 9
    assert slow.get(id_).at - clock() < 2 * SLIGHT


@pytest.mark.parametrize("skew", [SLIGHT, GROSS], ids=["slight", "gross"])
@pytest.mark.parametrize("key", [None, "home"])
def test_the_later_message_gives_the_fact(handles, skew, key):
    fast, slow = handles(skew)
    fast.remember("I live in Paris")
    slow.remember("I live in Lima", key=key)
    slow.remember("I live in Oslo", key=key)
    assert [fact.value for fact in slow.records("fact")] == ["Oslo"]
    assert [m.text for m in slow.records("message") if m.status == "active"] == ["I live in Oslo"]


@pytest.mark.parametrize("skew", [timedelta(), SLIGHT, GROSS], ids=["none", "slight", "gross"])
def test_a_correction_and_a_statement_each_replace_the_other(handles, clock, skew):
    fast, slow = handles(skew)
    (id_,) = WRITES["fact"](fast, "Al").ids
    corrected = slow.update(id_, text="Bo is on call")
    assert (corrected.value, corrected.at - clock() < 2 * SLIGHT) == ("Bo", True)
    fast.update(id_, text="Cy is on call")
    WRITES["fact"](slow, "Di")
    assert [version.value for version in slow.history(id_)] == ["Al", "Bo", "Cy", "Di"]


def test_messages_and_episodes_keep_the_order_of_writing(handles):
    fast, slow = handles(SLIGHT)
    fast.remember("one", session="s")
    slow.remember(["two", "three"], session="s")
    fast.record("four", outcome=True)
    slow.record("five", outcome=False)
    assert [record.text for record in slow.records()] == ["one", "two", "three", "four", "five"]


@pytest.mark.parametrize("skew", [SLIGHT, GROSS], ids=["slight", "gross"])
def test_the_later_outcome_stands(handles, skew):
    fast, slow = handles(skew)
    (fact,) = WRITES["fact"](fast, "Al").ids
    context = fast.recall("who is on call")
    (episode,) = fast.record("page someone", outcome=True, context=context).ids
    slow.feedback(episode, False)
    assert (slow.get(episode).outcome, slow.get(fact).used, slow.get(fact).helped) == (0, 1, 0)


def test_a_given_time_stays_as_given(handles, clock):
    fast, slow = handles(SLIGHT)
    (fact,) = WRITES["fact"](fast, "Al").ids
    slow.add_fact("Bo is on call", **ROTA, value="Bo", at=clock())
    assert [version.value for version in slow.history(fact)] == ["Bo", "Al"]
    for receipt in slow.remember("a note", at=clock()), slow.record("a task", at=clock()):
        assert slow.get(receipt.ids[0]).at == clock()


def test_a_value_dated_ahead_on_purpose_stays_ahead(memory, clock):
    tomorrow = clock() + timedelta(days=1)
    (fact,) = memory.add_fact("Al is on call", **ROTA, value="Al", at=tomorrow).ids
    WRITES["fact"](memory, "Bo")
    assert [(v.value, v.at) for v in memory.history(fact)] == [("Bo", clock()), ("Al", tomorrow)]


def test_a_clock_that_was_far_ahead_once_moves_no_later_date(handles, clock):
    wrong, right = handles(GROSS)
    wrong.remember("I live in Paris")
    clock.advance(minutes=1)
    (message,) = right.remember("I live in Oslo").ids
    (fact,) = right.records("fact")
    assert (right.get(message).at, fact.at) == (clock(), clock())
    assert recalled(right, "Where do I live?", as_of=clock()) == ["I live in Oslo"]
    right.remember("I live in Lima", at=clock() + timedelta(days=1))
    right.remember("I live in Bern", at=clock() - timedelta(days=1))
    assert [fact.value for fact in right.records("fact")] == ["Lima"]
