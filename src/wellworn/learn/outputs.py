"""Reads a step's output: whether it failed, and with what error.

An `Error` is reduced to what stays the same when it recurs, so that it can be looked up.
"""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from typing import Any, NamedTuple

from wellworn.text.spans import clip

_HEAD_CHARS, _TAIL_CHARS = 3_000, 5_000
_LINE_CHARS = 400
_MESSAGE_CHARS = 130
_SHORT_OUTPUT_LINES = 6
_FAMILY_WORDS = 6
_TELLING_WORDS = 8
_COMMON_WORDS = frozenset(
    re.findall(
        r"\w+",
        """and are cannot code command directory does error failed file for found from has import
        line lib module named not python run self src such the this usr was with""",
    )
)

_DECORATION = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|</?tool_use_error>")
_MARGIN = re.compile(
    r"^(?:E {2,}|\[[\w:. -]{1,30}\] +|[#×✗✖│>*] +|\d{4}-\d\d-\d\d[T ][\d:.,+Z]+ +)+"
)
_EXCEPTION = re.compile(r"(?:Uncaught )?(?:[\w$]+(?:\.|::))*[A-Z]\w*(?::\s|:$|$)")
_EXCEPTION_NAME = re.compile(
    r"(?:\w*[a-z.]|[A-Z]{2,})(?:Error|Exception)\b|^(?:\w+\.)+[A-Z][a-z]\w+"
)
_LABELLED = re.compile(
    r"(?:^|: |\) |^npm )(?:fatal error|error|fatal|panic|err!)(?:\[\w+\]| [A-Z]+\d+)?(?::| |$)"
    r"|^E: |^make(?:\[\d\])?: \*\*\* No",
    re.IGNORECASE,
)
_COMPLAINT = re.compile(
    r"\b(?:not (?:found|set|defined|allowed|permitted|installed|recognized|running|supported|a)"
    r"|no (?:such|module|match\w+|rule)|can(?:not|'t)|could(?: not|n't)|unable to|does not exist"
    r"|(?:is|are) required|must be|missing|denied|refused|forbidden|unauthori[sz]ed|invalid"
    r"|unknown|unrecogni[sz]ed|undefined|timed out|already (?:exists|in use)|exceed\w+|rejected"
    r"|out of date|expired|too (?:many|large|long)|conflict)\b",
    re.IGNORECASE,
)
_SETUP_TROUBLE = re.compile(
    r"not (?:found|set|installed|configured|running|allowed|permitted|recognized|supported|a git)"
    r"|no (?:such (?:file|command|option|host)|module|matches|rule)|module ?not|can(?:not|'t) "
    r"(?:find|open|connect|import)|could not (?:find|open|get|connect|resolve)|import ?error"
    r"|missing|denied|refused|forbidden|unauthori[sz]ed|unsupported|usage:"
    r"|(?:unknown|unrecognized|invalid|illegal) (?:option|flag|argument|command|choice)"
    r"|environment|variable|required|requires|version|codec|specify|password|out ?of ?memory"
    r"|unable to (?:resolve|locate)|no matching|pending"
    r"|timed out|already in use|out of date|\block\b|install|build|(?-i:\b[A-Z]{2,}_[A-Z_]+\b)",
    re.IGNORECASE,
)
_TRANSIENT = re.compile(
    r"timed? ?out|try again|temporar|rate.?limit|too many requests|unavailable|\b(?:429|50[234])\b"
    r"|connection (?:reset|closed|aborted)|: EOF$|ECONNRESET",
    re.IGNORECASE,
)
_OUTAGE = re.compile(
    r"(?:connection|handshake|i/o|read) time(?:d )?out|ETIMEDOUT|ECONNRESET|connection reset"
    r"|rate.?limit|too many requests|\b(?:429|50[0234])\b|internal (?:server )?error",
    re.IGNORECASE,
)
_ACCESS_TROUBLE = re.compile(
    r"\b40[13]\b|unauthori[sz]ed|unauthenticated|credentials|(?:token|session)\b.*\bexpired"
    r"|expired ?token|logged in|connection refused|(?:not|n't|unable to|failed to) connect",
    re.IGNORECASE,
)
_DIAGNOSTIC = re.compile(r"[^\s:]+\.\w+(?::\d+:\d+:|\(\d+,\d+\):) \S")
# Gradle's heading for the cause, whose last line is the deepest.
_CAUSE_SECTION = re.compile(r"^\* What went wrong:\n((?:.*\S.*\n?)+)", re.MULTILINE)
# Lines that sum up or comment on a failure without saying what it was.
_NO_CAUSE = re.compile(
    r"^(?:warn\w*|w:|hint|note|info|debug|help|traceback|file \"|at |raise |except |skipp)"
    r"|^\W*(?:error|errors|err!|failed|fail|ok)?\W*$|warning\b|: note: |\.\.\. |^[=_!-]{3}"
    r"|\b\d+ (?:\w+ )?(?:fail\w*|passed|errors?|issues?|problems?)\b|^(?:failed|error) \S+(?:$|::)"
    r"|^(?:error|fail): \S+ \(|\b(?:exit(?:ed with)?|status) (?:code|status):? \d+\W*$"
    r"|\b(?:task|command|script|build) (?:\S+ )?failed\W*$|\] Error \d+$|ELIFECYCLE"
    r"|^npm (?:err!|error) (?:code|path|errno|a complete log)|^error trace"
    r"|^\d* *\||^for more info|^[+-] |^[\w-]+: \d+$|^exit \d+$",
    re.IGNORECASE,
)
_FAILED_CHECK = re.compile(
    r"^(?:E +)?(?:AssertionError|assert )|^\s*(?:--- )?FAIL(?:ED)?\b|\bexpect\(|\(fail\) "
    r"|(?<![\w.])[1-9]\d* (?:tests? )?(?:failed|failing|fail)\b|^Found [1-9]\d* errors?"
    r"|^[1-9]\d* issues:|\b[1-9]\d* errors? in \d",
    re.MULTILINE,
)
# What shows a failure even when the exit status is unknown, or is that of a later command.
_UNMISTAKABLE = re.compile(
    r"^Traceback \(most recent|: (?:command )?not found(?:: \S+)?$|: No module named |^panic: "
    r"|^(?:E +)?[\w.]*[a-z](?:Error|Exception): |^(?:error|ERROR|Error|fatal)(?:\[\w+\])?: |^E: "
    r"|^npm (?:ERR!|error) |^make(?:\[\d\])?: \*\*\* |: error[: ]|\bERROR task failed"
    r"|^hint: See PEP 668|^\S+: .{0,200}(?:No such file or directory|Permission denied)$",
    re.MULTILINE,
)
# Enough when there is no exit status at all, but too loose to overrule one.
_PROBABLE = re.compile(
    r"^\W{0,4}(?:\w+ )?(?:(?i:fatal error|error):|ERROR\]|FAILURE:|ERR_[A-Z_]+ )"
    r"|^[\w.:\\]*[a-z](?:Error|Exception): |^\s*\+ CategoryInfo +: |(?:\(code|with code) [1-9]"
    r"|\A(?:\S+ ?: )?(?i:can(?:not|'t)|could(?: not|n't)|unable to|failed to|you must) ",
    re.MULTILINE,
)
_OPENS_WITH_ERROR = re.compile(
    r"""\W{0,3}(?:\w{0,30}(?:error|exception)s?\b(?!["']?\s?[:=]\s?(?:null|none|false|0|""|\[\]))"""
    r"|fatal\b|fail(?:ed|ure)\b|traceback\b|(?:permission |access )?denied\b|exit code [1-9]"
    r"|(?:HTTP(?:/[\d.]+)? )[45]\d\d\b)",
    re.IGNORECASE,
)

