"""Lists the public surface, a name a line. To record additions:

python -m tests.promises.surface
"""

import asyncio
import dataclasses
import inspect
import json
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

import wellworn
from wellworn.cli.app import app
from wellworn.integrations.langgraph import WellwornStore
from wellworn.integrations.mcp import Files, build_server
from wellworn.integrations.memory_tool import MemoryTool
from wellworn.integrations.tools import function_tools
from wellworn.server import Options
from wellworn.server.app import create_app

# Members that Wellworn's own packages share, and that are not promised.
INTERNAL = {
    *("Agent.__init__", "AsyncAgent.__init__", "Attempt.__init__"),
    *("Embedder.__init__", "LanguageModel.__init__"),
    *("Receipt.of", "Receipt.joined", "SleepReport.summary", "Finding.side"),
    *("Settings.updated", "Settings.reflection_rule", "Settings.zone", "Settings.is_lossy"),
    *("classes", "search_text"),
}


def _call(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    shown = {p: str(p.replace(annotation=p.empty)) for p in parameters}
    yield f"{name}({', '.join(shown[p] for p in parameters if p.kind != p.KEYWORD_ONLY)})"
    yield from (f"{name} {shown[p]}" for p in parameters if p.kind == p.KEYWORD_ONLY)


def _class(name, cls, instance):
    yield " ".join([name, *(f"is {base.__name__}" for base in cls.__bases__ if _is_public(base))])
    inherited = {m for base in cls.__bases__ if _is_public(base) for m in _members(base)}
    fields = {f.name: f for f in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else {}
    for member, value in {**_members(cls), **getattr(instance, "__dict__", {})}.items():
        is_public = member[0] != "_" or (member == "__init__" and not fields)
        if not is_public or member in inherited or {member, f"{name}.{member}"} & INTERNAL:
            continue
        if member in fields:
            default = fields[member].default
            yield f"{name}.{member}" + ("" if default is dataclasses.MISSING else f"={default!r}")
        elif inspect.isfunction(value) or isinstance(value, classmethod):
            yield from _call(f"{name}.{member}", getattr(cls, member))
        else:
            yield f"{name}.{member}"


def _members(cls):
    """Attributes and methods, in order, from the class and those of its bases that are ours."""
    ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith("wellworn")]
    declared = {name: None for base in ours for name in inspect.get_annotations(base)}
    return declared | {name: value for base in ours for name, value in vars(base).items()}


def _is_public(cls):
    return cls.__name__ in wellworn.__all__ or cls in (ValueError, LookupError)


def _python(memory):
    agent = memory.agent("a")
    instances = [agent, wellworn.AsyncAgent(agent), memory.attempt("a task")]
    for module, prefix in ((wellworn, ""), (wellworn.types, "types.")):
        yield from (f"{prefix}{name}" for name in module.__all__ if prefix)
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isfunction(thing):
                yield from _call(name, thing)
            elif inspect.isclass(thing):
                yield from _class(name, thing, {type(i): i for i in instances}.get(thing))
            elif get_origin(thing) is Literal:
                yield from (f"{name} {value!r}" for value in get_args(thing))
    for integration in (WellwornStore, MemoryTool, function_tools):
        yield from _call(integration.__name__, integration)
    for tool in function_tools(memory, advise=True):
        yield from _call(f"function_tools {tool.__name__}", tool)


def _command(name, command):
    yield name
    for p in command.params:
        default = "" if p.default in (None, False) else f"={p.default}"
        yield f"{name} {'/'.join([*p.opts, *p.secondary_opts])}{default}"
    for verb, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {verb}", inner)


def _fields(name, schema):
    """A field with no default is required."""
    for field, described in schema.get("properties", {}).items():
        is_required = field in schema.get("required", ())
        yield f"{name} {field}" + (
            "" if is_required else f"={json.dumps(described.get('default'))}"
        )


def _routes(memory):
    document = create_app(memory, Options()).openapi()
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            yield (name := f"{method} {path}")
            query = {f"?{p['name']}": p for p in route.get("parameters", ())}
            required = [field for field, p in query.items() if p["required"]]
            schemas = {field: p["schema"] for field, p in query.items()}
            yield from _fields(name, {"properties": schemas, "required": required})
            for content in route.get("requestBody", {}).get("content", {}).values():
                body = content["schema"].get("anyOf", [content["schema"]])[0]
                model = body.get("$ref", "").rpartition("/")[2]
                yield from _fields(name, document["components"]["schemas"].get(model, {}))


def _tools(memory):
    files = Files(read=str, refresh=str)
    server = build_server(lambda request, writes: memory, personal="personal", files=files)
    for tool in asyncio.run(server.list_tools()):
        yield f"mcp {tool.name}"
        yield from _fields(f"mcp {tool.name}", tool.input_schema)


def surface():
    command = _command("wellworn", typer.main.get_command(app))
    with wellworn.Memory(":memory:", embedder=None) as memory:
        return [*_python(memory), *command, *_routes(memory), *_tools(memory)]


def with_additions(recorded, current):
    """The recorded lines that still hold, in their order, with the new ones between them."""
    known, following, last = set(recorded), {}, None
    for line in current:
        if line in known:
            last = line
        else:
            following.setdefault(last, []).append(line)
    kept = filter(set(current).__contains__, recorded)
    return following.pop(None, []) + [
        new for line in kept for new in (line, *following.pop(line, ()))
    ]


if __name__ == "__main__":
    path = Path(__file__).with_suffix(".txt")
    path.write_text("\n".join(with_additions(path.read_text().splitlines(), surface())) + "\n")
