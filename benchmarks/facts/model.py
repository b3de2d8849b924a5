"""Prints what a language model makes of a small sample of LoCoMo's turns, for labelling."""

import argparse
import random

from benchmarks.support.conversations import load_locomo
from wellworn import Memory

SETTINGS = {"extract_facts": False, "background": False, "llm_timeout": 900, "llm_max_tokens": 500}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo")
    parser.add_argument("--llm", required=True)
    parser.add_argument("--turns", type=int, default=20)
    options = parser.parse_args()
    turns = [turn for history in load_locomo(options.locomo) for turn in history.turns]
    with Memory(":memory:", llm=options.llm, settings={**SETTINGS, "enrich_batch": 4}) as memory:
        memory.remember(turn.message() for turn in random.Random(0).sample(turns, options.turns))
        memory.sleep()
        for fact in memory.records("fact"):
            source = memory.get(fact.sources[0])
            print(f"{fact.text}\n    {source.speaker}: {source.text}")
        print(memory.stats().llm)


if __name__ == "__main__":
    main()
