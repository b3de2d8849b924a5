"""Follows the links between records: facts to their sources, old claims to new, and entities."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from wellworn.base.times import to_micros
from wellworn.facts import graph
from wellworn.index.columns import Rows, Scores, largest
from wellworn.index.passages import Trait
from wellworn.recall.candidates import Finder
from wellworn.recall.request import Hit, best_first
from wellworn.recall.scoring import add_standing, is_servable
from wellworn.records import KINDS, Fact, Record
from wellworn.store import records, replacements
from wellworn.store.replacements import Link
from wellworn.text.terms import hash_term, terms

_OUTDATED = 1.0
_TRUE_FACT = ("fact", "active")
_TIE_BREAK = 0.01
_LEADING = 10
_SEEDS = 3
_CHECKED, _CLOSE = 2, 2.0  # So many messages, this near the best, are checked for loose changes.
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
        superseded, doubts = self._successors()
        lowered = self._bring_current(superseded)
        self._lift_sources()
        self._lower_outdated(lowered)
        self._add_doubts(doubts)
        self._add_loose_change()
        return [hit for hit in self._hits.values() if not self._is_stale_echo(hit.record)]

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
            behind = best - hit.score + hit.why.get("variety", 0.0)  # A repeat stays down.
            hit.add("graph", _GRAPH_PULL * pulls[id_] * max(behind, 0.0))

    def _successors(self) -> tuple[dict[Hit, str], list[Link]]:
        """For each outdated hit, what holds in its place now; and the links that are in doubt."""
        tx, as_of = self._finder.tx, self._request.as_of
        until = to_micros(as_of) if as_of else math.inf
        stated = {i: h for i, h in self._hits.items() if h.record.kind in ("message", "fact")}
        links = [k for k in replacements.onward(tx, stated) if k.since <= until] if stated else []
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

    def _holders(self, ids: Collection[str]) -> dict[str, Hit]:
        """As `_reach`, but a message that has duplicates is found in the one that stands for it."""
        found = self._reach(ids)
        if missing := set(ids) - found.keys():
            derived = records.derived_from(self._finder.tx, missing)
            self._reach([record.id for record in derived if record.kind == "message"])
            for hit in self._hits.values():
                if hit.record.kind == "message":
                    same = missing.intersection((*hit.copies, *hit.record.sources))
                    found |= dict.fromkeys(same, hit)
        return found

    def _bring_current(self, superseded: dict[Hit, str]) -> dict[Hit, Hit]:
        """An old claim often matches a query better than the one that replaced it."""
        current, lowered = self._holders(set(superseded.values())), {}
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
        """A fact is worded as a question would be, so it finds the message that it came from."""
        ranked = best_first(list(self._hits.values()))
        found = [hit for hit in ranked if isinstance(hit.record, Fact) and hit.record.sources]
        leading = set(found).intersection(ranked[:_LEADING])
        self._reach({hit.record.sources[-1] for hit in leading})
        for fact in found:
            sources = [self._hits[id_] for id_ in fact.record.sources if id_ in self._hits]
            if messages := [hit for hit in sources if hit.record.kind == "message"]:
                best_first(messages)[0].lift("fact", fact.score + _TIE_BREAK)

    def _lower_outdated(self, superseded: dict[Hit, Hit]) -> None:
        """They lead only for a question about how things began."""
        ahead: dict[Hit, Hit] = {}
        for old in sorted(superseded, key=lambda hit: (hit.record.at, hit.seq), reverse=True):
            new = superseded[old]
            if self._finder.query.wants == "earliest":
                old.lift("outdated", ahead.get(new, new).score + _TIE_BREAK)
                ahead[new] = old
            else:
                old.add("outdated", min(new.score - old.score, 0.0) - _OUTDATED)

    def _is_stale_echo(self, record: Record) -> bool:
        """An outdated fact adds nothing to the message that it was drawn from."""
        is_stale = record.kind == "fact" and record.status == "outdated"
        return is_stale and any(id_ in self._hits for id_ in record.sources)

    def _add_doubts(self, doubts: list[Link]) -> None:
        """A statement is shown only with the later one that may change it."""
        later = self._holders({link.successor for link in doubts})
        for link in sorted(doubts, key=lambda link: link.since):
            if (old := self._hits.get(link.record)) and (new := later.get(link.successor)):
                self._pair(old, new)

    def _add_loose_change(self) -> None:
        query = self._finder.query
        if query.wants != "latest" and not query.asks_help:
            return
        ranked = best_first(list(self._hits.values()))
        leaders = [hit for hit in ranked if hit.record.kind == "message"][:_CHECKED]
        close = [hit for hit in leaders if hit.score >= leaders[0].score - _CLOSE]
        unlinked = [h for h in close if h.record.status == "active" and not h.needs]
        self._add_life_events(ranked[:_LEADING])
        for hit in unlinked:
            if any(hit in other.needs for other in unlinked):
                continue
            id_, is_likely = later_change(self._finder, hit) or ("", False)
            if id_ and (new := self._holders([id_]).get(id_)):
                self._pair(hit, new, is_likely)

    def _add_life_events(self, leaders: list[Hit]) -> None:
        tx, drawn = self._finder.tx, [hit.record for hit in leaders]
        drawn += records.derived_from(tx, [r.id for r in drawn if r.kind == "message"][:_CHECKED])
        facts = {r.id: r for r in drawn if isinstance(r, Fact) and r.sources and not r.lesson}
        for fact, id_, is_likely in life_events(self._finder, [*facts.values()]) if facts else ():
            old = self._hits.get(fact.sources[-1]) or self._hits.get(fact.id)
            if old and (new := self._holders([id_]).get(id_)):
                self._pair(old, new, is_likely)

    def _pair(self, old: Hit, new: Hit, is_likely: bool = True) -> None:
        """The facts that were drawn from the older one are in the same doubt."""
        drawn = [h for h in self._hits.values() if h.record.sources[-1:] == (old.record.id,)]
        for hit in (old, *drawn) if new is not old else ():
            hit.needs.append(new)
            if is_likely and self._finder.query.wants == "latest":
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


# Looks for a later turn that may change the best hit, where no link between them is stored.
#
# Loose talk rarely repeats its subject: "I drive a Fiesta" ends with "going car free". So a turn
# counts if the same person said it later, it is near both hit and query, and it either reports some
# change or offers another answer.

_MESSAGE = KINDS.index("message")
_POOL = 256
_READ = 6
_RARE = 4  # A term that no more passages than this have ties two of them together.
_SHARED_TERM = 0.2
# Nearness is the sum of a turn's similarities to the query and to the hit.
_POSSIBLE, _LIKELY = 0.48, 0.65
_NEAR_QUERY, _NEARER_QUERY = 0.24, 0.28
_CROWD, _USUAL = 32, 0.4
_NOT_UNRELATED = 0.08
_MAX_TERMS = 16  # Longer turns say too much to be compared as wholes.


def later_change(finder: Finder, hit: Hit) -> tuple[str, bool] | None:
    """The turn's id, and whether it is likely enough to come first."""
    columns = finder.match.index.columns
    own = np.flatnonzero((columns.seq == hit.seq) & finder.allowed)
    if len(own) != 1 or columns.length[own[0]] > _MAX_TERMS:
        return None
    rows = _later_turns(finder, int(own[0]))
    if not len(rows):
        return None
    nearness = _nearness(finder, hit, own, rows)
    order = np.argsort(-nearness)[:_READ]
    order = order[nearness[order] >= _POSSIBLE]
    if not len(order):
        return None
    from wellworn.facts.change import rivalry  # Slow to load, and most recalls never get here.

    found = records.by_seq(finder.tx, columns.seq[rows[order]].tolist())
    speaker = terms(getattr(hit.record, "speaker", None) or "")
    asked = frozenset(terms(finder.request.query)).difference(speaker)
    for row, near in zip(rows[order].tolist(), nearness[order].tolist(), strict=True):
        if (turn := found.get(columns.seq.item(row))) is None:
            continue
        is_answer = _could_answer(finder, row)
        is_news = rivalry.may_change(hit.record.text, turn.text, asked)
        if is_news and not rivalry.only_adds(turn.text):
            is_likely = near >= _LIKELY or is_answer
        else:
            is_news &= finder.query.about_user
            is_likely = near >= _LIKELY and is_answer and _offers_another(finder, row)
            is_likely = is_likely and rivalry.is_on_same_footing(hit.record.text, turn.text)
        # If it has a link already, we know what it changes.
        if (is_news or is_likely) and not replacements.to(finder.tx, [turn.id]):
            return turn.id, is_likely
    return None


