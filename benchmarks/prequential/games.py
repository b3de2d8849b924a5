"""What an actor sees of a text game."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Observation:
    text: str
    commands: Sequence[str]  # those that are admissible now
    won: bool = False


class Game(Protocol):
    def reset(self) -> tuple[str, Observation]:
        """Start over, giving the task and the opening scene."""

    def step(self, command: str) -> Observation: ...
