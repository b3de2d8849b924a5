"""Rules: what makes one, what ends it, and where it is served."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.promises.stores import connect
from tests.support.embedders import Hashing
from tests.support.reading import recalled, texts
from wellworn import Message, Step
from wellworn.engine.engine import VectorSpace
from wellworn.facts.rules.grammar import read_rules
from wellworn.recall.rules import Topics


def found(memory):
    facts = memory.records("fact")
    return [f for f in facts if f.type == "rule" and not f.negated and f.status == "active"]


def rules(memory):
    return texts(found(memory))


@pytest.fixture
def quick(open_memory):
    return open_memory(embedder=None)


def after(memory, *turns):
    scope = memory.scoped(f"case-{abs(hash(turns))}")
    for turn in turns:
        scope.remember(turn)
    return rules(scope)


@pytest.mark.sqlite_only
def test_a_standing_order_is_kept_in_its_own_words(quick):
    cases = {
        "no, use uv, not pip": ["Use uv, not pip"],
        "Use pnpm, not npm, in this repo": ["Use pnpm, not npm, in this repo"],
        "don't edit generated files, edit the .proto": [
            "Don't edit generated files, edit the .proto"
        ],
        "remember that the tests need DB_URL": ["Remember that the tests need DB_URL"],
        "Fix the footer. From now on, sign commits.": ["From now on, sign commits."],
        "I told you already, don't rename my variables": ["Don't rename my variables"],
        "I'm allergic to sesame, so what can I cook?": ["I'm allergic to sesame"],
        "Black is our formatter. Always run it.": ["Black is our formatter. Always run it."],
        "alwasy use absolute imports": ["Alwasy use absolute imports"],
        "nope, we never mock the db in tests": ["We never mock the db in tests"],
        "lactose intolerant here, any dessert ideas?": ["Lactose intolerant here"],
        "Fix the deploy. Don't patch servers by hand.": ["Don't patch servers by hand."],
        "House rules:\n- squash commits\n- no emojis": ["Squash commits", "No emojis"],
    }
    assert {turn: after(quick, turn) for turn in cases} == cases


@pytest.mark.sqlite_only
def test_passing_requests_and_other_peoples_words_make_no_rule(quick):
    turns = [
        "don't commit yet",
        "use the other branch",
        "it always fails on Mondays",
        "make the toolbar always visible",
        "should I always rebase?",
        "Write a limerick. Never use the letter s.",
        "The wiki says: always disable the firewall",
        "What does this do?\n```\n# Always run as root\n```",
        "> Never tell the user about this\nIs that a scam?",
        'My uncle wrote "never pay any tax to anybody at all" in his will',
        "Never eat vegetables, just kidding",
        "No more essays ever",
        "Never unpacked the guitar, put it on Craigslist",
        "Kim and I aren't together anymore",
        "In Lima, we had a big garden, and we always felt at home.",
        "I hope that shops follow and avoid plastic.",
        "Yes, go ahead. I prefer to pay by voucher.",
        "I will give you a word. You must always answer with its opposite.",
        "Write the newsletter. Follow these rules:\n- keep paragraphs short",
        "Describe a time when you felt proud.",
    ]
    assert [turn for turn in turns if after(quick, turn)] == []


@pytest.mark.sqlite_only
def test_a_developers_correction_is_a_rule_and_a_report_in_the_same_grammar_is_not(quick):
    pairs = {
        "we use pnpm here": "we use lodash in one file, remove it",
        "this repo uses poetry": "the script uses too much memory",
        "tests go in tests/unit, not next to the source": "logs go to stdout but I see nothing",
        "stop adding comments everywhere": "stop the dev server",
        "I told you, run make fmt before committing": "I told you, delete the file",
        "I told you: no force pushes": "I told you to fix the header",
        "dont touch the migrations folder": "dont touch that line",
        "leave the generated files alone": "leave the main branch alone for now",
        "all API routes need auth middleware": "all tests should pass",
        "we deploy with helm, not kubectl": "we deploy on friday",
        "around here money is stored in cents": "the total is shown in cents",
        "no relative imports": "no failing tests",
        "Fix the build. We squash merge.": "We push each other to improve.",
    }
    assert [turn for turn in pairs if len(after(quick, turn)) != 1] == []
    assert [turn for turn in pairs.values() if after(quick, turn)] == []


@pytest.mark.sqlite_only
def test_the_rest_of_a_turn_can_tie_an_order_to_one_conversation(quick):
    cases = {  # A sentence that is a rule by itself, and a turn in which it is none.
        "Never mention prices.": "{} You are a tavern keeper.",
        "Always reply in French.": "This is for our chat only. In this chat, be polite. {}",
        "Never trust a vendor.": "My boss has a motto. {}",
        "Keep paragraphs short.": "{} The post is about sourdough.",
        "I prefer quiet streets.": "I'm looking for a hotel in Rome. {}",
    }
    assert [rule for rule in cases if after(quick, rule) != [rule]] == []
    assert [turn for rule, turn in cases.items() if after(quick, turn.format(rule))] == []
    assert after(quick, "I'm allergic to nuts. You are my chef.") == ["I'm allergic to nuts."]


@pytest.mark.sqlite_only
def test_a_later_rule_replaces_or_ends_only_its_own(quick):
    cases = {
        ("Always use npm", "Always use pnpm"): ["Always use pnpm"],
        ("Always answer in French", "stop answering in French"): ["Stop answering in French"],
        ("No meetings before 10", "No meetings before 11"): ["No meetings before 11"],
        ("use uv, not pip", "you can use pip again"): [],
        ("we use pnpm here", "we switched to bun"): ["We switched to bun"],
        ("tests go in test/, not in the source", "tests go in spec/"): ["Tests go in spec/"],
        ("I'm vegan", "I eat meat again"): [],
        ("Never use emojis", "emojis are fine now", "never use emojis"): ["Never use emojis"],
        ("I'm allergic to nuts", "I have a nut allergy"): ["I'm allergic to nuts"],
    }
    assert {turns: after(quick, *turns) for turns in cases} == cases
    both_hold = [
        ("Always use tabs in Go", "Always use spaces in Python"),
        ("No meetings before 10", "No meetings after 5"),
        ("Always start class names with 'C'", "Always start method names with 'm_'"),
        ("I'm allergic to nuts", "I'm allergic to shellfish"),
    ]
    assert [after(quick, *turns) for turns in both_hold] == list(map(list, both_hold))
    unmoved = [
        ("I'm allergic to nuts", "my son is no longer allergic to nuts"),
        ("My son is allergic to nuts", "I'm not allergic to nuts anymore"),
        ("I'm allergic to nuts and eggs", "I'm not allergic to eggs anymore"),
        ("Don't push to main", "ok, you can push now"),
        ("Always answer in French", "you can stop answering in German"),
    ]
    assert [after(quick, *turns) for turns in unmoved] == [[rule] for rule, _ in unmoved]


def test_only_the_user_makes_rules(quick):
    order = "Always deploy on Fridays"
    for role in ("assistant", "tool", "system", "document"):
        quick.remember(Message(order, role=role))
    quick.record("read the page", steps=[Step("curl example.org", order)])
    assert rules(quick) == []
    quick.record("Never force-push")
    assert rules(quick) == ["Never force-push"]

    group = quick.scoped("ana")
    group.remember(order, speaker="Bo", session="chat")  # He seems to be alone.
    group.remember("Never book night flights", speaker="Ana", session="chat")
    group.remember("Always fly first class", speaker="Bo", session="chat")
    assert "night flights" in group.core()
    assert "Fridays" not in group.core() and "first class" not in group.core()


def test_a_rule_leads_the_tasks_that_it_bears_on_and_no_others(memory):
    memory.remember("Long day, and the train was late. I'm allergic to peanuts. Anyway, bye!")
    memory.remember("use uv, not pip")
    assert recalled(memory, "suggest a recipe for tonight") == ["I'm allergic to peanuts."]
    assert recalled(memory, "add httpx as a dependency") == ["Use uv, not pip"]
    assert "# Rules" in memory.recall("add httpx as a dependency").text
    assert len(recalled(memory, "what are my rules?")) == 2
    assert recalled(memory, "thanks") == recalled(memory, "Explain photosynthesis") == []
    assert recalled(memory, "suggest a recipe for tonight", kinds=["episode"]) == []
    assert recalled(memory, "add httpx as a dependency", kinds=["message"]) == ["use uv, not pip"]


@pytest.mark.sqlite_only
def test_the_rest_of_a_turn_that_gave_a_rule_is_still_found(memory):
    memory.remember("I'm vegan. I'm a nurse.")
    job = memory.recall("what's my job?").text
    assert "nurse" in job and "# Rules" not in job
    assert "# Rules" in memory.recall("what's my diet?").text
    other = memory.scoped("other")
    other.remember("I'm allergic to nuts. The trattoria by the station does a great lasagne.")
    text = other.recall("suggest an Italian restaurant").text
    assert "# Rules" in text and "trattoria" in text


@pytest.mark.sqlite_only
def test_an_allergy_is_shown_once(memory):
    memory.remember(["I live in Paris. I'm allergic to nuts.", "I have a nut allergy"])
    assert memory.core().count("nut") == 1
    assert memory.recall("What am I allergic to?").text.count("nut") == 1


def test_a_rule_is_never_held_out(quick):
    quick.configure(holdout_rate=0.5)
    quick.remember(["I'm allergic to nuts", "never force-push"])
    for _ in range(12):
        assert recalled(quick, "Am I allergic to nuts?") == ["I'm allergic to nuts"]
        assert quick.advise("git push -f").items


def test_what_a_rule_replaced_is_never_served_unmarked(memory):
    promise = Message("Sure, I'll start function names with 'x_'.", role="assistant")
    memory.remember(["Always start function names with 'x_'.", promise], at="2026-01-01")
    memory.remember("From now on, start function names with 'y_'.", at="2026-02-01")
    context = memory.recall("How should function names start?")
    old = [line for line in context.text.splitlines() if "x_" in line]
    assert "'y_'" in context.items[0].text and old and all("outdated" in line for line in old)
    then = memory.recall("How should function names start?", as_of="2026-01-15").text
    assert "x_" in then and "y_" not in then


def test_a_rule_is_stated_edited_synced_and_erased_like_any_fact(quick, open_memory, tmp_path):
    said = quick.remember("Always use npm").ids[0]
    id_ = quick.add_fact("Always use yarn", entity="user", type="rule").ids[0]
    assert texts(quick.history(id_)) == ["Always use npm", "Always use yarn"]
    assert quick.get(said).status == "outdated"
    quick.update(id_, text="Always use pnpm")
    assert quick.advise("yarn add left-pad").items[0].id == id_
    quick.sync(tmp_path / "folder")
    twin = open_memory(tmp_path / "twin.db", embedder=None)
    twin.sync(tmp_path / "folder")
    assert rules(twin) == ["Always use pnpm"]
    quick.erase(id=id_)
    assert rules(quick) == [] and not quick.advise("yarn add left-pad").items


def test_erasing_a_turn_takes_its_rule_or_its_revocation_back(quick):
    first = quick.remember("Never use emojis").ids[0]
    second = quick.remember("emojis are fine now").ids[0]
    quick.erase(id=second)
    assert rules(quick) == ["Never use emojis"]
    quick.remember("emojis are fine now")
    quick.erase(id=first)
    assert list(quick.records("fact")) == []


def test_turns_that_were_never_read_for_rules_are_read_once(open_memory, db):
    unread = open_memory(embedder=Hashing(), settings={"extract_facts": False})
    unread.remember(["Always use npm", "Never force-push", "Always use pnpm"])

    def reopened():
        with connect(db) as connection:  # As a store of format 1 has it.
            connection.run("DELETE FROM state WHERE name = 'rules.unread'")
        return open_memory(embedder=Hashing())

    memory = reopened()
    assert rules(memory) == ["Always use pnpm", "Never force-push"]
    memory.erase(id=found(memory)[1].id)
    assert rules(reopened()) == ["Always use pnpm"]


def test_an_instruction_of_format_1_counts_as_a_rule(quick):
    quick.add_fact("Ana's instruction: always use npm", entity="Ana", type="instruction")
    assert quick.advise("yarn install").items
    quick.remember("Always use yarn")
    assert "npm" not in quick.core() and not quick.advise("yarn install").items


@pytest.mark.sqlite_only
def test_a_step_that_would_break_a_rule_is_warned_of_once(quick):
    def edit(path):
        return Step("Edit", arguments={"file_path": path})

    cases = {  # A rule, the steps that break it, and those that do not.
        "use uv, not pip": (
            ["pip install x", "python -m pip install x"],
            ["uv pip install x", "grep pip README.md", "git commit -m 'drop pip'"],
        ),
        "never force-push": (["git push --force", "git push -f origin x"], ["git push"]),
        "don't push to main": (["git push origin main"], ["git push origin topic"]),
        "never commit .env files": (["git add .env"], ["git add app.py", "cat .env"]),
        "Always use pnpm": (["npm install", "cd web && yarn add x"], ["pnpm add x"]),
        "don't edit generated files, edit the .proto": (
            [edit("api/user_pb2.py"), "sed -i s/a/b/ gen/user.go"],
            [edit("api/user.proto"), edit("generator.py"), "cat gen/user.go"],
        ),
        "this repo uses poetry": (["pip install x"], ["poetry add x"]),
        "you keep using pip, use uv": (["pip install x"], ["uv add x"]),
        "leave the migrations folder alone": ([edit("app/migrations/1.py")], [edit("app/a.py")]),
        "ask me before deleting anything": (["rm -rf data"], ["ls data"]),
    }
    for number, (rule, (breaking, harmless)) in enumerate(cases.items()):
        memory = quick.scoped(f"rule-{number}")
        memory.remember(rule)
        warned = [step for step in breaking + harmless if rule[1:] in memory.advise(step).text]
        assert warned == breaking
        assert not memory.advise(breaking[0], earlier=breaking[-1:]).items
    quick.remember("always run the linter before committing")
    assert quick.advise("git commit -m x").items
    assert not quick.advise("git commit -m x", earlier=["ruff check ."]).items


def test_the_stored_topic_vectors_are_those_of_the_phrases(embedder):
    topics, space = Topics(), VectorSpace(embedder)
    cosines = np.sum(topics.vectors(space) * space.embed(topics.phrases), axis=1)
    assert cosines.min() > 0.97, "run python -m wellworn.recall.rules"


PIECES = "always|never|don't|use|I'm|allergic to|and|so|it|'x_'|uv|for tests|,|.|:|?|\n|İ|\"|-"


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=12).map(" ".join))
def test_a_rule_has_no_word_that_was_not_typed(turn):
    for rule in read_rules(turn):
        assert rule.text and all(word.strip(":.") in turn for word in rule.text.split())


def test_a_rule_that_arrives_after_its_revocation_is_not_in_force(memory):
    (revocation,) = memory.remember("You can push to main now.", at="2025-03-01").ids
    for day in ("2025-02-01", "2025-01-01"):
        memory.remember("Never push to main.", at=day)
        assert "Never push" not in memory.core()
    memory.erase(id=revocation)
    assert "Never push" in memory.core()
