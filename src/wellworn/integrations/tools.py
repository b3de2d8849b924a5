"""Recall and record as plain functions, for any framework that makes tools of functions."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from wellworn.errors import WellwornError
from wellworn.results import Context, Receipt

if TYPE_CHECKING:
    from wellworn.memory import Memory


def function_tools(
    memory: "Memory",
    *,
    agent: str | None = None,
    session: str | None = None,
    domain: str | None = None,
    budget: int = 1500,
) -> list[Callable[..., str]]:
    """`recall` and `record`, bound to one handle and these labels. The model can change neither.

    A refusal comes back as the tool's result, so that the model can correct its call.
    """

    def recall(query: str) -> str:
        """Look up what was said, what is true and what worked before. Call it before a task.

        Args:
            query: The task or the question, in plain words.
        """
        try:
            found = memory.recall(query, budget=budget, agent=agent, session=session, domain=domain)
        except WellwornError as error:
            return f"Nothing was recalled. {error}"
        return describe_context(found)

    def record(
        task: str,
        outcome: Literal["success", "failure", "unknown"],
        steps: list[str],
        lesson: str | None = None,
        context: str | None = None,
    ) -> str:
        """Record a finished task, so that the next one like it goes better.

        Args:
            task: What was to be done.
            outcome: How it ended. Say unknown unless you saw evidence.
            steps: The actions taken, in order.
            lesson: What to keep in mind next time, if anything.
            context: The context id that recall gave for this task.
        """
        try:
            receipt = memory.record(
                task,
                outcome=outcome,
                steps=steps,
                lesson=lesson or None,
                context=context or None,
                agent=agent,
                session=session,
                domain=domain,
            )
        except WellwornError as error:
            return f"Nothing was recorded. {error}"
        return describe_receipt(receipt)

    return [recall, record]


def describe_context(context: Context) -> str:
    if context.items:
        return f"{context.text}\nContext id: {context.id}"
    return "Nothing fits the budget." if context.truncated else "Nothing relevant is remembered."


def describe_receipt(receipt: Receipt) -> str:
    lines = (
        " ".join(filter(None, [entry.status, entry.id, entry.reason and f"({entry.reason})"]))
        for entry in receipt.entries
    )
    return "\n".join(lines)
