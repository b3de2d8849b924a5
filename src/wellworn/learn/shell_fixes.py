"""Finds what fixed a failed shell command.

The fix is how its retry differs, and what was run in between. If a file was edited in between,
the edit may be the real cure, and a command is credited only when something ties it to the error.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from wellworn.learn.marks import (
    form_marks,
    operand_marks,
    option_names,
    rewording,
    spelling_mark,
    variable_marks,
)
from wellworn.learn.outputs import Error, keywords
from wellworn.learn.shell import Command
from wellworn.learn.steps import Action
from wellworn.records import Fix
from wellworn.text.spans import clip

_MAX_REMEDIES = 3
_COMMAND_CHARS, _LONG_COMMAND_CHARS = 150, 100
_PREPARES = re.compile(
    r"\b(?:activate|bootstrap|build_ext|chmod|chown|clean|clone|codegen|config\w*|download|export"
    r"|fetch|gen\w*|init|install|kill\w*|pkill|login|migrate|mkdir|pull|rebuild|restart|setup"
    r"|source|start|sync|tidy|touch|up|update|upgrade|use|venv)\b|(?<!git )\badd\b|^\.$"
)
"""Commands that make the surroundings ready for another."""
_TAKES_A_COMMAND = frozenset({"exec", "run", "--", "-c", "--command"})
_REVERTS = ("git stash", "git restore", "git checkout", "git reset", "git revert")
_VERSION_CONTROL = ("git", "gh", "glab", "hg")
_BOOKKEEPING = re.compile(
    r"git (?:add|commit|fetch|push|tag)$|(?:gh|glab) (?:pr|mr|issue) (?!check)"
)
_EVADES = re.compile(
    r"-+D?(?:dry.?run|whatif|no.?verify|insecure|no-check-cert|\S*skip\S*(?:test|hook|verif))"
    r"\w*(?:=|$)|-Dmaven\.test\.skip|HUSKY=0|SKIP=|\S*(?:SSL_?VERIFY|REJECT_UNAUTHORIZED)=(?:0|false)",
    re.IGNORECASE,
)
_SOURCE_LINE = re.compile(r"--> \S+:\d+|\bon \S+ line \d+|\.\w+:\[\d+,\d+\]")
"""How Rust, Terraform and Maven point at the code, apart from the error's own line."""
_LONG_ID = re.compile(r"\b(?:[0-9a-f]{20,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\b")
_OVERWRITES = re.compile(r"-f$|--force|\+")
_COPES_WITH_OUTAGE = re.compile(r"retr[yi]|timeout|proxy|mirror|registry|index|offline", re.I)


