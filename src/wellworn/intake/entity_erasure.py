"""Finds all that names an entity, in records and outside them, for `erase` to take.

It reads the whole scope, since the index of mentions knows only capitalised names.
"""

from collections.abc import Iterator
from typing import Any

from wellworn.agents import profiles
from wellworn.api.agents import Goal
from wellworn.core.writer import Writer
from wellworn.facts.aliases import Aliases
from wellworn.facts.claim import USER
from wellworn.facts.rows import from_row
from wellworn.intake import agent_erasure
from wellworn.store import agents, mentions
from wellworn.store import facts as assertions
from wellworn.store import profiles as stored_profiles
from wellworn.store.facts import AssertionRow
from wellworn.store.transaction import Transaction
from wellworn.text.entities import entity_key
from wellworn.text.naming import Names, fold_name

#: Fields whose values we chose, so that an entity called Active or Success does not match them.
_BOOKKEEPING = frozenset(
    """
    id kind status sources source at recorded since promoted repeated valid_until event result
    type change skills origin shape test priority state reflection audit
    """.split()  # noqa: SIM905
)
#: Fields that hold a caller's own JSON, where the keys are text too and none is bookkeeping.
_FREE_FORM = ("metadata", "arguments", "features", "cues", "bindings")
_USUAL_ROLES = ("user", "assistant", "system", "tool")


class Footprint:
    """What a scope holds of one entity. Its aliases are read first: erasing removes them."""

    def __init__(self, tx: Transaction, entity: str) -> None:
        self._tx = tx
        key, aliases, known = entity_key(entity), Aliases(tx), mentions.known_names(tx)
        folded = fold_name(key)
        spellings = {key, *(entity_key(n) for n in known if fold_name(entity_key(n)) == folded)}
        self._keys = {name for spelling in spellings for name in aliases.family(spelling)}
        self._names = Names(self._keys - {USER}, known)  # Nobody calls themselves "user".

    def statements(self) -> list[AssertionRow]:
        """The callers' statements about others that name it."""
        stated = assertions.without_source(self._tx)
        return [row for row in stated if row.entity not in self._keys and self._says(row)]

    def records(self) -> set[str]:
        """Its facts, their sources, and every other record but a fact that names it."""
        own = assertions.about(self._tx, self._keys)
        found = {id_ for row in own for id_ in (row.record, row.source) if id_}
        derived = assertions.with_source(self._tx)
        found.update(row.source for row in derived if row.source and self._says(row))
        return found | self._naming(facts=False) | self._shortened()

    def facts(self) -> set[str]:
        """Those that name it still, once they have been rebuilt without the rest."""
        return self._naming(facts=True)

    def erase_outside_records(self, w: Writer) -> None:
        """An agent of that name, descriptions and goals, and the errors of failed jobs."""
        for agent in filter(self._names.found_in, agents.names(w.tx)):
            agent_erasure.erase_agent(w, agent)
        profiles.erase_parts(w, self._is_in_profile)
        for agent, body, _ in stored_profiles.goals(w.tx, agents.names(w.tx)):
            if self._is_in_profile(goal := Goal.from_json(body)):
                stored_profiles.delete_goal(w.tx, agent, goal.name)
        for error in filter(self._names.found_in, mentions.job_errors(w.tx)):
            mentions.replace_job_error(w.tx, error, "Its error quoted text that was erased.")

    def _naming(self, *, facts: bool) -> set[str]:
        versions = mentions.versions(self._tx, facts=facts)
        return {id_ for id_, fields in versions if self._is_in(fields)}

    def _shortened(self) -> set[str]:
        """Retention shortens a record, and can leave its names in the rows that index it."""
        return {id_ for id_, name in mentions.indexed_names(self._tx) if self._names.found_in(name)}

    def _says(self, row: AssertionRow) -> bool:
        return self._is_in(vars(from_row(row).claim))

    def _is_in_profile(self, part: Goal | str) -> bool:
        return self._is_in(part.to_dict() if isinstance(part, Goal) else part)

    def _is_in(self, data: Any) -> bool:
        return any(map(self._names.found_in, _texts(data)))


def _texts(data: Any, *, is_free_form: bool = False) -> Iterator[str]:
    """Every string in it that came from a user."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, list | tuple):
        for part in data:
            yield from _texts(part, is_free_form=is_free_form)
    elif isinstance(data, dict):
        for name, value in data.items():
            if is_free_form:
                yield name
                yield from _texts(value, is_free_form=True)
            elif value and not _is_ours(name, value):
                yield from _texts(value, is_free_form=name in _FREE_FORM)
    elif is_free_form and type(data) is int:  # A customer's number, say.
        yield str(data)


def _is_ours(field: str, value: Any) -> bool:
    return field in _BOOKKEEPING or (field == "role" and value in _USUAL_ROLES)
