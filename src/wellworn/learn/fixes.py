"""Reads one episode for its errors, and for what the agent did that got past each.

The evidence for a fix is a retry: a later step with the same goal that did not meet the error.
The fix is how that retry differs, and what was run in between. If a file was edited in between,
the edit may be the real cure, and a command is credited only when something ties it to the error.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from typing import Any

from wellworn.learn import marks
from wellworn.learn.errors import Error, generalised
from wellworn.learn.shell import Command
from wellworn.learn.steps import Action
from wellworn.records.lesson import Fix
from wellworn.text.shortening import clip

_MAX_ERRORS = 30
_LOOK_AHEAD, _LOOK_AHEAD_CALLS = 25, 6
_MAX_REMEDIES = 3
_COMMAND_CHARS = 150
_PREPARES = re.compile(
    r"\b(?:activate|bootstrap|build_ext|chmod|chown|clean|clone|codegen|config\w*|download|export"
    r"|fetch|gen\w*|init|install|kill\w*|pkill|login|migrate|mkdir|pull|rebuild|restart|setup"
    r"|source|start|sync|tidy|touch|up|update|upgrade|use|venv)\b|(?<!git )\badd\b|^\.$"
)
"""Commands that make the surroundings ready for another."""
_REVERTS = ("git stash", "git restore", "git checkout", "git reset", "git revert")
_COMMON_WORDS = frozenset(
    [
        "and",
        "are",
        "cannot",
        "code",
        "command",
        "directory",
        "does",
        "error",
        "failed",
        "file",
        "for",
        "found",
        "from",
        "has",
        "import",
        "line",
        "lib",
        "module",
        "named",
        "not",
        "python",
        "run",
        "self",
        "src",
        "such",
        "the",
        "this",
        "usr",
        "was",
        "with",
    ]
)


@dataclass
class Encounter:
    """An episode's first meeting with one error."""

    error: Error
    action: Action
    fix: Fix | None = None
    tried_in_vain: list[tuple[str, ...]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.action.culprit.name if self.action.culprit else self.action.name

    @property
    def particulars(self) -> tuple[str, ...]:
        """The names in the error that the fix uses too."""
        used = _words(" ".join(self.fix.marks)) if self.fix else set()
        return tuple(sorted((self.error.names & used) - _words(self.name)))


def encounters(actions: Sequence[Action]) -> list[Encounter]:
    found: dict[str, Encounter] = {}
    for place, action in enumerate(actions):
        # A slip with a file tool, such as a wrong path, is about that one file.
        is_slip = action.is_file_tool and action.effect != "run"
        if (error := action.error) is None or is_slip or len(found) == _MAX_ERRORS:
            continue
        met = found.setdefault(error.signature, Encounter(error, action))
        if met.fix is not None or len(met.tried_in_vain) > _LOOK_AHEAD:
            continue
        met.tried_in_vain.append(tuple(sorted(own_marks(action))))
        later = [step for step in actions[place + 1 : place + 1 + _LOOK_AHEAD] if step.has_run]
        if action.culprit:
            met.fix = _ShellSearch(action, action.culprit, error, met).run(later)
        elif action.line is None:
            met.fix = _call_fix(action, error, later[:_LOOK_AHEAD_CALLS])
    return list(found.values())


def own_marks(action: Action) -> set[str]:
    if action.culprit is None:
        return marks.marks(action)
    return {*marks.form_marks(action.culprit), marks.spelling_mark(action.culprit)}


def _words(text: str) -> set[str]:
    found = re.findall(r"[a-z][a-z0-9]{2,}", text.lower())
    return set(found) - _COMMON_WORDS


def _meets(action: Action, error: Error) -> bool:
    return action.error is not None and action.error.signature == error.signature


# Shell commands


@dataclass
class _ShellSearch:
    """Follows the steps after one failed command, up to its retry."""

    failure: Action
    command: Command
    error: Error
    encounter: Encounter
    between: list[Command] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)

    def run(self, later: Sequence[Action]) -> Fix | None:
        partial = None
        for action in later:
            if action.was_refused:
                continue
            if action.edits and not action.failed:
                self.edited += action.edited_files or [""]
            elif any(command.name in _REVERTS for command in action.commands):
                self.edited.append("")
            retry = next((c for c in action.commands if self._is_retry(c)), None)
            if retry is None:
                self.between += () if action.failed else action.commands
                continue
            self.between += action.commands[: action.commands.index(retry)]
            fix = self._fix(retry)
            if _meets(action, self.error):  # That failure gets a search of its own.
                self.encounter.tried_in_vain += [fix.marks] if fix else []
                return None
            if self._got_past(action, retry):
                return _joined(partial, fix, self.between) if partial and fix else fix or partial
            if self._was_supplied:  # It now lacks something else, which is part of the same fix.
                partial = partial or fix
        return partial

    def _got_past(self, action: Action, retry: Command) -> bool:
        """Tests that ran and did not pass got past it, and so did a line that failed further on."""
        if not action.failed:
            return True
        if action.error is None:
            return retry.check is not None and self.error.is_about_setup
        place = action.commands.index
        return action.culprit is not None and place(action.culprit) > place(retry)

    @property
    def _was_supplied(self) -> bool:
        """Whether a command has installed or made something that the error names."""
        supplied = (" ".join(command.operands) for command in self.between if _prepares(command))
        return bool(self.error.names & _words(" ".join(supplied)))

    def _is_retry(self, other: Command) -> bool:
        failed = self.command
        if other.is_piped != failed.is_piped or other.effect != failed.effect:
            return False
        if failed.effect != "run":
            return other.name == failed.name and _overlap(failed.operands, other.operands) > 0.6
        if failed.script or other.script:
            same_code = _overlap([failed.script], [other.script]) >= 0.4
            return same_code or (self._was_supplied and not _prepares(other))
        if _prepares(other) != _prepares(failed):
            return False
        if other.name == failed.name:
            # Installing something else is a remedy, and not yet the retry.
            return not _prepares(failed) or _overlap(failed.operands, other.operands) >= 0.5
        if not self.error.is_about_setup:
            return False
        if "." in other.program and not other.arguments:
            return False  # A scratch script of the agent's own.
        if failed.check and other.check:
            return failed.check == other.check
        if other.program == failed.program:
            is_unknown = re.search("(?i)unknown|missing|invalid|not a|no such", self.error.line)
            return bool(is_unknown and self._tokens.intersection(failed.subcommands[-1:]))
        if failed.program not in self._tokens and failed.subcommands[-1:] != other.subcommands[-1:]:
            return False
        if asked := [*failed.subcommands, *failed.operands]:
            return _overlap(asked, [*other.subcommands, *other.operands]) >= 0.6
        is_namesake = SequenceMatcher(None, failed.program, other.program).ratio() >= 0.6
        return is_namesake and failed.program in self._tokens

    def _fix(self, retry: Command) -> Fix | None:
        if self.error.is_transient and retry.text == self.command.text and not self.edited:
            return Fix()
        changes = self._changes(retry)
        remedies = self._remedies(is_only_change=not changes and retry.text == self.command.text)
        lines = () if remedies or changes else self._script_lines(retry)
        if not (changes or remedies or lines):
            return None
        prepared = {mark for command in remedies for mark in _remedy_marks(command)}
        return Fix(
            before=tuple(_shown(command) for command in remedies),
            instead=_shown(retry, self.command) if changes else None,
            script_lines=lines,
            marks=tuple(sorted(changes | prepared | {line.partition("(")[0] for line in lines})),
        )

    @property
    def _said(self) -> set[str]:
        return _words(self.error.line)

    def _is_tied(self, command: Command) -> bool:
        """Whether the error names what the command acts on."""
        own = _words(" ".join([*command.operands, *marks.variable_marks(command)]))
        return bool(own & _words(self.error.message)) or any(
            len(operand) > 3 and operand in self.error.line for operand in command.operands
        )

    @property
    def _edit_may_explain(self) -> bool:
        shown = f"{self.failure.output} {self.command.text}"
        names = (path.rpartition("/")[2] for path in self.edited)
        is_named = any(name and name in shown for name in names)
        return is_named or (bool(self.edited) and not self.error.is_about_setup)

    def _changes(self, retry: Command) -> set[str]:
        """How the retry differs, where that can be why it worked."""
        failed = self.command
        if bool(retry.script) != bool(failed.script):
            return set()
        blamed = self._blamed_changes(retry) if retry.name == failed.name else set()
        added = marks.form_marks(retry) - marks.form_marks(failed)
        kept = " ".join(retry.operands)
        lost = {word for word in failed.operands if not word.isdigit() and word not in kept}
        if retry.name == failed.name and any(word in self.error.line for word in lost):
            return blamed  # What it was run on was the trouble, and other changes are by the way.
        if failed.effect == "read":
            return blamed
        if self._edit_may_explain:
            said = (mark for mark in added if _words(mark.removeprefix(retry.name)) & self._said)
            return blamed.union(said)
        is_same_work = (failed.script, failed.name) == (retry.script, retry.name) and not lost
        if not (is_same_work or self.error.is_about_setup):
            return blamed
        spellings = {marks.spelling_mark(retry)} - {marks.spelling_mark(failed)}
        is_respelled = is_same_work or failed.program in self.error.line
        return blamed | added or (spellings if is_respelled else set())

    @property
    def _tokens(self) -> set[str]:
        return {word.strip("-:.") for word in re.findall(r"[\w:.-]+", self.error.line)}

    def _is_blamed(self, option: str) -> bool:
        """As `-A` is in `illegal option -- A`."""
        word = re.escape(option.lstrip("-"))
        return re.search(rf"(?:(?<!\w)-+ ?|['\"`‘]){word}(?![\w-])", self.error.line) is not None

    def _blamed_changes(self, retry: Command) -> set[str]:
        """Words that the error blames, and that the retry dropped, quoted or put right."""
        failed, name = self.command, retry.name
        dropped = marks.option_names(failed) - marks.option_names(retry)
        found = {f"{name} without {each}" for each in dropped if self._is_blamed(each)}
        for word in failed.operands:
            if word not in self.error.line or word not in failed.written:
                continue
            if word in retry.operands and word not in retry.written:
                found.add(f"{name} quoted")
            elif word not in retry.operands and failed.effect == "run":
                new = set(retry.operands) - set(failed.operands)
                found |= {f"{name} {each.lower()}" for each in new if _corrects(each, word)}
        return found

    def _remedies(self, is_only_change: bool) -> list[Command]:
        """What ran in between and can have cured it. With nothing else changed, anything can."""
        if self.command.effect == "read":
            return []
        known = {command.text for command in self.failure.commands}
        new = {c.text: c for c in self.between if c.text not in known and not c.script}.values()
        acting = [c for c in new if c.effect in ("run", "setup") and c.check in (None, "build")]
        tied = [c for c in acting if self._is_tied(c) and (_prepares(c) or not self.edited)]
        tied = [c for c in tied if c.program != "cd"]
        if self._edit_may_explain:
            chosen = tied
        elif is_only_change or self.error.is_about_setup:
            chosen = [c for c in acting if c in tied or (_prepares(c) and c.effect == "run")]
            chosen = tied or chosen or [c for c in acting if _prepares(c)]
        else:
            chosen = tied
        if not chosen and is_only_change and not self.edited and len(acting) <= 2:
            chosen = acting
        return chosen[-_MAX_REMEDIES:]

    def _script_lines(self, retry: Command) -> tuple[str, ...]:
        """The new calls of an inline script, if the error's own words are in their names."""
        if not self.error.is_about_setup or self.edited:
            return ()
        old = self.command.script
        calls = re.finditer(r"^\s*([\w.]+)\((.*)", retry.script, re.MULTILINE)
        new = (m for m in calls if m[1] not in old and _words(m[1]) & self._said)
        whole = (m[0].strip() if m[2].endswith(")") else f"{m[1]}(…)" for m in new)
        return tuple(clip(line, _COMMAND_CHARS) for line in dict.fromkeys(whole))[:2]


