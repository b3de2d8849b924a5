"""How well each passage matches a query: by meaning, by terms, and by the days that it names.

Statistics are pooled over the scopes that are read together, so that their scores compare.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, Self

import numpy as np

from wellworn.engine.scope import Scope
from wellworn.index.columns import Array, Columns, Mask, Rows, Scores, largest
from wellworn.index.scope_index import Embeddings, Occurrences, ScopeIndex
from wellworn.store import pgvector
from wellworn.store.transaction import Transaction
from wellworn.text.dates import find_dates
from wellworn.text.spans import without_envelope
from wellworn.text.terms import fold, hash_term, stop_words, terms

# A long query is a whole prompt, and a prompt states its subject at the start or at the end.
_MAX_SEARCHED_CHARS = 2000

_ASKS_WHEN = re.compile(
    r"\bwhen\b|\bhow long\b|\b(?:what|which) (?:day|date|time|week|month|year)\b"
    r"|\bhow many (?:day|week|month|year)s\b"
)
_ASKS_AMOUNT = re.compile(r"\bhow (?:many|much|often|old|far)\b")
_COUNTS_TIMES = re.compile(r"\bhow (?:often|many times)\b")
_ASKS_NAME = re.compile(r"\b(?:who|where|which|names?|called)\b")
_ABOUT_USER = re.compile(r"\b(?:i|my|me|we|our)\b")
_ABOUT_ASSISTANT = re.compile(
    r"(?<!can )(?<!could )\byou (?:[a-z]{2,12}ed|said|told|gave|wrote|made|sent|found)\b"
    r"|\b(?:did|have|had) you\b|\bremind me\b|\byour (?:answer|advice|suggestion|recommendation)"
)
_ASKS_HELP = re.compile(
    r"\b(?:should|can|could) (?:i|we)\b|\b(?:i|we) should\b|\bhow (?:do (?:i|we)|to)\b"
    r"|\b(?:can|could|would) you\b|\b(?:suggest(?:ions)?|recommend(?:ations)?|tips|advice|ideas)\b"
    r"|\bwhat are some\b|^(?:please|help|write|draft|make|create|plan|book|add|fix|explain)\b"
)
_ASKS_SUMMARY = re.compile(r"\b(?:summar(?:y|i[sz]e)|sum up|overview|recap|catch me up)\b")
_ASKS_HISTORY = re.compile(
    r"\b(?:over time|timeline|(?:history|story) of|so far|throughout|(?:in|the|what|which) order)\b"
    r"|\bhow (?:has|have|did)\b.{1,80}\b(?:gone|go|been|changed?|evolved?|developed|progressed)\b"
)
_ASKS_LIST = re.compile(
    r"\b(?:what|which) (?:\w+ ){0,3}\w+[^\Ws]s (?:\w+ ){0,2}(?:has|have|did|do|does|are|were)\b"
    r"|\b(?:what|where|who) (?:are|were|has|have)\b|\bhow many\b"
    r"|\b(?:list|all the|all my|everything)\b"
)
_ASKS_WHETHER = re.compile(r"\bn?ever\b|^(?:have|has|did|do|does) (?!you)")
_NAME = re.compile(r"\b(\w+)(?:['’]s\b)? ?")
_ASKS_MEMORY = re.compile(
    r"\b(?:did|have|had|was|were) (?:i|we)\b|\bour (?:\w+ )?(?:conversation|discussion|chat)s\b"
    r"|\b(?:i|we)(?:'ve)? (?:said|mentioned|brought up|discussed|talked about)\b"
)
_OPENS_A_QUESTION = re.compile(
    r"(?:wh(?:at|ich|en|ere|o)|how|did|have|had|was|were|summari[sz]e"
    r"|(?:can|could) you (?:list|summari[sz]e|walk me|remind me|(?:give|provide).{,30}summary))\b"
)
_WANTS_ADVICE = re.compile(r"\b(?:should|suggest|recommend)\b")
_COMPARES = re.compile(r"\b(?:between|compared?|different|across|both|before|after)\b")
_GERMAN_WHAT = r"was\b.{0,80}\b(?:ist|sind|ich|wir|der|die \w+|das|fur|(?:mein|unser)\w*)\b"
_ABOUT_THE_PAST = re.compile(rf"\b(?!^{_GERMAN_WHAT})(?:did|was|were|had|ago|ever)\b")
_ABOUT_THE_START = re.compile(
    r"\b(?:(?:previous|original|initial|former)(?:ly)?|used to|at first)\b"
)
# These ask what took place without saying what it was about.
_EMPTY_TERMS = frozenset(terms("happen go say tell talk discuss chat anything everything up"))
_ASKS_RECAP = re.compile(
    r"\b(?:what|anything)\b.{0,20}\b(?:i|we)\b.{0,12}\b(?:talk|discuss|chat|say|said|tell|told|work)"
    r"|\bwhere\b.{0,12}\b(?:le(?:ft|ave) off|were we)\b|\bcatch me up\b|\brecap\b"
    r"|\bour (?:last|previous) (?:chat|conversation|session)\b"
)
_RECAP_TERMS = _EMPTY_TERMS.union(
    terms(
        "last time previous previously recent recently lately earlier remind remember left leave"
        " off catch recap work conversation session summarize summarise quick give please"
    )
)
# In a request for a summary or a history, these describe the answer and not its subject.
_FRAMING_TERMS = _EMPTY_TERMS.union(
    terms(
        "summary summarize summarise sum overview recap timeline history story far list order"
        " give provide walk through mention bring conversation session throughout across"
        " over time only item different various aspect topic detail key main include complete full"
        " comprehensive brief quick develop evolve progress"
    )
)

_K1, _B = 1.2, 0.5  # BM25's saturation and length normalisation.
_TELLING_TERMS = 5  # A passage with a long query's five rarest terms covers the query.
# A few passages cannot show how similarities spread, so this many typical ones are assumed.
_PRIOR_PASSAGES, _PRIOR_SPREAD = 30, 0.1
_NO_SCORE = np.zeros(1, np.float32)

_DAY_SECONDS = 86_400
_EPOCH_ORDINAL = 719_163
_HALVING_DAYS = 3  # People recall a date loosely, and tell of an event some days after it.
_MAX_PERIODS = 4

# An index that leaves its vectors in PostgreSQL reads this many, and all of a group of few rows.
_BY_MEANING, _BY_TERMS, _SAMPLE = 200, 200, 200
_FEW = 1_000


@dataclass(frozen=True)
class Query:
    """What a query's wording says about the records that would answer it."""

    terms: tuple[int, ...]
    """Hashed, each once."""
    days: tuple[tuple[int, int], ...]
    """The first and last day, as ordinals, of each period that it names."""
    topic_size: int
    """How many of its terms say what it is about, apart from when."""
    now: datetime
    asks_when: bool
    asks_amount: bool
    asks_name: bool
    asks_help: bool
    """It wants advice or work done, rather than something remembered."""
    asks_summary: bool
    asks_many: bool
    """Its answer is a list, a count or a history, which takes many records."""
    asks_recap: bool
    """It asks what was talked about, and names neither a subject nor a time."""
    counts_times: bool
    """It asks how often, so each repeat is part of the answer."""
    asks_whether: bool
    """It asks whether something was ever so, which a denial answers too."""
    looks_back: bool
    is_about_now: bool
    wants: Literal["latest", "earliest"] | None
    """Which statement answers it, if a thing was stated more than once."""
    about_user: bool
    about_assistant: bool

    @classmethod
    def read(cls, text: str, now: datetime) -> Self:
        folded = fold(text)
        about_assistant = bool(_ABOUT_ASSISTANT.search(folded))
        dates = find_dates(text, now)
        date_terms = {term for date in dates for term in terms(text[date.start : date.stop])}
        asks_summary = bool(_ASKS_SUMMARY.search(folded))
        asks_history = asks_summary or bool(_ASKS_HISTORY.search(folded))
        own_terms = terms(text)
        if asks_history:
            own_terms = [term for term in own_terms if term not in _FRAMING_TERMS] or own_terms
        is_recap = not dates and _RECAP_TERMS.issuperset(terms(text))
        is_recap = is_recap and bool(_ASKS_RECAP.search(folded)) and "should" not in folded
        asks_many = is_recap or asks_history or bool(_ASKS_LIST.search(folded))
        looks_back = is_recap or asks_history or about_assistant
        looks_back = looks_back or bool(_ABOUT_THE_PAST.search(folded))
        asks_help = not looks_back and bool(_ASKS_HELP.search(folded))
        asks_when, asks_amount = bool(_ASKS_WHEN.search(folded)), bool(_ASKS_AMOUNT.search(folded))
        is_single = not _COMPARES.search(folded) and (
            asks_when or asks_amount or not (asks_help or asks_many)
        )
        is_about_now = not looks_back and all(date.last >= now.date() for date in dates)
        wants: Literal["latest", "earliest"] | None = None
        if _ABOUT_THE_START.search(folded) and not (asks_history or about_assistant):
            wants = "earliest"
        elif is_single and is_about_now:
            wants = "latest"
        return cls(
            terms=tuple(dict.fromkeys(map(hash_term, own_terms or stop_words(text)))),
            days=tuple((date.first.toordinal(), date.last.toordinal()) for date in dates),
            topic_size=len(set(own_terms) - date_terms - _EMPTY_TERMS),
            now=now,
            asks_when=asks_when,
            asks_amount=asks_amount,
            asks_name=bool(_ASKS_NAME.search(folded)),
            asks_help=asks_help,
            asks_summary=asks_summary,
            asks_many=asks_many,
            asks_recap=is_recap,
            counts_times=bool(_COUNTS_TIMES.search(folded)),
            asks_whether=bool(_ASKS_WHETHER.search(folded)),
            looks_back=looks_back,
            is_about_now=is_about_now and wants != "earliest",
            wants=wants,
            about_user=bool(_ABOUT_USER.search(folded)) and not about_assistant,
            about_assistant=about_assistant,
        )


