"""Writes settings.md, commands.md and python.md from the code. A test keeps them current."""

import ast
import inspect
import itertools
import re
import textwrap
from datetime import timedelta
from pathlib import Path
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin

import typer

import wellworn
from wellworn import Settings, types
from wellworn.cli.app import app
from wellworn.integrations.langgraph import WellwornStore
from wellworn.integrations.memory_tool import MemoryTool
from wellworn.integrations.tools import function_tools
from wellworn.settings import duration_text

SETTINGS = """\
# Settings

Every setting has a default, so you need none to start. To change one for a scope:

```python
memory.configure(timezone="Europe/Oslo", max_age="90d")
```

From the shell, that is `wellworn configure timezone=Europe/Oslo max_age=90d`. Settings come from
three places, and each overrides the one before:

1. The TOML file named by `WELLWORN_CONFIG`, or else `wellworn/settings.toml` in your config folder.
   It can also hold `db`, `llm` and `embedder`.
2. `Memory(settings=...)`, for one process. A mapping overrides the settings that it names, and a
   `Settings` those in which it differs from the defaults.
3. `memory.configure(...)` or `wellworn configure NAME=VALUE`, stored with the scope. `None`, or
   `NAME=null`, removes one.

A duration is a number of seconds, a string such as `30s`, `45m`, `6h`, `90d` or `2w`, a
`timedelta`, or ISO 8601 such as `P30D`. A scope cannot store the settings marked †.
"""
VARIABLES_AND_LIMITS = """\
## Environment variables

| Variable | Meaning |
|---|---|
| `WELLWORN_DB`, `WELLWORN_LLM`, `WELLWORN_EMBEDDER` | Override those in the settings file |
| `WELLWORN_API_KEY` | The key for a [server](service.md#the-python-client) |
| `WELLWORN_LLM_API_KEY`, `WELLWORN_EMBEDDER_API_KEY` | Each endpoint's own [key](models.md#keys) |
| `WELLWORN_SCOPE` | The command's default `--scope`. `mcp` and `hook` keep to the project's |
| `WELLWORN_MODEL_DIR` | A folder that holds MiniLM, in place of the download |
| `WELLWORN_RESIDENT` | `off` keeps hooks and commands from using a [resident](resident.md) |
| `WELLWORN_SESSIONS` | Where the hooks keep their notes; by default your cache and data folders |

## Limits

| Input | At most |
|---|---|
| A text | 1,000,000 characters; a fact 10,000, a skill 100,000 |
| A scope, session, key or other name | 512 characters |
| `metadata` or `features` | 256 KiB, nested 32 deep |
| A list given to `remember` | 1,000,000 messages and 250,000,000 characters |
| An episode | 10,000 steps and 8,000,000 characters |
| A query | 2,000 characters of it are searched |
| An import | 100,000 files, 4 GiB in a file or archive; a document 50,000,000 characters |
| A row of a CSV file | 16,000,000 characters |
| A file in a memory directory | 1,000,000 bytes |
"""
COMMANDS = """\
# Commands

```sh
wellworn remember "The staging database is on port 5433" --at 2026-03-02
wellworn recall "Which port does staging use?"
```

```text
stored msg_cf65145f03b33a4f1018
<recalled-memory>
# Mon 2026-03-02
- user: The staging database is on port 5433
</recalled-memory>
```

By default, the store is a file in your data folder, and the scope is `default`.
Options go after the verb, and `wellworn VERB --help` lists them. Results go to stdout, and progress
and warnings to stderr.

| Option | Taken by |
|---|---|
| `--db`, `--json` | Every verb. `mcp` and `hook` speak their own protocols, and take no `--json` |
| `--scope` | Every verb. One on the whole store, such as `reindex`, warns that it has no effect |
| `--project` | The verbs on one scope. It selects those that [hooks and MCP](setup.md#scopes) use |
| `--shared`, `--embedder`, `--llm` | The verbs that recall or store, and others that use them |

If the store that `--db` names does not exist, a verb that adds records creates it. `backup` and
`doctor` fail, and the other verbs warn and find nothing.

| Verb | Does |
|---|---|
"""
PYTHON = """\
# Python reference

This page is made from the docstrings, which `help()` and your editor show too. To learn the calls,
start with the [tutorial](tutorial.md). Import each name from `wellworn`, unless its entry names
another module. [Settings](settings.md) have a page of their own.

Records and results are frozen dataclasses, with `to_dict`, `to_json`, `from_dict` and `from_json`.
A time can be given as a `datetime`, a `date` or an ISO string.
"""
# The rest of the public names go under "Other types".
SECTIONS = {
    "Calls": "Memory Attempt Agent AsyncMemory AsyncAgent MemoryDirectory Settings",
    "Functions on a whole store": "backup restore reindex remask calibrate",
    "Inputs": "Message Step Goal Insight",
    "Results": "Context Item Receipt Entry Feedback Answer Erasure SleepReport Change SyncReport "
    "Stats Lift Route AgentSummary BackupReport",
    "Records": "Record StoredMessage Fact Episode Skill Reflection Note",
    "Embedders and language models": "MiniLM OpenAIEmbedder Embedder OpenAIModel AnthropicModel "
    "LanguageModel Prompt Completion",
    "Integrations": "function_tools MemoryTool WellwornStore",
    "Errors": "WellwornError InvalidInput NotFound StoreError StoreBusy EmbedderMismatch "
    "ModelError Conflict",
}
# Their members are described elsewhere, or are those of another library's interface.
WITHOUT_MEMBERS = {"AsyncMemory", "AsyncAgent", "Settings", "MemoryTool", "WellwornStore"}
PUBLIC_SURFACE = Path(__file__).parents[1] / "tests/promises/surface.txt"


