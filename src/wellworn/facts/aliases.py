"""Several names for one entity: "Bob" for Robert, and "Ana's sister" for Bea."""

from collections import defaultdict

from wellworn.facts.claim import Claim
from wellworn.store import facts as stored
from wellworn.store.transaction import Transaction
from wellworn.text.entities import entity_key

_NAMING_ATTRIBUTES = ("alias", "nickname")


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
    """A scope's aliases. One that stands for two names ("Ana's friend") stands for neither."""

    def __init__(self, tx: Transaction) -> None:
        meanings: dict[str, set[str]] = defaultdict(set)
        for alias, name in stored.aliases(tx):
            meanings[alias].add(name)
        self._means = {alias: min(names) for alias, names in meanings.items() if len(names) == 1}

    def canonical(self, key: str) -> str:
        trail = [key]
        while (name := self._means.get(trail[-1])) is not None:
            if name in trail:
                return min(trail[trail.index(name) :])
            trail.append(name)
        return trail[-1]

    def family(self, key: str) -> set[str]:
        """Every name of the entity."""
        canonical = self.canonical(key)
        return {canonical, *(alias for alias in self._means if self.canonical(alias) == canonical)}

    def changed_since(self, before: "Aliases") -> set[str]:
        """The names of the entities that have gained or lost a name."""
        keys = self._means.keys() | before._means.keys()
        moved = (key for key in keys if self.canonical(key) != before.canonical(key))
        return {name for key in moved for name in self.family(key) | before.family(key)}
