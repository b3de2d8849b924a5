"""Summaries and learning curves of prequential runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.prequential.runner import Row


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
