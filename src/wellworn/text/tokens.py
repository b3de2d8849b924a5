"""Estimate a text's length in tokens without a tokenizer, erring on the high side.

Tokenizers spend one token on a familiar word and many on an unfamiliar one, so each word is
priced by its length, its script and how unlike English its letters are.
"""

import math
import re
from functools import lru_cache

_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[!-/:-@\[-`{-~]+|.", re.DOTALL)
_UNLIKE_ENGLISH = re.compile(r"(?=[^aeiouy]{4}|[jqxz]|aa|ii|uu|k[aoukt]|[aiou]$)")
_LONGEST_CACHED_WORD = 40


def count_tokens(text: str) -> int:
    """An estimate that is seldom below what current models' tokenizers count."""
    words = text.split()
    if max(map(len, words), default=0) <= _LONGEST_CACHED_WORD:
        cost = sum(map(_cached_word_cost, words))
    else:
        cost = sum(map(_word_cost, words))
    # A single space joins the next word's token. Other white space is paid for.
    spacing = text.count("\n") + text.count("\t") + text.count("  ") / 2
    return math.ceil(cost + spacing)


def _word_cost(word: str) -> float:
    return sum(map(_piece_cost, _PIECE.findall(word)))


_cached_word_cost = lru_cache(maxsize=1 << 15)(_word_cost)


def _piece_cost(piece: str) -> float:
    size = len(piece)
    if not piece.isascii():
        return 0.6 * len(piece.encode(errors="replace"))
    if piece.isdigit():
        return 0.5 + size * 0.5
    if not piece.isalpha():
        return 0.4 + size * 0.6
    if piece.isupper():
        return 0.5 + size * 0.5
    return 1 + max(0, size - 6) * 0.2 + 0.5 * len(_UNLIKE_ENGLISH.findall(piece))
