"""Every error that Wellworn raises. A message names the cause and the way out."""

from collections.abc import Iterator
from contextlib import contextmanager


class WellwornError(Exception):
    """The root of Wellworn's errors."""


class InvalidInput(WellwornError, ValueError):
    """An argument, setting or file is malformed, or past a stated limit."""


class NotFound(WellwornError, LookupError):
    """No such record or context in this scope."""


class Conflict(WellwornError):
    """What the caller had read has changed since. Nothing was done."""


class StoreError(WellwornError):
    """The database cannot be opened, read or written."""


class StoreBusy(StoreError):
    """The database is locked or unreachable for now. The call can be repeated."""


class EmbedderMismatch(WellwornError):
    """The store's vectors were made by another embedder."""


class ModelError(WellwornError):
    """An embedder or a language model failed, or its reply was unusable."""


class MissingExtra(WellwornError, ModuleNotFoundError):
    """A part of Wellworn was imported without the packages of its extra."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Goes around the imports that an extra provides. The outermost one names the extra."""
    try:
        yield
    except ImportError as error:
        cause = error.__cause__ if isinstance(error, MissingExtra) else error
        raise MissingExtra(
            f"{cause}. Install the `{extra}` extra: pip install 'wellworn[{extra}]'",
            name=error.name,
        ) from cause
