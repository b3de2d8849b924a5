"""The entity graph. Its edges are records: one that mentions two entities links them."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from wellworn.base.limits import checked_name
from wellworn.core.writer import Writer
from wellworn.errors import NotFound
from wellworn.facts.aliases import Aliases
from wellworn.facts.claim import USER
from wellworn.records import Fact, Record
from wellworn.results import Entity, Neighbourhood
from wellworn.store import mentions, records
from wellworn.store.mentions import Mention, Tally
from wellworn.store.transaction import Transaction
from wellworn.text.entities import entity_key, find_names

#: The share of a score that crosses one entity.
DAMPING = 0.75
#: An entity with more mentions than this leads everywhere, so only its facts are followed.
HUB = 12
#: How many entities a hop follows, and how many of a record's are indexed.
FAN_OUT, MAX_MENTIONS = 4, 24
#: A fact counts as this many mentions, and this many mentions make an entity fully salient.
FACT_WEIGHT, SATURATION = 3, 100

_READ_LENGTH = 20_000
_MAX_SURVEYED = 1_000


def link(w: Writer, linked: Sequence[Record]) -> None:
    """Indexes whom and what these records mention, in place of what they did before."""
    if linked:
        found = [mention for record in linked for mention in _mentions(record)]
        mentions.replace(w.tx, [record.id for record in linked], found)


def hops(tx: Transaction, seeds: Mapping[str, float], query: str) -> dict[str, float]:
    """Scores for the records within two hops of the seeds, which are ids with their scores.

    The query's own entities are not followed: it finds their records directly.
    """
    visited = {USER, *map(entity_key, find_names(query))}
    reached: dict[str, float] = {}
    frontier = seeds
    for _ in range(2):
        found = _hop(tx, frontier, visited)
        frontier = {id_: score for id_, score in found.items() if score > reached.get(id_, 0)}
        reached.update(frontier)
    return reached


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


def neighbourhood(tx: Transaction, name: str) -> Neighbourhood:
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
    return Neighbourhood(entity, tuple(facts), dict(linked))


def _folded(tallies: Sequence[Tally], aliases: Aliases) -> dict[str, Entity]:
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
    for key in list(written)[:MAX_MENTIONS]:
        yield Mention(record.id, key, written[key], int(not isinstance(record, Fact)))


def _is_role(fact: Fact) -> bool:
    return fact.type == "relation" and bool(fact.attribute) and (fact.value or "")[:1].isupper()


def _hop(tx: Transaction, frontier: Mapping[str, float], visited: set[str]) -> dict[str, float]:
    if not frontier:
        return {}
    leads: dict[str, tuple[float, str]] = {}
    for id_, entity in mentions.in_records(tx, frontier):
        if entity not in visited:
            leads[entity] = max((frontier[id_], id_), leads.get(entity, (0.0, "")))
    reached: dict[str, float] = {}
    for entity in sorted(leads, key=lambda entity: (-leads[entity][0], entity))[:FAN_OUT]:
        visited.add(entity)
        score, origin = leads[entity]
        for id_, share in _neighbours(tx, entity).items():
            if id_ != origin:
                reached[id_] = max(score * share, reached.get(id_, 0))
    return reached


def _neighbours(tx: Transaction, entity: str) -> dict[str, float]:
    """The records to follow from an entity. The more there are, the less each one gets."""
    rows = mentions.of_entity(tx, entity, HUB + 1)
    followed = [id_ for id_, passing in rows if len(rows) <= HUB or not passing]
    if len(followed) > HUB:
        return {}
    return dict.fromkeys(followed, DAMPING * min(1, 2 / math.sqrt(len(rows) or 1)))


def _salience(facts: int, passing: int) -> float:
    return round(min(1, math.log1p(FACT_WEIGHT * facts + passing) / math.log1p(SATURATION)), 3)
