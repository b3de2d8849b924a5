"""Writes settings.md and commands.md from the code. A test checks that they are current."""

import ast
import inspect
import itertools
from datetime import timedelta
from pathlib import Path

import typer

from wellworn import Settings
from wellworn.cli.app import app
from wellworn.settings import duration_text

SETTINGS = """\
# Settings

Each of these overrides the one before:

1. The TOML file named by `WELLWORN_CONFIG`, or else `wellworn/settings.toml` in your config folder.
   It can also hold `db`, `llm` and `embedder`.
2. `Memory(settings=...)`, for one process. A mapping overrides the settings that it names, and a
   `Settings` those in which it differs from the defaults.
3. `memory.configure(...)` or `wellworn configure NAME=VALUE`, stored with the scope. `None`, or
   `NAME=null`, removes one.

A duration is a number of seconds, a string such as `30s`, `45m`, `6h`, `90d` or `2w`, a
`timedelta`, or ISO 8601 such as `P30D`. A scope cannot store the settings marked †.

| Variable | Meaning |
|---|---|
| `WELLWORN_DB`, `WELLWORN_LLM`, `WELLWORN_EMBEDDER` | These override the file's |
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

Options go after the verb, and `wellworn VERB --help` lists them. Results go to stdout, and progress
and warnings to stderr.

| Option | Taken by |
|---|---|
| `--db`, `--json` | Every verb. `mcp` and `hook` speak their own protocols, and take no `--json` |
| `--scope` | Every verb. One on the whole store, such as `reindex`, warns that it has no effect |
| `--project` | The verbs on one scope. It selects those that [hooks and MCP](harnesses.md) use |
| `--shared`, `--embedder`, `--llm` | The verbs that recall or store, and others that use them |

A verb that only reads or changes records does not create the store that `--db` names: it warns, and
finds nothing. `backup` and `doctor` fail.

| Verb | Does |
|---|---|
"""


def settings_page():
    lines, defaults = [SETTINGS], Settings()
    for group in Settings.__bases__:
        if group.__name__.endswith("Settings"):
            lines += [f"## {group.__name__.removesuffix('Settings')}\n"]
            lines += ["| Setting | Default | Meaning |", "|---|---|---|"]
            for name, note, mark in _documented(group):
                lines.append(f"| `{name}`{mark} | {_shown(getattr(defaults, name))} | {note} |")
            lines.append("")
    return "\n".join(lines)


def _documented(group):
    body = ast.parse(inspect.getsource(group)).body[0].body
    for field, note in itertools.pairwise(body):
        if isinstance(field, ast.AnnAssign):
            yield field.target.id, note.value.value, " †" * ("PROCESS_ONLY" in ast.unparse(field))


def _shown(value):
    if isinstance(value, timedelta):
        return f"`{duration_text(value)}`"
    return "" if value in (None, (), {}) else f"`{value}`"


def commands_page():
    verbs = typer.main.get_command(app).commands.items()
    return COMMANDS + "".join(
        f"| `{name}` | {verb.help.splitlines()[0]} |\n" for name, verb in verbs
    )


PAGES = {"settings.md": settings_page, "commands.md": commands_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), encoding="utf-8")