@dataclass
class ShellSearch:
    """Follows the steps after one failed command, up to its retry."""

    failure: Action
    command: Command
    error: Error
    tried_in_vain: list[tuple[str, ...]]
    """Gains the marks of a fix that was tried and met the error again."""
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
            if _evasions(retry) - _evasions(self.command):
                continue
            self.between += action.commands[: action.commands.index(retry)]
            fix = self._fix(retry)
            if action.meets(self.error):  # That failure gets a search of its own.
                self.tried_in_vain += [fix.marks] if fix else []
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
        return bool(self.error.names & keywords(" ".join(supplied)))

    def _is_retry(self, other: Command) -> bool:
        failed = self.command
        if other.is_piped != failed.is_piped or other.effect != failed.effect:
            return False
        if failed.effect != "run":
            return other.name == failed.name and _overlap(failed.operands, other.operands) > 0.6
        if self._wraps(other):
            return True
        if failed.script or other.script:
            same_code = _overlap([failed.script], [other.script]) >= 0.4
            return same_code or (self._was_supplied and not _prepares(other))
        if _prepares(other) != _prepares(failed):
            return False
        if other.name == failed.name:
            # Installing something else is a remedy, and not yet the retry.
            is_same_work = _overlap(failed.operands, other.operands) >= 0.5
            added = option_names(other) - option_names(failed)
            return not _prepares(failed) or is_same_work or any(map(self._is_blamed, added))
        return self.error.is_about_setup and self._stands_in(other)

    def _wraps(self, other: Command) -> bool:
        """Whether it hands the command to another: `./dev x`, `docker compose exec web x y`."""
        failed = self.command
        words = failed.written[-len(failed.arguments) - 1 :]
        wrapper = other.written[len(other.variables) : -len(words)]
        if other.program == failed.program or not wrapper or other.written[-len(words) :] != words:
            return False
        is_script = "/" in wrapper[0] and len(wrapper) == 1
        # In `pip install pytest` and `git add run.sh`, the command is only an operand.
        takes_a_command = bool(_TAKES_A_COMMAND.intersection(wrapper[1:])) and len(words) > 1
        return is_script or takes_a_command

    def _stands_in(self, other: Command) -> bool:
        """Whether a command of another name does the same job, as `pnpm test` for `npm test`."""
        failed = self.command
        if "." in other.program and not other.arguments:
            return False  # A scratch script of the agent's own.
        if other.program == failed.program and "." in failed.program and failed.subcommands:
            return failed.subcommands[-1] in self._tokens  # The same script, asked for another job.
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
        if move := self._move_for(retry):
            marks = _remedy_marks(move) | (form_marks(retry) - form_marks(self.command))
            return Fix((_shown(move),), _shown(retry, self.command), marks=tuple(sorted(marks)))
        changes = self._changes(retry)
        if not changes and not self.edited and not any(c.effect != "read" for c in self._new):
            changes = self._only_change(retry)
        if self.error.is_outage and not any(map(_COPES_WITH_OUTAGE.search, changes)):
            changes = set()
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

    def _move_for(self, retry: Command) -> Command | None:
        """The `cd` into a folder that the failed command named, if nothing else was done."""
        done = [command for command in self._new if command.effect != "read"]
        if self.edited or [command.program for command in done] != ["cd"]:
            return None
        folder = "".join(done[0].operands).rstrip("/").rpartition("/")[2]
        shortened = (f"/{folder}/{word.removeprefix('./')}" for word in retry.written)
        paths = [f"/{word}" for word in self.command.written]
        return done[0] if any(path.endswith(end) for end in shortened for path in paths) else None

    @property
    def _new(self) -> list[Command]:
        """What ran in between, and was no part of the line that failed."""
        known = {command.text for command in self.failure.commands}
        return list({c.text: c for c in self.between if c.text not in known}.values())

    def _only_change(self, retry: Command) -> set[str]:
        """With nothing else done, one dropped option or one changed word must be the cure."""
        failed, name = self.command, retry.name
        if name != failed.name or failed.effect != "run" or failed.script or retry.script:
            return set()
        gone = [word for word in failed.arguments if word not in retry.arguments]
        come = [word for word in retry.arguments if word not in failed.arguments]
        if len(gone) == 1 and not come and gone[0] in option_names(failed):
            return set() if self.error.is_about_code else {f"{name} without {gone[0]}"}
        if len(come) == 1 and not failed.operands and self.error.is_about_setup:
            return operand_marks(retry)
        if len(gone) == len(come) == 1 and _is_quotable(come[0]):
            reworded = rewording(name, gone[0], come[0], self.error)
            return {reworded.mark} if reworded else set()
        return set()

    @property
    def _said(self) -> set[str]:
        return keywords(self.error.line)

    def _is_tied(self, command: Command) -> bool:
        """Whether the error names what the command acts on."""
        own = keywords(" ".join([*command.operands, *variable_marks(command)]))
        return bool(own & keywords(self.error.message)) or any(
            len(operand) > 3 and operand in self.error.line for operand in command.operands
        )

    @property
    def _edit_may_explain(self) -> bool:
        shown = f"{self.failure.output} {self.command.text}"
        names = (path.rpartition("/")[2] for path in self.edited)
        is_named = any(name and name in shown for name in names)
        blames_code = not self.error.is_about_setup or _SOURCE_LINE.search(self.failure.output)
        return is_named or bool(self.edited and blames_code)

    def _changes(self, retry: Command) -> set[str]:
        """How the retry differs, where that can be why it worked."""
        failed = self.command
        if bool(retry.script) != bool(failed.script):
            return set()
        blamed = self._blamed_changes(retry) if retry.name == failed.name else set()
        added = form_marks(retry) - form_marks(failed)
        kept = " ".join(retry.operands)
        lost = {word for word in failed.operands if not word.isdigit() and word not in kept}
        if retry.name == failed.name and any(word in self.error.line for word in lost):
            return blamed  # What it was run on was the trouble, and other changes are by the way.
        if failed.effect == "read":  # Only a client's query, such as `kubectl logs`, has a set-up.
            is_same_query = bool(failed.subcommands) and not lost
            return blamed or (added if is_same_query and self.error.is_about_setup else set())
        if self._edit_may_explain:
            said = (mark for mark in added if keywords(mark.removeprefix(retry.name)) & self._said)
            return blamed.union(said)
        is_same_work = (failed.script, failed.name) == (retry.script, retry.name) and not lost
        is_same_work |= self._wraps(retry)
        if not (is_same_work or self.error.is_about_setup):
            return blamed
        spellings = {spelling_mark(retry)} - {spelling_mark(failed)}
        is_respelled = is_same_work or failed.program in self.error.line
        return (blamed | added) or (spellings if is_respelled else set())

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
        dropped = option_names(failed) - option_names(retry)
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
        if self.command.effect == "read" and not self.error.is_about_access:
            return []
        new = [command for command in self._new if not command.script]
        acting = [c for c in new if c.effect in ("run", "setup") and c.check in (None, "build")]
        acting = [c for c in acting if not (_evasions(c) or self._is_bookkeeping(c))]
        if self.error.is_transient:  # It may have passed by itself, whatever ran meanwhile.
            acting = list(filter(_prepares, acting))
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

    def _is_bookkeeping(self, command: Command) -> bool:
        """A commit or a fetch leaves the files as they are, and cures only version control."""
        is_concerned = self.command.program in _VERSION_CONTROL or "git" in self._said
        return not is_concerned and _BOOKKEEPING.match(command.name) is not None

    def _script_lines(self, retry: Command) -> tuple[str, ...]:
        """The new calls of an inline script, if the error's own words are in their names."""
        if not self.error.is_about_setup or self.edited:
            return ()
        old = self.command.script
        calls = re.finditer(r"^\s*([\w.]+)\((.*)", retry.script, re.MULTILINE)
        new = (m for m in calls if m[1] not in old and keywords(m[1]) & self._said)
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