def _joined(first: Fix, last: Fix, between: Sequence[Command]) -> Fix:
    """With every remedy from the first that helped up to the retry that worked."""
    remedies = {_shown(c): c for c in between if _prepares(c) and c.effect == "run"}
    texts = list(remedies)
    start = next((place for place, text in enumerate(texts) if text in first.before), None)
    if start is None or len(texts) - start > _MAX_REMEDIES:
        return last
    more = {mark for text in texts[start:] for mark in _remedy_marks(remedies[text])}
    return replace(last, before=tuple(texts[start:]), marks=tuple(sorted({*last.marks, *more})))


def _prepares(command: Command) -> bool:
    return _PREPARES.search(command.name) is not None or "build_ext" in command.operands


def _corrects(new: str, old: str) -> bool:
    """The same file in another folder, or a name that is nearly the same."""
    if "/" in old + new:
        return old.rpartition("/")[2] == new.rpartition("/")[2] != ""
    return "." not in old and SequenceMatcher(None, old, new).ratio() >= 0.6


def _remedy_marks(command: Command) -> set[str]:
    if command.variables and command.effect == "setup":
        return marks.variable_marks(command)
    return {command.name, *marks.operand_marks(command)}


def _overlap(first: Iterable[str], second: Iterable[str]) -> float:
    """The share of the first's words that the second has too."""
    own, other = (set(re.findall(r"[^\W_]+", " ".join(texts))) for texts in (first, second))
    return len(own & other) / len(own) if own else float(not other)