def asks_memory(text: str) -> bool:
    """Whether it is one question about what the user said or did, and sets no task."""
    folded = fold(text)
    first, *_ = re.split(r"[.?!\n]\s", folded, maxsplit=1)
    is_question = bool(_OPENS_A_QUESTION.match(first) and _ASKS_MEMORY.search(first))
    return is_question and not _WANTS_ADVICE.search(folded) and len(first) > len(folded) / 2


def searched_part(text: str) -> str:
    """The query without a channel's stamp, and if it is very long, without its middle."""
    text = without_envelope(text)
    if len(text) <= _MAX_SEARCHED_CHARS:
        return text.strip()
    half = _MAX_SEARCHED_CHARS // 2
    return f"{text[:half]} {text[-half:]}"


def without_speakers(scope: Scope, text: str) -> str:
    """The query to embed, without the names of the scope's speakers.

    People do not say their own names, so a name would pull it towards the turns that greet them.
    The name is still searched for as a term.
    """
    capitalised = {word: terms(word) for word in _NAME.findall(text) if word.istitle()}
    hashes = {word: hash_term(own[0]) for word, own in capitalised.items() if own}
    if not hashes:
        return text
    with scope.read() as tx:
        speakers = scope.engine.indexes.get(tx).speakers_among(set(hashes.values()))
    rest = _NAME.sub(lambda word: "" if hashes.get(word[1]) in speakers else word[0], text)
    return rest if speakers and terms(rest) else text


