"""The share of `core()` lines that are true and useful, for LongMemEval's users.

    python -m benchmarks.facts.real_profiles LONGMEMEVAL [--show]

It samples the facts in each history's profile, leaving out those from turns that `extraction` tunes
on. `labels.json` holds the model-labelled verdicts by hash.
"""

import argparse
import json

from benchmarks.facts.extraction import LABELS, excerpt, fingerprint
from benchmarks.support.conversations import load_longmemeval
from wellworn import Memory, Message

SAMPLE = 50


def profile_facts(history):
    """Each fact that `core()` shows, rules aside, with the turn that last said it."""
    turns = [turn for turn in history.turns if turn.role == "user"]
    end = max(turn.at for turn in turns)
    with Memory(":memory:", embedder=None, clock=lambda: end) as memory:
        memory.remember([Message(t.text, at=t.at, session=t.session) for t in turns])
        core = memory.core()
        shown = [fact for fact in memory.records("fact") if f"- {fact.text} (as of" in core]
        return [(fact, memory.get(fact.sources[-1]).text) for fact in shown]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("longmemeval")
    parser.add_argument("--show", action="store_true", help="print the sampled lines")
    args = parser.parse_args()
    profiles = [profile_facts(history) for history in load_longmemeval(args.longmemeval)]
    by_hash = {
        fingerprint("profile", turn, fact.text): (fact, turn)
        for profile in profiles
        for fact, turn in profile
        if int(fingerprint(turn), 16) % 2 == 0
    }
    sample, labels = sorted(by_hash)[-SAMPLE:], json.loads(LABELS.read_text())
    verdicts = [labels[key] for key in sample if key in labels]
    print(
        f"{sum(map(len, profiles)) / len(profiles):.1f} facts in a profile; {sum(verdicts)} true "
        f"and useful of {len(verdicts)} labelled, in a sample of {len(sample)}"
    )
    for key in sample if args.show else ():
        fact, turn = by_hash[key]
        print(f"{key} {fact.text}\n    {excerpt(turn, fact.value)}")


if __name__ == "__main__":
    main()
