"""`recall`, from a query to a context, and `ask`, which has a language model answer from one."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Annotated, Any

from msgspec import Meta

from wellworn.api.reads import Ask, Recall
from wellworn.api.results import Answer, Context, Item, Served
from wellworn.base.checks import checked_count, checked_name, checked_text, optional_name
from wellworn.base.filters import parse_where
from wellworn.base.times import to_datetime
from wellworn.base.values import new_id
from wellworn.engine.scope import Scope, consult, context_size, most_that_fit, required_model
from wellworn.errors import InvalidInput
from wellworn.learn.lesson_text import notes
from wellworn.learn.skills import serving
from wellworn.models.protocols import EmbedderDown
from wellworn.recall.conversation import read_query
from wellworn.recall.pack import pack
from wellworn.recall.ranking import rank
from wellworn.recall.relevance import QueryEmbedding, embed_query
from wellworn.recall.render import ContextLine
from wellworn.recall.request import Search, served_kinds
from wellworn.recall.routed import beside_skill, routed_reflections, routed_skills
from wellworn.recall.rules import answer_first, with_rules
from wellworn.records import Episode, Record, StoredMessage
from wellworn.text.filler import is_filler

_MAX_EXCLUDED = 100_000
_SHRINK = 0.8

_log = logging.getLogger("wellworn")


def recall(scope: Scope, asked: Recall, fits: Callable[[Context], bool] | None = None) -> Context:
    """Checks the arguments, builds the context, and logs what it served.

    The budget shrinks until `fits` accepts the context, or until less would be nothing.
    """
    settings, clock = scope.settings, scope.now()
    zone = settings.zone
    then = None if asked.as_of is None else to_datetime(asked.as_of, zone, end_of_day=True)
    now = (then or clock.astimezone(zone)) if asked.now is None else to_datetime(asked.now, zone)
    query, recent = read_query(asked.query, now)
    request = Search(
        query=query,
        recent=recent,
        budget=None if asked.budget is None else checked_count(asked.budget, "budget"),
        limit=None if asked.limit is None else checked_count(asked.limit, "limit"),
        kinds=served_kinds(asked.kinds, settings),
        session=optional_name(asked.session, "session"),
        domain=optional_name(asked.domain, "domain"),
        capability=optional_name(asked.capability, "capability"),
        agent=optional_name(asked.agent, "agent"),
        where=parse_where(asked.where),
        exclude=_checked_ids(asked.exclude),
        now=now,
        as_of=then,
        home=scope.name,
        settings=settings,
    )
    context = _context(scope, request, asked.track)
    while fits and context.items and not fits(context):
        budget = int(_SHRINK * min(context.tokens, context_size(scope)))
        smaller = _context(scope, replace(request, budget=budget), asked.track)
        if not smaller.items:
            break
        context = smaller
    if asked.track:
        scope.served.add(context.id, context.served, clock, settings.context_ttl)
    return context


def _context(scope: Scope, request: Search, track: bool) -> Context:
    """Recalls by meaning and keywords, or by keywords alone while the embedder is down."""
    if request.settings.relevance_floor and is_filler(request.query):
        request = replace(request, query="")
    try:
        meaning = embed_query(scope, request.query) if request.query else None
        return _assemble(scope, request, meaning, track)
    except EmbedderDown as outage:
        _log.warning("%s. This recall is by keywords alone.", outage)
        return replace(_assemble(scope, request, None, track), degraded=True)


def _assemble(
    scope: Scope, request: Search, meaning: QueryEmbedding | None, track: bool
) -> Context:
    """Routes a skill, ranks records, puts rules first, and packs them."""
    skills = routed_skills(scope, request, meaning)
    ranked = rank(scope, request, meaning) if request.query else []
    if skills and request.limit is None and request.settings.relevance_floor:
        ranked = beside_skill(ranked, skills[0])
    if ranked or not (meaning and meaning.is_small_talk):
        ranked = answer_first(request, with_rules(scope, request, meaning, ranked))
    hits = skills + routed_reflections(scope, request, ranked) + ranked
    settings = request.settings
    packed = pack(hits, request, lambda record: track and serving.withheld(settings, record))
    withheld = (entry.shown for entry in packed.withheld)
    return Context(
        id=new_id("ctx"),
        scope=scope.name,
        text=packed.text,
        tokens=packed.tokens,
        items=tuple(map(_item, packed.entries)),
        truncated=packed.truncated,
        withheld=tuple(Served(r.scope, r.id, r.version, withheld=True) for r in withheld),
    )


def _item(entry: ContextLine) -> Item:
    record, hit = entry.shown, entry.hit
    if hit.copies or (record.kind == "message" and record.sources):
        sources = dict.fromkeys((record.id, *record.sources, *hit.copies))
        record = replace(record, sources=tuple(sources))
    why = {cue: part for cue, part in hit.why.items() if part}
    return Item(record, hit.score, why, hit.relevance)


def _checked_ids(ids: Iterable[str]) -> frozenset[str]:
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise InvalidInput(f"exclude must be a list of record ids, not {ids!r:.40}.")
    checked = frozenset(
        checked_name(id_, "An id in exclude") for id_ in islice(ids, _MAX_EXCLUDED + 1)
    )
    if len(checked) > _MAX_EXCLUDED:
        raise InvalidInput(f"exclude has over {_MAX_EXCLUDED:,} ids. Pass only the latest.")
    return checked


@dataclass(frozen=True)
class _Reply:
    answer: str | None
    records: Annotated[list[int], Meta(max_length=20)]


def ask(scope: Scope, request: Ask) -> Answer:
    """Answers a question from recalled records, and cites those that the answer rests on."""
    arguments = dict(vars(request))
    question = checked_text(arguments.pop("question"), "question")
    now = request.now or request.as_of
    zone = scope.settings.zone
    today = to_datetime(now, zone) if now else scope.now().astimezone(zone)

    def variables(context: Context) -> dict[str, Any]:
        shown = [_describe(item.record) for item in context.items]
        return {"question": question, "today": f"{today:%A %Y-%m-%d}", "records": shown}

    def fits(context: Context) -> bool:
        return most_that_fit(scope, "answer", _Reply, 1, lambda _: variables(context)) == 1

    context = recall(scope, Recall(question, **arguments), fits)
    required_model(scope)
    records = {number: item.record for number, item in enumerate(context.items, start=1)}
    if not records:
        return Answer(context=context)
    reply = consult(scope, "answer", _Reply, **variables(context))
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
        said = (f"{name}: {note}" for name, note in notes(record).items())
        text = "; ".join(filter(None, [text, record.result, *said]))
    return f"({label}) {record.kind}: {text}"
