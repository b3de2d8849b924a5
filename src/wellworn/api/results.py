"""What the verbs return."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, Self

import msgspec

from wellworn.base.values import Value
from wellworn.errors import InvalidInput
from wellworn.records import KINDS, Fact, Kind, Record


@dataclass(frozen=True)
class Entry(Value):
    """What became of one input."""

    status: Literal["stored", "merged", "revised", "unchanged", "skipped"]
    id: str | None = None
    """The record that holds it."""
    reason: str | None = None
    """Why it has this status, where that needs saying."""
    origin: str | None = None
    """Where an imported input came from, such as `chat.jsonl:12`."""


@dataclass(frozen=True)
class Receipt(Value):
    """The result of a write: one entry for each input, in order."""

    ids: tuple[str, ...] = ()
    """The id of each entry that has one."""
    entries: tuple[Entry, ...] = ()
    derived: tuple[Entry, ...] = ()
    """The facts that were drawn from the inputs."""
    pending: int = 0
    """How many inputs await enrichment by the language model."""
    warnings: tuple[str, ...] = ()
    """What an import found wrong with whole files."""
    retired: tuple[Entry, ...] = ()
    """What an import took out of service: notes that have gone, and turns that were edited."""

    @classmethod
    def of(cls, entries: Iterable[Entry], derived: Iterable[Entry] = (), pending: int = 0) -> Self:
        entries = tuple(entries)
        return cls(tuple(e.id for e in entries if e.id), entries, tuple(derived), pending)

    @classmethod
    def joined(cls, receipts: Iterable["Receipt"]) -> Self:
        parts = list(receipts)
        whole = cls.of(
            (entry for part in parts for entry in part.entries),
            (entry for part in parts for entry in part.derived),
            sum(part.pending for part in parts),
        )
        warnings = tuple(text for part in parts for text in part.warnings)
        retired = tuple(entry for part in parts for entry in part.retired)
        return replace(whole, warnings=warnings, retired=retired)

    @property
    def counts(self) -> Counter[str]:
        """The number of inputs with each status."""
        return Counter(entry.status for entry in self.entries)


@dataclass(frozen=True)
class Item(Value):
    """A record in a context. You can read its fields from the item, as in `item.text`."""

    record: Record
    score: float
    """What it was ranked by. It compares only within one context."""
    why: dict[str, float] = field(default_factory=dict, hash=False)
    """Each cue's share of the score."""
    relevance: float = 1.0
    """How surely it bears on the query, from 0 to 1. Unlike `score`, it compares across queries."""

    def __getattr__(self, name: str) -> Any:
        if name == "record" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.record, name)

    def to_dict(self) -> dict[str, Any]:
        ranking = {"score": self.score, "why": dict(self.why), "relevance": self.relevance}
        return self.record.to_dict() | ranking

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The record's fields are beside the ranking's, or under `record`."""
        nested = data.get("record")
        record = Record.from_dict(nested if isinstance(nested, Mapping) else data)
        try:
            ranking = msgspec.convert(data, _Ranking)
        except msgspec.ValidationError as error:
            raise InvalidInput(f"This is not a valid Item: {error}.") from error
        return cls(record, ranking.score, ranking.why, ranking.relevance)


class _Ranking(msgspec.Struct):
    """An item less its record, whose class msgspec cannot choose."""

    score: float
    why: dict[str, float] = {}
    relevance: float = 1.0


@dataclass(frozen=True)
class Served(Value):
    """A record that a context showed, or would have shown but for the hold-out draw."""

    scope: str
    id: str
    version: int
    withheld: bool = False


@dataclass(frozen=True, kw_only=True)
class Context(Value):
    """What `recall` found. Put `text` in a prompt, and hand the context back with the outcome."""

    id: str
    """Give this to `record` or `feedback`, if you cannot keep the object."""
    scope: str
    text: str = ""
    """For the prompt. It is empty if nothing was relevant."""
    tokens: int = 0
    """The size of `text`."""
    items: tuple[Item, ...] = ()
    """The records in `text`, best first."""
    truncated: bool = False
    """Whether the budget left out something relevant."""
    withheld: tuple[Served, ...] = ()
    """Records that were left out at random, under the `holdout_rate` setting."""
    degraded: bool = False
    """Whether the embedder's endpoint was down, so that only keywords were matched."""

    @property
    def served(self) -> tuple[Served, ...]:
        """Everything that an outcome of this context bears on."""
        records = (item.record for item in self.items)
        return (*(Served(r.scope, r.id, r.version) for r in records), *self.withheld)

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        bare = Value.to_dict(replace(self, items=()))
        return {**bare, "items": [item.to_dict() for item in self.items]}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        items = data.get("items", ())
        if not isinstance(items, list | tuple) or not all(isinstance(i, Mapping) for i in items):
            raise InvalidInput("This is not a valid Context: `items` must be a list of objects.")
        bare = super().from_dict({**data, "items": ()})
        return replace(bare, items=tuple(Item.from_dict(item) for item in items))


