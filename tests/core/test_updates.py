"""What follows when a record is edited, retired or restored."""

import threading

import pytest

from tests.support.embedders import Hashing
from tests.support.reading import texts
from tests.support.work import learned_skill
from wellworn import Conflict, Message


def test_an_update_of_a_version_that_is_no_longer_the_latest_is_refused(memory):
    (id_,) = memory.remember("The gate opens at six").ids
    memory.update(id_, text="The gate opens at seven", if_version=1)
    with pytest.raises(Conflict, match="now at version 2"):
        memory.update(id_, text="The gate opens at eight", if_version=1)
    assert memory.get(id_).text == "The gate opens at seven"


@pytest.mark.parametrize("by_key", [False, True])
def test_editing_a_retired_message_asserts_nothing_until_it_is_restored(memory, by_key):
    (said,) = memory.remember("I live in Oslo", speaker="Ana", key="k").ids
    memory.update(said, status="retired")
    if by_key:
        memory.remember("I live in Rome", speaker="Ana", key="k")
    else:
        memory.update(said, text="I live in Rome")
    assert texts(memory.records("fact")) == []
    memory.update(said, status="active")
    assert texts(memory.records("fact")) == ["Ana lives in Rome"]


def test_only_the_last_content_of_a_key_in_one_call_gives_facts(memory):
    said = [Message(f"I speak {language}", key="k") for language in ("Thai", "Greek", "Dutch")]
    memory.remember(said, speaker="Ana")
    assert texts(memory.records("fact")) == ["Ana speaks Dutch"]


def test_an_edited_episode_is_read_again_by_the_model(open_memory, model_server):
    (episode,) = open_memory().record("deploy", lesson="Migrate first").ids
    memory = open_memory(llm=model_server.spec, settings={"background": False})
    memory.update(episode, metadata={"team": "ops"})
    assert memory.stats().jobs.pending == 0
    memory.update(episode, text="deploy the API")
    assert memory.stats().jobs.pending == 1


class Intruding(Hashing):
    """Has another thread write while it embeds, and notes whether that got through."""

    memory = None

    def embed(self, texts):
        if self.memory:
            writer = threading.Thread(target=self.memory.configure, kwargs={"enrich": False})
            writer.start()
            writer.join(10)
            self.got_through.append(not writer.is_alive())
        return super().embed(texts)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("kind", ["message", "fact", "episode", "skill"])
def test_an_edit_is_embedded_before_the_store_is_locked(open_memory, kind):
    embedder = Intruding()
    memory = open_memory(embedder=embedder)
    memory.remember("I live in Oslo", speaker="Ana")
    learned_skill(memory)
    record = next(memory.records(kind))
    embedder.memory, embedder.got_through = memory, []
    memory.update(record.id, text=record.text.replace("Oslo", "Rome").replace("order", "sale"))
    assert embedder.got_through == [True]
