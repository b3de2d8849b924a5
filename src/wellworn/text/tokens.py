"""Estimate a text's length in tokens without a tokenizer, erring on the high side.

Tokenizers spend one token on a familiar word and many on an unfamiliar one, so each word is
priced by its length, its script and how unlike English its letters are.
"""

import math
import re
from bisect import bisect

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
