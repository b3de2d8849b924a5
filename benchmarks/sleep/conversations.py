"""Evidence kept and recall against store size, on conversations streamed in time order.

    python -m benchmarks.sleep.conversations locomo PATH
    python -m benchmarks.sleep.conversations longmemeval PATH [--every N]
    python -m benchmarks.sleep.conversations long-stream PATH_TO_LONGMEMEVAL
    python -m benchmarks.sleep.plot OUTPUT.svg

A budget is a share of the history's turns or tokens, and holds from the first session on. Facts
count against it. The scope sleeps six hours after each session, or sooner if the next one starts.
"""

import argparse
import json
import random
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import groupby
from statistics import fmean

from benchmarks.sleep import streaming
from benchmarks.support.conversations import History, load_locomo, load_longmemeval
from benchmarks.support.embeddings import CachedEmbedder, cache_folder
from benchmarks.support.tables import print_table
from wellworn import Memory
from wellworn.text.terms import count_tokens

SLEEP_AFTER = timedelta(hours=6)
LONG_STREAM_SESSIONS = 475


def run(history, arm, unit, share, embedder):
    """Each question's scores, in a store that `arm` keeps to `share` of the history."""
    turns = sorted(history.turns, key=lambda turn: turn.at)
    cost = (lambda turn: count_tokens(turn.text)) if unit == "tokens" else (lambda turn: 1)
    budget = int(share * sum(map(cost, turns)))
    clock = streaming.Clock()
    with Memory(":memory:", embedder=embedder, clock=clock) as memory:
        if arm in streaming.POLICIES:
            # A baseline's facts come on top of its turns, while a policy's count in its budget.
            limit = budget + int(share * facts_size(turns, cost))
            memory.configure(**{f"max_{unit}": limit}, **streaming.POLICIES[arm])
        if arm in streaming.BASELINES:
            turns = streaming.baseline(arm, turns, budget, random.Random(history.name), cost)
        stream(memory, clock, turns, sleeps=arm in ("default policy", *streaming.POLICIES))
        clock.now = max(turn.at for turn in history.turns) + SLEEP_AFTER
        levels = {record.key: record.fidelity for record in memory.records("message")}
        return [score(memory, levels, asked) for asked in history.questions if asked.evidence]


def facts_size(turns, cost):
    with Memory(":memory:", embedder=None) as memory:
        memory.remember([turn.message() for turn in turns])
        return sum(map(cost, memory.records("fact")))


def stream(memory, clock, turns, sleeps):
    sessions = [list(group) for _, group in groupby(turns, key=lambda turn: turn.session)]
    for session, following in zip(sessions, [*sessions[1:], None], strict=True):
        clock.now = session[0].at
        memory.remember([turn.message() for turn in session])
        due = clock.now + SLEEP_AFTER
        clock.now = min(due, following[0].at) if following else due
        if sleeps:
            memory.sleep()


def score(memory, levels, question):
    context = memory.recall(
        question.text, kinds=["message"], limit=10, budget=None, now=question.at, track=False
    )
    found = {item.key for item in context.items}
    return {
        "whole": fmean(levels.get(key) == 0 for key in question.evidence),
        "shortened": fmean(0 < levels.get(key, 0) < 5 for key in question.evidence),
        "recall": fmean(key in found for key in question.evidence),
    }


def long_streams(histories):
    """Joins histories, each moved to follow the one before, until there are enough sessions."""
    turns, questions = [], []
    for history in histories:
        start = min(turn.at for turn in history.turns)
        shift = max((turn.at for turn in turns), default=start) - start + timedelta(days=1)
        own = partial("{}/{}".format, history.name)
        turns += [
            replace(turn, key=own(turn.key), session=own(turn.session), at=turn.at + shift)
            for turn in history.turns
        ]
        questions += [
            replace(asked, at=asked.at + shift, evidence=frozenset(map(own, asked.evidence)))
            for asked in history.questions
        ]
        if len({turn.session for turn in turns}) >= LONG_STREAM_SESSIONS:
            yield History(f"stream to {history.name}", turns, questions)
            turns, questions = [], []


def load(options):
    if options.data == "locomo":
        return load_locomo(options.path)
    histories = load_longmemeval(options.path)[:: options.every]
    return list(long_streams(histories)) if options.data == "long-stream" else histories


def arms(options):
    yield from [("never sleeps", "records", 1.0), ("default policy", "records", 1.0)]
    for unit in ("records", "tokens"):
        for share in getattr(options, unit):
            yield from ((arm, unit, share) for arm in (*streaming.POLICIES, *streaming.BASELINES))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["locomo", "longmemeval", "long-stream"])
    parser.add_argument("path")
    parser.add_argument("--records", type=float, nargs="*", default=[0.2, 0.42, 0.7])
    parser.add_argument("--tokens", type=float, nargs="*", default=[0.42])
    parser.add_argument("--every", type=int, default=1, help="use every Nth LongMemEval history")
    streaming.add_run_options(parser)
    options = parser.parse_args()
    histories, embedder = load(options), CachedEmbedder()
    results, rows = streaming.Results(options.data, options), []
    for arm, unit, share in arms(options):
        scores = []
        for history in histories:
            key = f"{history.name} {arm} {unit} {share}"
            scores += results.get(key, partial(run, history, arm, unit, share, embedder))
        means = [round(100 * fmean(each[name] for each in scores), 1) for name in scores[0]]
        rows.append([arm, unit, round(100 * share), *means])
    header = ["Arm", "Budget in", "% kept", "Evidence whole", "Shortened", "Recall@10"]
    print_table(f"{len(histories)} histories, {len(scores)} questions", header, rows)
    (cache_folder() / f"sleep-{options.data}-table.json").write_text(json.dumps(rows))


if __name__ == "__main__":
    main()
