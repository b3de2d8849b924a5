"""A scope, bound once. Every feature function takes one, and can reach no other."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from wellworn.engine.engine import Engine
from wellworn.engine.writer import Commit, PassageMaker, Writer
from wellworn.errors import ModelError, StoreError
from wellworn.models.endpoints import default_context
from wellworn.models.protocols import (
    Completion,
    LanguageModel,
    Prompt,
    PromptTooLong,
    UnusableReply,
)
from wellworn.records import Record
from wellworn.settings import Settings
from wellworn.store import handle, passages, scopes
from wellworn.store.outcomes import ServedLog
from wellworn.store.transaction import Transaction
from wellworn.text import secrets
from wellworn.text.terms import count_tokens

_SMALL_BATCH = 4  # passages

_REPLY_SHARE = 0.25
# For the role marks and the preamble that a server's chat template adds.
_CHAT_TEMPLATE_TOKENS = 100

T = TypeVar("T")


@dataclass(frozen=True)
class Scope:
    """An engine, a scope's name, and the shared scopes that it may read."""

    engine: Engine
    name: str
    shared: tuple["Scope", ...] = ()
    owner: object = None
    """Closes the store when it is collected, so an iterator or an `Agent` keeps it open."""

    @classmethod
    def bind(cls, engine: Engine, name: str, shared: Iterable[str], owner: object) -> "Scope":
        others = tuple(cls(engine, other) for other in shared if other != name)
        return cls(engine, name, others, owner)

    @property
    def readable(self) -> tuple["Scope", ...]:
        """This scope, then those that it shares."""
        return (self, *self.shared)

    @property
    def llm(self) -> LanguageModel | None:
        return self.engine.llm

    @property
    def settings(self) -> Settings:
        """The scope's stored settings over the process's own. It reads the store."""
        with self.engine.store.read(self.name) as tx:
            return self.settings_in(tx)

    def settings_in(self, tx: Transaction) -> Settings:
        return self.engine.settings_with(tx.settings)

    @property
    def served(self) -> ServedLog:
        return ServedLog(self.engine.store.database, self.name)

    def now(self) -> datetime:
        return self.engine.now()

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32] | None:
        return self.engine.space.embed(texts)

    def vectors(self, seqs: Collection[int]) -> dict[int, NDArray[np.float32]]:
        """The unit vector of each record's first passage. Records without one are left out."""
        with self.read() as tx:
            packed = passages.opening_vectors(tx, seqs)
        vectors = {seq: np.frombuffer(v, np.int8).astype(np.float32) for seq, v in packed.items()}
        return {seq: v / np.linalg.norm(v) for seq, v in vectors.items() if v.any()}

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """A snapshot of this scope, which never waits on a writer."""
        with self.engine.store.read(self.name) as tx:
            self.engine.space.check(tx.embedder)
            yield tx

    @contextmanager
    def write(self, prepare: Iterable[Record] = (), reach: Iterable[str] = ()) -> Iterator[Writer]:
        """One transaction. The records in `prepare` are embedded before the lock is taken.

        It may go `into` the shared scopes, and those that this scope went into before. Name any
        others in `reach`, or two writes can deadlock.
        """
        maker, batch = PassageMaker(self.engine.space), list(prepare)
        is_large = len(maker.unembedded(batch)) > _SMALL_BATCH
        with handle.embedding_turn(self.engine.store, self.name) if is_large else nullcontext():
            maker.prepare(batch)
        others = {*reach, *(other.name for other in self.shared)}
        while True:
            with handle.writing(self.engine.store, self.name, others) as held:
                is_first = maker.has_passages and held.own.embedder is None
                is_first = is_first and self.engine.space.can_claim
                if is_first and held.own.connection.dialect == "postgresql":
                    # Committed by itself, or every other scope would wait for this whole write.
                    self.engine.space.claim(held.own)
                    continue
                commit = Commit(self.engine, held, maker)
                yield commit.writer(self.name)
                commit.finish()
                break
        commit.announce()


