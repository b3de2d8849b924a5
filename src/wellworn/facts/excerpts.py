"""What a language model is shown of a conversation: new turns, those around them, related facts."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from wellworn.engine.scope import Scope, context_size
from wellworn.facts.claim import NO_LONGER, USER
from wellworn.facts.extractor.sincerity import MAX_CHARACTERS
from wellworn.facts.graph import Aliases
from wellworn.facts.rules import book
from wellworn.records import Fact, StoredMessage
from wellworn.store import facts as stored
from wellworn.store import records
from wellworn.store.transaction import Transaction
from wellworn.text.entities import entity_key
from wellworn.text.spans import clip, sentences, without_envelope
from wellworn.text.terms import count_tokens, terms

#: New turns get a quarter of the context that the instructions leave. The rest is for the turns
#: around them, the held facts and the reply.
_INSTRUCTION_TOKENS, _MOST_NEW_TOKENS = 1_500, 2_000
#: In tokens. With less room than this, the prompt is refused as too long.
_SHORTEST_PART = 40
_TURNS_BEFORE, _TURNS_AFTER = 2, 1
_CONTEXT_CHARACTERS = 400
#: A turn that is further from a new one than this is of another conversation.
_PAUSE = timedelta(hours=6)

#: Related facts are chosen among this many latest assertions about the speakers and what they name.
_CONSIDERED = 600
_NEWEST = 40
_LONGEST_ENTITY_WORDS = 3
_FACTS_SHOWN, _MORE_FOR_EACH_TURN = 12, 4
#: What sharing a word with a turn adds to a fact's cosine with it.
_SHARED_WORD = 0.3


class Turn(NamedTuple):
    """A message, or as much of it as one call shows."""

    seq: int
    message: StoredMessage
    text: str
    is_new: bool

    @property
    def speaker(self) -> str:
        if self.message.role == "assistant":
            return "assistant"
        return self.message.speaker or USER

    @property
    def heading(self) -> str:
        day, domain = self.message.at, self.message.domain
        return f"{day:%A} {day.day} {day:%B %Y}" + (f", about {domain}" if domain else "")

    @property
    def label_tokens(self) -> int:
        """The most that the prompt adds to its text."""
        return count_tokens(f"\n\n{self.heading}\nNEW {self.speaker}:\n")


@dataclass(frozen=True)
class Excerpt:
    """The part of a conversation that one call reads."""

    new: list[Turn]
    around: dict[int, list[Turn]]
    """By a new turn's `seq`, the turns just before and after it."""
    held: list[Fact]
    """All that may bear on the new turns, the closest first. Only the first few are shown."""

    @property
    def most_shown(self) -> int:
        return min(len(self.held), _FACTS_SHOWN + _MORE_FOR_EACH_TURN * (len(self.new) - 1))

    def turns(self, *, with_context: bool) -> list[Turn]:
        """In the order in which they were said."""
        new = {turn.seq for turn in self.new}
        beside = (turn for turns in self.around.values() for turn in turns if with_context)
        others = {turn.seq: turn for turn in beside if turn.seq not in new}
        return sorted([*self.new, *others.values()], key=lambda t: (t.message.at, t.seq))

    def before(self, turn: Turn) -> list[Turn]:
        return [each for each in self.around[turn.seq] if each.seq < turn.seq]

    def setting_of(self, turn: Turn) -> list[Turn]:
        """One new turn, between its neighbours."""
        return sorted([turn, *self.around[turn.seq]], key=lambda each: each.seq)


