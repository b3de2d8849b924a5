"""Chooses what a context shows: the best hits that fit its budget, each thing once."""

import math
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from wellworn.errors import InvalidInput
from wellworn.facts.rules.book import is_rule
from wellworn.learn.skills.procedures import without_facts
from wellworn.recall import render
from wellworn.recall.render import ContextLine
from wellworn.recall.request import Hit, Search, best_first, shares
from wellworn.recall.routed import with_best_episode_first
from wellworn.recall.scoring import put_hot_first
from wellworn.records import Episode, Fact, Kind, Record, Skill, StoredMessage
from wellworn.settings import Settings
from wellworn.text.markers import wrap
from wellworn.text.spans import clip
from wellworn.text.terms import count_tokens

_SHORTEST_CLIP = 24
_MAX_MISFITS = 4  # After this many, whatever is still small enough to fit is too weak to matter.


@dataclass(frozen=True)
class Packed:
    entries: list[ContextLine]
    """A plain question's answer, rules, skills, then the rest, best first."""
    withheld: list[ContextLine]
    text: str
    tokens: int
    truncated: bool


def token_counter(settings: Settings) -> Callable[[str], int]:
    if (custom := settings.token_counter) is None:
        return count_tokens

    def checked(text: str) -> int:
        count = custom(text)
        if not isinstance(count, int | float) or not 0 <= count < math.inf:
            raise InvalidInput(
                f"token_counter gave {count!r:.40}. It must give a number of tokens."
            )
        return math.ceil(count)

    return checked


def pack(hits: list[Hit], request: Search, withhold: Callable[[Record], bool]) -> Packed:
    """Fills a context with the best hits that fit its budget.

    Each kind first gets its share of the budget. What is left goes to the best of the rest.

    `withhold` draws the records that the hold-out leaves out. Their places stay empty, so that
    contexts with and without them differ in nothing else.
    """
    packer = _Packer(request)
    hits = with_best_episode_first(_deduplicated(hits))
    share = shares(request.settings)
    waiting = [hit for hit in hits if not packer.offer(hit, share[hit.record.kind])]
    packer.misfits = 0
    left_out = [hit for hit in waiting if not packer.offer(hit, 1.0)]
    truncated = packer.was_cut or (bool(left_out) and not packer.is_at_limit)

    put_hot_first([entry.hit for entry in packer.entries], request)
    entries = _with_each_fact_once(_in_rank_order(packer.entries))
    withheld = [entry for entry in entries if withhold(entry.shown)]
    entries = _without(entries, withheld)
    # The packer counted line by line, and a custom counter may count the whole text higher.
    while entries:
        text = render.lay_out(entries)
        if (tokens := packer.count(text)) <= packer.budget:
            return Packed(entries, withheld, text, tokens, truncated)
        entries, truncated = _without(entries, entries[-1:]), True
    return Packed([], withheld, "", 0, truncated)


def _without(entries: list[ContextLine], dropped: list[ContextLine]) -> list[ContextLine]:
    """The other entries, less those that need a dropped one."""
    ids = {entry.shown.id for entry in dropped}
    return [e for e in entries if ids.isdisjoint(hit.record.id for hit in e.hit.with_needs())]


def _with_each_fact_once(entries: list[ContextLine]) -> list[ContextLine]:
    """A skill does not quote a fact that has a line of its own."""
    shown = {entry.shown.id for entry in entries}

    def trimmed(entry: ContextLine) -> ContextLine:
        if not isinstance(entry.shown, Skill) or shown.isdisjoint(entry.shown.facts):
            return entry
        skill = without_facts(entry.shown, shown)
        return replace(entry, shown=skill, line=render.line(skill, entry.hit))

    return list(map(trimmed, entries))


def _in_rank_order(entries: list[ContextLine]) -> list[ContextLine]:
    by_hit = {entry.hit: entry for entry in entries}
    ranked = [by_hit[hit] for hit in best_first(list(by_hit))]
    ranked.sort(key=lambda entry: (not is_rule(entry.shown), entry.shown.kind != "skill"))
    return sorted(ranked, key=lambda entry: "answer" not in entry.hit.why)