def _could_answer(finder: Finder, row: int) -> bool:
    """Whether it is near the query itself, and has a number or a name if one is asked for."""
    query, traits = finder.query, finder.match.index.columns.traits.item(row)
    if query.asks_amount and not traits & Trait.NUMBER:
        return False
    if query.asks_name and not traits & Trait.NAME:
        return False
    return bool(finder.match.similarity[row] >= _NEAR_QUERY)


def _offers_another(finder: Finder, row: int) -> bool:
    """For a turn that reports no change: "scale said 188" does, "took the cat to the vet" not.

    One that repeats the query's words without an amount, name or date only mentions the subject.
    """
    query, match = finder.query, finder.match
    is_dated = query.asks_when and match.index.columns.first_day[row] > 0
    is_typed = query.asks_amount or query.asks_name or is_dated
    is_mention = match.coverage[row] > 0 and not is_typed
    return query.about_user and not is_mention and match.similarity[row] >= _NEARER_QUERY


def life_events(finder: Finder, facts: list[Fact]) -> Iterator[tuple[Fact, str, bool]]:
    """For "works at Brill", a turn such as "I handed in my notice", with which it shares no word.

    Gives the fact, the turn's id, and whether the turn is near enough to the query to come first.
    """
    from wellworn.facts.doubt import doubting_turns

    seqs = doubting_turns(finder.tx, facts)
    turns = records.by_seq(finder.tx, set(seqs.values())) if seqs else {}
    for fact in (fact for fact in facts if fact.id in seqs):
        rows = np.flatnonzero(finder.match.index.columns.seq == seqs[fact.id])
        strength = finder.match.similarity[rows] + finder.match.coverage[rows]
        yield fact, turns[seqs[fact.id]].id, bool((strength >= _NOT_UNRELATED).any())


