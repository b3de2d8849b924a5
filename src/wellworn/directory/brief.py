"""Core memory for a coding agent, whose host cuts long texts short and who has no memory folder."""

from collections.abc import Iterable, Iterator

from wellworn.api.internal import Brief, ReadBrief
from wellworn.base.checks import checked_count, checked_list, checked_name
from wellworn.directory.core import gather
from wellworn.directory.pages import Paragraph
from wellworn.engine.scope import Scope
from wellworn.formats.markdown import unescape
from wellworn.learn.verdicts import carries_on
from wellworn.records import Fact, Record, StoredMessage
from wellworn.store import records
from wellworn.store.transaction import Transaction
from wellworn.text.filler import is_filler
from wellworn.text.markers import neutralise, wrap
from wellworn.text.spans import clip

_TURNS_READ = 100
_PROMPT_CHARS, _REPLY_CHARS = 200, 300
_SHORTEST_CUT = 400


def brief(scope: Scope, request: ReadBrief) -> Brief:
    room = checked_count(request.max_chars, "max_chars") - len(wrap(""))
    listed = checked_list(request.exclude, "exclude", "Pass only the latest.")
    excluded = {checked_name(id_, "An id in exclude") for id_ in listed}
    notes, lines = gather(scope, is_capped=True)
    left_off: list[Paragraph] = []
    with scope.read() as tx:
        facts = records.by_id(tx, [line.id for line in lines.facts]).values()
        excluded |= {fact.id for fact in facts if is_overheard_taste(fact)}
        if request.session is not None:
            left_off += _left_off(tx, checked_name(request.session, "session"))
    sections = {
        "# Rules, in the user's words": _unescaped(lines.rules),
        "# Pinned": _unescaped(lines.pinned),
        "# Lessons from earlier tasks": lines.lessons,
        "# Notes": [Paragraph(f"- {note.text}", note.id) for note in notes],
        "# Facts": _unescaped(lines.facts),
        "# Where the last conversation left off": left_off,
    }
    shown: list[str] = []
    ids: list[str] = []
    for heading, passages in sections.items():
        for text, id_ in (each for each in passages if each.id not in excluded):
            lead = "" if heading in shown else f"{heading}\n"
            text, free = _contained(text), room - len(lead) - 1
            if len(text) > free and heading in ("# Pinned", "# Notes") and free > _SHORTEST_CUT:
                text, id_ = clip(text, free // 2), ""  # Recall can still give the rest.
            if len(text) <= free:
                shown += [heading, text] if lead else [text]
                ids += [id_] if id_ else []
                room = free - len(text)
    return Brief(wrap("\n".join(shown)) if shown else "", tuple(ids))


def is_overheard_taste(fact: Record) -> bool:
    """In talk about code, "I don't like how…" is about the screen, and no taste of the user's."""
    return isinstance(fact, Fact) and fact.attribute == "likes" and "source" in fact.metadata


def _unescaped(passages: Iterable[Paragraph]) -> list[Paragraph]:
    return [Paragraph(unescape(text), id_) for text, id_ in passages]


def _contained(text: str) -> str:
    """Later lines are indented, so that none can pass for a heading or a marker."""
    return "\n  ".join(filter(None, map(neutralise, text.splitlines())))


def _left_off(tx: Transaction, session: str) -> Iterator[Paragraph]:
    """The last request that an agent got in another conversation, and its last words on it."""
    turns = records.latest_turns(tx, session, _TURNS_READ)
    captured = [t for t in turns if isinstance(t, StoredMessage) and "source" in t.metadata]
    reply = None
    for turn in (each for each in captured if each.session == captured[0].session):
        if turn.role == "assistant":
            reply = reply or turn
        elif turn.role != "user" or is_filler(turn.text) or carries_on(turn.text):
            # What answers "thanks" says nothing, but what answers "go on" ends the task.
            reply = reply if reply and len(reply.text) > _REPLY_CHARS // 3 else None
        elif turn.status != "active" or len(turn.text.split()) < 2 or _only_gave_a_rule(tx, turn):
            reply = None
        else:
            yield Paragraph(
                f"- The user, on {turn.at.date()}: {_start(turn, _PROMPT_CHARS)}", turn.id
            )
            if reply and reply.status == "active" and not is_filler(reply.text):
                yield Paragraph(f"- The agent's last words: {_start(reply, _REPLY_CHARS)}")
            return


def _only_gave_a_rule(tx: Transaction, turn: StoredMessage) -> bool:
    """The rule has a line of its own, unless it has since been dropped."""
    drawn = records.derived_from(tx, [turn.id])
    rules = sum(len(f.text) for f in drawn if isinstance(f, Fact) and f.type == "rule")
    return 2 * rules > len(turn.text)


def _start(turn: StoredMessage, length: int) -> str:
    return clip(" ".join(turn.text[: 4 * length].split()), length)
