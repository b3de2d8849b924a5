"""The default embedder: all-MiniLM-L6-v2, quantised to int8 and run by ONNX Runtime."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wellworn.base import forks
from wellworn.errors import ModelError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# Pinned, because stored vectors can only be compared with those of the same weights.
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "onnx/model_quantized.onnx"
FOLDER_VARIABLE = "WELLWORN_MODEL_DIR"

WIDTH = 384
MAX_TOKENS = 256
MAX_CHARACTERS = 16 * MAX_TOKENS
MAX_THREADS = 8
# Its usual cosine for unrelated texts. Thresholds everywhere were fitted on its scale.
BASELINE = 0.05


class MiniLM:
    """A 23 MB English sentence encoder, loaded on first use.

    Args:
        folder: Holds `tokenizer.json` and `onnx/model_quantized.onnx`. By default it is
            `$WELLWORN_MODEL_DIR`. Without one, they are downloaded once to the Hugging Face cache.

    Raises:
        ModelError: On first use, if the model cannot be read or downloaded.
    """

    name = "all-MiniLM-L6-v2-int8"

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._folder = folder or os.environ.get(FOLDER_VARIABLE)
        self._encoder: _Encoder | None = None
        self._loading = forks.Lock()

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector for each text."""
        import numpy as np

        encoder = self._load()
        # One text a run: a quantised model's output depends on what else shares its batch.
        if len(texts) > 1 and (threads := min(len(texts), os.cpu_count() or 1, MAX_THREADS)) > 1:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(threads, thread_name_prefix="wellworn-embed") as pool:
                vectors = list(pool.map(encoder.encode, texts))
        else:
            vectors = [encoder.encode(text) for text in texts]
        return np.array(vectors, dtype=np.float32).reshape(len(texts), WIDTH)

    def _load(self) -> _Encoder:
        with self._loading:
            if self._encoder is None:
                folder = Path(self._folder).expanduser() if self._folder else _fetch()
                with forks.no_fork:
                    self._encoder = _Encoder(folder)
            return self._encoder


class _Encoder:
    """The loaded tokenizer and network."""

    def __init__(self, folder: Path) -> None:
        if not _holds_model(folder):
            raise ModelError(
                f"{folder} does not hold the embedding model. "
                f"Copy {TOKENIZER_FILE} and {WEIGHTS_FILE} from {REPOSITORY} into it."
            )
        try:
            self._tokenize = _load_tokenizer(folder / TOKENIZER_FILE)
            self._network = _load_network(folder / WEIGHTS_FILE)
        except Exception as error:  # Both libraries raise direct subclasses of Exception.
            raise ModelError(
                f"The embedding model in {folder} cannot be loaded: {error}. "
                "Delete the folder and download the model again."
            ) from error

    def count_tokens(self, text: str) -> int:
        with forks.no_fork:
            return len(self._tokenize(text))

    def encode(self, text: str) -> NDArray[np.float32]:
        import numpy as np

        with forks.no_fork:  # Both libraries take locks of their own.
            ids = np.array([self._tokenize(text[:MAX_CHARACTERS])], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        with forks.no_fork:
            pooled: NDArray[np.float32] = self._network.run(None, inputs)[0][0].sum(axis=0)
        pooled /= np.linalg.norm(pooled)
        return pooled


def unrelated_texts() -> list[str]:
    """Short texts on different subjects, by which another embedder is compared with this one.

    Never edit them: the stored vectors of a `sentence-transformers` model depend on them.
    """
    return Path(__file__).with_name("unrelated.txt").read_text("utf-8").splitlines()


def is_word(model: MiniLM, word: str) -> bool:
    """Whether the model's vocabulary has the whole word, and not only its pieces."""
    encoder = model._load()
    return encoder.count_tokens(word) == encoder.count_tokens("a")


def _load_tokenizer(path: Path) -> Callable[[str], Sequence[int]]:
    """Text to token ids, without the file's own padding and cut at 128 tokens."""
    import tokenizers

    library: Any = tokenizers  # Versions 0.x and 1.x have different interfaces.
    tokenizer = library.Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):
        tokenizer.padding = None
        tokenizer.truncation = library.Truncation(max_length=MAX_TOKENS)
        tokenizer = tokenizer.compile()
    else:
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
    return lambda text: tokenizer.encode(text).ids


def _load_network(path: Path) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read on import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # With no threads of its own, a forked child's copy of the session works as it is.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 3  # Errors only.
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def _holds_model(folder: Path) -> bool:
    return (folder / TOKENIZER_FILE).is_file() and (folder / WEIGHTS_FILE).is_file()


def _fetch() -> Path:
    """The model's folder in the Hugging Face cache, downloaded if it is not there."""
    folder = _hub_cache() / f"models--{REPOSITORY.replace('/', '--')}" / "snapshots" / REVISION
    return folder if _holds_model(folder) else _download()


def _hub_cache() -> Path:
    """Where `huggingface_hub` keeps models. Importing it to ask would slow every start."""
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    home = os.environ.get("HF_HOME") or Path(caches, "huggingface")
    return Path(os.environ.get("HF_HUB_CACHE") or Path(home, "hub")).expanduser()


def _download() -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # Read on import.
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(REPOSITORY, WEIGHTS_FILE, revision=REVISION)
        return Path(hf_hub_download(REPOSITORY, TOKENIZER_FILE, revision=REVISION)).parent
    except Exception as error:  # Its errors follow whichever HTTP client that version uses.
        raise ModelError(
            f"The embedding model {REPOSITORY} cannot be downloaded: {error}. Check the network, "
            f"set {FOLDER_VARIABLE} to a folder that holds it, or use no embedder."
        ) from error
