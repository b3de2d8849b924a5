"""A language model that keeps its replies on disk, so that a stopped run resumes where it was."""

import hashlib
import json
import sqlite3
from contextlib import closing
from dataclasses import asdict

from benchmarks.support.embeddings import cache_folder
from wellworn.models.protocols import Completion
from wellworn.models.providers import resolve_llm


class CachedModel:
    """Asks the model that `spec` names once for each prompt. Never use it to measure speed."""

    def __init__(self, spec):
        self._spec = spec
        self._model = resolve_llm(spec)
        self._run("CREATE TABLE IF NOT EXISTS replies (digest BLOB PRIMARY KEY, reply TEXT)")

    def complete(self, prompt):
        asked = json.dumps([self._spec, asdict(prompt) | {"timeout": None}], sort_keys=True)
        digest = hashlib.blake2b(asked.encode(), digest_size=16).digest()
        if row := self._run("SELECT reply FROM replies WHERE digest = ?", digest):
            return Completion(**json.loads(row[0]))
        reply = self._model.complete(prompt)
        self._run("INSERT OR IGNORE INTO replies VALUES (?, ?)", digest, json.dumps(asdict(reply)))
        return reply

    def _run(self, query, *values):
        with closing(sqlite3.connect(cache_folder() / "replies.db", timeout=120)) as db, db:
            return db.execute(query, values).fetchone()
