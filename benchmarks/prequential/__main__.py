"""Scores a language model on a stream of tasks, with memory and without. Each is scored first,
and only then written to memory. Several sources are interleaved, each in its own domain."""

import argparse
import importlib.util
import json
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.prequential import arms, events, react, report
from benchmarks.prequential.actor import Actor
from benchmarks.prequential.adapters import (
    alfworld,
    babi,
    dialsim,
    locomo,
    maths,
    programs,
    ruler,
    stream,
)
from benchmarks.prequential.runner import Arm, run
from wellworn import WellwornError
from wellworn.models.providers import resolve_llm

# These may differ when a run is resumed or added to. Any other option would mix two experiments.
_FREE_OPTIONS = ("arms", "seeds", "limit", "results")


def load(source, actor, options, has_guard):
    def play(game, recall):
        return react.play(game, actor, recall, options.actions, has_guard=has_guard)

    loaders = {
        "alfworld": lambda path, actor: alfworld.load(path, play),
        "babi": partial(babi.load, distractors=options.distractors),
        "contests": programs.load_contests,
        "dialsim": dialsim.load,
        "dialsim-renamed": partial(dialsim.load, renames=True, names=options.names),
        "locomo": locomo.load,
        "math": maths.load,
        "math-hard": partial(maths.load, level=5),
        "mbpp": programs.load_mbpp,
        "ruler": ruler.load,
        "stream": stream.load,
    }
    name, _, path = source.partition("=")
    if name not in loaders or not path:
        raise ValueError(f"a source is ADAPTER=PATH, with one of: {', '.join(loaders)}")
    loaded = loaders[name](Path(path), actor)
    if not any(isinstance(event, events.Task) for event in loaded):
        raise ValueError(f"{path} holds no task for {name}")
    return [replace(e, id=f"{name}/{e.id}", domain=e.domain or name) for e in loaded]


def arguments(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sources", nargs="+", metavar="ADAPTER=PATH")
    add("--actor", required=True, help="such as openai:qwen3:8b@http://HOST/v1")
    add("--results", type=Path, required=True, help="a folder; a run resumes")
    add("--llm", help="the model that memory itself uses, if any")
    add("--arms", nargs="+", choices=list(arms.ARMS), default=["none", "full"])
    add("--seeds", nargs="+", type=int, default=[0], help="one order for each")
    add("--limit", type=int, default=10**9, help="tasks from each source")
    add("--budget", type=int, default=1500, help="tokens of context")
    add("--sleep-every", type=int, default=30, help="tasks between sleeps")
    add("--frozen", action="store_true", help="learn nothing from the tasks")
    add("--store", help="each arm starts from its own copy of this store's default scope")
    add("--actions", type=int, default=react.MAX_ACTIONS, help="the most in one game")
    add("--thinking-tokens", type=int, default=0, help="more room, for a model that reasons")
    add("--distractors", type=Path, help="plain text to hide bAbI's statements in")
    add("--names", type=Path, help="JSON of more old and new names, for dialsim-renamed")
    return parser.parse_args(argv)


def _check_same_experiment(options):
    given = {name: str(value) for name, value in vars(options).items() if name not in _FREE_OPTIONS}
    file = options.results / "options.json"
    if file.exists() and any(options.results.glob("*.jsonl")):
        before = json.loads(file.read_text("utf-8"))
        if changed := [name for name in given if before.get(name) != given[name]]:
            raise ValueError(
                f"{options.results} is of a run with other options ({', '.join(changed)}); "
                "name a new folder"
            )
        return
    options.results.mkdir(parents=True, exist_ok=True)
    (options.results / "start.backup").unlink(missing_ok=True)
    file.write_text(json.dumps(given, indent=2), "utf-8")


def experiment(options, actor, embedder="auto"):
    """Plays every arm in every order. Gives the rows by arm, then by seed."""
    designs = {name: arms.ARMS[name] for name in options.arms}
    streams = {
        has_guard: [load(source, actor, options, has_guard) for source in options.sources]
        for has_guard in {design.has_guard for design in designs.values()}
    }
    _check_same_experiment(options)
    start = arms.snapshot(options.store, options.results) if options.store else None
    models = {"llm": options.llm or "none", "embedder": embedder}
    runs = {name: {} for name in designs}
    for seed in options.seeds:
        for name, design in designs.items():
            shuffled = (events.shuffled(each, seed) for each in streams[design.has_guard])
            order = events.interleaved(
                [events.first_tasks(s, options.limit) for s in shuffled], seed
            )
            log = options.results / f"{name}-{seed}.jsonl"
            with arms.memory_for(design, log, start, **models) as memory:
                arm = Arm(
                    memory,
                    {"kinds": design.kinds, "budget": options.budget},
                    sleep_every=options.sleep_every,
                    frozen=options.frozen,
                    key_prefix=arms.key_prefix(start),
                    has_model=bool(options.llm),
                )
                runs[name][seed] = list(run(order, arm, log))
    return runs


def main(argv=None):
    options = arguments(argv)
    try:
        actor = Actor(resolve_llm(options.actor), options.thinking_tokens)
        runs = experiment(options, actor)
    except (OSError, ValueError, WellwornError) as error:
        raise SystemExit(f"Error: {error}") from error
    labelled = {f"{name}-{seed}": rows for name in runs for seed, rows in runs[name].items()}
    print(report.table(labelled))
    if len(runs) > 1:
        print(f"\n{report.comparisons(runs)}")
    if importlib.util.find_spec("matplotlib"):
        report.plot(labelled, options.results / "curve.png")


if __name__ == "__main__":
    main()
