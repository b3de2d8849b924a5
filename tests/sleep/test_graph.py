"""A promoted record's gist joins the entity graph once it is mature."""

import pytest

GIST = "Halvorsen moved the deadline to 14 March 2027 and wants 3 copies sent to Tromso."
NEWS = (
    f"Thanks, Ana! It has been a long and tiring week all round. {GIST} That is all there is. "
    "Nothing else has come up that is worth going into. So much for that then."
)
QUESTION = "Anything new from my publisher?"


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None, settings={"extract_facts": False})


def tell(memory, clock, passing):
    """Stores a link to Halvorsen, some passing mentions and the news, and has sleep promote it."""
    said = ["The publisher is Halvorsen", *(f"saw Halvorsen {n}" for n in range(passing))]
    said += [f"ok {n}" for n in range(5)]
    for number, text in enumerate(said):
        memory.remember(text, session=f"s{number}")
    (news,) = memory.remember(NEWS, session="news").ids
    clock.advance(days=1)
    memory.sleep()
    assert memory.get(news).gist == GIST
    return news


def shown(memory, question=QUESTION):
    return {item.id: item.text for item in memory.recall(question, limit=20).items}


def test_a_much_named_entity_leads_to_its_gists_once_they_are_mature(memory, clock):
    news = tell(memory, clock, passing=14)
    clock.advance(hours=167)
    assert news not in shown(memory)
    assert memory.entity("Halvorsen").gists == ()
    clock.advance(hours=1)
    assert shown(memory)[news] == GIST
    assert {gist.id: gist.text for gist in memory.entity("Halvorsen").gists}[news] == GIST
    assert shown(memory, "a long and tiring week")[news] == NEWS
    memory.configure(follow_graph=False)
    assert news not in shown(memory)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("policy", "is_followed"), [(None, True), ("paper", False)])
def test_only_the_papers_policy_waits_to_follow_a_rare_name(memory, clock, policy, is_followed):
    news = tell(memory, clock, passing=0)
    memory.configure(policy=policy)
    assert (news in shown(memory)) == is_followed
    clock.advance(days=7)
    assert shown(memory)[news] == GIST


@pytest.mark.sqlite_only
def test_a_second_hop_goes_through_a_mature_gist_only(open_memory, clock):
    memory = open_memory(embedder=None)
    news = tell(memory, clock, passing=0)
    (beyond,) = memory.add_fact("Tromso has no road in winter", entity="Tromso").ids
    assert news in shown(memory)
    assert beyond not in shown(memory)
    clock.advance(days=7)
    assert beyond in shown(memory)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "change",
    [
        lambda memory, id_: memory.erase(id=id_),
        lambda memory, id_: memory.update(id_, text="I misheard Halvorsen"),
        lambda memory, id_: memory.remember("It is off", replaces=id_),
    ],
)
def test_a_gist_leaves_the_graph_with_what_it_said(memory, clock, change):
    news = tell(memory, clock, passing=14)
    clock.advance(days=7)
    change(memory, news)
    assert news not in [gist.id for gist in memory.entity("Halvorsen").gists]
    assert GIST not in shown(memory).values()
