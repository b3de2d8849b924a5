"""A claim, the one input of the fact pipeline, and how two claims' words compare."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from string import ascii_lowercase
from typing import Any

from wellworn.text.details import same_details
from wellworn.text.terms import terms, words

#: The entity behind "I" when a message names no speaker.
USER = "user"
#: The attribute of an ending starts so: "ends by death". See `endings`.
ENDS_BY = "ends by "
#: When a language model ends a fact, the new version has this before the old one's text.
NO_LONGER = "No longer true: "
#: How a model's dispute starts, among a fact's `conflicts`.
MODEL_READ = "a model read "
#: The type of a model's fact that tells what happened, not how things are. No profile shows it.
EVENT = "event"

_ARTICLES = frozenset({"a", "an", "the", "their"})
_FILLERS = frozenset(
    words("""
    a an the is are be has have does of at by it that very really actually quite definitely indeed
    still currently now truly also
    """)
)
_SYNONYMS = {
    term: group[0]
    for group in map(
        terms,
        [
            "like love enjoy fond adore",
            "dislike hate detest",
            "live reside based",
            "work employed",
            "need require must",
            "allergic allergy",
            "buy purchase",
            "big large",
            "start begin",
        ],
    )
    for term in group
}
# Words that turn a value into something else rather than into a kind of it.
_REVERSALS = frozenset({"not", "no", "non", "former", "ex", "retired", "aspiring", "almost"})


@dataclass(frozen=True, kw_only=True)
class Claim:
    """One statement about an entity, from one source."""

    #: A sentence that stands alone: "Ana lives in Oslo".
    text: str
    entity: str
    #: When it was said.
    at: datetime
    #: The id of the message or episode that says it; None when the caller does.
    source: str | None = None
    attribute: str | None = None
    value: str | None = None
    #: Whether the attribute has one value at a time (a home) or many (languages spoken).
    exclusive: bool = False
    #: Denies the value: "no longer works at Acme". With no value, denies whichever held.
    negated: bool = False
    #: Announces a change ("moved to"), which settles a tie with a claim of the same instant.
    change: bool = False
    #: When it began to hold, if the source says so.
    since: datetime | None = None
    #: What the entity is to the speaker, if the source says so: "brother". It tells two Sams apart.
    relation: str | None = None
    type: str = "other"
    #: From 0 to 1. Below the setting `clear_confidence`, a contradiction has to be weighed.
    confidence: float = 1.0
    session: str | None = None
    key: str | None = None
    domain: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    #: If a language model made the claim, the words of its source that it cited.
    model_quote: str | None = None
    #: The ids of other records that it took words from, such as the turn that says who "she" is.
    borrows: tuple[str, ...] = ()
    #: It can dispute what holds, but never displace it.
    tentative: bool = False

    @property
    def is_ending(self) -> bool:
        return (self.attribute or "").startswith(ENDS_BY)

    def has_label(self, name: str, value: Any) -> bool:
        return name in self.metadata and self.metadata[name] == value


@dataclass(frozen=True, kw_only=True)
class Assertion:
    """A claim as it was received. Assertions never change; facts derive from them."""

    id: str
    claim: Claim
    #: When we learned it.
    recorded: datetime
    #: Who vouches for it. Support counts distinct witnesses, so a repeat adds nothing.
    witness: str
    #: The conversation and the place in it, which order claims that share one instant.
    thread: str | None = None
    turn: int = 0
    #: Whether the fact had just been served when this arrived.
    labile: bool = False
    #: It replaces whatever held: new content under a key, or an edit made with `update`.
    corrects: bool = False
    #: It is the latter.
    is_manual: bool = False
    #: It is an ending ("Rex died") put in the terms of the claim that it ends, and goes with that.
    is_implied: bool = False
    #: The time to order it by, if a wrong clock dated an earlier assertion after it.
    rank: datetime | None = None

    @property
    def moment(self) -> datetime:
        """Its place in the timeline."""
        return self.rank or self.claim.at


# Whether two values or statements are the same, or one is more exact than the other


def value_key(value: str) -> str:
    """What "The olives" and "olive" share."""
    kept = [word for word in words(value) if word not in _ARTICLES]
    singular = (word.removesuffix("s") if len(word) > 3 else word for word in kept)
    return " ".join(singular) or value.casefold()


def text_key(text: str) -> str:
    """What two statements share when only case, spacing or the full stop differ."""
    return " ".join(text.casefold().split()).rstrip(".!。")


def narrows(value: str, broader: str) -> bool:
    """Whether `value` is a more exact form: "Oslo, Norway" of "Oslo", "head chef" of "chef"."""
    if _parts(broader) < _parts(value):
        return True
    modifiers = value.removesuffix(f" {broader}")
    return (
        modifiers != value
        and re.fullmatch(r"[a-z -]+", modifiers) is not None
        and _REVERSALS.isdisjoint(modifiers.split())
    )


def filing_keys(value: str | None) -> set[str | None]:
    """The keys to file a value under, so that `keys_covering` finds it."""
    return {None} if value is None else {value_key(value), min(_parts(value))}


def keys_covering(value: str | None) -> set[str | None]:
    """A filing key of every value that has this one's `value_key`, or that it `narrows`."""
    if value is None:
        return {None}
    rest = value.lstrip(ascii_lowercase + " -")
    modifiers = value[: len(value) - len(rest)]
    broader = (value[space.end() :] for space in re.finditer(" ", modifiers))
    return {value_key(value), *_parts(value), *map(value_key, broader)}


def adds_detail(text: str, other: str) -> bool:
    """Whether `text` says all that `other` does, and more."""
    return set(_content(other)) < set(_content(text))


def restates(text: str, other: str, *, similar: bool) -> bool:
    """Whether two statements say the same. `similar` is the embedder's opinion."""
    these, those = _content(text), _content(other)
    if not (similar or these == those) or not same_details(text, other):
        return False
    return these == those or not _is_minimal_pair(these, those)


def _is_minimal_pair(these: list[str], those: list[str]) -> bool:
    """One frame with a word replaced or two swapped: peanuts for walnuts, which embed alike."""
    these_only, those_only = set(these) - set(those), set(those) - set(these)
    if these_only and those_only:
        return min(len(these_only), len(those_only)) == 1 or _moved(these, those) <= 2
    return len(these) == len(those) and _moved(these, those) == 2 and not _adjacent(these, those)


def _moved(these: list[str], those: list[str]) -> int:
    unequal = sum(this != that for this, that in zip(these, those, strict=False))
    return unequal + abs(len(these) - len(those))


def _adjacent(these: list[str], those: list[str]) -> bool:
    """Whether the swap is of a compound's halves, as in "sesame allergy"."""
    first, second = (n for n, this in enumerate(these) if this != those[n])
    return second == first + 1 and not _SYNONYMS.keys().isdisjoint({these[first], these[second]})


@lru_cache(maxsize=2048)
def _content(text: str) -> list[str]:
    """Stems, and the small words that search ignores but meaning does not: "to", "from", "can"."""
    stems = (term for word in words(text) if word not in _FILLERS for term in terms(word) or [word])
    return [_SYNONYMS.get(stem, stem) for stem in stems]


def _parts(value: str) -> set[str]:
    return {value_key(part) for part in value.split(", ")}
