"""Looks for a later turn that may change a leading hit, where no link between them is stored.

Loose talk rarely repeats its subject: "I drive a Fiesta" ends with "going car free". Such a turn
is not very near the hit or the query. What gives it away is that it is nearer to them than to
anything else that the person said. A softmax over a few signs picks one of these turns, or none.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from wellworn.index.columns import Array, Rows, largest
from wellworn.index.passages import Trait
from wellworn.recall import matching
from wellworn.recall.candidates import Finder
from wellworn.recall.relevance import QueryEmbedding
from wellworn.recall.request import Hit
from wellworn.records import KINDS
from wellworn.store import records, replacements
from wellworn.text.filler import is_filler
from wellworn.text.terms import terms_per_word

# Each sign's part in the log-odds that a turn changes the hit.
# `python -m benchmarks.change.fit` prints this table.
SIGNS = {
    "base": 0.16,
    "near_query": 7.25,
    "near_hit": 6.06,
    "near_others": -15.27,
    "nearer_to_another": -12.19,
    "crowd": -4.4,
    "place": -0.58,
    "has_what_is_asked": 1.23,
    "asserts_nothing": -1.57,
    "tells_of_change": 1.11,
    "follows_news": -1.5,
    "hints_at_change": 0.73,
    "only_mentions": -1.28,
    "asks_what_lasts": -4.06,
    "denies": 0.55,
    "explains": 1.58,
    "opens_new_subject": -2.5,
    "long": -1.76,
}
#: A turn that is this probable is shown with the hit, and one that is this likely comes first.
_POSSIBLE, _LIKELY = 0.12, 0.4

_MESSAGE = KINDS.index("message")
_POOL = 192
_READ = 6
_HOPELESS = -5.5  # A turn whose vector gives it lower odds than these is not worth reading.
_MAX_TERMS = 16  # Longer turns say too much to be compared as wholes.
_SAME_WORDS, _AS_NEAR = 0.7, 0.1
_NEIGHBOURS, _CROWD = 5, 8
# A few turns cannot show what is usual, so similarities are taken to reach these at least.
_LEAST_NEIGHBOUR, _LEAST_RIVAL, _LEAST_CROWD = 0.18, 0.2, 0.25
_LASTING = re.compile(r"(?i)\b(?:names?|called|born|birth\w*|(?:am|is|are) \w+ from)\b")


class Contenders(NamedTuple):
    """The later turns that might change one hit."""

    ids: list[str]
    signs: dict[str, Array]

    def chances(self, weights: Mapping[str, float] = SIGNS) -> Array:
        """What is left of 1 is the chance that none of them does."""
        odds = np.exp(_log_odds(self.signs, weights))
        chances: Array = odds / (1 + odds.sum())
        return chances


def later_changes(finder: Finder, hit: Hit) -> list[tuple[str, bool]]:
    """The turns' ids, and whether each is likely enough to come first."""
    if (found := contenders(finder, hit)) is None:
        return []
    chances = zip(found.ids, found.chances().tolist(), strict=True)
    return [(id_, chance >= _LIKELY) for id_, chance in chances if chance >= _POSSIBLE]


def contenders(finder: Finder, hit: Hit, least: float = _HOPELESS) -> Contenders | None:
    columns = finder.match.index.columns
    own = np.flatnonzero((columns.seq == hit.seq) & finder.allowed)
    longest = _MAX_TERMS * terms_per_word(hit.record.text)
    if finder.meaning is None or len(own) != 1 or columns.length[own[0]] > longest:
        return None
    rows, signs = _by_vectors(finder, finder.meaning, int(own[0]), longest)
    hopeful = np.flatnonzero(_log_odds(signs, SIGNS) >= least) if len(rows) else rows
    if not len(hopeful):
        return None
    found = records.by_seq(finder.tx, columns.seq[rows[hopeful]].tolist())
    # If a turn has a link already, we know what it changes.
    linked = {link.successor for link in replacements.to(finder.tx, [r.id for r in found.values()])}
    ids, places, read = [], [], []
    for place in hopeful.tolist():
        turn = found.get(columns.seq.item(rows[place]))
        if turn is None or turn.id in linked:
            continue
        if wording := _by_wording(finder, hit, rows[place], turn.text):
            ids.append(turn.id)
            places.append(place)
            read.append(wording)
    if not ids:
        return None
    signs = {name: values[places] for name, values in signs.items()}
    return Contenders(ids, signs | {name: np.array([r[name] for r in read]) for name in read[0]})


