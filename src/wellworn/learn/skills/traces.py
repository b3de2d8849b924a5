"""A `Trace` is an episode read for skills: text commands and tool calls in one form."""

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from wellworn.learn.steps import COMMAND_ARGUMENTS, Action
from wellworn.records import Episode, Shape, Step
from wellworn.text.spans import clip
from wellworn.text.terms import terms

SLOT = re.compile(r"<([^\W\d]\w{0,39})>")
ANY_VALUE = "<value>"
"""The slot for a value that has no name of its own."""
HIDDEN = re.compile(r"~([eitvw])\d{14}")
"""In a shared trace, what stands for a value or for a word that is somebody's own."""
_VERSION = re.compile(r"\bv(?=\d+\.\d)")
"""The `v` of `v1.5.0`, which is no part of the value."""

_HIDDEN_SHAPES: dict[str, Shape] = {"e": "email", "i": "id", "t": "text"}
_UNSPACED = "\u0e00-\u0eff\u3041-\u30ff\u3400-\u9fff"
_BREAKS = rf"\s\"“”`=,;!?()\[\]{{}}，。；：！？、（）{_UNSPACED}"
# Compiled on first use: a recall that meets no skill should not pay for these ranges.
_TOKEN = (
    r"""["“]([^"“”\n]{1,300})["”]|(?<!\w)'([^'\n]{1,300})'(?!\w)"""
    rf"|([{_UNSPACED}]|[^{_BREAKS}]+)"
)
_ATOM = rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+"
_CODE = re.compile(r"\d|\w[@/\\._:]\w|^[/~]")
_SERIAL = re.compile(r"\d{3}|\w@\w")
_PLEASANTRIES = frozenset(
    terms("please pls kindly hi hello hey thanks help need want like assist hope now")
)

# Learning reads this much of an episode, so that a huge one costs no more than a long one.
MAX_TASK_CHARS = 600
MAX_FIELD_CHARS = 400
_MAX_OBSERVATION_CHARS = 4000
_MAX_CALLS = 200

COMMAND = ""
"""The field that holds a text command."""
_LONGEST_VALUE = 60
_ROUTINE_STEPS, _ROUTINE_COMMANDS = 100, 24
_SHELL_SYNTAX = re.compile(r"&&|\||\s--?[a-z]|^(?:cat|cd|git|grep|ls|pwd)\b")
"""What tells a shell line from a step in words, such as "find the order"."""
_SHELL_TOOLS = ("bash", "shell", "shell_command", "exec_command", "run_shell_command")
"""Coding agents share a project's skills, and each has its own name for the shell."""
_LEADING_CD = re.compile(r"^\s*cd\s+\S+\s*(?:&&|;)\s*")

# The words of tasks and commands, and which of them look like values


class Token(NamedTuple):
    text: str
    start: int
    stop: int
    quoted: bool = False

    @property
    def key(self) -> str:
        return self.text.lower()


def tokens(text: str) -> list[Token]:
    """Words, codes and quoted strings, without the punctuation around them."""
    found = []
    for match in re.finditer(_TOKEN, text):
        group = match.lastindex or 0
        word, start = match[group], match.start(group)
        if group < 3:
            found.append(Token(word, start, start + len(word), quoted=True))
            continue
        bare = word.lstrip("#$€£'")
        start += len(word) - len(bare)
        if bare := bare.rstrip(".:'").removesuffix("'s").removesuffix("’s"):
            found.append(Token(bare, start, start + len(bare)))
    return found


def atoms(text: str) -> list[str]:
    """The runs of letters and digits, in lower case."""
    return re.findall(_ATOM, text.lower())


def is_code(word: str) -> bool:
    """Whether it looks like a number, an id, a path or an address."""
    return _CODE.search(word) is not None


def is_serial(word: str) -> bool:
    """Whether it looks like the id of one particular thing, such as an order or a person."""
    return _SERIAL.search(word) is not None


def shape_of(value: str) -> Shape:
    if hidden := HIDDEN.fullmatch(value):
        return _HIDDEN_SHAPES.get(hidden[1], "word")
    if len(tokens(value)) != 1 or " " in value:
        return "text"
    if "@" in value[1:]:
        return "email"
    return "id" if is_code(value) else "word"


