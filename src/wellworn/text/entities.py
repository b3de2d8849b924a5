"""Names in text, found by capitalisation: no model, and no dictionary beyond a stop list."""

import re
import unicodedata

MAX_NAME_LENGTH = 80

#: A capitalised word in Latin, Greek or Cyrillic script, such as Ana, O'Neil or Jean-Luc.
CAPITALISED = r"[A-ZÀ-ÖØ-ÞĀ-ɏΆ-ΩЀ-Я]\w{0,30}(?:(?:-|['’](?=[A-Z]))\w{1,30}){0,2}"

_RUN = re.compile(rf"(?<![\w'’/.-]){CAPITALISED}(?: {CAPITALISED}){{0,3}}(?!\w)")
# Any word may open a sentence with a capital, so there a name must behave like a subject.
_AS_SUBJECT = re.compile(
    r"['’]s\b| (?:is|was|has|had|can|cannot|does|did|will|won|said|told|went|got|and I"
    r"|isn|doesn|didn|just|also|never|always|[a-z]{2,12}(?:[^su\W]s|ed))\b"
)

COMMON_WORDS = frozenset(
    """
    a about absolutely actually after again ah all almost already also although always am an and
    another any anybody anyone anything anyway apparently are art as at awesome aw aww be because
    been before besides best both btw but by bye can change cheers come congrats cool could
    currently dad dear definitely did do does done during each either else enjoy even every
    everybody everyone everything exactly family feel few finally first food for friends from fyi
    get give glad go god going gonna good got great guess had haha happy has have he hello help her
    here hers hey hi him his hmm home honestly hope hopefully how however i if im in indeed instead
    is it its just keep last lately later let lets life like lol look looks lots love luckily made
    make many may maybe me might mine mom money more most much mum music must my nah nature neither
    never next nice no nobody none nope not note nothing now of oh ok okay on once one only oops or
    other others our ours people perhaps personally please plus probably ps really recently right
    sadly same see seems she should since so some somebody someone something sometimes soon sorry
    sounds still such super sure take tell thank thanks thankfully that the their them then there
    these they things this those though time to today together tomorrow tonight too totally true
    try two ugh um unfortunately until up us usually very wait was we well were what whatever when
    where which while who whoa why will wish with woah work would wow yay yeah yep yes yesterday yet
    you your yours yup
    monday tuesday wednesday thursday friday saturday sunday mondays tuesdays wednesdays thursdays
    fridays saturdays sundays january february march april june july august september october
    november december
    """.split()  # noqa: SIM905
)
_ALSO_WORDS = frozenset(
    """
    amber bill bob chase dawn drew faith frank grace grant iris ivy jack joy lily mark max miles
    nick pat ray rich rob rose ruby sue summer
    """.split()  # noqa: SIM905
)


def entity_key(name: str) -> str:
    """What every spelling of a name shares: "The Hague" and "the  hague" have one key."""
    folded = unicodedata.normalize("NFKC", name).casefold().replace("’", "'")
    return " ".join(folded.split()).removeprefix("the ")


def is_common(word: str) -> bool:
    """Whether a capital on this word, at the start of a sentence, says nothing."""
    word = word.casefold()
    return word in COMMON_WORDS or (len(word) > 6 and word.endswith(("ing", "ally", "tion")))


def is_also_a_word(name: str) -> bool:
    """Whether this name, in lower case, is an everyday word too, as Mark and Will are."""
    return name in _ALSO_WORDS or name in COMMON_WORDS


def find_names(text: str) -> list[str]:
    """The distinct names in the text, in order of appearance."""
    names = (_name(text, run) for run in _RUN.finditer(text))
    return list(dict.fromkeys(name for name in names if 1 < len(name) <= MAX_NAME_LENGTH))


def _name(text: str, run: re.Match[str]) -> str:
    words = run.group().split()
    if _opens_sentence(text, run.start()) and (
        is_common(words[0]) or (len(words) == 1 and not _AS_SUBJECT.match(text, run.end()))
    ):
        del words[0]
    return " ".join(word for word in words if word.casefold() not in COMMON_WORDS)


def _opens_sentence(text: str, position: int) -> bool:
    before = text[max(position - 4, 0) : position].rstrip(" \"'“‘(*_")
    return not before or before[-1] in ".!?:\n-–—•#>["
