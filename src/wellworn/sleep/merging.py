"""Decides which messages say the same. A doubtful pair is kept apart."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from wellworn.records import SERVED_STATUSES, StoredMessage
from wellworn.store.sleep import Precedent
from wellworn.text.dates import find_dates
from wellworn.text.details import same_details
from wellworn.text.terms import terms

# A survivor lists its copies, so a message that is repeated without end starts a new group.
_MAX_GROUP = 500

_FILLERS = frozenset({"the", "please", "really", "btw", "fyi", "um", "uh"})
_SENTENCE_MARKS = re.compile(r"(?<=[\w\"')])[.,!。，！]{1,3}(?=\s|$)")


class Merge(NamedTuple):
    survivor: StoredMessage
    copies: list[StoredMessage]


class Groups:
    """Collects messages that say the same."""

    def __init__(self) -> None:
        self._by_wording: dict[bytes, StoredMessage] = {}
        self._by_id: dict[str, list[StoredMessage]] = {}

    def know(self, message: StoredMessage, said: bytes) -> None:
        """Offers a stored message as a twin. Of several, the latest is the one with room."""
        known = self._by_wording.get(said)
        if known is None or known.at < message.at:
            self._by_wording[said] = message

    def twin(self, said: bytes | None) -> StoredMessage | None:
        return self._by_wording.get(said) if said else None

    def can_join(self, message: StoredMessage, match: StoredMessage) -> bool:
        group = self._by_id.get(match.id, [match])
        return (
            message.id != match.id
            and is_mergeable(message)
            and is_mergeable(match)
            and sum(1 + len(member.sources) for member in group) < _MAX_GROUP
            and same_details(message.text, match.text)
        )

    def add(self, message: StoredMessage, said: bytes, match: StoredMessage | None) -> None:
        self._by_wording[said] = message
        if match:
            group = self._by_id.setdefault(match.id, [match])
            group.append(message)
            self._by_id[message.id] = group

    def take_merges(self) -> list[Merge]:
        """The groups formed since the last call. The latest message of each survives."""
        groups = {group[0].id: group for group in self._by_id.values()}.values()
        ordered = (sorted(group, key=lambda message: message.at) for group in groups)
        merges = [Merge(group[-1], group[:-1]) for group in ordered]
        self._by_id.clear()
        return merges


def is_mergeable(message: StoredMessage) -> bool:
    return message.status in SERVED_STATUSES and not message.pinned and message.fidelity == 0


def wording(message: StoredMessage, precedent: Precedent) -> bytes | None:
    """Equal for messages that differ only in case, punctuation and filler words.

    `None` for a turn such as "yes" that means something only after the one before it.
    """
    if message.session and (precedent.asks or len(terms(message.text[:200])) < 2):
        return None
    encoded = msgspec.json.encode(
        (_plain_words(message.text), _particulars(message)), order="sorted"
    )
    return hashlib.blake2b(encoded, digest_size=12).digest()


def restates(later: StoredMessage, earlier: StoredMessage) -> bool:
    """Whether `later` holds every word of `earlier`, in order, and few others."""
    short, full = _plain_words(earlier.text), _plain_words(later.text)
    return (
        earlier.at <= later.at
        and len(full) <= 1.5 * len(short)
        and _is_subsequence(short, full)
        and _particulars(earlier) == _particulars(later)
    )


def _plain_words(text: str) -> list[str]:
    # Case is kept in anything but a plain word: it can matter in a path or an identifier.
    folded = (w.casefold() if w.isalpha() else w for w in _SENTENCE_MARKS.sub("", text).split())
    return [word for word in folded if word not in _FILLERS]


def _particulars(message: StoredMessage) -> tuple[object, ...]:
    """What recall can filter or show, with the days that "yesterday" and its kin stand for."""
    days = [(found.first, found.last) for found in find_dates(message.text, message.at)]
    return message.speaker, message.role, message.domain, message.agent, message.metadata, days


def _is_subsequence(short: Sequence[str], full: Sequence[str]) -> bool:
    remaining = iter(full)
    return all(word in remaining for word in short)
