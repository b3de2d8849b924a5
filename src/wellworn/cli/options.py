"""What every command shares: the common options, opening the store, and printing.

The decorators here turn `function(cli: Invocation, ...)` into a command, which gets the common
options and those of its request type. Every command accepts --db, --scope and --json, so that a
script can pass them to any.
"""

from __future__ import annotations

import functools
import inspect
import io
import json
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeAlias

import typer

from wellworn.api.request import Argument, Request, arguments_of, summary_of
from wellworn.base.checks import is_server
from wellworn.errors import InvalidInput
from wellworn.harness.project import PERSONAL, Project
from wellworn.records import Outcome
from wellworn.resident import Call

if TYPE_CHECKING:
    from wellworn.api.request import R, Request
    from wellworn.memory import Memory

# Stored text is data: it must not move the cursor or retitle the terminal.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")

CALL: ContextVar[Call] = ContextVar("call")
"""Whose command this thread is running. In the resident, that is another process's."""

Db = Annotated[
    str | None,
    typer.Option(help="A path, or a postgresql:// or https:// URL. By default $WELLWORN_DB."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@dataclass
class Invocation:
    """One run of a verb. Its fields are the options that verbs have in common."""

    db: Db = None
    named_scope: Annotated[
        str | None,
        typer.Option("--scope", help="Whose memory. By default $WELLWORN_SCOPE, or `default`."),
    ] = None
    project: Annotated[
        bool, typer.Option("--project", help="Use this repository's scopes, as the hooks do.")
    ] = False
    named_shared: Annotated[
        list[str] | None, typer.Option("--shared", help="Another scope to read. Repeatable.")
    ] = None
    embedder: Annotated[
        str,
        typer.Option(help="minilm, none, sentence-transformers:MODEL, openai:MODEL or a folder."),
    ] = "auto"
    llm: Annotated[str | None, typer.Option(help="openai:MODEL or anthropic:MODEL.")] = None
    as_json: Json = False
    opened: ExitStack = field(default_factory=ExitStack, init=False)
    creates: bool = field(default=True, init=False)
    call: Call = field(default_factory=lambda: CALL.get(None) or Call.of_this_process(), init=False)

    @property
    def scope(self) -> str:
        if self.project and self.named_scope is not None:
            raise InvalidInput("Give --scope or --project, not both.")
        if self.project:
            return self._project.scope
        if self.named_scope is not None:
            return self.named_scope
        return self.call.variables.get("WELLWORN_SCOPE") or "default"

    @property
    def shared(self) -> list[str]:
        own = (*self._project.shared, PERSONAL) if self.project else ()
        return [*(self.named_shared or ()), *own]

    @functools.cached_property
    def _project(self) -> Project:
        project = Project.at(Path(self.call.cwd), None, None)
        if project.notice:
            note(f"wellworn: {project.notice}")
        return project

    @functools.cached_property
    def location(self) -> str | None:
        """A mistyped --db reads as an empty store, with a warning, and leaves no file."""
        if self.creates or self.db is None or is_server(self.db):
            return self.db
        from wellworn.store.handle import is_missing

        is_path = self.db not in ("", ":memory:") and "://" not in self.db
        if not is_missing(self.call.cwd / Path(self.db).expanduser() if is_path else self.db):
            return self.db
        note(f"wellworn: There is no store at {self.db}, so it reads as empty. Check the path.")
        return ":memory:"

    @functools.cached_property
    def memory(self) -> Memory:
        opening = self.call.open(
            self.location,
            scope=self.scope,
            shared=self.shared,
            llm=self.llm,
            embedder=self.embedder,
            settings={},
        )
        memory = self.opened.enter_context(opening)
        if self.creates:
            self.call.commit()
        return memory

    def administer(self, request: Request[R]) -> R:
        """For a verb that needs no model, and so works whatever the store's embedder is."""
        from wellworn.memory import administer

        return administer(self.location, request)

    def show(self, result: Any, text: str | Callable[[], str]) -> None:
        """Prints `result` as JSON if that was asked for, and otherwise `text`."""
        if self.as_json:
            print(json.dumps(result, default=lambda value: value.to_dict(), indent=2))
        elif readable := text if isinstance(text, str) else text():
            print(printable(readable))


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def note(message: str) -> None:
    """Progress and warnings go to stderr, so that stdout holds only the result."""
    print(printable(message), file=sys.stderr)


def parse_json(text: str | None, option: str) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{option} is not valid JSON: {error}.") from None


def parse_value(text: str) -> Any:
    """A JSON value if it reads as one, such as 0.5, true or null; otherwise the text itself."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def text_or_stdin(text: str) -> str:
    """`-` stands for standard input."""
    from wellworn.base.checks import MAX_TEXT_CHARS

    if text != "-":
        return text
    given = call.input if (call := CALL.get(None)) else None
    stdin = sys.stdin if given is None else io.TextIOWrapper(io.BytesIO(given), "utf-8")
    try:
        return stdin.read(MAX_TEXT_CHARS + 2).removeprefix("\ufeff").removesuffix("\n")
    except UnicodeDecodeError:
        raise InvalidInput("Standard input is not UTF-8. Convert it, or use `ingest`.") from None


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with the amount done and the total."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)


# The decorators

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
