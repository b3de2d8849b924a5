"""`remember`: from what a caller passes to stored messages and the facts in them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import tzinfo
from typing import Any, TypeAlias

from wellworn.api.request import Labels
from wellworn.api.writes import Remember
from wellworn.base.batching import batches
from wellworn.base.limits import checked_list, checked_name, optional_name
from wellworn.base.values import new_id
from wellworn.core import schedule
from wellworn.core.admission import REMOVED, Admitted, Draft, admit, input_digest, settled
from wellworn.core.labels import clean_text, label_fields
from wellworn.core.scope import Scope
from wellworn.core.writer import IDENTITY_BYTES
from wellworn.errors import InvalidInput
from wellworn.facts import filing as facts
from wellworn.facts import supersession
from wellworn.formats.chat import as_message, usual_role
from wellworn.intake.aftermath import Written, follow
from wellworn.intake.turns import match_turns
from wellworn.records import Message, StoredMessage
from wellworn.results import Entry, Receipt
from wellworn.store import lookups, tombstones
from wellworn.store.transaction import Transaction
from wellworn.text.secrets import mask

Input: TypeAlias = Draft[StoredMessage] | Entry
"""A message ready to store, or what became of it."""

BATCH = 256


def remember(scope: Scope, request: Remember) -> Receipt:
    """Checks every input before it stores any."""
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
        self._unanchored: set[str] = set()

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
        if resent and self._unanchored:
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
        digest = _digest(record, is_dated=labels.at is not None)
        if message.at is None and record.key is None and record.session and not self._imported:
            self._unanchored.add(record.id)
        if labels.at is None and not self._imported:
            return Draft(record, digest, is_dated=False)
        self._seen[digest] += 1
        return Draft(record, digest, self._seen[digest] - 1, labels.at is not None)

    def _without_resent(self, tx: Transaction, inputs: Sequence[Input]) -> list[Input]:
        sessions: dict[str, list[Draft[StoredMessage]]] = defaultdict(list)
        for draft in inputs:
            if isinstance(draft, Draft) and draft.record.id in self._unanchored:
                sessions[draft.record.session or ""].append(draft)
        known = {}
        for session, drafts in sessions.items():
            known.update(_known_turns(tx, session, drafts))
        return [known.get(d.record.id, d) if isinstance(d, Draft) else d for d in inputs]

    def _unsettled(self, tx: Transaction, inputs: Sequence[Input], resent: bool) -> list[Input]:
        """Puts an entry in place of each draft that needs no write, and so no embedding."""
        inputs = self._without_resent(tx, inputs) if resent else inputs
        keys = Counter(d.record.key for d in inputs if isinstance(d, Draft) and d.record.key)
        return [
            settled(tx, d) or d if isinstance(d, Draft) and keys[d.record.key or ""] < 2 else d
            for d in inputs
        ]

    def _store_batch(self, inputs: Sequence[Input], resent: bool) -> Receipt:
        with self._scope.read() as tx:
            todo = self._unsettled(tx, inputs, resent)
            revision = tx.revision
        fresh = [draft.record for draft in todo if isinstance(draft, Draft)]
        if not fresh and self._replaces is None:
            return Receipt.of(entry for entry in todo if isinstance(entry, Entry))
        claims = facts.extract(self._scope, fresh)
        with self._scope.write(prepare=[*fresh, *facts.drafts(self._scope, claims)]) as w:
            old = None if self._replaces is None else supersession.replaceable(w.tx, self._replaces)
            if resent and w.tx.revision > revision + 1:  # Another writer came between.
                todo = self._unsettled(w.tx, inputs, resent)
            results = [admit(w, d) if isinstance(d, Draft) else Admitted(d) for d in todo]
            written = [Written(r.record, r.previous) for r in results if r.record]
            derived, pending = follow(self._scope, w, written, claims)
            if old:
                supersession.declare(w, old, results[0].entry.id)
            schedule.note_write(w, episodes=0)
        return Receipt.of((result.entry for result in results), derived, pending)


def _known_turns(
    tx: Transaction, session: str, drafts: Sequence[Draft[StoredMessage]]
) -> dict[str, Entry]:
    """What to say of each draft that the session holds already, or held."""
    stored = [
        (id_, role, d[:IDENTITY_BYTES]) for id_, role, d in lookups.session_turns(tx, session)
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
    places = match_turns(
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


def _digest(record: StoredMessage, is_dated: bool) -> bytes:
    # A keyed message is the same whenever it is sent, so its time is left out.
    at = record.at.timestamp() if is_dated and record.key is None else None
    identity = (record.key, record.session, record.role, record.speaker, record.text.strip())
    return input_digest(identity, (at, record.domain, record.metadata))


def _given(own: Any, default: Any) -> Any:
    return default if own is None else own


def _skipped(reason: str) -> Entry:
    return Entry("skipped", reason=reason)
