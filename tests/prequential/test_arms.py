"""The runner's control flow, with a scripted actor in a toy game. None of this measures quality."""

import json
import re

import pytest

from benchmarks.prequential import __main__ as command
from benchmarks.prequential import report
from benchmarks.prequential.actor import Actor
from benchmarks.prequential.adapters import alfworld
from benchmarks.prequential.games import Observation
from benchmarks.prequential.runner import Row
from wellworn import Memory, Step
from wellworn.models.protocols import Completion

FACT = "Wash a thing in the basin with cold water"
NOISE = [f"Our {thing} needs one new coat of paint before winter" for thing in ("gate", "shed")]


class Kitchen:
    """The thing lies in the cellar, and has to be washed and, in some kitchens, dried."""

    def __init__(self, thing, dries=False):
        self.thing = thing
        self._needed = [f"take {thing}", f"wash {thing} in basin", *[f"dry {thing}"] * dries]

    def reset(self):
        self._place, self._left = None, list(self._needed)
        return f"wash the {self.thing}", self.step("look")

    def step(self, said):
        if said.startswith("go to "):
            self._place = said.removeprefix("go to ")
        elif self._left[:1] == [said]:
            del self._left[0]
        commands = self._left[:1] if self._place == "cellar" else ["go to attic", "go to cellar"]
        return Observation("Done.", commands, won=not self._left)


class FirstChoice:
    """Takes the first valid action, so only the guard gets it out of the attic."""

    def __init__(self):
        self.prompts = []

    def complete(self, prompt):
        self.prompts.append(prompt.user)
        return Completion("Action: " + re.search(r"Valid actions:\n(.*)", prompt.user)[1])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A store with a skill, a fact about it, a failed episode and some unrelated facts."""
    path = tmp_path_factory.mktemp("saved") / "store.db"
    with Memory(path, embedder=None, llm="none") as memory:
        for number, thing in enumerate(["mug", "pan", "bowl"]):
            steps = ["go to attic", "go to cellar", f"take {thing}", f"wash {thing} in basin"]
            labels = {"domain": "alfworld", "key": f"alfworld/game-{number}"}
            memory.record(f"wash the {thing}", steps=steps, outcome=True, **labels)
        memory.record("wash the fork", steps=[Step("drop fork")], outcome=False, domain="alfworld")
        memory.add_fact(FACT, entity="wash")
        for text in NOISE:
            memory.add_fact(text, entity=text.split()[1])
        memory.sleep()
    return path


@pytest.fixture
def play(tmp_path, monkeypatch, saved):
    """Runs arms in the order given. Returns their rows, and the actor's prompts."""

    def play(*arguments, things=("fork", "spoon"), dries=False, store=saved):
        monkeypatch.setattr(alfworld, "games", lambda _: [Kitchen(t, dries) for t in things])
        fixed = ["alfworld=games", "--actor=scripted", f"--results={tmp_path}", "--actions=6"]
        options = command.arguments([*fixed, *([f"--store={store}"] if store else []), *arguments])
        model = FirstChoice()
        runs = command.experiment(options, Actor(model), embedder=None)
        return {name: by_seed[0] for name, by_seed in runs.items()}, "\n".join(model.prompts)

    return play


def held(db, kind):
    with Memory(db, embedder=None) as memory:
        return list(memory.records(kind))


@pytest.mark.parametrize(
    ("arm", "sections"),
    [
        ("none", set()),
        ("full", {"Skills", "Facts", "Past tasks"}),
        ("memory-only", {"Facts", "Past tasks"}),
        ("skills-only", {"Skills"}),
        ("no-episodes", {"Skills", "Facts"}),
    ],
)
def test_each_arm_is_served_its_own_kinds(play, arm, sections):
    _, prompts = play("--arms", arm, things=["fork"])
    assert set(re.findall(r"^# (.*)", prompts, re.MULTILINE)) == sections


def test_memory_only_learns_no_skill_and_skills_only_still_writes_episodes(play, tmp_path):
    arms = ["--arms", "memory-only", "skills-only"]
    play(*arms, "--sleep-every=3", things=["cup", "jug", "pot"], store=None)
    for arm, skills in (("memory-only", 0), ("skills-only", 1)):
        assert len(held(tmp_path / f"{arm}-0.db", "episode")) == 3
        assert len(held(tmp_path / f"{arm}-0.db", "skill")) == skills


def test_memory_only_gets_back_the_episodes_behind_a_saved_skill(play):
    assert "wash the mug [success" in play("--arms", "memory-only", "--frozen", things=["mug"])[1]


def test_each_arm_starts_from_its_own_copy_and_the_saved_store_is_untouched(play, saved, tmp_path):
    before = held(saved, None)
    _, first = play("--arms", "full")
    _, second = play("--arms", "no-return")
    assert first == second
    assert held(saved, None) == before
    for arm in ("full", "no-return"):
        episodes = held(tmp_path / f"{arm}-0.db", "episode")
        assert [episode.version for episode in episodes] == [1] * 6