@dataclass(frozen=True)
class SearchedScope:
    """One scope's index, the rows of it that count, and how similar each is to the query."""

    index: ScopeIndex
    held: Mask
    similarity: Scores
    """0 for an unrelated passage and 1 for the query itself, whatever the embedder."""
    sample: Scores | None = None
    """Typical similarities, when only the likely rows have theirs."""


@dataclass(frozen=True)
class Match:
    """Scores for each row of an index, followed by a 0 for `NONE`."""

    index: ScopeIndex
    similarity: Scores
    meaning: Scores
    """The similarity, in standard deviations from that of the average passage."""
    terms: Scores
    """BM25, as a share of the best passage's."""
    coverage: Scores
    """How much of the query's terms the passage holds, each weighted by its rarity."""
    occurrences: Occurrences
    shares: Array
    """Each query term's part of a full coverage."""


def match(sources: Sequence[SearchedScope], terms: Sequence[int]) -> list[Match]:
    """Scores every row of each scope against the query, by cosine and by BM25."""
    found = [_held_occurrences(source, terms) for source in sources]
    size = sum(int(np.count_nonzero(source.held)) for source in sources)
    document_frequency = sum(
        np.bincount(occurrences.term, minlength=len(terms)) for occurrences in found
    )
    idf = np.log1p((size - document_frequency + 0.5) / (document_frequency + 0.5))
    shares = idf / np.sort(idf)[-_TELLING_TERMS:].sum()

    total_length = sum(int((s.index.columns.length * s.held).sum(dtype=np.int64)) for s in sources)
    mean_length = max(total_length / max(size, 1), 1)
    bm25 = [_bm25(s.index, o, idf, mean_length) for s, o in zip(sources, found, strict=True)]
    best = max(float(scores.max()) for scores in bm25) or 1.0

    similarities = [_padded(source.similarity * source.held) for source in sources]
    mean, spread = _distribution(sources, similarities, size)
    return [
        Match(
            index=source.index,
            similarity=similarity,
            meaning=_padded((similarity[:-1] - mean) / spread * source.held),
            terms=scores / best,
            coverage=_by_row(source.index, occurrences, shares[occurrences.term]).clip(max=1),
            occurrences=occurrences,
            shares=shares,
        )
        for source, similarity, scores, occurrences in zip(
            sources, similarities, bm25, found, strict=True
        )
    ]


