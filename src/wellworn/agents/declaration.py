"""Takes what an agent declares about itself."""

from collections.abc import Sequence

from wellworn.agents import goals, profiles
from wellworn.agents.disposition import FUNCTIONS
from wellworn.api.agents import Declare, Goal, Profile
from wellworn.base.limits import checked_name, checked_text
from wellworn.core.labels import clean_text
from wellworn.core.scope import Scope
from wellworn.core.writer import Writer
from wellworn.errors import InvalidInput
from wellworn.settings.agents import Function
from wellworn.store import profiles as stored

MAX_DESCRIPTION_CHARS = 2_000
MAX_DECLARED_GOALS = 100


def declare(scope: Scope, request: Declare) -> Profile:
    with scope.write() as w:
        return _declare(w, checked_name(request.agent, "agent"), request)


def _declare(w: Writer, agent: str, request: Declare) -> Profile:
    description, wanted, disposition = request.description, request.goals, request.disposition
    before = profiles.profile_of(w.tx, agent)
    if description is not None:
        checked_text(description, "description", MAX_DESCRIPTION_CHARS)
    listed = [wanted] if isinstance(wanted, str | Goal) else wanted
    profile = Profile(
        before.description if description is None else clean_text(description, "description"),
        goals.with_declared(before.goals, map(goals.checked, listed), agent, w.now),
        before.disposition if disposition is None else _checked_pair(disposition),
    )
    if len(profile.goals) > MAX_DECLARED_GOALS:
        raise InvalidInput(f"An agent can declare at most {MAX_DECLARED_GOALS} goals.")
    stored.put_profile(w.tx, agent, profile.to_json())
    if profile.disposition != before.disposition:
        profiles.replay(w, [agent])
    return profile


def _checked_pair(given: Sequence[Function]) -> tuple[Function, Function]:
    pair = tuple(given) if isinstance(given, tuple | list) else ()
    if len(pair) != 2 or pair[0] == pair[1] or any(f not in FUNCTIONS for f in pair):
        raise InvalidInput(
            "disposition must be a dominant and a different auxiliary function, such as "
            f"('Ti', 'Ne'), out of: {', '.join(FUNCTIONS)}."
        )
    return pair[0], pair[1]
