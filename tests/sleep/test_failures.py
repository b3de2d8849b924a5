"""A sleep is never stuck: what fails is reported, and the rest goes on."""

import pytest

from tests.learn.test_learning import APPROVAL, TOOLS
from tests.support.embedders import Hashing
from tests.support.work import learned_skill, record_refunds
from wellworn import Step
from wellworn.sleep import appraisal


class Picky(Hashing):
    """Refuses any text that has `word` in it."""

    word = None

    def embed(self, texts):
        if self.word and any(self.word in text for text in texts):
            raise ConnectionError("refused")
        return super().embed(texts)


def record_renewals(memory):
    for card in range(501, 505):
        steps = [Step(tool, "ok", {"card": str(card)}) for tool in ("find_card", "extend_card")]
        memory.record(f"renew card {card}", steps=steps, outcome=True)


def test_a_model_written_skill_takes_any_number_of_new_successes(open_memory, model_server):
    steps = [f"Call {tool} for the order" for tool in TOOLS]
    proposal = {"name": "refunds", "when": "refund order {order_id}", "steps": steps}
    model_server.script("skill", {**proposal, "preconditions": [], "pitfalls": []})
    model_server.script("skill_audit", APPROVAL)
    memory = open_memory(
        llm=model_server.spec, embedder=None, settings={"background": False, "enrich": False}
    )
    skill = learned_skill(memory)
    assert skill.origin == "model"
    record_refunds(memory, range(2000, 2045))
    assert [change for change in memory.sleep().of("failed") if change.kind == "skill"] == []
    assert memory.get(skill.id).support == 51


def test_one_skill_that_fails_stops_nothing_else_and_is_learned_later(open_memory):
    memory = open_memory(embedder=(embedder := Picky()))
    refunds = record_refunds(memory)
    record_renewals(memory)
    embedder.word = "refund"
    report = memory.sleep()
    (failure,) = report.of("failed")
    assert set(failure.sources) == set(refunds)
    assert [skill.name for skill in memory.records("skill")] == ["renew-card"]
    assert report.consolidated == 10
    embedder.word = None
    assert not memory.sleep().of("failed")
    assert {skill.name for skill in memory.records("skill")} == {"renew-card", "refund-order"}


def test_a_batch_that_fails_is_reported_without_its_text_and_tried_again(memory, monkeypatch):
    record_refunds(memory)

    def broken(record, *_):
        raise KeyError(record.text)

    with monkeypatch.context() as patched:
        patched.setattr(appraisal, "importance_factors", broken)
        report = memory.sleep()
    (failure,) = report.of("failed")
    assert "KeyError" in failure.reason and "refund" not in failure.reason
    assert (report.consolidated, len(report.of("learned"))) == (0, 1)
    assert memory.sleep().consolidated == 6


@pytest.mark.sqlite_only
def test_long_episodes_are_all_learned_from_though_they_take_many_batches(open_memory):
    memory = open_memory(embedder=None)
    for order in range(1101, 1125):
        steps = [Step(tool, "delivered " * 10_000, {"order_id": str(order)}) for tool in TOOLS]
        memory.record(f"refund order {order}", steps=steps, outcome=True)
    assert memory.sleep().consolidated == 24
    assert [skill.support for skill in memory.records("skill")] == [24]
    assert {episode.status for episode in memory.records("episode")} == {"archived"}
