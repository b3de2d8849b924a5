"""Follows the links between records: facts to their sources, old claims to new, and entities."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

from wellworn.base.times import to_micros
from wellworn.facts import graph
from wellworn.recall.candidates import Finder
from wellworn.recall.request import Hit, best_first
from wellworn.recall.scoring import add_standing, is_servable
from wellworn.recall.updates import later_changes
from wellworn.records import Fact, Record
from wellworn.store import records, replacements
from wellworn.store.replacements import Link

_OUTDATED = 1.0
_TRUE_FACT = ("fact", "active")
_TIE_BREAK = 0.01
_LOOSE_STEPS = 3
_OLD_VALUES = 3
_FOLLOWING = 1.5
_LEADING = 10
_SEEDS = 3
_STEPS = 4  # Of a chain of changes, before a shortcut is sought.
_END_OF_TIME = 2**62
_CHECKED, _CLOSE = 2, 2.0  # So many messages, this near the best, are checked for loose changes.
_GRAPH_PULL = 0.5  # The part of the way to its seed's score that a linked record is raised.


class LinkedHits:
    """One scope's hits, rescored and added to by the links between their records."""

    def __init__(self, finder: Finder, hits: list[Hit]) -> None:
        self._finder = finder
        self._request = finder.request
        self._hits: dict[str, Hit] = {}
        self._admit(hits)

    def linked(self) -> list[Hit]:
        """The hits after following entities, supersession, sources and doubts."""
        if self._request.settings.follow_graph:
            self._follow_entities()
        superseded, doubts = self._successors()
        lowered = self._lift_successors(superseded)
        self._lift_sources()
        self._lower_outdated(lowered)
        self._add_doubts(doubts)
        self._add_loose_change()
        spare = self._spare_history(lowered)
        return [h for h in self._hits.values() if not (h in spare or self._is_stale_echo(h.record))]

    def _admit(self, hits: list[Hit]) -> None:
        for hit in hits:
            if is_servable(hit.record, self._request):
                add_standing(hit, self._request)
                self._hits[hit.record.id] = hit

    def _fetch(self, ids: Collection[str]) -> dict[str, Hit]:
        """The hits with these ids, scoring any that the ranking had not found."""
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
        request, matched = self._request, set(self._hits)
        mentions_too = request.settings.policy != "paper"
        walk = graph.Walk(self._finder.tx, request.query, request.now, mentions_too=mentions_too)
        pulls = walk.scores(odds)
        for id_, hit in self._fetch(pulls).items():
            hit.is_gist = id_ in walk.gists and id_ not in matched
            behind = best - hit.score + hit.why.get("variety", 0.0)  # A repeat stays down.
            hit.add("graph", _GRAPH_PULL * pulls[id_] * max(behind, 0.0))

    def _successors(self) -> tuple[dict[Hit, str], list[Link]]:
        """For each outdated hit, what holds in its place now; and the links that are in doubt."""
        tx, as_of = self._finder.tx, self._request.as_of
        until = to_micros(as_of) if as_of else _END_OF_TIME
        stated = {i: h for i, h in self._hits.items() if h.record.kind in ("message", "fact")}
        links = self._links_from(stated, until) if stated else []
        chain = _Chain(link for link in links if link.origin in ("read", "given"))
        marked = {id_: hit for id_, hit in stated.items() if hit.record.status != "active"}
        superseded = {}
        for id_, (first, since) in (replacements.marks(tx, marked) if marked else {}).items():
            hit = marked[id_]
            hit.record = replace(hit.record, status="outdated" if since <= until else "active")
            if since <= until:
                superseded[hit] = chain.end(first)
        # One that is marked misleads nobody. Of a run of doubts, the last is the one to show.
        doubts = [k for k in links if k.record not in chain and k.origin in ("doubt", "corrected")]
        latest = _Chain([*chain.links, *(k for k in doubts if k.origin == "doubt")])
        return superseded, [k._replace(successor=latest.end(k.successor)) for k in doubts]

    def _links_from(self, ids: Collection[str], until: int) -> list[Link]:
        """Those up to that time. The middle of a long chain is left out."""
        tx = self._finder.tx
        links = [k for k in replacements.onward(tx, ids, _STEPS) if k.since <= until]
        ends = {k.successor for k in links}.difference(k.record for k in links)
        if len(links) < _STEPS or not (unfinished := {k.record for k in replacements.of(tx, ends)}):
            return links
        from wellworn.facts.supersession import shortcuts  # Slow to load.

        short = shortcuts(tx, unfinished, until)
        links += short
        unfinished = unfinished - {k.record for k in short} | {k.successor for k in short}
        return links + [k for k in replacements.onward(tx, unfinished) if k.since <= until]

    def _fetch_or_survivor(self, ids: Collection[str]) -> dict[str, Hit]:
        """As `_fetch`, but a message that has duplicates is found in the one that stands for it."""
        found = self._fetch(ids)
        if missing := set(ids) - found.keys():
            derived = records.derived_from(self._finder.tx, missing)
            self._fetch([record.id for record in derived if record.kind == "message"])
            for hit in self._hits.values():
                if hit.record.kind == "message":
                    same = missing.intersection((*hit.copies, *hit.record.sources))
                    found |= dict.fromkeys(same, hit)
        return found

    def _lift_successors(self, superseded: dict[Hit, str]) -> dict[Hit, Hit]:
        """Lifts what holds now to the score of the old claim, which often matches better."""
        current, lowered = self._fetch_or_survivor(set(superseded.values())), {}
        for old, id_ in superseded.items():
            new = current.get(id_, old)
            if new is old or not self._is_sought_for_more(old, new):
                new.lift("supersedes", old.score)
                lowered[old] = new
        return lowered

    def _is_sought_for_more(self, message: Hit, successor: Hit) -> bool:
        """Whether a claim of the message that still holds fits the query better."""
        return any(
            hit.score > successor.score and (hit.record.kind, hit.record.status) == _TRUE_FACT
            for hit in self._hits.values()
            if message.record.id in hit.record.sources
        )

    def _lift_sources(self) -> None:
        """Lifts the message behind each fact, since a fact is worded as a question would be."""
        ranked = best_first(list(self._hits.values()))
        found = [hit for hit in ranked if isinstance(hit.record, Fact) and hit.record.sources]
        leading = set(found).intersection(ranked[:_LEADING])
        self._fetch({hit.record.sources[-1] for hit in leading})
        for fact in found:
            sources = [self._hits[id_] for id_ in fact.record.sources if id_ in self._hits]
            if messages := [hit for hit in sources if hit.record.kind == "message"]:
                best_first(messages)[0].lift("fact", fact.score + _TIE_BREAK)

    def _lower_outdated(self, superseded: dict[Hit, Hit]) -> None:
        """Puts outdated hits below their successors, unless the query asks how things began."""
        ahead: dict[Hit, Hit] = {}
        for old in sorted(superseded, key=lambda hit: (hit.record.at, hit.seq), reverse=True):
            new = superseded[old]
            if self._finder.query.wants == "earliest":
                old.lift("outdated", ahead.get(new, new).score + _TIE_BREAK)
                ahead[new] = old
            else:
                old.add("outdated", min(new.score - old.score, 0.0) - _OUTDATED)

    def _spare_history(self, superseded: dict[Hit, Hit]) -> set[Hit]:
        """A question about now needs few of the values that a thing has had."""
        query, request = self._finder.query, self._request
        if query.wants != "latest" or request.limit or not request.settings.relevance_floor:
            return set()
        earlier: dict[Hit, list[Hit]] = {}
        for old in best_first([hit for hit in superseded if hit.record.kind == "message"]):
            earlier.setdefault(superseded[old], []).append(old)
        return {old for run in earlier.values() for old in run[_OLD_VALUES:]}

    def _is_stale_echo(self, record: Record) -> bool:
        """An outdated fact adds nothing to the message that it was drawn from."""
        is_stale = record.kind == "fact" and record.status == "outdated"
        return is_stale and any(id_ in self._hits for id_ in record.sources)

    def _add_doubts(self, doubts: list[Link]) -> None:
        """A statement is shown only with the later one that may change it."""
        later = self._fetch_or_survivor({link.successor for link in doubts})
        for link in sorted(doubts, key=lambda link: link.since):
            if (old := self._hits.get(link.record)) and (new := later.get(link.successor)):
                self._pair(old, new)

    def _add_loose_change(self) -> None:
        if not self._finder.query.is_about_now:
            return
        ranked = best_first(list(self._hits.values()))
        leaders = [hit for hit in ranked if hit.record.kind == "message"][:_CHECKED]
        close = [hit for hit in leaders if hit.score >= leaders[0].score - _CLOSE]
        unlinked = [h for h in close if h.record.status == "active" and not h.needs]
        self._add_life_events(ranked[:_LEADING])
        for hit in unlinked:
            if not any(hit in other.needs for other in unlinked):
                self._add_later_changes(hit, _LOOSE_STEPS)

    def _add_later_changes(self, hit: Hit, steps: int) -> None:
        for id_, is_likely in later_changes(self._finder, hit):
            new = self._fetch_or_survivor([id_]).get(id_)
            if new and is_likely:
                self._pair(hit, new)
                if steps > 1 and new.record.status == "active" and not new.needs:
                    self._add_later_changes(new, steps - 1)  # It may have changed again.
            elif new:  # It follows, but where only one of them fits, that is the hit.
                new.lift("later", hit.score - _FOLLOWING)

    def _add_life_events(self, leaders: list[Hit]) -> None:
        """For "works at Brill", a turn that is nothing like it: "I handed in my notice"."""
        tx, drawn = self._finder.tx, [hit.record for hit in leaders]
        drawn += records.derived_from(tx, [r.id for r in drawn if r.kind == "message"][:_CHECKED])
        facts = {r.id: r for r in drawn if isinstance(r, Fact) and r.sources and not r.lesson}
        if not facts:
            return
        from wellworn.facts.doubt import doubting_turns  # Slow to load.

        seqs = doubting_turns(tx, [*facts.values()])
        turns = records.by_seq(tx, set(seqs.values())) if seqs else {}
        for fact_id, seq in seqs.items():
            old = self._hits.get(facts[fact_id].sources[-1]) or self._hits.get(fact_id)
            if old and (new := self._fetch_or_survivor([turns[seq].id]).get(turns[seq].id)):
                self._pair(old, new, is_likely=False)

    def _pair(self, old: Hit, new: Hit, is_likely: bool = True) -> None:
        """Makes `old`, and the facts drawn from it, be shown only together with `new`."""
        if new is old:
            return
        query = self._finder.query
        drawn = [h for h in self._hits.values() if h.record.sources[-1:] == (old.record.id,)]
        for hit in (old, *drawn):
            hit.needs.append(new)
            if is_likely and query.is_about_now and (query.wants or not query.asks_help):
                new.lift("later", hit.score + _TIE_BREAK)


class _Chain:
    """Records that replace one another in turn."""

    def __init__(self, links: Iterable[Link]) -> None:
        self.links = sorted(links, key=lambda link: link.since)
        self._next = {link.record: link.successor for link in self.links}

    def __contains__(self, id_: str) -> bool:
        return id_ in self._next

    def end(self, id_: str) -> str:
        passed = set()
        while id_ in self._next and id_ not in passed:
            passed.add(id_)
            id_ = self._next[id_]
        self._next |= dict.fromkeys(passed - {id_}, id_)
        return id_
