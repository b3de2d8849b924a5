"""The readers of RULER, MATH and DialSim, on small inputs in their publishers' layouts."""

import codecs
import json
import pickle
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.prequential import metrics
from benchmarks.prequential.actor import Actor
from benchmarks.prequential.adapters import dialsim, maths, ruler
from benchmarks.prequential.events import Evidence, Task
from wellworn.models.protocols import Completion


class Parrot:
    reply = asked = ""

    def complete(self, prompt):
        self.asked = prompt.user
        return Completion(self.reply)


@pytest.fixture
def model():
    return Parrot()


def score(task, model, reply):
    model.reply = reply
    return task.play(lambda *_, **__: None).score


def write_lines(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(codecs.BOM_UTF8 + "".join(f"{json.dumps(r)}\r\n" for r in rows).encode())
    return path


TEXT = "Snow fell. Question: who saw it? The code for red-fox is: 71."
NEEDLE = "What is the special magic number for red-fox mentioned in the provided text?"
TRACK = "Track the assignment hidden in the following text.\n\n"
BRIEFLY = "Answer the question based on the given documents. Be brief.\n\n"


@pytest.mark.parametrize(
    ("whole", "question", "share"),
    [
        (f"I will quiz you about the number afterwards.\n{TEXT}\n{NEEDLE}", NEEDLE, 0.5),
        (
            f"[INST] I quiz you about the number afterwards. {TEXT} {NEEDLE} [/INST] The special",
            NEEDLE,
            0.5,
        ),
        (
            f"{TRACK}VAR A = 1\nQuestion: Which? Answer: A\n\n{TRACK}{TEXT}\nQuestion: Find all."
            " Answer: They are:",
            "Find all.",
            0.5,
        ),
        (f"Keep the ones that appear most often.\n{TEXT}\nQuestion: Top ten?", "Top ten?", 0.5),
        (f"Find the most frequently appeared coded words. {TEXT}\nQuestion: Which?", "Which?", 0.5),
        (
            f"{BRIEFLY}The following are given documents.\n\n{TEXT}\n\n{BRIEFLY}Question: Who?",
            "Who?",
            1,
        ),
    ],
)
def test_ruler_stores_the_text_and_asks_only_the_question(tmp_path, model, whole, question, share):
    row = {"index": 0, "input": whole, "outputs": ["71", "88"], "length": 64}
    for task in ("one", "two"):
        write_lines(tmp_path / task / "validation.jsonl", row)
    text, task, other, _ = ruler.load(tmp_path, Actor(model))
    assert [message.text for message in text.messages] == [TEXT]
    assert text.domain == task.domain != other.domain
    assert (score(task, model, "It is 71."), score(task, model, "171")) == (share, 0)
    assert model.asked == f"Question: {question}"


@given(st.lists(st.sampled_from(["word ", "end. ", "\n", "x" * 90, " "]), max_size=200))
def test_a_ruler_text_is_cut_between_words_and_loses_none(parts):
    text = "".join(parts)
    assert " ".join(ruler._pieces(text)).split() == text.split()


def test_math_is_read_from_a_folder_or_from_lines_and_can_keep_the_hardest(tmp_path, model):
    rows = [
        {
            "problem": "Halve 1.",
            "level": "Level 5",
            "solution": r"\boxed{1}/2 = \boxed{\frac{1}{2}}",
        },
        {"problem": "Add 1 and 1.", "level": "Level ?", "solution": r"It is $\boxed 2$."},
    ]
    for number, row in enumerate(rows):
        write_lines(tmp_path / "test" / "algebra" / f"{number}.json", row)
    half, two = maths.load(tmp_path, Actor(model))
    assert (score(half, model, r"So \boxed{0.5}."), score(two, model, r"\boxed{2}")) == (1, 1)
    assert [task.id for task in maths.load(tmp_path, Actor(model), level=5)] == [half.id]
    lines = write_lines(tmp_path / "500.jsonl", {"problem": "0 + 0?", "level": 5, "answer": "0"})
    (zero,) = maths.load(lines, Actor(model), level=5)
    assert (score(zero, model, r"\boxed{0}"), score(zero, model, r"\boxed{10}")) == (1, 0)


@pytest.mark.parametrize(
    ("said", "answer", "is_right"),
    [
        (r"\dfrac34", r"\frac{3}{4}", True),
        ("-3/4", r"\frac{-3}{4}", True),
        ("x = 2\\sqrt3", r"2\sqrt{3}", True),
        ("90", r"90^\circ", True),
        ("12", r"12 \text{ cm}^2", True),
        ("1000", r"\$1,\!000", True),
        ("(1, 2)", r"\left(1,2\right)", True),
        ("east", r"\text{east}", True),
        (r"\text{ west}", r"\text{ east}", False),
        ("4/3", r"\frac{3}{4}", False),
        ("(2,1)", "(1,2)", False),
        ("1.5", "15", False),
    ],
)
def test_a_boxed_answer_may_be_spelled_otherwise(said, answer, is_right):
    assert metrics.boxed(f"Hence $\\boxed{{{said}}}$.", [answer]) == is_right


DATES = ["May 2, 2001", "May 3, 2001", "I don't know."]
SCRIPT = "\nIda: Bo, this is Bob's ladder.\nIt is red.\nBo: IDA! Thanks, Idy.\nAll: Hooray!\n"


def show(tmp_path):
    who = {"questions": {"default": "Whom did Ida help?"}, "options": ["Bo", "Bob"], "answer": "Bo"}
    when = {"questions": {"Bo": "When?"}, "options": DATES, "answer": DATES[0]}
    scenes = {
        1: {"date": "May 2, 2001", "script": SCRIPT, "easy_q": {}, "hard_q": {"past": []}},
        2: {
            "date": "May 9, 2001",
            "script": "Bo: Arden is late.",
            "easy_q": {"ans_w_time": {}, "ans_wo_time": {7: who}},
            "hard_q": {"past": [when]},
        },
    }
    (path := tmp_path / "ladder_dialsim.pickle").write_bytes(pickle.dumps({"S01E01.txt": scenes}))
    return path


def test_dialsim_gives_dated_turns_and_choices_that_must_be_picked_exactly(tmp_path, model):
    first, _, _, when = dialsim.load(show(tmp_path), Actor(model))
    turn = first.messages[0]
    assert (turn.speaker, turn.text) == ("Ida", "Bo, this is Bob's ladder. It is red.")
    assert turn.at.startswith("2001-05-02")
    replies = ["It was May 2, 2001.", "May 3, 2001", "May 2001"]
    assert [score(when, model, reply) for reply in replies] == [1, 0, 0]
    assert "Today is 09 May 2001" in model.asked


def test_dialsim_renames_the_cast_in_turns_questions_and_answers(tmp_path, model):
    (names := tmp_path / "names.json").write_text('{"Idy": "Cor"}')
    first, _, who, _ = dialsim.load(show(tmp_path), Actor(model), renames=True, names=names)
    assert [(message.speaker, message.text) for message in first.messages] == [
        ("Corey", "Blair, this is Bob's ladder. It is red."),
        ("Blair", "COREY! Thanks, Cor."),
        ("All", "Hooray!"),
    ]
    assert (score(who, model, "Blair"), score(who, model, "Bo")) == (1, 0)
    assert model.asked.endswith("Whom did Corey help?\nReply with one of: Blair | Bob")


def test_dialsim_is_read_from_memcrysts_list_of_events(tmp_path, model):
    question = f"When?\nOptions: {' / '.join(DATES)}\nPick one."
    events = [
        {"kind": "session", "stream": 0, "date": "May 2, 2001", "text": SCRIPT},
        {"kind": "question", "stream": 0, "question": question, "answer": DATES[0]},
    ]
    (path := tmp_path / "events.json").write_text(json.dumps(events))
    scene, task = dialsim.load(path, Actor(model))
    assert (type(scene), type(task)) == (Evidence, Task)
    assert [score(task, model, date) for date in DATES] == [1, 0, 0]


def test_a_file_of_another_kind_is_refused_by_name(tmp_path, model):
    other = write_lines(tmp_path / "other.jsonl", {"input": "Hello", "outputs": ["there"]})
    for adapter in (ruler, maths, dialsim):
        with pytest.raises(ValueError, match=r"other\.jsonl"):
            adapter.load(other, Actor(model))
    (objects := tmp_path / "objects.pickle").write_bytes(pickle.dumps({"a": Fraction(1, 2)}))
    with pytest.raises(ValueError, match="not plain data"):
        dialsim.load(objects, Actor(model))
