"""`calibrate`: the settings for sleep that suit an embedder."""

from wellworn.memory import Memory, scope_of
from wellworn.opening import AUTO, EmbedderChoice
from wellworn.sleep import calibration


def calibrate(*, embedder: EmbedderChoice = AUTO) -> calibration.Calibration:
    """Touches no store. To use the result, call `memory.configure(**result.settings())`."""
    with Memory(":memory:", llm="none", embedder=embedder) as scratch:
        return calibration.calibrate(scope_of(scratch))
