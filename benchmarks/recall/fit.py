"""Fits the weights of recall's cues, and prints the table for `wellworn/recall/cues.py`.

The model is linear. Each piece of evidence competes, by a softmax, with the candidates for its
question that are not evidence. The cues that compare a candidate with the leaders are measured
under the weights in use, so after a change to the cues, fit twice.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, minimize

from benchmarks.recall.datasets import FOLDS, arguments, open_sets
from wellworn.recall.cues import WEIGHTS, Pool
from wellworn.recall.ranking import shortlists
from wellworn.recall.relevance import embed_query
from wellworn.recall.request import Search
from wellworn.recall.scoring import Scored
from wellworn.store import records

CUES = list(WEIGHTS)
# Each set's part in the loss, however many questions it has.
SHARES = {
    "LoCoMo": 0.35,
    "LongMemEval": 0.15,
    "BEAM": 0.25,
    "LoCoMo as notes": 0.1,
    "LoCoMo, half as notes": 0.1,
    "LongMemEval as notes": 0.05,
    "Paraphrased notes": 0.05,
    "Changing notes": 0.02,
    "Changing notes in one session": 0.02,
}
SHRINKAGE = 0.0003
CLOSE_RIVALS, SAMPLING = 64, 12  # For speed, past the close rivals only one in this many is kept.
# Evidence need not beat all its rivals, only be among the first few, so its odds count this often.
# Among one-line notes, it should be the first.
PLACES = {name: 1 if name.startswith(("Paraphrased", "Changing")) else 8 for name in SHARES}
# What these sets cannot teach.
FIXED = {
    # They ask about early turns as often as late ones. In use, the newer of equals should win.
    "recency": 0.1,
    "recency.restated": 1.0,
    # A free fit takes this lower, until a note can lose by holding the query's terms more often.
    "terms.alone": -0.7,
    # They are all searched with an embedder. Without one, BM25 has to do its work too.
    "terms.without_embedder": 1.2,
    # They never ask about a day and nothing else.
    "dates.period_alone": 10.0,
    # They seldom repeat one answer many times, and count each repeat as evidence if they do.
    "variety.repeat": -2.5,
    "variety.same_time": -0.5,
}


@dataclass(frozen=True)
class Example:
    """One question's candidates: their cues, and the key of the turn that each belongs to."""

    source: str
    fold: int
    cues: np.ndarray
    keys: np.ndarray
    stands_for: np.ndarray
    """How many candidates each row stands for."""
    evidence: frozenset[str]


def collect(sets):
    return [
        example
        for name, cases in sets.items()
        for case in cases
        for example in _examples(name, case)
    ]


def fit(examples):
    """The weights by name, rounded as they are published."""
    loss = _Loss(examples)
    least, most = ([FIXED.get(name, end) for name in CUES] for end in (-np.inf, np.inf))
    start, bounds = np.zeros(len(CUES)), Bounds(least * loss.scale, most * loss.scale)
    weights = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    return dict(zip(CUES, (weights / loss.scale).round(2).tolist(), strict=True))


def fit_folds(examples):
    """For each fold, weights fitted without any shape of its histories."""
    return [fit([e for e in examples if e.fold != fold]) for fold in range(FOLDS)]


def pools(case):
    """For each question that finds any: its candidates, and the key of each one's turn."""
    scope = case.memory._backend.scope
    with scope.read() as tx:
        keys = {
            seq: record.key for seq, record in records.by_seq(tx, range(tx.last_seq + 1)).items()
        }
    for question in case.history.questions:
        request = Search(
            query=question.text,
            now=question.at,
            settings=scope.settings,
            kinds=frozenset({"message"}),
        )
        meaning = embed_query(scope, question.text)
        with scope.read() as tx:
            found = shortlists(scope, tx, request, meaning)
        for finder, rows in found:
            turns = np.array([keys[seq] for seq in finder.match.index.columns.seq[rows]])
            yield question, Pool(finder.match, finder.query, rows), turns


def _examples(source, case):
    for question, pool, turns in pools(case):
        scored, absent = Scored.of(pool, WEIGHTS), np.zeros(len(turns))
        table = np.array([scored.measured.get(name, absent) for name in CUES], np.float32).T
        weak = np.argsort(-scored.parts.sum(axis=1))[CLOSE_RIVALS:]
        weak = weak[~np.isin(turns[weak], list(question.evidence))]
        stands_for = np.ones(len(turns))
        stands_for[weak] = 0
        stands_for[weak[SAMPLING // 2 :: SAMPLING]] = SAMPLING
        kept = stands_for > 0
        yield Example(
            source, case.fold, table[kept], turns[kept], stands_for[kept], question.evidence
        )


class _Loss:
    """A turn that has several passages competes with the sum of their odds."""

    def __init__(self, examples):
        sizes = {name: sum(e.source == name for e in examples) for name in SHARES}
        question, turn, importance = [], [], []
        for number, example in enumerate(examples):
            places = np.full(len(example.keys), -1)
            for key in sorted(example.evidence.intersection(example.keys)):
                places[example.keys == key] = len(question)
                question.append(number)
                share = SHARES[example.source] / sizes[example.source]
                importance.append(share / len(example.evidence))
            turn.append(places)
        table = np.concatenate([example.cues for example in examples])
        self.scale = np.abs(table).max(axis=0).clip(min=1) ** 0.5
        self._table = table / self.scale
        self._stands_for = np.concatenate([example.stands_for for example in examples])
        self._turn = np.concatenate(turn)
        self._is_evidence = self._turn >= 0
        self._row_question = np.arange(len(examples)).repeat([len(e.keys) for e in examples])
        self._places = np.array([PLACES[examples[number].source] for number in question])
        self._question, self._importance = np.array(question), np.array(importance)

    def __call__(self, weights):
        odds = np.exp((self._table @ weights.astype(np.float32)).astype(float)) * self._stands_for
        evidence, turn = self._is_evidence, self._turn[self._is_evidence]
        odds[evidence] *= self._places[turn]
        own = np.bincount(turn, odds[evidence])
        rivals = np.bincount(self._row_question, odds * ~evidence)
        total = own + rivals[self._question]
        loss = self._importance @ np.log(total / own)

        pull = np.bincount(self._question, self._importance / total, len(rivals))
        slope = odds * pull[self._row_question]
        slope[evidence] = odds[evidence] * (self._importance * (1 / total - 1 / own))[turn]
        gradient = slope.astype(np.float32) @ self._table
        return loss + SHRINKAGE * weights @ weights, gradient + 2 * SHRINKAGE * weights


def main():
    with open_sets(arguments(__doc__).parse_args()) as sets:
        examples = collect(sets)
    print("WEIGHTS = {")
    for name, weight in fit(examples).items():
        print(f'    "{name}": {weight},')
    print("}")


if __name__ == "__main__":
    main()