@lru_cache(maxsize=1 << 14)
def is_filler_word(word: str) -> bool:
    return not any(term not in _PLEASANTRIES for term in terms(word))


def cue_terms(text: str) -> list[str]:
    """The terms that say what kind of task this is: no slots, codes or courtesies."""
    found = (term for term in terms(SLOT.sub(" ", text)) if term not in _PLEASANTRIES)
    return list(dict.fromkeys(term for term in found if not is_code(term)))


def find_value(value: str, text: str) -> Token | None:
    """The first place where `text` has `value`, in any case, other than inside a longer word."""
    needle, haystack = value.lower(), text.lower()
    if not needle or len(haystack) != len(text):
        needle, haystack = value, text
    start = haystack.find(needle) if needle else -1
    while start >= 0:
        stop = start + len(needle)
        is_version = start > 0 and _VERSION.match(haystack, start - 1) is not None
        if (is_version or not _joined(haystack, start)) and not _joined(haystack, stop):
            return Token(text[start:stop], start, stop)
        start = haystack.find(needle, start + 1)
    return None


def _joined(text: str, position: int) -> bool:
    """Whether one word continues across `position`."""
    pair = text[max(position - 1, 0) : position + 1]
    return len(pair) == 2 and pair.isalnum() and (pair.isascii() or len(atoms(pair)) == 1)


def replace_spans(text: str, replacements: dict[Token, str]) -> str:
    """Of two spans that overlap, the one that starts first, or else the longer, is replaced."""
    pieces, position = [], 0
    for span in sorted(replacements, key=lambda span: (span.start, -span.stop)):
        if span.start >= position:
            pieces += [text[position : span.start], replacements[span]]
            position = span.stop
    return "".join(pieces) + text[position:]


def excerpt(text: str, length: int) -> str:
    """The beginning of a text, on one line of at most `length` characters."""
    return clip(" ".join(text[: 4 * length].split()), length)


_ASSENT = frozenset(
    cue_terms(
        "yes yeah yep no ok okay sure good great fine go ahead continue proceed carry keep going "
        "try again next lets let's sounds looks right task"
    )
)

# Traces


@dataclass(frozen=True, eq=False)
class TracedCall:
    """One step."""

    tool: str | None
    fields: dict[str, str]
    """A tool's arguments as text, or a text command under `COMMAND`."""
    command: str | None
    """The field that holds a command, if one does."""
    head: str
    """What it does: the tool's name, the command's first word, or both."""
    words: tuple[str, ...]
    """The command's other words, or the tool's short arguments, in lower case."""
    observation: str
    failed: bool
    action: Action
    clue: str | None = None
    """What its error named and another operation then used, as a failing test names a file."""

    @property
    def counts(self) -> bool:
        """Whether it did something for the task."""
        return not self.only_looks and (not self.failed or self.clue is not None)

    @cached_property
    def is_on_machine(self) -> bool:
        """Whether it is a shell line or a tool for files, as opposed to an API's call."""
        is_search = "pattern" in self.fields and self.action.effect == "read"
        return _is_shell(self.action) or self.action.is_file_tool or is_search

    @cached_property
    def only_looks(self) -> bool:
        """Reading files and changing folder are no part of a procedure. An API's look-up is."""
        if not self.is_on_machine:
            return False
        programs = {command.program for command in self.action.commands}
        return self.action.effect == "read" or programs == {"cd"}

    @property
    def writes(self) -> bool:
        """Whether it may change something."""
        return self.action.effect in ("run", "edit")

    @property
    def plain_words(self) -> list[str]:
        """The words of a command that could be part of its name, as `commit` is in `git commit`."""
        if self.command is None:
            return []
        return [word for word in self.words if _is_plain(word)]


