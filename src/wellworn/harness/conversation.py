"""What a coding agent is told at each moment of a conversation, whatever its harness.

The engine is imported only where it is needed: many hooks have nothing to say.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from wellworn.api.internal import ReadBrief, RunDueJobs
from wellworn.api.results import Context, Item, Served
from wellworn.errors import WellwornError
from wellworn.harness.adapters import Event, Moment
from wellworn.harness.pauses import Pauses
from wellworn.harness.project import Project
from wellworn.harness.session import Injection, Session, State, cue_of_prompt, cue_of_step, digest
from wellworn.learn.lesson_text import has_advice
from wellworn.learn.steps import Action, read_actions
from wellworn.records import Fact, Step
from wellworn.text.markers import neutralise, wrap
from wellworn.text.terms import count_tokens

if TYPE_CHECKING:
    from wellworn.memory import Memory

_BRIEF_CHARS = 8_000  # Codex cuts a hook's text at about 2,500 tokens, and Claude Code at 10,000.
_AT_A_STEP: tuple[Moment, ...] = ("before_tool", "after_tool")

_log = logging.getLogger("wellworn")


@dataclass
class Conversation:
    event: Event
    project: Project
    session: Session
    pauses: Pauses
    open_memory: Callable[[], "Memory"]
    commit: Callable[[], None]
    """Comes before a text is noted as given. It raises if the caller has stopped waiting."""

    def answer(self) -> str:
        handlers: dict[Moment, Callable[[], str]] = {
            "start": self._start,
            "subagent": self._start_subagent,
            "prompt": self._prompt,
            "before_tool": self._before_tool,
            "after_tool": self._after_tool,
            "compacting": self._compacting,
            "stop": self._stop,
            "end": self._stop,
        }
        return handlers[self.event.hook.moment]()

    @cached_property
    def memory(self) -> "Memory":
        return self.open_memory()

    @property
    def agent(self) -> str:
        return self.event.agent or self.session.state.subagent

    # The start of a context

    def _start(self) -> str:
        source, lost = self.event.source, self.event.harness.lost_on_resume
        self.session.clear_old()
        if source == "resume" and self.session.state.is_compacting and not lost:
            return ""  # Codex starts twice, and the second start is the compaction's.
        self.project.sync(self.memory)
        with self.session.editing() as state:
            state.harness, state.subagent = self.event.harness.name, ""
            self._forget(state, lost if source == "resume" else None)
            if source in ("compact", "clear") and not self.agent:
                state.is_compacting, state.compacted = False, time.time()
        return self._brief("start", is_new=source == "startup")

    def _start_subagent(self) -> str:
        from wellworn.harness.capture import has_inherited

        # It has not seen what its parent has just learned.
        parent = replace(self.event, agent="", transcript=self.event.parent_transcript)
        self._capture_if_possible(parent)
        if has_inherited(self.event):
            with self.session.editing() as state:
                state.injections += [
                    Injection(each.moment, each.at, 0, each.served, self.agent)
                    for each in state.known_to("")
                ]
        return self._brief("subagent")

    def _compacting(self) -> str:
        if self.event.harness.is_silent_after_compaction and self.event.is_automatic:
            return ""  # Gemini CLI says this before every request, whether or not it compacts.
        with self.session.editing() as state:
            state.is_compacting = True
        self._capture_if_possible()
        if self.event.harness.is_silent_after_compaction:
            with self.session.editing() as state:
                self._forget(state, None)
                state.compacted = time.time()
                state.due_a_brief.add(self.agent)
        return ""

    def _forget(self, state: State, moments: Sequence[Moment] | None) -> None:
        for injection in state.known_to(self.agent):
            injection.is_forgotten = moments is None or injection.moment in moments

    def _brief(self, moment: Moment, *, is_new: bool = False) -> str:
        from wellworn.memory import send

        known = _ids(self.session.state.known_to(self.agent))
        brief = send(
            self.memory, ReadBrief(_BRIEF_CHARS, known, self.session.id if is_new else None)
        )
        with self._giving() as state:
            if brief.ids and set(brief.ids) <= set(_ids(state.known_to(self.agent))):
                return ""  # A hook that runs beside this one has come first.
            state.due_a_brief.discard(self.agent)
            self._note(state, moment, brief.text, [Served("", id_, 0) for id_ in brief.ids])
        return brief.text

    def _brief_if_due(self) -> str:
        if self.agent not in self.session.state.due_a_brief:
            return ""
        return self._brief("subagent" if self.agent else "start")

    # Prompts

    def _prompt(self) -> str:
        from wellworn.harness import prompts

        memory = self.memory  # A store that cannot be opened is reported at the first prompt.
        with self.session.editing() as state:
            state.turn, state.subagent, state.is_compacting = state.turn + 1, "", False
        brief = self._brief_if_due()
        if not (query := prompts.topic_of(self.event.prompt)):
            return brief
        known = _ids(state.known_to(self.agent))
        context = prompts.recall(memory, query, known, self.session.id, state.compacted)
        if context.served:
            with self._giving() as state:
                self._note(state, "prompt", context.text, context.served, cue_of_prompt(query))
        return _joined([brief, context.text])

    # Tool calls

    def _before_tool(self) -> str:
        if self.event.is_delegating:
            self._capture_if_possible()
            if not self.event.harness.names_subagents:
                with self.session.editing() as state:
                    state.subagent = f"subagent-{time.time_ns()}"
                    state.due_a_brief.add(state.subagent)
            return ""
        if not self.event.harness.hears_before_tool:
            return ""
        return _joined(self._advise(step, self._warnings(step)) for step in self._steps())

    def _after_tool(self) -> str:
        if self.event.is_delegating:
            with self.session.editing() as state:
                state.due_a_brief.discard(state.subagent)
                state.subagent = ""
            return ""
        texts = [self._brief_if_due()]
        for step in self._steps():
            found = self._fixes(step)
            if not self.event.harness.hears_before_tool:
                # It is now known whether the call failed, but a rule still needs saying.
                broken = self._warnings(replace(step, observation=None, outcome=None))
                found = [_only(each, lambda item: "rule" in item.why) for each in broken] + found
            texts.append(self._advise(step, found))
        return _joined(texts)

    def _steps(self) -> list[Step]:
        return [step for step in self.event.steps if "wellworn" not in step.action]

    def _warnings(self, step: Step) -> list[Context]:
        """Earlier steps can only make a warning needless, so they are read only if there is one."""
        from wellworn.harness.capture import latest_steps

        context = self.memory.advise(step, session=self.session.id)
        if not self._new(context).served:
            return []
        # An earlier run of the same command would pass for a warning that has been given.
        own = Action(step)
        others = (a for a in read_actions(latest_steps(self.event, self.session)) if a.has_run)
        earlier = [a.step for a in others if not a.edits and _names(a).isdisjoint(_names(own))]
        if earlier:
            context = self.memory.advise(step, earlier=earlier, session=self.session.id)
        return [context]

    def _fixes(self, step: Step) -> list[Context]:
        action = Action(step)
        if action.error is None or (action.is_file_tool and action.effect != "run"):
            return []
        context = self.memory.advise(step, session=self.session.id)
        if not context.served and self._was_fixed_in_this_task(action.error.signature):
            self._capture_if_possible()
            context = self.memory.advise(step, session=self.session.id)
        return [context]

    def _was_fixed_in_this_task(self, signature: str) -> bool:
        """A task is captured when it ends, and a long one can meet an error twice."""
        from wellworn.harness.capture import latest_steps
        from wellworn.learn.fixes import encounters

        if digest(signature) not in self.session.state.errors:
            with self.session.editing() as state:
                state.errors.add(digest(signature))
            return False
        met = encounters(read_actions(latest_steps(self.event, self.session)))
        return any(each.fix and each.error.signature == signature for each in met)

    def _advise(self, step: Step, contexts: Sequence[Context]) -> str:
        if not any(self._new(context).served for context in contexts):
            return ""
        with self._giving() as state:  # A call that runs beside this one may have come first.
            new = [self._new(context) for context in contexts]
            lines = [neutralise(f"- {item.text}") for context in new for item in context.items]
            text = wrap("\n".join(lines)) if lines else ""
            served = [each for context in new for each in context.served]
            self._note(state, self.event.hook.moment, text, served, cue_of_step(step))
        return text

    def _new(self, context: Context) -> Context:
        """Advice at a step is given once in a context, even if the start listed its rule or lesson.

        A model that makes the mistake has lost sight of that list.
        """
        state = self.session.state
        given = [each for each in state.known_to(self.agent) if each.moment in _AT_A_STEP]
        advised = {(each.id, each.version) for injection in given for each in injection.served}
        just_recalled = _ids(
            each
            for each in state.known_to(self.agent)
            if each.moment == "prompt" and each.turn == state.turn
        )

        def is_new(item: Item) -> bool:
            is_lesson = isinstance(item.record, Fact) and item.record.lesson is not None
            is_fresh_in_mind = is_lesson and item.id in just_recalled
            # The model reads a warning beside the call's result, so one without a fix is no news.
            is_news = has_advice(item.record) and not is_fresh_in_mind
            return is_news and (item.id, item.version) not in advised

        withheld = tuple(
            each for each in context.withheld if (each.id, each.version) not in advised
        )
        return replace(_only(context, is_new), withheld=withheld)

    # The end of a turn

    def _stop(self) -> str:
        from wellworn.harness.capture import capture, capture_subagents
        from wellworn.memory import send

        transcript = self.event.transcript
        if self.event.agent and not (transcript and transcript.exists()):
            return ""  # The subagent that writes a compaction's summary leaves no transcript.
        capture(self.memory, self.event, self.session, self.pauses)
        if transcript and not self.event.harness.names_subagents:  # They have no stop of their own.
            capture_subagents(self.memory, self.event, self.session, self.pauses)
        if self.event.hook.background or self.event.hook.moment == "end":  # Nobody is waiting.
            send(self.memory, RunDueJobs())
        self.project.sync(self.memory)
        return ""  # Any output would make the agent carry on.

    def _capture_if_possible(self, event: Event | None = None) -> None:
        """The next stop captures it otherwise."""
        from wellworn.harness.capture import capture

        event = event or self.event
        try:
            if event.transcript and event.transcript.is_file():
                capture(self.memory, event, self.session, self.pauses)
        except WellwornError as error:
            _log.warning("The conversation so far was not captured. %s", error)

    # What has been given

    @contextmanager
    def _giving(self) -> Iterator[State]:
        self.commit()
        with self.session.editing() as state:
            yield state

    def _note(
        self, state: State, moment: Moment, text: str, served: Sequence[Served], cue: str = ""
    ) -> None:
        if text or served:
            tokens = count_tokens(text) if text else 0
            given = Injection(
                moment, time.time(), tokens, list(served), self.agent, cue, state.turn
            )
            state.harness = self.event.harness.name
            state.injections.append(given)


def _names(action: Action) -> set[str]:
    return {command.name for command in action.acting} or {action.name}


def _ids(injections: Iterable[Injection]) -> list[str]:
    return [id_ for injection in injections for id_ in injection.ids]


def _only(context: Context, is_wanted: Callable[[Item], bool]) -> Context:
    return replace(context, items=tuple(filter(is_wanted, context.items)), withheld=())


def _joined(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, texts))
