"""Finds a value that stands alone, where a command or a sentence said that a credential follows."""

import re
from collections.abc import Iterator

from wellworn.text.secrets.nearby import is_password, line_before
from wellworn.text.secrets.words import (
    Span,
    Strength,
    describes,
    is_generated,
    is_jumble,
    is_passphrase,
    is_stand_in,
    strength,
)

_LONE_LINE = re.compile(r"""\n[ ]{0,8}+(?P<value>[^\s"'`\\]{8,4096}+)(?=\r?\n|\Z)""")
# In an output, it may also be quoted, follow a line number, or fill a field of a tool's result.
_LONE = re.compile(
    r"""(?:^[ \t]{0,8}+(?:\d{1,7}[\t→]|\d{1,7}\| )?["']?|(?:stdout|output)["']: ?["'])"""
    r"""(?P<value>[^\s"'`\\]{6,4096}+)(?=["']?[ \r]{0,8}+$|(?:\\n)?["'][,}])""",
    re.MULTILINE,
)
_PROMPTS = ("$ ", "# ", "% ", "> ", "+ ", "==> ")
_COMMAND_CHARS = 1_000
_NAME = re.compile(r"[A-Za-z][\w.-]{0,63}+")
_WORKING_DIRECTORY = ("pwd", "PWD", "OLDPWD")
# These print something about a credential: its hash, its id, its public half or its file's name.
_ABOUT = re.compile(
    r"(?<![a-z])(?:sha\d*|md5|cksum|hash|(?:hex)?digest|dgst|fingerprint|pub(?:lic|key|out)?)"
    r"(?:sum)?(?![a-z])|(?:--query |\.)id\b|(?:\A|[;&] ?)(?:ls|find) [^;&|\n]{0,200}\Z",
    re.IGNORECASE,
)
_GIT = re.compile(r"\bgit\b(?! credential)|commit|[oO]id\b|\bHEAD\b")
_COMMIT = re.compile(r"[\da-f]{40}")
_HASH = re.compile(r"[\da-f]{7,12}|[\da-f]{40}|[\da-f]{64}")
_ID = re.compile(r"[\da-f]{4}-[\da-f]{2,12}\b|\d-\d\d-\d|\A[\da-f]{40}\Z", re.IGNORECASE)
_PATH_OR_SETTING = re.compile(r"\A/[A-Za-z][a-z]{2}|(?<![A-Za-z\d+])[a-z]{3,}[/.=:]|\.[a-z]{1,4}\Z")
# A command whose whole output is one variable or one file.
_SHOWS = re.compile(
    r"""(?:\A|\s)(?:(?:echo|printf \S{1,8}) (?:-n )?"?\$\{?(?:env:)?|printenv |cat ["']?)"""
    r"""(?P<name>[\w.~/-]{1,200}+)\}?["']?(?=\s*+(?:\Z|\n|2>))"""
)
_INTRODUCES = re.compile(r"(?i)(?:\b(?:is|below)|:)\Z")


def in_text(text: str) -> Iterator[Span]:
    """Below a prompt such as `$ cat master.key`, or a sentence such as "Use this password:"."""
    for lone in _LONE_LINE.finditer(text):
        gap = text[max(0, lone.start() - 8) : lone.start()]
        above = line_before(text, lone.start() - len(gap) + len(gap.rstrip()), 160)
        if above.startswith(_PROMPTS):
            level = _asked_for(above)
        elif above.count(" ") >= 2 and _INTRODUCES.search(above):
            level = Strength.NONE if _COMMIT.fullmatch(lone["value"]) else _spoken_of(above)
        else:
            continue
        if _is_answer(lone["value"], level, above):
            yield lone.span("value")


def in_output(output: str, command: str) -> Iterator[Span]:
    """In what `command` printed."""
    command = command[:_COMMAND_CHARS]
    if shown := _SHOWS.search(command):
        value = output.strip()
        is_one_value = is_passphrase(value) or re.fullmatch(r"\S{4,4096}", value)
        is_secret = _asked_for(shown["name"].rpartition("/")[2]) == Strength.STRONG
        if is_secret and is_one_value and not is_stand_in(value) and value not in command:
            yield output.index(value), output.index(value) + len(value)
    level = None
    for lone in _LONE.finditer(output):
        level = _asked_for(command) if level is None else level
        if not level:
            return
        if _is_answer(lone["value"], level, command):
            yield lone.span("value")


def _asked_for(command: str) -> Strength:
    names = (n.removesuffix(".txt") for n in _NAME.findall(command) if n not in _WORKING_DIRECTORY)
    level = max(map(strength, names), default=Strength.NONE)
    return Strength.NONE if level and _ABOUT.search(command) else level


def _spoken_of(sentence: str) -> Strength:
    return Strength.NONE if any(map(describes, _NAME.findall(sentence))) else _asked_for(sentence)


def _is_answer(value: str, level: Strength, question: str) -> bool:
    """Whether it could be the credential that a command or a sentence names this surely."""
    if not level or is_stand_in(value) or value in question:
        return False
    if _HASH.fullmatch(value) and (_GIT.search(question) or len(value) <= 12):  # Or a short id.
        return False
    if level == Strength.WEAK and _ID.search(value):  # As `cat session` prints.
        return False
    if is_password(value):
        return True
    if _PATH_OR_SETTING.search(value):
        return False
    return is_generated(value) or (level == Strength.STRONG and is_jumble(value))
