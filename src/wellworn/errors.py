"""Every error that Wellworn raises. A message names the cause and the way out."""


class WellwornError(Exception):
    """The root of Wellworn's errors."""


class InvalidInput(WellwornError, ValueError):
    """An argument, setting or file is malformed, or past a stated limit."""


class NotFound(WellwornError, LookupError):
    """No such record or context in this scope."""


class StoreError(WellwornError):
    """The database cannot be opened, read or written."""


class StoreBusy(StoreError):
    """The database is locked or unreachable for now. The call can be repeated."""


class EmbedderMismatch(WellwornError):
    """The store's vectors were made by another embedder."""


class ModelError(WellwornError):
    """An embedder or a language model failed, or its reply was unusable."""
