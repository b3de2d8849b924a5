"""The two plain rankings that recall is compared with. Each ranks whole turns."""

import math
import re
from collections import Counter

import numpy as np
import Stemmer

_STEMMER = Stemmer.Stemmer("english")


def _text(turn):
    return f"{turn.speaker}: {turn.text}" if turn.speaker else turn.text


def _stems(text):
    return _STEMMER.stemWords(re.findall(r"\w+", text.lower()))


class Bm25:
    def __init__(self, turns, k1=1.2, b=0.75):
        self._counts = [Counter(_stems(_text(turn))) for turn in turns]
        lengths = np.array([counts.total() for counts in self._counts])
        self._damping = k1 * (1 - b + b * lengths / lengths.mean())

    def scores(self, query):
        scores = np.zeros(len(self._counts))
        for stem in set(_stems(query)):
            counts = np.array([counts[stem] for counts in self._counts])
            holders = np.count_nonzero(counts)
            rarity = math.log(1 + (len(counts) - holders + 0.5) / (holders + 0.5))
            scores += rarity * counts / (counts + self._damping)
        return scores


class Cosine:
    def __init__(self, turns, embedder):
        self._embedder = embedder
        self._vectors = embedder.embed([_text(turn) for turn in turns])

    def scores(self, query):
        return self._vectors @ self._embedder.embed([query])[0]
