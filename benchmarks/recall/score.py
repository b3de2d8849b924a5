"""Scores recall through the public interface, with each history left out of its weights' fit."""

from collections import defaultdict

import numpy as np

from benchmarks.recall.baselines import Bm25, Cosine
from benchmarks.recall.datasets import arguments, open_sets
from benchmarks.recall.fit import collect, fit_folds
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.tables import print_table

MESSAGES = {"kinds": ["message"]}
TOP = {"budget": None, "limit": 10, **MESSAGES}


def rankings(case, weights, embedder):
    """For each arm and question: the question, and the keys of the turns found, best first."""
    turns, questions = case.history.turns, case.history.questions
    for name, ranker in (("BM25", Bm25(turns)), ("Cosine", Cosine(turns, embedder))):
        for question in questions:
            best = np.argsort(-ranker.scores(question.text))[:10]
            yield name, question, [turns[place].key for place in best]
    arms = [
        ("No graph", {"follow_graph": False}, TOP),
        ("Wellworn", {}, TOP),
        ("In context", {}, {}),
    ]
    for name, settings, options in arms:
        case.memory.configure(**{"cue_weights": weights, "follow_graph": True, **settings})
        for question in questions:
            context = case.memory.recall(question.text, now=question.at, track=False, **options)
            yield name, question, [item.key for item in context.items if item.kind == "message"]


def report(name, cases, folds, embedder):
    by_type, measures = (
        defaultdict(lambda: defaultdict(list)),
        defaultdict(lambda: defaultdict(list)),
    )
    for case in cases:
        sessions = {turn.key: turn.session for turn in case.history.turns}
        for arm, question, keys in rankings(case, folds[case.fold], embedder):
            share = _share(question.evidence, keys)
            by_type[question.type][arm].append(share)
            by_type["all"][arm].append(share)
            if not arm.startswith("In context"):
                measures["evidence first"][arm].append(bool(_share(question.evidence, keys[:1])))
            if not arm.startswith("In context") and "notes" not in name:
                measures["turn recall@5"][arm].append(_share(question.evidence, keys[:5]))
                if question.is_update:
                    measures["update above the original"][arm].append(question.update_leads(keys))
                measures["any evidence@10"][arm].append(share > 0)
                measures["all evidence@10"][arm].append(share == 1)
                reached = [sessions[key] for key in keys]
                measures["sessions of the top 10"][arm].append(
                    _share(question.evidence_sessions, reached)
                )
    _print(f"{name}: % of evidence turns in the top 10, or in the default context", by_type)
    if measures:
        _print(f"{name}: other measures", measures)


def _share(wanted, found):
    return len(wanted.intersection(found)) / len(wanted)


def _print(title, results):
    arms = list(next(iter(results.values())))
    rows = [
        [label, len(row[arms[0]]), *(100 * float(np.mean(row[arm])) for arm in arms)]
        for label, row in sorted(results.items())
    ]
    print_table(title, ["", "Questions", *arms], rows)


def main():
    with open_sets(arguments(__doc__).parse_args()) as sets:
        folds, embedder = fit_folds(collect(sets)), CachedEmbedder()
        for name, cases in sets.items():
            report(name, cases, folds, embedder)


if __name__ == "__main__":
    main()