def _evasions(command: Command) -> set[str]:
    """The words that only fake success or turn a safeguard off. They never count as a fix."""
    found = set(filter(_EVADES.match, (*command.variables, *command.arguments)))
    if command.name == "git push":
        found.update(filter(_OVERWRITES.match, command.options))
    return found


def turns_safeguard_off(text: str) -> bool:
    return any(_EVADES.match(word) or word == "--force" for word in re.findall(r"[\w.=-]*\w", text))


def _prepares(command: Command) -> bool:
    return _PREPARES.search(command.name) is not None or "build_ext" in command.operands


def _corrects(new: str, old: str) -> bool:
    """The same file in another folder, or a name that is nearly the same."""
    if "/" in old + new:
        return old.rpartition("/")[2] == new.rpartition("/")[2] != ""
    return "." not in old and SequenceMatcher(None, old, new).ratio() >= 0.6


def _remedy_marks(command: Command) -> set[str]:
    if command.variables and command.effect == "setup":
        return variable_marks(command)
    return {command.name, *operand_marks(command)}


def _overlap(first: Iterable[str], second: Iterable[str]) -> float:
    """The share of the first's words that the second has too."""
    own, other = (set(re.findall(r"[^\W_]+", " ".join(texts))) for texts in (first, second))
    return len(own & other) / len(own) if own else float(not other)


def _is_quotable(word: str) -> bool:
    return "\n" not in word and len(word) <= _COMMAND_CHARS


def _shown(command: Command, failed: Command | None = None) -> str:
    """As it was run. In a long one, the operands that were not changed give way to `…`."""
    words = [_LONG_ID.sub("<id>", word) for word in command.written]
    if command.program == "kill":  # Next time, that number is another process.
        words = ["<pid>" if word.isdigit() else word for word in words]
    words = [word if _is_quotable(word) else "'…'" for word in words]
    if failed and len(" ".join(words)) > _LONG_COMMAND_CHARS:
        same = {w for w in failed.written if len(w) > 2} - {*command.options, *command.subcommands}
        start = len(words) - len(command.arguments)
        words[start:] = ["…" if word in same else word for word in words[start:]]
    return clip(re.sub("…(?: …)+", "…", " ".join(words)), _COMMAND_CHARS)
