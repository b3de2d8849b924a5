"""Gists of promoted records: written by the language model if there is one, else extracted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

from wellworn.base.batching import batches
from wellworn.core.consult import consult
from wellworn.core.labels import clean_text
from wellworn.core.scope import Scope
from wellworn.errors import ModelError
from wellworn.records import Record
from wellworn.results import Change
from wellworn.sleep.fidelity import extract
from wellworn.text.entities import find_names
from wellworn.text.terms import fold, terms

_GIST_SHARE = 0.25
_TEXTS_IN_A_CALL = 8
# A shorter text is its own gist, and a longer one is extracted from before the model sees it.
_MIN_CHARS, _MAX_CHARS = 120, 3_000
_NUMBER = re.compile(r"\d+")


@dataclass
class _Gist:
    number: int
    gist: str


@dataclass
class _Reply:
    gists: Annotated[list[_Gist], Meta(max_length=_TEXTS_IN_A_CALL)]


@dataclass
class GistWriter:
    """After one failure it leaves the model alone for the rest of the sleep."""

    scope: Scope
    uses_model: bool
    failures: list[Change] = field(default_factory=list)

    def write(self, promoted: Sequence[Record]) -> dict[str, str]:
        """By id. A record that cannot be made shorter has none."""
        lengthy = [record for record in promoted if len(record.text) >= _MIN_CHARS]
        gists = {}
        for batch in batches(lengthy, _TEXTS_IN_A_CALL):
            written = self._ask(batch) if self.uses_model and not self.failures else {}
            for number, record in enumerate(batch, start=1):
                gist = written.get(number, "")
                if not _is_faithful(gist, record.text):
                    gist = extract(record.text, _GIST_SHARE)
                if len(gist) < len(record.text):
                    gists[record.id] = gist
        return gists

    def _ask(self, batch: Sequence[Record]) -> dict[int, str]:
        texts = [_for_the_model(record.text) for record in batch]
        try:
            reply = consult(self.scope, "gist", _Reply, texts=texts)
        except ModelError as error:
            self.failures.append(Change("failed", None, f"gists were extracted instead: {error}"))
            return {}
        return {item.number: clean_text(item.gist, "A gist").strip() for item in reply.gists}


def _for_the_model(text: str) -> str:
    return text if len(text) <= _MAX_CHARS else extract(text, _MAX_CHARS / len(text))[:_MAX_CHARS]


def _is_faithful(gist: str, text: str) -> bool:
    """It is shorter, invents no name or number, and takes most of its terms from the text."""
    used, source = set(terms(gist)), fold(text)
    return (
        len(gist) < len(text)
        and set(_NUMBER.findall(gist)) <= set(_NUMBER.findall(text))
        and all(fold(name) in source for name in find_names(gist))
        and 2 * len(used.intersection(terms(text))) > len(used)
    )
