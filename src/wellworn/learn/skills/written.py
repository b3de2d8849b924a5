"""Skills that a person or the host's model wrote, and edits to any skill."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from wellworn.api.results import Entry, Receipt
from wellworn.api.writes import AddSkill
from wellworn.base.checks import checked_name, checked_names, checked_text, optional_name
from wellworn.base.values import new_id
from wellworn.engine.admission import Draft, admit, input_digest
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.errors import InvalidInput, NotFound
from wellworn.learn.skills import approval, audit, procedures
from wellworn.learn.skills.traces import Trace
from wellworn.models import minilm
from wellworn.records import Episode, Skill, SkillStep, Slot, Status
from wellworn.store import records
from wellworn.text.cleaning import clean_data, clean_text, label_fields
from wellworn.text.spans import slug

_MAX_SKILL_CHARS = 100_000
_MAX_DESCRIPTION_CHARS = 1024
_MAX_ITEMS = 200


def add_skill(scope: Scope, request: AddSkill) -> Receipt:
    """Audits a written skill and stores it, pending if it fails.

    Without a key, the name is the key: the same name again makes a new version.
    """
    settings = scope.settings
    skill = Skill(
        id=new_id("skl"),
        text="",
        name=_checked_slug(request.name),
        description=_line(request.description, "description", _MAX_DESCRIPTION_CHARS),
        preconditions=_lines(request.preconditions, "preconditions"),
        pitfalls=_lines(request.pitfalls, "pitfalls"),
        capability=optional_name(request.capability, "capability"),
        sources=checked_names(request.sources, "sources"),
        status="pending" if settings.skill_approval else "active",
        **label_fields(request, scope.name, scope.now(), settings.zone),
    )
    skill = _with_procedure(skill, request.procedure)
    skill = _held_if_faulty(_audited(skill, _episodes(scope, skill.sources), _vocabulary(scope)))
    verdict = audit.summary(skill.audit)
    if not audit.admits(skill.audit):
        verdict = f"held as pending until it is corrected or approved: {verdict}"
    with scope.write(prepare=[skill]) as w:
        entry = _store(w, skill)
    return Receipt.of([replace(entry, reason=entry.reason or verdict)])


def from_markdown(scope: Scope, name: str, description: str, body: str) -> Skill:
    """An unsaved skill from a file. One that fails the audit is kept, as pending."""
    now = scope.now()
    skill = Skill(id=new_id("skl"), text="", name=name, scope=scope.name, at=now, recorded=now)
    status: Status = "pending" if scope.settings.skill_approval else "active"
    skill = replace(edited(skill, body, description), status=status)
    return _held_if_faulty(_audited(skill, [], _vocabulary(scope)))


def edited_in_file(w: Writer, skill: Skill, text: str, description: str | None) -> Skill:
    """Anyone may have written a file, so its edit awaits approval wherever skills do."""
    changed = replace(edited(skill, text, description), at=w.now)
    is_held = w.settings.skill_approval or not approval.is_approved(skill)
    return approval.successor(skill, changed, is_held=is_held)


def edited(skill: Skill, text: str, description: str | None = None) -> Skill:
    """The skill with new text. It is the editor's from now on: learning no longer rewrites it."""
    changed = procedures.with_parts(skill, text)
    description = description or changed.description
    is_retargeted = description != skill.description
    changed = replace(
        changed,
        description=description,
        patterns=() if is_retargeted else skill.patterns,
        cues={} if is_retargeted else skill.cues,
        origin="written",
    )
    return _audited(changed, [])


def _store(w: Writer, skill: Skill) -> Entry:
    if len(records.seqs(w.tx, skill.sources)) < len(skill.sources):
        return Entry("skipped", reason="one of its sources was erased meanwhile")
    if skill.key is None:
        domain = f"{skill.domain}/" if skill.domain else ""
        skill = replace(skill, key=f"skill:{domain}{skill.name}")
    previous = records.by_key(w.tx, skill.key or "")
    content = (skill.name, skill.capability, skill.domain, skill.sources, skill.metadata)
    digest = input_digest((skill.key, skill.text), content)
    if isinstance(previous, Skill):
        skill = replace(skill, utility=previous.utility, initial_utility=previous.initial_utility)
        skill = approval.successor(previous, skill, is_held=skill.status == "pending")
    return admit(w, Draft(skill, digest)).entry


