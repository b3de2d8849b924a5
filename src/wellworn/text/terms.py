"""The terms by which a text is indexed and searched, in any script.

Words are folded and stemmed. A compound such as `INV-204` or `C++` gives its parts and also itself,
so that a literal match outranks a scattered one. Scripts without spaces give pairs of characters.
"""

import re
import unicodedata
import zlib
from collections.abc import Iterator
from functools import lru_cache

import Stemmer

from wellworn.base import forks
from wellworn.text.english import STOP_WORDS

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
# Thai and Lao, Myanmar, Khmer, kana, and Hangul, whose particles are joined to its words.
_UNSPACED = _HAN + "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7af"
_INDIC_SIGNS = "\u0900-\u0963\u0966-\u0dff"  # Their vowels are marks, which `\w` leaves out.
_WORD = rf"(?:[^\W_{_UNSPACED}]|[{_INDIC_SIGNS}])+"
_SYMBOL = "[\u2600-\u27bf\U0001f300-\U0001faff]"

# Not compiled in advance: these ranges take 30 ms, which ASCII text never needs to spend.
_TOKEN = rf"[{_UNSPACED}]+|{_WORD}(?:[-_./:@'&]{_WORD}){{0,8}}(?:\+\+|#(?!\w))?|{_SYMBOL}"
_ASCII_WORD = "[a-z0-9]+"
_ASCII_TOKEN = rf"{_ASCII_WORD}(?:[-_./:@'&]{_ASCII_WORD}){{0,8}}(?:\+\+|#(?!\w))?"
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0652]")
_PLAIN_FORMS = str.maketrans("’ʼ‐‑đøłı", "''--doli")

# A stemmer cannot see that these are one word, and questions ("did she buy") use the other form.
_IRREGULAR = {
    form: forms[0]
    for forms in map(
        str.split,
        """
        become became, begin began begun, break broke broken, bring brought, build built,
        buy bought, catch caught, child children, choose chose chosen, come came, draw drew drawn,
        drink drank, drive drove driven, eat ate eaten, fall fell fallen, feel felt, fight fought,
        find found, fly flew flown, forget forgot forgotten, get got gotten, give gave given,
        go went gone, grow grew grown, hear heard, hold held, keep kept, know knew known, lead led,
        lend lent, lose lost, make made, man men, meet met, pay paid, ride rode ridden, run ran,
        say said, see saw seen, sell sold, send sent, sing sang sung, sleep slept,
        speak spoke spoken, spend spent, steal stole stolen, swim swam, take took taken,
        teach taught, tell told, think thought, throw threw thrown, wake woke, wear wore worn,
        win won, woman women, write wrote written
        """.split(","),  # noqa: SIM905
    )
    for form in forms[1:]
}

_OPENING_FILLER = re.compile(
    r"(?:(?:ok|okay|so|well|btw|fyi|note|remember|reminder|again|also|and|please|hey|hi"
    r"|by the way|as i said|just a reminder|don't forget)(?: that)? )+"
)
_ARTICLES = ("a", "an", "the")

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = forks.Lock()  # A stemmer has state.


def fold(text: str) -> str:
    """The text without case, accents or typographic variants."""
    if text.isascii():
        return text.lower()
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", plain).translate(_PLAIN_FORMS)


def words(text: str) -> list[str]:
    """The folded words and compounds, in order and unstemmed."""
    folded = fold(text)
    return re.findall(_ASCII_TOKEN if folded.isascii() else _TOKEN, folded)


def terms(text: str) -> list[str]:
    """The terms that carry meaning, in order and with repeats."""
    return [term for word in words(text) for term in _terms_of(word)]


def stop_words(text: str) -> list[str]:
    """What `terms` leaves out, each once. Only a query with nothing else searches for these."""
    return sorted(STOP_WORDS.intersection(words(text)))


def bare_wording(text: str) -> str:
    """The same for texts that differ only in case, punctuation, articles or an opening filler.

    Signs, accents and word order all stay, since any of them can change what is meant.
    """
    pieces = text.replace("’", "'").split()
    # "A" can be a name, as in "plan A", and "MB" is not "Mb".
    kept = (piece.strip('"“”').rstrip(".,;:!。！") for piece in pieces if piece not in _ARTICLES)
    bare = " ".join(
        piece if piece[1:] != piece[1:].lower() else piece.lower() for piece in kept if piece
    )
    filler = _OPENING_FILLER.match(bare)
    return bare[filler.end() if filler else 0 :].removeprefix("the ") or text


def hash_term(term: str) -> int:
    """A stable 32-bit stand-in, so that an index holds no words."""
    return zlib.crc32(term.encode(errors="replace"))


@lru_cache(maxsize=1 << 15)
def _terms_of(word: str) -> tuple[str, ...]:
    if not word.isascii() and re.match(f"[{_UNSPACED}]", word):
        return tuple(term for term in _grams(word) if term not in STOP_WORDS)
    if word in STOP_WORDS:
        return ()
    word = word.removesuffix("'s")
    parts = re.findall(_ASCII_WORD if word.isascii() else _WORD, word)
    stems = tuple(_stem(part) for part in parts if part not in STOP_WORDS)
    return stems if parts == [word] else (word, *stems)


def _grams(run: str) -> Iterator[str]:
    """Each pair of characters, and each ideograph, which can be a word by itself."""
    yield from (run[start : start + 2] for start in range(len(run) - 1))
    yield from [run] if len(run) == 1 else re.findall(f"[{_HAN}]", run)


def _stem(word: str) -> str:
    with _stemming:
        return str(_stemmer.stemWord(_IRREGULAR.get(word, word)))
