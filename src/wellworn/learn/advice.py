"""Chooses the lessons to serve: before a step, after its failure, and at the start of any task."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from wellworn.engine.scope import Scope
from wellworn.learn import lesson_text
from wellworn.learn.lessons import error_keys, has_fix_in, hashed, outline_key, run_key
from wellworn.learn.marks import marks_of, note_scripts, own_marks, trigger_keys
from wellworn.learn.outputs import Error, keywords
from wellworn.learn.shell import parse
from wellworn.learn.steps import Action
from wellworn.records import Fact, Fix, Lesson, Occurrence
from wellworn.store import learning, records
from wellworn.store.transaction import Transaction
from wellworn.text.terms import count_tokens

_CONSIDERED = 300
_CLOSE = 0.75
_ANALOGY = 0.25
_LEAST_WORDS = 8
_LINE_TOKENS = 20
"""About what a lesson's line takes, besides its fix."""


@dataclass(frozen=True)
class Advice:
    fact: Fact
    texts: tuple[str, ...]
    """What to say, in forms from the longest to the shortest."""
    confidence: float
    reason: str = ""
    """A model's words on why the first fix is needed. They take only the room that is left over."""


def advice_for(
    scope: Scope, action: Action, earlier: Sequence[Action], domain: str | None, session: str | None
) -> list[Advice]:
    """The advice for a step. Errors that this session has met come first, then the surest."""
    if action.has_run and action.error is None:
        return []
    found: list[Advice] = []
    for readable in scope.readable:
        with readable.read() as tx:
            if action.error:
                found += _fixes_after(tx, action, action.error, earlier, domain)
            else:
                found += _warnings_before(tx, action, earlier, domain)
    if not found:
        return []
    with scope.read() as tx:
        if action.error is None:
            found = [each for each in found if not _passes_here(tx, each, action, scope.name)]
        own: set[str] = set()
        if session and len(found) > 1:
            own.update(records.ids_labelled(tx, "session", session))
    return sorted(found, key=lambda each: (own.isdisjoint(each.fact.sources), -each.confidence))


def _passes_here(tx: Transaction, advice: Advice, action: Action, home: str) -> bool:
    """Whether a step that fails for others in a shared scope has been passing in this one."""
    if advice.fact.scope == home or advice.fact.lesson is None:
        return False
    keys = {hashed(key.text) for key, _ in trigger_keys(action, {})}
    triggers = (t.key for t in advice.fact.lesson.triggers if t.key in keys)
    return any(_has_been_passing(tx, key, advice.fact.domain) for key in triggers)


def _has_been_passing(tx: Transaction, key: str, domain: str | None) -> bool:
    runs = learning.latest_runs(tx, run_key(key, domain), 2)
    return len(runs) == 2 and not any(run.error for run in runs)


def _lessons(tx: Transaction, keys: list[str], domain: str | None) -> Iterator[tuple[Fact, Lesson]]:
    if not keys:
        return
    for fact in learning.lessons_with_keys(tx, keys):
        is_allowed = fact.status in ("active", "withdrawn")
        if fact.lesson and is_allowed and (domain is None or fact.domain in (None, domain)):
            yield fact, fact.lesson


def _warnings_before(
    tx: Transaction, action: Action, earlier: Sequence[Action], domain: str | None
) -> Iterator[Advice]:
    """A warning for each lesson that expects this step to fail, unless the agent knows already."""
    scripts: dict[str, str] = {}
    if _may_run_a_file(action):
        for each in (*earlier, action):
            note_scripts(each, scripts)
    keys = [key for key, _ in trigger_keys(action, scripts)]
    levels = {hashed(key.text): key.level for key in keys}
    only_installs = {command.name.split(" ")[-1] for command in action.acting} == {"install"}
    installs = [hashed(key.text) for key in keys if only_installs and key.level == 2]
    for fact, lesson in _lessons(tx, list(levels), domain):
        triggers = [trigger for trigger in lesson.triggers if trigger.key in levels]
        if fact.status != "active" or not triggers or not all(map(lesson_text.warns, triggers)):
            continue
        trigger = max(triggers, key=lambda each: (each.failed, levels[each.key]))
        if installs and all(_has_been_passing(tx, key, fact.domain) for key in installs):
            continue  # Installing fails, but not for these packages.
        done = marks_of(action).union(*(marks_of(a) for a in earlier if not a.failed))
        tried = {hashed(key.text) for a in earlier for key, _ in trigger_keys(a, scripts)}
        if has_fix_in(lesson, done) or trigger.key in tried or _has_met(lesson, earlier):
            continue
        opening = lesson_text.warning_text(lesson, trigger)
        texts = (fact.text,) if lesson.edited else _texts(opening, lesson.fixes[:2])
        reason = lesson_text.reason_text(lesson, lesson.fixes)
        yield Advice(fact, texts, trigger.failed / (trigger.runs + 1), reason)