def _shown(command: Command, failed: Command | None = None) -> str:
    """As it was run. In a long one, the operands that were not changed give way to `…`."""
    words = [re.sub(r"\b[0-9a-f]{20,}\b", "<id>", word) for word in command.written]
    words = ["'…'" if "\n" in word or len(word) > _COMMAND_CHARS else word for word in words]
    if failed and len(" ".join(words)) > _COMMAND_CHARS // 1.5:
        same = {w for w in failed.written if len(w) > 2} - {*command.options, *command.subcommands}
        start = len(words) - len(command.arguments)
        words[start:] = ["…" if word in same else word for word in words[start:]]
    return clip(re.sub("…(?: …)+", "…", " ".join(words)), _COMMAND_CHARS)


# Tool calls


def _call_fix(failure: Action, error: Error, later: Sequence[Action]) -> Fix | None:
    calls = [action for action in later if not action.was_refused]
    for place, retry in enumerate(calls):
        if retry.step.action == failure.step.action and retry.line is None:
            if _meets(retry, error):
                return None
            if not retry.failed:
                return _retried_call(failure, error, calls[:place], retry)
    for other in calls[:2]:  # It was never tried again, and another tool did the work.
        is_alternative = other.line is None and other.effect == failure.effect == "run"
        if is_alternative and not other.failed and _shares_an_id(failure, other):
            return Fix(instead=_call_text(other), marks=(other.name,))
    return None


