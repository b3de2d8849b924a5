"""Decorators that turn `function(cli: Invocation, ...)` into a command with the common options.

Every verb accepts --db, --scope and --json, so that a script can pass them to any.
"""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, TypeAlias

import typer

from wellworn.cli.common import Invocation, note

Function: TypeAlias = Callable[..., None]

_ANNOTATIONS = inspect.get_annotations(Invocation, eval_str=True)
_FIELDS = inspect.signature(Invocation).parameters
_ALWAYS = {"db": "--db", "named_scope": "--scope", "as_json": "--json"}


def verb(function: Function) -> Function:
    """For a verb on one scope, which makes the store if there is none."""
    return verb_with(*_FIELDS)(function)


def reading_verb(function: Function) -> Function:
    """For a verb on one scope that has nothing to do in a new store."""
    return verb_with(*_FIELDS, creates=False)(function)


def verb_with(*used: str, creates: bool = True) -> Callable[[Function], Function]:
    """For a verb that uses only these fields of `Invocation`."""
    return functools.partial(_command, used={*used, "as_json"}, creates=creates)


def _command(function: Function, used: Collection[str], creates: bool) -> Function:
    own = list(inspect.signature(function, eval_str=True).parameters.values())[1:]
    common = [_option(name, name in used) for name in _FIELDS if name in used or name in _ALWAYS]

    @functools.wraps(function)
    def command(**arguments: Any) -> None:
        cli = Invocation(**{option.name: arguments.pop(option.name) for option in common})
        cli.creates = creates
        if cli.named_scope is not None and "named_scope" not in used and "db" in used:
            note("wellworn: --scope has no effect here. This verb acts on the whole store.")
        with cli.opened:
            function(cli, **arguments)

    parameters = [*own, *common]
    command.__dict__["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    del command.__dict__["__wrapped__"]
    return command


def _option(name: str, is_used: bool) -> inspect.Parameter:
    annotation = _ANNOTATIONS[name]
    if not is_used:
        annotation = Annotated[str | None, typer.Option(_ALWAYS[name], hidden=True)]
    return _FIELDS[name].replace(kind=inspect.Parameter.KEYWORD_ONLY, annotation=annotation)
