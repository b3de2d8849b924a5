"""The control flow of the benchmarks of answers, with scripted models. It shows no quality."""

import json
from datetime import UTC, datetime

import pytest

from benchmarks.answers import locomo, longmemeval
from benchmarks.answers.judge import is_correct
from benchmarks.support.conversations import History, Question, Turn, load_longmemeval
from tests.support.embedders import Hashing
from wellworn.models.protocols import Completion
from wellworn.text.terms import count_tokens

AT = datetime(2024, 5, 1, tzinfo=UTC)
QUESTION = Question("What is my cat called?", "Miso", "single-hop", AT, frozenset("0"), frozenset())


class Scripted:
    def __init__(self, reply):
        self.reply, self.prompts = reply, []

    def complete(self, prompt):
        self.prompts.append(prompt)
        return Completion(self.reply(prompt.user))


def published(number, type_, said):
    """A question in LongMemEval's format."""
    return {
        "question_id": str(number),
        "question_type": type_,
        "question": QUESTION.text,
        "answer": QUESTION.answer,
        "question_date": "2024/06/01 (Sat) 10:00",
        "answer_session_ids": ["answer_1"],
        "haystack_session_ids": ["answer_1", "other"],
        "haystack_dates": ["2024/05/02 (Thu) 10:00", "2024/05/01 (Wed) 10:00"],
        "haystack_sessions": [
            [{"role": "user", "content": said, "has_answer": True}],
            [{"role": "user", "content": "Rain is forecast"}],
        ],
    }


def test_every_arm_is_read_judged_and_reported(tmp_path, capsys):
    rows = [
        published(1, "knowledge-update", "My cat is called Miso"),
        published(2, "multi-session", "My cat is called in at night"),
    ]
    (path := tmp_path / "set.json").write_text(json.dumps(rows))
    reader = Scripted(lambda asked: "It is Miso" if "Miso" in asked else "I cannot say")
    judge = Scripted(lambda case: "CORRECT" if "Miso" in json.loads(case)["reply"] else "Hmm")
    models, arms = (reader, judge, Hashing()), longmemeval.DEFAULT_ARMS
    run = longmemeval.run(load_longmemeval(path), arms, *models, budget=200, reply_tokens=50)
    longmemeval.report(list(run))
    table = capsys.readouterr().out
    for arm in arms:
        assert f"| {arm} | 100.0 | 0.0 | 50.0 (0.0 to 100.0) | 0.0 (0.0 to 0.0) |" in table
    assert table.count("| 1 |\n") == len(arms)
    assert len({prompt.system for prompt in reader.prompts}) == 1
    assert not any("answer_1" in prompt.user for prompt in reader.prompts)
    assert len({json.loads(prompt.user)["rule"] for prompt in judge.prompts}) == 2


def test_the_aggressive_arm_keeps_one_summary_of_similar_turns():
    said = ["The cat sat on the mat.", "Rain is forecast.", "The cat sat on the rug."]
    turns = [Turn(str(number), text, "s", AT) for number, text in enumerate(said)]
    rain, cat = longmemeval.summarised(turns, Hashing())
    assert (rain.text, cat.key, cat.text in said[::2]) == (said[1], "2", True)


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("CORRECT", True),
        ("**Verdict:** correct.", True),
        ("<think>Wrong? No.</think>\nCorrect", True),
        ("Incorrect", False),
        ("WRONG: the correct name is Miso", False),
        ("That is not correct", None),
        ("", None),
    ],
)
def test_a_verdict_is_read_from_the_start_of_the_judges_reply(said, verdict):
    assert is_correct(Scripted(lambda _: said), QUESTION, "Miso", max_tokens=9) is verdict


def test_a_date_is_scored_in_the_words_of_locomos_answers():
    assert locomo.in_words("2023-05-07, 2022-11, 2019-20") == "7 May 2023, November 2022, 2019-20"


def test_both_locomo_contexts_have_speakers_and_dates_within_one_budget():
    said = ["My cat is called Miso", *(f"What is day {n} like? It is long" for n in range(30))]
    turns = [Turn(str(number), text, "s", AT, "Ana") for number, text in enumerate(said)]
    none, *served = locomo.prepare([(History("h", turns, [QUESTION]), QUESTION)], 60, Hashing())
    assert (none.context, none.evidence_shown) == ("", 0)
    for trial in served:
        assert "# Wed 2024-05-01\n- Ana: My cat is called Miso" in trial.context
        assert (count_tokens(trial.context) <= 60, trial.evidence_shown) == (True, 1)
