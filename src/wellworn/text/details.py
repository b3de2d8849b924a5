"""Tell whether two similar texts agree in their details.

Embeddings barely notice a changed number, date, name or "not", so nothing is merged on similarity
alone. When in doubt the answer is "different": a kept duplicate costs less than a lost fact.
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from wellworn.text.english import MONTHS, NUMBER_WORDS, SEASONS, WEEKDAYS, word_set

_WORD = re.compile(
    r"(?:(?<!\w)-)?\d+(?:[.,:/-]\d+)*|[^\W\d]\w*(?:['./@]\w+)*[+#]*|[$€£¥₹%<>≤≥≠]|!="
)


NEGATIONS = word_set("""
    not no never none nobody nothing nowhere neither nor without cannot hardly non
    cant dont doesnt didnt wont isnt arent wasnt werent shouldnt couldnt wouldnt hasnt havent
    nicht kein keine keinen keiner keinem keines nie niemals ohne pas jamais aucun aucune
    nunca não nao senza niet geen nooit не нет ни без никогда
""")
# Each is also a name or another word: reason enough to keep two texts apart, not to deny a fact.
_POSSIBLE_NEGATIONS = NEGATIONS | word_set("mai sans sem sin")
ENDINGS = word_set("stopped quit")
"""They deny too, but "I quit smoking" is not "I never smoked"."""
_NEGATING_PREFIXES = ("un", "dis", "non", "in", "im", "ir", "il", "de")
_OPPOSITES = [
    tuple(map(word_set, pair.split("/")))
    for pair in (
        "on/off",
        "true/false",
        "before/after",
        "above over more/below under less fewer",
        "min minimum least/max maximum most",
        "enable enabled enables/disable disabled disables",
        "allow allowed allows/deny denied denies forbid forbidden forbids",
        "pass passed passes succeeded succeeds success/fail failed fails failure",
        "like likes love loves/hate hates",
    )
]
_TIME_WORDS = word_set("""
    yesterday today tonight tomorrow last next ago morning afternoon evening night noon midnight
    hourly daily weekly monthly quarterly yearly weekend weekday
""").union(MONTHS, WEEKDAYS, SEASONS)
_QUANTITY_WORDS = word_set("""
    hundred thousand million billion dozen half double once twice
    first second third fourth fifth sixth seventh eighth ninth tenth $ € £ ¥ ₹ % < > ≤ ≥ ≠ !=
""")
# Words that are capitalised only because they open a sentence, and that are never a unit.
_FUNCTION_WORDS = word_set("""
    i i'm i've i'll i'd we we're we've we'll you you're he she it it's they they're the a an this
    that that's these those there there's here my our your his her its their in on at to for of by
    with from as and but or so if when while because also then now just please remember note yes
    yeah ok okay oh well hi hey hello thanks thank is are was were do does did have has had can
    could should would must what where who why how which always usually every each all some
    actually btw fyi let's
""")


class _Details(NamedTuple):
    words: tuple[str, ...]  # folded, in order, with every negation spelled "not"
    names: frozenset[str]
    quantities: tuple[str, ...]
    times: tuple[str, ...]


def same_details(a: str, b: str) -> bool:
    """False if the texts differ in a number, a unit, a date, a name or a negation."""
    if a == b:
        return True
    first, second = _read(a), _read(b)
    if first.quantities != second.quantities or first.times != second.times:
        return False
    # Order matters: "Ana owes Bo" is not "Bo owes Ana", and a "not" belongs to someone.
    marked = first.names | second.names | ENDINGS | {"not"}
    if [w for w in first.words if w in marked] != [w for w in second.words if w in marked]:
        return False
    only_first, only_second = {*first.words} - {*second.words}, {*second.words} - {*first.words}
    return not (_opposes(only_first, only_second) or _opposes(only_second, only_first))


def are_opposites(one: str, other: str) -> bool:
    """Whether two words in lower case are opposites, as "before" and "after" are."""
    return _opposes({one}, {other}) or _opposes({other}, {one})


def _opposes(these: set[str], those: set[str]) -> bool:
    if any(prefix + word in those for word in these for prefix in _NEGATING_PREFIXES):
        return True
    return any(these & one and those & other for one, other in _OPPOSITES)


@lru_cache(maxsize=256)
def _read(text: str) -> _Details:
    written = _WORD.findall(unicodedata.normalize("NFKC", text).replace("’", "'"))
    words = tuple(map(_fold, written))
    names = (word for raw, word in zip(written, words, strict=True) if _is_name(raw, word))
    return _Details(
        words=words,
        names=frozenset(names),
        quantities=_quantities(words),
        times=tuple(word for word in words if word in _TIME_WORDS),
    )


def _fold(word: str) -> str:
    word = word.casefold().removesuffix("'s")
    if word in _POSSIBLE_NEGATIONS or word.endswith("n't"):
        return "not"
    if word in NUMBER_WORDS:
        return str(NUMBER_WORDS[word])
    return word[:-1] if word.endswith("s") and word[:-1] in _TIME_WORDS else word


def _is_name(written: str, word: str) -> bool:
    """Capitalised words, identifiers, and any word of a script that has no capitals to go by."""
    if word in _FUNCTION_WORDS or word in _TIME_WORDS or _is_quantity(word):
        return False
    return not (written.islower() and written.replace("'", "").isalpha())


def _is_quantity(word: str) -> bool:
    return word.lstrip("-")[:1].isdigit() or word in _QUANTITY_WORDS


def _quantities(words: tuple[str, ...]) -> tuple[str, ...]:
    """Each number with the word after it, which may be its unit."""
    found = []
    for word, following in zip(words, (*words[1:], ""), strict=False):
        if _is_quantity(word):
            unit = "" if following in _FUNCTION_WORDS else following
            found.append(f"{word} {unit.removesuffix('s') if len(unit) > 3 else unit}")
    return tuple(found)
