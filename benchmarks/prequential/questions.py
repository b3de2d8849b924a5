"""A question as a task: one recall, one call, one score."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from benchmarks.prequential.actor import Actor
from benchmarks.prequential.events import Recall, Result
from benchmarks.prequential.metrics import METRICS, chosen
from wellworn import Step

_SHORT_ANSWER = (
    "Answer the question from the records above it, if there are any. Reply with a word or a short "
    "phrase, not a sentence. Say 'unknown' only if no record bears on the question."
)
_EVERY_ANSWER = (
    "Answer the question from the records above it. List every answer, and nothing else."
)
_CHOICE = (
    "Answer the question from the records above it, if there are any. Reply with one of the "
    "choices, copied exactly, and nothing else."
)
_WORKED_ANSWER = "Solve the problem step by step, and end with the answer inside \\boxed{}."


@dataclass(frozen=True)
class Question:
    text: str
    answers: Sequence[str]
    metric: str = "f1"
    choices: Sequence[str] = ()
    at: datetime | None = None

    def play(self, actor: Actor, recall: Recall) -> Result:
        instructions, room = self._instructions()
        reply = actor.reply(instructions, recall(self.text, now=self.at), self._wording(), room)
        meant = chosen(reply, self.choices) if self.choices else reply
        score = METRICS[self.metric](meant, self.answers)
        return Result(self.text, score, success=score >= 0.5, steps=[Step(f"answer: {reply}")])

    def _instructions(self) -> tuple[str, int]:
        """What the actor is told, and how many tokens it may write."""
        if self.metric == "boxed":
            return _WORKED_ANSWER, 1024
        if self.metric == "contains":
            return _EVERY_ANSWER, 128
        return _CHOICE if self.choices else _SHORT_ANSWER, 48

    def _wording(self) -> str:
        lines = [f"Today is {self.at:%d %B %Y}."] if self.at else []
        lines.append(f"Question: {self.text}")
        if self.choices:
            lines.append(f"Reply with one of: {' | '.join(self.choices)}")
        return "\n".join(lines)