def _later_turns(finder: Finder, row: int) -> Rows:
    """The same person's, those nearest to the query."""
    match, columns = finder.match, finder.match.index.columns
    at = columns.at[row]
    is_later = (columns.at > at) | ((columns.at == at) & (columns.seq > columns.seq[row]))
    rows = np.flatnonzero(is_later & finder.allowed & (columns.kind == _MESSAGE))
    is_own = columns.first_name[rows] == columns.first_name[row]
    is_own &= columns.length[rows] <= 2 * _MAX_TERMS
    rows = rows[is_own & (columns.traits[rows] & int(Trait.BY_USER) != 0)]
    nearest: Rows = rows[largest(match.similarity[rows] + match.coverage[rows], _POOL)]
    return nearest


def _nearness(finder: Finder, hit: Hit, own: Rows, rows: Rows) -> Scores:
    match, index = finder.match, finder.match.index
    nearness: Scores = match.similarity[rows].copy()
    if index.has_vectors:
        nearness += index.directions.of(rows).cosines(index.directions.units(own)[0])
    sought = list(dict.fromkeys(map(hash_term, terms(hit.record.text))))
    found = index.postings.find(sought)
    is_rare = np.bincount(found.term, minlength=len(sought))[found.term] <= _RARE
    nearness += _SHARED_TERM * np.isin(rows, found.row[is_rare])
    if len(rows) > _CROWD:  # Where all talk is alike, a turn must stand out from the rest.
        usual = np.sort(nearness)[-len(rows) // 10 - _READ]
        nearness -= max(usual - _USUAL, 0.0)
    return nearness
