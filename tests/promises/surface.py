"""Lists the public surface, a name a line. To record additions:

python -m tests.promises.surface > tests/promises/surface.txt
"""

import dataclasses
import inspect

import typer

import wellworn
from wellworn.cli.app import app
from wellworn.integrations.langgraph import WellwornStore
from wellworn.integrations.memory_tool import MemoryTool
from wellworn.integrations.tools import function_tools
from wellworn.server.app import create_app
from wellworn.server.options import Options


def _call(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    positional = [p.name for p in parameters if p.kind != p.KEYWORD_ONLY]
    yield f"{name}({', '.join(positional)})"
    yield from (f"{name} {p.name}=" for p in parameters if p.kind == p.KEYWORD_ONLY)


def _python():
    for name in wellworn.__all__:
        thing = getattr(wellworn, name)
        if inspect.isfunction(thing):
            yield from _call(name, thing)
            continue
        yield name
        members = vars(thing).items()
        if dataclasses.is_dataclass(thing):
            yield " ".join([name, "has", *(field.name for field in dataclasses.fields(thing))])
            members = [(member, value) for member, value in members if member != "__init__"]
        for member, value in members:
            if inspect.isfunction(value) and (member == "__init__" or member[0] != "_"):
                yield from _call(f"{name}.{member}", value)
    for integration in (WellwornStore, MemoryTool, function_tools):
        yield from _call(integration.__name__, integration)


def _command(name, command):
    for verb, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {verb}", inner)
    yield " ".join([name, "has", *(option for p in command.params for option in p.opts)])


def _routes():
    with wellworn.Memory(":memory:", embedder=None) as memory:
        paths = create_app(memory, Options()).openapi()["paths"]
    for path, methods in paths.items():
        for method, route in methods.items():
            yield " ".join([method, path, "has", *(p["name"] for p in route.get("parameters", ()))])


def surface():
    return [*_python(), *_command("wellworn", typer.main.get_command(app)), *_routes()]


if __name__ == "__main__":
    print("\n".join(surface()))
