"""Recall, record and advise as plain functions, for any framework that makes tools of functions."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from wellworn.api.results import Context, Receipt
from wellworn.errors import WellwornError
from wellworn.records import Step
from wellworn.text import markers
from wellworn.text.spans import clip

if TYPE_CHECKING:
    from wellworn.memory import Memory


def function_tools(
    memory: "Memory",
    *,
    agent: str | None = None,
    session: str | None = None,
    domain: str | None = None,
    budget: int = 1500,
    advise: bool = False,
    remember: bool = False,
) -> list[Callable[..., str]]:
    """Make `recall` and `record` as plain functions. The model cannot change their scope or labels.

    Args:
        memory: The handle that they use.
        agent: The agent that recalls, and whose work is recorded.
        session: The conversation or run that they belong to.
        domain: The area of work.
        budget: The most tokens that `recall` returns.
        advise: Add a tool `advise`, for single steps.
        remember: Add a tool to keep and replace statements. `recall` then lists the ids it needs.

    Returns:
        The functions, with docstrings for the model. They raise nothing: a refusal comes back as
        the tool's result, so that the model can correct its call.
    """

    def recall(query: str | list[str]) -> str:
        """Look up what was said, what is true and what worked before. Call it before a task.

        Args:
            query: The task or the question in plain words, or the last few messages.
        """
        try:
            found = memory.recall(query, budget=budget, agent=agent, session=session, domain=domain)
        except WellwornError as error:
            return f"Nothing was recalled. {error}"
        return describe_with_ids(found) if remember else describe_context(found)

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
            context: The context ids that memory gave during this task, with spaces between.
        """
        try:
            receipt = memory.record(
                task,
                outcome=outcome,
                steps=steps,
                lesson=lesson or None,
                context=context_ids(context),
                agent=agent,
                session=session,
                domain=domain,
            )
        except WellwornError as error:
            return f"Nothing was recorded. {error}"
        return describe_receipt(receipt)

    def advice(step: str, error: str | None = None) -> str:
        """Ask what earlier tasks learned about one step. Call it as soon as a step fails, with
        its error, to get the fix that worked before. Call it without an error before you first
        build, test, install or deploy, to be warned if that step usually fails.

        Args:
            step: The command, or the tool's name, exactly as it is run.
            error: What it printed, if it has failed.
        """
        try:
            found = memory.advise(asked_step(step, error), session=session, domain=domain)
        except WellwornError as refusal:
            return f"No advice was looked up. {refusal}"
        return describe_advice(found)

    def keep(text: str, replaces: str | None = None) -> str:
        """Keep something that was said or decided, and that will matter in a later session.

        Args:
            text: The words to keep, complete in themselves.
            replaces: The id of a record that this makes untrue, as recall listed it.
        """
        try:
            receipt = memory.remember(
                text, session=session, domain=domain, replaces=replaces or None
            )
        except WellwornError as error:
            return f"Nothing was remembered. {error}"
        return describe_receipt(receipt)

    advice.__name__, keep.__name__ = "advise", "remember"  # Arguments have those names here.
    return [recall, record, *([advice] if advise else []), *([keep] if remember else [])]


def asked_step(action: str, error: str | None, arguments: Mapping[str, Any] | None = None) -> Step:
    """A step that failed with `error`, or without one, a step that is about to run."""
    given = None if arguments is None else dict(arguments)
    return Step(action, error, given, outcome=False) if error else Step(action, arguments=given)


def context_ids(text: str | None) -> list[str]:
    return (text or "").replace(",", " ").split()


def describe_advice(advice: Context) -> str:
    if advice.items or advice.truncated:
        return describe_context(advice)
    return "Nothing is known about this step."


def describe_context(context: Context) -> str:
    if context.items:
        return f"{context.text}\nContext id: {context.id}"
    if context.degraded and not context.truncated:
        return "No keyword matched, and search by meaning is down for now. Try other words."
    return "Nothing fits the budget." if context.truncated else "Nothing relevant is remembered."


def describe_with_ids(context: Context, personal_scope: str | None = None) -> str:
    """The context, then the id and the opening of each of its records."""
    if not context.items:
        return describe_context(context)
    lines = (
        f"{record.id}{' (personal)' if record.scope == personal_scope else ''}: "
        + markers.neutralise(clip(record.text, 80))
        for record in (item.record for item in context.items)
    )
    return "\n".join([describe_context(context), markers.wrap("\n".join(lines))])


def describe_receipt(receipt: Receipt) -> str:
    lines = (
        " ".join(filter(None, [entry.status, entry.id, entry.reason and f"({entry.reason})"]))
        for entry in receipt.entries
    )
    return "\n".join(lines)