def excerpts(scope: Scope, messages: Sequence[StoredMessage], free: int) -> Iterator[Excerpt]:
    """`free` is the tokens that a prompt has left for new turns, with their dates and speakers."""
    with scope.read() as tx:
        seqs = records.seqs(tx, [message.id for message in messages])
    room = min((context_size(scope) - _INSTRUCTION_TOKENS) // 4, _MOST_NEW_TOKENS)
    present = sorted((m for m in messages if m.id in seqs), key=lambda m: (m.at, seqs[m.id]))
    whole = (Turn(seqs[m.id], m, without_envelope(m.text), is_new=True) for m in present)
    turns = (
        turn._replace(text=part)
        for turn in whole
        for part in _parts(turn.text, max(min(room, free - turn.label_tokens), _SHORTEST_PART))
    )
    for new in _batches(turns, room, free):
        with scope.read() as tx:
            around = {turn.seq: _around(tx, turn) for turn in new}
            held = _held(tx, new)
        yield Excerpt(new, around, _closest_first(scope, held, new))


def _parts(text: str, room: int) -> Iterator[str]:
    """Runs of whole sentences, each as long as fits."""
    run: list[str] = []
    size = 0
    for sentence in sentences(text[:MAX_CHARACTERS]):
        for piece in _pieces(sentence, room, width=room // 2):
            if run and size + count_tokens(piece) > room:
                yield " ".join(run)
                run, size = [], 0
            run.append(piece)
            size += count_tokens(piece)
    if run:
        yield " ".join(run)


def _pieces(text: str, room: int, width: int) -> list[str]:
    """Cuts it ever finer until each piece fits. A character can take up to four tokens."""
    if count_tokens(text) <= room:
        return [text]
    lines = textwrap.wrap(text, width)
    return [piece for line in lines for piece in _pieces(line, room, width // 2)]


def _batches(turns: Iterator[Turn], room: int, free: int) -> Iterator[list[Turn]]:
    batch: list[Turn] = []
    for turn in turns:
        said = sum(count_tokens(each.text) for each in (*batch, turn))
        labels = sum(each.label_tokens for each in (*batch, turn))
        if batch and (said > room or said + labels > free):
            yield batch
            batch = []
        batch.append(turn)
    if batch:
        yield batch


def _around(tx: Transaction, turn: Turn) -> list[Turn]:
    """Of a long turn, the end that is nearer to the new one."""
    message, before, after = turn.message, [], []
    found = stored.turns_beside(tx, turn.seq, message.session, _TURNS_BEFORE)
    for seq, other in sorted(found.items()):
        if not isinstance(other, StoredMessage) or abs(other.at - message.at) > _PAUSE:
            continue
        text = without_envelope(other.text)
        if seq < turn.seq:
            before.append(Turn(seq, other, text[-_CONTEXT_CHARACTERS:], is_new=False))
        else:
            after.append(Turn(seq, other, clip(text, _CONTEXT_CHARACTERS), is_new=False))
    return before + after[:_TURNS_AFTER]


def _held(tx: Transaction, new: Sequence[Turn]) -> dict[int, Fact]:
    """By `seq`, the facts about the speakers and whatever they name, the newest, and the rules."""
    aliases = Aliases(tx)
    names = {name for turn in new for name in aliases.family(entity_key(turn.speaker))}
    names.update(phrase for turn in new for phrase in _phrases(turn.text))
    newest = stored.newest_facts(tx, _NEWEST)
    names.update(entity_key(fact.entity) for fact in newest if isinstance(fact, Fact))
    found = stored.held_about(tx, names, _CONSIDERED) | book.by_seq(tx)
    domains, latest = {None, *(t.message.domain for t in new)}, max(t.message.at for t in new)
    return {
        seq: fact
        for seq, fact in found.items()
        if isinstance(fact, Fact) and fact.domain in domains and fact.at <= latest
        if not (fact.lesson or fact.text.startswith(NO_LONGER))
        if fact.type != book.RULE or book.is_rule(fact)
    }


def _phrases(text: str) -> Iterator[str]:
    """Every short run of words, since any of them may be an entity's name."""
    words = [word.strip(".,;:!?()\"'`").removesuffix("'s") for word in entity_key(text).split()]
    for length in range(1, _LONGEST_ENTITY_WORDS + 1):
        yield from (" ".join(words[n : n + length]) for n in range(len(words) - length + 1))


def _closest_first(scope: Scope, held: dict[int, Fact], new: Sequence[Turn]) -> list[Fact]:
    """Each new turn in rotation picks the closest fact that is left."""
    vectors = scope.vectors([*held, *(turn.seq for turn in new)])
    fact_terms = {seq: set(terms(fact.text)) - {USER} for seq, fact in held.items()}

    def ranking(turn: Turn) -> list[int]:
        said = set(terms(turn.text))

        def closeness(seq: int) -> tuple[float, int]:
            has_vectors = seq in vectors and turn.seq in vectors
            cosine = float(vectors[seq] @ vectors[turn.seq]) if has_vectors else 0.0
            return cosine + _SHARED_WORD * bool(said & fact_terms[seq]), seq

        return sorted(held, key=closeness, reverse=True)

    picks = (seq for rank in zip(*map(ranking, new), strict=True) for seq in rank)
    return [held[seq] for seq in dict.fromkeys(picks)]
