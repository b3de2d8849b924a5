"""Any model that the `sentence-transformers` package can load, run on this machine's CPU."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wellworn.base import forks
from wellworn.errors import InvalidInput, ModelError, needs_extra
from wellworn.models import minilm

if TYPE_CHECKING:
    from numpy.typing import NDArray

PREFIX = "sentence-transformers:"

_BATCH = 16
_EXTRA = "sentence-transformers"
_DEFAULT_OWNER = "sentence-transformers/"
_HUB_NAME = re.compile(r"(?:\w[\w.-]*/)?\w[\w.-]*", re.ASCII)

# What goes before a query and before a passage, for families whose files do not say so.
_PREFIXES = {
    r"\be5-.*instruct": ("Instruct: Find the notes that answer the question\nQuery: ", ""),
    r"\be5-(?:small|base|large)": ("query: ", "passage: "),
    r"\bbge-\w+-en\b": ("Represent this sentence for searching relevant passages: ", ""),
    r"\bbge-\w+-zh\b": ("为这个句子生成表示以用于检索相关文章：", ""),
    r"\bnomic-embed-text": ("search_query: ", "search_document: "),
}

# The libraries read these on import. The last three keep them from fetching compiled kernels,
# from asking the hub to convert a model, and from starting threads that a fork would lose.
_ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "USE_HUB_KERNELS": "NO",
    "DISABLE_SAFETENSORS_CONVERSION": "1",
    "TOKENIZERS_PARALLELISM": "false",
}

# Loading takes seconds and hundreds of megabytes, so the stores of a process share each model.
_encoders: dict[str, _Encoder] = {}
_loading = forks.Lock()


class TransformerEmbedder:
    """The model that "sentence-transformers:MODEL" names, loaded on first use."""

    def __init__(self, spec: str) -> None:
        model = spec.removeprefix(PREFIX)
        if (folder := Path(os.path.expanduser(model))).is_absolute():  # noqa: PTH111
            if not folder.is_dir():
                raise InvalidInput(f"The embedder's folder {folder} does not exist.")
            self._source, model = str(folder), folder.name
        elif _HUB_NAME.fullmatch(model):
            self._source = model if "/" in model else _DEFAULT_OWNER + model
        else:
            raise InvalidInput(
                f"The embedder {spec!r:.80} names no model. After {PREFIX!r}, give a name on "
                "Hugging Face, such as intfloat/e5-small-v2, or a folder's absolute path."
            )
        self.name = PREFIX + model.removeprefix(_DEFAULT_OWNER)
        with needs_extra(_EXTRA):
            if find_spec("sentence_transformers") is None:  # Importing it takes seconds.
                raise ModuleNotFoundError("No module named 'sentence_transformers'")

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._load().encode(texts, "passage")

    def embed_queries(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._load().encode(texts, "query")

    def _load(self) -> _Encoder:
        with _loading:
            if self._source not in _encoders:
                _encoders[self._source] = _Encoder(_load_model(self._source), self.name)
            return _encoders[self._source]


def is_loading() -> bool:
    """Whether another thread is importing, downloading or loading a model."""
    if is_free := _loading.acquire(timeout=0.1):
        _loading.release()
    return not is_free


class _Encoder:
    """A loaded model, whose cosines are brought to the default embedder's scale.

    E5 gives any two texts 0.7 or more, because all its vectors share one large part. With that part
    cut to the size that it has in MiniLM's, the thresholds of facts, skills and sleep still apply.
    """

    def __init__(self, model: Any, name: str) -> None:
        self._model = model
        self._running = forks.Lock()  # A tokenizer has state.
        query, passage = _prefixes(model, name)
        self._prefixes = {"query": query, "passage": passage}
        samples = minilm.unrelated_texts()
        means = {prefix: self._run(samples, prefix).mean(axis=0) for prefix in {query, passage}}
        self._means = {role: means[prefix] for role, prefix in self._prefixes.items()}
        self._shared = _unit(self._means["passage"])
        forks.in_child(self, _Encoder._use_one_thread)

    def encode(self, texts: Sequence[str], role: str) -> NDArray[np.float32]:
        own = self._run(texts, self._prefixes[role]) - self._means[role]
        own = _unit(own - np.outer(own @ self._shared, self._shared))
        return math.sqrt(1 - minilm.BASELINE) * own + math.sqrt(minilm.BASELINE) * self._shared

    def _run(self, texts: Sequence[str], prefix: str) -> NDArray[np.float32]:
        rows = []
        for start in range(0, len(texts), _BATCH):  # Recalls and forks get a turn between batches.
            batch = [text[: minilm.MAX_CHARACTERS] for text in texts[start : start + _BATCH]]
            with self._running, forks.no_fork:
                rows.append(self._model.encode(batch, prompt=prefix, show_progress_bar=False))
        return _unit(np.concatenate(rows, dtype=np.float32))

    def _use_one_thread(self) -> None:
        """In a forked child, PyTorch would wait for ever for the parent's worker threads."""
        import torch

        torch.set_num_threads(1)


def _load_model(source: str) -> Any:
    os.environ.update(_ENVIRONMENT)
    with needs_extra(_EXTRA):
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging

    if not Path(source).is_absolute() and Path(source).exists():
        raise ModelError(
            f"{source} is both a model's name and a path from here. "
            "To use that folder, give its absolute path."
        )
    logging.disable_progress_bar()
    options: dict[str, Any] = {"device": "cpu", "trust_remote_code": False}
    model: Any = None
    # The copy on disk comes first: stored vectors can only be compared with the same weights'.
    with suppress(Exception), forks.no_fork:
        model = SentenceTransformer(source, local_files_only=True, **options)
    try:
        if model is None:
            model = SentenceTransformer(source, **options)
    except Exception as error:  # Its errors come from four libraries and an HTTP client.
        raise ModelError(
            f"The embedding model {source} cannot be loaded. Check its name and the network. A "
            f"model that needs its own code is refused. The cause: {' '.join(str(error).split())}"
        ) from error
    # Some stop at 128 tokens by default, which would leave out the end of a passage.
    config = getattr(model.transformers_model, "config", None)
    if getattr(config, "max_position_embeddings", 0) > minilm.MAX_TOKENS:
        model.max_seq_length = max(model.max_seq_length, minilm.MAX_TOKENS)
    return model.float()


def _prefixes(model: Any, name: str) -> tuple[str, str]:
    prompts = model.prompts
    own = prompts.get("query") or "", prompts.get("document") or prompts.get("passage") or ""
    known = (pair for family, pair in _PREFIXES.items() if re.search(family, name, re.IGNORECASE))
    return own if any(own) else next(known, own)


def _unit(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    unit: NDArray[np.float32] = rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-30)
    return unit