@dataclass(frozen=True)
class Feedback(Value):
    """The result of `feedback`."""

    outcome: float | None
    credited: tuple[str, ...]
    """Ids of the records whose statistics now include the outcome."""
    episode: str | None = None
    replaced: bool = False
    """Whether it took the place of an earlier outcome."""


@dataclass(frozen=True)
class Change(Value):
    """One thing that `sleep` did, or would do, and why."""

    action: str
    """Such as merged, promoted, degraded, learned, revised or rejected."""
    id: str | None
    reason: str
    kind: Kind | None = None
    sources: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Erasure(Value, Mapping[str, int]):
    """What an erasure took and what it left, or in a dry run what it would.

    It reads as a `Counter` of kinds does: `erased["fact"]` is 0 if no fact went.
    """

    counts: dict[str, int]
    files: tuple[str, ...] = ()
    """Files that a person wrote, which still hold erased text and were left alone."""
    scrubbed: bool = True
    """False while a reader keeps old bytes in the store's files; a later write removes them."""
    ids: tuple[str, ...] = ()
    """The records that went. `erase_scope` lists none."""
    changed: dict[str, str] = field(default_factory=dict)
    """By id, what became of each record that also has other sources, in a few words."""
    sources: tuple[str, ...] = ()
    """The messages and episodes that it came from, which stay and may still say the same."""
    synced: bool = False
    """Whether a synced folder has had some of it. Its copy goes at that folder's next sync."""
    plan: str = ""
    """A digest of all this, which `erase` takes to do exactly what a dry run said."""
    dry_run: bool = False

    def __getitem__(self, kind: str) -> int:
        return self.counts.get(kind, 0) if kind in KINDS else self.counts[kind]

    def __contains__(self, kind: object) -> bool:
        return kind in self.counts

    def get(self, kind: str, default: Any = None) -> Any:
        return self.counts.get(kind, default)

    def __iter__(self) -> Iterator[str]:
        return iter(self.counts)

    def __len__(self) -> int:
        return len(self.counts)


@dataclass(frozen=True)
class ModelUsage(Value):
    """What a scope has spent on the language model."""

    calls: int = 0
    failed_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    unusable_replies: int = 0
    dropped_claims: int = 0
    """Claims that their source did not support."""


@dataclass(frozen=True)
class JobCounts(Value):
    """A scope's background work."""

    pending: int = 0
    failed: int = 0
    failures: tuple[str, ...] = ()
    """The latest errors."""


@dataclass(frozen=True, kw_only=True)
class Stats(Value):
    """The size and state of one scope."""

    scope: str
    records: dict[str, int]
    """Counts by kind."""
    statuses: dict[str, int]
    passages: int
    tokens: int
    """As a sleep reports them and `max_tokens` limits them, so with episodes' steps."""
    embedder: str | None
    format: int
    llm: ModelUsage
    jobs: JobCounts
    settings: dict[str, Any]
    """What `configure` has stored."""