def _retried_call(
    failure: Action, error: Error, between: Sequence[Action], retry: Action
) -> Fix | None:
    changes = set(_argument_changes(failure, error, retry))
    old, new = _values(failure), _values(retry)
    done = [action for action in between if not action.failed and action.line is None]
    if old == new or changes:
        is_unexplained = not changes and failure.effect != "read"
        remedies = [a for a in done if is_unexplained and (_values(a) & old or len(done) == 1)]
    else:  # It was called with another value, which an earlier call may have looked up.
        looked_up = (a for a in done if any(value in a.output for value in new - old))
        remedies = [] if failure.effect == "read" else list(looked_up)
    if not changes and not remedies:
        return Fix() if old == new and not between and error.is_transient else None
    before = dict.fromkeys(map(_call_text, remedies[-_MAX_REMEDIES:]))
    return Fix(
        before=tuple(before),
        instead=_call_text(retry, failure) if changes else None,
        marks=tuple(sorted(changes | {action.name for action in remedies[-_MAX_REMEDIES:]})),
    )


def _argument_changes(failure: Action, error: Error, retry: Action) -> Iterator[str]:
    """Added, dropped and respelled arguments. Another id or path is another task, and no fix."""
    old, new, tool = failure.arguments, retry.arguments, retry.name
    is_same_work = all(new.get(name, value) == value for name, value in old.items())
    for name in sorted(old.keys() | new.keys()):
        is_blamed = name in error.line or bool(_words(name) & _words(error.message))
        if name not in old:
            if is_blamed or (is_same_work and failure.effect != "read"):
                yield f"{tool} {name}"
        elif name not in new:
            if is_blamed:
                yield f"{tool} without {name}"
        elif old[name] != new[name] and (form := _new_form(old[name], new[name], is_blamed, error)):
            yield f"{tool} {name}={form}"


def _new_form(old: Any, new: Any, is_blamed: bool, error: Error) -> str | None:
    before, after = str(old)[:80], str(new)[:80]
    if marks.choice(new) and (is_blamed or before in error.line or before.lower() == after.lower()):
        return after
    if "/" in after or len(after) == 80:
        return None
    shapes = [re.sub(r"[A-Za-z]+", "a", re.sub(r"\d+", "0", text)) for text in (before, after)]
    is_reformatted = shapes[0] != shapes[1] or type(old) is not type(new)
    digits = [sorted(re.findall(r"\d+", text)) for text in (before, after)]
    is_same_value = (digits[0] and digits[0] == digits[1]) or (
        SequenceMatcher(None, before, after).ratio() >= 0.75
    )
    is_bounded = is_blamed and isinstance(new, int | float)
    return (
        generalised(after)
        if (is_reformatted and (is_same_value or is_blamed)) or is_bounded
        else None
    )


def _values(action: Action) -> set[str]:
    return {str(value) for value in action.arguments.values() if len(str(value)) > 2}


def _shares_an_id(first: Action, second: Action) -> bool:
    return any(not marks.choice(value) for value in _values(first) & _values(second))


def _call_text(action: Action, failed: Action | None = None) -> str:
    """Only what changed keeps its value: the others belong to one task, and perhaps one person."""
    parts = []
    for name, value in action.arguments.items():
        is_changed = failed is not None and failed.arguments.get(name) != value
        shown = repr(value)[:60] if is_changed else "…"
        parts.append(
            f"{name}={shown if len(shown) < 24 and '@' not in shown else generalised(shown)}"
        )
    return clip(f"{action.name}({', '.join(parts)})", _COMMAND_CHARS)
