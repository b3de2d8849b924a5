"""What a model is told of lessons and episodes.

A lesson's occurrences are summed up into its best fixes, and those are put into words. An episode's
steps are retold in a few lines.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import msgspec

from wellworn.base.containers import LruCache
from wellworn.learn.fixes import encounters
from wellworn.learn.shell import Command
from wellworn.learn.steps import Action, read_actions
from wellworn.records import Episode, Fact, Fix, Lesson, Occurrence, Record, Step, Trigger
from wellworn.text.spans import clip

_MAX_FIXES = 3
_BRIEF_ERROR_CHARS = 80
_MODULE_PATH = re.compile(r"^(?:\w+\.)+(?=[A-Z])")
_LABEL = re.compile(r"^(?:\w*(?:Error|Exception)|error|ERROR|fatal|E): +(?=\S+ \S+ )")
_LIKELY = 0.5
_BY_MODEL = " (a model's guess)"
_OLD_REMARK = re.compile(r"`[^`\n]{0,400}` can fail\b")


def best_fixes(occurrences: Sequence[Occurrence]) -> tuple[Fix, ...]:
    """The fewest fixes that account for the most occurrences, less any that stopped working."""
    left = [each.fix for each in reversed(occurrences) if each.fix]
    chosen: list[Fix] = []
    while left and len(chosen) < _MAX_FIXES:
        # Among equals the latest wins, in the wording that has least of any one task in it.
        best = max(left, key=lambda fix: sum(_dice(fix, other) for other in left))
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


def _dice(fix: Fix, other: Fix) -> float:
    """The Dice coefficient of two fixes' marks, from 0 to 1."""
    own, others = set(fix.marks), set(other.marks)
    return 2 * len(own & others) / (len(others) + len(own)) if own or others else 1.0


def is_same(fix: Fix, other: Fix) -> bool:
    return _dice(fix, other) >= 0.6


def _trial(fix: Fix, occurrence: Occurrence) -> bool | None:
    """Whether the fix worked in this occurrence, or `None` if it was not tried."""
    if occurrence.fix and is_same(fix, occurrence.fix):
        return True
    own = set(fix.marks)
    return False if own and any(own.issubset(each) for each in occurrence.tried_in_vain) else None


def fixed_by(fix: Fix, occurrences: Sequence[Occurrence], error: str) -> list[Occurrence]:
    """Those that met this very error, and got past it with this very fix."""
    met = (each for each in occurrences if each.error == error and not each.prevented)
    return [each for each in met if each.fix and each.fix.marks == fix.marks]


def reason_text(lesson: Lesson, fixes: Sequence[Fix], error: str | None = None) -> str:
    """A model's reason for the first of `fixes`, if it gave one for that fix and this error."""
    alike = fixed_by(fixes[0], lesson.occurrences, error or lesson.error) if fixes else []
    reasons = [each.reason for each in alike if each.reason and not lesson.edited]
    return f"Why{_BY_MODEL}: {reasons[-1]}" if reasons else ""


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
    parts = [fix_text(fix) + (f" ({_track_record(fix)})" if counts else "") for fix in fixes]
    return f"Fix: {'. Or: '.join(parts)}." if parts else "No command is known to fix it."


def warning_text(lesson: Lesson, trigger: Trigger) -> str:
    runs = f"in {trigger.failed} of the last {trigger.runs} tasks that ran it"
    return f"{_failure(trigger.step, lesson)} {'last time' if trigger.runs == 1 else runs}."


def stored_text(lesson: Lesson) -> str:
    """A lesson's text as stored. It has no counts, so it changes only when the advice does."""
    fixes = fixes_text(lesson.fixes[:2], counts=False)
    return f"{_failure(usual_step(lesson), lesson)}. {fixes}"


def served_text(fact: Fact) -> str:
    """A lesson's text as a context shows it, with its evidence."""
    if (lesson := fact.lesson) is None:
        return fact.text
    if lesson.edited:
        tasks = "task" if fact.support == 1 else "tasks"
        return f"{fact.text} (seen in {fact.support} {tasks})"
    brief = replace(lesson, error=clip(_MODULE_PATH.sub("", lesson.error), _BRIEF_ERROR_CHARS))
    return f"{_failure(usual_step(lesson), brief)}. {fixes_text(lesson.fixes[:2])}"