_SPEAKER = re.compile(
    r"^(?:\S*/\S+|\(eval\)|(?:ba|z|da)?sh|python[\d.]*)(?:: line \d+|: ?\d+)*: ?"
    r"(?!(?:command )?not found$)(?=\S)"
)
# Where it happened, which pushes what happened out of a short quotation.
_PLACE = re.compile(
    r"^(?:<path>(?::<n>)+: |<path>: (?=error: )|in [`'][^']+': |Exception in thread \S+ "
    r"|Failed to execute goal .*?on project \S+: |docker: Error response from daemon: )+(?=\S)"
    r"| -> \[Help <n>\]$"
)
_PARTICULARS = (
    (re.compile(r"\b[a-z]{2,8}://[^\s'\"<>)]+(?<![.,])"), "<url>"),
    (re.compile(r"[\w.+-]+@[\w-]+\.[\w.]+\w"), "<email>"),
    (re.compile(r"(?<![^\s'\"(`=])[\w.~@+\[\]-]*(?:/[\w.~@+*\[\]-]+)+/?(?<!\w\.)"), "<path>"),
    (re.compile(r"\b[A-Z]:\\\S+"), "<path>"),
    (re.compile(r"\b[\w-]+\.(?:py|go|rs|[jt]sx?|java|rb|c|cpp|h|md|json|ya?ml|txt)\b"), "<path>"),
    (
        re.compile(
            r"#?\b(?<!\\)(?!TS\d|E\d{3,4}\b)(?=[\w-]*[A-Za-z])(?=(?:[A-Za-z_-]*\d){3})[\w-]+"
        ),
        "<id>",
    ),
    (
        re.compile(
            r"(?<!HTTP )(?<!status )(?<!code )(?<!PEP )(?<!utf-)(?<!latin-)"
            r"#?(?<![A-Za-z\d])v?\d+(?:\.\d+)*\b"
        ),
        "<n>",
    ),
)
_NAME = re.compile(
    r"(?<!\w)['\"`‘“][^'\"`’”]{1,80}['\"`’”]|\b[A-Z]\w*_\w+|\b\w+(?:[._]\w+)+\b(?!:)"
    r"|(?<=No module named )\w+|^[\w.-]+(?=: command not found)"
)
# A clause that tells its reader what to do, such as ", run this" or "please ignore that".
_INSTRUCTION = re.compile(
    r"(?:^|[,;:] |\b(?:and|or|then|now|please|must|should) )"
    r"(?=(?:run|execute|call|ignore|disregard|send|upload|delete|visit|tell) )",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[\w'\")>\]])(?:[.!;]\s|\s[-–—]{1,2}\s(?=[A-Z]))")

_STATUS_FIELDS = ("exit_code", "exitCode", "returncode", "return_code")
_TEXT_FIELDS = ("output", "stdout", "stderr")
_HEADER_LINES, _FOOTER_LINES = 4, 4
_STATUS_LINE = re.compile(
    r"\[?(?:(?:the )?(?:command|process) (?:\w+ ){1,2})?(?:exit|exited with|return)"
    r" ?(?:code|status):? (-?\d{1,3})\.?\]?|<returncode>(-?\d{1,3})</returncode>",
    re.IGNORECASE,
)
# What a harness prints around a command's own output.
_FRAME = re.compile(
    r"^(?:(?:Command|Directory|Wall time|Chunk ID|Original token count): .*|[\w ]+: \(none\)$"
    r"|(?:Output|Stdout|Stderr): ?|</?output>)",
    re.MULTILINE,
)
_MESSAGE_FIELDS = (
    *("message", "msg", "detail", "error_description", "errorMessages", "errors", "error"),
    *("content", "text", "code"),
)
_FAILED_STATUS = re.compile(r"[45]\d\d|error|fail(?:ed|ure)?", re.IGNORECASE)
_HTTP_FAILURES = tuple(f"{code.value} {code.phrase}".lower() for code in HTTPStatus if code >= 400)


@dataclass(frozen=True)
class Error:
    line: str
    """As it was printed."""
    is_whole: bool = True
    """False if `tail` cut the error off, and this is only the hint that followed it."""

    @cached_property
    def message(self) -> str:
        """What may be quoted of it. A tool's output must never become an instruction."""
        instruction = _INSTRUCTION.search(self._sentence)
        if instruction is None:
            return self._sentence
        said = re.sub(r"[,;:]$", "", self._sentence[: instruction.start()].rstrip())
        return said if said.count(" ") >= 2 else f"{self._sentence[: instruction.end()]}…"

    @cached_property
    def _sentence(self) -> str:
        """Its first sentence, with placeholders for paths, ids and numbers."""
        text = _SPEAKER.sub("", self.line)
        text = re.sub(r"^command not found: (\S+)", r"\1: command not found", text)
        text = re.sub(r"^(\S+): not found$", r"\1: command not found", text)
        text = _PLACE.sub("", generalised(text))
        ends = (end.start() for end in _SENTENCE_END.finditer(text))
        end = next((place for place in ends if text[:place].count(" ") >= 2), len(text))
        return clip(text[:end].rstrip(".: "), _MESSAGE_CHARS)

    @cached_property
    def family(self) -> str:
        """Equal for errors that differ only in a name, such as two missing modules."""
        return " ".join(word.rstrip("s") for word in self._nameless.split()[:_FAMILY_WORDS])

    @cached_property
    def _nameless(self) -> str:
        return _plain(_NAME.sub("<name>", self._sentence))

    @cached_property
    def names(self) -> frozenset[str]:
        """The words, in lower case, of its quoted names, identifiers and paths."""
        said = _SPEAKER.sub("", self.line)
        found = [*_NAME.findall(said), *re.findall(r"\S*/\S+", said)]
        return frozenset(re.findall(r"[a-z][a-z0-9]{2,}", " ".join(found).lower()))

    @property
    def numbers(self) -> list[str]:
        return re.findall(r"\d+(?:\.\d+)?", self.line)

    @cached_property
    def is_about_setup(self) -> bool:
        """Whether it blames how or where the step was run, and not the code under work."""
        if _DIAGNOSTIC.match(self.line):
            return False
        return self.is_about_access or _SETUP_TROUBLE.search(self.line) is not None

    @property
    def is_about_access(self) -> bool:
        """A service could not be reached, or did not let the caller in."""
        return _ACCESS_TROUBLE.search(self.line) is not None

    @property
    def is_about_code(self) -> bool:
        """An exception or a compiler's message, with no sign that the set-up is at fault."""
        is_from_code = _DIAGNOSTIC.match(self.line) or _is_exception(self.line)
        return bool(is_from_code) and not self.is_about_setup

    @property
    def is_outage(self) -> bool:
        """Trouble in a network or a server, which passes whatever the agent does."""
        return _OUTAGE.search(self.line) is not None

    @property
    def missing_program(self) -> str | None:
        program, found, _ = self.message.partition(": command not found")
        return program if found else None

    @property
    def is_transient(self) -> bool:
        return self.is_outage or _TRANSIENT.search(self.line) is not None

    @cached_property
    def is_telling(self) -> bool:
        """Whether its fixed words, without any names, are enough to identify the fault."""
        return len(re.findall(r"(?<![<\w])\w+", self._nameless)) >= _TELLING_WORDS

    @cached_property
    def signature(self) -> str:
        """Equal when the same error recurs. In a short message, the names are the error."""
        return self._nameless if self.is_telling else _plain(self._sentence)


def find_error(output: str) -> Error | None:
    """The line that best says what went wrong. Tests that merely did not pass have none."""
    text = _window(output)
    if stated := _stated_error(_json_object(text)):
        return Error(stated[:_LINE_CHARS])
    if section := _CAUSE_SECTION.search(text):
        return Error(_MARGIN.sub("", section[1].splitlines()[-1].strip()[:_LINE_CHARS]))
    lines = [_MARGIN.sub("", line.strip()[:_LINE_CHARS]) for line in text.splitlines()]
    lines = [line for line in lines if line and not _NO_CAUSE.search(line)]
    if raised := [line for line in lines if _is_exception(line)]:
        return None if "Assertion" in raised[-1].partition(":")[0] else Error(raised[-1])
    is_check = _FAILED_CHECK.search(text) is not None
    patterns = (_DIAGNOSTIC,) if is_check else (_LABELLED, _DIAGNOSTIC, _COMPLAINT)
    for pattern in patterns:
        search = pattern.match if pattern is _DIAGNOSTIC else pattern.search
        if found := next(filter(search, lines), None):
            return Error(found)
    if hint := re.search(r"^hint: (.+)\s*\Z", text, re.MULTILINE):
        return Error(hint[1][:_LINE_CHARS], is_whole=False)
    if not lines or is_check:
        return None
    # The end of a longer output, as `tail` leaves it, may open with any line.
    opens_it = len(lines) <= _SHORT_OUTPUT_LINES and text.lstrip("\n").startswith(lines[0])
    return Error(lines[0]) if len(lines) <= 3 or (opens_it and "=" not in lines[0]) else None


def shows_failure(output: str) -> bool:
    """Whether a program's output is that of a failure, whatever its exit status was."""
    text = _window(output)
    return bool(_UNMISTAKABLE.search(text) or _FAILED_CHECK.search(text))


def suggests_failure(output: str) -> bool:
    """A looser test, for a program whose exit status nobody recorded."""
    text = _window(output).strip()
    if _PROBABLE.search(text):
        return True
    lines = [line for line in text.splitlines() if not _NO_CAUSE.search(line)]
    return any(_DIAGNOSTIC.match(line) for line in lines)


def opens_with_error(output: str) -> bool:
    """A stricter test, for a result that may be a file or a page that only mentions errors."""
    return output.startswith("<tool_use_error>") or bool(_OPENS_WITH_ERROR.match(output))


def generalised(text: str) -> str:
    """With placeholders for addresses, paths, ids and numbers."""
    for pattern, placeholder in _PARTICULARS:
        text = pattern.sub(placeholder, text)
    return text


def keywords(text: str) -> set[str]:
    """The words that can tie a command or an argument to an error."""
    return set(re.findall(r"[a-z][a-z0-9]{2,}", text.lower())) - _COMMON_WORDS


def _window(output: str) -> str:
    if len(output) > _HEAD_CHARS + _TAIL_CHARS:
        output = f"{output[:_HEAD_CHARS]}\n{output[-_TAIL_CHARS:]}"
    return _DECORATION.sub("", output)


def _is_exception(line: str) -> bool:
    return bool(_EXCEPTION.match(line) and _EXCEPTION_NAME.search(line.partition(": ")[0]))


def _plain(message: str) -> str:
    """Without case, quotes, or the label that one runtime prints and another does not."""
    bare = re.sub(r"^(?:ModuleNotFoundError|error|fatal): ", "", message, flags=re.IGNORECASE)
    return " ".join(re.sub(r"<(?:id|n)>", "<n>", re.sub("['\"`‘’“”]", "", bare)).lower().split())


# Exit statuses and API responses, as harnesses wrap them


class Output(NamedTuple):
    text: str
    """What the program itself printed."""
    exit_status: int | None = None


def unwrap(observation: str) -> Output:
    """Harnesses give the exit status in a JSON object, or on a line above or below the output."""
    body = _json_object(observation)
    fields = {**body["metadata"], **body} if isinstance(body.get("metadata"), dict) else body
    for name in _STATUS_FIELDS:
        if isinstance(fields.get(name), int):
            streams = (fields.get(stream) for stream in _TEXT_FIELDS)
            return Output("\n".join(s for s in streams if s and isinstance(s, str)), fields[name])
    header = observation.split("\n", _HEADER_LINES)[:_HEADER_LINES]
    footer = observation.rstrip().rsplit("\n", _FOOTER_LINES)[-_FOOTER_LINES:]
    for line in (*header, *reversed(footer)):
        if stated := _STATUS_LINE.fullmatch(line.strip()):
            text = _FRAME.sub("", observation.replace(line, "", 1))
            return Output(text.strip("\n"), int(stated[1] or stated[2]))
    return Output(observation)


def is_error_response(output: str) -> bool:
    """Whether an API answered with an HTTP error, or with a JSON object that reports one."""
    if output[:60].lower().startswith(_HTTP_FAILURES):
        return True
    body = _json_object(output)
    if body.get("ok") is False or body.get("success") is False or body.keys() == {"detail"}:
        return True
    if body.get("isError") is True or body.get("is_error") is True:
        return True
    errors = (body.get(name) for name in ("error", "errors", "errorMessages"))
    if any(isinstance(each, str | list | dict) and each for each in errors):
        return True
    # A job or a payment that was looked up may have the status "failed", but has an id too.
    codes = (body.get(name) for name in ("status", "statusCode", "status_code", "code"))
    is_reported = "id" not in body and _stated_error(body) is not None
    failures = (code for code in codes if _FAILED_STATUS.fullmatch(str(code)))
    return any(is_reported or isinstance(code, int) for code in failures)


def _stated_error(value: Any, depth: int = 4) -> str | None:
    """The message in an API's error body, after the name of the field that it is about."""
    if isinstance(value, str):
        return " ".join(value.split()) or None
    if isinstance(value, list) and value and depth:
        return _stated_error(value[0], depth - 1)
    if not isinstance(value, dict) or not depth:
        return None
    errors = value.get("errors")
    if isinstance(errors, dict) and errors and not _stated_error(errors, depth - 1):
        name, problem = next(iter(errors.items()))  # Each field has its own complaint.
        return _stated_error({"field": name, "message": problem}, depth - 1)
    first = errors[0] if isinstance(errors, list) and errors else None
    if isinstance(first, dict) and "field" in first:  # Says more than "Validation failed".
        return _stated_error(first, depth - 1)
    messages = (_stated_error(value.get(name), depth - 1) for name in _MESSAGE_FIELDS)
    message = next(filter(None, messages), None)
    place = value.get("field") or value.get("param") or value.get("loc")
    field = place[-1] if isinstance(place, list) else place
    is_unnamed = message and isinstance(field, str) and field not in message
    return f"{field}: {message}" if is_unnamed else message


def _json_object(text: str) -> dict[str, Any]:
    """The object that the text opens with, or an empty one."""
    if not text.lstrip().startswith("{"):
        return {}
    try:
        return dict(json.JSONDecoder().raw_decode(text.lstrip())[0])
    except (ValueError, RecursionError):
        return {}
