"""Loaders for three public sets of long conversations, in their publishers' formats.

LoCoMo: Maharana et al. 2024, github.com/snap-research/locomo.
LongMemEval: Wu et al. 2025, github.com/xiaowu0162/LongMemEval.
BEAM: Tavakoli et al. 2025, github.com/mohammadtavakoli78/BEAM.
"""

import json
import lzma
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

LOCOMO_TYPES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


@dataclass(frozen=True)
class Turn:
    key: str
    text: str
    session: str | None
    at: datetime
    speaker: str | None = None
    role: str = "user"

    def message(self):
        from wellworn import Message

        return Message(**vars(self))


@dataclass(frozen=True)
class Question:
    text: str
    answer: str
    type: str
    at: datetime
    evidence: frozenset[str]
    """The keys of the turns that hold the answer."""
    evidence_sessions: frozenset[str]
    outdated: frozenset[str] = frozenset()
    """The part of the evidence that the rest of it updates."""

    @property
    def is_update(self):
        return bool(self.outdated) and self.outdated != self.evidence

    def update_leads(self, keys):
        """Whether the first evidence among these keys is the update, not what it replaced."""
        first = next((key for key in keys if key in self.evidence), None)
        return first is not None and first not in self.outdated


@dataclass(frozen=True)
class History:
    """What one scope holds, in the publisher's order, and what is asked of it."""

    name: str
    turns: list[Turn]
    questions: list[Question]

    def messages(self):
        return [turn.message() for turn in self.turns]


def load_locomo(path) -> list[History]:
    """One history a conversation, with its questions of categories 1 to 4 that have evidence."""
    histories = []
    for sample in _read(path):
        turns = list(_locomo_turns(sample["conversation"]))
        asked = (qa for qa in sample["qa"] if qa["category"] in LOCOMO_TYPES)
        questions = [_locomo_question(qa, turns) for qa in asked]
        histories.append(History(sample["sample_id"], turns, [q for q in questions if q.evidence]))
    return histories


def load_longmemeval(path) -> list[History]:
    """One history a question. Questions that have no answer are left out."""
    answerable = (row for row in _read(path) if not row["question_id"].endswith("_abs"))
    histories = (_longmemeval_history(row) for row in answerable)
    return [history for history in histories if history.questions[0].evidence_sessions]


def load_beam(path) -> list[History]:
    """One history a chat, with its probing questions that have evidence."""
    histories = []
    for sample in _read(path):
        turns = list(_beam_turns(sample["chat"]))
        questions = [
            _beam_question(row, type_, turns)
            for type_, rows in sample["probing_questions"].items()
            for row in rows
        ]
        histories.append(
            History(f"beam-{sample['id']}", turns, [q for q in questions if q.evidence])
        )
    return histories


def _read(path):
    """A JSON file, perhaps compressed with xz, or the one such file in a folder."""
    path = Path(path)
    if path.is_dir():
        path = min(path.glob("*.json*"))
    data = path.read_bytes()
    return json.loads(lzma.decompress(data) if path.suffix == ".xz" else data)


def _time(text, pattern):
    return datetime.strptime(text, pattern).replace(tzinfo=UTC)


def _locomo_turns(conversation):
    for session, turns in conversation.items():
        if not re.fullmatch(r"session_\d+", session):
            continue
        at = _time(conversation[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
        for turn in turns:
            image = f" [image: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            yield Turn(turn["dia_id"], turn["text"] + image, session, at, turn["speaker"])


def _locomo_question(qa, turns):
    cited = re.findall(r"D:?(\d+):0*(\d+)", " ".join(qa.get("evidence", ())))
    keys = {f"D{session}:{number}" for session, number in cited}
    evidence = [turn for turn in turns if turn.key in keys]
    return Question(
        text=qa["question"],
        answer=str(qa["answer"]),
        type=LOCOMO_TYPES[qa["category"]],
        at=turns[-1].at,
        evidence=frozenset(turn.key for turn in evidence),
        evidence_sessions=frozenset(turn.session for turn in evidence),
    )


def _longmemeval_history(row):
    pattern = "%Y/%m/%d (%a) %H:%M"
    turns, evidence, evidence_sessions = [], set(), set()
    haystack = row["haystack_session_ids"], row["haystack_dates"], row["haystack_sessions"]
    for position, (name, date, said) in enumerate(zip(*haystack, strict=True)):
        session = f"s{position}"  # The published ids give the answer away.
        if name in row["answer_session_ids"]:
            evidence_sessions.add(session)
        at = _time(date, pattern)
        for number, turn in enumerate(said):
            key = f"{session}:{number}"
            if turn["content"].strip():
                turns.append(Turn(key, turn["content"], session, at, role=turn["role"]))
            if turn.get("has_answer"):
                evidence.add(key)
    question = Question(
        text=row["question"],
        answer=str(row["answer"]),
        type=row["question_type"],
        at=_time(row["question_date"], pattern),
        evidence=frozenset(evidence),
        evidence_sessions=frozenset(evidence_sessions),
    )
    return History(row["question_id"], turns, [question])


def _beam_turns(batches):
    for batch in batches:
        said = [turn for exchange in batch["turns"] for turn in exchange]
        anchor = next(part["time_anchor"] for part in (batch, *said) if part.get("time_anchor"))
        at, session = _time(anchor, "%B-%d-%Y"), f"batch-{batch['batch_number']}"
        for turn in said:
            if text := turn["content"].partition("->->")[0].strip():
                yield Turn(str(turn["id"]), text, session, at, role=turn["role"])


def _beam_question(row, type_, turns):
    cited = row.get("source_chat_ids") or []
    keys = _beam_keys(cited)
    evidence = [turn for turn in turns if turn.key in keys]
    held = frozenset(turn.key for turn in evidence)
    is_update = type_ == "knowledge_update" and isinstance(cited, dict)
    return Question(
        text=row["question"],
        answer="\n".join(row["rubric"]),
        type=type_.replace("_", " "),
        at=max(turn.at for turn in turns),
        evidence=held,
        evidence_sessions=frozenset(turn.session for turn in evidence),
        outdated=held & _beam_keys(cited.get("original_info", [])) if is_update else frozenset(),
    )


def _beam_keys(cited):
    """Ids come alone, in lists that may be nested, or in named groups."""
    if isinstance(cited, dict):
        cited = list(cited.values())
    if isinstance(cited, list):
        return {key for part in cited for key in _beam_keys(part)}
    return {str(cited)}
