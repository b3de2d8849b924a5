"""Settings for facts."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Literal

from msgspec import Meta

_Fraction = Annotated[float, Meta(ge=0, le=1)]
_Subject = Literal["anyone", "speaker", "named", "relative", "team", "assistant", "mention"]
_Line = Annotated[str, Meta(min_length=1, max_length=200)]


@dataclass(frozen=True, kw_only=True)
class FactPattern:
    """A kind of statement for the model-free extractor. docs/facts.md explains the language."""

    match: Annotated[tuple[_Line, ...], Meta(min_length=1, max_length=50)]
    """Phrasings of what follows the subject, such as `is training for {thing}`."""
    attribute: _Line
    text: _Line = "{subject} {said} {value}"
    entity: _Line = "{subject}"
    value: Annotated[str, Meta(max_length=200)] = "{value}"
    subject: _Subject = "anyone"
    type: _Line = "other"
    exclusive: bool = False
    negated: bool = False
    change: bool = False
    confidence: _Fraction = 0.9
    unless: _Line | None = None
    """A word list. A value with one of its words is refused."""


@dataclass(frozen=True, kw_only=True)
class FactSettings:
    extract_facts: bool = True
    """Whether `remember` draws facts and changes from plain English, without a model."""
    fact_patterns: Annotated[tuple[FactPattern, ...], Meta(max_length=200)] = ()
    """Patterns to try before the built-in ones."""
    fact_similarity: _Fraction = 0.86
    """The cosine from which two facts about an entity may be one."""
    clear_confidence: _Fraction = 0.8
    """The confidence from which a later statement supersedes without being weighed."""
    lability: timedelta = timedelta(minutes=60)
    """How long a fact is easier to revise after it was served."""
    min_fact_support: Annotated[int, Meta(ge=1)] = 1
    """How many distinct sources a fact needs before it is served."""
