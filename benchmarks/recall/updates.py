"""Fits the signs by which a later statement rises, and prints the table for `recall/scoring.py`.

A softmax picks the answer among the best message and its later rivals. Each question that has an
update is also asked without it, so that the fit learns when to leave the best message alone.
"""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from benchmarks.change.sets import load_chat, load_notes
from benchmarks.recall.datasets import FOLDS, arguments, filled, in_one_session, open_sets
from benchmarks.recall.fit import pools
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.tables import print_table
from wellworn import Memory
from wellworn.recall import scoring
from wellworn.recall.cues import WEIGHTS, Pool
from wellworn.recall.scoring import Scored

# Each group's part in the loss. Supersession catches most of the notes that ranking misses, but
# nothing undoes a wrong rise, so notes that have no update count the most.
SHARES = {
    ("BEAM", "updated"): 0.3,
    ("BEAM", "update removed"): 0.03,
    ("BEAM", "other"): 0.05,
    ("LoCoMo", "other"): 0.15,
    ("LongMemEval", "other"): 0.1,
    ("Notes, tuning", "updated"): 0.15,
    ("Notes, tuning", "update removed"): 0.35,
    ("Notes in one session, tuning", "updated"): 0.1,
    ("Notes in one session, tuning", "update removed"): 0.35,
    ("Chat, tuning", "updated"): 0.1,
    ("Chat, tuning", "update removed"): 0.15,
}
SHRINKAGE = 0.0005
# The siblings among the notes seldom tell of a change of their own. In use, this share might.
CHANGED_SIBLINGS = 0.4


@dataclass(frozen=True)
class Trial:
    group: tuple[str, str]
    fold: int
    pool: Pool
    scores: np.ndarray
    turns: np.ndarray
    answers: np.ndarray
    """Whether each row should come first."""
    question: object

    def ranked(self, weights):
        lifts = scoring.restatement_lifts(self.pool, self.scores, weights) if weights else 0
        return np.argsort(-self.scores - lifts)


def trials(name, cases):
    for case in cases:
        for number, (question, pool, turns) in enumerate(pools(case)):
            if pool.query.wants != "latest" and not question.is_update:
                continue
            scores = Scored.of(pool, WEIGHTS | {"recency.restated": 0}).parts.sum(axis=1)
            fold = case.fold if len(cases) > 1 else number % FOLDS
            current = np.isin(turns, list(question.evidence - question.outdated))
            kind = "updated" if question.is_update else "other"
            yield Trial((name, kind), fold, pool, scores, turns, current, question)
            if question.is_update:
                old, scores = np.isin(turns, list(question.outdated)), scores - 100 * current
                yield Trial((name, "update removed"), fold, pool, scores, turns, old, question)


def fit(trials):
    sizes, draw = Counter(trial.group for trial in trials), random.Random(0)
    tables, answers, importance = [], [], []
    for trial in trials:
        places = scoring.contenders(trial.pool, trial.scores)
        if trial.group not in SHARES or len(places) < 2 or not trial.answers[places].any():
            continue
        signs = scoring.restatement_features(trial.pool, trial.scores, places)
        has_siblings = trial.group[0].startswith("Notes") and trial.group[1] == "update removed"
        if has_siblings and draw.random() < CHANGED_SIBLINGS:
            signs["tells_of_change"] = signs["base"]
        tables.append(
            np.array([[0, *signs[name]] for name in scoring.RESTATEMENT_WEIGHTS], float).T
        )
        answers.append(trial.answers[places])
        importance.append(SHARES[trial.group] / sizes[trial.group])
    owner = np.arange(len(tables)).repeat([len(table) for table in tables])
    table, right, importance = np.concatenate(tables), np.concatenate(answers), np.array(importance)

    def loss(weights):
        odds = np.exp(table @ weights)
        total, own = np.bincount(owner, odds), np.bincount(owner, odds * right)
        slope = importance[owner] * odds * (1 / total[owner] - right / own[owner])
        value = importance @ np.log(total / own) + SHRINKAGE * weights @ weights
        return value, slope @ table + 2 * SHRINKAGE * weights

    weights = minimize(
        loss, np.zeros(len(scoring.RESTATEMENT_WEIGHTS)), jac=True, method="L-BFGS-B"
    ).x
    return dict(zip(scoring.RESTATEMENT_WEIGHTS, weights.round(2).tolist(), strict=True))


def report(trials):
    folds = [fit([trial for trial in trials if trial.fold != fold]) for fold in range(FOLDS)]
    results = defaultdict(list)
    for trial in trials:
        orders = trial.ranked(None), trial.ranked(folds[trial.fold])
        results[*trial.group, "the answer is first"].append([trial.answers[o[0]] for o in orders])
        if trial.group == ("BEAM", "updated"):
            tens = (list(dict.fromkeys(trial.turns[order]))[:10] for order in orders)
            leads = [trial.question.update_leads(keys) for keys in tens]
            results[*trial.group, "it is above the original"].append(leads)
    rows = [
        [*label, len(pairs), *(100 * np.mean(pairs, axis=0)).tolist()]
        for label, pairs in sorted(results.items())
    ]
    print_table(
        "Questions about now, in five folds", ["Set", "", "%", "n", "Before", "After"], rows
    )


def main():
    changing = {
        f"{name}, {part}": load(part)
        for name, load in (
            ("Notes", load_notes),
            ("Notes in one session", lambda part: in_one_session(load_notes(part))),
            ("Chat", load_chat),
        )
        for part in ("tuning", "held-out")
    }
    with (
        open_sets(arguments(__doc__).parse_args()) as sets,
        Memory(":memory:", embedder=CachedEmbedder()) as store,
    ):
        cases = {name: sets[name] for name in ("BEAM", "LoCoMo", "LongMemEval")}
        cases |= {name: filled(store, [history]) for name, history in changing.items()}
        everything = [trial for name, own in cases.items() for trial in trials(name, own)]
    report(everything)
    print("SIGNS = {")
    for name, weight in fit(everything).items():
        print(f'    "{name}": {weight},')
    print("}")


if __name__ == "__main__":
    main()
