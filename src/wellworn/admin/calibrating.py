"""`calibrate`: the settings for sleep that suit an embedder."""

from contextlib import closing

from wellworn.core.scope import Scope
from wellworn.opening import AUTO, EmbedderChoice, Runtime
from wellworn.sleep import calibration


def calibrate(*, embedder: EmbedderChoice = AUTO) -> calibration.Calibration:
    """Measure which of sleep's similarity thresholds suit an embedder. It touches no store.

    Args:
        embedder: As for `Memory`.

    Returns:
        The measurements. To use them, call `memory.configure(**result.settings())`.

    Raises:
        InvalidInput: The embedder is not known.
        ModelError: The embedder failed.
    """
    with closing(Runtime(":memory:", "none", embedder, None, None)) as scratch:
        return calibration.calibrate(Scope(scratch.engine, "default"))
