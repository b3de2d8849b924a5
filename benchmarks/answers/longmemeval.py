"""Judged accuracy on LongMemEval, in the ablations of Kerestecioglu et al. 2026.

    python -m benchmarks.answers.longmemeval LONGMEMEVAL --reader SPEC --judge SPEC

Each history is streamed in time order into a new store, with a sleep after each session. Every arm
serves at most ten items within one budget. Vectors and replies are kept for a rerun.
"""

import argparse
import json
import random
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.answers.judge import is_correct
from benchmarks.answers.reader import IN_FULL, read, top_turns
from benchmarks.recall.baselines import Cosine
from benchmarks.sleep.conversations import stream
from benchmarks.sleep.streaming import Clock
from benchmarks.support.conversations import load_longmemeval
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.intervals import show_mean
from benchmarks.support.replies import CachedModel
from benchmarks.support.tables import print_table
from wellworn import Memory, Settings
from wellworn.sleep.fidelity import extract
from wellworn.text.terms import count_tokens

_ITEMS = 10
_SUMMARY_SHARE = 0.25


@dataclass(frozen=True)
class Arm:
    settings: dict = field(default_factory=dict)
    summarises: bool = False
    """Whether similar turns are replaced by one summary before they are stored."""


_DEDUP = {"extract_facts": False, "follow_graph": False}
_RECON = {"follow_graph": False}  # Facts and supersession are our reconsolidation.
RAW = "raw-rag"
ARMS = {
    RAW: None,  # The nearest whole turns by cosine, without Wellworn.
    "dedup": Arm(_DEDUP),
    "dedup-adaptive-50k": Arm(_DEDUP | {"max_tokens": 50_000}),
    "dedup-adaptive-25k": Arm(_DEDUP | {"max_tokens": 25_000}),
    "adaptive-10k": Arm(_DEDUP | {"max_tokens": 10_000}),
    "dedup-recon": Arm(_RECON),
    "dedup-hybrid": Arm({"extract_facts": False}),
    "aggressive": Arm(_DEDUP, summarises=True),
    "aggressive-recon": Arm(_RECON, summarises=True),
    "paper-policy": Arm({"policy": "paper"}),
    "wellworn": Arm(),
    # These two bind only on LongMemEval-M, whose histories are ten times as long.
    "dedup-adaptive-200k": Arm(_DEDUP | {"max_tokens": 200_000}),
    "dedup-adaptive-115k": Arm(_DEDUP | {"max_tokens": 115_000}),
}
DEFAULT_ARMS = list(ARMS)[:-2]


@dataclass(frozen=True)
class Trial:
    """One question in one arm."""

    arm: str
    type: str
    question: str
    answer: str
    context: str
    reply: str
    correct: bool | None
    """`None` if the judge's verdict could not be read, which counts as wrong."""


def summarised(turns, embedder):
    """Clusters turns that are alike, and gives an extract of each in place of its latest turn."""
    vectors = np.array(embedder.embed([turn.text for turn in turns]), float)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    clusters, threshold = [], Settings().cluster_similarity
    for place, vector in enumerate(vectors):
        # Average linkage: a dot product with the members' mean is the mean cosine with them.
        likeness = [vectors[members].mean(axis=0) @ vector for members in clusters]
        if max(likeness, default=0) >= threshold:
            clusters[np.argmax(likeness)].append(place)
        else:
            clusters.append([place])
    return [
        replace(turns[own[-1]], text=extract(" ".join(turns[p].text for p in own), _SUMMARY_SHARE))
        for own in sorted(clusters, key=max)
    ]


def context_for(history, arm, budget, embedder):
    (question,) = history.questions
    turns = sorted(history.turns, key=lambda turn: turn.at)
    if arm is None:
        scores = Cosine(turns, embedder).scores(question.text)
        return top_turns(turns, scores, budget, _ITEMS)[0]
    clock = Clock()
    with Memory(":memory:", embedder=embedder, clock=clock, settings=arm.settings) as memory:
        stream(memory, clock, summarised(turns, embedder) if arm.summarises else turns, sleeps=True)
        asked = {"budget": budget, "limit": _ITEMS, "now": question.at, "track": False}
        return memory.recall(question.text, **asked).text


def run(histories, arms, reader, judge, embedder, *, budget, reply_tokens):
    for history in histories:
        (question,) = history.questions
        for arm in arms:
            context = context_for(history, ARMS[arm], budget, embedder)
            asked = {"style": IN_FULL, "max_tokens": reply_tokens, "today": question.at}
            reply = read(reader, context, question, **asked)
            correct = is_correct(judge, question, reply, max_tokens=reply_tokens)
            yield Trial(arm, question.type, question.text, question.answer, context, reply, correct)


def report(trials):
    arms = list(dict.fromkeys(trial.arm for trial in trials))
    types = sorted({trial.type for trial in trials})
    by_arm = {arm: [trial for trial in trials if trial.arm == arm] for arm in arms}
    scores = {arm: np.array([bool(t.correct) for t in by_arm[arm]], float) for arm in arms}
    rows = [
        [
            arm,
            *(100 * fmean(bool(t.correct) for t in own if t.type == type_) for type_ in types),
            show_mean(scores[arm], 100),
            show_mean(scores[arm] - scores[arms[0]], 100),
            round(fmean(count_tokens(trial.context) for trial in own)),
            sum(trial.correct is None for trial in own),
        ]
        for arm, own in by_arm.items()
    ]
    header = ["Arm", *types, "All", f"Less {arms[0]}", "Context tokens", "No verdict"]
    print_table(f"Judged correct, % of {len(scores[arms[0]])} (95% interval)", header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("longmemeval", type=Path, help="LongMemEval's JSON file, or its folder")
    parser.add_argument("--reader", required=True, help="such as openai:MODEL@URL")
    parser.add_argument("--judge", required=True, help="likewise")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=DEFAULT_ARMS, metavar="ARM")
    parser.add_argument("--questions", type=int, help="a seeded sample of this many")
    parser.add_argument("--budget", type=int, default=6_000, help="the most tokens of a context")
    parser.add_argument("--reply-tokens", type=int, default=4_096, help="the most of a reply")
    parser.add_argument("--dump", type=Path, help="write each context and reply, as JSON Lines")
    options = parser.parse_args()
    histories = load_longmemeval(options.longmemeval)
    random.Random(0).shuffle(histories)
    models = CachedModel(options.reader), CachedModel(options.judge), CachedEmbedder()
    limits = {"budget": options.budget, "reply_tokens": options.reply_tokens}
    arms = list(dict.fromkeys(options.arms))
    trials = list(run(histories[: options.questions], arms, *models, **limits))
    if options.dump:
        options.dump.write_text("".join(f"{json.dumps(asdict(trial))}\n" for trial in trials))
    report(trials)


if __name__ == "__main__":
    main()