def _held_occurrences(source: SearchedScope, terms: Sequence[int]) -> Occurrences:
    occurrences = source.index.postings.find(terms)
    held = source.held[occurrences.row]
    return Occurrences(*(column[held] for column in occurrences))


def _bm25(index: ScopeIndex, found: Occurrences, idf: Array, mean_length: float) -> Scores:
    damping = _K1 * (1 - _B + _B * index.columns.length[found.row] / mean_length)
    return _by_row(index, found, idf[found.term] * found.times / (found.times + damping))


def _by_row(index: ScopeIndex, found: Occurrences, values: Array) -> Scores:
    sums = np.zeros(len(index) + 1, np.float32)
    np.add.at(sums, found.row, values.astype(np.float32))
    return sums


def _distribution(
    sources: Sequence[SearchedScope], similarities: Sequence[Scores], size: int
) -> tuple[float, float]:
    """The mean and standard deviation of the similarities, with a prior for a small store."""
    weighted = [
        (own, 1.0) if s.sample is None else (s.sample, int(s.held.sum()) / len(s.sample))
        for s, own in zip(sources, similarities, strict=True)
    ]
    size += _PRIOR_PASSAGES
    mean = sum(weight * float(values.sum()) for values, weight in weighted) / size
    squares = sum(weight * float(np.square(values).sum()) for values, weight in weighted)
    return mean, ((squares + _PRIOR_PASSAGES * _PRIOR_SPREAD**2) / size - mean**2) ** 0.5


def _padded(scores: Scores) -> Scores:
    return np.concatenate([scores, _NO_SCORE])


