"""Lets private scopes teach a shared one without telling it anything about their users.

A trace leaves its scope with a placeholder for each value and a salted hash for each other word.
A word is written out only once three scopes have used it, when it is nobody's own.
"""

import hashlib
import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache

from wellworn.engine import jobs
from wellworn.engine.writer import Writer
from wellworn.learn import shared_lessons
from wellworn.learn.shared_lessons import LEAST_SCOPES
from wellworn.learn.skills.traces import (
    COMMAND,
    HIDDEN,
    Token,
    Trace,
    TracedCall,
    find_value,
    is_filler_word,
    is_serial,
    replace_spans,
    shape_of,
    tokens,
)
from wellworn.records import Episode, Step
from wellworn.store import learning, records, scopes
from wellworn.store.transaction import Transaction

# A placeholder tells the shape of its value, so that a shared skill can bind its slots.
_KINDS = {"email": "e", "id": "i", "text": "t", "word": "v"}
_SALT = "skills.sharing_salt"
_TARGETS = "skills.shared_with"


def offer(w: Writer, episode: Episode, target_name: str) -> None:
    """Stores, or replaces, the stripped trace of `episode` in the shared scope."""
    target = w.into(target_name)
    offer_id = _offer_id(w.name, episode.id)
    exists = records.get(target.tx, offer_id) is not None
    if not exists and episode.outcome is None and not shared_lessons.fixed_errors(episode):
        return
    scopes.put_state(w.tx, _TARGETS, sorted({target_name, *targets(w.tx)}))
    salt = scopes.get_state(target.tx, _SALT) or secrets.token_hex(16)
    scopes.put_state(target.tx, _SALT, salt)
    origin, hashes = _hashed("o", salt, w.name), set()

    @cache
    def conceal(word: str) -> str:
        hashed = _hashed("w", salt, word)
        hashes.add(hashed)
        return word if learning.is_used_by(target.tx, hashed, LEAST_SCOPES - 1, origin) else hashed

    stripped = _Stripper(Trace(episode, origin), conceal).episode(offer_id, target)
    if exists:
        target.revise(stripped)
    else:
        target.add(stripped)
    learning.queue(target.tx, [stripped], origin)
    learning.begin_reading(target.tx, target.tx.last_seq + 1)
    learning.add_words(target.tx, offer_id, origin, hashes)
    shared_lessons.offer(w, target, episode, stripped, lambda text: _hashed("l", salt, text))
    jobs.note_write(target, episodes=1)


def targets(tx: Transaction) -> list[str]:
    """The scopes that this one has shared with."""
    return list(scopes.get_state(tx, _TARGETS, []))


def offers_of(w: Writer, target: Writer, ids: Collection[str]) -> list[str]:
    """What `ids` gave to `target`. If they are the scope's last episodes, all that it gave."""
    if not learning.has_episode_besides(w.tx, set(ids)):
        return learning.offered_by(
            target.tx, _hashed("o", scopes.get_state(target.tx, _SALT, ""), w.name)
        )
    return list(records.seqs(target.tx, [_offer_id(w.name, id_) for id_ in ids]))


def _offer_id(scope: str, episode_id: str) -> str:
    return f"epi_{hashlib.blake2b(f'{scope} {episode_id}'.encode(), digest_size=10).hexdigest()}"


def _hashed(kind: str, salt: str, text: str) -> str:
    digest = hashlib.blake2b(text.encode(), key=salt.encode(), digest_size=8).digest()
    return f"~{kind}{int.from_bytes(digest) % 10**14:014d}"


