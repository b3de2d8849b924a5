"""Several names for one entity: "Bob" for Robert, and "Ana's sister" for Bea."""

from collections import defaultdict
from collections.abc import Iterable

from wellworn.facts.claim import Claim
from wellworn.facts.extractor.patterns import usual_name
from wellworn.store import facts as stored
from wellworn.store.transaction import Transaction
from wellworn.text.entities import entity_key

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


def kind_of(relation: str) -> str:
    """What two ways of introducing one person share: "girlfriend" and "wife"."""
    return _SAME_PERSON.get(usual_name(relation), usual_name(relation))


def alias_in(claim: Claim) -> tuple[str, str] | None:
    """The alias that a claim introduces, and the name that it stands for."""
    if claim.negated or not claim.value or not claim.attribute:
        return None
    entity, value = entity_key(claim.entity), entity_key(claim.value)
    if claim.attribute in _NAMING_ATTRIBUTES or (claim.attribute, claim.type) == (
        "name",
        "identity",
    ):
        return (value, entity) if value != entity else None
    if claim.type == "relation" and claim.value[0].isupper():
        return f"{entity}'s {claim.attribute}", value
    return None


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
                by_speaker[speaker][kind_of(relation)] = None
        return next((list(kinds) for kinds in by_speaker.values() if len(kinds) > 1), [])

    def _meaning(self, key: str) -> str | None:
        if key not in self._means:
            self.look_up([key])
        return self._means[key]
