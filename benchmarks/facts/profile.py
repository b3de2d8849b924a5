"""How much of `core()` is true after a year of loose chat.

    python -m benchmarks.facts.profile [--tuning] [--show]

Each file in `people/` is a made-up person: the words that mark a true line and a stale one at the
year's end, then dated turns. A line with a stale word is wrong, and so is one with neither kind.
"""

import argparse
import re
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.support.embeddings import CachedEmbedder
from wellworn import Memory

PEOPLE = Path(__file__).with_name("people")
YEAR_END = datetime(2025, 12, 31, tzinfo=UTC)
# "Sold the Corsa" is true, though it has a stale word.
ENDED = re.compile(
    r"\b(?:not|no longer|quit|sold|died|passed|stopped|gave up"
    r"|broke up|left|used to|put down)\b(?!-)"
)


def profile(turns, embedder):
    with Memory(":memory:", embedder=embedder, clock=lambda: YEAR_END) as memory:
        for hour, turn in enumerate(turns):
            day, text = turn.split(" ", 1)
            memory.remember(text, at=f"2025-{day}T12:{hour:02}", session=day)
        facts = [fact.text for fact in memory.records("fact")]
        lines = memory.core().splitlines()
    return [line for line in lines if any(fact in line for fact in facts)]


def marks(line, words):
    return {word for word in words if re.search(rf"\b{re.escape(word)}\b", line, re.IGNORECASE)}


def report(path, embedder, show):
    head, body = path.read_text().split("\n\n")
    true, stale = (line.partition(": ")[2].split("; ") for line in head.splitlines())
    lines = profile(body.splitlines(), embedder)
    right = [
        line
        for line in lines
        if (ENDED.search(line) if marks(line, stale) else marks(line, true) or ENDED.search(line))
    ]
    shown = marks("\n".join(right), true)
    print(
        f"{path.stem}: {len(right)} of {len(lines)} lines are true and current; "
        f"they show {len(shown)} of {len(true)} things that are true"
    )
    if show:
        print(*(f"  {'ok' if line in right else 'WRONG'} {line}" for line in lines), sep="\n")
        print("  missing:", ", ".join(sorted(set(true) - shown)))
    return len(right), len(lines), len(shown), len(true)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tuning", action="store_true", help="use the people that we tuned on")
    parser.add_argument("--show", action="store_true", help="print each line with its verdict")
    args = parser.parse_args()
    embedder = CachedEmbedder()
    people = sorted((PEOPLE / ("tuning" if args.tuning else "held-out")).glob("*.txt"))
    counts = [report(path, embedder, args.show) for path in people]
    right, lines, shown, true = map(sum, zip(*counts, strict=True))
    print(f"In all: {right} of {lines} lines, showing {shown} of {true}")


if __name__ == "__main__":
    main()
