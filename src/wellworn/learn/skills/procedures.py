"""A skill's procedure: how a trace compares with it, and its form as Markdown."""

import re
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace
from functools import lru_cache

from wellworn.learn.skills.traces import (
    COMMAND,
    SLOT,
    Trace,
    TracedCall,
    is_code,
    noun_of,
    split_command,
)
from wellworn.learn.steps import Action
from wellworn.records import Skill, SkillStep, Slot, Step

_ITEM = re.compile(r" {0,3}(?:(?P<number>\d{1,3})[.)]|[-*+]) +(?P<text>\S.*)")
_LABELS = {
    "description": ("use when", "when to use"),
    "preconditions": ("needs", "preconditions", "prerequisites"),
    "procedure": ("steps", "procedure", "instructions"),
    "pitfalls": ("pitfalls", "anti-patterns"),
    "facts": ("known facts",),
}
_KNOWN = "Known facts:"
_SECTIONS = {label: section for section, labels in _LABELS.items() for label in labels}


def is_required(step: SkillStep) -> bool:
    return not step.optional and step.condition is None


def as_action(step: SkillStep) -> Action:
    """The step as if it were run, so as to read its name and effect."""

    def plain(text: str) -> str:  # To a shell, `<name>` is two redirections.
        return SLOT.sub("0", text)

    arguments = step.arguments and {name: plain(text) for name, text in step.arguments.items()}
    return Action(Step(plain(step.action), None, arguments))


def performs(call: TracedCall, step: SkillStep) -> bool:
    """Whether the call is this step, with any values in its slots."""
    if step.arguments is not None and call.tool != step.action:
        return False
    if call.command is None:
        return step.arguments is not None
    fields = {COMMAND: step.action} if step.arguments is None else step.arguments
    head, words = _fixed(fields.get(call.command, ""))
    is_same = head in ("", call.head.removeprefix(f"{call.tool} "))
    return is_same and (not words or words.issubset(map(noun_of, call.words)))


@lru_cache(maxsize=1 << 12)
def _fixed(command: str) -> tuple[str, frozenset[str]]:
    """A command's head, and its other words without slots, flags and codes."""
    head, words = split_command(SLOT.sub("000", command), frozenset())
    nouns = (noun for noun in map(noun_of, words) if not is_code(noun) and noun[:1].isalpha())
    return "" if "000" in head else head, frozenset(nouns)


def _operation(step: SkillStep) -> tuple[str, frozenset[str]]:
    """What a step does, whatever its slots are called."""
    head, words = _fixed(call_text(step))
    return head, words if step.arguments is None else frozenset(
        word for text in step.arguments.values() for word in _fixed(f"_ {text}")[1]
    )


def _positions(trace: Trace, steps: Sequence[SkillStep]) -> list[int | None]:
    """Where the trace took each step. No call counts for two, and the most specific goes first."""
    free = [i for i, call in enumerate(trace.calls) if call.counts]
    found: list[int | None] = [None] * len(steps)
    for index in sorted(range(len(steps)), key=lambda index: -len(_operation(steps[index])[1])):
        place = next((i for i in free if performs(trace.calls[i], steps[index])), None)
        if place is not None:
            free.remove(place)
            found[index] = place
    return found


def skipped(trace: Trace, procedure: Sequence[SkillStep]) -> list[SkillStep]:
    required = [step for step in procedure if is_required(step)]
    places = _positions(trace, required)
    return [step for step, place in zip(required, places, strict=True) if place is None]


def follows(trace: Trace, procedure: Sequence[SkillStep]) -> bool:
    return not skipped(trace, procedure)


def extras(trace: Trace, procedure: Sequence[SkillStep]) -> list[TracedCall]:
    """The calls that worked and that the procedure does not account for."""
    taken = set(_positions(trace, procedure))
    open_ended = [step for step in procedure if step.repeat or not is_required(step)]
    return [
        call
        for index, call in enumerate(trace.calls)
        if index not in taken and not call.failed and not call.only_looks
        if not any(performs(call, step) for step in open_ended)
    ]


def repeats(trace: Trace, procedure: Sequence[SkillStep]) -> bool:
    """Whether the trace is the procedure over again: its steps, its constants and nothing else."""
    if not follows(trace, procedure) or extras(trace, procedure):
        return False
    for step, place in zip(procedure, _positions(trace, procedure), strict=True):
        fields = {} if place is None else trace.calls[place].fields
        for name, text in (step.arguments or {}).items():
            if not SLOT.search(text) and fields.get(name, text) != text:
                return False
    return True


def fit(traces: Sequence[Trace], procedure: Sequence[SkillStep]) -> float:
    """From 0 to 1: how little of the procedure the traces skip, and how little else they do."""
    required = sum(map(is_required, procedure))
    shares = (
        (required - len(skipped(trace, procedure))) / (required + len(extras(trace, procedure)))
        for trace in traces
    )
    return sum(shares) / len(traces) if required and traces else 0.0


def f1(predicted: Set[str], actual: Set[str]) -> float:
    size = len(predicted) + len(actual)
    return 2 * len(predicted & actual) / size if size else 1.0


def outline(procedure: Sequence[SkillStep]) -> tuple[str, ...]:
    """Equal for procedures that require the same steps, in any order and with any slot names."""
    return tuple(sorted(SLOT.sub("<>", call_text(s)) for s in procedure if is_required(s)))


# A skill's text: written from its parts, and read back after a person has edited it.


def with_text(skill: Skill) -> Skill:
    """The skill, with `text` written from its other fields."""
    steps = (step_line(step, number, skill.slots) for number, step in enumerate(skill.procedure, 1))
    blocks = [
        f"Use when: {skill.description}",
        _listed("Needs:", skill.preconditions),
        "\n".join(f"{number}. {line}" for number, line in enumerate(steps, 1)),
        _listed("Pitfalls:", skill.pitfalls),
        _listed(_KNOWN, tuple(skill.facts.values())),
    ]
    return replace(skill, text="\n\n".join(filter(None, blocks)))


def without_facts(skill: Skill, ids: Collection[str] | None = None) -> Skill:
    """The skill less these facts, or all. The rest of its text stays as it is, edited or not."""
    kept = {id_: text for id_, text in skill.facts.items() if ids is not None and id_ not in ids}
    if kept == skill.facts:
        return skill
    dropped = {f"- {text}" for id_, text in skill.facts.items() if id_ not in kept}
    lines = [line for line in skill.text.split("\n") if line.strip() not in dropped]
    text = re.sub(rf"\n*^{_KNOWN}\r?$(?!\n[-*+] )", "", "\n".join(lines), flags=re.MULTILINE)
    return replace(skill, text=text, facts=kept)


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
