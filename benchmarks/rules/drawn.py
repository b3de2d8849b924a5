"""Lists the rules that are drawn from the users' turns of public sets, to be read and labelled.

Each distinct turn is read alone, by the grammar, so no store or embedder is needed.
"""

import argparse
from pathlib import Path

from benchmarks.skills import tau
from benchmarks.support import coding, conversations
from benchmarks.support.tables import print_table
from wellworn.facts.rules.grammar import read_rules


def chat_turns(histories):
    return (turn.text for each in histories for turn in each.turns if turn.role == "user")


def tau_turns(path):
    plays = tau.load(sorted(path.glob("*.json*")) if path.is_dir() else [path])
    return (said["content"] for play in plays for said in play.messages if said["role"] == "user")


def coding_turns(folder):
    for _, episodes in coding.streams(folder, "human.*"):
        for episode in episodes:
            yield episode["task"]
            yield from (turn["text"] for turn in episode["user_turns"])


SETS = {
    "longmemeval": lambda path: chat_turns(conversations.load_longmemeval(path)),
    "beam": lambda path: chat_turns(conversations.load_beam(path)),
    "locomo": lambda path: chat_turns(conversations.load_locomo(path)),
    "tau": tau_turns,
    "coding": coding_turns,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in SETS:
        parser.add_argument(f"--{name}", type=Path, nargs="+", help="the set's folder, or files")
    parser.add_argument("--turns", action="store_true", help="print the turn under each rule")
    options, rows = parser.parse_args(), []
    chosen = {name: paths for name in SETS if (paths := getattr(options, name))}
    if not chosen:
        parser.error("name at least one set")
    for name, paths in chosen.items():
        turns = dict.fromkeys(turn for path in paths for turn in SETS[name](path) if turn)
        drawn = {
            rule.text: turn
            for turn in turns
            for rule in read_rules(turn)
            if rule.force != "revoked"
        }
        for rule, turn in drawn.items():
            print(f"{name}: {rule}" + (f"\n    {turn!r}" if options.turns else ""))
        rows.append((name, len(turns), len(drawn)))
    print_table("Rules in real turns", ["Set", "Distinct turns", "Distinct rules"], rows)


if __name__ == "__main__":
    main()
