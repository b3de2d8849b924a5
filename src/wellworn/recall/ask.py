"""A question answered from recalled records, with the records that the answer rests on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from msgspec import Meta

from wellworn.base.times import When, to_datetime
from wellworn.base.values import Value
from wellworn.core.consult import consult, required_model
from wellworn.core.scope import Scope
from wellworn.records import Episode, Record, StoredMessage
from wellworn.results import Context, Item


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
class _Reply:
    answer: str | None
    records: Annotated[list[int], Meta(max_length=20)]


def ask(scope: Scope, question: str, context: Context, now: When | None) -> Answer:
    required_model(scope)
    records = {number: item.record for number, item in enumerate(context.items, start=1)}
    if not records:
        return Answer(context=context)
    zone = scope.settings.zone
    today = to_datetime(now, zone) if now else scope.now().astimezone(zone)
    reply = consult(
        scope,
        "answer",
        _Reply,
        question=question,
        today=f"{today:%A %Y-%m-%d}",
        records=[_describe(record) for record in records.values()],
    )
    text = (reply.answer or "").strip()
    cited = dict.fromkeys(records[number].id for number in reply.records if number in records)
    return Answer(text=text, citations=tuple(cited) if text else (), context=context)


def _describe(record: Record) -> str:
    label, text = f"{record.at:%Y-%m-%d}", record.text
    if record.status == "outdated":
        label += ", no longer true"
    if isinstance(record, StoredMessage):
        return f"({label}) {record.speaker or record.role}: {text}"
    if isinstance(record, Episode):
        text = "; ".join(filter(None, [text, record.result, record.diagnosis, record.lesson]))
    return f"({label}) {record.kind}: {text}"
