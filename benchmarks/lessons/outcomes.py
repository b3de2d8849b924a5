"""How well outcomes are read from people's coding sessions.

    python -m benchmarks.lessons.outcomes FOLDER [--show]

FOLDER holds the `human.*.jsonl.xz` traces. The labels are of turns drawn at random, and are
model-labelled. A `refusal` is a turn in which the user turned down a call or a plan. The rules
were tuned on the parts `tune`, `test` and `fresh`. The `blind` part was labelled before they were
run on it: do not tune on it.
"""

import argparse
import csv
import json
import lzma
from collections import Counter
from pathlib import Path

from wellworn import Step
from wellworn.learn.steps import read_actions
from wellworn.learn.verdicts import carries_on, is_refusal, outcome_of, verdict_on

LABELS = Path(__file__).with_name("outcome_labels.csv")


def to_step(row):
    arguments = {"command": row["command"]} if row["tool"] == "shell" else row.get("arguments")
    outcome = "declined" if row.get("rejected") else not row["error"]
    return Step(row["tool"], arguments=arguments, observation=row["output"], outcome=outcome)


def read_session(session):
    """The verdict read in each turn, and the outcome of each task that has steps."""
    steps, verdicts, ends, start = list(map(to_step, session["steps"])), [], [], 0
    for turn in session["user_turns"]:
        text, done = turn["text"], steps[start : turn["before_step"]]
        actions = read_actions(done)
        if turn.get("rejection") or text.startswith("[Request interrupted"):
            # The harness writes these, so they start no task.
            verdicts.append("refusal" if any(map(is_refusal, actions[-1:])) else "none")
            continue
        said = verdict_on(actions, text) if verdicts else None
        verdicts.append({True: "approval", False: "correction", None: "none"}[said])
        if not carries_on(text):
            ends += [outcome_of(done, text)] if done else []
            start = turn["before_step"]
    return verdicts, ends + ([outcome_of(steps[start:])] if steps[start:] else [])


def report(name, pairs, kinds):
    right = sum(label == read for label, read in pairs if read in kinds)
    found = sum(read in kinds for _, read in pairs)
    wanted = sum(label in kinds for label, _ in pairs)
    print(f"{name}, {' + '.join(kinds)}: precision {right}/{found}, recall {right}/{wanted}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--show", action="store_true", help="print each turn read as a verdict")
    options = parser.parse_args()
    read, ends = {}, Counter()
    for path in sorted(options.folder.glob("human.*.jsonl.xz")):
        with lzma.open(path, "rt") as lines:
            for number, session in enumerate(map(json.loads, lines)):
                verdicts, outcomes_here = read_session(session)
                ends.update(outcomes_here)
                for position, verdict in enumerate(verdicts):
                    read[path.name.split(".")[1], str(number), str(position)] = verdict
                    if options.show and verdict in ("approval", "correction"):
                        print(f">{verdict}", repr(session["user_turns"][position]["text"][:130]))
    print(f"{len(read)} turns: {dict(Counter(read.values()))}")
    print(f"{ends.total()} tasks: {ends[True]} succeeded, {ends[False]} failed")
    with LABELS.open() as file:
        rows = list(csv.DictReader(file))
    for part in dict.fromkeys(row["part"] for row in rows):
        own = [row for row in rows if row["part"] == part]
        pairs = [(row["label"], read[row["file"], row["episode"], row["turn"]]) for row in own]
        report(part, pairs, ("approval", "correction", "refusal"))
        report(part, pairs, ("approval", "correction"))


if __name__ == "__main__":
    main()
