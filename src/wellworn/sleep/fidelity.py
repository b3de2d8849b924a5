"""The six levels of detail through which a record is degraded, from whole to a tombstone."""

from dataclasses import replace
from enum import IntEnum

from wellworn.records import Episode, Record, StoredMessage
from wellworn.sleep.importance import sentence_weight
from wellworn.text.entities import find_names
from wellworn.text.spans import sentences
from wellworn.text.terms import terms, words

_CUE_PREFIX = "(faded) "
_MIN_CUES, _MAX_CUES = 2, 24

_CUES_SHARE = 0.1


class Level(IntEnum):
    FULL = 0
    TRIMMED = 1
    SUMMARY = 2
    GIST = 3
    CUES = 4
    TOMBSTONE = 5


_SHARES = {Level.FULL: 1.0, Level.TRIMMED: 0.75, Level.SUMMARY: 0.5, Level.GIST: 0.25}


def degraded(record: Record, level: int) -> Record:
    """The record at `level`, if that is lower than its own."""
    if level <= record.fidelity:
        return record
    if level == Level.TOMBSTONE:
        return _tombstone(record)
    if isinstance(record, Episode):
        return _shorter_episode(record, Level(level))
    # Past the level of its gist, a record's text is all that is left of it.
    gist = record.gist if level < Level.GIST else None
    return replace(record, text=_shorter_text(record, Level(level)), gist=gist, fidelity=level)


def extract(text: str, share: float) -> str:
    """The weightiest sentences that fit in `share` of the text, in order. At least one is kept."""
    parts = sentences(text)
    if len(parts) < 2:
        return text
    room = share * len(text)
    kept: list[int] = []
    for place in sorted(range(len(parts)), key=lambda place: -sentence_weight(parts[place])):
        if not kept or len(parts[place]) <= room:
            kept.append(place)
            room -= len(parts[place])
    return " ".join(parts[place] for place in sorted(kept))


def _shorter_text(record: Record, level: Level) -> str:
    if level == Level.CUES:
        return _cues(record.text, _CUES_SHARE / _SHARES[Level(record.fidelity)])
    if level == Level.GIST and record.gist:
        return record.gist
    return extract(record.text, _SHARES[level] / _SHARES[Level(record.fidelity)])


def _cues(text: str, share: float) -> str:
    """Names, then the longest words, as a list that cannot be mistaken for a statement."""
    meaningful = [word for word in dict.fromkeys(words(text)) if terms(word)]
    names = find_names(text)
    named = set(words(" ".join(names)))
    others = sorted((word for word in meaningful if word not in named), key=len, reverse=True)
    count = min(max(round(share * len(text.split())), _MIN_CUES), _MAX_CUES)
    cues = _CUE_PREFIX + ", ".join([*names, *others][:count])
    return min(text, cues, key=len)


def _shorter_episode(episode: Episode, level: Level) -> Episode:
    """It loses its observations, then its steps' arguments, then its steps, then its wording."""
    if level == Level.TRIMMED:
        steps = tuple(replace(step, observation=None) for step in episode.steps)
    elif level == Level.SUMMARY:
        steps = tuple(replace(step, observation=None, arguments=None) for step in episode.steps)
    else:
        steps = ()
    shorter = replace(episode, steps=steps, diagnosis=None, fidelity=level.value)
    if level == Level.GIST:
        return replace(shorter, text=episode.gist or episode.text, gist=None)
    if level == Level.CUES:
        return replace(
            shorter, text=_cues(episode.search_text, _CUES_SHARE), lesson=None, gist=None
        )
    return shorter


def _tombstone(record: Record) -> Record:
    """Its time and labels stay, and an episode's outcome."""
    bare = replace(
        record,
        text="",
        gist=None,
        promoted=None,
        metadata={},
        sources=(),
        status="forgotten",
        fidelity=Level.TOMBSTONE.value,
    )
    if isinstance(bare, Episode):
        return replace(bare, steps=(), lesson=None, diagnosis=None, features={})
    return replace(bare, repeated=()) if isinstance(bare, StoredMessage) else bare
