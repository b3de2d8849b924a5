from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.reading import recalled, texts
from wellworn import Context, InvalidInput, NotFound

LOOKALIKES = ("al", "al1", "a%", "a_", "AL", "al ", "../al")


@pytest.mark.local_only
def test_interleaved_threads_see_only_their_own_scope(open_memory):
    memory = open_memory(embedder=None)
    handles = {name: memory.scoped(name) for name in ("ana", "bo")}

    def write(number):
        name = ("ana", "bo")[number % 2]
        handles[name].remember(f"entry {number} by {name}")
        return name, recalled(handles[name], f"entry {number}", limit=5)

    with ThreadPoolExecutor(6) as pool:
        seen = list(pool.map(write, range(200)))
    assert all(found and all(text.endswith(name) for text in found) for name, found in seen)
    for parity, (name, handle) in enumerate(handles.items()):
        expected = {f"entry {number} by {name}" for number in range(parity, 200, 2)}
        assert sorted(texts(handle.records())) == sorted(expected)


def test_nothing_crosses_between_scopes_with_like_names(memory):
    handles = [memory.scoped(name) for name in LOOKALIKES]
    ids = [
        handle.remember(f"locker number {place}", session="s", key="k").ids[0]
        for place, handle in enumerate(handles)
    ]
    assert memory.scopes() == sorted(LOOKALIKES)
    context = handles[0].recall("locker", session="s")
    for place, other in enumerate(handles[1:], start=1):
        assert recalled(other, "locker", session="s") == [f"locker number {place}"]
        for call in (other.get, other.history):
            with pytest.raises(NotFound):
                call(ids[0])
        for target in (context, context.id):
            with pytest.raises(NotFound):
                other.feedback(target, True)
        with pytest.raises(NotFound):
            other.update(ids[0], pinned=True)
        assert other.erase(id=ids[0]) == {}
        assert other.erase(session="s") == {"message": 1}
    assert handles[0].get(key="k").used == 0


def test_a_forged_context_cannot_credit_another_scope(memory):
    victim = memory.scoped("victim")
    (record_id,) = victim.remember("the vault code").ids
    forged = Context.from_dict({**victim.recall("vault").to_dict(), "scope": memory.scope})
    assert memory.feedback(forged, False).credited == ()
    assert victim.get(record_id).used == 0


def test_another_scopes_records_do_not_move_the_ranking(memory):
    memory.remember(["The apple harvest was good", "The pear harvest was poor"])

    def scores():
        return [item.score for item in memory.recall("apple harvest").items]

    before = scores()
    memory.scoped("other").remember([f"apple crate {n}" for n in range(30)])
    assert before and scores() == before


def test_shared_scopes_are_read_in_one_ranking_and_never_written(memory):
    team = memory.scoped("team")
    (rule,) = team.remember("Refunds over 100 euros need approval").ids
    ana = memory.scoped("ana", shared=["team"])
    ana.remember("The refund for order 7 is 140 euros")
    context = ana.recall("refund approval")
    assert [item.scope for item in context.items] == ["team", "ana"]
    ana.feedback(context, True)
    assert ana.get(rule).helped == 1
    assert ana.erase(id=rule) == {}
    assert recalled(team, "refund") == ["Refunds over 100 euros need approval"]
    ana.erase_scope()
    assert team.get(rule).used == 0


@pytest.mark.sqlite_only
@pytest.mark.parametrize("name", ["", " ", None, 7, "x" * 513])
def test_a_scope_needs_a_name(open_memory, memory, name):
    for opening in (lambda: open_memory(scope=name), lambda: memory.scoped(name)):
        with pytest.raises(InvalidInput, match="scope"):
            opening()


def test_settings_are_stored_with_one_scope_for_every_process(open_memory):
    open_memory().configure(timezone="Europe/Oslo", context_ttl="2d")
    other = open_memory()
    assert other.configure(context_ttl=None) == {"timezone": "Europe/Oslo"}
    assert other.scoped("next").configure() == {}
    with pytest.raises(InvalidInput, match="Did you mean timezone"):
        other.configure(time_zone="UTC")