def settings_page():
    lines, defaults = [SETTINGS], Settings()
    for group in Settings.__bases__:
        if group.__name__.endswith("Settings"):
            lines += [f"## {group.__name__.removesuffix('Settings')}\n"]
            lines += ["| Setting | Default | Meaning |", "|---|---|---|"]
            for name, note, mark in _documented(group):
                lines.append(f"| `{name}`{mark} | {_shown(getattr(defaults, name))} | {note} |")
            lines.append("")
    return "\n".join([*lines, VARIABLES_AND_LIMITS])


def _documented(group):
    body = ast.parse(inspect.getsource(group)).body[0].body
    for field, note in itertools.pairwise(body):
        if isinstance(field, ast.AnnAssign):
            yield field.target.id, note.value.value, " †" * ("PROCESS_ONLY" in ast.unparse(field))


def _shown(value):
    if isinstance(value, timedelta):
        return f"`{duration_text(value)}`"
    return "" if value in (None, "", (), {}) else f"`{value}`"


def commands_page():
    verbs = typer.main.get_command(app).commands.items()
    return COMMANDS + "".join(
        f"| `{name}` | {verb.help.splitlines()[0]} |\n" for name, verb in verbs
    )


def python_page():
    things = {name: getattr(home, name) for home in (wellworn, types) for name in home.__all__}
    things |= {each.__name__: each for each in (function_tools, MemoryTool, WellwornStore)}
    sections = {title: names.split() for title, names in SECTIONS.items()}
    sections["Other types"] = sorted(things.keys() - set(itertools.chain(*sections.values())))
    promised = set(re.findall(r"^\w+\.\w+", PUBLIC_SURFACE.read_text("utf-8"), re.MULTILINE))
    contents = [f"- {title}: {_links(names)}" for title, names in sections.items()]
    parts = [PYTHON.strip(), "\n".join(contents)]
    for title, names in sections.items():
        parts.append(f"## {title}")
        for name in names:
            parts += _entry(name, things[name], promised)
    return "\n\n".join(filter(None, parts)) + "\n"


def _links(names):
    anchors = (name.replace(".", "").lower() for name in names)
    return ", ".join(
        f"[`{name.split('.')[-1]}`](#{anchor})" for name, anchor in zip(names, anchors, strict=True)
    )


def _entry(name, thing, promised):
    yield f"### {name}"
    if name not in wellworn.__all__:
        yield f"In `{types.__name__ if name in types.__all__ else thing.__module__}`."
    if inspect.isfunction(thing):
        yield from _call(name, thing, thing.__doc__)
    elif inspect.isclass(thing):
        yield from _class(name, thing, promised)
    elif get_origin(thing) is Literal:
        yield "One of " + ", ".join(f"`{value}`" for value in get_args(thing)) + "."
    else:
        yield f"`{thing}`"