def _with_procedure(skill: Skill, procedure: str | Iterable[Any]) -> Skill:
    if not isinstance(procedure, str):
        steps = tuple(map(_step, _items(procedure, "procedure")))
        written = procedures.with_text(replace(skill, procedure=steps))
    else:
        body = clean_text(checked_text(procedure, "procedure", _MAX_SKILL_CHARS), "procedure")
        text = f"{procedures.with_text(skill).text}\n\n{body.strip()}"
        parts = procedures.with_parts(skill, body)
        written = replace(
            skill,
            text=text,
            procedure=parts.procedure,
            preconditions=skill.preconditions + parts.preconditions,
            pitfalls=skill.pitfalls + parts.pitfalls,
        )
    if not written.procedure:
        raise InvalidInput("procedure is empty. Give the steps as a list or as Markdown.")
    checked_text(written.text, "The skill", _MAX_SKILL_CHARS)
    return written


def _held_if_faulty(skill: Skill) -> Skill:
    return skill if audit.admits(skill.audit) else replace(skill, status="pending")


def _vocabulary(scope: Scope) -> Callable[[str], bool] | None:
    embedder = scope.engine.space.embedder
    return partial(minilm.is_word, embedder) if isinstance(embedder, minilm.MiniLM) else None


def _audited(
    skill: Skill, traces: list[Trace], is_word: Callable[[str], bool] | None = None
) -> Skill:
    known = {slot.name: slot for slot in skill.slots if slot.source != "step"}
    stated = procedures.slot_names(skill.description)
    slots = tuple(
        known.get(name) or Slot(name, "task" if name in stated else "choice")
        for name in procedures.slot_names(skill.text)
    )
    successes = [trace for trace in traces if trace.succeeded]
    failures = [trace for trace in traces if trace.episode.result == "failure"]
    skill = replace(skill, slots=slots, support=skill.support or len(successes))
    case = audit.AuditCase(skill, successes, failures, is_word=is_word)
    return replace(skill, audit=audit.computed_checks(case))


def _episodes(scope: Scope, ids: tuple[str, ...]) -> list[Trace]:
    with scope.read() as tx:
        found = records.by_id(tx, _items(ids, "sources"))
    if missing := [id_ for id_ in ids if id_ not in found]:
        raise NotFound(f"This scope has no record {missing[0]!r}. Leave it out of `sources`.")
    return [Trace(record, record.id) for record in found.values() if isinstance(record, Episode)]


def _checked_slug(name: str) -> str:
    if found := slug(clean_text(checked_name(name, "name"), "name"), ""):
        return found
    raise InvalidInput("name needs a letter or a digit, as in 'refund-order'.")


def _line(value: object, name: str, limit: int = _MAX_SKILL_CHARS) -> str:
    if line := " ".join(clean_text(checked_text(value, name, limit), name).split()):
        return line
    raise InvalidInput(f"{name} is empty. Give it some text.")


def _lines(values: Iterable[str], name: str) -> tuple[str, ...]:
    items = [values] if isinstance(values, str) else _items(values, name)
    return tuple(_line(value, f"An item of {name}") for value in items)


def _items(values: object, name: str) -> list[Any]:
    if not isinstance(values, Iterable) or isinstance(values, Mapping | bytes):
        raise InvalidInput(f"{name} must be a list, not {type(values).__name__}.")
    items = list(islice(values, _MAX_ITEMS + 1))
    if len(items) > _MAX_ITEMS:
        raise InvalidInput(f"{name} has over {_MAX_ITEMS} items. Split the skill.")
    return items


def _step(item: object) -> SkillStep:
    if isinstance(item, SkillStep):
        item = item.to_dict()
    if not isinstance(item, Mapping):
        return SkillStep(_line(item, "A step"))
    step = SkillStep.from_dict(clean_data(item, "A step"))
    return replace(step, action=_line(step.action, "A step's action"))
