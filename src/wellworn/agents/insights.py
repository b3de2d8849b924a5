"""Insights in words, from a language model or a custom reflector. Each must cite its episodes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from msgspec import Meta

from wellworn.api.agents import Insight
from wellworn.base.values import new_id
from wellworn.core.consult import consult
from wellworn.core.labels import clean_text
from wellworn.core.scope import Scope
from wellworn.errors import InvalidInput
from wellworn.records import Episode, Reflection
from wellworn.text.terms import words

_FEWEST_FOR_A_MODEL = 3
_FEWEST_CITATIONS = 2
_MOST_ACTIVE = 10
_LONGEST_INSIGHT = 1_000
_LONGEST_FIELD = 300
_STEPS_SHOWN = 6


@dataclass
class _Cited:
    text: str
    episodes: Annotated[list[int], Meta(max_length=50)]


@dataclass
class _Reply:
    insights: Annotated[list[_Cited], Meta(max_length=3)]
    contradicted: Annotated[list[int], Meta(max_length=_MOST_ACTIVE)]


def from_model(
    scope: Scope, template: Reflection, episodes: Sequence[Episode], known: Sequence[Reflection]
) -> list[Reflection]:
    """The reflections to add and to withdraw. The model cites by number, and never sees an id."""
    if len(episodes) < _FEWEST_FOR_A_MODEL:
        return []
    beliefs = dict(enumerate((r for r in known if r.status == "active"), 1))
    reply = consult(
        scope,
        "reflect",
        _Reply,
        agent=template.agent,
        episodes=[_digest(episode) for episode in episodes],
        beliefs=[belief.text for belief in beliefs.values()],
    )
    ids = dict(enumerate((episode.id for episode in episodes), 1))
    cited = (
        Insight(insight.text, tuple({ids[n]: None for n in insight.episodes if n in ids}))
        for insight in reply.insights
    )
    supported = [insight for insight in cited if len(insight.sources) >= _FEWEST_CITATIONS]
    # Counts are not a model's to overrule.
    refuted = [b for n, b in beliefs.items() if n in reply.contradicted and b.finding is None]
    return as_reflections(template, supported, episodes, known, refuted)


def as_reflections(
    template: Reflection,
    insights: Iterable[Insight],
    episodes: Sequence[Episode],
    known: Sequence[Reflection],
    refuted: Sequence[Reflection] = (),
) -> list[Reflection]:
    """The new insights, then the old ones that are refuted or that have to make room."""
    standing = [r for r in known if r.status != "withdrawn"]
    fresh = list(_unheard(template, insights, episodes, standing))[:_MOST_ACTIVE]
    movable = [
        r for r in standing if r.status == "active" and not (r.finding or r.pinned or r in refuted)
    ]
    crowded_out = movable[: max(0, len(movable) + len(fresh) - _MOST_ACTIVE)]
    return [*fresh, *(replace(old, status="withdrawn") for old in (*refuted, *crowded_out))]


def _unheard(
    template: Reflection,
    insights: Iterable[Insight],
    episodes: Sequence[Episode],
    known: Sequence[Reflection],
) -> Iterator[Reflection]:
    capabilities = {episode.id: episode.capability for episode in episodes}
    heard = [words(reflection.text) for reflection in known]
    for insight in insights:
        sources = tuple(insight.sources) if isinstance(insight, Insight) else ()
        if not sources or not capabilities.keys() >= set(sources):
            raise InvalidInput(
                "A reflector must give Insight(text, sources), where the sources are ids of "
                "the episodes that it was handed."
            )
        text = clean_text(insight.text, "An insight").strip()[:_LONGEST_INSIGHT]
        if text and words(text) not in heard:
            heard.append(words(text))
            about = {capabilities[source] for source in sources}
            capability = about.pop() if len(about) == 1 else None
            yield replace(
                template, id=new_id("ref"), text=text, sources=sources, capability=capability
            )


def _digest(episode: Episode) -> dict[str, Any]:
    """As much of an episode as a prompt has room for."""
    steps = (f"{s.action} -> {s.observation}" if s.observation else s.action for s in episode.steps)
    parts = {
        episode.event: episode.text,
        "capability": episode.capability,
        "features": episode.features and str(episode.features),
        "partners": ", ".join(episode.partners),
        "last steps": "; ".join(step[:80] for step in list(steps)[-_STEPS_SHOWN:]),
        "result": episode.result,
        "lesson": episode.lesson,
    }
    return {name: text[:_LONGEST_FIELD] for name, text in parts.items() if text}
