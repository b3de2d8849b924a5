"""How much of `core()` is true after a year of loose chat, and which constraints it catches.

    python -m benchmarks.facts.profile [--llm SPEC] [--tuning] [--only NAME ...] [--show]

Each file in `people/` is a made-up person: the words that mark a true line and a stale one at the
year's end, then dated turns. A line with a stale word is wrong, and so is one with neither kind.

The constraints are single turns, labelled as standing or passing. They are shuffled, and each few
go into an empty memory, on different days.
"""

import argparse
import random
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
TURNS_A_CALL = 4
SETTINGS = {"background": False, "llm_timeout": 900, "llm_max_tokens": 500, "job_attempts": 1}
# "Sold the Corsa" is true, though it has a stale word.
ENDED = re.compile(
    r"\b(?:not|no longer|quit|sold|died|passed|stopped|gave up"
    r"|broke up|left|used to|put down)\b(?!-)"
)
AS_OF = re.compile(r" \(as of [^()]+\)$")


def rows(name):
    return [line.split("\t") for line in (PEOPLE / name).read_text("utf-8").splitlines()]


def profile(turns, embedder, llm, show):
    """The lines of `core()` after these turns, and the turns that gave its rules."""
    options = {"embedder": embedder, "llm": llm or "none", "settings": SETTINGS}
    with Memory(":memory:", clock=lambda: YEAR_END, **options) as memory:
        for minute, turn in enumerate(turns):
            day, text = turn.split(" ", 1)
            memory.remember(text, at=f"2025-{day}T12:{minute:02}", session=day)
            is_due = (minute + 1) % TURNS_A_CALL == 0 or minute + 1 == len(turns)
            for change in memory.sleep().changes if llm and is_due else ():
                if show and change.kind == "fact":
                    print(f"  {day} {change.reason}", flush=True)
                if change.action == "failed":
                    print(f"  {day} failed: {change.reason}", flush=True)
        facts = {fact.text: fact for fact in memory.records("fact")}
        shown = (AS_OF.sub("", line).removeprefix("- ") for line in memory.core().splitlines())
        lines = [line for line in shown if line in facts]
        rules = (facts[line] for line in lines if facts[line].type == "rule")
        return lines, {memory.get(id_).text for rule in rules for id_ in rule.sources}


def marks(line, words):
    return {word for word in words if re.search(rf"\b{re.escape(word)}\b", line, re.IGNORECASE)}


def score_person(path, embedder, llm, show):
    head, body = path.read_text("utf-8").split("\n\n")
    true, stale = (line.partition(": ")[2].split("; ") for line in head.splitlines())

    def is_right(line):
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
    labelled, counts = rows(f"{part}-constraints.tsv"), Counter()
    random.Random(0).shuffle(labelled)
    for start in range(0, len(labelled), TURNS_A_CALL):
        group = labelled[start : start + TURNS_A_CALL]
        dated = [f"12-{day:02} {turn}" for day, (_, turn) in enumerate(group, 1)]
        _, kept = profile(dated, embedder, llm, show)
        for label, turn in group:
            counts.update({label: 1, f"{label} kept": int(turn in kept)})
            if show:
                print(f"    {label}, {'kept' if turn in kept else 'not kept'}: {turn}", flush=True)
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