class _Stripper:
    """Keeps a trace's shape, and which of its values are the same, but not what they are."""

    def __init__(self, trace: Trace, conceal: Callable[[str], str]) -> None:
        self._trace, self._conceal = trace, conceal
        self._salt = secrets.token_hex(16)
        arguments = (
            text
            for call in trace.calls
            for name, text in call.fields.items()
            if name != call.command
        )
        stated = filter(None, (find_value(text, trace.task) for text in arguments))
        self._stated = [
            *(span for span in stated if not is_filler_word(span.text)),
            *trace.particulars,
        ]
        self._values: set[str] = set()

    def episode(self, offer_id: str, target: Writer) -> Episode:
        source, calls = self._trace.episode, self._trace.calls
        steps = [self._step(call) for call in calls]
        return Episode(
            id=offer_id,
            text=self._text(self._trace.task.lower()),
            scope=target.name,
            at=target.now,
            recorded=target.now,
            status="archived",
            steps=tuple(
                replace(step, observation=self._shown(call))
                for step, call in zip(steps, calls, strict=True)
            ),
            outcome=source.outcome,
            result=source.result,
            capability=source.capability and self._conceal(source.capability),
            domain=source.domain and self._conceal(source.domain),
        )

    def _step(self, call: TracedCall) -> Step:
        outcome = 0.0 if call.failed else None
        if call.tool is None:
            return Step(self._text(call.fields[COMMAND]), outcome=outcome)
        arguments = {
            self._conceal(name): self._text(text) if name == call.command else self._argument(text)
            for name, text in call.fields.items()
        }
        return Step(self._conceal(call.tool), arguments=arguments, outcome=outcome)

    def _argument(self, text: str) -> str:
        """`#204` is the task's `204`."""
        bare = [token.text for token in tokens(text)]
        return self._placeholder(bare[0] if len(bare) == 1 else text)

    def _text(self, text: str) -> str:
        spans = filter(None, (find_value(value.text, text) for value in self._stated))
        words = {word: self._word(word) for word in tokens(text) if not is_filler_word(word.text)}
        values = {span: self._placeholder(span.text) for span in spans}
        for word in words:
            if inner := [s for s in values if s.start < word.stop and word.start < s.stop]:
                covered = any(s.start <= word.start and word.stop <= s.stop for s in inner)
                words[word] = "" if covered else self._placeholder(inner[0].text)
                values = {s: v for s, v in values.items() if covered or s not in inner}
        return replace_spans(text, {word: new for word, new in words.items() if new} | values)

    def _word(self, word: Token) -> str:
        is_value = word.quoted or is_serial(word.text) or word.text.isdigit()
        return self._placeholder(word.text) if is_value else self._conceal(word.text)

    def _placeholder(self, value: str) -> str:
        self._values.add(value)
        return _hashed(_KINDS[shape_of(value)], self._salt, value.lower())

    def _shown(self, call: TracedCall) -> str:
        """Of an observation, only which of the trace's values it held."""
        shown = [value for value in sorted(self._values) if find_value(value, call.observation)]
        return " ".join(map(self._placeholder, shown))


def readable(tx: Transaction, offers: Sequence[Episode]) -> list[Episode]:
    """The offers with just those words written out that three scopes use now."""
    salt = scopes.get_state(tx, _SALT, "")
    written = {word for episode in offers for word in _written_words(episode)}
    hashed = {_hashed("w", salt, word): word for word in written}
    common = {h: word for h, word in hashed.items() if learning.is_used_by(tx, h, LEAST_SCOPES)}
    rare = {word: h for h, word in hashed.items() if h not in common}

    def name(word: str) -> str:
        return common.get(word) or rare.get(word) or word

    def text(old: str) -> str:
        spaced = HIDDEN.sub(lambda match: " " * len(match[0]), old)
        hidden = replace_spans(old, {w: rare[w.text] for w in tokens(spaced) if w.text in rare})
        return HIDDEN.sub(lambda match: common.get(match[0], match[0]), hidden)

    def step(old: Step) -> Step:
        if old.arguments is None:
            return replace(old, action=text(old.action))
        arguments = {name(key): text(value) for key, value in old.arguments.items()}
        return replace(old, action=name(old.action), arguments=arguments)

    def episode(old: Episode) -> Episode:
        key = name(old.capability or "")
        return replace(
            old,
            text=text(old.text),
            steps=tuple(map(step, old.steps)),
            capability=None if HIDDEN.match(key) else key or None,
            domain=old.domain and name(old.domain),
        )

    return list(map(episode, offers))


def _written_words(episode: Episode) -> set[str]:
    names, texts = set(filter(None, [episode.capability, episode.domain])), [episode.text]
    for step in episode.steps:
        if step.arguments is None:
            texts.append(step.action)
        else:
            names.update([step.action, *step.arguments])
            texts.extend(step.arguments.values())
    words = (word.text for text in texts for word in tokens(HIDDEN.sub(" ", text)))
    return {n for n in names if not HIDDEN.match(n)} | {w for w in words if not is_filler_word(w)}
