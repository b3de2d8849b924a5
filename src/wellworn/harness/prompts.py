"""Which prompts are worth a recall, and which of its results are worth a coding agent's tokens.

Most of what is said to a coding agent is a request, a question or word of a fault. Once the work is
done the repository holds the result, and the words only mislead. What lasts is what the user
decided or explained, and how a chore is done.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from wellworn.api.results import Context, Item
from wellworn.directory.brief import is_overheard_taste
from wellworn.errors import NotFound
from wellworn.facts.rules import phrases
from wellworn.facts.rules.grammar import read_rules
from wellworn.learn.lesson_text import has_advice
from wellworn.learn.shell import Command
from wellworn.learn.steps import Action, read_actions
from wellworn.learn.verdicts import carries_on, reply_verdict
from wellworn.memory import Memory
from wellworn.recall import render
from wellworn.recall.request import Hit
from wellworn.records import Episode, Fact, Record, Step, StoredMessage
from wellworn.text.english import COMMON_WORDS
from wellworn.text.filler import is_filler
from wellworn.text.markers import strip_contexts
from wellworn.text.spans import clip, sentences
from wellworn.text.terms import count_tokens, terms, words

_QUERY_CHARS = 2_000
_OFFERED_TOKENS, _GIVEN_TOKENS = 2_000, 500
# Degrees of an item's relevance. Chance alone gives 0.2.
_POSSIBLE, _LIKELY, _SURE, _SAME = 0.15, 0.3, 0.45, 0.6
_TURN_CHARS, _REMARK_CHARS, _CHORE_CHARS = 400, 250, 120
_MOST_TURNS, _FEW_STEPS, _FEW_TERMS, _CHORE_COMMANDS = 3, 3, 20, 12

# What a harness puts around or in front of the user's words.
_ADDITION = re.compile(r"\A\s*<(hook_context|system[-_]\w+|ide[-_]\w+)>.*?</\1>", re.DOTALL)
# No HTML tag has a dash or an underscore in its name, and every harness's notices do.
_NOTICE = re.compile(
    r"<[a-z]+(?:[-_][a-z]+)+[ >]|\[Request interrupted|This session is being continued"
    r"|/[\w:-]+\Z|System: Please continue"
)
_ASKS_ABOUT_THE_PAST = re.compile(
    r"""\b(?:(?:what|why|how|where|when|which|who)\b[^.?!]{0,40}\b(?:did|were|had)\ (?:we|i)
    |(?:do|can)\ you\ (?:remember|recall)|remind\ me\ (?:wh|how|of)\w*
    |last\ (?:time|week)|yesterday|the\ other\ day
    |(?:last|previous|earlier)\ (?:session|conversation|chat)
    |(?:we|you|i)\ (?:discussed|decided|agreed|talked|chose|picked|settled|left\ off))\b""",
    re.VERBOSE | re.IGNORECASE,
)
_ASKS_FOR_A_FACT = re.compile(r"(?:what|when|where|which|who|why|how)\b(?! about| do you think)")
_PASTED = re.compile(r'```|(?:^| )…(?: |$)|"""|^\s*[>❯⏺]|\n.*\n.*\n.*\n', re.MULTILINE)
_DECIDES = re.compile(
    r"""(?:^|[:,;-]\ )(?:let'?s\ |we'll\ |we\ will\ |we\ should\ |we(?:'re|\ are)?\ |just\ )?
        (?:us(?:e|ing)|keep|stor(?:e|ing)|go(?:ing)?\ with|stick(?:ing)?|prefer|scrap|ditch
          |stay(?:ing)?\ (?:on|with)|standardi[sz]\w+)\ (?!it\b|th(?:is|at|em)\b|both|\w+ing\b)
    |(?:^|[:,;-]\ )we(?:'ll|\ will|'re\ \w+ing|\ are\ \w+ing|\ (?:don't|only|no\ longer))\ (?!need)
    |^(?:note|remember|(?:keep|bear)\ in\ mind|decision)\b
    |\b(?:we|i)(?:'ve|\ have)?\ (?:decided|agreed|chose|picked|settled|went\ with|prefer)\b""",
    re.VERBOSE,
)
_FOR_NOW = re.compile(
    r"""\?|\b(?:for\ now|currently|today|later|yet|still|again|above|below|branch\ off|pr\ \W?\d+
    |th(?:is|ese|ose)(?!\ (?:repo\w*|project|codebase|team)))\b""",
    re.VERBOSE,
)
#: Wishes, guesses and faults, and what only the screen at the time explained.
_PASSING = re.compile(
    r"""^(?:(?:i|im|you|your|it|its|that|thats|they|there|theres|here|let'?s|both|some|same|not|if
        |when|while|before|after|at|only|https?|what|how|why|which|who|where
        |is|are|do|does|did|can|have|has|like|using)\b|[^a-z`])
    |\b(?:please|can\ (?:you|we)|could|would|might|may\ ?be|perhaps|probably|think|guess|seems?
        |looks?|feels?|wants?|needs?|should|just|too|we\ can|(?:is|are)\ (?:not|\w+ing)|isn't|aren't
        |fail\w*|errors?|warnings?|bugs?|broken?|wrong|odd|issues?|problems?)\b""",
    re.VERBOSE,
)
_SUBJECT_AND_VERB = re.compile(r"(?:\S+ ){1,3}\w+[^su]s \w")  # "Staging runs on port 8443".
_CHANGES_MIND = re.compile(
    r"\b(?:instead|actually|after all|no longer|any ?more|scrap|ditch|switch|move|migrate|replace"
    r"|second thought|change of|changed (?:my|our) mind)",
    re.IGNORECASE,
)
_EVERYDAY_PROGRAMS = ("git", "gh", "glab", "rm", "mv", "cp", "mkdir", "touch", "chmod", "kill")
_RELEASING = ("git tag", "gh release create")


