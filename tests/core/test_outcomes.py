import pytest

from tests.support.reading import recalled
from wellworn import InvalidInput, NotFound, Step


def standing(memory, record_id):
    record = memory.get(record_id)
    return record.used, record.helped


@pytest.fixture
def advice(memory):
    return memory.remember("Restart the router to fix the wifi").ids[0]


def test_an_episode_keeps_its_steps_in_any_form(memory):
    call = {"id": "c1", "function": {"name": "lookup", "arguments": '{"order": 7}'}}
    steps = [
        "open the ticket",
        Step("refund", "done", {"amount": 5}, outcome=True),
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "shipped"},
    ]
    episode = memory.get(memory.record("refund order 7", steps=steps, outcome="declined").ids[0])
    assert episode.steps == (
        Step("open the ticket"),
        Step("refund", "done", {"amount": 5}, outcome=1.0),
        Step("lookup", "shipped", {"order": 7}),
    )
    assert (episode.outcome, episode.result) == (0.0, "declined")


def test_outcomes_move_the_ranking_and_never_the_text(memory):
    memory.remember(["To fix the wifi, restart the router", "To fix the wifi, move the router"])
    first, second = recalled(memory, "fix the wifi")
    for _ in range(4):
        memory.record("x", outcome=False, context=memory.recall("fix the wifi", limit=1))
        if recalled(memory, "fix the wifi")[0] == second:
            break
    assert recalled(memory, "fix the wifi") == [second, first]
    assert {record.version for record in memory.records()} == {1}


def test_only_what_the_context_showed_is_credited(memory):
    memory.remember([f"Parcel number {n} went to the depot" for n in range(20)])
    context = memory.recall("parcel depot", budget=80)
    memory.feedback(context, True)
    assert context.truncated
    assert {r.id for r in memory.records() if r.used} == {item.id for item in context.items}


def test_a_record_in_several_contexts_of_one_task_is_credited_once(memory, advice):
    contexts = [memory.recall("wifi"), memory.recall("router").id]
    memory.record("fix wifi", outcome=True, context=contexts)
    assert standing(memory, advice) == (1, 1.0)


def test_an_outcome_can_come_days_later_from_another_process(open_memory, memory, advice, clock):
    context_id = memory.recall("wifi").id
    episode = memory.record("repair", context=memory.recall("router")).ids[0]
    assert standing(memory, advice) == (0, 0.0)
    memory.close()
    clock.advance(days=5)
    later = open_memory()
    assert later.feedback(context_id, 0.25).credited == (advice,)
    later.feedback(episode, "success")
    assert standing(later, advice) == (2, 1.25)
    assert later.get(episode).result == "success"


def test_a_second_outcome_replaces_the_first(memory, advice):
    context = memory.recall("wifi")
    episode = memory.record("repair", outcome=True, context=context).ids[0]
    assert memory.feedback(context, False).replaced
    assert standing(memory, advice) == (1, 0.0)
    assert memory.get(episode).result == "failure"
    memory.feedback(episode, None)
    assert standing(memory, advice) == (0, 0.0)


def test_feedback_then_record_counts_one_task(memory, advice):
    context = memory.recall("wifi")
    memory.feedback(context, False)
    memory.record("repair", outcome=True, context=context)
    assert standing(memory, advice) == (1, 1.0)


def test_an_untracked_recall_leaves_no_trace(memory, advice):
    context = memory.recall("wifi", track=False)
    with pytest.raises(NotFound, match="pass the whole Context"):
        memory.feedback(context.id, True)
    assert memory.feedback(context, True).credited == (advice,)


def test_an_episode_is_stored_even_if_its_context_has_expired(memory, advice, clock):
    context_id = memory.recall("wifi").id
    clock.advance(days=31)
    (entry,) = memory.record("repair", outcome=True, context=context_id).entries
    assert entry.status == "stored" and "expired" in entry.reason
    assert standing(memory, advice) == (0, 0.0)


def test_erasing_an_episode_takes_its_credit_back(memory, advice):
    episode = memory.record("repair", outcome=True, context=memory.recall("wifi")).ids[0]
    assert standing(memory, advice) == (1, 1.0)
    memory.erase(id=episode)
    assert standing(memory, advice) == (0, 0.0)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("outcome", [1.5, -1, "great", float("nan"), [True]])
def test_what_is_no_outcome_is_refused(memory, outcome):
    with pytest.raises(InvalidInput, match="is not an outcome"):
        memory.record("x", outcome=outcome)


def test_unknown_is_an_outcome_not_yet_known(memory):
    (episode,) = memory.record("fix the boiler", outcome="unknown").ids
    assert memory.get(episode).outcome is None
    memory.feedback(episode, True)
    assert memory.feedback(episode, "unknown").outcome is None


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("count", "size"), [(10, 900_000), (10_050, 1)])
def test_an_attempt_that_outgrows_an_episode_is_shortened_and_kept(memory, count, size):
    with pytest.raises(KeyError), memory.attempt("read the logs") as attempt:
        for number in range(count):
            attempt.step(f"read {number}", "x" * size)
        raise KeyError("mine")
    episode = memory.get(attempt.receipt.ids[0])
    assert episode.result == "failure"
    assert (episode.steps[0].action, episode.steps[-1].action) == ("read 0", f"read {count - 1}")


@pytest.mark.sqlite_only
def test_a_failure_to_record_an_attempt_does_not_replace_the_callers_exception(memory):
    with pytest.raises(KeyError, match="could not record"), memory.attempt("try") as attempt:
        attempt.lesson = 7
        raise KeyError("mine")
