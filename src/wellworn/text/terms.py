"""The terms by which a text is indexed and searched, in any script, and its length in tokens.

Words are folded and stemmed. A compound such as `INV-204` or `C++` gives its parts and also itself,
so that a literal match outranks a scattered one. Scripts without spaces give pairs of characters.
"""

import math
import re
import unicodedata
import zlib
from bisect import bisect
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


def terms_per_word(text: str) -> int:
    """About how many terms a word gives: more in a script that is indexed by its characters."""
    return 4 if not text.isascii() and re.search(f"[{_UNSPACED}]{{4}}", text) else 1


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


# Estimate a text's length in tokens without a tokenizer, erring on the high side.
#
# Tokenizers spend one token on a familiar word and many on an unfamiliar one, so each word is
# priced by its length, its script and how unlike English its letters are.

_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[!-/:-@\[-`{-~]+|.", re.DOTALL)
_UNLIKE_ENGLISH = re.compile(
    r"(?=[^aeiouy]{4}|[jz]|q[^u]|x[^acehipt]|aa|ii|uu|k[abdkmortu]|[^aeiouy]v[^aeio]"
    r"|sch[^eo]|[ei]ch[^i]|ei[nlt]|ung|[aiou]$)"
)
_CACHED_WORDS, _LONGEST_CACHED_WORD = 1 << 15, 40
_MARGIN = 1.025

# Tokens a character, from each code point up to the next one listed.
_SCRIPT_COSTS = {
    0x0000: 2.0,  # accented Latin letters, which also split the word that they are in
    0x0370: 1.3,  # Greek
    0x0400: 0.7,  # Cyrillic
    0x0530: 2.0,  # Armenian
    0x0590: 1.5,  # Hebrew
    0x0600: 1.2,  # Arabic
    0x0700: 1.9,  # the scripts of South Asia
    0x0E00: 1.3,  # Thai
    0x0E80: 3.0,
    0x1E00: 1.0,  # Vietnamese letters, dashes and quotation marks
    0x2070: 2.5,  # symbols
    0x3000: 1.2,  # CJK punctuation and kana
    0x3100: 3.0,
    0x4E00: 1.9,  # Han
    0xA000: 3.0,
    0xAC00: 1.7,  # Hangul
    0xD7B0: 3.0,
    0xFF00: 1.5,  # full-width forms
    0x10000: 3.3,  # emoji
    0x20000: 4.0,
}
_SCRIPT_STARTS = list(_SCRIPT_COSTS)


def count_tokens(text: str) -> int:
    """An estimate that is seldom below what current models' tokenizers count."""
    cost = sum(map(_word_costs.__getitem__, text.split()))
    # A single space joins the next word's token. Other white space is paid for.
    spacing = text.count("\n") + text.count("\t") + text.count("  ") / 4
    return math.ceil((cost + spacing) * _MARGIN)


class _WordCosts(dict[str, float]):
    """Twice as fast as `lru_cache`, which matters at a lookup for each word of each context."""

    def __missing__(self, word: str) -> float:
        cost = sum(map(_piece_cost, _PIECE.findall(word)))
        if len(word) <= _LONGEST_CACHED_WORD:
            if len(self) >= _CACHED_WORDS:
                self.clear()
            self[word] = cost
        return cost


_word_costs = _WordCosts()


def _piece_cost(piece: str) -> float:
    size = len(piece)
    if not piece.isascii():
        return _SCRIPT_COSTS[_SCRIPT_STARTS[bisect(_SCRIPT_STARTS, ord(piece)) - 1]]
    if piece.isdigit():
        return 0.5 + 0.6 * size
    if not piece.isalpha():
        return 0.4 + 0.45 * size
    if piece.isupper():
        return 0.6 + 0.45 * size
    if size <= 3:
        return 1.0
    length = 0.1 * max(0, size - 7) + 0.3 * max(0, size - 12)
    capital = 0.1 * (size - 3) if piece[0].isupper() else 0
    return 1 + length + capital + 0.8 * len(_UNLIKE_ENGLISH.findall(piece))
