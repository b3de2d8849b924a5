"""`advise`: from one step to a short context of rules and lessons, which is usually empty."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from wellworn.api.reads import Advise
from wellworn.api.results import Context, Item, Served
from wellworn.base.checks import checked_count, optional_name
from wellworn.base.values import new_id
from wellworn.engine.scope import Scope
from wellworn.facts.rules import book
from wellworn.facts.rules.meaning import RIVAL_TOOLS, RuleMeaning, matter_of, rule_meaning
from wellworn.learn.advice import Advice, advice_for
from wellworn.learn.shell import Command
from wellworn.learn.skills import serving
from wellworn.learn.steps import Action, read_actions
from wellworn.recall.pack import token_counter
from wellworn.records import Fact
from wellworn.text.markers import neutralise, wrap
from wellworn.write.episode_input import read_for_advice

#: What people call the things that commands do.
_MEANS = {
    "rm": "delete remove",
    "rmdir": "delete remove",
    "git push -f": "force",
    "git commit -n": "no-verify",
    "-g": "global",
    "--no-verify": "skip bypass hooks",
    "prod": "production",
}
_CHECKS = {"test": "tests", "lint": "lint linter formatter", "build": "build"}
_ASIDES = matter_of(
    """git command flag option file folder directory dir anything plain bare raw straight manually
    hand package branch shell call ask asking check confirm""",
)
_EDIT = matter_of("edit")
_GENERATED = re.compile(r"(?:^|[/._-])(?:gen|generated|autogen|pb|pb2|g|min|dist)[/._-]")
_PATH = re.compile(r"[\w*-]*[./*][\w./*-]*[\w*/]|[\w-]+/")
_FIRST = re.compile(r"(?P<first>.+?) before (?:each |every |any |you )?(?P<then>[\w -]+)", re.I)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def advise(scope: Scope, request: Advise) -> Context:
    """The rules that the step may break, then its lessons, as far as they fit the budget."""
    settings, count = scope.settings, token_counter(scope.settings)
    room = math.inf if request.budget is None else checked_count(request.budget, "budget")
    domain = optional_name(request.domain, "domain")
    session = optional_name(request.session, "session")
    step, earlier = read_for_advice(request.step, request.earlier)
    items: list[Item] = []
    reasons: list[str] = []
    withheld, truncated = [], False
    action, before = Action(step), read_actions(earlier)
    rules = [
        Advice(rule, (f"This step may break the user's rule: {rule.text}",), rule.confidence)
        for rule in _broken_rules(scope, action, before, domain)
    ]
    for advice in [*rules, *advice_for(scope, action, before, domain, session)]:
        fact = advice.fact
        if not settings.fact_share or any(item.id == fact.id for item in items):
            continue
        if request.track and serving.withheld(settings, fact):
            withheld.append(Served(fact.scope, fact.id, fact.version, withheld=True))
            continue
        why = {"lesson" if fact.lesson else "rule": advice.confidence}
        score, relevance = advice.confidence, min(advice.confidence, 1.0)
        forms = (Item(replace(fact, text=text), score, why, relevance) for text in advice.texts)
        if fitting := next((i for i in forms if count(_text([*items, i])) <= room), None):
            items.append(fitting)
            reasons.append(advice.reason)
        else:
            truncated = True
    for place, (item, reason) in enumerate(zip(items, reasons, strict=True)):
        longer = replace(item, record=replace(item.record, text=f"{item.text} {reason}"))
        if reason and count(_text([*items[:place], longer, *items[place + 1 :]])) <= room:
            items[place] = longer
    text = _text(items)
    context = Context(
        id=new_id("ctx"),
        scope=scope.name,
        text=text,
        tokens=count(text) if text else 0,
        items=tuple(items),
        truncated=truncated,
        withheld=tuple(withheld),
    )
    if request.track:
        scope.served.add(context.id, context.served, scope.now(), settings.context_ttl)
    return context


def _text(items: Sequence[Item]) -> str:
    return wrap("\n".join(neutralise(f"- {item.text}") for item in items)) if items else ""


# Whether a step that is about to run would break one of the user's rules


@dataclass(frozen=True)
class _Operation:
    """One thing that a step does, in the terms of rules."""

    act: frozenset[str]
    """The program with its subcommand and options, or the tool."""
    objects: frozenset[str]
    program: str = ""
    paths: tuple[str, ...] = ()
    is_staging: bool = False
    """`git add` is where a file is chosen for a commit."""


def _broken_rules(
    scope: Scope, action: Action, earlier: Sequence[Action], domain: str | None
) -> list[Fact]:
    """The rules that a step would break, less any that an earlier step already broke."""
    if action.has_run or action.effect in ("read", "setup"):
        return []
    rules: list[Fact] = []
    for readable in scope.readable:
        with readable.read() as tx:
            rules += [r for r in book.in_force(tx) if domain is None or r.domain in (None, domain)]
    if not rules:
        return []
    today = _WEEKDAYS[scope.now().astimezone(scope.settings.zone).weekday()]
    return [
        rule
        for rule in rules
        if _breaks(action, rule, earlier, today)
        and not any(_breaks(each, rule, (), today) for each in earlier)
    ]


def _breaks(action: Action, rule: Fact, earlier: Sequence[Action], today: str) -> bool:
    said, operations = rule_meaning(rule.text), list(_operations(action, today))
    return (
        any(_is_banned(operation, ban) for operation in operations for ban in said.bans)
        or any(_edits_banned(path, ban) for path in action.edited_files for ban in said.bans)
        or any(_uses_rival_tool(operation, said) for operation in operations)
        or (not said.bans and _skips_required_step(operations, rule.text, earlier, today))
    )


def _operations(action: Action, today: str) -> Iterator[_Operation]:
    if action.line is None and action.effect == "run":
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", action.step.action.rpartition("__")[2])
        given = " ".join(str(value)[:200] for value in action.arguments.values())
        yield _Operation(matter_of(name), matter_of(f"{given} {today}"))
    for command in action.acting:
        operands = [word for word in command.operands if " " not in word]  # Not a commit message.
        objects = " ".join([*command.variables, *operands, today]).replace("_", " ")
        objects += "".join(f" {_MEANS[word]}" for word in operands if word in _MEANS)
        act, is_staging = matter_of(_act(command)), command.name == "git add"
        yield _Operation(act, matter_of(objects), command.program, tuple(operands), is_staging)


def _act(command: Command) -> str:
    sudo = ["sudo"] if "sudo" in command.written[:2] else []
    named = [command.program, command.name, *command.options]
    named += [f"{command.name} {option}" for option in command.options]
    meant = [_MEANS.get(name, "") for name in named] + [_CHECKS.get(command.check or "", "")]
    # `uv run` and `uv pip` are uv's own ways, and no use of what they name.
    own = command.subcommands[1:] if command.subcommands[:1] == ("pip",) else command.subcommands
    return " ".join([*sudo, command.program, *own, *command.options, *meant])


def _is_banned(operation: _Operation, ban: str) -> bool:
    """Whether every word of the ban is in the operation, and at least one in its act."""
    paths = _PATH.findall(ban)
    words = matter_of(_PATH.sub(" ", ban)) - _ASIDES
    if paths and operation.is_staging:
        operation = replace(operation, act=operation.act | matter_of("commit"))
    if paths and not any(_matches(path, pattern) for path in operation.paths for pattern in paths):
        return False
    return not words.isdisjoint(operation.act) and words <= operation.act | operation.objects


def _edits_banned(path: str, ban: str) -> bool:
    if _EDIT.isdisjoint(matter_of(ban)):
        return False
    if patterns := _PATH.findall(ban):
        return any(_matches(path, pattern) for pattern in patterns)
    if "generated" in ban.lower():
        return bool(_GENERATED.search(path.lower()))
    known = re.sub(r"[\W_]", " ", path)
    if re.search(r"lock\b|go\.sum", path):
        known += " lockfile"
    words = matter_of(ban) - _ASIDES - _EDIT
    return bool(words) and words <= matter_of(known)


def _matches(path: str, pattern: str) -> bool:
    """A pattern may name a file, an extension, or a folder anywhere above."""
    pattern = pattern.removeprefix("./").strip("/")
    forms = (f"*/{pattern}", f"*/{pattern}/*", f"*{pattern}" if pattern.startswith(".") else "")
    return any(fnmatchcase(f"/{path}", form) for form in forms)


def _uses_rival_tool(operation: _Operation, said: RuleMeaning) -> bool:
    """Whether it runs another program for the job that the rule gives to one."""
    for group in RIVAL_TOOLS:
        chosen = said.choices & group
        if chosen and operation.program in group - chosen:
            return said.occasion - matter_of(" ".join(group)) <= operation.act | operation.objects
    return False


def _skips_required_step(
    operations: list[_Operation], text: str, earlier: Sequence[Action], today: str
) -> bool:
    """For "run the linter before committing": a commit, with no lint so far."""
    order = _FIRST.match(text)
    if order is None:
        return False
    then, first = matter_of(order["then"]) - _ASIDES, matter_of(order["first"]) - _ASIDES
    if not then or not any(then <= operation.act for operation in operations):
        return False
    done = [
        *operations,
        *(operation for action in earlier for operation in _operations(action, today)),
    ]
    return all(first.isdisjoint(operation.act | operation.objects) for operation in done)
