"""Looks for a later turn that may change the best hit, where no link between them is stored.

Loose talk rarely repeats its subject: "I drive a Fiesta" ends with "going car free". So a turn
counts if the same person said it later, it is near both hit and query, and it either reports some
change or offers another answer.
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