def _class(name, cls, promised):
    if "Args:" in cls.__doc__:
        yield from _call(name, cls, cls.__doc__)
    else:
        yield _paragraphs(inspect.cleandoc(cls.__doc__))
    if bases := [base.__name__ for base in cls.__bases__ if base.__name__ in wellworn.__all__]:
        yield f"It extends {_links(bases)}."
    if name in WITHOUT_MEMBERS or issubclass(cls, Exception):
        return
    if fields := [line for field, line in _fields(cls) if f"{name}.{field}" in promised]:
        yield "**Attributes:**\n\n" + "\n".join(fields)
    methods = {
        f"{name}.{member}": method
        for member, method in vars(cls).items()
        if inspect.isfunction(method) and method.__doc__ and member[0] != "_"
    }
    methods = {title: method for title, method in methods.items() if title in promised}
    if len(methods) > 5:
        yield f"**Methods:** {_links(methods)}."
    for title, method in methods.items():
        yield f"#### {title}"
        yield from _call(title.partition(".")[2], method, method.__doc__)


def _fields(cls):
    """Each attribute and property, with a line of its type and docstring."""
    for owner in reversed(cls.__mro__):
        if not owner.__module__.startswith("wellworn"):
            continue
        body = ast.parse(inspect.getsource(owner)).body[0].body
        body += next((n.body for n in body if getattr(n, "name", "") == "__init__"), [])
        for node, after in itertools.pairwise([*body, None]):
            if isinstance(node, ast.AnnAssign):
                name, kind = ast.unparse(node.target).removeprefix("self."), node.annotation
                is_note = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
                note = after.value.value if is_note else ""
            elif "property" in map(ast.unparse, getattr(node, "decorator_list", ())):
                name, kind, note = node.name, node.returns, ast.get_docstring(node) or ""
            else:
                continue
            yield name, _item(name, ast.unparse(kind), note)


def _call(name, function, docstring):
    signature = inspect.signature(function)
    given = {name: each for name, each in signature.parameters.items() if name != "self"}
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in given.values()])
    result = "" if inspect.isclass(function) else f" -> {_type(signature.return_annotation)}"
    shown = textwrap.fill(f"{name}{bare}{result}", 96, subsequent_indent="    ")
    yield f"```\n{shown}\n```"
    description, *rest = re.split(r"(?m)^(Args|Returns|Raises):\n", inspect.cleandoc(docstring))
    yield _paragraphs(description)
    for title, text in zip(rest[::2], rest[1::2], strict=True):
        entries = re.findall(r"(?m)^    \**(\w+): (.*(?:\n {8}.*)*)", text)
        if title == "Args":
            yield "\n".join(_item(n, _type(given[n].annotation), note) for n, note in entries)
        elif title == "Returns":
            yield f"**Returns:** {_paragraphs(text)}"
        else:
            yield "**Raises:**\n\n" + "\n".join(f"- `{n}`: {_paragraphs(e)}" for n, e in entries)


def _type(annotation):
    """As it would be written in code, and the same on every version of Python."""
    if isinstance(annotation, list):
        return f"[{', '.join(map(_type, annotation))}]"
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return " | ".join(map(repr, parts))
    if origin in (Union, UnionType):
        return " | ".join(map(_type, parts))
    if origin:
        return f"{origin.__name__}[{', '.join(map(_type, parts))}]"
    special = {NoneType: "None", ...: "..."}
    return special.get(annotation) or getattr(annotation, "__name__", str(annotation))


def _item(name, kind, note):
    return f"- `{name}: {kind}`" + (f" – {_paragraphs(note)}" if note else "")


def _paragraphs(text):
    """One line each. A `<name>` outside backticks would be taken for HTML."""
    text = re.sub(r"(?<= )(<\w+>)", r"`\1`", text.strip())
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in text.split("\n\n"))


PAGES = {"settings.md": settings_page, "commands.md": commands_page, "python.md": python_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), encoding="utf-8")
