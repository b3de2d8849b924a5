"""Looks for a later turn that may change the best hit, where no link between them is stored.

Loose talk rarely repeats its subject: "I drive a Fiesta" ends with "going car free". So a turn
counts if the same person said it later, it reports some change, and it is near hit and query.
"""

from collections.abc import Iterator

import numpy as np

from wellworn.index.arrays import Rows, Scores, largest
from wellworn.index.passages import Trait
from wellworn.recall.finder import Finder
from wellworn.recall.hits import Hit
from wellworn.records import KINDS, Fact
from wellworn.store import records, replacements
from wellworn.text.terms import hash_term, terms

_MESSAGE = KINDS.index("message")
_POOL = 256
_READ = 6
_RARE = 4  # A term that no more passages than this have ties two of them together.
_SHARED_TERM = 0.2
# Nearness is the sum of a turn's similarities to the query and to the hit.
_POSSIBLE, _LIKELY = 0.55, 0.7
_CROWD, _USUAL = 32, 0.4
_NOT_UNRELATED = 0.08
_MAX_TERMS = 40


def later_change(finder: Finder, hit: Hit) -> tuple[str, bool] | None:
    """The turn's id, and whether it is likely enough to come first."""
    columns = finder.match.index.columns
    own = np.flatnonzero((columns.seq == hit.seq) & finder.allowed)
    if len(own) != 1:  # A long text says too much for one turn to change it.
        return None
    rows = _later_turns(finder, int(own[0]))
    if not len(rows):
        return None
    nearness = _nearness(finder, hit, own, rows)
    if len(rows) > _CROWD:  # Where all talk is alike, a turn must stand out from the rest.
        usual = np.sort(nearness)[-len(rows) // 10 - _READ]
        nearness -= max(usual - _USUAL, 0.0)
    order = [n for n in np.argsort(-nearness)[:_READ].tolist() if nearness[n] >= _POSSIBLE]
    seqs = columns.seq[rows[order]].tolist()
    if not seqs:
        return None
    from wellworn.facts.change import rivalry  # Slow to load, and most recalls never get here.

    found = records.by_seq(finder.tx, seqs)
    speaker = terms(getattr(hit.record, "speaker", None) or "")
    asked = frozenset(terms(finder.request.query)).difference(speaker)
    for place, turn in zip(order, map(found.get, seqs), strict=True):
        if turn and rivalry.may_change(hit.record.text, turn.text, asked):
            if replacements.to(finder.tx, [turn.id]):  # We know what it changes.
                continue
            return turn.id, bool(nearness[place] >= _LIKELY)
    return None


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
    rows = rows[is_own & (columns.traits[rows] & int(Trait.BY_USER) != 0)]
    return rows[largest(match.similarity[rows] + match.coverage[rows], _POOL)]


def _nearness(finder: Finder, hit: Hit, own: Rows, rows: Rows) -> Scores:
    match, index = finder.match, finder.match.index
    nearness: Scores = match.similarity[rows].copy()
    if index.has_vectors:
        nearness += index.directions.of(rows).cosines(index.directions.units(own)[0])
    sought = list(dict.fromkeys(map(hash_term, terms(hit.record.text))))[:_MAX_TERMS]
    found = index.postings.find(sought)
    is_rare = np.bincount(found.term, minlength=len(sought))[found.term] <= _RARE
    nearness += _SHARED_TERM * np.isin(rows, found.row[is_rare])
    return nearness
