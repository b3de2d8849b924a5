"""What each failure in a coding trace was, and what then fixed it, by fixed patterns.

This is the scorer's own reading. It shares nothing with the product's, so that the product
cannot score well merely by agreeing with itself.
"""

import re
from functools import lru_cache
from typing import NamedTuple

RETRY_WITHIN, LONGEST_FIX, SPAN = 10, 12, 30

LOOKS = {"cat", "ls", "grep", "rg", "sed", "head", "tail", "find", "nl", "wc", "awk", "diff", "tr"}
LOOKS |= {"sort", "uniq", "cut", "tee", "file", "stat", "tree", "which", "type", "pwd", "xargs"}
SYNTAX = {"cd", "echo", "printf", "true", "false", "sleep", "test", "[", "if", "then", "else"}
SYNTAX |= {"fi", "for", "do", "done"}
GIT_QUERIES = {"status", "diff", "log", "show", "grep", "blame", "ls-files", "rev-parse"}
VERBOSITY = {"-v", "-vv", "-q", "-x", "-s", "-xvs", "-y", "--quiet", "--verbose", "--no-header"}
VERBOSITY |= {"--tb", "short"}
RAISED = ("Error", "Exception", "Exit", "Configured", "NotReady", "NotExist", "NotFound")
COMPLAINTS = (
    *("fatal", "not found", "no such", "no module", "cannot", "can't", "could not", "couldn't"),
    *("denied", "unknown", "unrecognized", "invalid", "not allowed", "timed out", "no matches"),
    *("conflict", "undefined", "does not exist", "rejected", "needed;", "aborting"),
)
SUMMARIES = re.compile(
    "|".join(
        [
            r"^(=|___|note: |skipped|ran \d|error: test|error \S+$|error\W*$|test\w+ \()",
            r"^\W*(fail|pass|ok\b)|\d+ (failed|passed|errors?)\b|\.\.\. (ok|skipped)",
            r"exit(ed with)? (code|status)|task failed|elifecycle|dependency resolver|assert",
        ]
    ),
    re.IGNORECASE,
)
BEHIND_A_PIPE = re.compile(
    r"^(Traceback \(most|FAILED|FAIL\b|ERROR: |error: |fatal: |(E +)?(Import|ModuleNotFound)Error)"
    r"|: No module named|: command not found$|error TS\d|ERROR task failed",
    re.MULTILINE,
)
CHANGES_A_FILE = re.compile(
    r"\b(sed -i|perl -p?i|patch -|git (apply|stash|restore|checkout --))|\.write\("
    r"|\b(cat|echo|printf)\b[^\n|;&]*[^2&]>\s*[\w/.~\"]"
)


class Failure(NamedTuple):
    error: str | None
    recovered: bool
    fix: tuple[str, ...] | None


def words(text):
    return re.findall(r"-{0,2}\w[\w-]*", text.lower())


def _without_inline_text(command):
    command = re.sub(r"(?s)<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n.*?(\n\1\b|\Z)", r"\2", command)

    def flattened(quoted):
        is_long = len(quoted[0]) > 60 or "\n" in quoted[0]
        return "" if is_long else quoted[0].translate(str.maketrans("|;&", "   "))

    return re.sub(r"""'[^']*'|"[^"]*(?:"|\Z)""", flattened, command).replace("\\\n", " ")


def _only_looks(part):
    first, *rest = part.split()
    if first == "git":
        rest = rest[2:] if rest[:1] == ["-C"] else rest
        return rest == ["branch"] or any(rest and rest[0].startswith(q) for q in GIT_QUERIES)
    is_listing = first in ("pip", "pip3") and rest[:1] in (["list"], ["show"], ["freeze"])
    asks = re.search(r" --(version|help)\b", part)
    return first in LOOKS | SYNTAX or first[0] == "#" or is_listing or bool(asks)