def _may_run_a_file(action: Action) -> bool:
    return any("." in command.program for command in action.acting)


def _has_met(lesson: Lesson, earlier: Sequence[Action]) -> bool:
    errors = (action.error for action in earlier if action.error)
    return any(error_keys(error)[0] == lesson.signature for error in errors)


def _fixes_after(
    tx: Transaction, action: Action, error: Error, earlier: Sequence[Action], domain: str | None
) -> list[Advice]:
    """The error's own fixes. Failing those, one from its family, where that is safe to assume."""
    family = list(_lessons(tx, list(error_keys(error)), domain))
    own, found = own_marks(action), []
    for fact, lesson in family:
        if lesson.signature != error_keys(error)[0]:
            continue
        if _has_met(lesson, earlier):
            return []
        # It is served even if it has lapsed: the error has just shown that it is back.
        fitting = [each for each in lesson.occurrences if _fix_applies(each, action, error)]
        fixes = [
            f for f in lesson_text.best_fixes(fitting) if not (f.marks and own >= set(f.marks))
        ]
        if lesson.edited:
            found.append(Advice(fact, (fact.text,), 1.0))
        elif fixes:
            reason = lesson_text.reason_text(lesson, fixes, error.message)
            texts = _texts("Seen before.", fixes)
            found.append(Advice(fact, texts, _success_rate(fixes[0]), reason))
    if found or any(other.error and other.error.family == error.family for other in earlier):
        return found
    served = [(fact, lesson) for fact, lesson in family if fact.status == "active"]
    return (
        _from_reworded_error(served, action, error)
        or _name_independent(served, action)
        or _by_analogy(served, action, error)
        or _from_renamed_error(tx, action, error, domain)
    )


def _from_renamed_error(
    tx: Transaction, action: Action, error: Error, domain: str | None
) -> list[Advice]:
    """The same step's error but for one word, such as a branch, which the fix does not need."""
    step, words = (action.culprit or action).name, error.message.split()
    if error.is_about_code or len(words) < _LEAST_WORDS:
        return []

    def carries_over(met: Occurrence) -> bool:
        if met.fix is None or outline_key(met.step, met.error) != key:
            return False
        others = {old for old, new in zip(met.error.split(), words, strict=True) if old != new}
        is_needed = keywords(" ".join(others)) & keywords(" ".join(met.fix.marks))
        return len(others) == 1 and not is_needed and _fix_applies(met, action, error)

    key, own = outline_key(step, error.message), own_marks(action)
    for fact, lesson in _lessons(tx, [key], domain):
        fixes = lesson_text.best_fixes(list(filter(carries_over, lesson.occurrences)))
        untried = [fix for fix in fixes if not own.issuperset(fix.marks)]
        if untried and fact.status == "active" and not lesson.edited:
            return [Advice(fact, _texts(f'New, but like "{lesson.error}".', untried), _ANALOGY)]
    return []


def _from_reworded_error(
    family: Sequence[tuple[Fact, Lesson]], action: Action, error: Error
) -> list[Advice]:
    """The same trouble in slightly other words, with a fix that names none of them."""
    if not (error.is_telling and error.is_about_setup):
        return []
    for fact, lesson in family:
        general = [
            e for e in lesson.occurrences if not e.particulars and _fix_applies(e, action, error)
        ]
        is_close = SequenceMatcher(None, lesson.error, error.message).ratio() >= _CLOSE
        if is_close and not lesson.edited and (fixes := lesson_text.best_fixes(general)):
            return [Advice(fact, _texts("Seen before.", fixes), _success_rate(fixes[0]))]
    return []


def _name_independent(family: Sequence[tuple[Fact, Lesson]], action: Action) -> list[Advice]:
    """One fix that got this step past the error for two other names, and needs neither name."""
    step, own = (action.culprit or action).name, own_marks(action)
    general = [
        (fact, each)
        for fact, lesson in family
        for each in lesson.occurrences
        if each.step == step and each.fix and not (each.particulars or lesson.edited)
    ]
    general.sort(key=lambda pair: pair[1].at)
    for fix in lesson_text.best_fixes([each for _, each in general]):
        cured = {f.id: (f, e) for f, e in general if e.fix and lesson_text.is_same(fix, e.fix)}
        if len(cured) >= 2 and not own.issuperset(fix.marks):
            fact, example = cured.popitem()[1]
            return [Advice(fact, _texts(f'New, but like "{example.error}".', [fix]), _ANALOGY)]
    return []


