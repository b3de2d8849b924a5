"""The entity graph, and the several names that one entity can have.

Its entries are facts, and the gists of promoted records once they are mature. An entry that names
two entities links them. An alias is another name for an entity: "Bob" for Robert, or "Ana's sister"
for Bea.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from datetime import datetime

from wellworn.api.results import Entity, Neighbourhood
from wellworn.base.checks import checked_name
from wellworn.base.times import to_micros
from wellworn.engine import lifecycle
from wellworn.engine.writer import Writer
from wellworn.errors import NotFound
from wellworn.facts.claim import USER, Claim
from wellworn.facts.extractor.patterns import usual_name
from wellworn.records import Fact, Record
from wellworn.store import facts as stored
from wellworn.store import mentions, records
from wellworn.store.mentions import Mention, MentionCount
from wellworn.store.transaction import Transaction
from wellworn.text.entities import entity_key, find_names

_NAMING_ATTRIBUTES = ("alias", "nickname")
#: Relations that are another's looser or closer form, and so no sign of a second person.
_SAME_PERSON = {
    **dict.fromkeys(("best friend", "buddy"), "friend"),
    **dict.fromkeys(("coworker", "co-worker", "teammate", "manager"), "colleague"),
    "roommate": "flatmate",
    "grandma": "grandmother",
    "grandpa": "grandfather",
    "pup": "dog",
}
_SAYS_LITTLE = ("kid", "child", "children", "twin", "siblings", "pets", "household", "mentor")

#: The share of a score that crosses one entity.
_DAMPING = 0.75
#: An entity with more mentions than this leads everywhere, so only its entries are followed.
_HUB = 12
#: A fifth of records are promoted, so an entity with more mentions has too many gists to follow.
_SEARCHED_FOR_GISTS = 10 * _HUB
_MATURATION_MICROS = int(lifecycle.MATURATION_HOURS * 3_600_000_000)
#: How many entities a hop follows, and how many of a record's are indexed.
_FAN_OUT, _MAX_MENTIONS = 4, 24
#: A fact counts as this many mentions, and this many mentions make an entity fully salient.
_FACT_WEIGHT, _SATURATION = 3, 100

_READ_LENGTH = 20_000
_MAX_SURVEYED = 1_000


def link(w: Writer, linked: Sequence[Record]) -> None:
    """Indexes whom and what these records mention, in place of what they did before."""
    if linked:
        found = [mention for record in linked for mention in _mentions(record)]
        mentions.replace(w.tx, [record.id for record in linked], found)


class Walk:
    """One traversal of the graph, of up to two hops from the best matches of a query.

    It goes through entries only: facts and mature gists. With `mentions_too`, a first hop may also
    end at any other record that names a rarely named entity, so that a memory need not wait a week.
    """

    def __init__(self, tx: Transaction, query: str, now: datetime, *, mentions_too: bool) -> None:
        self._tx, self._now, self._mentions_too = tx, now, mentions_too
        # The query's own entities are not followed: it finds their records directly.
        self._visited = {USER, *map(entity_key, find_names(query))}
        self._entries: set[str] = set()
        self.gists: set[str] = set()
        """The records that were reached by their gists."""

    def scores(self, seeds: Mapping[str, float]) -> dict[str, float]:
        """For each record that is reached. The seeds are ids with their scores."""
        reached = self._hop(seeds, self._mentions_too)
        entries = {id_: score for id_, score in reached.items() if id_ in self._entries}
        for id_, score in self._hop(entries, mentions_too=False).items():
            reached[id_] = max(score, reached.get(id_, 0))
        return reached

    def _hop(self, frontier: Mapping[str, float], mentions_too: bool) -> dict[str, float]:
        if not frontier:
            return {}
        leads: dict[str, tuple[float, str]] = {}
        for id_, entity in mentions.in_records(self._tx, frontier):
            if entity not in self._visited:
                leads[entity] = max((frontier[id_], id_), leads.get(entity, (0.0, "")))
        reached: dict[str, float] = {}
        for entity in sorted(leads, key=lambda entity: (-leads[entity][0], entity))[:_FAN_OUT]:
            self._visited.add(entity)
            score, origin = leads[entity]
            for id_, share in self._neighbours(entity, mentions_too).items():
                if id_ != origin:
                    reached[id_] = max(score * share, reached.get(id_, 0))
        return reached

    def _neighbours(self, entity: str, mentions_too: bool) -> dict[str, float]:
        """The records to follow from an entity. The more that name it, the less each one gets."""
        rows = mentions.of_entity(self._tx, entity, _HUB + 1)
        facts = [id_ for id_, passing in rows if not passing]
        if len(facts) > _HUB:
            return {}
        gists = self._gists(entity) if len(facts) < len(rows) else []
        self._entries.update(facts, gists)
        self.gists.update(gists)
        others = [id_ for id_, _ in rows] if mentions_too and len(rows) <= _HUB else []
        share = _DAMPING * min(1, 2 / math.sqrt(len(rows) or 1))
        return dict.fromkeys([*facts, *gists, *others], share)

    def _gists(self, entity: str) -> list[str]:
        ids = _matured(self._tx, entity, self._now, _SEARCHED_FOR_GISTS)
        if not 0 < len(ids) <= _HUB:
            return []
        return [gist.id for gist in _gists_naming(self._tx, ids, {entity}, self._now)]


def _matured(tx: Transaction, entity: str, now: datetime, searched: int) -> list[str]:
    return mentions.promoted(tx, entity, to_micros(now) - _MATURATION_MICROS, searched)


def _gists_naming(
    tx: Transaction, ids: Collection[str], names: Set[str], now: datetime
) -> Iterator[Record]:
    """Those of the records that are current and whose mature gist has one of the names."""
    for record in records.by_id(tx, ids).values():
        if record.promoted and record.status == "active":
            gist = replace(record, text=record.gist or record.text)  # A short text is its own gist.
            is_named = not names.isdisjoint(mention.entity for mention in _mentions(gist))
            if is_named and not lifecycle.is_silent(record.promoted, now):
                yield gist


def salience(tx: Transaction, ids: Collection[str]) -> dict[str, float]:
    """For each record that mentions any entity, the highest salience among them."""
    pairs = [(id_, entity) for id_, entity in mentions.in_records(tx, ids) if entity != USER]
    tallies = mentions.tallies(tx, {entity for _, entity in pairs})
    by_entity = {tally.entity: _salience(tally.facts, tally.passing) for tally in tallies}
    highest: dict[str, float] = {}
    for id_, entity in pairs:
        highest[id_] = max(by_entity[entity], highest.get(id_, 0))
    return highest


def entities(tx: Transaction) -> list[Entity]:
    """Every entity, its aliases folded in, the most salient first."""
    listed = _folded(mentions.tallies(tx), Aliases(tx)).values()
    return sorted(listed, key=lambda entity: (-entity.salience, entity.name))


def neighbourhood(tx: Transaction, name: str, now: datetime) -> Neighbourhood:
    """Raises `NotFound` for a name that no record mentions."""
    aliases = Aliases(tx)
    key = aliases.canonical(entity_key(checked_name(name, "entity")))
    names = aliases.family(key)
    if (entity := _folded(mentions.tallies(tx, names), aliases).get(key)) is None:
        raise NotFound(f"No record mentions {name!r}. `wellworn entities` lists the names.")
    rows = {row for alias in names for row in mentions.of_entity(tx, alias, _MAX_SURVEYED)}
    stated = records.by_id(tx, [id_ for id_, passing in rows if not passing]).values()
    facts = [fact for fact in stated if isinstance(fact, Fact) and fact.status == "active"]
    together = mentions.in_records(tx, [id_ for id_, _ in rows])
    aliases.look_up(other for _, other in together)
    pairs = {(id_, aliases.canonical(other)) for id_, other in together if other not in names}
    others = _folded(mentions.tallies(tx, {other for _, other in together}), aliases)
    linked = Counter(sorted(others[other].name for _, other in pairs)).most_common()
    facts.sort(key=lambda fact: (fact.at, fact.text), reverse=True)
    matured = {id_ for alias in names for id_ in _matured(tx, alias, now, _MAX_SURVEYED)}
    gists = sorted(_gists_naming(tx, matured, names, now), key=lambda g: (g.at, g.text))
    return Neighbourhood(entity, tuple(facts), dict(linked), tuple(reversed(gists)))


class Aliases:
    """A scope's aliases. One that stands for two names ("Ana's friend") stands for neither.

    Each name is looked up once, when it is first needed.
    """

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._means: dict[str, str | None] = {}
        self._families: dict[str, frozenset[str]] = {}

    def look_up(self, keys: Iterable[str]) -> None:
        """Reads many names in one query."""
        if unknown := {key for key in keys if key not in self._means}:
            meanings = defaultdict(list)
            for alias, name in stored.meanings(self._tx, unknown):
                meanings[alias].append(name)
            for key in unknown:
                self._means[key] = meanings[key][0] if len(meanings[key]) == 1 else None

    def canonical(self, key: str) -> str:
        trail = [key]
        while (name := self._meaning(trail[-1])) is not None:
            if name in trail:
                return min(trail[trail.index(name) :])
            trail.append(name)
        return trail[-1]

    def family(self, key: str) -> frozenset[str]:
        """Every name of the entity."""
        canonical = self.canonical(key)
        if canonical not in self._families:
            names, newest = {canonical}, {canonical}
            while newest:
                found = set(stored.aliases_of(self._tx, newest)) - names
                self.look_up(found)
                newest = {alias for alias in found if self._means[alias] is not None}
                names |= newest
            self._families[canonical] = frozenset(names)
        return self._families[canonical]

    def namesakes(self, key: str) -> list[str]:
        """If one speaker knows several people by this name, their relations, the earliest first."""
        by_speaker: dict[str, dict[str, None]] = defaultdict(dict)
        for alias in stored.introductions(self._tx, self.canonical(key)):
            speaker, _, relation = alias.rpartition("'s ")
            if speaker and relation not in _SAYS_LITTLE:
                by_speaker[speaker][relation_kind(relation)] = None
        return next((list(kinds) for kinds in by_speaker.values() if len(kinds) > 1), [])

    def _meaning(self, key: str) -> str | None:
        if key not in self._means:
            self.look_up([key])
        return self._means[key]


def _folded(tallies: Sequence[MentionCount], aliases: Aliases) -> dict[str, Entity]:
    aliases.look_up(tally.entity for tally in tallies)
    groups = defaultdict(list)
    for tally in tallies:
        groups[aliases.canonical(tally.entity)].append(tally)
    folded = {}
    for key, group in groups.items():
        name, *others = (t.name for t in sorted(group, key=lambda t: (t.entity != key, t.name)))
        # A fact that gives an alias mentions both names, and is one fact.
        facts = max(sum(t.facts for t in group) - len(others), max(t.facts for t in group))
        passing = sum(t.passing for t in group)
        folded[key] = Entity(name, tuple(others), facts, passing, _salience(facts, passing))
    return folded


def _mentions(record: Record) -> Iterator[Mention]:
    names = find_names(record.text[:_READ_LENGTH])
    if isinstance(record, Fact):
        role = [f"{record.entity}'s {record.attribute}"] if _is_role(record) else []
        names = [record.entity, *role, *find_names(f"of {record.value or ''}"), *names]
    written: dict[str, str] = {}
    for name in names:
        written.setdefault(entity_key(name), name)
    for key in list(written)[:_MAX_MENTIONS]:
        yield Mention(record.id, key, written[key], int(not isinstance(record, Fact)))


def _is_role(fact: Fact) -> bool:
    return fact.type == "relation" and bool(fact.attribute) and (fact.value or "")[:1].isupper()


def _salience(facts: int, passing: int) -> float:
    return round(min(1, math.log1p(_FACT_WEIGHT * facts + passing) / math.log1p(_SATURATION)), 3)


def relation_kind(relation: str) -> str:
    """What two ways of introducing one person share: "girlfriend" and "wife"."""
    return _SAME_PERSON.get(usual_name(relation), usual_name(relation))


def alias_in(claim: Claim) -> tuple[str, str] | None:
    """The alias that a claim introduces, and the name that it stands for."""
    if claim.negated or not claim.value or not claim.attribute:
        return None
    entity, value = entity_key(claim.entity), entity_key(claim.value)
    is_own_name = claim.attribute == "name" and claim.type == "identity"
    if is_own_name or claim.attribute in _NAMING_ATTRIBUTES:
        return (value, entity) if value != entity else None
    if claim.type == "relation" and claim.value[0].isupper():
        return f"{entity}'s {claim.attribute}", value
    return None
