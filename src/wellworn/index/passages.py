"""Cuts a record into the passages that are stored, each with its terms and cues.

Terms and labels are kept as 32-bit hashes, so that neither a passage row nor an index holds a word.
"""

import re
import struct
from enum import IntFlag

from wellworn.records import KINDS, PARTICIPANT, Fact, Record, StoredMessage
from wellworn.store.passages import Passage
from wellworn.text.dates import find_dates
from wellworn.text.spans import clip, envelope_length, split_passages
from wellworn.text.terms import bare_wording, hash_term, stop_words, terms

# The stored layout of a passage's cues, as `struct` codes. A label that is absent is 0.
CUES = {
    "at": "q",  # Seconds since 1970.
    "session": "I",
    "domain": "I",
    "agent": "I",
    "first_name": "I",  # The first and last terms of the speaker's name.
    "last_name": "I",
    "wording": "I",  # Equal for passages that are near-repeats.
    "first_day": "i",  # The days that the text speaks of, as ordinals.
    "last_day": "i",
    "date_start": "H",  # Where its date is, if it has just one and that is relative; or else 0.
    "date_stop": "H",
    "length": "H",  # The number of terms.
    "kind": "B",  # A position in KINDS.
    "traits": "B",
}
_MAX_TITLE_CHARS = 120
_pack_cues = struct.Struct("<" + "".join(CUES.values())).pack


class Trait(IntFlag):
    """What a passage is like, whatever it is about."""

    BY_USER = 1
    BY_ASSISTANT = 2
    ASKS = 4
    FIRST_PERSON = 8
    NUMBER = 16
    NAME = 32
    SECOND_PERSON = 64
    INSTRUCTS = 128


_ROLES = {"user": Trait.BY_USER, PARTICIPANT: Trait.BY_USER, "assistant": Trait.BY_ASSISTANT}
_SIGNS = {
    Trait.ASKS: re.compile(r"[?？]"),
    Trait.FIRST_PERSON: re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b"),
    Trait.SECOND_PERSON: re.compile(r"\b[Yy]our?\b"),
    Trait.NUMBER: re.compile(r"\d|\b(?:once|twice|two|three|four|five|six|seven|eight|nine|ten)\b"),
    Trait.NAME: re.compile(r"[a-z] [\"']?[A-Z][A-Za-z]"),
    Trait.INSTRUCTS: re.compile(
        r"(?:^|[.!:] )(?:please,? )?(?:always|never|whenever|from now on|going forward)\b"
        r"(?! mind| \w+ed\b| (?:been|a|an|so|good|great|nice|happy|glad|here|there)\b)",
        re.IGNORECASE,
    ),
}


def cut(record: Record) -> list[tuple[Passage, str]]:
    """Each passage of the record's search text, with the text to embed for it."""
    text = record.search_text
    skipped = envelope_length(text) if isinstance(record, StoredMessage) else 0
    spans = ((skipped + start, skipped + stop) for start, stop in split_passages(text[skipped:]))
    title = title_of(record)
    return [_passage(record, text[start:stop], start, title) for start, stop in spans]


def title_of(record: Record) -> str:
    """An imported document's file name and title. Each of its passages is found by them."""
    if not isinstance(record, StoredMessage) or record.role != "document":
        return ""
    named = {name.lower(): v for name, v in record.metadata.items() if isinstance(v, str)}
    file = re.sub(r"[-_]+", " ", named.get("file", "").rsplit(".", 1)[0])
    title = named.get("title", "")
    names = [title] if file.casefold() in title.casefold() else [file, title]
    return clip(", ".join(filter(None, names)), _MAX_TITLE_CHARS)


def hash_label(label: str | None) -> int:
    """How a session, domain or agent appears among the cues."""
    return 0 if label is None else hash_term(label) or 1


def _passage(record: Record, text: str, start: int, title: str) -> tuple[Passage, str]:
    name, meaningful = terms(_subject(record)), terms(text)
    # "I moved" is about its speaker, so a search for the speaker's name finds it.
    unsaid = [term for term in name + (terms(title) if title else []) if term not in meaningful]
    hashes = [hash_term(term) for term in meaningful + unsaid + stop_words(text)]
    passage = Passage(
        start=start,
        stop=start + len(text),
        terms=struct.pack(f"<{len(hashes)}I", *hashes),
        cues=_cues(record, text, name, len(meaningful)),
    )
    return passage, f"{title}: {text}" if title else text


def _subject(record: Record) -> str:
    """Who speaks, or whom a fact is about."""
    if isinstance(record, StoredMessage):
        return record.speaker or ""
    return record.entity if isinstance(record, Fact) else ""


def _cues(record: Record, text: str, name: list[str], length: int) -> bytes:
    """A passage's cues, packed in the order of `CUES`."""
    dates = find_dates(text, record.at)
    is_sole = len(dates) == 1 and dates[0].relative
    return _pack_cues(
        int(record.at.timestamp()),
        hash_label(record.session),
        hash_label(record.domain),
        hash_label(record.agent),
        hash_term(name[0]) if name else 0,
        hash_term(name[-1]) if name else 0,
        hash_term(bare_wording(text)),
        dates[0].first.toordinal() if dates else 0,
        dates[0].last.toordinal() if dates else 0,
        dates[0].start if is_sole else 0,
        dates[0].stop if is_sole else 0,
        length,
        KINDS.index(record.kind),
        _traits(record, text),
    )


def _traits(record: Record, text: str) -> int:
    role = _ROLES.get(record.role, 0) if isinstance(record, StoredMessage) else 0
    return int(role) + sum(int(trait) for trait, sign in _SIGNS.items() if sign.search(text))
