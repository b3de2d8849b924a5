"""95% intervals for the figures that rest on a small sample."""

import math

import numpy as np

_Z = 1.96
_RESAMPLES = 10_000


def wilson(hits, total):
    """The interval of a share, from 0 to 1."""
    share, spread = hits / total, _Z**2 / total
    half = _Z * math.sqrt(share * (1 - share) / total + spread / (4 * total))
    centre = share + spread / 2
    return max(0.0, (centre - half) / (1 + spread)), min(1.0, (centre + half) / (1 + spread))


def bootstrap(values):
    """The interval of a mean. To compare two arms on the same tasks, pass their differences."""
    values = np.asarray(values, dtype=float)
    rng = np.random.default_rng(0)
    means = [rng.choice(values, len(values)).mean() for _ in range(_RESAMPLES)]
    return tuple(np.percentile(means, [2.5, 97.5]).tolist())


def show_share(hits, total):
    """Such as "31 of 37, 84% (69 to 92)"."""
    if not total:
        return "0 of 0"
    low, high = wilson(hits, total)
    return f"{hits} of {total}, {hits / total:.0%} ({100 * low:.0f} to {100 * high:.0f})"


def show_mean(values, scale=1):
    """Such as "31.2 (25.0 to 37.9)"."""
    low, high = bootstrap(values)
    return f"{scale * np.mean(values):.1f} ({scale * low:.1f} to {scale * high:.1f})"
