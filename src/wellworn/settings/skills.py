"""Settings for learning and serving skills."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta


@dataclass(frozen=True, kw_only=True)
class SkillSettings:
    learn_skills: bool = True
    """Whether `sleep` turns episodes into skills."""
    revise_skills: bool = True
    """Whether new evidence may change a skill's text."""
    episode_facts: bool = True
    """Whether a language model draws facts from the steps of episodes."""
    skill_min_successes: Annotated[int, Meta(ge=2)] = 3
    """The similar successes that a skill needs."""
    skill_approval: bool = False
    """Whether a new or revised skill stays `pending` until someone approves it."""
    skill_model_proposals: Annotated[int, Meta(ge=0)] = 10
    """The best clusters in one sleep for which the language model writes and audits a skill."""
    skill_utility_weight: Annotated[float, Meta(ge=0, le=1)] = 0.3
    """How far outcomes move the ranking of the skills that fit a task. 0 switches that off."""
    holdout_rate: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    """The chance that recall withholds a skill or a fact, so that its lift can be measured."""
