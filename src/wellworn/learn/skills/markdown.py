"""A skill's text: written from its parts, and read back after a person has edited it."""

import re
from collections.abc import Mapping
from dataclasses import replace

from wellworn.learn.skills.wording import SLOT
from wellworn.records.skill import Skill, SkillStep, Slot

_ITEM = re.compile(r" {0,3}(?:(?P<number>\d{1,3})[.)]|[-*+]) +(?P<text>\S.*)")
_LABELS = {
    "description": ("use when", "when to use"),
    "preconditions": ("needs", "preconditions", "prerequisites"),
    "procedure": ("steps", "procedure", "instructions"),
    "pitfalls": ("pitfalls", "anti-patterns"),
}
_SECTIONS = {label: section for section, labels in _LABELS.items() for label in labels}


def with_text(skill: Skill) -> Skill:
    """The skill, with `text` written from its other fields."""
    steps = (step_line(step, number, skill.slots) for number, step in enumerate(skill.procedure, 1))
    blocks = [
        f"Use when: {skill.description}",
        _listed("Needs:", skill.preconditions),
        "\n".join(f"{number}. {line}" for number, line in enumerate(steps, 1)),
        _listed("Pitfalls:", skill.pitfalls),
    ]
    return replace(skill, text="\n\n".join(filter(None, blocks)))


def call_text(step: SkillStep) -> str:
    if step.arguments is None:
        return step.action
    arguments = ", ".join(f"{name}={value}" for name, value in step.arguments.items())
    return f"{step.action}({arguments})"


def step_line(step: SkillStep, number: int, slots: tuple[Slot, ...]) -> str:
    shown = ", ".join(f"<{slot.name}>" for slot in slots if slot.step == number)
    notes = [
        step.condition and f'if you see "{step.condition}"',
        step.optional and "if needed",
        step.repeat and "repeat as needed",
        shown and f"gives {shown}",
    ]
    remarks = "; ".join(note for note in notes if isinstance(note, str) and note)
    return f"{call_text(step)} ({remarks})" if remarks else call_text(step)


def _listed(label: str, items: tuple[str, ...]) -> str:
    return "\n".join([label, *(f"- {item}" for item in items)]) if items else ""


def with_parts(skill: Skill, text: str) -> Skill:
    """The skill with `text`, and the parts that it holds. A step left as it was keeps its data."""
    sections = _sections(text)
    known = {step_line(s, n, skill.slots): s for n, s in enumerate(skill.procedure, 1)}
    return replace(
        skill,
        text=text,
        description=" ".join(sections["description"]) or skill.description,
        preconditions=tuple(sections["preconditions"]),
        procedure=tuple(known.get(line, SkillStep(line)) for line in sections["procedure"]),
        pitfalls=tuple(sections["pitfalls"]),
    )


def _sections(text: str) -> dict[str, list[str]]:
    """Numbered items are steps. Without any, so are the lines that stand under no other label."""
    sections: dict[str, list[str]] = {name: [] for name in _LABELS}
    numbered, current, is_headed = [], "procedure", False
    for line in text.splitlines():
        label, _, rest = line.lstrip("#* ").partition(":")
        item = _ITEM.fullmatch(line)
        if not item and (section := _SECTIONS.get(label.strip("* ").lower())):
            current, is_headed, line = section, line.startswith("#"), rest.lstrip("* ")
        elif line.startswith("#"):
            current, line = "procedure", ""
        elif item and item["number"] and (current == "procedure" or not is_headed):
            current = "procedure"
            numbered.append(item["text"].strip())
        if line := (item["text"] if item else line).strip():
            sections[current].append(line)
    return sections | {"procedure": numbered or sections["procedure"]}


def slot_names(text: str) -> list[str]:
    return list(dict.fromkeys(SLOT.findall(text)))


def filled(text: str, values: Mapping[str, str]) -> str:
    return SLOT.sub(lambda slot: values.get(slot[1], slot[0]), text)


def without_marker(line: str) -> str:
    """A list item's text, without its number or bullet."""
    item = _ITEM.fullmatch(line)
    return item["text"] if item else line
