"""`calibrate`: the settings for sleep that suit an embedder."""

from contextlib import closing

from wellworn.core.scope import Scope
from wellworn.opening import AUTO, EmbedderChoice, Runtime
from wellworn.sleep import calibration


def calibrate(*, embedder: EmbedderChoice = AUTO) -> calibration.Calibration:
    """Touches no store. To use the result, call `memory.configure(**result.settings())`."""
    with closing(Runtime(":memory:", "none", embedder, None, None)) as scratch:
        return calibration.calibrate(Scope(scratch.engine, "default"))
