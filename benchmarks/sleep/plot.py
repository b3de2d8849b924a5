"""Plots recall against store size, from the last runs of `benchmarks.sleep.conversations`."""

import argparse
import json

import matplotlib.pyplot as plt

from benchmarks.sleep.streaming import BASELINES, POLICIES
from benchmarks.support.embeddings import cache_folder

TITLES = {"locomo": "LoCoMo", "longmemeval": "LongMemEval", "long-stream": "Joined long stream"}


def draw(axes, rows):
    full = {arm: recall for arm, _, share, *_, recall in rows if share == 100}
    for name in (*POLICIES, *BASELINES):
        points = sorted((row[2], row[-1]) for row in rows if row[:2] == [name, "records"])
        points.append((100, full["default policy" if name in POLICIES else "never sleeps"]))
        axes.plot(*zip(*points, strict=True), "o-" if name in POLICIES else "o--", label=name)
    axes.set(xlabel="Records kept, % of turns", xlim=(0, 103), ylim=(0, 100))
    axes.grid(alpha=0.3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    output = parser.parse_args().output
    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(1, len(TITLES), figsize=(11, 3.6), sharey=True)
    for axes, (data, title) in zip(panels, TITLES.items(), strict=True):
        draw(axes, json.loads((cache_folder() / f"sleep-{data}-table.json").read_text()))
        axes.set_title(title)
    panels[0].set_ylabel("Evidence recall@10, %")
    panels[0].legend()
    figure.savefig(output, bbox_inches="tight")


if __name__ == "__main__":
    main()
