"""ALFWorld (Shridhar et al. 2021). An actor sees only a game's text and its admissible commands."""

import functools
import random
from dataclasses import dataclass
from pathlib import Path

from benchmarks.prequential.adapters.files import read_json
from benchmarks.prequential.events import Task
from benchmarks.prequential.games import Observation
from wellworn import Step


@functools.cache
def _environment():
    from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
    from textworld import EnvInfos
    from textworld.envs.pddl import PddlEnv

    _spare_repeated_work()
    return AlfredDemangler(PddlEnv(EnvInfos(won=True, admissible_commands=True)))


def _spare_repeated_work():
    """TextWorld translates each game four times and reparses each phrase, which triples a run."""
    import fast_downward
    from textworld.envs.pddl import textgen

    translate = functools.lru_cache(1)(fast_downward.pddl2sas)
    # The optimised translation is only for walkthroughs, which are never asked for.
    fast_downward.pddl2sas = lambda domain, problem, **_: translate(domain, problem)
    textgen._PARSER.parse = functools.cache(textgen._PARSER.parse)


@dataclass(frozen=True)
class Game:
    path: Path

    def reset(self):
        _environment().load(str(self.path))
        state = _environment().reset()
        scene, _, task = state.feedback.partition("Your task is to:")
        return task.strip(), Observation(scene.strip(), state["admissible_commands"])

    def step(self, command):
        state, _, _ = _environment().step(command)
        return Observation(state.feedback.strip(), state["admissible_commands"], state["won"])


def load(folder, play):
    """A task for each game under `folder`, in a fixed random order. `play(game, recall)` acts."""
    paths = sorted(Path(folder).rglob("game.tw-pddl"))
    random.Random(0).shuffle(paths)
    return [
        Task(f"game-{number}", functools.partial(play, Game(path)))
        for number, path in enumerate(paths)
    ]


def demonstrations(path):
    """The AgentInstruct successes (Zeng et al. 2023), each a task and its steps."""
    for trajectory in read_json(Path(path))["trajectories"]:
        pairs = trajectory["state_action_pairs"]
        seen = [pair["state"] for pair in pairs[1:]] + [None]
        steps = [Step(pair["action"], text) for pair, text in zip(pairs, seen, strict=True)]
        yield trajectory["task_description"], steps
