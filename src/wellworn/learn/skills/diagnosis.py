"""What one episode's own steps show: why it failed."""

from collections import Counter
from collections.abc import Collection

from wellworn.learn.skills.traces import COMMAND, Call, Trace
from wellworn.learn.skills.wording import (
    ANY_VALUE,
    HIDDEN,
    excerpt,
    replace_spans,
    tokens,
)

_ERROR_CHARS = 140
_CALL_CHARS = 100
_LOOP = 3


def diagnose(trace: Trace) -> str | None:
    """The error that it never got past, else the step that it was stuck on, else where it ended."""
    if trace.episode.result != "failure" or not trace.calls:
        return None
    for index, call in reversed(list(enumerate(trace.calls))):
        if call.failed and _retry(trace, index) is None:
            error = error_of(call)
            return f"`{written(call)}` failed" + (f": {error}" if error else ".")
    step, count = Counter(map(written, trace.calls)).most_common(1)[0]
    if count >= _LOOP:
        return f"It repeated `{step}` {count} times without finishing."
    return f"No step gave an error. It ended with `{written(trace.calls[-1])}`."


def _retry(trace: Trace, index: int) -> int | None:
    """Where the operation that failed at `index` later worked."""
    wanted = trace.operation(trace.calls[index])
    later = enumerate(trace.calls[index + 1 :], index + 1)
    return next((i for i, c in later if not c.failed and trace.operation(c) == wanted), None)


def error_of(call: Call) -> str:
    """A traceback ends with its error, and other messages open with it."""
    lines = HIDDEN.sub("", call.observation).strip().splitlines() or [""]
    is_traceback = lines[0].startswith("Traceback")
    return excerpt(lines[-1] if is_traceback else " ".join(lines), _ERROR_CHARS)


def name_of(trace: Trace, call: Call) -> str:
    return trace.operation(call).removeprefix(f"{call.tool} ")


def written(call: Call) -> str:
    if call.tool is None:
        return excerpt(call.fields[COMMAND], _CALL_CHARS)
    arguments = ", ".join(f"{name}={value}" for name, value in call.fields.items())
    return excerpt(f"{call.tool}({arguments})", _CALL_CHARS)


def masked(text: str, particulars: Collection[str]) -> str:
    words = tokens(text)
    inner = [
        part._replace(start=word.start + part.start, stop=word.start + part.stop)
        for word in words
        if word.quoted
        for part in tokens(word.text)
    ]
    return replace_spans(text, {w: ANY_VALUE for w in words + inner if w.key in particulars})
