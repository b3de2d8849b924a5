"""A question answered from recalled records, with the records that the answer rests on."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from wellworn.api.reads import Ask, Recall
from wellworn.base.limits import checked_text
from wellworn.base.times import to_datetime
from wellworn.core.consult import consult, required_model
from wellworn.core.scope import Scope
from wellworn.recall.search import recall
from wellworn.records import Episode, Record, StoredMessage
from wellworn.results import Answer


@dataclass(frozen=True)
class _Reply:
    answer: str | None
    records: Annotated[list[int], Meta(max_length=20)]


def ask(scope: Scope, request: Ask) -> Answer:
    arguments = dict(vars(request))
    question, now = (
        checked_text(arguments.pop("question"), "question"),
        request.now or request.as_of,
    )
    context = recall(scope, Recall(question, **arguments))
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
