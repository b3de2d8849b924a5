"""How often idle prompts get an empty context, and answerable questions do not."""

import argparse
import tempfile
from collections import defaultdict
from itertools import chain
from pathlib import Path
from statistics import mean

from benchmarks.quiet.sets import LOADERS, conversation_probes, note_probes, preference_probes
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.tables import print_table

KINDS = ("answerable", "filler", "small_talk", "nonsense", "off_topic")


def report(probes, held_out=True, misses=False):
    right = defaultdict(lambda: defaultdict(list))
    for probe in probes:
        if probe.held_out != held_out:
            continue
        context = probe.memory.recall(probe.text, now=probe.now, track=False)
        is_right = bool(context.items) == (probe.kind == "answerable")
        for source in probe.source, "All":
            right[source][probe.kind].append(is_right)
            if probe.kind != "answerable":
                right[source]["any idle"].append(is_right)
        if misses and not is_right:
            first = context.items[0] if context.items else None
            print(
                probe.source, repr(probe.text), first and f"{first.relevance:.2f} {first.text:.70}"
            )
    right["All"] = right.pop("All")
    rows = [
        [source, len(own["answerable"]), len(own["any idle"])]
        + [100.0 * mean(own[kind]) if own[kind] else "" for kind in (*KINDS, "any idle")]
        for source, own in right.items()
    ]
    headings = ["Store", "Questions", "Idle prompts", "Answered", *KINDS[1:], "All idle"]
    print_table(
        "% of questions answered, and of idle prompts with an empty context", headings, rows
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in (*LOADERS, "PrefEval"):
        parser.add_argument(f"--{name.lower()}", type=Path, help=f"{name}'s folder")
    parser.add_argument("--stores", type=Path, help="a folder that keeps the stores between runs")
    parser.add_argument("--keywords", action="store_true", help="use no embedder")
    parser.add_argument("--embedder", help="another than the default")
    parser.add_argument("--tuning", action="store_true", help="score the half that was tuned on")
    parser.add_argument("--misses", action="store_true", help="print each wrong result")
    options = parser.parse_args()
    embedder = None if options.keywords else CachedEmbedder(options.embedder)
    with tempfile.TemporaryDirectory() as temporary:
        folder, sets = options.stores or Path(temporary), [note_probes(embedder)]
        for name in LOADERS:
            if path := getattr(options, name.lower()):
                sets.append(conversation_probes(name, path, folder, embedder))
        if options.prefeval:
            sets.append(preference_probes(options.prefeval, embedder))
        report(chain(*sets), not options.tuning, options.misses)


if __name__ == "__main__":
    main()
