"""An embedder that keeps its vectors on disk, so that a benchmark embeds each text only once."""

import hashlib
import re
import sqlite3
import threading
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from wellworn.local import choose_embedder


def cache_folder() -> Path:
    folder = user_cache_path("wellworn") / "benchmarks"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


class CachedEmbedder:
    """Gives the same vectors as `embedder` (MiniLM by default). Never use it to measure speed."""

    def __init__(self, embedder=None):
        self._embedder = choose_embedder(embedder or "minilm", ExitStack())
        self.name = self._embedder.name
        self._lock = threading.Lock()
        path = cache_folder() / f"{re.sub('[/:]', '-', self.name)}.vectors.db"
        self._db = sqlite3.connect(path, timeout=120, check_same_thread=False)
        self._db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB NOT NULL)"
        )

    def embed(self, texts):
        return self._cached(self._embedder.embed, texts, "")

    def embed_queries(self, texts):
        embed = getattr(self._embedder, "embed_queries", None)
        return self._cached(embed, texts, "\0query ") if embed else self.embed(texts)

    def _cached(self, embed, texts, mark):
        vectors = {text: self._stored(mark + text) for text in texts}
        if missing := [text for text, vector in vectors.items() if vector is None]:
            fresh = np.asarray(embed(missing), dtype=np.float32)
            rows = {text: vector.tobytes() for text, vector in zip(missing, fresh, strict=True)}
            self._store({mark + text: vector for text, vector in rows.items()})
            vectors |= rows
        return np.array([np.frombuffer(vectors[text], np.float32) for text in texts])

    def _stored(self, text):
        with self._lock:
            query = "SELECT vector FROM vectors WHERE digest = ?"
            row = self._db.execute(query, (_digest(text),)).fetchone()
        return row and row[0]

    def _store(self, rows):
        with self._lock, self._db:
            self._db.executemany(
                "INSERT OR IGNORE INTO vectors VALUES (?, ?)",
                [(_digest(text), vector) for text, vector in rows.items()],
            )


def _digest(text):
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()
