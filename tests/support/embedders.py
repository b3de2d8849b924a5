"""Small embedders, for the tests that are about which embedder a store has."""

import zlib

import numpy as np


class Hashing:
    """A bag of words. It counts the texts that it is given, and can be made to fail."""

    def __init__(self, name="hashing", width=64, fails_after=None):
        self.name, self.width, self.fails_after = name, width, fails_after
        self.texts = []

    def embed(self, texts):
        if self.fails_after is not None and len(self.texts) >= self.fails_after:
            raise ConnectionError("the embedder went away")
        self.texts += texts
        rows = np.full((len(texts), self.width), 0.01)
        for row, text in zip(rows, texts, strict=True):
            for word in text.lower().split():
                row[zlib.crc32(word.strip(".,?").encode()) % self.width] += 1
        return rows


class Blind:
    """Gives every text the same vector."""

    name = "blind"

    def embed(self, texts):
        return np.ones((len(texts), 8))