def topic_of(prompt: str) -> str:
    """What the user asks about. It is empty for "continue", and for the harness's own notices."""
    while addition := _ADDITION.match(prompt):
        prompt = prompt[addition.end() :]
    said = strip_contexts(prompt).strip()[:_QUERY_CHARS]
    return "" if _NOTICE.match(said) or is_filler(said) or carries_on(said) else said


def recall(
    memory: Memory, query: str, known: Sequence[str], session: str, compacted: float
) -> Context:
    """`known` are the ids that the model has been given, and `compacted` when it last forgot."""

    def is_in_view(item: Item) -> bool:
        is_own = item.session == session and item.recorded.timestamp() > compacted
        return is_own and not _is_lesson(item.record)

    found = memory.recall(query, budget=_OFFERED_TOKENS, exclude=known)
    offered = [item for item in found.items if not is_in_view(item)]
    entries: list[render.ContextLine] = []
    items, room = [], _GIVEN_TOKENS
    for item, form in _chosen(memory, query, offered):
        hit = Hit(form, {})
        line = render.line(form, hit)
        if form.scope != memory.scope and form.kind in ("message", "fact"):
            line += render.from_shared(form.scope)
        if (cost := count_tokens(line)) <= room or not entries:
            entries.append(render.ContextLine(hit, form, render.heading(form), line))
            items.append(item)
            room -= cost
    return replace(found, items=tuple(items), text=render.lay_out(entries))


