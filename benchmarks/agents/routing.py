"""Routes RouterDC's tasks (Chen et al. 2024), seeing only the chosen model's result."""

import argparse
import csv
import gzip
import random
from statistics import fmean, stdev

from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.tables import print_table
from wellworn import Memory


def load(path):
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return rows, [name for name in rows[0] if name not in ("task_id", "kind", "text")]


def run(rows, models, seed, shows_kind, embedder):
    order, successes = random.Random(seed).sample(rows, len(rows)), 0
    with Memory(":memory:", embedder=embedder, settings={"background": False}) as memory:
        for number, row in enumerate(order):
            kind = row["kind"] if shows_kind else None
            draw = seed * len(rows) + number
            model = memory.route(row["text"], candidates=models, capability=kind, seed=draw).agent
            memory.record(row["text"], agent=model, capability=kind, outcome=row[model] == "1")
            successes += row[model] == "1"
    return 100 * successes / len(rows)


def hindsight(rows, models):
    def best(some):
        return max(sum(row[model] == "1" for row in some) for model in models)

    per_kind = sum(best([r for r in rows if r["kind"] == k]) for k in {r["kind"] for r in rows})
    return [
        ["Random", 100 * fmean(row[model] == "1" for row in rows for model in models), ""],
        ["Best single model, in hindsight", 100 * best(rows) / len(rows), ""],
        ["Best model for each kind, in hindsight", 100 * per_kind / len(rows), ""],
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "path", help="a gzipped CSV: task_id, kind, text, and 0 or 1 for each model"
    )
    parser.add_argument("--orders", type=int, default=5)
    options = parser.parse_args()
    (rows, models), embedder = load(options.path), CachedEmbedder()
    table = hindsight(rows, models)
    for name, shows_kind in (("Wellworn", True), ("Wellworn, kind hidden", False)):
        scores = [run(rows, models, seed, shows_kind, embedder) for seed in range(options.orders)]
        table.append([name, fmean(scores), stdev(scores)])
        print_table(f"{len(rows):,} tasks", ["Router", "% correct", "Deviation over orders"], table)


if __name__ == "__main__":
    main()
