"""Reduces steps to what is worth comparing.

A *mark* is one feature of how a step was run, such as an option or a variable; a fix is the set of
marks that it added. A *trigger key* describes a kind of step that can give an error.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from wellworn.learn.outputs import Error, generalised
from wellworn.learn.shell import Command
from wellworn.learn.steps import Action

_COSMETIC = re.compile(
    r"-[vqxsy]+\d?|-r[aA]|--(?:verbos\w+|quiet|silent|tb|no-header|(?:no-)?colou?r|reporter|yes)"
)
"""Options that change how much is printed, and so never cause or cure an error."""
_NEUTRAL_LAUNCHERS = ("python", "-m", "timeout", "time")
_MENTION = r"""(?:^|; *)(?:from|import) (\w+)|['"]([A-Za-z]+_\w+)['"]"""
_SCRIPT_CHARS, _MENTIONS = 4_000, 8
_CHOICE = re.compile(r"[A-Za-z][A-Za-z_ -]{0,24}")
_TOKEN = re.compile(r"\w+|\s+|.")
_TEXT_CHARS, _CHANGED_TOKENS, _CONTEXT_TOKENS = 2_000, 14, 4
ANY_ARGUMENT = "<argument>"
"""Ends the name of a trigger that stands for a script, whatever word follows it."""
REWORDED = " reworded "
"""In the mark of a fix that changed a few words of a query or a script."""


class Rewording(NamedTuple):
    """A small change to a text argument, such as a query, that fixed a call."""

    mark: str
    excerpt: str
    """The new words with a few on each side. The rest of the text belongs to one task."""


class TriggerKey(NamedTuple):
    """One way to describe a step. A higher level describes it more closely."""

    text: str
    level: int
    name: str
    mention: str | None = None
    """Set for a key that stands for any step with this program, module or name in it."""


def option_names(command: Command) -> set[str]:
    names = {option.partition("=")[0] for option in command.options}
    return {name for name in names if not _COSMETIC.fullmatch(name)}


def variable_marks(command: Command) -> set[str]:
    """`X=1 make` and `export X=1` leave the same mark."""
    return {variable.partition("=")[0] + "=" for variable in command.variables}


def form_marks(command: Command) -> set[str]:
    """How a command is run, without what it is run on."""
    if command.program == "export":
        return variable_marks(command)
    words = set(command.launcher).difference(_NEUTRAL_LAUNCHERS) | option_names(command)
    owner = command.program if _is_script_with_word(command) else command.name
    return {command.name, *variable_marks(command), *(f"{owner} {word}" for word in words)}


def _is_script_with_word(command: Command) -> bool:
    """The word after a script may be a subcommand, or only what it is run on."""
    return "." in command.program and bool(command.subcommands)


def spelling_mark(command: Command) -> str:
    """Tells `python3 x.py` from `python x.py`, and `.venv/bin/pytest` from `pytest`."""
    head = command.written[: len(command.written) - len(command.arguments)]
    return f"{command.name} as {' '.join(word for word in head if '=' not in word)}"


def operand_marks(command: Command) -> set[str]:
    """What it is run on. A package is the same at any version."""
    bare = (re.split(r"[=<>~]=|[<>]|(?<=\w)@", operand)[0] for operand in command.operands)
    return {f"{command.name} {re.sub(r'[0-9a-f]*[0-9]{3}[0-9a-f]*', '', w).lower()}" for w in bare}


def choice(value: Any) -> str | None:
    """The value as text if it is one of a few, such as a flag or a currency, and not an id."""
    text = str(value)
    return text if isinstance(value, bool | str) and _CHOICE.fullmatch(text) else None


def rewording(name: str, old: str, new: str, error: Error) -> Rewording | None:
    """The one small change to a query or a script, if the error speaks of the words changed."""
    if " " not in old or max(len(old), len(new)) > _TEXT_CHARS:
        return None
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    changes = [c for c in SequenceMatcher(None, before, after).get_opcodes() if c[0] != "equal"]
    if not changes:
        return None
    (_, old_start, _, start, _), (_, _, old_end, _, end) = changes[0], changes[-1]
    if max(old_end - old_start, end - start) > _CHANGED_TOKENS:
        return None
    is_insertion = old_start == old_end
    touched = before[max(old_start - is_insertion, 0) : old_end + is_insertion]
    blamed = [w for w in touched if w.isidentifier() and re.search(rf"\b{w}\b", error.line)]
    if not blamed and not (is_insertion and error.is_about_setup):
        return None
    first, last = max(start - _CONTEXT_TOKENS, 0), end + _CONTEXT_TOKENS
    excerpt = "…" * (first > 0) + "".join(after[first:last]) + "…" * (last < len(after))
    change = generalised(" ".join([*blamed, "".join(after[start:end])]))
    return Rewording(f"{name}{REWORDED}{change}", generalised(" ".join(excerpt.split())))


def _command_marks(command: Command) -> set[str]:
    calls = re.findall(r"[\w.]+(?=\()", command.script)
    is_quoted = any(word[:1] in "'\"" for word in command.written)
    quoting = [f"{command.name} quoted"] if is_quoted else []
    return {*form_marks(command), *operand_marks(command), spelling_mark(command), *calls, *quoting}


def marks_of(action: Action) -> set[str]:
    """Every mark of a step."""
    if action.line is not None:
        return {mark for command in action.commands for mark in _command_marks(command)}
    found = {action.name}
    for name, value in action.fields.items():
        found.add(f"{action.name} {name}")
        found.add(f"{action.name} {name}={choice(value) or generalised(str(value)[:80])}")
        if isinstance(value, int | float):
            found.add(f"{action.name} {name}={value}")
    return found


def own_marks(action: Action) -> set[str]:
    """The marks of how the part of a step that failed was run."""
    if action.culprit is None:
        return marks_of(action)
    return {*form_marks(action.culprit), spelling_mark(action.culprit)}


def note_scripts(action: Action, scripts: dict[str, str]) -> None:
    """Keeps, by file name, the text of each file that the step wrote."""
    for command in action.commands:
        scripts |= {path.rpartition("/")[2]: command.script for path in command.edited_files}
    if action.line is None and isinstance(content := action.arguments.get("content", ""), str):
        scripts |= {path.rpartition("/")[2]: content for path in action.edited_files}


def trigger_keys(
    action: Action, scripts: Mapping[str, str]
) -> Iterator[tuple[TriggerKey, Command | None]]:
    """The kinds of step that this one is, each with the command that it describes."""
    if action.line is None:
        yield from ((key, None) for key in _call_keys(action))
        return
    for command in action.commands:
        if not (command.is_piped and command.effect == "read"):
            yield from ((key, command) for key in _command_keys(command))
            script = command.script or scripts.get(command.program, "")
            yield from ((key, command) for key in _mention_keys(command, script))
    if len(action.acting) > 1:
        names = [command.name for command in action.commands if not command.is_piped]
        shown = [name for name in names if name != "cd"]
        yield (
            TriggerKey(" && ".join(names), 2, " && ".join(shown[:3]) + " …" * (len(shown) > 3)),
            None,
        )


def _call_keys(action: Action) -> Iterator[TriggerKey]:
    name, given = action.name, sorted(action.fields.items())
    yield TriggerKey(f"{name}()", 0, name)
    yield TriggerKey(f"{name}({' '.join(key for key, _ in given)};)", 1, name)
    if choices := [f"{key}={text}" for key, value in given if (text := choice(value))]:
        yield TriggerKey(f"{name}({' '.join(choices)})", 2, name)


def _command_keys(command: Command) -> Iterator[TriggerKey]:
    launcher = [word for word in command.launcher if word not in _NEUTRAL_LAUNCHERS]
    name = " ".join([*launcher, command.name])
    traits = option_names(command) | variable_marks(command) | _script_traits(command.script)
    unquoted = " ".join(word for word in command.written if word[:1] not in "'\"")
    unquoted = re.sub(r"\\.", "", unquoted)  # The shell does not expand what is escaped.
    form = " ".join([name, *sorted(traits), *(char for char in "[*" if char in unquoted), ";"])
    if command.effect == "run" and not command.script:
        yield TriggerKey(name, 0, name)
        if _is_script_with_word(command):
            script = " ".join([*launcher, command.program, ANY_ARGUMENT])
            yield TriggerKey(" ".join([script, *sorted(traits)]), 1, script)
    if command.effect in ("run", "read"):
        yield TriggerKey(form, 1, name)
    if command.effect in ("run", "setup") and command.operands and not command.script:
        yield TriggerKey(" ".join([form, *sorted(operand_marks(command))]), 2, name)


def _mention_keys(command: Command, script: str) -> Iterator[TriggerKey]:
    """A program that is not installed, or a module that is not there, fails whatever uses it."""
    if command.effect == "run" or not (command.answers_by_status or command.effect == "setup"):
        typed = command.written[len(command.variables) :][:1] or (command.program,)
        yield TriggerKey(f"program {typed[0]}", 0, typed[0], typed[0])
    if command.effect == "run":
        found = re.finditer(_MENTION, script[:_SCRIPT_CHARS], re.MULTILINE)
        names = dict.fromkeys(match[1] or match[2] for match in found)
        for name in [each for each in names if each not in sys.stdlib_module_names][:_MENTIONS]:
            yield TriggerKey(f"script with {name}", 0, f"a script with {name}", name)


def _script_traits(script: str) -> set[str]:
    """No two inline scripts are the same, but many use the same packages and set them up alike."""
    packages = re.findall(r"(?:^|; *)(?:from|import) (\w+)", script, re.MULTILINE)
    calls = re.findall(r"^\s*(?:\w+\.)+(\w+)\(", script, re.MULTILINE)
    return {*(name for name in packages if name not in sys.stdlib_module_names), *calls[:2]}