def _log_odds(signs: Mapping[str, Array], weights: Mapping[str, float]) -> Array:
    return np.asarray(sum(weights[name] * values for name, values in signs.items()))


def _by_vectors(
    finder: Finder, meaning: QueryEmbedding, row: int, longest: int
) -> tuple[Rows, dict[str, Array]]:
    """The same person's later turns that are nearest to the hit and the query, and their signs."""
    match, index, columns = finder.match, finder.match.index, finder.match.index.columns
    rows = _own_turns(finder, row, 2 * longest)
    at, seq = columns.at[rows], columns.seq[rows]
    is_later = (at > columns.at[row]) | ((at == columns.at[row]) & (seq > columns.seq[row]))
    if not is_later.any():
        return rows[:0], {}
    with_hit = np.append(rows, row)
    if index.has_vectors:
        units = index.embeddings.units(with_hit)
    else:
        stored = matching.read_embeddings(finder.tx, index, with_hit, len(meaning.vector))
        units = stored.units(np.arange(len(with_hit)))

    to_query, to_hit = match.similarity[rows], meaning.scale(units[:-1] @ units[-1])
    nearness = to_query + to_hit
    later = np.flatnonzero(is_later)
    top = later[largest(nearness[later], _READ)]
    to_others = meaning.scale(units[top] @ units[:-1].T) * (seq[top, None] != seq)
    neighbours = np.sort(to_others)[:, -_NEIGHBOURS:].clip(min=_LEAST_NEIGHBOUR)
    rival = (to_others * (at < at[top, None])).max(axis=1).clip(min=_LEAST_RIVAL)
    crowd = np.sort(nearness)[-_CROWD] if len(rows) >= _CROWD else 0.0
    each = np.ones(len(top))
    return rows[top], {
        "base": each,
        "near_query": to_query[top],
        "near_hit": to_hit[top],
        "near_others": neighbours.mean(axis=1),
        "nearer_to_another": (rival - to_hit[top]).clip(min=0),
        "crowd": each * max(crowd, _LEAST_CROWD),
        "place": np.log1p(np.arange(len(top))),
    }


def _own_turns(finder: Finder, row: int, longest: int) -> Rows:
    """The same person's other short turns, those nearest to the query."""
    match, columns = finder.match, finder.match.index.columns
    is_own = finder.allowed & (columns.first_name == columns.first_name[row])
    is_own &= (columns.kind == _MESSAGE) & (columns.traits & int(Trait.BY_USER) != 0)
    is_own[row] = False
    rows = np.flatnonzero(is_own & (columns.length <= longest))
    nearest: Rows = rows[largest(match.similarity[rows] + match.coverage[rows], _POOL)]
    return nearest


def _fits_as_well(finder: Finder, hit: Hit, row: int) -> bool:
    """Whether a turn has the query's words that the hit has, and is about as near in meaning."""
    if not (finder.meaning and finder.meaning.scale.is_multilingual):
        return False
    match, own = finder.match, np.flatnonzero(finder.match.index.columns.seq == hit.seq)
    has_words = 0 < _SAME_WORDS * match.coverage[own].max() <= match.coverage[row]
    return bool(has_words and match.similarity[row] >= match.similarity[own].max() - _AS_NEAR)


def _by_wording(finder: Finder, hit: Hit, row: int, later: str) -> dict[str, bool]:
    """Nothing, if the wording rules the turn out however near it is."""
    from wellworn.facts.change import languages, rivalry  # Slow to load, and seldom needed.

    query, columns = finder.query, finder.match.index.columns
    answers = (
        (query.asks_amount and columns.traits.item(row) & Trait.NUMBER)
        or (query.asks_when and columns.first_day[row] > 0)
        or (query.asks_name and rivalry.names(later) - rivalry.names(hit.record.text))
    )
    # Other languages have few signs of wording, so there it is enough to fit the query as well.
    answers = answers or (_fits_as_well(finder, hit, row) and languages.language_of(later))
    signs = rivalry.loose_signs(hit.record.text, later)
    has_sign = answers or any(signs[n] for n in ("tells_of_change", "hints_at_change", "denies"))
    # Only in talk about oneself does mere likeness suggest the same subject.
    is_personal = query.about_user or (finder.meaning and finder.meaning.is_foreign_and_personal)
    if signs.pop("sibling") or not (has_sign or is_personal) or is_filler(later):
        return {}
    return signs | {
        "has_what_is_asked": bool(answers),
        "only_mentions": signs["only_mentions"] and not answers,
        "asks_what_lasts": bool(_LASTING.search(finder.request.query)),
    }