@dataclass(frozen=True, kw_only=True)
class Answer(Value):
    """What the language model made of a context."""

    text: str = ""
    """Empty if the records do not hold the answer."""
    citations: tuple[str, ...] = ()
    """Ids of the records that it cites. An answer without any is the model's own guess."""
    context: Context
    """All that the model was shown. Pass it to `feedback` to say whether the answer was right."""

    @property
    def cited(self) -> tuple[Item, ...]:
        """The items of the context that it cites."""
        items = {item.record.id: item for item in self.context.items}
        return tuple(items[record_id] for record_id in self.citations)

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        context = self.context.to_dict()
        return {"text": self.text, "citations": list(self.citations), "context": context}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return replace(super().from_dict(data), context=Context.from_dict(data["context"]))


@dataclass(frozen=True)
class Entity(Value):
    """A person, place or thing that records name."""

    name: str
    aliases: tuple[str, ...]
    facts: int
    """How many facts name it."""
    mentions: int
    """How many other records name it."""
    salience: float


@dataclass(frozen=True)
class Neighbourhood(Value):
    """An entity, what is believed of it, and the entities that share records with it."""

    entity: Entity
    facts: tuple[Fact, ...]
    """The current facts that are about it or name it, the latest first."""
    linked: dict[str, int]
    """Each neighbour's name and the number of records that mention both, the most first."""
    gists: tuple[Record, ...] = ()
    """The mature gists that name it, the latest first. Each is a record with its gist as `text`."""


@dataclass(frozen=True)
class Page(Value):
    """A part of what `records` lists."""

    records: tuple[Record, ...]
    cursor: tuple[int, int] | None
    """Where the next page starts. `None` on the last one."""

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        bare = super().from_dict({**data, "records": ()})
        return replace(bare, records=tuple(map(Record.from_dict, data["records"])))


@dataclass(frozen=True)
class Size(Value):
    """A scope's size, as `max_records` and `max_tokens` count it."""

    records: int = 0
    tokens: int = 0


@dataclass(frozen=True, kw_only=True)
class SleepSummary(Value):
    """A report without its changes, so without ids or anybody's words."""

    at: datetime
    seconds: float
    consolidated: int
    """How many new messages and episodes were scored."""
    size: Size
    counts: dict[str, int] = field(default_factory=dict, hash=False)
    """The number of changes with each action."""


@dataclass(frozen=True, kw_only=True)
class SleepReport(SleepSummary):
    """What one sleep did or, in a dry run, would do. `size` is what it leaves."""

    dry_run: bool = False
    changes: tuple[Change, ...] = ()

    def of(self, action: str) -> tuple[Change, ...]:
        """The changes with one action, such as `merged`, `forgotten` or `learned`."""
        return tuple(change for change in self.changes if change.action == action)

    def summary(self) -> SleepSummary:
        return SleepSummary.from_dict(vars(self))


@dataclass(frozen=True)
class Notice(Value):
    """Something to know about one file of a synced folder."""

    path: str
    message: str
    id: str | None = None


@dataclass(frozen=True, kw_only=True)
class SyncReport(Value):
    """What one `sync` did. Paths are relative to `directory`."""

    directory: str
    kinds: tuple[Kind, ...]
    """The kinds of record that the directory holds."""
    written: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    """Generated files that have nothing left to show."""
    imported: int = 0
    """How many records came from other stores, through the `.wellworn` folder."""
    erased: int = 0
    """How many records went because another store had erased them."""
    added: tuple[str, ...] = ()
    """Ids of the records that were added because a file changed."""
    revised: tuple[str, ...] = ()
    """Ids of those that got a new version for that reason."""
    retired: tuple[str, ...] = ()
    """Ids of those that were retired for that reason."""
    conflicts: tuple[Notice, ...] = ()
    """Where both sides had changed, and how both were kept."""
    notices: tuple[Notice, ...] = ()
    """Files that were skipped, or that need a look."""

    @property
    def changed(self) -> bool:
        """Whether any record or file changed."""
        records = self.imported or self.erased or self.added or self.revised or self.retired
        return bool(records or self.written or self.deleted)
