"""ALFWorld (Shridhar et al. 2021). An actor sees only a game's text and its admissible commands."""

import functools
import hashlib
import pickle
import random
import sqlite3
import zlib
from dataclasses import replace
from pathlib import Path

import msgspec

from benchmarks.prequential.adapters.files import read_json
from benchmarks.prequential.events import Task
from benchmarks.prequential.games import Observation
from benchmarks.support.embeddings import cache_folder
from wellworn import Step


@functools.cache
def _environment():
    from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
    from textworld import EnvInfos
    from textworld.envs.pddl import PddlEnv

    _spare_repeated_work()
    return AlfredDemangler(PddlEnv(EnvInfos(won=True, admissible_commands=True)))


def _spare_repeated_work():
    """TextWorld translates each game four times, and reparses and deeply copies for each phrase."""
    import fast_downward
    from textworld.envs.pddl import textgen
    from textworld.logic import Rule

    pddl2sas = fast_downward.pddl2sas

    @functools.lru_cache(1)
    def translate(domain, problem):
        def pickled():
            return zlib.compress(pickle.dumps(pddl2sas(domain, problem)), 1)

        return pickle.loads(zlib.decompress(_cached([domain, problem], pickled)))

    # The optimised translation is only for walkthroughs, which are never asked for.
    fast_downward.pddl2sas = lambda domain, problem, **_: translate(domain, problem)
    textgen._PARSER.parse = functools.cache(textgen._PARSER.parse)
    Rule.parse_conjunctive_query = functools.cache(Rule.parse_conjunctive_query)
    textgen.copy_context = lambda old: {
        **old,
        "variables": dict(old["variables"]),
        "mapping": dict(old["mapping"]),
    }


@functools.cache
def _cache():
    path = cache_folder() / "alfworld-engine.db"
    db = sqlite3.connect(path, timeout=120, isolation_level=None)
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
        "CREATE TABLE IF NOT EXISTS answers (digest BLOB PRIMARY KEY, answer BLOB NOT NULL)"
    )
    return db


def _cached(key, compute):
    """The bytes that `compute()` gives, which are kept on disk under `key`."""
    digest = hashlib.sha256(msgspec.json.encode(key)).digest()
    if row := _cache().execute("SELECT answer FROM answers WHERE digest = ?", [digest]).fetchone():
        return row[0]
    answer = compute()
    _cache().execute("INSERT OR IGNORE INTO answers VALUES (?, ?)", [digest, answer])
    return answer


class Game:
    """What the engine answered is kept on disk, so it runs only for a play that is new.

    All games share one engine: finish one before starting the next.
    """

    def __init__(self, path):
        self._path = path

    def reset(self):
        self._digest = hashlib.sha256(self._path.read_bytes()).hexdigest()
        self._commands = []
        self._played = None  # How many of them the engine has had, once it has this game.
        opening = self._observe()
        scene, _, task = opening.text.partition("Your task is to:")
        return task.strip(), replace(opening, text=scene.strip())

    def step(self, command):
        self._commands.append(command)
        return self._observe()

    def _observe(self):
        answer = _cached([self._digest, self._commands], self._catch_up)
        return msgspec.json.decode(answer, type=Observation)

    def _catch_up(self):
        if self._played is None:
            _environment().load(str(self._path))
            state, self._played = _environment().reset(), 0
        for command in self._commands[self._played :]:
            state, _, _ = _environment().step(command)
        self._played = len(self._commands)
        seen = Observation(state.feedback.strip(), state["admissible_commands"], state["won"])
        return msgspec.json.encode(seen)


def games(folder):
    """The games under `folder`, in a fixed random order."""
    paths = sorted(Path(folder).rglob("game.tw-pddl"))
    if not paths:
        raise ValueError(f"{folder} holds no game.tw-pddl files")
    random.Random(0).shuffle(paths)
    return [Game(path) for path in paths]


def load(folder, play):
    """A task for each game under `folder`. `play(game, recall)` acts."""
    return [
        Task(f"game-{number}", functools.partial(play, game))
        for number, game in enumerate(games(folder))
    ]


def demonstrations(path):
    """The AgentInstruct successes (Zeng et al. 2023), each a task and its steps."""
    for trajectory in read_json(Path(path))["trajectories"]:
        pairs = trajectory["state_action_pairs"]
        seen = [pair["state"] for pair in pairs[1:]] + [None]
        steps = [Step(pair["action"], text) for pair, text in zip(pairs, seen, strict=True)]
        yield trajectory["task_description"], steps