def consult(
    scope: "Scope", template: str, shape: type[T], *, temperature: float = 0.0, **variables: Any
) -> T:
    """Fill `models/prompts/<template>.jinja`, ask the model, and read the reply as `shape`.

    `shape` is a dataclass of strings, numbers, booleans, `Literal`s, lists and other dataclasses.
    A list's malformed and surplus items are left out. Nothing is cut from the prompt here: size it
    with `most_that_fit`, or get `PromptTooLong`. Raises `UnusableReply` if the reply does not fit
    `shape`, and its parent `ModelError` if the call fails. Never call this inside a write.
    """
    model, settings = required_model(scope), scope.settings
    prompt = _prompt(template, shape, variables)
    context, size = context_size(scope), _size(prompt)
    if size > _prompt_room(context, settings):
        raise PromptTooLong(
            f"The {template} prompt takes about {size} tokens, which leaves a context of {context} "
            "too little for the reply. Raise the llm_context setting if the model has more room."
        )
    prompt = replace(
        prompt,
        max_tokens=min(settings.llm_max_tokens, context - size),
        temperature=temperature,
        timeout=settings.llm_timeout.total_seconds(),
    )
    spent: Counter[str] = Counter()
    try:
        completion = _complete(model, prompt, spent)
        is_cramped = completion.truncated and prompt.max_tokens < settings.llm_max_tokens
        if is_cramped and settings.llm_context is None:
            # The context's size was only a guess, and a model that reasons may need more.
            prompt = replace(prompt, max_tokens=settings.llm_max_tokens)
            completion = _complete(model, prompt, spent)
        return _parse_completion(completion, prompt, shape, settings)
    except ModelError as error:
        spent["unusable_replies" if isinstance(error, UnusableReply) else "failed_calls"] = 1
        raise
    finally:
        # A store that is read-only or busy must not cost the caller a reply that was paid for.
        with suppress(StoreError), scope.write() as w:
            scopes.add_model_usage(w.tx, spent)


def most_that_fit(
    scope: "Scope",
    template: str,
    shape: type,
    most: int,
    variables: Callable[[int], Mapping[str, Any]],
) -> int:
    """The largest `n` up to `most` for which `consult` takes `variables(n)`; 0 if there is none.

    `n` counts whatever the prompt grows with: items, most useful first, or one text's characters.

        n = most_that_fit(scope, "gist", Reply, len(texts), lambda n: {"texts": texts[:n]})
    """
    room = _prompt_room(context_size(scope), scope.settings)

    def overflows(n: int) -> bool:
        return _size(_prompt(template, shape, variables(n))) > room

    if not most or not overflows(most):
        return most
    return bisect_left(range(1, most), True, key=overflows)


def room_left(scope: "Scope", template: str, shape: type, **variables: Any) -> int:
    """How many more tokens this prompt may take."""
    room = _prompt_room(context_size(scope), scope.settings)
    return room - _size(_prompt(template, shape, variables))


def context_size(scope: "Scope") -> int:
    """The tokens that a prompt and its reply may take together."""
    return scope.settings.llm_context or default_context(scope.llm)


def required_model(scope: "Scope") -> LanguageModel:
    if scope.llm is None:
        raise ModelError(
            "This needs a language model. Set WELLWORN_LLM, llm= or --llm, such as openai:MODEL."
        )
    return scope.llm


def _prompt_room(context: int, settings: Settings) -> int:
    return context - min(settings.llm_max_tokens, int(_REPLY_SHARE * context))


def _size(prompt: Prompt) -> int:
    return count_tokens(prompt.system) + count_tokens(prompt.user) + _CHAT_TEMPLATE_TOKENS


def _prompt(template: str, shape: type, variables: Mapping[str, Any]) -> Prompt:
    from wellworn.models.prompting import render, reply_schema  # Jinja is slow to import.

    system, user = render(template, variables)
    schema = reply_schema(shape, title=template)
    spelled_out = msgspec.json.encode(schema).decode()
    return Prompt(
        system=f"{system}\n\nReply with one JSON object that fits this schema:\n{spelled_out}",
        user=user,
        schema=schema,
    )


def _complete(model: LanguageModel, prompt: Prompt, spent: Counter[str]) -> Completion:
    spent["calls"] += 1
    try:
        completion = model.complete(prompt)
    except UnusableReply:
        raise
    except Exception as error:  # The model may be the user's own code, which can raise anything.
        reason = str(error) if isinstance(error, ModelError) else f"The model raised {error!r}"
        raise ModelError(secrets.mask_error(reason, prompt.user)) from error
    if not isinstance(completion, Completion):
        raise ModelError(f"complete() must return a Completion, not a {type(completion).__name__}.")
    spent.update(input_tokens=completion.input_tokens, output_tokens=completion.output_tokens)
    return completion


def _parse_completion(
    completion: Completion, prompt: Prompt, shape: type[T], settings: Settings
) -> T:
    from wellworn.models.prompting import parse_reply

    if completion.truncated:
        limit = "llm_context" if prompt.max_tokens < settings.llm_max_tokens else "llm_max_tokens"
        raise UnusableReply(
            f"The model's reply was cut off at {prompt.max_tokens} tokens. "
            f"Raise the {limit} setting if the model reasons at length."
        )
    return parse_reply(completion.text, shape)
