"""Decorators that turn `function(cli: Invocation, ...)` into a command.

A command gets the common options, and those of its request type. Every one accepts --db, --scope
and --json, so that a script can pass them to any.
"""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter
from typing import Annotated, Any, NamedTuple, TypeAlias

import typer

from wellworn.api.request import Argument, Request, arguments_of, summary_of
from wellworn.cli.common import Invocation, note, parse_json, parse_value, text_or_stdin
from wellworn.records import Outcome

Function: TypeAlias = Callable[..., None]

_ANNOTATIONS = inspect.get_annotations(Invocation, eval_str=True)
_FIELDS = inspect.signature(Invocation).parameters
_ALWAYS = {"db": "--db", "named_scope": "--scope", "as_json": "--json"}
# The arguments that have another name on the command line.
_NAMES = {"content": "text", "kinds": "kind", "partners": "partner", "candidates": "candidate"}
_FROM_STDIN = ("text", "query", "question")
_NO_BUDGET = Annotated[bool, typer.Option("--no-budget", help="Set no limit on tokens.")]


def verb(function: Function) -> Function:
    """For a verb on one scope, which makes the store if there is none."""
    return verb_with(*_FIELDS)(function)


def reading_verb(function: Function) -> Function:
    """For a verb on one scope that has nothing to do in a new store."""
    return verb_with(*_FIELDS, creates=False)(function)


def verb_with(*used: str, creates: bool = True) -> Callable[[Function], Function]:
    """For a verb that uses only these fields of `Invocation`."""
    return functools.partial(_command, used={*used, "as_json"}, creates=creates)


def takes(
    request: type[Request[Any]], *, without: Collection[str] = ()
) -> Callable[[Function], Function]:
    """Adds a request's arguments to a command, which gets them as `**arguments`.

    Left out are those in `without`, and those that the function declares itself.
    """

    def decorate(function: Function) -> Function:
        cli, *own, _ = inspect.signature(function, eval_str=True).parameters.values()
        skipped = {*without, *(parameter.name for parameter in own)}
        options = {
            name: _option_for(argument)
            for name, argument in arguments_of(request).items()
            if name not in skipped
        }
        parameters = [option.parameter for option in options.values()]
        if "budget" in options and options["budget"].parameter.default is not None:
            parameters.append(_parameter("no_budget", _NO_BUDGET, False))

        def command(cli: Invocation, no_budget: bool = False, **given: Any) -> None:
            arguments = {name: o.read(given.pop(o.parameter.name)) for name, o in options.items()}
            function(cli, **given, **arguments | ({"budget": None} if no_budget else {}))

        # A function's own positional arguments come first, and its own options last.
        first = [each for each in own if each.default is each.empty]
        merged = [*first, *parameters, *(each for each in own if each not in first)]
        by_name = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in merged]
        command.__dict__["__signature__"] = inspect.Signature([cli, *by_name])
        command.__name__ = function.__name__
        command.__doc__ = function.__doc__ or summary_of(request)
        return command

    return decorate


class _Option(NamedTuple):
    parameter: Parameter
    read: Callable[[Any], Any]
    """From what was typed to the request's argument."""


def _option_for(argument: Argument) -> _Option:
    declared, help_text, types = argument.parameter, argument.help, argument.types
    name, default = _NAMES.get(declared.name, declared.name), declared.default
    flag = f"--{name.replace('_', '-')}"
    is_positional = declared.kind != declared.KEYWORD_ONLY and default is declared.empty
    kind: Any = str
    read: Callable[[Any], Any] = _as_typed
    if declared.annotation == Outcome:
        read = _outcome
    elif is_positional and name in _FROM_STDIN:
        help_text, read = f"{help_text} Give - for standard input.", text_or_stdin
    elif types in ({bool}, {int}, {float}):
        (kind,) = types
        flag += f"/--no-{flag[2:]}" if kind is bool and default is not False else ""
    elif types == {Mapping}:
        help_text, read = f"{help_text} Give it as JSON.", lambda text: parse_json(text, flag)
    elif argument.is_list and not is_positional:
        kind, help_text, default = list[str], f"{help_text} Repeatable.", None
        read = _listed if declared.default == () else _as_typed
    info = typer.Argument(help=help_text) if is_positional else typer.Option(flag, help=help_text)
    annotation = Annotated[kind | None if default is None else kind, info]  # type: ignore[valid-type]
    return _Option(_parameter(name, annotation, default), read)


def _as_typed(value: Any) -> Any:
    return value


def _listed(values: list[str] | None) -> list[str]:
    return values or []


def _outcome(text: str | None) -> Any:
    return None if text is None else parse_value(text.lower())


def _parameter(name: str, annotation: Any, default: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _command(function: Function, used: Collection[str], creates: bool) -> Function:
    own = list(inspect.signature(function, eval_str=True).parameters.values())[1:]
    common = [_common(name, name in used) for name in _FIELDS if name in used or name in _ALWAYS]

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


def _common(name: str, is_used: bool) -> Parameter:
    annotation = _ANNOTATIONS[name]
    if not is_used:
        annotation = Annotated[str | None, typer.Option(_ALWAYS[name], hidden=True)]
    return _parameter(name, annotation, _FIELDS[name].default)
