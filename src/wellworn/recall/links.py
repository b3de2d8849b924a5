"""Follows the links between records: facts to their sources, old claims to new, and entities."""

import math
from collections.abc import Collection
from dataclasses import replace

from wellworn.base.times import to_micros
from wellworn.facts import graph
from wellworn.recall.finder import Finder
from wellworn.recall.hits import Hit, best_first
from wellworn.recall.standing import add_standing, is_servable
from wellworn.records import Fact
from wellworn.store import replacements

_OUTDATED = 1.0
_TIE_BREAK = 0.01
_LEADING = 10
_SEEDS = 3
_GRAPH_PULL = 0.5  # The part of the way to its seed's score that a linked record is raised.


class Findings:
    """One scope's hits, by id."""

    def __init__(self, finder: Finder, hits: list[Hit]) -> None:
        self._finder = finder
        self._request = finder.request
        self._hits: dict[str, Hit] = {}
        self._admit(hits)

    def linked(self) -> list[Hit]:
        if self._request.settings.follow_graph:
            self._follow_entities()
        superseded = self._bring_current_facts()
        self._lift_sources()
        self._lower_outdated(superseded)
        return list(self._hits.values())

    def _admit(self, hits: list[Hit]) -> None:
        for hit in hits:
            if is_servable(hit.record, self._request):
                add_standing(hit, self._request)
                self._hits[hit.record.id] = hit

    def _reach(self, ids: Collection[str]) -> dict[str, Hit]:
        if unseen := set(ids) - self._hits.keys():
            unseen.difference_update(*(hit.copies for hit in self._hits.values()))
            self._admit(self._finder.by_id(unseen))
        return {id_: self._hits[id_] for id_ in ids if id_ in self._hits}

    def _follow_entities(self) -> None:
        seeds = best_first(list(self._hits.values()))[:_SEEDS]
        if not seeds:
            return
        best = seeds[0].score
        odds = {hit.record.id: math.exp(hit.score - best) for hit in seeds}
        pulls = graph.hops(self._finder.tx, odds, self._request.query)
        for id_, hit in self._reach(pulls).items():
            hit.add("graph", _GRAPH_PULL * pulls[id_] * (best - hit.score))

    def _bring_current_facts(self) -> dict[Hit, str]:
        """An old claim often matches a query better than the one that replaced it."""
        marked = {id_: hit for id_, hit in self._hits.items() if hit.record.status == "outdated"}
        as_of, superseded = self._request.as_of, {}
        for id_, (fact, since) in (
            replacements.marks(self._finder.tx, marked) if marked else {}
        ).items():
            if as_of and to_micros(as_of) < since:
                marked[id_].record = replace(marked[id_].record, status="active")
            else:
                superseded[marked[id_]] = fact
        current = self._reach(set(superseded.values()))
        for old, fact in list(superseded.items()):
            if fact in current and self._is_sought_for_more(old, current[fact]):
                del superseded[old]
            elif fact in current:
                current[fact].lift("supersedes", old.score)
        return superseded

    def _is_sought_for_more(self, message: Hit, successor: Hit) -> bool:
        """Whether a claim of the message that still holds fits the query better."""
        return any(
            hit.score > successor.score and hit.record.kind == "fact"
            for hit in self._hits.values()
            if message.record.id in hit.record.sources
        )

    def _lift_sources(self) -> None:
        """A fact is worded as a question would be, so it finds the message that it came from."""
        ranked = best_first(list(self._hits.values()))
        found = [hit for hit in ranked if isinstance(hit.record, Fact) and hit.record.sources]
        leading = set(found).intersection(ranked[:_LEADING])
        self._reach({hit.record.sources[-1] for hit in leading})
        for fact in found:
            sources = [self._hits[id_] for id_ in fact.record.sources if id_ in self._hits]
            if messages := [hit for hit in sources if hit.record.kind == "message"]:
                best_first(messages)[0].lift("fact", fact.score + _TIE_BREAK)

    def _lower_outdated(self, superseded: dict[Hit, str]) -> None:
        for hit, fact in superseded.items():
            current = self._hits.get(fact, hit)
            hit.add("outdated", min(current.score - hit.score, 0.0) - _OUTDATED)
