"""Sums a lesson's occurrences up into its fixes, and puts it into words."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from wellworn.records import Fact, Record
from wellworn.records.lesson import Fix, Lesson, Occurrence, Trigger
from wellworn.text.shortening import clip

MAX_FIXES = 3
_BRIEF_ERROR_CHARS = 80
_MODULE_PATH = re.compile(r"^(?:\w+\.)+(?=[A-Z])")
_LABEL = re.compile(r"^(?:\w*(?:Error|Exception)|error|ERROR|fatal|E): +(?=\S+ \S+ )")
_LIKELY = 0.5
_OLD_REMARK = re.compile(r"`[^`\n]{0,400}` can fail\b")


def best_fixes(occurrences: Sequence[Occurrence]) -> tuple[Fix, ...]:
    """The fewest fixes that account for the most occurrences, less any that stopped working."""
    left = [each.fix for each in reversed(occurrences) if each.fix]
    chosen: list[Fix] = []
    while left and len(chosen) < MAX_FIXES:
        # Among equals the latest wins, in the wording that has least of any one task in it.
        best = max(left, key=lambda fix: sum(_likeness(fix, other) for other in left))
        best = _most_typical([fix for fix in left if fix.marks == best.marks])
        trials = [t for each in occurrences if (t := _trial(best, each)) is not None]
        if any(trials[-2:]) and 2 * sum(trials) >= len(trials):
            chosen.append(replace(best, worked=sum(trials), tried=len(trials)))
        left = [fix for fix in left if not is_same(best, fix)]
    return tuple(chosen)


def _most_typical(fixes: Sequence[Fix]) -> Fix:
    words = {fix: set(fix_text(fix).split()) for fix in fixes}
    uses = Counter(word for fix in fixes for word in words[fix])
    return max(fixes, key=lambda fix: sum(2 * uses[word] - len(fixes) - 0.5 for word in words[fix]))


def _likeness(fix: Fix, other: Fix) -> float:
    """From 0 to 1: how much of the two fixes is the same."""
    own, others = set(fix.marks), set(other.marks)
    return 2 * len(own & others) / (len(others) + len(own)) if own or others else 1.0


def is_same(fix: Fix, other: Fix) -> bool:
    return _likeness(fix, other) >= 0.6


def _trial(fix: Fix, occurrence: Occurrence) -> bool | None:
    """Whether the fix worked there, or `None` if it was not tried."""
    if occurrence.fix and is_same(fix, occurrence.fix):
        return True
    own = set(fix.marks)
    return False if own and any(own.issubset(each) for each in occurrence.tried_in_vain) else None


def warns(trigger: Trigger) -> bool:
    """Whether its next run will probably fail."""
    is_doubtful = trigger.failed == 1 and trigger.runs > 1
    return not is_doubtful and trigger.passed_since < 2 and trigger.failed >= _LIKELY * trigger.runs


def fix_text(fix: Fix) -> str:
    if fix.script_lines:
        return f"call {' and '.join(map(_quoted, fix.script_lines))} in the script"
    last = _quoted(fix.instead) if fix.instead else "retry"
    return ", then ".join([*map(_quoted, fix.before), last])


def fixes_text(fixes: Sequence[Fix], *, counts: bool = True) -> str:
    parts = [fix_text(fix) + (f" ({_record(fix)})" if counts else "") for fix in fixes]
    return f"Fix: {'. Or: '.join(parts)}." if parts else "No command is known to fix it."


def warning_text(lesson: Lesson, trigger: Trigger) -> str:
    runs = f"in {trigger.failed} of the last {trigger.runs} tasks that ran it"
    return f"{_failure(trigger.step, lesson)} {'last time' if trigger.runs == 1 else runs}."


def stored_text(lesson: Lesson) -> str:
    """Without counts, so that the text changes only when the advice does."""
    fixes = fixes_text(lesson.fixes[:2], counts=False)
    return f"{_failure(usual_step(lesson), lesson)}. {fixes}"


def served_text(fact: Fact) -> str:
    """With its evidence."""
    if (lesson := fact.lesson) is None:
        return fact.text
    if lesson.edited:
        return f"{fact.text} (seen in {fact.support} task{'s' * (fact.support != 1)})"
    brief = replace(lesson, error=clip(_MODULE_PATH.sub("", lesson.error), _BRIEF_ERROR_CHARS))
    return f"{_failure(usual_step(lesson), brief)}. {fixes_text(lesson.fixes[:2])}"


def brief_text(fact: Fact) -> str:
    """For `core`, where room is short: a fix has its counts only if they give cause for doubt."""
    if (lesson := fact.lesson) is None or lesson.edited:
        return served_text(fact)
    error = clip(_LABEL.sub("", _MODULE_PATH.sub("", lesson.error)), _BRIEF_ERROR_CHARS)
    fixes = [
        fix_text(fix) + ("" if fix.worked == fix.tried > 1 else f" ({_record(fix)})")
        for fix in lesson.fixes[:2]
    ]
    failure = _failure(usual_step(lesson), replace(lesson, error=error))
    return f"{failure}. Fix: {'. Or: '.join(fixes)}."


def usual_step(lesson: Lesson) -> str:
    return Counter(each.step for each in lesson.occurrences).most_common(1)[0][0]


def _failure(step: str, lesson: Lesson) -> str:
    error = lesson.error.replace('"', "'")
    subject = step.capitalize()[0] + step[1:] if step.startswith("a script ") else _quoted(step)
    return f'{subject} failed with "{error}"'


def is_noise(record: Record) -> bool:
    """Format 1 drew facts such as "`cd` can fail" and "true was found at a.py" from episodes."""
    if not isinstance(record, Fact) or record.pinned:
        return False
    if (record.type, record.attribute) == ("location", "found at"):
        drawn = f"{record.entity} was found at {record.value}"
        return bool(record.sources) and record.text.lower() == drawn.lower()
    return (record.type, record.attribute) == ("affordance", "fails") and is_old_remark(record.text)


def is_old_remark(text: str) -> bool:
    return _OLD_REMARK.match(text) is not None


def _record(fix: Fix) -> str:
    return "worked once" if fix.tried == 1 else f"worked {fix.worked} of {fix.tried} times"


def _quoted(step: str) -> str:
    return f"`` {step} ``" if "`" in step else f"`{step}`"
