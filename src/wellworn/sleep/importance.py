"""A record's importance: a weighted sum of factors, each from 0 to 1.

The factors come from the record's own text, and from how it compares with the latest thousand
records. Comparing with those, and not the whole scope, keeps sleep's time in step with what is new.
"""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wellworn.engine import lifecycle
from wellworn.records import Episode, Record, StoredMessage
from wellworn.settings import Factor, Settings
from wellworn.store.schema import EmbedderMark
from wellworn.store.sleep import Precedent, Retention, StoredPassage
from wellworn.store.transaction import Transaction
from wellworn.text.english import MONTHS, NUMBER_WORDS, SEASONS, WEEKDAYS, word_set
from wellworn.text.entities import find_names
from wellworn.text.spans import sentences
from wellworn.text.terms import terms, words

PAPER_WEIGHTS: dict[Factor, float] = {
    "recency": 0.25,
    "frequency": 0.25,
    "surprise": 0.20,
    "salience": 0.15,
    "outcome": 0.15,
}
CALIBRATED_WEIGHTS: dict[Factor, float] = {
    "frequency": 0.027,
    "surprise": 0.031,
    "salience": 0.077,
    "length": 0.116,
    "position": 0.051,
    "novelty": 0.108,
    "answer": 0.033,
    "firsthand": 0.029,
    "details": 0.13,
    "dated": 0.104,
    "personal": 0.119,
    "past": 0.092,
    "telling": 0.083,
}
"""What `wellworn calibrate` finds for the default embedder."""

_LESSON_WORTH = 0.8

WINDOW_SIZE = 1_000

_TERM_VECTOR_WIDTH = 1_024
_TURN_TERMS = 30

# Features saturate long before this, so a long document costs no more than a long message.
_READ_CHARS = 1_200
_TURN_WORDS = 50

_OWN = word_set("i i'm i've i'd i'll my mine we we're we've we'll our")
_OTHER = word_set("you you're you've you'll you'd your yours")
_TIME = word_set("""
    yesterday today tonight tomorrow ago last next since recently lately week weeks weekend month
    months year years days night morning evening
""").union(MONTHS, WEEKDAYS, SEASONS) - {"may"}
_PAST = word_set("""
    was were had went got took made came gave found met bought brought began won lost left ran
    saw sold sent told wrote built broke caught paid quit spent taught drove flew ate chose
""")
_COURTESY = word_set("""
    thanks thank cheers welcome sorry wow oh aww haha ha lol yeah yep yes ok okay sure hi hey hello
    bye goodbye congratulations congrats glad great good nice lovely cool awesome amazing wonderful
    fantastic brilliant perfect proud luck hope sounds definitely absolutely totally
""")


@dataclass(frozen=True)
class Comparison:
    """A new record beside the ones before it."""

    ids: Sequence[str]
    similarities: NDArray[np.float32]
    novelty: float
    """From 0 to 1: how many of its terms are new or rare."""

    def at_least(self, similarity: float) -> dict[str, float]:
        places = np.flatnonzero(self.similarities >= similarity)
        return {self.ids[place]: float(self.similarities[place]) for place in places.tolist()}


@dataclass(frozen=True)
class Circumstances:
    """What is known of a record besides its own fields."""

    comparison: Comparison
    precedent: Precedent
    salience: float


def importance_factors(
    record: Record, known: Circumstances, settings: Settings, now: datetime
) -> dict[str, float]:
    """Each factor's value for a new record.

    `outcome` is 0 here: outcomes can arrive or change later, so `with_outcomes` adds them.
    """
    comparison = known.comparison
    features = _text_features(record.search_text)
    return {
        "recency": lifecycle.decayed(1.0, lifecycle.hours_between(record.at, now)),
        "frequency": 1 / (1 + len(comparison.at_least(settings.cluster_similarity))),
        "surprise": 1 - min(float(comparison.similarities.max(initial=0.0)), 1.0),
        "salience": known.salience,
        "outcome": 0.0,
        "position": 4 / (4 + known.precedent.turns),
        "novelty": comparison.novelty,
        "answer": float(known.precedent.asks),
        "firsthand": float(isinstance(record, StoredMessage) and record.role == "user"),
        **features._asdict(),
    }


def weights_for(record: Record, settings: Settings) -> Mapping[Factor, float]:
    """The calibrated factors describe conversation, so episodes keep the published five."""
    if isinstance(record, Episode):
        return PAPER_WEIGHTS
    usual = PAPER_WEIGHTS if settings.policy == "paper" else CALIBRATED_WEIGHTS
    return settings.importance_weights or usual


def weighted_sum(values: Mapping[str, float], weights: Mapping[Factor, float]) -> float:
    total = sum(weights.values())
    return sum(weight * values[name] for name, weight in weights.items()) / total if total else 0.0