def _chosen(memory: Memory, query: str, offered: Sequence[Item]) -> Iterator[tuple[Item, Record]]:
    """The items of use, each with the part of it that is. Nothing outdated is among them."""
    topic = _topic(query)
    has_procedure = any(item.kind == "skill" for item in offered)
    for item in (each for each in offered if each.status == "active" and not _is_turn(each.record)):
        record = item.record
        if isinstance(record, Episode) and "source" in record.metadata:
            is_same = item.relevance >= _SAME and _share(topic, record.text) >= 1 / 3
            steps = _as_chore(record) if is_same and not has_procedure else None
            if steps and _still_stands(memory, record):
                has_procedure = True
                yield item, replace(record, text=_flat(record.text), steps=steps)
        elif _is_lesson(record):
            if has_advice(record) and item.relevance >= _SURE and len(topic) > 1:
                yield item, record
        elif not is_overheard_taste(record):
            yield item, record
    yield from _turns(memory, query, [item for item in offered if _is_turn(item.record)])


def _turns(memory: Memory, query: str, offered: Sequence[Item]) -> Iterator[tuple[Item, Record]]:
    topic = _topic(query)
    chosen: dict[str, tuple[Item, str]] = {}
    is_short = len(query) <= _REMARK_CHARS
    is_question = is_short and bool(_ASKS_FOR_A_FACT.match(_bare(query)))
    looks_back = is_short and bool(_ASKS_ABOUT_THE_PAST.search(query))
    for item in (each for each in offered if each.relevance >= _POSSIBLE):
        answered = len(topic & _topic(item.text)) / max(len(topic), 1)
        is_asked_for = looks_back and answered >= 1 / 3
        is_asked_for |= is_question and item.relevance >= _SURE and answered >= 1 / 2
        if item.role == "assistant":
            said = item.text if is_asked_for else ""
        elif is_asked_for and _is_typed(item.text) and _tells(item.text):
            said = item.text
        else:
            said = _lasting_part(memory, item, topic)
        if said and not is_filler(said) and len(chosen) < _MOST_TURNS:
            chosen[item.id] = item, said
    for earlier, said in list(chosen.values()):  # A change of mind can be worded as a request.
        for item in offered:
            if item.at > earlier.at and item.role == "user" and _reopens(item.text, said):
                chosen[item.id] = item, item.text
    for item, said in sorted(chosen.values(), key=lambda pair: pair[0].at, reverse=True):
        if item.status == "active":
            yield item, replace(item.record, text=clip(_flat(said), _TURN_CHARS))


def _lasting_part(memory: Memory, item: Item, topic: set[str]) -> str:
    """The sentences in which the user decides or explains something, if they bear on the topic."""
    if not _is_typed(item.text):
        return ""
    ruled = _topic(" ".join(rule.text for rule in read_rules(item.text)))  # Rules have own lines.
    said = [each for each in sentences(item.text) if _topic(each) - ruled and not is_filler(each)]
    lasting = [each for each in said if _decides(_bare(each)) and not each.count('"') % 2]
    # "The button is blue" explains if the agent only took note, and is a fault if it set to work.
    is_remark = len(item.text) <= _REMARK_CHARS and len(lasting) < len(said)
    if is_remark and all(each in lasting or _explains(_bare(each)) for each in said):
        lasting = lasting if _led_to_work(memory, item.record) else said
    part = " ".join(lasting)
    # Recall's match may have been for the rest of the turn, or for the conversation around it.
    least = 0 if item.relevance >= _SURE else 1 / 5 if item.relevance >= _LIKELY else 1 / 3
    if len(topic) > _FEW_TERMS:  # A long prompt shares a few words with anything.
        least = 1 / 2
    elif len(lasting) < len(said):
        least = max(least, 1 / 5)
    is_asked_about = len(topic & _topic(part)) >= max(2, len(topic) / 2)
    return part if is_asked_about or _share(topic, part) >= least else ""


def _tells(text: str) -> bool:
    """Whether a turn could answer a question: it asks none, and is no rule or complaint."""
    asks = "?" in text or _ASKS_FOR_A_FACT.match(_bare(text))
    return not (asks or read_rules(text)) and reply_verdict(text, changed=True) is not False


def _is_typed(text: str) -> bool:
    """Not pasted, and not an excerpt of a longer turn."""
    return len(text) <= _TURN_CHARS and not _PASTED.search(text)