def brief_text(fact: Fact) -> str:
    """For `core`, where room is short: a fix has its counts only if they give cause for doubt."""
    if (lesson := fact.lesson) is None or lesson.edited:
        return served_text(fact)
    error = clip(_LABEL.sub("", _MODULE_PATH.sub("", lesson.error)), _BRIEF_ERROR_CHARS)
    fixes = [
        fix_text(fix) + ("" if fix.worked == fix.tried > 1 else f" ({_track_record(fix)})")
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


def has_advice(record: Record) -> bool:
    """False for a lesson that can only say that a step tends to fail."""
    lesson = record.lesson if isinstance(record, Fact) else None
    return lesson is None or lesson.edited or bool(lesson.fixes)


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


def _track_record(fix: Fix) -> str:
    return "worked once" if fix.tried == 1 else f"worked {fix.worked} of {fix.tried} times"


def _quoted(step: str) -> str:
    return f"`` {step} ``" if "`" in step else f"`{step}`"


def without_stale_notes(episode: Episode) -> Episode:
    """Without what a model wrote when the episode had another result."""
    if all(result == episode.result for result in (episode.by_model or {}).values()):
        return episode
    blanks: dict[str, Any] = dict.fromkeys({"lesson", "diagnosis"} & set(episode.by_model or ()))
    return replace(episode, **blanks, by_model=None)


def notes(episode: Episode) -> dict[str, str]:
    """An episode's diagnosis and lesson, each under a label that says if a model wrote it."""
    episode, found = without_stale_notes(episode), {}
    for label, name in (("Cause", "diagnosis"), ("Lesson", "lesson")):
        if (text := getattr(episode, name)) and not is_old_remark(text):
            found[label + author_mark(episode, name)] = text
    return found


def author_mark(episode: Episode, field: str) -> str:
    return _BY_MODEL if field in (episode.by_model or ()) else ""


_READ_STEPS = 60
_SHOWN_STEPS = 12
_SHOWN_FAILURES = 3
_STEP_CHARS = 80
_LONG_PATH = re.compile(r"(?:/[^/\s]+){3,}((?:/[^/\s]+){3})")

_retold: LruCache[bytes, tuple[str, ...]] = LruCache(1024)


def retell(steps: Sequence[Step], *, has_failed: bool = False) -> tuple[str, ...]:
    """An episode's steps in a few lines: what worked and, separately, what failed.

    Of a long episode it reads only the start and the end.
    """
    if len(steps) > _READ_STEPS:
        steps = (*steps[: _READ_STEPS // 3], *steps[-2 * _READ_STEPS // 3 :])
    # Reading commands and outputs takes milliseconds, and the same episodes are shown often.
    # The key is their content, so an edit or an erasure never meets an old retelling.
    digest = hashlib.sha256(msgspec.json.encode([steps, has_failed])).digest()
    lines = _retold.get(digest)
    return lines or _retold.put(digest, tuple(_lines(read_actions(steps), has_failed)))


def _lines(actions: Sequence[Action], has_failed: bool) -> Iterator[str]:
    worked = [action for action in actions if not action.failed and not action.was_refused]
    # A `cd` or an `export` after which nothing ran well led nowhere, and must not be copied.
    last_work = max((n for n, a in enumerate(worked) if a.effect in ("run", "edit")), default=-1)
    worked = [a for n, a in enumerate(worked) if a.effect != "setup" or n < last_work]
    if len(worked) > _SHOWN_STEPS:  # Looking around is the first thing to leave out.
        worked = [action for action in worked if action.effect != "read"] or worked
    shown = [text for text, _ in groupby(map(step_text, worked))]
    if len(shown) > _SHOWN_STEPS:
        shown[_SHOWN_STEPS // 2 : -_SHOWN_STEPS // 2] = ["…"]
    failures = list(dict.fromkeys(_failures(actions)))[:_SHOWN_FAILURES]
    if shown:
        label = "Steps tried" if has_failed else "Steps that worked" if failures else "Steps"
        yield f"{label}: {'; '.join(shown)}"
    yield from failures


def _failures(actions: Sequence[Action]) -> Iterator[str]:
    """Errors that were got past come first. Failing tests count only if they stayed so."""
    met = encounters(actions)
    for each in sorted(met, key=lambda each: each.fix is None):
        fixed = f" Fixed by: {fix_text(each.fix)}." if each.fix else ""
        yield f'Failed: {step_text(each.action)} with "{each.error.message}".{fixed}'
    last_runs = {action.name: action for action in actions if action.effect == "run"}
    for action in last_runs.values():
        if action.failed and action.error is None:
            yield f"Failed: {step_text(action)}"
    yield from (f"Refused by the user: {step_text(a)}" for a in actions if a.was_refused)


def _with_edited_file(command: Command) -> str:
    is_written = command.output_file in command.edited_files
    return f"{command.text} > {command.output_file}" if is_written else command.text


def _short_value(value: object) -> str:
    """A long path is known by its end, and any other value by its start."""
    text = f"{value!s:.{4 * _STEP_CHARS}}"
    long_path = _LONG_PATH.fullmatch(text)
    return f"…{long_path[1]}" if long_path else text[:_STEP_CHARS]


def step_text(action: Action, chars: int = _STEP_CHARS) -> str:
    if action.step.arguments is None:
        text = action.step.action
    elif action.line is not None:
        work = (c for c in action.commands if c.program != "cd" and not c.is_piped)
        text = " && ".join(map(_with_edited_file, work)) or action.line
    else:
        pairs = (f"{name}={_short_value(value)}" for name, value in action.arguments.items())
        text = f"{action.step.action}({', '.join(pairs)})"
    return clip(" ".join(text[: 4 * chars].split()), chars)
