"""The language model as every adapter's actor, with the same prompt in every arm."""

from dataclasses import dataclass

from wellworn import Context
from wellworn.models.prompting import without_thinking
from wellworn.models.protocols import LanguageModel, Prompt


@dataclass(frozen=True)
class Actor:
    model: LanguageModel
    thinking_tokens: int = 0  # room on top of each reply's limit, for a model that reasons first
    timeout: float = 600.0

    def reply(self, instructions: str, context: Context | None, task: str, max_tokens: int) -> str:
        remembered = f"{context.text}\n\n" if context is not None and context.items else ""
        prompt = Prompt(
            system=instructions,
            user=remembered + task,
            max_tokens=max_tokens + self.thinking_tokens,
            timeout=self.timeout,
        )
        return without_thinking(self.model.complete(prompt).text)
