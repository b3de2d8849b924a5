"""Fits the signs by which a later turn changes a hit, and prints the table for `recall/updates.py`.

Each old statement is also tried without its update, and each current one as it is, so that the fit
learns when nothing has changed. LoCoMo's evidence stands for real talk that stays true, and its
turns are mixed into copies of the chats, so that the weights hold in a fuller store too.
Other copies are cut down to a few turns.
"""

import argparse
import math
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks.change.sets import load_chat, load_notes, parts
from benchmarks.support.conversations import load_locomo
from benchmarks.support.embeddings import CachedEmbedder
from wellworn import Memory
from wellworn.recall import updates
from wellworn.recall.ranking import shortlists
from wellworn.recall.relevance import embed_query
from wellworn.recall.request import Search

STRANGERS, FEW = 300, 3
WITHOUT_UPDATE, UNCHANGED = 0.3, 0.7  # What such a trial counts for, beside one with an update.
SHRINKAGE = 1.0


def among_strangers(history, turns):
    draw, first, last = random.Random(history.name), history.turns[0].at, history.turns[-1].at
    added = [
        replace(turn, key=f"x{n}", speaker=None, session=None, at=first + (last - first) * at)
        for n, turn in enumerate(draw.sample(turns, STRANGERS))
        for at in [draw.random()]
    ]
    mixed = sorted([*history.turns, *added], key=lambda turn: turn.at)
    return replace(history, name=f"{history.name}-mixed", turns=mixed)


def in_small_stores(history):
    """Each has the evidence for a few of the questions, and as many other turns."""
    draw = random.Random(history.name)
    questions = draw.sample(history.questions, len(history.questions))
    for start in range(0, len(questions), FEW):
        asked = questions[start : start + FEW]
        keys = {turn.key for turn in draw.sample(history.turns, FEW)}
        keys = keys.union(*(question.evidence for question in asked))
        turns = [turn for turn in history.turns if turn.key in keys]
        yield replace(history, name=f"{history.name}-{start}", turns=turns, questions=asked)


def trials(store, history, share):
    """Each is a table of signs with a row for each contender, the right rows, and its weight."""
    memory = store.scoped(history.name)
    memory.remember(history.messages())
    keys = {record.id: record.key for record in memory.records("message")}
    for question in history.questions:
        for key, found in contests(memory._backend.scope, question):
            table = np.array([found.signs[name] for name in updates.SIGNS], float).T
            is_evidence = np.array([keys[id_] in question.evidence for id_ in found.ids])
            is_old = key in question.outdated
            if is_old and is_evidence.any():
                yield table, is_evidence, share
            if not is_evidence.all():
                weight = share * (WITHOUT_UPDATE if is_old else UNCHANGED)
                yield table[~is_evidence], is_evidence[~is_evidence], weight


def contests(scope, question):
    """The key of each piece of evidence that recall finds, and the later turns that it weighs."""
    kinds, meaning = frozenset({"message"}), embed_query(scope, question.text)
    search = Search(query=question.text, now=question.at, settings=scope.settings, kinds=kinds)
    with scope.read() as tx:
        for finder, rows in shortlists(scope, tx, search, meaning):
            for hit in finder.among(rows) if finder.query.is_about_now else ():
                is_evidence = hit.record.key in question.evidence
                if is_evidence and (found := updates.contenders(finder, hit, -math.inf)):
                    yield hit.record.key, found


def fit(trials):
    tables, answers, importance = zip(*trials, strict=True)
    owner = np.arange(len(tables)).repeat([len(table) for table in tables])
    table, right, importance = np.concatenate(tables), np.concatenate(answers), np.array(importance)
    spread = table.std(axis=0)
    shrinkage, spread = SHRINKAGE * (spread > 0), np.where(spread > 0, spread, 1)
    table = table / spread

    def loss(weights):
        odds = np.exp(table @ weights)
        total, own = 1 + np.bincount(owner, odds), np.bincount(owner, odds * right)
        own[own == 0] = 1  # The right answer is "none", whose odds are 1.
        slope = importance[owner] * odds * (1 / total[owner] - right / own[owner])
        value = importance @ np.log(total / own) + shrinkage @ weights**2
        return value, slope @ table + 2 * shrinkage * weights

    weights = minimize(loss, np.zeros(len(spread)), jac=True, method="L-BFGS-B").x / spread
    return dict(zip(updates.SIGNS, weights.round(2).tolist(), strict=True))


def histories(locomo):
    """Each with its share."""
    real = load_locomo(locomo)[::2]
    turns = [turn for history in real for turn in history.turns]
    for chat in map(load_chat, parts("chat", "tuning")):
        yield from ((chat, 1), (among_strangers(chat, turns), 0.5))
        yield from ((small, 0.5) for small in in_small_stores(chat))
    yield from ((load_notes(part), 1) for part in parts("notes", "tuning"))
    yield from ((history, 0.5) for history in real)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path, help="LoCoMo's JSON file, or its folder")
    sets = histories(parser.parse_args().locomo)
    with Memory(":memory:", embedder=CachedEmbedder()) as store:
        weights = fit([trial for each in sets for trial in trials(store, *each)])
    print("SIGNS = {")
    for name, weight in weights.items():
        print(f'    "{name}": {weight},')
    print("}")


if __name__ == "__main__":
    main()
