"""Which prompts are worth a recall, and which of its results are worth a coding agent's tokens."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from wellworn.api.results import Context, Item
from wellworn.learn.verdicts import carries_on
from wellworn.records import Episode, Fact, StoredMessage
from wellworn.text.filler import is_filler
from wellworn.text.markers import strip_contexts

if TYPE_CHECKING:
    from wellworn.memory import Memory

_QUERY_CHARS = 2_000
_OFFERED_TOKENS, _GIVEN_TOKENS = 1_500, 500

# What a harness puts around or in front of the user's words.
_ADDITION = re.compile(r"\A\s*<(hook_context|system[-_]\w+|ide[-_]\w+)>.*?</\1>", re.DOTALL)
# No HTML tag has a dash or an underscore in its name, and every harness's notices do.
_NOTICE = re.compile(
    r"<[a-z]+(?:[-_][a-z]+)+[ >]|\[Request interrupted|This session is being continued"
    r"|/[\w:-]+\Z|System: Please continue"
)


def topic_of(prompt: str) -> str:
    """What the user asks about. It is empty for "continue", and for the harness's own notices."""
    while addition := _ADDITION.match(prompt):
        prompt = prompt[addition.end() :]
    said = strip_contexts(prompt).strip()[:_QUERY_CHARS]
    return "" if _NOTICE.match(said) or is_filler(said) or carries_on(said) else said


def recall(
    memory: "Memory", query: str, known: Sequence[str], session: str, compacted: float
) -> Context:
    """`known` are the ids that the model has been given, and `compacted` when it last forgot."""
    from wellworn.recall import render
    from wellworn.recall.request import Hit
    from wellworn.text.terms import count_tokens

    def is_in_view(item: Item) -> bool:
        is_lesson = isinstance(item.record, Fact) and item.record.lesson is not None
        is_own = item.session == session and item.recorded.timestamp() > compacted
        return is_own and not is_lesson

    found = memory.recall(query, budget=_OFFERED_TOKENS, exclude=known)
    entries, items, room = [], [], _GIVEN_TOKENS
    for item in found.items:
        if not is_in_view(item) and _is_of_use(item, query):
            hit = Hit(item.record, {})
            line = render.line(item.record, hit)
            if (cost := count_tokens(line)) <= room:
                entries.append(render.Entry(hit, item.record, render.heading(item.record), line))
                items.append(item)
                room -= cost
    return replace(found, items=tuple(items), text=render.lay_out(entries))


def _is_of_use(item: Item, query: str) -> bool:
    record = item.record
    if record.status != "active":
        return False
    if "source" not in record.metadata:
        return True
    if isinstance(record, Episode):
        return record.outcome == 1
    return not isinstance(record, StoredMessage) or record.role == "user"
