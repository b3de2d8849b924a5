"""`erase(entity=…)` takes a name however and wherever it is written, and no other name."""

import gzip
import json
import shutil
import unicodedata
from html import escape
from itertools import count
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.embedders import Hashing
from tests.support.reading import stored_bytes, texts
from wellworn import Goal, ModelError, Step
from wellworn.types import Condition

ALPHABETS = ["bcfkxzßéñøİıễ", "βγκλσάίώΐ", "бджйёщя", "աբգդև", "कखगम", "بتجد", "カタナガパ"]
SPELLINGS = [
    str,
    str.upper,
    str.lower,
    str.title,
    str.casefold,
    lambda name: unicodedata.normalize("NFD", name),
    lambda name: unicodedata.normalize("NFKD", name.upper()),
    lambda name: "".join(chr(ord(c) + 0xFEE0) if c.isascii() else c for c in name),
]


def revised(memory, **first):
    memory.record("a task", key="k", **first)
    memory.record("a task", key="k")


def edited_fact(memory, name):
    (fact,) = memory.add_fact("It is open", entity="It", attribute="state", value="open").ids
    memory.update(fact, metadata={"for": name})


PLACES = {
    "text": lambda m, n: m.remember(f"Ask {n}, please"),
    "speaker": lambda m, n: m.remember("good morning", speaker=n),
    "session": lambda m, n: m.remember("good morning", session=f"with-{n}"),
    "key": lambda m, n: m.remember("good morning", key=f"{n}/1"),
    "metadata": lambda m, n: m.remember("good morning", metadata={"to": [{"who": n}]}),
    "metadata key": lambda m, n: m.remember("good morning", metadata={n: True}),
    "old text": lambda m, n: m.update(m.remember(f"ask {n}").ids[0], text="ask"),
    "action": lambda m, n: m.record("a task", steps=[f"mail {n}"]),
    "argument": lambda m, n: m.record("a task", steps=[Step("mail", arguments={"id": n})]),
    "JSON output": lambda m, n: m.record("a task", steps=[Step("ls", json.dumps(f"to:\n{n}"))]),
    "URL": lambda m, n: m.record("a task", steps=[f"open /find?q={quote(f'by {n}')}"]),
    "coloured": lambda m, n: m.record("a task", steps=[Step("ls", f"\x1b[31m{n}\x1b[0m")]),
    "feature": lambda m, n: m.record("a task", features={"client": n}),
    "lesson": lambda m, n: m.record("a task", lesson=f"call {n} first"),
    "agent": lambda m, n: m.record("a task", agent=n),
    "partner": lambda m, n: m.record("a task", partners=[n]),
    "old step": lambda m, n: revised(m, steps=[Step("ls", n)]),
    "subject": lambda m, n: m.add_fact("They pay late", entity=n),
    "attribute": lambda m, n: m.add_fact("It owes", entity="It", attribute=f"debt to {n}"),
    "relation": lambda m, n: m.add_fact(
        "It has one", entity="It", attribute="sister", value=n, type="relation"
    ),
    "fact's metadata": edited_fact,
}


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=None)


def test_any_spelling_of_a_name_erases_any_other_and_spares_longer_names(memory):
    scopes = count()

    @settings(max_examples=60)
    @given(
        data=st.data(),
        alphabet=st.sampled_from(ALPHABETS),
        spellings=st.tuples(st.sampled_from(SPELLINGS), st.sampled_from(SPELLINGS)),
        place=st.sampled_from(list(PLACES)),
    )
    def check(data, alphabet, spellings, place):
        name = data.draw(st.text(alphabet, min_size=3, max_size=7))
        letter = data.draw(st.sampled_from(alphabet))
        longer = data.draw(st.sampled_from([name + letter, letter + name]))
        written, asked = spellings
        for stored, is_spared in ((name, False), (longer, True)):
            scope = memory.scoped(f"s{next(scopes)}")
            PLACES[place](scope, written(stored))
            before = list(scope.records())
            scope.erase(entity=asked(name))
            assert before
            assert list(scope.records()) == (before if is_spared else [])

    check()


