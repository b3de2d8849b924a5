"""Prompts are Jinja templates in `prompts/`, each with a `system` and a `user` block.

Every `{{ value }}` is written as one line with its credentials masked, so stored text cannot start
a section of its own. Lists and mappings are written as JSON. `{{ value | safe }}` keeps the lines
of text that is already safe, such as a recalled context.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined, Undefined
from markupsafe import Markup

from wellworn.text import markers, secrets


def render(name: str, variables: Mapping[str, Any]) -> tuple[str, str]:
    """The system and user text of `prompts/<name>.jinja`."""
    template = _environment().get_template(f"{name}.jinja")
    context = template.new_context(dict(variables))
    system, user = ("".join(template.blocks[block](context)) for block in ("system", "user"))
    return system.strip(), user.strip()


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("wellworn.models", "prompts"),
        undefined=StrictUndefined,
        finalize=_as_data,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _as_data(value: object) -> object:
    if isinstance(value, Undefined):
        return value
    if isinstance(value, Mapping | list | tuple):
        value = msgspec.json.encode(secrets.mask_data(msgspec.to_builtins(value))).decode()
    text = secrets.mask(str(value))
    return text if isinstance(value, Markup) else markers.neutralise(text)
