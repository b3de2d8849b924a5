"""The six levels through which a record passes, from whole to a tombstone. All are pure."""

from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import msgspec

from wellworn.records import Episode, Record, Step, StoredMessage
from wellworn.text.english import MONTHS, NUMBER_WORDS, SEASONS, WEEKDAYS, word_set
from wellworn.text.entities import find_names
from wellworn.text.spans import sentences
from wellworn.text.terms import count_tokens, terms, words

_CUE_PREFIX = "(faded) "
_MIN_CUES, _MAX_CUES = 2, 24


class Level(IntEnum):
    FULL = 0
    TRIMMED = 1
    SUMMARY = 2
    GIST = 3
    CUES = 4
    TOMBSTONE = 5


_SHARES = {Level.FULL: 1.0, Level.TRIMMED: 0.75, Level.SUMMARY: 0.5, Level.GIST: 0.25}
_CUES_SHARE = 0.1


def size(record: Record) -> int:
    """In tokens, an episode's steps included."""
    steps = record.steps if isinstance(record, Episode) else ()
    return count_tokens(record.search_text) + sum(map(_step_size, steps))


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
    for place in sorted(range(len(parts)), key=lambda place: -substance(parts[place])):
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


def _step_size(step: Step) -> int:
    arguments = msgspec.json.encode(step.arguments).decode() if step.arguments else ""
    return count_tokens(f"{step.action} {arguments} {step.observation or ''}")


# What a text's wording says about whether it will be needed again. Each sign is from 0 to 1.
#
# Length, details and questions are read in any language; the other signs know English only, and are
# 0 elsewhere.

# Signs saturate long before this, so a long document costs no more than a long message.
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


class Signs(NamedTuple):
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


def read_signs(text: str) -> Signs:
    text = text[:_READ_CHARS]
    stated = " ".join(sentence for sentence in sentences(text) if not asks(sentence))
    said = words(stated)
    own, other = sum(w in _OWN for w in said), sum(w in _OTHER for w in said)
    numbers = sum(w in NUMBER_WORDS or any(c.isdigit() for c in w) for w in said)
    # Any long text has some dates and names by chance, so past a turn's length density counts.
    scale = _TURN_WORDS / max(len(said), _TURN_WORDS)
    return Signs(
        length=saturated(len(terms(stated)) * scale, half=10),
        details=saturated((len(find_names(stated)) + numbers) * scale, half=1),
        dated=saturated(sum(w in _TIME for w in said) * scale, half=0.5),
        personal=own * scale / ((own + other) * scale + 1),
        past=saturated(sum(map(_is_past, said)) * scale, half=1),
        telling=_told_share(text),
    )


def substance(sentence: str) -> float:
    """How much one sentence is worth beside the others of its text."""
    return sum(read_signs(sentence)) / len(Signs._fields)


def asks(text: str) -> bool:
    return text.rstrip().endswith(("?", "？"))


def saturated(count: float, half: float) -> float:
    """Rises from 0 towards 1, and is 0.5 at `half`."""
    return count / (count + half)


def _is_past(word: str) -> bool:
    return word in _PAST or (len(word) > 4 and word.endswith("ed") and not word.endswith("eed"))


def _told_share(text: str) -> float:
    told = (s for s in sentences(text) if not asks(s) and _COURTESY.isdisjoint(words(s)))
    return sum(map(len, told)) / max(len(text), 1)
