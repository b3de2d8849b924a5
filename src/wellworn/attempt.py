"""One try at a task: recalls on entering, collects steps, and records the outcome on leaving."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from types import TracebackType
from typing import Any, Self

from wellworn.api.reads import Advise, Recall
from wellworn.api.request import Backend
from wellworn.api.results import Context, Receipt
from wellworn.api.writes import RecordEpisode, StepLike
from wellworn.base.checks import MAX_STEPS
from wellworn.errors import InvalidInput, WellwornError
from wellworn.records import Outcome, Step, read_outcome
from wellworn.write.episode_input import episode_of, fitted, read_steps

_ERROR_CHARS = 1_000
_EARLIER_STEPS = 201  # Advice looks no further back.


class Attempt:
    """One try at a task. `Memory.attempt(task)` makes it, for `with` or `async with`.

    Leaving the block records a success, unless `outcome` was set. An exception records a failure
    and is raised again. A cancellation or an interrupt records that the task expired. Steps that
    together pass an episode's limits are shortened to fit.
    """

    context: Context
    """What was recalled for the task."""

    def __init__(
        self, backend: Backend, work: RecordEpisode, budget: int | None, shared: tuple[str, ...]
    ) -> None:
        self._backend, self._work, self._budget, self._shared = backend, work, budget, shared
        self._steps: list[Step] = []
        self._outcome: Outcome = True
        self._advice: list[Context] = []
        self.lesson: str | None = None
        """Set it to store a note for next time with the episode."""
        self.receipt: Receipt | None = None
        """Set when the block ends. Give `receipt.ids[0]` to `feedback` for a later outcome."""

    @property
    def outcome(self) -> Outcome:
        """What leaving the block will record. It takes the forms that `record` takes."""
        return self._outcome

    @outcome.setter
    def outcome(self, outcome: Outcome) -> None:
        read_outcome(outcome)
        self._outcome = outcome

    def step(
        self,
        action: str,
        observation: object = None,
        *,
        arguments: Mapping[str, Any] | None = None,
        agent: str | None = None,
        outcome: Outcome = None,
    ) -> None:
        """Add a command or a tool call, and what came of it.

        Args:
            action: The command, or the tool's name.
            observation: What it printed or returned. Any object is kept as its `str`.
            arguments: The tool's arguments, as JSON values.
            agent: Who took the step, if not the attempt's agent.
            outcome: How this step ended, if you know. Otherwise it is read from the observation.

        Raises:
            InvalidInput: The action is empty, or the arguments or the outcome are malformed.
        """
        seen = None if observation is None else str(observation)
        given = None if arguments is None else dict(arguments)
        self._steps += read_steps([Step(action, seen, given, agent, outcome)])

    def advise(self, step: StepLike | None = None, *, budget: int | None = 150) -> Context:
        """Warn of a step that is about to run, or give the fix for one that failed.

        The attempt's outcome is credited to the advice. In async code, await `advise_async`.

        Args:
            step: A command or a step. By default, the latest one added.
            budget: The most tokens to return.

        Returns:
            A context. Usually it is empty.

        Raises:
            InvalidInput: No step is given, and none has been added.
        """
        earlier = self._steps[-_EARLIER_STEPS:]
        if step is None:
            if not earlier:
                raise InvalidInput("This attempt has no step yet. Pass the one about to run.")
            step = earlier.pop()
        elif earlier[-1:] == list(read_steps([step])):
            earlier.pop()  # It was added and then passed, but happened once.
        work = self._work
        advice = self._backend.run(
            Advise(step, earlier=earlier, domain=work.domain, session=work.session, budget=budget)
        )
        if advice.served:
            self._advice.append(advice)
        return advice

    async def advise_async(
        self, step: StepLike | None = None, *, budget: int | None = 150
    ) -> Context:
        """`advise`, without blocking the event loop.

        Args:
            step: A command or a step. By default, the latest one added.
            budget: The most tokens to return.

        Returns:
            A context. Usually it is empty.

        Raises:
            InvalidInput: No step is given, and none has been added.
        """
        return await asyncio.to_thread(self.advise, step, budget=budget)

    def __enter__(self) -> Self:
        # Bad arguments are refused now, and not after the work has been done.
        draft = episode_of(self._work, "", self._shared, datetime.now(UTC), UTC)
        self._work = replace(self._work, partners=draft.partners)
        query = Recall(
            draft.text,
            budget=self._budget,
            session=draft.session,
            domain=draft.domain,
            capability=draft.capability,
            agent=draft.agent,
        )
        self.context = self._backend.run(query)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        outcome, lesson = self._outcome, self.lesson
        if isinstance(error, Exception):
            outcome = False
            lesson = lesson or f"Raised {type(error).__name__}: {error}"[:_ERROR_CHARS]
        elif error is not None:
            outcome = "expired"
        work = replace(self._work, outcome=outcome, steps=fitted(self._steps), lesson=lesson)
        contexts = [self.context, *self._advice[-(MAX_STEPS - 1) :]]
        try:
            self.receipt = self._backend.run(replace(work, context=contexts))
        except WellwornError as failure:
            if error is None:
                raise
            error.add_note(f"Wellworn could not record this attempt: {failure}")

    async def __aenter__(self) -> Self:
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        await asyncio.to_thread(self.__exit__, kind, error, None)