def test_a_name_is_erased_from_every_place(memory):
    for place, write in PLACES.items():
        write(scope := memory.scoped(place), "Strauß")
        assert scope.erase(entity="STRAUSS"), place
        assert list(scope.records()) == [], place


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("name", "naming", "others"),
    [
        ("İlker", ["ilker said", "İLKER said", "I\u0307lker said"], ["Bilker said"]),
        ("Işık", ["IŞIK", "ışık"], ["Işıklar"]),
        ("Νίκος", ["ο ΝΙΚΟΣ", "ο νίκος"], ["ο Ανδρόνικος"]),
        ("Jose", ["ask JOSE"], ["ask Jose\u0301", "ask Josef"]),
        ("José", ["Jos&eacute;", "Jo\u00adsé", "問José君"], ["Jose", "Josée"]),
        ("Hans Großmann", ["hans.grossmann@example.com", "Hans\nGroßmann"], ["Hans Groß"]),
        ("O'Neil", ["O’NEIL", escape("O'Neil")], ["Neil"]),
        ("Neil", ["Neil's", "to neil"], ["O'Neil"]),
        ("Mark", ["ask Mark", "ASK MARK", "mark"], ["a good mark", "MARK_SIZE", "Market"]),
        ("ﾀﾅｶ", ["タナカさんに", "ﾀﾅｶ様"], ["タナカヤで", "ﾀﾅｶﾞ"]),
        ("ABC商事", ["昨日ＡＢＣ商事に"], ["XABC商事"]),
        ("田中 太郎", ["田中太郎です", "田中　太郎"], ["田中次郎"]),
        ("สมคำ", ["คุยกับสมคำเมื่อวาน"], ["สมค่ำ"]),
        ("สม", ["คุยกับสมเมื่อวาน"], ["สมาน", "สมิธ", "เสมอ"]),
        ("राम", ["राम ने कहा"], ["रामा", "सीताराम"]),
        ("محمد", ["قال مُحَمَّد"], ["محمدي"]),
        ("민수", ["민수가 왔다", unicodedata.normalize("NFD", "민수는")], ["민숙이"]),
        ("\u200d", [], ["anything at all"]),
    ],
    ids=lambda value: ascii(value) if isinstance(value, str) else "",
)
def test_each_script_has_its_own_variants_and_word_ends(memory, name, naming, others):
    memory.remember([*naming, *others])
    memory.erase(entity=name)
    assert texts(memory.records("message")) == others


def test_a_longer_name_without_spaces_is_spared_once_it_is_known(memory):
    memory.add_fact("王伟明住在上海", entity="王伟明")
    memory.remember(["我见了王伟明", "我见了王伟", "王伟明认识王伟"])
    memory.remember("你好", speaker="王伟先生")
    memory.erase(entity="王伟")
    assert texts(memory.records()) == ["王伟明住在上海", "我见了王伟明"]


def test_an_alias_is_followed_from_any_spelling(memory):
    memory.add_fact("A nickname", entity="İlker", attribute="alias", value="Ilko")
    memory.remember(["ask Ilko", "ask Bo"])
    memory.erase(entity="ILKER")
    assert texts(memory.records()) == ["ask Bo"]


def test_our_own_field_values_name_nobody(memory):
    revised(memory, outcome=True)
    memory.remember("hello", role="assistant")
    for word in ("Success", "Episode", "Assistant", "Steps", "2026"):
        assert memory.erase(entity=word) == {}


def declare(memory):
    goals = [
        "speed",
        "keep Zyxqwil happy",
        Goal("renew", "the contract with ZYXQWIL"),
        Goal("win", condition=Condition("client", "equals", "Zyxqwil")),
    ]
    memory.agent("sales").declare(description="Serves Zyxqwil", goals=goals)
    memory.agent("zyxqwil").declare(description="A stand-in")


def profile(memory):
    summary = memory.agent("sales").summary()
    return summary.description, [goal.name for goal in summary.goals]


def test_profiles_lose_the_parts_that_name_it(memory, db, sqlite_path):
    declare(memory)
    memory.erase(entity="Zyxqwil")
    assert profile(memory) == ("", ["speed"])
    assert memory.agent("zyxqwil").summary().description == ""
    if db == str(sqlite_path):
        assert b"zyxqwil" not in stored_bytes(sqlite_path).lower()


