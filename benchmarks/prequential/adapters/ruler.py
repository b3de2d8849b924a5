"""RULER (Hsieh et al. 2024): a long text goes into memory, and then its question is asked.

Its generator writes the instruction, the text and the question as one `input`, so they are told
apart by the wording of its five templates.
"""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.prequential.actor import Actor
from benchmarks.prequential.adapters.files import read_objects
from benchmarks.prequential.events import Event, Evidence, Task
from benchmarks.prequential.questions import Question
from wellworn import Message

# Of each pattern the last match counts, since a worked example may come first.
_TEXT_START = re.compile(
    r"quiz you about the \w+ afterwards\.|assignment hidden in the following text\."
    r"|ones that appear most often\.|most frequently appeared coded words\."
    r"|(?P<documents>following are given documents\.)"
)
_QUESTION = re.compile(r"Question: (?=\S)|(?=What (?:is|are all) the special magic )")
_REPEATED_INSTRUCTION = re.compile(r"Answer the question based on the given documents\.[^.]*\.\s*$")
# What may follow a question: the start of its answer, or a chat template's marks.
_QUESTION_END = re.compile(r"\s*(?:Answer:|The special magic |\[/INST\]|<\||<end_of_turn>|$)")
_PIECE_CHARS = 500


def load(path: Path, actor: Actor) -> list[Event]:
    """Reads one `TASK/validation.jsonl`, or all that are under a folder."""
    events: list[Event] = []
    for file in sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]:
        name = "/".join(file.absolute().parts[-2:]) if file == path else file.relative_to(path)
        for number, row in enumerate(read_objects(file), start=1):
            try:
                text, question = _split(row)
            except ValueError as error:
                raise ValueError(f"sample {number} of {file}: {error}") from error
            # A domain for each text, since they give other values for the same keys.
            domain = f"ruler/{name}/{number}"
            messages = [Message(piece, role="document") for piece in _pieces(text)]
            events.append(Evidence(f"{domain}/text", messages, domain))
            events.append(Task(f"{domain}/question", partial(question.play, actor), domain))
    return events


def _split(row: dict) -> tuple[str, Question]:
    whole, answers = row.get("input"), row.get("outputs")
    if not isinstance(whole, str) or not isinstance(answers, list) or not answers:
        raise ValueError("it needs an `input` and a list of `outputs`")
    starts, questions = list(_TEXT_START.finditer(whole)), list(_QUESTION.finditer(whole))
    if not starts or not questions or questions[-1].start() < starts[-1].end():
        raise ValueError("its `input` is in none of RULER's five templates")
    start, asked = starts[-1], questions[-1]
    text = _REPEATED_INSTRUCTION.sub("", whole[start.end() : asked.start()])
    wording = whole[asked.end() : _QUESTION_END.search(whole, asked.end()).start()]
    # Any one answer to a question on documents will do. The other tasks ask for all of theirs.
    metric = "contains_any" if start["documents"] else "contains"
    return text, Question(wording, [str(answer) for answer in answers], metric)


def _pieces(text: str) -> Iterator[str]:
    """Whole sentences or lines, a few at a time. Text with neither is cut at a space."""
    piece = ""
    for part in re.split(r"(?<=[.!?] )|(?<=\n)", text):
        for bit in re.findall(r"\s*\S+\s*", part) if len(part) > _PIECE_CHARS else [part]:
            if len(piece) + len(bit) > _PIECE_CHARS and piece.strip():
                yield piece.strip()
                piece = ""
            piece += bit
    if piece.strip():
        yield piece.strip()
