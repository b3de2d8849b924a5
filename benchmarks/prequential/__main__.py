"""Scores a language model on a stream of tasks, with memory and without. Each is scored first,
and only then written to memory. Several sources are interleaved, each in its own domain."""

import argparse
import functools
from dataclasses import replace
from pathlib import Path

from benchmarks.prequential import events, react, report
from benchmarks.prequential.actor import Actor
from benchmarks.prequential.adapters import alfworld, babi, locomo, programs, stream
from benchmarks.prequential.runner import Arm, run
from wellworn import Memory
from wellworn.models.providers import resolve_llm

KINDS = {"all": None, "facts": ["fact"], "skills": ["skill"], "episodes": ["episode"]}


def load(source, actor, options):
    loaders = {
        "alfworld": lambda path, actor: alfworld.load(
            path, lambda game, recall: react.play(game, actor, recall, options.actions)
        ),
        "babi": functools.partial(babi.load, distractors=options.distractors),
        "contests": programs.load_contests,
        "locomo": locomo.load,
        "mbpp": programs.load_mbpp,
        "stream": stream.load,
    }
    name, _, path = source.partition("=")
    if name not in loaders or not path:
        raise SystemExit(f"A source is ADAPTER=PATH, with one of: {', '.join(loaders)}.")
    loaded = loaders[name](Path(path), actor)
    return [replace(e, id=f"{name}/{e.id}", domain=e.domain or name) for e in loaded]


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", metavar="ADAPTER=PATH")
    parser.add_argument("--actor", required=True, help="such as openai:qwen3:8b@http://HOST/v1")
    parser.add_argument("--results", type=Path, required=True, help="a folder; a run resumes")
    parser.add_argument("--llm", help="the model that memory itself uses, if any")
    parser.add_argument("--arms", nargs="+", choices=["none", *KINDS], default=["none", "all"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="one order for each")
    parser.add_argument("--limit", type=int, default=10**9, help="tasks from each source")
    parser.add_argument("--budget", type=int, default=1500)
    parser.add_argument("--frozen", action="store_true", help="learn nothing from the tasks")
    parser.add_argument("--store", help="start from this store, not an empty one")
    parser.add_argument("--actions", type=int, default=react.MAX_ACTIONS)
    parser.add_argument("--thinking-tokens", type=int, default=0)
    parser.add_argument("--distractors", type=Path, help="plain text to hide bAbI's statements in")
    return parser.parse_args()


def main():
    options, runs = arguments(), {}
    actor = Actor(resolve_llm(options.actor), options.thinking_tokens)
    streams = [load(source, actor, options) for source in options.sources]
    for seed in options.seeds:
        orders = [events.first_tasks(events.shuffled(s, seed), options.limit) for s in streams]
        for name in options.arms:
            label = f"{name}-{seed}"
            with Memory(
                options.store or options.results / f"{label}.db", llm=options.llm
            ) as memory:
                recall = {"kinds": KINDS.get(name), "budget": options.budget}
                arm = Arm(None if name == "none" else memory, recall, frozen=options.frozen)
                log = options.results / f"{label}.jsonl"
                runs[label] = list(run(events.interleaved(orders, seed), arm, log))
    print(report.table(runs))
    report.plot(runs, options.results / "curve.png")


if __name__ == "__main__":
    main()
