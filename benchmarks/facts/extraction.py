"""The model-free extractor's yield, cost and precision on LoCoMo and LongMemEval.

    python -m benchmarks.facts.extraction LOCOMO LONGMEMEVAL [--tuning] [--show]

Messages are split in two by a hash of their text. Patterns are tuned on one half (`--tuning`) and
measured on the other. `labels.json` holds the model-labelled verdicts by hash, without any text;
`--show` prints the sample, so that it can be checked or labelled again.
"""

import argparse
import hashlib
import json
import statistics
import time
from pathlib import Path

from benchmarks.support.conversations import load_locomo, load_longmemeval
from wellworn.facts.extractor.patterns import patterns_with
from wellworn.facts.extractor.reader import read_claims

LABELS = Path(__file__).with_name("labels.json")
SAMPLE = 100  # half from each set, or more from the second if the first has too few


def fingerprint(*texts):
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:12]


def user_turns(histories, tuning):
    """Each distinct user turn of the chosen half. LongMemEval's histories overlap."""
    turns = {t.text: t for history in histories for t in history.turns if t.role == "user"}
    return [turn for text, turn in turns.items() if int(fingerprint(text), 16) % 2 == tuning]


def extract(turns):
    """Every (turn, claim), and the CPU seconds that each turn took."""
    patterns, found, costs = patterns_with(()), [], []
    for turn in turns:
        start = time.thread_time()
        claims = read_claims(turn.text, turn.speaker, turn.at, patterns)
        costs.append(time.thread_time() - start)
        found += [(turn, claim) for claim in claims if not claim.is_ending]
    return found, costs


def report(name, turns, show, size):
    """Prints one set's figures, and returns the size of its sample."""
    found, costs = extract(turns)
    by_hash = {fingerprint(turn.text, claim.text): (turn, claim) for turn, claim in found}
    sample = sorted(by_hash)[:size]
    labels = json.loads(LABELS.read_text()) if LABELS.exists() else {}
    verdicts = [labels[key] for key in sample if key in labels]
    print(
        f"{name}: {len(found)} facts from {len(turns)} user turns "
        f"({100 * len(found) / len(turns):.1f} per 100); "
        f"median {1000 * statistics.median(costs):.3f} ms a turn; "
        f"{sum(verdicts)} correct of {len(verdicts)} labelled, in a sample of {len(sample)}"
    )
    for key in sample if show else ():
        turn, claim = by_hash[key]
        print(f"{key} {claim.text} [{claim.attribute}]\n    {excerpt(turn.text, claim.value)}")
    return len(sample)


def excerpt(text, value):
    middle = max(text.lower().find((value or "").lower()), 0)
    return " ".join(text[max(middle - 130, 0) : middle + 110].split())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("locomo")
    parser.add_argument("longmemeval")
    parser.add_argument("--tuning", action="store_true", help="use the half that patterns may see")
    parser.add_argument("--show", action="store_true", help="print the sampled facts")
    parser.add_argument("--sample", type=int, default=SAMPLE, help="facts in all")
    args = parser.parse_args()
    turns = user_turns(load_locomo(args.locomo), args.tuning)
    taken = report("LoCoMo", turns, args.show, args.sample // 2)
    turns = user_turns(load_longmemeval(args.longmemeval), args.tuning)
    report("LongMemEval", turns, args.show, args.sample - taken)


if __name__ == "__main__":
    main()
