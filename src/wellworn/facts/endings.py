"""Endings: statements that end facts without restating them, such as "Rex died".

The extractor reads an ending as a claim whose attribute says how something ended. It makes no fact
of its own. It is filed, as a denial, under each fact that held at the time and that it names.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from wellworn.engine.writer import Writer
from wellworn.facts import timeline
from wellworn.facts.claim import Assertion, Claim
from wellworn.facts.extractor.patterns import usual_name, word_list
from wellworn.facts.graph import Aliases, relation_kind
from wellworn.facts.timeline import from_row
from wellworn.store import facts as stored
from wellworn.text.entities import entity_key
from wellworn.text.terms import terms

_DEATH, _PARTING = "ends by death", "ends by parting"
#: The attributes that each other kind of ending can end.
_REACH = {
    _PARTING: {"partner", "marital status", "household"},
    "ends by moving out": {"household", "flatmate", "roommate"},
    "ends by leaving work": {"employer", "workplace", "manager", "work arrangement"},
    "ends by disposal": {"owns", "car", "dog", "cat", "responsibility", *word_list("device")},
    "ends by stopping": {
        *("occupation", "teaches", "studies", "responsibility", "work arrangement", "plays"),
        *("activity", "habit", "uses", "diet", "regimen", "medication", "consumes", "supports"),
    },
}
_MOVING_OUT = {"home", "address", "household", "flatmate", "roommate", "landlord"}
_OUTLIVES = {"name", "alias", "origin", "birthplace", "date of birth", "childhood home"}
#: An ending is compared with this many of an entity's latest assertions.
_WINDOW = 1_000

#: Claims that hold, by the id of their fact.
_Held = dict[str, Claim]


def denials_of(w: Writer, ending: Assertion, speaker: str) -> Iterator[tuple[str, Assertion]]:
    """Each fact that the ending ends, with the assertion to file under it."""
    said, aliases = ending.claim, Aliases(w.tx)
    if said.attribute == _DEATH:
        ended = _by_death(w, said, speaker, aliases)
    else:
        ended = _by_name(said, _held(w, said, aliases.family(entity_key(said.entity))))
    for fact_id, held in ended.items():
        terms_of_fact = {
            name: getattr(held, name)
            for name in ("entity", "attribute", "value", "exclusive", "type", "relation")
        }
        denial = replace(said, **terms_of_fact, negated=True, at=max(said.at, held.at))
        yield fact_id, replace(ending, id=f"{ending.id}-{fact_id}", claim=denial, is_implied=True)


def _held(w: Writer, ending: Claim, names: frozenset[str]) -> _Held:
    """What was believed of an entity when the ending came."""
    earlier = defaultdict(list)
    for row in stored.latest_about(w.tx, names, _WINDOW):
        assertion = from_row(row)
        claim = assertion.claim
        if claim.domain == ending.domain and (claim.at <= ending.at or row.source == ending.source):
            earlier[row.record].append(assertion)
    clear = w.settings.clear_confidence
    latest = {id_: timeline.derive(each, clear)[-1].claim for id_, each in earlier.items()}
    return {id_: claim for id_, claim in latest.items() if claim.attribute and not claim.negated}


def _by_name(ending: Claim, held: _Held) -> _Held:
    """The facts within the ending's reach that have all its words: "my bike" for "a road bike"."""
    reach = _REACH.get(ending.attribute or "", set())
    named = set(terms((ending.value or "").rpartition("'s ")[2]))
    if ending.attribute == "ends by moving out" and ending.value == ending.entity:
        reach, named = _MOVING_OUT, set()
    elif ending.value and not named:
        return {}
    within = {id_: claim for id_, claim in held.items() if _attribute(claim) in reach}
    found = {id_: claim for id_, claim in within.items() if named <= _words(claim)}
    if ending.attribute == _PARTING and found:
        return {id_: claim for id_, claim in within.items() if _is_of_couple(claim, named)}
    return _unambiguous(found) if named else found


def _is_of_couple(claim: Claim, partner: set[str]) -> bool:
    value = (claim.value or "").lower()
    if _attribute(claim) == "partner":
        return partner <= _words(claim)
    return value in ("married", "engaged") or usual_name(value) == "partner"


def _by_death(w: Writer, ending: Claim, speaker: str, aliases: Aliases) -> _Held:
    """What was true of the one who died, and what they were to the speaker."""
    key, speakers = entity_key(ending.entity), aliases.family(entity_key(speaker))
    relation = ending.relation or key.partition("'s ")[2]
    namesakes = aliases.namesakes(key)
    if key in speakers or (namesakes and not relation):
        return {}

    def is_them(other: str | None) -> bool:
        return not namesakes or relation_kind(other or "") == relation_kind(relation)

    names, of_speaker = aliases.family(key), _held(w, ending, speakers)
    ended = {
        id_: claim
        for id_, claim in of_speaker.items()
        if entity_key(claim.value or "") in names and claim.type not in ("location", "work")
        if is_them(claim.attribute)
    }
    kinds = {usual_name(relation), *map(_attribute, ended.values())}
    has_another = any(_attribute(c) in kinds for id_, c in of_speaker.items() if id_ not in ended)
    if not has_another:
        pets = {
            id_: claim
            for id_, claim in of_speaker.items()
            if claim.attribute == "owns"
            and usual_name((claim.value or " ").split(" ")[-1]) in kinds
        }
        ended |= _unambiguous(pets)
    own = _held(w, ending, names).items()
    return ended | {
        id_: c for id_, c in own if c.attribute not in _OUTLIVES and is_them(c.relation)
    }


def _unambiguous(found: _Held) -> _Held:
    """With two bikes, "I sold my bike" ends neither."""
    counts = Counter(map(_attribute, found.values()))
    return {id_: claim for id_, claim in found.items() if counts[_attribute(claim)] == 1}


def _attribute(claim: Claim) -> str:
    return usual_name(entity_key(claim.attribute or ""))


def _words(claim: Claim) -> set[str]:
    return set(terms(f"{claim.attribute} {_attribute(claim)} {claim.value or ''}"))