class _Packer:
    """A context that is being filled, and the tokens that it has left."""

    def __init__(self, request: Search) -> None:
        self.entries: list[ContextLine] = []
        self.misfits = 0
        self.was_cut = False
        self._request = request
        self.count = token_counter(request.settings)
        self.budget = math.inf if request.budget is None else request.budget
        self._room = self.budget - self.count(wrap(""))
        self._spent: Counter[Kind] = Counter()
        self._headings: set[str] = set()
        self._shown: set[str] = set()
        self._placed: set[str] = set()

    @property
    def is_at_limit(self) -> bool:
        return self._request.limit is not None and len(self.entries) >= self._request.limit

    def offer(self, hit: Hit, share: float) -> bool:
        """Whether the hit is now in the context, or needs no place there."""
        if self._is_covered(hit.record):
            return True
        if self.is_at_limit or self.misfits >= _MAX_MISFITS:
            return False
        kind = hit.record.kind
        # A kind's best hit is never held back, however small its share of a small budget.
        if self._spent[kind] >= share * self.budget:
            return False
        if self._place_all(hit.with_needs()):
            return True
        if not (self.entries or hit.needs) and kind != "skill" and self._place_clipped(hit):
            return True
        self.misfits += 1
        return False

    def _place_all(self, group: list[Hit]) -> bool:
        """Places every one of the hits, or none."""
        before = self._room, self._spent.copy(), self._headings.copy(), self._shown.copy()
        count, whole = len(self.entries), self._request.budget is None
        for hit in group:
            if self._is_covered(hit.record):
                continue
            forms = render.forms(hit, self._request.now, whole)
            if self.is_at_limit or not any(self._place(hit, form) for form in forms):
                self._room, self._spent, self._headings, self._shown = before
                del self.entries[count:]
                return False
        self._placed.update(id_ for hit in group for id_ in (hit.record.id, *hit.copies))
        return True

    def _is_covered(self, record: Record) -> bool:
        """Whether it is placed already, or is an undisputed fact whose message is shown."""
        if record.id in self._placed:
            return True
        if not isinstance(record, Fact) or record.conflicts or record.lesson:
            return False
        # A model's other sources may only have lent it a name.
        said_in = record.sources[-1:] if record.model_quote else record.sources
        return not self._shown.isdisjoint(said_in)

    def _place(self, hit: Hit, form: Record) -> bool:
        line, title = render.line(form, hit), render.heading(form)
        if form.scope != self._request.home and form.kind in ("message", "fact"):
            line += render.from_shared(form.scope)
        cost = self.count(f"{line}\n" if title in self._headings else f"{title}\n{line}\n")
        if cost > self._room:
            return False
        self._room -= cost
        self._spent[form.kind] += cost
        self._headings.add(title)
        self.entries.append(ContextLine(hit, form, title, line))
        if isinstance(form, StoredMessage) and form.status != "outdated":
            self._shown.update((form.id, *form.sources, *hit.copies))
        return True

    def _place_clipped(self, hit: Hit) -> bool:
        """Part of the best hit is better than an empty context."""
        *_, form = render.forms(hit, self._request.now, whole=False)
        while len(form.text) > _SHORTEST_CLIP and not self.was_cut:
            form = replace(form, text=clip(form.text, len(form.text) * 4 // 5))
            self.was_cut = self._place(hit, form)
        return self.was_cut


def _deduplicated(hits: list[Hit]) -> list[Hit]:
    """Merges the duplicates that the index cannot see: episodes, and those in other scopes."""
    firsts: dict[Hashable, Hit] = {}
    for hit in hits:
        first = firsts.setdefault(_duplicate_key(hit.record), hit)
        if first is not hit:
            first.copies |= {hit.record.id: hit.record.at, **hit.copies}
            first.needs += hit.needs
    return list(firsts.values())


def _duplicate_key(record: Record) -> Hashable:
    match record:
        case Episode():
            steps = tuple((step.action, repr(step.arguments)) for step in record.steps)
            return record.text, record.result, record.lesson, record.agent, steps
        case StoredMessage():
            return record.text, record.speaker, record.role, record.status, record.at.date()
        case Fact():
            return record.text, record.entity, record.conflicts
    return record.id
