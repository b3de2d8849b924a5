"""Token F1 of a model's answers to LoCoMo: with no memory, with BM25's turns and with Wellworn.

    python -m benchmarks.answers.locomo LOCOMO --reader SPEC [--questions N] [--budget TOKENS]

The model only reads: the store is built without it. Replies are kept, so a stopped run resumes.
"""

import argparse
import calendar
import json
import random
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.answers.reader import AS_A_PHRASE, read, top_turns
from benchmarks.prequential.metrics import token_f1
from benchmarks.recall.baselines import Bm25
from benchmarks.support.conversations import Question, load_locomo
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.intervals import show_mean
from benchmarks.support.replies import CachedModel
from benchmarks.support.tables import print_table
from wellworn import Memory
from wellworn.text.terms import count_tokens

ARMS = ("No memory", "BM25", "Wellworn")
_ISO_DATE = re.compile(r"\b(\d{4})-(0[1-9]|1[0-2])(?:-(\d\d))?\b")


@dataclass
class Trial:
    """One question in one arm."""

    arm: str
    question: Question
    context: str
    evidence_shown: float
    reply: str = ""

    @property
    def f1(self):
        return token_f1(in_words(self.reply), [self.question.answer])


def in_words(reply):
    """Writes "2023-05-07" as LoCoMo's answers do, "7 May 2023", so that its form costs nothing."""

    def spelled(found):
        day = f"{int(found[3])} " if found[3] else ""
        return f"{day}{calendar.month_name[int(found[2])]} {found[1]}"

    return _ISO_DATE.sub(spelled, reply)


def sample(histories, count):
    """Seeded, and a larger sample starts with the smaller one."""
    asked = [(history, question) for history in histories for question in history.questions]
    random.Random(0).shuffle(asked)
    return asked[:count]


def prepare(asked, budget, embedder):
    """Each question's trials, without their replies."""
    trials, rankers = [], {}
    with Memory(":memory:", embedder=embedder) as store:
        for history, question in asked:
            memory = store.scoped(history.name)
            if history.name not in rankers:
                memory.remember(history.messages())
                rankers[history.name] = Bm25(history.turns)
            scores = rankers[history.name].scores(question.text)
            recalled = memory.recall(question.text, budget=budget, now=question.at, track=False)
            contexts = {
                "No memory": ("", []),
                "BM25": top_turns(history.turns, scores, budget),
                "Wellworn": (recalled.text, [item.key for item in recalled.items]),
            }
            for arm, (text, keys) in contexts.items():
                shown = len(question.evidence.intersection(keys)) / len(question.evidence)
                trials.append(Trial(arm, question, text, shown))
    return trials


def _row(name, trials, score=lambda trial: trial.f1):
    f1 = {arm: [score(trial) for trial in trials if trial.arm == arm] for arm in ARMS}
    gains = [ours - theirs for ours, theirs in zip(f1["Wellworn"], f1["BM25"], strict=True)]
    return [name, len(gains), *(show_mean(values, 100) for values in (*f1.values(), gains))]


def report(trials):
    rows = [_row("all", trials)]
    for type_ in sorted({trial.question.type for trial in trials}):
        rows.append(_row(type_, [trial for trial in trials if trial.question.type == type_]))
    rows.append(
        _row("all, dates as written", trials, lambda t: token_f1(t.reply, [t.question.answer]))
    )
    print_table("Token F1, % (95% interval)", ["", "Questions", *ARMS, "Wellworn less BM25"], rows)

    rows = []
    for arm in ARMS[1:]:
        own = [trial for trial in trials if trial.arm == arm]
        tokens = fmean(count_tokens(trial.context) for trial in own)
        rows.append([arm, tokens, 100 * fmean(trial.evidence_shown for trial in own)])
    print_table("Contexts", ["", "Mean tokens", "% of evidence turns"], rows)


def _as_json(trial):
    question = {"question": trial.question.text, "answer": trial.question.answer}
    return json.dumps(vars(trial) | question | {"type": trial.question.type, "f1": trial.f1})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path, help="LoCoMo's JSON file, or its folder")
    parser.add_argument("--reader", required=True, help="such as openai:MODEL@URL")
    parser.add_argument("--questions", type=int, default=100)
    parser.add_argument("--budget", type=int, default=200, help="the most tokens of a context")
    parser.add_argument("--reply-tokens", type=int, default=12, help="a reasoning model needs more")
    parser.add_argument("--dump", type=Path, help="write each context and reply, as JSON Lines")
    options = parser.parse_args()
    asked = sample(load_locomo(options.locomo), options.questions)
    trials, model = prepare(asked, options.budget, CachedEmbedder()), CachedModel(options.reader)
    for trial in trials:
        trial.reply = read(
            model, trial.context, trial.question, style=AS_A_PHRASE, max_tokens=options.reply_tokens
        )
    if options.dump:
        options.dump.write_text("".join(f"{_as_json(trial)}\n" for trial in trials))
    report(trials)


if __name__ == "__main__":
    main()
