"""A fact and its history, as text for a person."""

from collections.abc import Sequence

from wellworn.records import Fact

_MINUTE = "%Y-%m-%d %H:%M"


def describe(versions: Sequence[Fact]) -> str:
    """`versions` is the fact's history, oldest first."""
    fact = versions[-1]
    parts = [f"fact {fact.id}", _one_line(fact.text), _particulars(fact)]
    if fact.conflicts:
        parts.append("\n".join(["Disputed by", *map(_one_line, fact.conflicts)]))
    if len(versions) > 1:
        parts.append("\n".join(["Versions", *map(_version, versions)]))
    return "\n\n".join(parts)


def _particulars(fact: Fact) -> str:
    rows = {
        "entity": fact.entity,
        "attribute": fact.attribute,
        "value": f"not {fact.value or 'any'}" if fact.negated else fact.value,
        "type": fact.type,
        "status": f"{fact.status}, pinned" if fact.pinned else fact.status,
        "holds since": f"{fact.at:{_MINUTE}}",
        "learned": f"{fact.recorded:{_MINUTE}}",
        "support": fact.support,
        "confidence": f"{fact.confidence:.2f}",
        "outcomes": f"helped {fact.helped:g} of {fact.used}" if fact.used else None,
        "served with": ", ".join(fact.skills),
        "key": fact.key,
        "domain": fact.domain,
    }
    return "\n".join(f"{name:<12} {_one_line(str(value))}" for name, value in rows.items() if value)


def _version(fact: Fact) -> str:
    until = f"{fact.valid_until:{_MINUTE}}" if fact.valid_until else "now"
    held = f"{fact.at:{_MINUTE}} to {until:<16}"
    learned = f"learned {fact.recorded:%Y-%m-%d}"
    return f"v{fact.version}  {held}  {fact.change:<12}  {_one_line(fact.text)} ({learned})"


def _one_line(text: str) -> str:
    return " ".join(text.split())
