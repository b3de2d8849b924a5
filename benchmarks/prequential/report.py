"""Summaries, paired tests and learning curves of prequential runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import comb
from pathlib import Path
from statistics import fmean

from benchmarks.prequential.runner import Row
from benchmarks.support.intervals import bootstrap

# The rows of each arm, by the seed of their order.
Runs = Mapping[str, Mapping[int, Sequence[Row]]]

# The 2x2 of outcome return, with each cell's sign in the interaction.
_RETURN_CELLS = {"full": 1, "no-fact-return": -1, "no-skill-return": -1, "no-return": 1}


def table(runs: Mapping[str, Sequence[Row]]) -> str:
    """A Markdown table with a line for each named run."""
    lines = [
        "| Run | Tasks | Score | Success | Success, last third | Actor steps | Context tokens |",
        "|---|---|---|---|---|---|---|",
    ]
    lines += [_summary(name, rows) for name, rows in runs.items() if rows]
    return "\n".join(lines)


def _summary(name: str, rows: Sequence[Row]) -> str:
    last_third = rows[len(rows) * 2 // 3 :]
    return (
        f"| {name} | {len(rows)} | {fmean(row.score for row in rows):.1%} "
        f"| {fmean(row.success for row in rows):.1%} "
        f"| {fmean(row.success for row in last_third):.1%} "
        f"| {fmean(row.actor_steps for row in rows):.1f} "
        f"| {fmean(row.context_tokens for row in rows):.0f} |"
    )


def comparisons(runs: Runs) -> str:
    """Each arm against `full`, or else against the first, task by task."""
    base = "full" if "full" in runs else next(iter(runs))
    lines = [
        f"| Against {base} | Tasks | Score, points (95% interval) | Wins | Losses | p |",
        "|---|---|---|---|---|---|",
    ]
    for name in (name for name in runs if name != base):
        signs = {name: 1, base: -1}
        gains, outcomes = _contrast(runs, signs, "score"), _contrast(runs, signs, "success")
        wins, losses = sum(d > 0 for d in outcomes), sum(d < 0 for d in outcomes)
        lines.append(
            f"| {name} | {len(gains)} | {_points(gains)} | {wins} | {losses} "
            f"| {sign_test(wins, losses):.2g} |"
        )
    if _RETURN_CELLS.keys() <= runs.keys():
        interaction = _points(_contrast(runs, _RETURN_CELLS, "score"))
        lines += ["", f"Interaction of fact return and skill return, points: {interaction}"]
    return "\n".join(lines)


def _contrast(runs: Runs, signs: Mapping[str, int], measure: str) -> list[float]:
    """For each task, the signed sum over these arms. A task counts once, in all its orders."""
    sums: dict[str, list[float]] = defaultdict(list)
    for seed in runs[next(iter(signs))]:
        for rows in zip(*(runs[name][seed] for name in signs), strict=True):
            values = (getattr(row, measure) for row in rows)
            sums[rows[0].id].append(sum(s * v for s, v in zip(signs.values(), values, strict=True)))
    return [fmean(values) for values in sums.values()]


def _points(differences: Sequence[float]) -> str:
    low, high = bootstrap(differences)
    return f"{100 * fmean(differences):+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value. For one order of the tasks, this is McNemar's test."""
    total = wins + losses
    return min(1.0, 2 * sum(comb(total, k) for k in range(min(wins, losses) + 1)) / 2**total)


def learning_curve(rows: Sequence[Row], window: int) -> list[float]:
    """The mean score of the last `window` tasks, after each task."""
    scores = [row.score for row in rows]
    return [fmean(scores[max(0, end - window) : end]) for end in range(1, len(scores) + 1)]


def plot(runs: Mapping[str, Sequence[Row]], path: Path, window: int = 50) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, rows in runs.items():
        axes.plot(range(1, len(rows) + 1), learning_curve(rows, window), label=name)
    axes.set(xlabel="Tasks played", ylabel=f"Mean score of the last {window}", ylim=(-0.02, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=150)
