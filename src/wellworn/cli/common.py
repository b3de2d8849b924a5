"""What every verb shares: the options after it, opening the store, and printing."""

from __future__ import annotations

import functools
import io
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wellworn.base.addresses import is_server
from wellworn.errors import InvalidInput
from wellworn.integrations.project import PERSONAL, project_scope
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
        str, typer.Option(help="minilm, none, openai:MODEL or a model's folder.")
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
            return project_scope(Path(self.call.cwd))
        if self.named_scope is not None:
            return self.named_scope
        return self.call.variables.get("WELLWORN_SCOPE") or "default"

    @property
    def shared(self) -> list[str]:
        return [*(self.named_shared or ()), *([PERSONAL] if self.project else ())]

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
    from wellworn.base.limits import MAX_TEXT_CHARS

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