def _by_analogy(
    family: Sequence[tuple[Fact, Lesson]], action: Action, error: Error
) -> list[Advice]:
    """If one command has supplied two other missing names, an example of it, as it was run.

    The new name is never put in the old one's place: that would turn output into a command.
    """
    operands = " ".join(action.culprit.operands).lower() if action.culprit else ""
    if any(name in operands for name in error.names):
        return []  # The step itself gave that name, and probably gave a wrong one.
    examples: dict[str, dict[tuple[str, ...], tuple[Fact, Occurrence]]] = defaultdict(dict)
    for fact, lesson in family:
        for each in lesson.occurrences:
            if each.particulars and each.fix and each.fix.before and not lesson.edited:
                verb = next((command.name for command in parse(each.fix.before[0])), each.step)
                examples[verb][each.particulars] = fact, each
    usual = max(examples.values(), key=len, default={})
    if len(usual) < 2 or 2 * len(usual) <= sum(map(len, examples.values())):
        return []
    fact, example = min(usual.values(), key=lambda pair: len(str(pair[1].fix)))
    opening = f'New, but like "{example.error}".'
    return [Advice(fact, _texts(opening, lesson_text.best_fixes([example])), _ANALOGY)]


def _success_rate(fix: Fix) -> float:
    return fix.worked / (fix.tried + 1)


def _fix_applies(occurrence: Occurrence, action: Action, error: Error) -> bool:
    """Whether a fix carries over: not if it was for other names, or another command."""
    if not error.names.issuperset(occurrence.particulars):
        return False
    values = (mark.rpartition("=")[2] for mark in occurrence.fix.marks) if occurrence.fix else ()
    if action.line is None and any(v.isdigit() and v not in error.numbers for v in values):
        return False  # It kept to a limit that this error does not give.
    program = action.culprit.program if action.culprit else action.name
    rewrites = occurrence.fix and occurrence.fix.instead and not occurrence.fix.before
    is_script = action.culprit is not None and bool(action.culprit.script)
    is_same_program = occurrence.step.split(" ")[0] == program
    return is_same_program or not rewrites or (error.is_about_setup and not is_script)


def _texts(opening: str, fixes: Sequence[Fix]) -> tuple[str, ...]:
    """The advice with all its fixes, then with one fewer each time, for a tight budget."""
    counts = range(len(fixes), 0, -1) if fixes else (0,)
    return tuple(f"{opening} {lesson_text.fixes_text(fixes[:count])}" for count in counts)


def best_lessons(tx: Transaction) -> list[Fact]:
    """The lessons that are worth knowing before any task, best first, each fix once."""
    proven = [fact for fact in learning.lessons_in_service(tx, _CONSIDERED) if fact.domain is None]
    kept: list[Fact] = []
    shown: set[str] = set()
    proven.sort(key=_usefulness, reverse=True)
    # Nearly every task runs the tests, so the way to run them leads however seldom it was needed.
    if leader := next(filter(_stops_the_tests, proven), None):
        proven.sort(key=lambda fact: fact is not leader)
    for fact in proven:
        lesson = fact.lesson
        if lesson is None or not (_usefulness(fact)[0] or lesson.edited):
            continue
        new = [fix for fix in lesson.fixes if fix.marks and not shown.issuperset(fix.marks)]
        new = new[:1] + [fix for fix in new[1:2] if fix.worked > 1]
        if new or lesson.edited:
            shown.update(mark for fix in new for mark in fix.marks)
            kept.append(replace(fact, lesson=replace(lesson, fixes=tuple(new))))
    return kept


def _stops_the_tests(fact: Fact) -> bool:
    likely = filter(lesson_text.warns, fact.lesson.triggers if fact.lesson else ())
    commands = (command for trigger in likely for command in parse(trigger.step))
    return any(command.check == "test" for command in commands) and _usefulness(fact)[0] > 0


def _usefulness(fact: Fact) -> tuple[float, float]:
    """Sort key: a lesson's successful fixes for each token of its text, and then its recency."""
    lesson = fact.lesson or Lesson("")
    worked = sum(fix.worked for fix in lesson.fixes if fix.marks)
    is_expected = any(map(lesson_text.warns, lesson.triggers))
    is_setup = any(fix.before for fix in lesson.fixes) or Error(lesson.error).is_about_setup
    if not worked or not (worked > 1 or is_expected or is_setup):
        return 0, 0  # A lone mishap in the code is worth nothing.
    helpfulness = (fact.helped + 1) / (fact.used + 2)
    worth = (worked + len(lesson.occurrences) / 2 + is_expected) * (0.5 + helpfulness)
    tokens = _LINE_TOKENS + count_tokens(lesson_text.fix_text(lesson.fixes[0]))
    return worth / tokens, lesson.occurrences[-1].at.timestamp()
