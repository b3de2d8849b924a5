"""`remember`: from what a caller passes to stored messages and the facts in them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import tzinfo
from typing import Any, TypeAlias

import numpy as np

from wellworn.api.request import Labels
from wellworn.api.results import Entry, Receipt
from wellworn.api.writes import Remember
from wellworn.base.checks import checked_list, checked_name, optional_name
from wellworn.base.containers import batches
from wellworn.base.values import new_id
from wellworn.engine import jobs
from wellworn.engine.admission import (
    REMOVED,
    Admitted,
    Draft,
    admit,
    entry_without_write,
    input_digest,
)
from wellworn.engine.scope import Scope
from wellworn.engine.writer import IDENTITY_BYTES
from wellworn.errors import InvalidInput
from wellworn.facts import filing as facts
from wellworn.facts import supersession
from wellworn.formats.chat import as_message, usual_role
from wellworn.records import Message, StoredMessage
from wellworn.store import records, tombstones
from wellworn.store.transaction import Transaction
from wellworn.text.cleaning import clean_text, label_fields
from wellworn.text.secrets import mask
from wellworn.write.aftermath import Written, follow

Input: TypeAlias = Draft[StoredMessage] | Entry
"""A message ready to store, or what became of it."""

BATCH = 256

#: A question and its reply. So few turns can recur by chance: "continue", "Done".
_EXCHANGE = 2

# An alignment's score: gains for a matched turn and for reaching the session's last one...
_MATCH, _LAST = 3, 2
# ...less the cost of turns edited in place, of turns dropped or one inserted, and of any other gap.
_EDIT, _SKIP, _JUMP = 1, 2, 5
#: More than one exchange can score, unless it is the session's last.
_CONVINCING = _EXCHANGE * _MATCH + 1
#: So many turns do not recur in order by chance, however few the words that they use.
_LONG = 16
#: Only the newest stored turns are aligned, which keeps the cost linear in a session's length.
_MOST_ALIGNED = 1_000
_NEVER = -(2**30)


def remember(scope: Scope, request: Remember) -> Receipt:
    """Stores messages and the facts in them. It checks every input before it stores any."""
    content = request.content
    is_single = isinstance(content, str | Message | Mapping) or hasattr(content, "model_dump")
    if not is_single and (isinstance(content, bytes) or not isinstance(content, Iterable)):
        raise InvalidInput(
            f"Cannot remember a {type(content).__name__}. Pass a string, a Message, "
            "or a list of Messages or chat messages."
        )
    given: Any = [content] if is_single else content
    turns = checked_list(given, "content", "Remember it in batches, or `ingest` a file.")
    if request.replaces is not None and len(turns) != 1:
        raise InvalidInput(f"replaces goes with one message, not {len(turns)}. Nothing was stored.")
    run = MessageRun(scope, request)
    inputs = [run.draft(turn, None if is_single else place) for place, turn in enumerate(turns)]
    return run.store(inputs, resent=not is_single)


class MessageRun:
    """One call's or one import's messages. It counts equal ones, to tell repeats from reruns."""

    def __init__(self, scope: Scope, defaults: Remember, *, imported: bool = False) -> None:
        """`defaults` supplies what a message leaves unset."""
        self._replaces = defaults.replaces
        self._scope, self._defaults, self._imported = scope, defaults, imported
        self.zone: tzinfo = scope.settings.zone
        self._seen: Counter[bytes] = Counter()
        self._known_by_order: set[str] = set()

    def start_afresh(self) -> None:
        """The next file may repeat this one, and then adds nothing."""
        self._seen.clear()

    def draft(self, turn: object, place: int | None = None) -> Input:
        """The input ready to store, or why it is skipped. `place` is its index in a list."""
        try:
            message = as_message(turn)
            return self._draft(message, place) if message else _skipped("it has no text")
        except InvalidInput as error:
            if place is None:
                raise
            raise InvalidInput(f"Message {place}: {error} Nothing was stored.") from error

    def store(self, inputs: Sequence[Input], *, resent: bool = False) -> Receipt:
        """With `resent`, turns that a session already holds are recognised by their order."""
        if resent and self._known_by_order:
            return self._store_batch(inputs, resent=True)  # Their order is judged as a whole.
        return Receipt.joined(
            self._store_batch(batch, resent=False) for batch in batches(inputs, BATCH)
        )

    def _draft(self, message: Message, place: int | None) -> Input:
        text = clean_text(message.text, "The text")
        if not text.strip():
            return _skipped(
                "it is only a recalled context" if message.text.strip() else "it is empty"
            )
        labels = _labels(message, self._defaults, place)
        speaker = optional_name(_given(message.speaker, self._defaults.speaker), "speaker")
        role = checked_name(_given(message.role, self._defaults.role), "role")
        record = StoredMessage(
            id=new_id("msg"),
            text=text,
            speaker=speaker and mask(speaker),
            role=usual_role(role).lower(),
            **label_fields(labels, self._scope.name, self._scope.now(), self.zone),
        )
        digest = message_digest(record, is_dated=labels.at is not None)
        if message.at is None and record.key is None and record.session and not self._imported:
            self._known_by_order.add(record.id)
        if labels.at is None and not self._imported:
            return Draft(record, digest, is_dated=False)
        self._seen[digest] += 1
        return Draft(record, digest, self._seen[digest] - 1, labels.at is not None)

    def _without_resent(self, tx: Transaction, inputs: Sequence[Input]) -> list[Input]:
        sessions: dict[str, list[Draft[StoredMessage]]] = defaultdict(list)
        for draft in inputs:
            if isinstance(draft, Draft) and draft.record.id in self._known_by_order:
                sessions[draft.record.session or ""].append(draft)
        known = {}
        for session, drafts in sessions.items():
            known.update(_known_turns(tx, session, drafts))
        return [known.get(d.record.id, d) if isinstance(d, Draft) else d for d in inputs]

    def _without_known(self, tx: Transaction, inputs: Sequence[Input], resent: bool) -> list[Input]:
        """Puts an entry in place of each draft that needs no write, and so no embedding."""
        inputs = self._without_resent(tx, inputs) if resent else inputs
        keys = Counter(d.record.key for d in inputs if isinstance(d, Draft) and d.record.key)
        checked: list[Input] = []
        for item in inputs:
            # Drafts that share a key may change each other's result, so they all go to the write.
            if isinstance(item, Draft) and keys[item.record.key or ""] < 2:
                item = entry_without_write(tx, item) or item
            checked.append(item)
        return checked

    def _store_batch(self, inputs: Sequence[Input], resent: bool) -> Receipt:
        with self._scope.read() as tx:
            todo = self._without_known(tx, inputs, resent)
            revision, settings = tx.revision, self._scope.settings_in(tx)
        fresh = [draft.record for draft in todo if isinstance(draft, Draft)]
        if not fresh and self._replaces is None:
            return Receipt.of(entry for entry in todo if isinstance(entry, Entry))
        claims = facts.extract(settings, fresh)
        with self._scope.write(prepare=[*fresh, *facts.drafts(self._scope, claims)]) as w:
            old = None if self._replaces is None else supersession.replaceable(w.tx, self._replaces)
            if resent and w.tx.revision > revision + 1:  # Another writer came between.
                todo = self._without_known(w.tx, inputs, resent)
            results = [admit(w, d) if isinstance(d, Draft) else Admitted(d) for d in todo]
            written = [Written(r.record, r.previous) for r in results if r.record]
            derived, pending = follow(w, written, claims)
            if old:
                supersession.declare(w, old, results[0].entry.id)
            jobs.note_write(w, episodes=0)
        return Receipt.of((result.entry for result in results), derived, pending)


def _known_turns(
    tx: Transaction, session: str, drafts: Sequence[Draft[StoredMessage]]
) -> dict[str, Entry]:
    """What to say of each draft that the session holds already, or held."""
    stored = [
        (id_, role, d[:IDENTITY_BYTES]) for id_, role, d in records.session_turns(tx, session)
    ]
    holders = {identity: id_ for id_, _, identity in stored}
    known, sent, buried = {}, [], set()
    for draft in drafts:
        identity = draft.digest[:IDENTITY_BYTES]
        if tombstones.is_buried(tx, identity):
            known[draft.record.id] = REMOVED
            buried.add(identity)
        elif draft.record.role != "system":
            sent.append((draft.record.id, identity))
        elif identity in holders:  # Instructions lead every window, and may change between calls.
            known[draft.record.id] = Entry("unchanged", holders[identity])
    dialogue = [turn for turn in stored if turn[1] != "system" and turn[2] not in buried]
    places = _match_turns(
        [identity for _, _, identity in dialogue],
        [identity for _, identity in sent],
        asked_once=sum(role == "user" for _, role, _ in dialogue) == 1,
        asks_once=sum(draft.record.role == "user" for draft in drafts) <= 1,
    )
    for sent_place, stored_place in places.items():
        known[sent[sent_place][0]] = Entry("unchanged", dialogue[stored_place][0])
    return known


def _labels(message: Message, call: Labels, place: int | None) -> Labels:
    """A key given for a whole list names its turns `key[0]`, `key[1]` and so on."""
    key = call.key if call.key is None or place is None else f"{call.key}[{place}]"
    metadata = _given(message.metadata, call.metadata)
    if isinstance(call.metadata, Mapping) and isinstance(message.metadata, Mapping):
        metadata = {**call.metadata, **message.metadata}
    return Labels(
        at=_given(message.at, call.at),
        session=_given(message.session, call.session),
        key=_given(message.key, key),
        domain=_given(message.domain, call.domain),
        metadata=metadata,
    )


def message_digest(record: StoredMessage, is_dated: bool) -> bytes:
    # A keyed message is the same whenever it is sent, so its time is left out.
    at = record.at.timestamp() if is_dated and record.key is None else None
    identity = (record.key, record.session, record.role, record.speaker, record.text.strip())
    return input_digest(identity, (at, record.domain, record.metadata))


def _given(own: Any, default: Any) -> Any:
    return default if own is None else own


def _skipped(reason: str) -> Entry:
    return Entry("skipped", reason=reason)


# Which turns of a resent conversation are already stored


def _match_turns(
    stored: Sequence[bytes], sent: Sequence[bytes], *, asked_once: bool, asks_once: bool
) -> dict[int, int]:
    """For each place in `sent` whose turn is already stored, its place in `stored`.

    Callers resend a conversation from its start, perhaps with a reply regenerated, or resend
    a window on its end, or send only what is new. So an opening of one exchange or less counts
    only if `sent` goes on past it, or gives the only question so far (`asked_once`) a new reply.
    Some cases stay ambiguous, such as ["yes"] after ["yes"]. An `at` or a `key` settles them.

    Callers also trim, edit, drop and insert earlier turns. An alignment then finds where the
    history in `sent` ends, and every turn after that is new, even one that was said before.
    `asks_once` is whether `sent` has at most one question.
    """
    opening, ending = _from_the_start(stored, sent), _over_the_end(stored, sent)
    is_resent = len(sent) > _EXCHANGE if len(opening) > 1 else len(sent) > 1 and asked_once
    leading = opening if is_resent and len(opening) >= len(ending) else ending
    places = dict(enumerate(leading))
    is_explained = len(places) == len(stored) or set(stored).isdisjoint(sent[len(places) :])
    is_a_window = len(sent) <= min(len(stored), 2 * len(ending))
    if len(sent) <= _EXCHANGE or is_explained or is_a_window:
        return places
    end = _end_of_history(stored, sent, asks_once)
    # An edited turn was stored when it came, out of order, so here any copy of a turn will do.
    taken, copies = set(places.values()), _places_by_turn(stored)
    for place in reversed(range(len(places), end)):
        left = copies.get(sent[place], [])
        while left and left[-1] in taken:
            left.pop()
        if left:
            places[place] = left.pop()
    return places


def _end_of_history(stored: Sequence[bytes], sent: Sequence[bytes], asks_once: bool) -> int:
    """How many turns of `sent` retell the session. None do, if chance can explain the likeness."""
    counts = Counter(stored)
    score, aligned_end = _align(stored, sent)
    landmark_end, reaches_the_last = _follow_the_landmark(stored, sent, counts)
    end = max(aligned_end, landmark_end)
    known = sum(turn in counts for turn in sent[:end])
    said_once = sum(counts[turn] == 1 for turn in set(sent[:end]))
    by_chance = 2 * _EXCHANGE if asks_once else _EXCHANGE  # One question can have a long reply.

    is_much_in_order = score > min(len(stored), _LONG) * _MATCH * 2 / 3
    if score >= _CONVINCING and (is_much_in_order or said_once >= by_chance):
        return end
    # Many edits leave little in order, but then most of the history is known.
    is_telling = said_once > by_chance or (reaches_the_last and known > by_chance)
    return end if is_telling and known * 2 > end else 0


def _follow_the_landmark(
    stored: Sequence[bytes], sent: Sequence[bytes], counts: Counter[bytes]
) -> tuple[int, bool]:
    """Finds in `sent` the newest turn that was only said once, and the turns that followed it.

    Returns the place after those, and whether they reach the session's last turn. Where a caller
    trims one more turn in each call, the trimmed ones align best, and would end history early.
    """
    present = set(sent)
    for place in reversed(range(len(stored))):
        if counts[stored[place]] == 1 and stored[place] in present:
            start = sent.index(stored[place])
            followed = _from_the_start(stored[place:], sent[start:])
            return start + len(followed), place + followed[-1] == len(stored) - 1
    return 0, False


def _align(stored: Sequence[bytes], sent: Sequence[bytes]) -> tuple[int, int]:
    """The best score for matching turns in order, and the place in `sent` after the last match."""
    # Each array holds the best scores of alignments by where they end: sent[n] is at n + 2.
    columns = {turn: np.array(found) + 2 for turn, found in _places_by_turn(sent).items()}
    unreached = np.full(len(sent) + 2, _NEVER)
    starts = np.full(len(sent) + 2, -_JUMP)
    starts[2:4] = 0, -_EDIT
    best, row, row_place = unreached.copy(), unreached, -1
    diagonals = np.full(len(stored) + len(sent) + 2, _NEVER)
    shared = [place for place, turn in enumerate(stored) if turn in columns]
    for place in shared[-_MOST_ALIGNED:]:
        at = columns[stored[place]]
        above = row if place == row_place + 1 else unreached
        diagonal = at + (len(stored) - place)
        ways_in = (
            starts[at],
            above[at - 1],
            diagonals[diagonal] - _EDIT,
            np.maximum(best[at - 1], above[at - 2]) - _SKIP,
            np.maximum.accumulate(best)[at - 1] - _JUMP,
        )
        scores = np.maximum.reduce(ways_in) + _MATCH + _LAST * (place == len(stored) - 1)
        row, row_place = unreached.copy(), place
        row[at] = scores
        best[at] = np.maximum(best[at], scores)
        diagonals[diagonal] = np.maximum(diagonals[diagonal], scores)
    return int(best.max()), int(best.argmax()) - 1


def _places_by_turn(turns: Sequence[bytes]) -> dict[bytes, list[int]]:
    places = defaultdict(list)
    for place, turn in enumerate(turns):
        places[turn].append(place)
    return places


def _from_the_start(stored: Sequence[bytes], sent: Sequence[bytes]) -> list[int]:
    """Follows `sent` through `stored` in order, passing over abandoned branches."""
    if not stored or not sent or stored[0] != sent[0]:
        return []
    places: list[int] = []
    for place, turn in enumerate(stored):
        if len(places) < len(sent) and turn == sent[len(places)]:
            places.append(place)
    return places


def _over_the_end(stored: Sequence[bytes], sent: Sequence[bytes]) -> list[int]:
    """The longest start of `sent` that ends `stored`, by Knuth-Morris-Pratt."""
    joined = [*sent, b"", *stored[-len(sent) :]]
    borders = [0] * len(joined)
    for place in range(1, len(joined)):
        length = borders[place - 1]
        while length and joined[place] != joined[length]:
            length = borders[length - 1]
        borders[place] = length + (joined[place] == joined[length])
    return list(range(len(stored) - borders[-1], len(stored)))