@lru_cache(maxsize=1 << 16)
def acts(command):
    """The words of each part of a command that does something."""
    found = []
    for pipeline in re.split(r"\n|;|&&|\|\|", _without_inline_text(command)):
        part = re.sub(r"\d?>+&?\s*\S+", "", pipeline.partition("|")[0]).strip(" ()")
        part = re.sub(r"\b[0-9a-f]{10,}\b|^(do|then|else)\s+", "", part).strip()
        if part and not _only_looks(part):
            found.append(tuple(word for word in words(part) if word not in VERBOSITY))
    return tuple(part for part in found if part)


def _complains(text):
    lower = text.lower()
    return any(w in lower for w in COMPLAINTS) or bool(re.search(r"\berror\b|\.go:\d+:\d+:", lower))


def has_failed(step):
    if step["tool"] != "shell":
        return step["error"]
    command, output = step["command"], step["output"]
    if not step["error"]:
        return bool("|" in command and acts(command) and BEHIND_A_PIPE.search(output))
    return bool(output and (acts(command) or _complains(output[-200:])))


def error_of(output):
    """The last exception or else the first complaint, without paths and numbers."""
    lines = output.split("\n")
    bare = [re.sub(r"^E\s+", "", line) for line in lines]
    named = [line for line in bare if re.fullmatch(r"([\w.]+\.)?[A-Z]\w+(:.*)?", line)]
    raised = [line for line in named if line.partition(":")[0][1:].endswith(RAISED)]
    said = [line.strip() for line in lines if _complains(line) and "arning" not in line]
    wrapped = lines[:1] if output.startswith("<tool_use_error>") else []
    chosen = raised[-1:] or [line for line in said if not SUMMARIES.search(line)] or wrapped
    if not chosen or SUMMARIES.search(chosen[0]):
        return None
    line = re.sub(r"</?tool_use_error>", "", chosen[0])[:240]
    line = re.sub(r"""[^\s'"(]*/[^\s'"),:]*|[\w.-]+\.(py|go|tsx?|js|md|json)\b""", "…", line)
    return re.sub(r"\b(0x)?[0-9a-f]{7,}\b|\d+", "#", line)[:120].strip()


def _edits(step):
    if step["tool"] == "shell":
        return bool(CHANGES_A_FILE.search(step["command"]))
    tool = step["tool"].lower()
    return tool.endswith("create") or any(verb in tool for verb in ("edit", "write", "patch"))


def _recovery(failed, later):
    """`later` pairs each step with whether it failed. The fix is the new words up to the retry."""
    if failed["tool"] != "shell":
        return any(step["tool"] == failed["tool"] and not bad for step, bad in later), None
    if not (before := acts(failed["command"])):
        return False, None
    goal, known = set(before[-1]), {word for part in before for word in part}
    fix, was_edited = [], False
    for step, bad in later:
        was_edited |= _edits(step)
        if step["tool"] != "shell" or bad or step["error"] or step.get("rejected"):
            continue
        was_retried = False
        for part in acts(step["command"]):
            is_retry = 2 * len(goal.intersection(part)) >= len(goal)
            is_retry &= ("install" in part) == ("install" in goal)
            was_retried |= is_retry
            if part not in before:
                old = {*fix, *(known if is_retry else ())}
                fix += [word for word in part if word not in old]
        if was_retried:
            return True, tuple(fix) if 0 < len(fix) <= LONGEST_FIX and not was_edited else None
    return False, None


def failures(steps):
    """By the step's place."""
    marked = [(step, has_failed(step)) for step in steps]
    return {
        at: Failure(error_of(step["output"]), *_recovery(step, marked[at + 1 :][:RETRY_WITHIN]))
        for at, (step, bad) in enumerate(marked)
        if bad
    }


def holds(text, wanted):
    """Whether some 30 words of the text have over two thirds of the wanted ones, in order."""
    given, needed = words(text), 2 * len(wanted) // 3 + 1
    for start in (at for at, word in enumerate(given) if word in wanted):
        longest = [0] * len(wanted)  # Of the common subsequences that end at each wanted word.
        for word in given[start : start + SPAN]:
            for at in reversed(range(len(wanted))):
                if wanted[at] == word:
                    longest[at] = max(longest[at], 1 + max(longest[:at], default=0))
        if max(longest) >= needed:
            return True
    return False