# Days


def said_near(query: Query, columns: Columns, rows: Rows | slice) -> Scores:
    """1 for a passage said in a period that the query names, less with each day outside it."""
    offset = query.now.utcoffset()
    seconds = columns.at[rows] + (int(offset.total_seconds()) if offset else 0)
    day = seconds // _DAY_SECONDS + _EPOCH_ORDINAL
    return _closeness(query, day, day)


def speaks_of(query: Query, columns: Columns, rows: Rows | slice) -> Scores:
    """The same for the days that a passage mentions. "Last year" says little about one day."""
    first, last = columns.first_day[rows], columns.last_day[rows]
    asked = max(stop - start + 1 for start, stop in query.days)
    precision = np.sqrt(np.minimum(asked / (last - first + 1), 1), dtype=np.float32)
    scores: Scores = _closeness(query, first, last) * precision
    return scores


def on_last_day(query: Query, columns: Columns, earlier: Mask) -> Query:
    """The query as if it had named the last day on which one of these rows was said."""
    times = columns.at[earlier & (columns.at <= query.now.timestamp())]
    if not len(times):
        return query
    day = datetime.fromtimestamp(int(times.max()), query.now.tzinfo).toordinal()
    return replace(query, days=((day, day),), topic_size=0)


def named_alone(query: Query, columns: Columns, rows: Rows | slice) -> Scores:
    """1 for a passage of the very period, if the query asks nothing else; less the more it asks."""
    said = (said_near(query, columns, rows) == 1) * np.where(columns.first_day[rows], 0.75, 1)
    within = np.maximum(said, speaks_of(query, columns, rows) == 1)
    scores: Scores = (within / (1 + query.topic_size) ** 2).astype(np.float32)
    return scores


def _closeness(query: Query, first: Array, last: Array) -> Scores:
    gaps = [np.maximum(start - last, first - stop) for start, stop in query.days[:_MAX_PERIODS]]
    gap = np.minimum.reduce(gaps).clip(min=0).astype(np.float32)
    closeness: Scores = 1 / (1 + np.square(gap / _HALVING_DAYS))
    return closeness


# For an index whose vectors are in pgvector


def likely_rows(
    tx: Transaction, index: ScopeIndex, allowed: Mask, vector: Scores, terms: Sequence[int]
) -> Rows:
    """The rows whose vectors are worth reading, for an index that holds none.

    They are pgvector's nearest, what it has yet to index, the best by terms, and their neighbours.
    """
    (found,) = match([SearchedScope(index, allowed, np.zeros(len(index), np.float32))], terms)
    since = pgvector.revision(tx)
    seqs = [] if since is None else pgvector.search(tx, vector.tolist(), _BY_MEANING)
    seqs += pgvector.indexed_since(tx, since or 0)
    picked = np.isin(index.columns.seq, seqs)
    picked[largest(found.terms[:-1], _BY_TERMS)] = True
    # The nearest are mostly messages, and know nothing of filters.
    for group in (allowed, allowed & ~index.has_kind(["message"])):
        if np.count_nonzero(group) <= _FEW:
            picked |= group
    return index.threads.around(np.flatnonzero(picked & allowed), allowed)


def sample_rows(index: ScopeIndex) -> Rows:
    """Evenly spaced rows, which show how the similarities of all of them spread."""
    return np.linspace(0, len(index) - 1, min(_SAMPLE, len(index))).astype(np.intp)


def read_embeddings(tx: Transaction, index: ScopeIndex, rows: Rows, width: int) -> Embeddings:
    columns = index.columns
    seqs = columns.seq[rows].tolist()
    vectors = pgvector.vectors_of(tx, seqs)
    keys = zip(seqs, columns.version[rows].tolist(), columns.start[rows].tolist(), strict=True)
    return Embeddings.empty(width, len(rows)).extended([vectors.get(key) for key in keys])