def test_a_profiles_erased_parts_go_in_other_stores_and_never_return(memory, open_memory, tmp_path):
    other = open_memory(tmp_path / "other.db", embedder=None)
    declare(memory)
    memory.sync(folder := tmp_path / "folder")
    other.sync(folder)
    old = shutil.copytree(folder, tmp_path / "old")
    other.agent("sales").declare(goals=["care"])
    memory.erase(entity="Zyxqwil")
    memory.sync(old)
    assert profile(memory) == ("", ["speed"])
    for store in (memory, other, memory):
        store.sync(folder)
    assert profile(memory) == profile(other) == ("", ["speed", "care"])


def test_a_discovered_goal_that_names_it_goes(open_memory):
    def extractor(reflection):
        return [Goal("ask Zyxqwil"), Goal("ask early")]

    memory = open_memory(embedder=None, settings={"goal_extractor": extractor, "background": False})
    for n in range(40):
        memory.record(f"task {n}", agent="a", outcome=n % 2 == 0, features={"rush": n % 2 == 1})
    memory.sleep()
    assert len(memory.agent("a").goals()) == 2
    memory.erase(entity="Zyxqwil")
    assert [goal.name for goal in memory.agent("a").goals()] == ["ask early"]


def test_a_failed_jobs_error_loses_the_name(open_memory):
    class Quoting:
        name = "quoting"

        def complete(self, prompt):
            raise ModelError("Refused: a remark on Zyxqwil")

    memory = open_memory(embedder=None, llm=Quoting(), settings={"background": False})
    memory.remember("I moved to Oslo last spring, and I like it there")
    memory.sleep()
    assert "Zyxqwil" in memory.stats().to_json()
    memory.erase(entity="Zyxqwil")
    assert "Zyxqwil" not in memory.stats().to_json()


@pytest.mark.sqlite_only
def test_a_store_of_the_first_format_loses_a_name_and_a_goal(open_memory, sqlite_path):
    sample = Path(__file__).parents[1] / "promises/format-1/store.gz"
    sqlite_path.parent.mkdir()
    sqlite_path.write_bytes(gzip.decompress(sample.read_bytes()))
    memory = open_memory(embedder=Hashing())
    for name in ("ＯＳＬＯ", "SPEED"):
        memory.erase(entity=name)
    assert memory.agent("billing").summary().goals == ()
    assert b"Oslo" not in stored_bytes(sqlite_path)
    assert "Ana lives in Paris" in texts(memory.records("fact"))


def shared_task(memory):
    steps = [Step("plan", agent="lead"), Step("dial 555", agent="pager")]
    memory.record("fix it", key="k", agent="lead", steps=steps, partners=["pager"])
    return memory.record("fix it", key="k", agent="lead", steps=steps[:1]).ids[0]


def parts(memory, episode):
    return [([step.action for step in v.steps], v.partners) for v in memory.history(episode)]


def test_an_agents_steps_go_from_an_older_version_of_anothers_episode(memory):
    episode = shared_task(memory)
    memory.erase(agent="pager")
    assert parts(memory, episode) == [(["plan"], ())] * 2


def test_those_steps_go_in_other_stores_and_never_return(memory, open_memory, tmp_path):
    other, late = (open_memory(tmp_path / name, embedder=None) for name in ("b.db", "c.db"))
    episode = shared_task(memory)
    memory.sync(folder := tmp_path / "folder")
    other.sync(folder)
    old = shutil.copytree(folder, tmp_path / "old")
    memory.erase(agent="pager")
    memory.sync(folder)
    other.sync(folder)
    shutil.copy(folder / ".wellworn/tombstones.jsonl", old / ".wellworn")
    late.sync(old)
    for store in (other, late):
        assert parts(store, episode) == [(["plan"], ())] * 2


@pytest.mark.sqlite_only
@pytest.mark.parametrize("turn", [3, 149])
def test_a_fact_with_a_long_history_loses_the_version_that_names_it(memory, clock, db, turn):
    for n in range(150):
        clock.advance(hours=1)
        who = "Zyxqwil" if n == turn else f"P{n}"
        memory.add_fact(f"{who} is on call", entity="Rota", attribute="on call", value=who)
    memory.erase(entity="ZYXQWIL")
    (fact,) = memory.records("fact")
    assert len(memory.history(fact.id)) == 149
    assert b"zyxqwil" not in stored_bytes(Path(db)).lower()
