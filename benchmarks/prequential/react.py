"""A ReAct actor (Yao et al. 2023) for text games, with MemCryst's revisit guard."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmarks.prequential.actor import Actor
from benchmarks.prequential.events import Recall, Result
from benchmarks.prequential.games import Game, Observation
from wellworn import Context, Step

MAX_ACTIONS = 30

_INSTRUCTIONS = """\
You are playing a text game. Go to a place before you do anything there.
Reply with exactly two lines:
Thought: one sentence on what to do next
Action: one of the valid actions, copied exactly"""
_MOVE = "go to "
_ACTION = re.compile(r"^\W{0,4}action\W{0,3}:(.*)$", re.IGNORECASE | re.MULTILINE)


@dataclass
class RevisitGuard:
    """Keeps an empty-handed actor from walking in circles. It lasts one game and uses no memory."""

    visited: dict[str, str] = field(default_factory=dict)  # each place, and what was seen there
    holding: bool = False

    def unvisited(self, commands: Sequence[str]) -> list[str]:
        places = (command.removeprefix(_MOVE) for command in commands if command.startswith(_MOVE))
        return [place for place in places if place not in self.visited]

    def redirect(self, command: str, commands: Sequence[str]) -> str:
        returning = command.startswith(_MOVE) and command.removeprefix(_MOVE) in self.visited
        unvisited = self.unvisited(commands)
        return _MOVE + unvisited[0] if returning and unvisited and not self.holding else command

    def note(self, command: str, seen: str) -> None:
        verb, _, rest = command.partition(" ")
        if command.startswith(_MOVE):
            self.visited[command.removeprefix(_MOVE)] = seen
        elif verb == "open" and rest in self.visited:
            self.visited[rest] = seen
        elif verb in ("take", "put", "move"):
            self.holding = verb == "take"


def play(
    game: Game, actor: Actor, recall: Recall, max_actions: int = MAX_ACTIONS, has_guard: bool = True
) -> Result:
    """Without the guard the prompt still lists the places, but no move is overruled."""
    task, observation = game.reset()
    context = recall(task)
    guard = RevisitGuard()
    steps: list[Step] = []
    calls = 0
    while not observation.won and len(steps) < max_actions:
        situation = _situation(task, observation, guard, steps)
        command, tries = _choose(actor, context, situation, observation.commands)
        if has_guard:
            command = guard.redirect(command, observation.commands)
        observation = game.step(command)
        guard.note(command, observation.text)
        steps.append(Step(command, observation.text))
        calls += tries
    return Result(task, float(observation.won), observation.won, steps, actor_steps=calls)


def _choose(
    actor: Actor, context: Context | None, situation: str, commands: Sequence[str]
) -> tuple[str, int]:
    """A valid command and the calls that it took: one retry, and then a look around."""
    valid = {command.lower(): command for command in commands}
    for tries in (1, 2):
        chosen = _action(actor.reply(_INSTRUCTIONS, context, situation, max_tokens=80))
        if chosen in valid:
            return valid[chosen], tries
        situation += f"\n\n{chosen[:80]!r} is not valid here. Copy one of the valid actions."
    return "look", tries


def _action(reply: str) -> str:
    labelled = _ACTION.search(reply)
    line = labelled[1] if labelled else reply.rpartition("\n")[2]
    return line.strip(" \t\r*`'\".").lower()


def _situation(
    task: str, observation: Observation, guard: RevisitGuard, steps: Sequence[Step]
) -> str:
    # Moves are many and are listed as places anyway, so they are the ones to be cut.
    commands = sorted(observation.commands, key=lambda command: command.startswith(_MOVE))
    sections = {
        "Task": [task],
        "Places visited": [f"{place}: {seen}" for place, seen in guard.visited.items()],
        "Places not yet visited": [", ".join(guard.unvisited(observation.commands)[:25])],
        "Last steps": [f"> {step.action}\n{step.observation}" for step in steps[-5:]],
        "You see": [] if steps else [observation.text],
        "Valid actions": commands[:30],
    }
    return "\n\n".join(
        f"{title}:\n" + "\n".join(lines) for title, lines in sections.items() if any(lines)
    )
