"""Results as text for a person at a terminal."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from difflib import unified_diff
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wellworn.api.results import Context, Entry, Erasure, Receipt, Stats
    from wellworn.records import Fact, Record

_LINE_CHARS = 100
_LISTED = 20
_MINUTE = "%Y-%m-%d %H:%M"
_SHOWN_APART = ("id", "kind", "text", "steps")


def one_line(text: str, width: int = _LINE_CHARS) -> str:
    line = " ".join(text[: 4 * width].split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def counts(counted: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counted.items() if count)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def things(numbers: Mapping[str, int]) -> str:
    """As in "1 fact, 2 messages". What there is none of is left out."""
    return ", ".join(counted(number, noun) for noun, number in numbers.items() if number)


def table(rows: Iterable[tuple[str, Any]]) -> str:
    listed = list(rows)
    width = max((len(name) for name, _ in listed), default=0)
    return "\n".join(f"{name:<{width}}  {value}" for name, value in listed)


def _entry(result: Entry, prefix: str = "") -> str:
    subject = " ".join(filter(None, (prefix, result.status, result.id, result.origin)))
    return f"{subject}: {result.reason}" if result.reason else subject


def receipt(result: Receipt) -> str:
    lines = [*map(_entry, result.entries), *(_entry(fact, "fact") for fact in result.derived)]
    if result.pending:
        lines.append(f"{result.pending:,} queued for the language model")
    return "\n".join(lines)


def record_line(record: Record) -> str:
    speaker = getattr(record, "speaker", None)
    status = "" if record.status == "active" else f"[{record.status}] "
    text = one_line(f"{speaker}: {record.text}" if speaker else record.text)
    return f"{record.id}  {record.at:%Y-%m-%d}  {status}{text}"


def version_line(record: Record) -> str:
    status = f"[{record.status}] " if record.status in ("pending", "rejected") else ""
    return f"v{record.version}  {record.at:%Y-%m-%d %H:%M}  {status}{one_line(record.text)}"


def record(shown: Record) -> str:
    fields = shown.to_dict()
    rows = [
        (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in fields.items()
        if name not in _SHOWN_APART and (value or name == "outcome")
    ]
    steps = [_step(number, step) for number, step in enumerate(fields.get("steps", ()), 1)]
    parts = (f"{shown.kind} {shown.id}", shown.text, "\n".join(steps), table(rows))
    return "\n\n".join(filter(None, parts))


def _step(number: int, step: Mapping[str, Any]) -> str:
    arguments = json.dumps(step["arguments"], ensure_ascii=False) if step.get("arguments") else ""
    observed = f"\n   -> {one_line(step['observation'])}" if step.get("observation") else ""
    return f"{number}. {one_line(step['action'] + ' ' + arguments)}{observed}"


def reasons(context: Context) -> str:
    """Why each item ranked where it did."""
    lines = []
    for rank, item in enumerate(context.items, 1):
        shares = sorted(item.why.items(), key=lambda share: -abs(share[1]))
        cues = ", ".join(f"{cue} {share:+.2f}" for cue, share in shares if abs(share) >= 0.005)
        lines += [
            f"{rank:>2}. {record_line(item.record)}",
            f"    relevance {item.relevance:.2f}, score {item.score:.2f}: {cues}",
        ]
    return "\n".join(lines)


def erasure(result: Erasure) -> str:
    verb, changed = ("would erase", "would be") if result.dry_run else ("erased", "is now")
    lines = [f"{verb} {counts(result) or 'nothing'}"]
    if result.dry_run:
        lines += _some([f"  {id_}" for id_ in result.ids])
    lines += _some([f"{id_} {changed} {fate}" for id_, fate in result.changed.items()])
    if result.sources:
        advice = "add --sources to take them too" if result.dry_run else "erase them by id"
        lines.append(f"Its sources stay, and may say the same ({advice}):")
        lines += _some([f"  {id_}" for id_ in result.sources])
    lines += [f"left for you to delete: {path}" for path in result.files]
    if result.synced:
        lines.append("A synced folder keeps its copy until its next `wellworn sync`.")
    if not result.scrubbed:
        lines.append("Old bytes remain while another reader is active; a later write removes them.")
    if result.dry_run and result:
        lines.append(f"To do exactly this, replace --dry-run with --plan {result.plan}")
    return "\n".join(lines)


def _some(lines: list[str]) -> list[str]:
    rest = len(lines) - _LISTED
    return [*lines[:_LISTED], f"  and {rest:,} more, which --json lists"] if rest > 0 else lines


def review(versions: Sequence[Record]) -> str:
    """For a skill that awaits approval: what would change, and how to answer."""
    from wellworn.learn.skills.approval import numbered, version_in_service

    latest = numbered(versions, versions[-1].version)
    if latest is None or latest.status != "pending":
        return ""
    lines = [f"Version {latest.version} awaits approval, and none is in service."]
    if served := numbered(versions, version_in_service(latest)):
        old, new = served.text.splitlines(), latest.text.splitlines()
        labels = f"v{served.version}, in service", f"v{latest.version}, awaits approval"
        lines = list(unified_diff(old, new, *labels, lineterm="")) or [
            f"v{served.version} is in service. v{latest.version} has the same text."
        ]
    command = f"wellworn update {latest.id} --if-version {latest.version} --status"
    return "\n".join([*lines, "", f"{command} active", f"{command} rejected"])


def stats(result: Stats) -> str:
    rows = [
        ("scope", result.scope),
        ("records", things(result.records) or "none"),
        ("statuses", counts(result.statuses)),
        ("size", things({"passage": result.passages, "token": result.tokens}) or "empty"),
        ("embedder", result.embedder or "none"),
        ("format", result.format),
        ("llm", counts({n.replace("_", " "): v for n, v in result.llm.to_dict().items()})),
        ("jobs", counts({"pending": result.jobs.pending, "failed": result.jobs.failed})),
        *(("failure", failure) for failure in result.jobs.failures),
        *result.settings.items(),
    ]
    return table(row for row in rows if row[1] != "")


def fact_history(versions: Sequence[Fact]) -> str:
    """A fact in full. `versions` is its history, oldest first."""
    fact = versions[-1]
    parts = [f"fact {fact.id}", _unwrapped(fact.text), _fact_fields(fact)]
    if fact.conflicts:
        parts.append("\n".join(["Disputed by", *map(_unwrapped, fact.conflicts)]))
    if len(versions) > 1:
        parts.append("\n".join(["Versions", *map(_fact_version, versions)]))
    return "\n\n".join(parts)


def _fact_fields(fact: Fact) -> str:
    rows = {
        "entity": fact.entity,
        "attribute": fact.attribute,
        "value": f"not {fact.value or 'any'}" if fact.negated else fact.value,
        "type": fact.type,
        "status": f"{fact.status}, pinned" if fact.pinned else fact.status,
        "holds since": f"{fact.at:{_MINUTE}}",
        "learned": f"{fact.recorded:{_MINUTE}}",
        "written by": _model_credit(fact),
        "support": fact.support,
        "confidence": f"{fact.confidence:.2f}",
        "outcomes": f"helped {fact.helped:g} of {fact.used}" if fact.used else None,
        "served with": ", ".join(fact.skills),
        "key": fact.key,
        "domain": fact.domain,
    }
    return "\n".join(
        f"{name:<12} {_unwrapped(str(value))}" for name, value in rows.items() if value
    )


def _fact_version(fact: Fact) -> str:
    until = f"{fact.valid_until:{_MINUTE}}" if fact.valid_until else "now"
    held = f"{fact.at:{_MINUTE}} to {until:<16}"
    learned = f"learned {fact.recorded:%Y-%m-%d}"
    if credit := _model_credit(fact):
        learned += f" by {credit}"
    return f"v{fact.version}  {held}  {fact.change:<12}  {_unwrapped(fact.text)} ({learned})"


def _model_credit(fact: Fact) -> str | None:
    return fact.model_quote and f'a model, from "{_unwrapped(fact.model_quote)}"'


def _unwrapped(text: str) -> str:
    return " ".join(text.split())
