"""`configure`: the settings that are stored with a scope."""

from collections.abc import Mapping
from typing import Any

import msgspec

from wellworn.api.writes import Configure
from wellworn.core.scope import Scope
from wellworn.errors import InvalidInput
from wellworn.recall.weights import WEIGHTS
from wellworn.settings import storable
from wellworn.store import scopes


def configure(scope: Scope, request: Configure) -> dict[str, Any]:
    """Returns all of the scope's stored settings. A value of `None` removes one."""
    if not isinstance(request.settings, Mapping):
        raise InvalidInput("The settings must be a mapping of names to values.")
    checked = {name: storable(name, value) for name, value in request.settings.items()}
    check_cues(checked.get("cue_weights"))
    if not checked:
        with scope.read() as tx:
            return dict(msgspec.json.decode(tx.settings))
    with scope.write() as w:
        merged = {**msgspec.json.decode(w.tx.settings), **checked}
        stored = {name: value for name, value in sorted(merged.items()) if value is not None}
        scope.engine.settings.updated(stored)  # Refuses settings that conflict with one another.
        scopes.set_settings(w.tx, msgspec.json.encode(stored).decode())
    return stored


def check_cues(weights: Mapping[str, float] | None) -> None:
    """Checked where weights are given, since a stored name may outlive its cue."""
    for name in weights or ():
        if name not in WEIGHTS:
            raise InvalidInput(
                f"The setting cue_weights names no cue {name!r:.60}. Cues: {', '.join(WEIGHTS)}."
            )