def test_the_four_cells_of_outcome_return_credit_what_they_should(play, tmp_path):
    cells = {
        "full": (2, 2),
        "no-fact-return": (0, 2),
        "no-skill-return": (2, 0),
        "no-return": (0, 0),
    }
    play("--arms", *cells)
    for arm, uses in cells.items():
        db = tmp_path / f"{arm}-0.db"
        assert (held(db, "fact")[0].used, held(db, "skill")[0].used) == uses


def test_frozen_skills_keep_their_text_while_full_revises_it(play, tmp_path):
    things = ["cup", "jug", "pot", "lid"]
    play("--arms", "full", "frozen-skills", "--sleep-every=4", things=things, dries=True)
    (revised,), (frozen,) = (
        held(tmp_path / f"{a}-0.db", "skill") for a in ("full", "frozen-skills")
    )
    assert ("dry" in revised.text, "dry" in frozen.text) == (True, False)
    assert (frozen.version, frozen.used) == (1, 4)


def test_only_the_guard_overrules_a_second_visit(play):
    runs, _ = play("--arms", "full", "no-guard", "none", "none-no-guard", things=["fork"])
    assert [rows[0].success for rows in runs.values()] == [True, False, True, False]
    assert {step.action for step in runs["no-guard"][0].steps} == {"go to attic"}


def test_random_records_are_about_as_long_as_the_real_ones_and_earn_nothing(play, tmp_path):
    things = ["cup", "jug", "pot", "lid"]
    real, chosen = play("--arms", "full", things=things)
    runs, drawn = play("--arms", "random", things=things)
    assert ("coat of paint" in chosen, "coat of paint" in drawn) == (False, True)
    tokens = [sum(row.context_tokens for row in rows) for rows in (real["full"], runs["random"])]
    assert tokens[1] == pytest.approx(tokens[0], rel=0.3)
    assert not any(record.used for record in held(tmp_path / "random-0.db", None))


def test_a_frozen_run_writes_nothing(play, saved, tmp_path):
    play("--arms", "full", "--frozen")
    assert held(tmp_path / "full-0.db", None) == held(saved, None)


def test_a_run_resumes_but_not_with_other_options(play, tmp_path):
    _, first = play("--arms", "full", "--limit=1")
    runs, rest = play("--arms", "full")
    asked = [set(re.findall(r"Task:\n(.*)", prompts)) for prompts in (first, rest)]
    assert asked == [{row.task} for row in runs["full"]]
    assert len(held(tmp_path / "full-0.db", "episode")) == 6
    with pytest.raises(ValueError, match=r"other options \(budget\)"):
        play("--arms", "full", "--budget=200")


def test_the_command_scores_before_it_writes_and_has_facts_by_the_next_task(
    tmp_path, model_server, capsys
):
    lines = [{"type": "question", "text": "Where is the spare key?", "answer": "mat"}] * 2
    lines.insert(1, {"type": "evidence", "text": "The spare key is under the mat."})
    (file := tmp_path / "keys.jsonl").write_text("\n".join(map(json.dumps, lines)))
    model_server.script("", lambda call: "mat" if "under the mat" in call.user else "unknown")
    models = [f"--actor={model_server.spec}", f"--llm={model_server.spec}"]
    command.main([f"stream={file}", *models, f"--results={tmp_path / 'results'}"])
    assert "| none | 2 | -50.0 (-100.0 to +0.0) | 0 | 1 | 1 |" in capsys.readouterr().out
    order = [call.template for call in model_server.calls if call.template in ("", "facts")]
    assert order == ["", "", "", "facts", ""]


@pytest.mark.parametrize(("wins", "losses", "p"), [(24, 7, 0.0033), (12, 9, 0.664), (0, 0, 1)])
def test_the_paired_test_gives_the_papers_p_values(wins, losses, p):
    assert report.sign_test(wins, losses) == pytest.approx(p, rel=0.01)


def test_tasks_are_paired_across_orders_and_the_interaction_is_a_difference_of_differences():
    def orders(*scores):
        rows = [Row(str(n), None, "", s, bool(s), 1, 0, [], []) for n, s in enumerate(scores)]
        return {0: rows, 1: rows[::-1]}

    table = report.comparisons(
        {
            "no-return": orders(1, 0, 0, 0),
            "full": orders(1, 1, 1, 0),
            "no-fact-return": orders(0, 0, 0, 1),
            "no-skill-return": orders(1, 1, 0, 0),
        }
    )
    assert re.search(r"no-fact-return \| 4 \| -50.0 \(.*\) \| 1 \| 3 \| 0.62", table)
    assert "points: +25.0" in table
