"""What a coding transcript shows about how a task went. Most of the time it shows nothing."""

import re
from collections.abc import Sequence

from wellworn.records import Step

_CHECK = re.compile(
    r"(?:^|[\s/;&(])(?:pytest|unittest|tox|nox|mypy|pyright|jest|vitest|tsc|eslint|rspec|phpunit"
    r"|ctest|make|ruff check|(?:npm|pnpm|yarn|bun|cargo|go|mvn|gradlew?|dotnet|mix|swift|bazel)"
    r" (?:run )?(?:test|build|check|lint|vet|verify|clippy))(?=$|[\s:;&)])"
)
# These report "not found" or "differs" through their exit status.
_LOOKUPS = {"grep", "rg", "ls", "cat", "find", "which", "test", "diff", "head", "tail", "stat"}
_CORRECTION = re.compile(
    r"(?:no[,.!]+ ?|nope[,.!]* |hm+[,.]* )?(?:"
    r"(?:that|this|it)(?:'s| is| was) (?:still )?(?:wrong|incorrect|broken|failing"
    r"|not (?:right|correct|working|what i))"
    r"|(?:that|this|it) (?:still )?(?:didn't|did not|doesn't|does not) (?:work|fix|help)"
    r"|(?:(?:it|the tests?|the build) )?still (?:fails?|failing|broken|crashes|not working)"
    r"|wrong\b|you broke|(?:undo|revert) (?:that|this|it|your)|not what i|i (?:said|told you)\b)"
    r"|no[,.!]+ ?(?:don't|do not|never|not like)\b"
)
_CONFIRMATION = re.compile(
    r"(?:(?:yes|yep|great|perfect|nice|thanks|thank you|ok|okay)[,.!]* ){0,3}"
    r"(?:(?:that|this|it) (?:worked|works|fixed it|did it)|works now|all green)(?: now)?(?:[.!]|$)"
)


def outcome_of(steps: Sequence[Step], reply: str | None) -> bool | None:
    """The user's next words decide if they give a verdict; otherwise the commands do."""
    opening = " ".join((reply or "")[:200].lower().replace("’", "'").split())
    if _CORRECTION.match(opening):
        return False
    if _CONFIRMATION.match(opening):
        return True
    return _outcome_of_commands(steps)


def _outcome_of_commands(steps: Sequence[Step]) -> bool | None:
    """Success is a failing command that later passes. Failure is a check retried in vain."""
    results: dict[str, list[bool]] = {}
    for step in steps:
        if (command := _command(step)) and step.outcome is not None:
            results.setdefault(command, []).append(bool(step.outcome))
    failing = [runs for command, runs in results.items() if not runs[-1] and _is_check(command)]
    if failing:
        # One failing run may be just what was asked for: "show me which tests fail".
        return False if any(len(runs) > 1 for runs in failing) else None
    return True if any(runs[-1] and not all(runs) for runs in results.values()) else None


def _command(step: Step) -> str | None:
    """What a shell step ran. A check goes by its tool, so that a change of flags is a retry."""
    arguments = step.arguments or {}
    given = arguments.get("command") or arguments.get("cmd")
    written = " ".join(map(str, given)) if isinstance(given, list) else given
    words = written[:2000].split() if isinstance(written, str) else []
    # A pipeline's exit status is only that of its last command.
    if not words or words[0] in _LOOKUPS or "|" in words or "||" in words:
        return None
    line = " ".join(words)
    check = _CHECK.search(line)
    return check[0].lstrip(" /;&(") if check else line


def _is_check(command: str) -> bool:
    return bool(_CHECK.fullmatch(command))
