"""How much of `core()` is true after a year of loose chat, and which constraints it catches.

    python -m benchmarks.facts.profile [--llm SPEC] [--tuning] [--only NAME ...] [--show]

Each file in `people/` is a made-up person: the words that mark a true line and a stale one at the
year's end, then dated turns. A line with a stale word is wrong, and so is one with neither kind.
Where those words misjudge a line, `people/verdicts.tsv` has the verdict from reading it.

The constraints are single turns, labelled as standing or passing. Each goes into an empty memory.
"""

import argparse
import re
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.intervals import show_share
from benchmarks.support.replies import CachedModel
from wellworn import Memory

PEOPLE = Path(__file__).with_name("people")
YEAR_END = datetime(2025, 12, 31, tzinfo=UTC)
# The model reads each turn as it arrives, as it does in a live chat.
SETTINGS = {"background": False, "llm_timeout": 900, "llm_max_tokens": 400, "job_attempts": 1}
# "Sold the Corsa" is true, though it has a stale word.
ENDED = re.compile(
    r"\b(?:not|no longer|quit|sold|died|passed|stopped|gave up"
    r"|broke up|left|used to|put down)\b(?!-)"
)
AS_OF = re.compile(r" \(as of [\d-]+\)$")


def rows(name):
    return [line.split("\t") for line in (PEOPLE / name).read_text("utf-8").splitlines()]


def profile(turns, embedder, llm, show):
    """The lines of `core()` after these turns, and those of them that are rules."""
    options = {"embedder": embedder, "llm": llm or "none", "settings": SETTINGS}
    with Memory(":memory:", clock=lambda: YEAR_END, **options) as memory:
        for minute, turn in enumerate(turns):
            day, text = turn.split(" ", 1)
            memory.remember(text, at=f"2025-{day}T12:{minute:02}", session=day)
            for change in memory.sleep().changes if llm else ():
                if show and change.kind == "fact":
                    print(f"  {day} {change.reason}", flush=True)
                if change.action == "failed":
                    print(f"  {day} failed: {change.reason}", flush=True)
        types = {fact.text: fact.type for fact in memory.records("fact")}
        shown = (AS_OF.sub("", line).removeprefix("- ") for line in memory.core().splitlines())
    lines = [line for line in shown if line in types]
    return lines, [line for line in lines if types[line] == "rule"]


def marks(line, words):
    return {word for word in words if re.search(rf"\b{re.escape(word)}\b", line, re.IGNORECASE)}


def score_person(path, embedder, llm, show):
    head, body = path.read_text("utf-8").split("\n\n")
    true, stale = (line.partition(": ")[2].split("; ") for line in head.splitlines())
    read = {line: verdict for who, verdict, line in rows("verdicts.tsv") if who == path.stem}

    def is_right(line):
        if line in read:
            return read[line] == "true"
        return ENDED.search(line) or (marks(line, true) and not marks(line, stale))

    lines, _ = profile(body.splitlines(), embedder, llm, show)
    right = list(filter(is_right, lines))
    shown = marks("\n".join(right), true)
    print(
        f"  {path.stem}: {len(right)} of {len(lines)} lines are true and current; "
        f"they show {len(shown)} of {len(true)} things that are true",
        flush=True,
    )
    if show:
        print(*(f"    {'ok' if line in right else 'WRONG'} {line}" for line in lines), sep="\n")
        print("    missing:", ", ".join(sorted(set(true) - shown)), flush=True)
    return Counter(right=len(right), lines=len(lines), shown=len(shown), true=len(true))


def score_constraints(part, embedder, llm, show):
    counts = Counter()
    for label, turn in rows(f"{part}-constraints.tsv"):
        _, rules = profile([f"12-30 {turn}"], embedder, llm, show)
        counts.update({label: 1, f"{label} kept": bool(rules)})
        if show:
            print(f"    {label}: {turn} -> {rules}", flush=True)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--llm", help="also score with this language model")
    parser.add_argument("--tuning", action="store_true", help="use the sets that we tuned on")
    parser.add_argument("--only", nargs="+", help="these people, or 'constraints'")
    parser.add_argument("--show", action="store_true", help="print each line with its verdict")
    args = parser.parse_args()
    embedder, part = CachedEmbedder(), "tuning" if args.tuning else "held-out"
    for llm in [None, CachedModel(args.llm)] if args.llm else [None]:
        print("With the model" if llm else "Without a model", flush=True)
        counts = Counter()
        for path in sorted((PEOPLE / part).glob("*.txt")):
            if not args.only or path.stem in args.only:
                counts += score_person(path, embedder, llm, args.show)
        if not args.only or "constraints" in args.only:
            counts += score_constraints(part, embedder, llm, args.show)
        for title, hits, total in (
            ("Lines that are true and current", "right", "lines"),
            ("Things that are true and shown", "shown", "true"),
            ("Standing constraints kept as rules", "standing kept", "standing"),
            ("Passing remarks kept as rules", "passing kept", "passing"),
        ):
            print(f"  {title}: {show_share(counts[hits], counts[total])}", flush=True)


if __name__ == "__main__":
    main()
