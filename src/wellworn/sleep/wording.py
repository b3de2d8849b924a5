"""What a text's wording says about whether it will be needed again. Each sign is from 0 to 1.

Length, details and questions are read in any language; the other signs know English only, and
are 0 elsewhere.
"""

from typing import NamedTuple

from wellworn.text.calendar import MONTHS, NUMBER_WORDS, SEASONS, WEEKDAYS
from wellworn.text.english import word_set
from wellworn.text.entities import find_names
from wellworn.text.sentences import sentences
from wellworn.text.terms import terms, words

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
