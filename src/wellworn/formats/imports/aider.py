"""Aider's `.aider.chat.history.md`.

The user's lines start with `#### `, Aider's own with `> `, and the rest is the model's. Aider
records that a command ran and whether a test failed, but prints only a linter's output here.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from wellworn.formats.imports.items import Item, Row, Skipped, Timestamps, fingerprint
from wellworn.formats.imports.sources import Source
from wellworn.formats.imports.transcript import NOTICE, REPEAT, Place, Transcript

_START = re.compile(r"# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)")
_TYPED = re.compile(r"####(?: |$)")
_FIRST_NOTICE = re.compile(r"> (?:Tokens: |Applied edit|\^C|Commit \w{7} |The LLM did not)")
_COMMAND = re.compile(r"(?:/([a-z-]+)(?:\s+|$)|(!))(.*)", re.DOTALL)
_MODES = ("ask", "code", "architect", "context")
_TEST_COMMAND = re.compile(r"--test-cmd[ =](.+?)(?= --[a-z]|$)")
_OUTPUT_ADDED = re.compile(r"Added \d+ lines? of output to the chat")
_LINT_ENDS = re.compile(
    r"## (?:Running: |See relevant line)|(?:Attempt to f|F)ix lint errors|Commit "
)
# A fenced block under a file's name, or one with an edit's marks in it.
_FENCED = re.compile(
    r"(?ms)^(?P<path>[\w./\\-]*[\w-]\.\w+\n)?(?P<fence>`{3,4})\w*\n.*?^(?P=fence)$"
)
_EDIT_MARK = re.compile(r"(?m)^(?:<{5,9} SEARCH|@@ )")


def recognises(head: str) -> bool:
    return bool(_START.match(head.lstrip()))


def read(source: Source) -> Iterator[Item]:
    # Aider ends its own lines and the user's with two spaces, unless an editor has trimmed them.
    is_trimmed = "  \n" not in source.head()
    with source.text() as lines:
        rows = (
            Row(f"{source.name}:{part.line}", {"voice": part.voice, "text": "\n".join(part.lines)})
            for part in _parts(lines, is_trimmed)
        )
        yield from _History(Timestamps()).items(rows)


@dataclass
class _Part:
    voice: str
    """start, user, aider or model."""
    line: int
    lines: list[str]


def _parts(lines: Iterable[str], is_trimmed: bool) -> Iterator[_Part]:
    """A model also writes `#### ` and `> `, so after its words they need more to count."""
    part, blanks = _Part("aider", 1, []), 0
    for number, written in enumerate(lines, start=1):
        line = written.rstrip()
        if not line:
            blanks += 1
            continue
        is_marked = written.rstrip("\n").endswith("  ")
        follows_no_reply = part.voice == "start" or (part.voice != "model" and not blanks)
        if start := _START.fullmatch(line):
            voice, line = "start", start[1]
        elif _TYPED.match(line) and (
            (is_marked or is_trimmed) and (part.voice != "model" or blanks > 1)
        ):
            voice, line = "user", line[5:]
        elif line.partition(" ")[0] == ">" and (
            _FIRST_NOTICE.match(line) or (is_marked and blanks) or follows_no_reply
        ):
            voice, line = "aider", line[2:]
        else:
            voice = "aider" if part.voice == "aider" and not blanks else "model"
        if voice != part.voice or voice == "start" or (voice == "user" and blanks):
            yield part
            part = _Part(voice, number, [])
        elif voice == "model":
            part.lines += [""] * blanks
        part.lines.append(line)
        blanks = 0
    yield part


class _History(Transcript):
    agent = "aider"

    def __init__(self, times: Timestamps) -> None:
        super().__init__(times)
        self._started: str | None = None
        self._test_command = self._mode_prompt = ""
        self._calls, self._is_testing = 0, False

    def read_row(self, row: Row) -> Iterator[Item]:
        voice, text = row.fields["voice"], row.fields["text"]
        was_testing, self._is_testing = self._is_testing, False
        if voice == "start":
            yield from self.end_turn()
            self._started, self._test_command = text, ""
            self.state.session, self.state.turn = f"aider-{text.replace(' ', 'T')}", None
            self.state.prompts = 0
            return
        place = self.place(row, self._started, {})
        if voice == "aider":
            if was_testing and ("^C" in text or _OUTPUT_ADDED.search(text)):
                self.result(self._calls, "", failed=None if "^C" in text else True)
            yield from self._notices(text.split("\n"), place)
        elif voice == "user":
            yield from self._typed(text.strip(), place)
        elif words := _FENCED.sub(_unless_an_edit, text).strip():
            yield from self.answer(re.sub(r"\n{3,}", "\n\n", words), place)

    def _typed(self, text: str, place: Place) -> Iterator[Item]:
        echoed, self._mode_prompt = self._mode_prompt, ""
        command = _COMMAND.fullmatch(text)
        name, rest = (command[1] or "run", command[3].strip()) if command else ("", text)
        id_ = f"{self.state.session}:{self.state.prompts}:{fingerprint(text)}"
        if text == echoed:  # `/ask why` is followed by `why`.
            yield Skipped(place.origin, REPEAT)
        elif name in ("run", "git", "test"):
            line = f"git {rest}" if name == "git" else rest or self._test_command
            if self.state.turn is None:
                self.command(text, place, id_)
            if line:
                yield from self._ran(line, place)
            if line and name == "test":  # Unless Aider goes on to say otherwise.
                self._is_testing = True
                self.result(self._calls, "", failed=False)
        elif (name and name not in _MODES) or rest in ("", "<blank>"):
            yield Skipped(place.origin, NOTICE)
        else:
            self._mode_prompt = rest if name else ""
            self.state.prompts += 1
            yield from self.prompt(rest, place, id_)

    def _notices(self, lines: list[str], place: Place) -> Iterator[Item]:
        for number, line in enumerate(lines):
            if given := _TEST_COMMAND.search(line):
                self._test_command = given[1].strip("'\"")
            elif line.startswith("Applied edit to "):
                path = line.removeprefix("Applied edit to ")
                yield from self._call("edit", {"file_path": path}, place)
                self.result(self._calls, line, failed=False)
            elif line.startswith("Running "):
                yield from self._ran(line.removeprefix("Running "), place)
            elif line.startswith("## Running: "):  # A linter, which is shown only if it failed.
                yield from self._ran(line.removeprefix("## Running: "), place)
                output = takewhile(lambda each: not _LINT_ENDS.match(each), lines[number + 1 :])
                self.result(self._calls, "\n".join(output).strip(), failed=True)
            elif line.startswith("Attempt to fix test errors?") and self._test_command:
                yield from self._ran(self._test_command, place)
                self.result(self._calls, "", failed=True)

    def _ran(self, line: str, place: Place) -> Iterator[Item]:
        return self._call("shell", {"command": line}, place)

    def _call(self, name: str, arguments: dict[str, str], place: Place) -> Iterator[Item]:
        self._calls += 1
        return self.call(self._calls, name, arguments, place)


def _unless_an_edit(block: re.Match[str]) -> str:
    return "" if block["path"] or _EDIT_MARK.search(block[0]) else block[0]