def _share(topic: set[str], text: str) -> float:
    """How many of the text's words, numbers aside, are in the topic."""
    own = {term for term in _topic(text) if not term[0].isdigit()}
    return len(own & topic) / max(len(own), 1)


def _bare(sentence: str) -> str:
    said = sentence.lower().replace("’", "'")
    lead_in = phrases.OPENERS.match(said)
    return said[lead_in.end() if lead_in else 0 :].strip()


def _decides(said: str) -> bool:
    return len(_topic(said)) > 1 and bool(_DECIDES.search(said)) and not _FOR_NOW.search(said)


def _explains(said: str) -> bool:
    if len(words(said)) < 4 or _PASSING.search(said) or _FOR_NOW.search(said):
        return False
    first, second, *_ = [*words(said), "", ""]
    may_be_verb = first not in phrases.NO_VERB and not phrases.NOT_A_VERB.search(first)
    has_subject = phrases.HAS_SUBJECT.match(said) or _SUBJECT_AND_VERB.match(said)
    is_an_order = may_be_verb and (second in ("the", "a", "an") or not has_subject)
    return not is_an_order and reply_verdict(said, changed=True) is None


def _led_to_work(memory: Memory, turn: Record) -> bool:
    """A few steps are none: the agent may take a look, or run again what was just corrected."""
    with suppress(NotFound):
        if isinstance(episode := memory.get(key=f"{turn.key}:work"), Episode):
            actions = read_actions(episode.steps)
            return len(actions) > _FEW_STEPS or any(action.edits for action in actions)
    return False


def _reopens(later: str, earlier: str) -> bool:
    is_typed = len(later) <= _REMARK_CHARS and "?" not in later and not _PASTED.search(later)
    return (
        is_typed and bool(_CHANGES_MIND.search(later)) and _share(_topic(later), earlier) >= 1 / 4
    )


def _as_chore(episode: Episode) -> tuple[Step, ...]:
    """Its commands, if it was done by a few that are the project's own, as a release is."""
    actions = [action for action in read_actions(episode.steps) if not action.was_refused]
    ran = [action for action in actions if action.acting and action.arguments and not action.failed]
    if episode.outcome == 0 or sum(action.edits for action in actions) >= len(ran):
        return ()
    last_runs = {action.name: action for action in actions if action.acting}
    if episode.outcome is None and any(action.failed for action in last_runs.values()):
        return ()  # Without the step that never worked, the rest would pass for the whole job.
    if len(episode.text) > _CHORE_CHARS or len(ran) > _CHORE_COMMANDS:
        return ()
    if not any(map(_is_particular, ran)):
        return ()
    return tuple(action.step for action in actions if action in ran or action.edits)


def _is_particular(action: Action) -> bool:
    return any(
        command.name in _RELEASING
        or not (command.program in _EVERYDAY_PROGRAMS or command.script or _is_check(command))
        for command in action.acting
        if not command.is_piped
    )


def _is_check(command: Command) -> bool:
    return bool(command.check or {"test", "lint", "fmt", "format", "check"} & {*command.arguments})


def _still_stands(memory: Memory, episode: Episode) -> bool:
    """Its prompt is also a message, which is marked if the user has since changed their mind."""
    with suppress(NotFound):
        key = (episode.key or episode.id).removesuffix(":work")
        return memory.get(key=key).status != "outdated"
    return True


def _is_turn(record: Record) -> bool:
    """Of a conversation. What someone chose to have remembered has no session."""
    is_said = isinstance(record, StoredMessage) and record.role in ("user", "assistant")
    return is_said and record.session is not None and not record.pinned


def _is_lesson(record: Record) -> bool:
    return isinstance(record, Fact) and record.lesson is not None


def _topic(text: str) -> set[str]:
    return set(terms(" ".join(word for word in words(text) if word not in COMMON_WORDS)))


def _flat(text: str) -> str:
    return " ".join(text.split())
