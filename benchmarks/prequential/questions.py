"""A question as a task: one recall, one call, one score."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from benchmarks.prequential.actor import Actor
from benchmarks.prequential.events import Recall, Result
from benchmarks.prequential.metrics import METRICS
from wellworn import Step

_SHORT_ANSWER = (
    "Answer the question from the records above it, if there are any. Reply with a word or a short "
    "phrase, not a sentence. Say 'unknown' only if no record bears on the question."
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
        instructions, room = (
            (_WORKED_ANSWER, 1024) if self.metric == "boxed" else (_SHORT_ANSWER, 48)
        )
        reply = actor.reply(instructions, recall(self.text, now=self.at), self._wording(), room)
        score = METRICS[self.metric](reply, self.answers)
        return Result(self.text, score, success=score >= 0.5, steps=[Step(f"answer: {reply}")])

    def _wording(self) -> str:
        lines = [f"Today is {self.at:%d %B %Y}."] if self.at else []
        lines.append(f"Question: {self.text}")
        if self.choices:
            lines.append(f"Reply with one of: {' | '.join(self.choices)}")
        return "\n".join(lines)