@dataclass(frozen=True, eq=False)
class Trace:
    episode: Episode
    witness: str
    """Who vouches for it: the episode itself, or the scope that shared it."""
    seq: int = 0

    @property
    def id(self) -> str:
        return self.episode.id

    @property
    def succeeded(self) -> bool:
        return self.episode.result == "success"

    @property
    def is_shared(self) -> bool:
        return self.witness != self.id

    @cached_property
    def task(self) -> str:
        return " ".join(self.episode.text[:MAX_TASK_CHARS].split())

    @cached_property
    def task_tokens(self) -> list[Token]:
        return tokens(self.task)

    @cached_property
    def could_be_routine(self) -> bool:
        """Not open-ended work, nor a reply such as "yes, please do", which names no task."""
        if len(self.episode.steps) > _ROUTINE_STEPS:
            return False
        if not self.episode.capability and _ASSENT.issuperset(cue_terms(self.task)):
            return False
        return sum(call.is_on_machine and call.counts for call in self.calls) <= _ROUTINE_COMMANDS

    @cached_property
    def calls(self) -> list[TracedCall]:
        steps = self.episode.steps
        if len(steps) > _MAX_CALLS:
            steps = steps[: _MAX_CALLS // 2] + steps[-_MAX_CALLS // 2 :]
        is_captured = "source" in self.episode.metadata
        read = (_read_step(step, self.numbers, is_captured=is_captured) for step in steps)
        calls = [call for call in read if call.head]
        return [
            replace(call, clue=self._clue(call, calls[index + 1 :])) if call.failed else call
            for index, call in enumerate(calls)
        ]

    def _clue(self, failed: TracedCall, later: list[TracedCall]) -> str | None:
        if not any(call.fields == failed.fields and not call.failed for call in later):
            return None
        used = (word for call in later[:3] if call.head != failed.head for word in call.words)
        new = (
            w for w in used if is_code(w) and w not in failed.words and not find_value(w, self.task)
        )
        return next((word for word in new if find_value(word, failed.observation)), None)

    @cached_property
    def numbers(self) -> frozenset[str]:
        return frozenset(token.text for token in self.task_tokens if token.text.isdigit())

    @cached_property
    def values(self) -> list[Token]:
        """The task's words that its steps use as arguments. Its opening verb is never one."""
        words = {word for call in self.calls for word in call.words}
        used = {atom for word in words for atom in atoms(f"{word} {_VERSION.sub('', word)}")}
        content = [token for token in self.task_tokens if not is_filler_word(token.text)]
        if content and content[0].text.isalpha() and not self._is_argument(content[0].key):
            del content[0]
        return [token for token in content if used.issuperset(atoms(token.text))]

    @cached_property
    def frame(self) -> str:
        """The task without its values. Tasks that were made from one template share a frame."""
        marks = dict.fromkeys([*self.values, *self.particulars], "*")
        return re.sub(r"\*(?: ?\*)+", "*", replace_spans(self.task, marks).lower()).rstrip(".!?")

    @cached_property
    def particulars(self) -> list[Token]:
        """The task's codes, quotations and proper names, whether or not its steps use them."""
        return [token for token in self.task_tokens if _is_particular(token, self.task)]

    @cached_property
    def operations(self) -> frozenset[str]:
        """What it did, roughly: enough to compare traces before they are aligned."""
        return frozenset(self.operation(call) for call in self.calls if call.counts)

    @property
    def lesson(self) -> str | None:
        """The lesson that a skill must cover. A model's reading of a success is no new evidence."""
        is_reading = self.succeeded and "lesson" in (self.episode.by_model or ())
        return None if is_reading else self.episode.lesson

    @cached_property
    def vocabulary(self) -> set[str]:
        """Its words and their stems."""
        texts = [self.task, self.lesson or ""]
        for call in self.calls:
            texts += [call.head, *call.fields, *call.fields.values(), call.observation[:500]]
        text = " ".join(texts)
        return {*cue_terms(text), *(word.key for word in tokens(text))}

    @cached_property
    def identifiers(self) -> set[str]:
        """In lower case, the ids that it was given or used, and the names that it acted on."""
        given = [self.task, *(text for call in self.calls for text in call.fields.values())]
        ids = {word.key for text in given for word in tokens(text) if is_serial(word.text)}
        return ids | {word.key for word in self.particulars if word in self.values}

    def operation(self, call: TracedCall) -> str:
        """The call's head and, as in `git commit`, a word after it that the task did not give."""
        own = [word for word in call.words[:1] if word in call.plain_words]
        return " ".join([call.head, *(w for w in own if all(w != v.key for v in self.values))])

    def stated(self, value: str) -> Token | None:
        """Where the task gives `value`. It gives `server 2` if it speaks of a server."""
        return find_value(value, self.task) or find_value(noun_of(value), self.task)

    def _is_argument(self, word: str) -> bool:
        return any(word in call.words for call in self.calls if call.command is None)


def _is_particular(token: Token, text: str) -> bool:
    if token.quoted or is_code(token.text):
        return True
    opens_sentence = text[: token.start].rstrip()[-1:] in ("", ".", "!", "?")
    return token.text[0].isupper() and not opens_sentence and not is_filler_word(token.text)


def units(command: str, numbers: frozenset[str]) -> list[Token]:
    """A command's tokens, where `server 2` is one unless 2 is among the task's `numbers`."""
    found: list[Token] = []
    for token in tokens(command):
        is_index = token.text.isdigit() and len(token.text) <= 2 and token.text not in numbers
        if is_index and len(found) > 1 and _is_plain(found[-1].text):
            start = found.pop().start
            token = Token(command[start : token.stop], start, token.stop)
        found.append(token)
    return found


def noun_of(value: str) -> str:
    """`server` for `server 2`; any other value is itself."""
    noun, _, index = value.rpartition(" ")
    return noun if index.isdigit() and len(index) <= 2 and _is_plain(noun) else value


def _is_plain(word: str) -> bool:
    return word[:1].isalpha() and " " not in word and not is_code(word) and not is_filler_word(word)


def _read_step(step: Step, numbers: frozenset[str], *, is_captured: bool) -> TracedCall:
    action = Action(step)
    command: str | None
    if step.arguments is None:
        tool, fields, command = None, {COMMAND: _as_text(step.action)}, COMMAND
    elif is_captured and action.line and step.action.lower() in _SHELL_TOOLS:
        tool, fields, command = None, {COMMAND: _as_text(action.line)}, COMMAND
    else:
        tool = step.action[:MAX_FIELD_CHARS]
        fields = {name: _as_text(value) for name, value in action.arguments.items() if name}
        command = next((n for n in COMMAND_ARGUMENTS if n in fields and action.line), None)
    if command is not None and _is_shell(action):
        fields[command] = _as_text(_working_part(action))
    if command is None:
        head, words = "", tuple(v.lower() for v in fields.values() if 0 < len(v) <= _LONGEST_VALUE)
    else:
        head, words = split_command(fields[command], numbers)
    observation = action.output[:_MAX_OBSERVATION_CHARS]
    name = f"{tool or ''} {head}".strip()
    return TracedCall(tool, fields, command, name, words, observation, action.failed, action)


def _is_shell(action: Action) -> bool:
    if action.line is None:
        return False
    return action.step.arguments is not None or _SHELL_SYNTAX.search(action.line) is not None


def _working_part(action: Action) -> str:
    """`FOO=1 pytest -q` for `cd x && FOO=1 pytest -q | tail`."""
    line = action.line or ""
    work = [c for c in action.commands if c.effect != "read" and c.program != "cd"]
    needs_the_rest = any(c.is_piped or c.script or c.output_file for c in work)
    if not work or needs_the_rest or re.search(r"\|\||\b(?:do|then)\s|<\s", line):
        return _LEADING_CD.sub("", line)
    return " && ".join(command.text for command in work)


@lru_cache(maxsize=1 << 13)
def split_command(command: str, numbers: frozenset[str]) -> tuple[str, tuple[str, ...]]:
    """The first word, and the rest without fillers."""
    head, *rest = [unit.key for unit in units(command, numbers)] or [""]
    return head, tuple(word for word in rest if not is_filler_word(word))


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # One character over the limit, so that a field that was cut can be told from one that fits.
    return " ".join(text[: 2 * MAX_FIELD_CHARS].split())[: MAX_FIELD_CHARS + 1]