def with_outcomes(record: Record, retention: Retention) -> float:
    """Importance with an episode's own outcome, and those of the tasks it was served to."""
    importance = retention.base
    if isinstance(record, Episode) and not retention.stated:
        outcome = max(record.outcome or 0.0, _LESSON_WORTH if record.lesson else 0.0)
        importance += PAPER_WEIGHTS["outcome"] * outcome
    return round(lifecycle.reinforced(importance, record.used, record.helped), 6)


@dataclass(frozen=True)
class Encoding:
    """A record's meaning and terms, read from the passages that are already stored."""

    terms: frozenset[int]
    vector: NDArray[np.float32]


def stored_width(tx: Transaction) -> int:
    """The width of the store's vectors, or 0 if it has none."""
    return EmbedderMark.from_json(tx.embedder).width if tx.embedder else 0


def encode(passages: Sequence[StoredPassage], width: int) -> Encoding:
    """A record's terms and unit vector. In a store without vectors, hashed terms make one."""
    hashes = np.frombuffer(b"".join(passage.terms for passage in passages), "<u4")
    if width:
        stored = b"".join(passage.vector or b"" for passage in passages)
        vector = np.frombuffer(stored, np.int8).reshape(-1, width).sum(axis=0, dtype=np.float32)
    else:
        vector = np.zeros(_TERM_VECTOR_WIDTH, np.float32)
        vector[hashes % _TERM_VECTOR_WIDTH] = np.where(hashes >> 31, 1, -1)
    return Encoding(frozenset(hashes.tolist()), vector / max(float(vector @ vector) ** 0.5, 1e-9))


class Window:
    """A ring buffer of the latest consolidated records, with which a new one is compared."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._vectors = np.zeros((WINDOW_SIZE, width or _TERM_VECTOR_WIDTH), np.float32)
        self._ids: list[str] = []
        self._entries: deque[tuple[frozenset[int], float]] = deque()
        self._term_counts: Counter[int] = Counter()
        self._added = 0

    @property
    def importances(self) -> list[float]:
        return [importance for _, importance in self._entries]

    def compare(self, encoding: Encoding) -> Comparison:
        """A record's similarity to each of them, and its novelty. It holds until the next `add`."""
        rarity = sum(1 / (1 + self._term_counts.get(term, 0)) for term in encoding.terms)
        density = rarity * _TURN_TERMS / max(len(encoding.terms), _TURN_TERMS)
        similarities = self._vectors[: len(self._ids)] @ encoding.vector
        return Comparison(self._ids, similarities, saturated(density, half=5))

    def add(self, record_id: str, encoding: Encoding, importance: float) -> None:
        if len(self._entries) == WINDOW_SIZE:
            self._term_counts.subtract(self._entries.popleft()[0])
        place = self._added % WINDOW_SIZE
        self._ids[place : place + 1] = [record_id]
        self._vectors[place] = encoding.vector
        self._entries.append((encoding.terms, importance))
        self._term_counts.update(encoding.terms)
        self._added += 1


# What a text's wording says about whether it will be needed again. Length, details and questions
# are read in any language. The other features know English only, and are 0 elsewhere.


class TextFeatures(NamedTuple):
    length: float
    details: float
    """Names and numbers."""
    dated: float
    personal: float
    """The speaker talks of themselves rather than of the listener."""
    past: float
    """It reports something that happened."""
    telling: float
    """It is made of statements, not of questions and courtesies."""


def _text_features(text: str) -> TextFeatures:
    text = text[:_READ_CHARS]
    stated = " ".join(sentence for sentence in sentences(text) if not _is_question(sentence))
    said = words(stated)
    own, other = sum(w in _OWN for w in said), sum(w in _OTHER for w in said)
    numbers = sum(w in NUMBER_WORDS or any(c.isdigit() for c in w) for w in said)
    # Any long text has some dates and names by chance, so past a turn's length density counts.
    scale = _TURN_WORDS / max(len(said), _TURN_WORDS)
    return TextFeatures(
        length=saturated(len(terms(stated)) * scale, half=10),
        details=saturated((len(find_names(stated)) + numbers) * scale, half=1),
        dated=saturated(sum(w in _TIME for w in said) * scale, half=0.5),
        personal=own * scale / ((own + other) * scale + 1),
        past=saturated(sum(map(_is_past, said)) * scale, half=1),
        telling=_told_share(text),
    )


def sentence_weight(sentence: str) -> float:
    """How much one sentence is worth beside the others of its text."""
    return sum(_text_features(sentence)) / len(TextFeatures._fields)


def _is_question(text: str) -> bool:
    return text.rstrip().endswith(("?", "？"))


def saturated(count: float, half: float) -> float:
    """Rises from 0 towards 1, and is 0.5 at `half`."""
    return count / (count + half)


def _is_past(word: str) -> bool:
    return word in _PAST or (len(word) > 4 and word.endswith("ed") and not word.endswith("eed"))


def _told_share(text: str) -> float:
    told = (s for s in sentences(text) if not _is_question(s) and _COURTESY.isdisjoint(words(s)))
    return sum(map(len, told)) / max(len(text), 1)
