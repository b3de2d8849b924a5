"""Judges how a task ended, by what its steps show and what the user said next.

Often neither shows anything, and the task has no outcome.
"""

import re
from collections.abc import Iterator, Sequence

from wellworn.learn.shell import Command
from wellworn.learn.steps import Action, read_actions
from wellworn.records import Step

_EDIT, _DELIVERY = "edit", "delivery"
_DELIVERS = re.compile(
    r"(?:git|hg|jj|svn) (?:commit|push)|(?:gh|glab) (?:pr|mr|release) (?:create|merge)"
    r"|twine upload|(?!gh |glab )(?:\S+ )*(?:publish|deploy|release)"
)
_REHEARSALS = frozenset({"--dry-run", "--collect-only", "--co", "--list", "--listTests", "-list"})
_STILL_RUNNING = re.compile(r"^(?:Command|Process) running (?:in background|with session)", re.M)
_ASKS_USER = re.compile(r"question|ask_?user", re.IGNORECASE)


def outcome_of(steps: Sequence[Step], reply: str = "", *, asked: bool = False) -> bool | None:
    """The user's `reply` decides if it gives a verdict; otherwise the steps do.

    `asked` says that the agent ended its turn with a question.
    """
    actions = read_actions(steps)
    said = verdict_on(actions, reply, asked=asked)
    return _shown_by(actions) if said is None else said


def verdict_on(actions: Sequence[Action], reply: str, *, asked: bool = False) -> bool | None:
    changed = any(event in (_EDIT, _DELIVERY) for event, _ in _events(actions))
    return reply_verdict(reply, changed=changed, asked=asked)


def is_refusal(action: Action) -> bool:
    """Not if it only put a question. Claude Code also "refuses" a plan that it starts afresh."""
    if not action.was_refused or _ASKS_USER.search(action.step.action):
        return False
    return action.step.action != "ExitPlanMode" or "the user said" in action.output


def _shown_by(actions: Sequence[Action]) -> bool | None:
    """A refusal stands unless the work after it succeeded."""
    refusals = [position for position, action in enumerate(actions) if is_refusal(action)]
    if refusals:
        return bool(_shown_by_checks(actions[refusals[-1] + 1 :]))
    return _shown_by_checks(actions)


def _shown_by_checks(actions: Sequence[Action]) -> bool | None:
    runs: dict[str, list[bool]] = {}
    since_edit: set[str] = set()
    for event, passed in _events(actions):
        if event == _EDIT:
            since_edit.clear()
        else:
            since_edit.add(event)
        runs.setdefault(event, []).append(passed)
    if failing := {event for event, results in runs.items() if not results[-1]}:
        # One failing run may be just what was asked for: "show me which tests fail".
        retried = any(runs[event][-2:] == [False, False] for event in failing & since_edit)
        return False if retried and _DELIVERY not in since_edit - failing else None
    # Checks that passed all along, with nothing changed, say nothing of the agent's work.
    achieved = _EDIT in runs or _DELIVERY in runs or not all(map(all, runs.values()))
    return True if (since_edit and achieved) or _ends_in_recovery(actions) else None


def _events(actions: Sequence[Action]) -> Iterator[tuple[str, bool]]:
    """Each edit, check and delivery in order, and whether it went through."""
    for action in filter(_has_ended, actions):
        if action.line is None and action.edits and not action.failed:
            yield _EDIT, True
        for command in action.commands:
            if command.effect == "edit":
                yield _EDIT, True
            elif kind := _kind(command):
                yield kind, not action.failed


def _kind(command: Command) -> str | None:
    if command.effect != "run" or _REHEARSALS.intersection(command.options):
        return None
    return _DELIVERY if _DELIVERS.fullmatch(command.name) else command.check


def _has_ended(action: Action) -> bool:
    return action.has_run and not action.was_refused and not _STILL_RUNNING.search(action.output)


def _ends_in_recovery(actions: Sequence[Action]) -> bool:
    """The last thing done was to run a command that had failed, and it passed."""
    work = [action for action in actions if action.acting or action.edits]
    if not work or work[-1].edits or work[-1].failed or not _has_ended(work[-1]):
        return False
    last = [command.text for command in work[-1].acting]
    return any(a.failed and [command.text for command in a.acting] == last for a in work[:-1])


# The user's reply, in English only. A verdict comes at its start. It is a statement about the work
# ("that", "it", "the tests"), the agent ("you") or what the user had said, or it is a pasted error.
# A question, a request or a supposition is none. Patterns match clauses, in lower case and without
# contractions.

_OPENING_CHARS = 400
_OPENING_SENTENCES = 3
_PASTE_CHARS = 2000
_LONGEST_GO_AHEAD = 8


def _any(words: str) -> str:
    return "(?:" + "|".join(word.replace("_", " ") for word in words.split()) + ")"


def _either(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# Kinds of words.
_ASSENT = _any("yes yeah yea yep yup y ok okay k sure alright right fine agreed")
_FILLER = _any(
    r"""ah+ oh+ h+m+ mh+ um+ uh+ ugh+ ar+g+h* er+m* oops huh wow well so and but now actually
    sorry hey wait hold_on hang_on unfortunately dude"""
)
_THANKS = _any("thanks? thank_you thx ty cheers")
_PRAISE = _any(
    """good great perfect nice excellent awesome amazing brilliant beautiful wonderful fantastic
    lovely superb cool sweet neat solid spot_on"""
)
_ADVERB = _any(r"all very much way so just also now still already even quite pretty a_bit \w+ly")
_DEGREE = rf"(?:{_ADVERB} ){{0,3}}"
_BE = _any("is are was were looks? looking feels? reads sounds? seems? seems?_to_be")
_WORK = _any("it this that these those they everything")
_THING = rf"(?:{_WORK}|(?:the|this|that|these|those|your|my|all|both)(?: \S+){{1,4}}?)"
_BAD = _any(
    """wrong incorrect broken worse bad ugly useless no_good odd weird strange off confusing messy
    misleading overkill unnecessary incomplete backwards hacky a_hack a_mess terrible awful
    misaligned inconsistent unreadable over-?engineered overcomplicated
    duplicated redundant yuck gross"""
)
_FAILS = _any(
    r"""fail(?:s|ed|ing)? broken? breaks crash(?:es|ed|ing)? hang(?:s|ing) error(?:ing|ed) red
    errors_out wrong incorrect stuck throw(?:s|ing) panic(?:s|ked|king) segfaults freezes
    tim(?:es|ed|ing)_out complain(?:s|ing) disappeared stopped_working blows_up regressed
    overlaps overflows flickers"""
)
_SUCCEEDS = _any(
    r"""work(?:s|ed|ing)? pass(?:es|ed|ing)? fix(?:ed)? help(?:ed)? compil(?:e|ing) build(?:ing)?
    load(?:ing)? render(?:ing|ed)? show(?:ing|n|s)? display(?:ing|ed)? appear(?:ing)? right correct
    good (?:re)?solved? start(?:s|ing)? match(?:ing)? visible aligned applied take_effect
    do_anything happy"""
)
_NOT_SUCCEEDING = rf"(?:not|no longer) (?:{_ADVERB} |seem to |look |be |being )*{_SUCCEEDS}\b"
_FAULT = _any(
    r"""\w*errors?\b \w*exceptions? failures? warnings? bugs? regressions? typos? crash traceback
    stack_trace [45]\d\d\b"""
)
_YOU = rf"you (?:have |had |{_ADVERB} )*"

# Kinds of clauses that give no verdict.
_LEAD_IN = re.compile(
    rf"(?:(?:{_ASSENT}|{_FILLER}|i think|i guess|please|(?:it )?(?:looks|seems) like)\b[\s,]*)*"
)
_SUPPOSES = re.compile(
    r"\b(?:if|whenever|unless|whether|until|in case|once|should|must|would|could|might|will"
    r"|when(?! i\b)|make sure|ensure|so that|otherwise)\b"
)
_ASKS = re.compile(
    r"(?:what(?! i\b)|why|how|which|where|who|can|could|would|should|shall"
    r"|(?:is|are|do|does|did) (?:it|this|that|the|there|we|you))\b"
)
_REQUESTS = re.compile(
    r"(?:let us|add|fix|write|make|create|check|show|list|find|run|handle|implement|update|test"
    r"|explain|investigate|review|look|use|remove|return|log|print|retry|document|rename|ignore"
    r"|raise|skip|change|i want|we need|i need) "
    rf"(?!{_BE}\b|{_FAILS}\b(?! \w+s\b)|still\b|do(?:es)? not)"
)
_CHANGES_TOPIC = re.compile(
    r"\b(?:unrelated|separately|(?:another|different|separate|next) (?:bug|issue|topic|task|thing)"
    r"|next one|by the way|btw|pre-?existing|(?:is|are|as) expected|on purpose)\b|^next\b"
)

# Kinds of corrections.
_DENIES = re.compile(
    r"(?:no+|nope|nah)(?:$|\s*[,:;-]| (?:no|i|we|you|it|that|this|the|do|not|just|use)\b"
    r"| (?:revert|remove|undo|keep|leave|delete|put|move) (?:it|that|this|these|those)\b)"
)
_CONTENT = re.compile(r"(?:(?:that|it|this) is (?:all|ok|okay|enough)|no need|not (?:yet|now))\b")
_REJECTS = _either(
    # The work is bad.
    rf"{_WORK} (?:one )?(?:still )?(?:{_BE} {_DEGREE}(?:{_BAD}\b|(?:far )?too \w+|the opposite"
    rf"|the wrong|not {_DEGREE}(?:what|how|where|it\b|the \w+|true|enough|ideal|needed))"
    r"|(?:makes no|does not make) sense|made (?:it|things) (?:worse|slower)|defeats)",
    r"(?:wrong|incorrect)(?: \w+)?$",
    rf"not {_DEGREE}(?:what|like|that|this|quite|there|exactly)\b",
    rf"{_DEGREE}too \w+$|looks {_DEGREE}{_BAD}\b|i do not {_DEGREE}(?:want(?! to)|like|love)\b",
    rf"i do not think {_THING} (?:{_BE} )?{_DEGREE}(?:{_SUCCEEDS}|ideal|what|true)\b",
    # It is to be undone.
    r"(?:we need to |let us |just )?(?:undo|revert|roll back|scrap|redo)"
    r"(?:$| (?:that|this|it|your|what you|all|everything|the|these|those)\b)",
    r"go back to (?:how|what|the (?:previous|old|original|earlier))",
    r"(?:put|change|bring|roll|switch) (?:\S+ ){1,4}back(?:$| to (?:how|what|the way)| the way)",
    r"stop(?:$| \w+ing\b)|try again|start over|(?:do not|never) (?:ever )?do (?:that|this)",
    # The user had asked for something else.
    rf"(?:what |as |like )?(?:i|we) (?:have )?{_DEGREE}"
    r"(?:said|told you|asked|meant|mean (?:not|the|to)|wanted you|was (?:asking|talking)"
    r"|(?:did not|never) (?:ask|say|said|mean|want|tell|told|agree)\w*"
    r"|(?:would have |was )expect\w+)\b",
    r"my (?:point|question) (?:is|was)\b",
    # The agent is at fault.
    rf"{_YOU}(?:broke|broken|forgot|forgotten|missed|misunderstood|misread|ignored|skipped|deleted"
    r"|overwrote|messed|introduced|never|keep \w+ing|are wrong|(?:did|have|are) not"
    r"|(?:are \w+ing|\w+ed) .*again$|made (?:\w+ ){1,2}up$|hallucinated"
    r"|were (?:not )?supposed|\w+ (?:\w+ ){0,2}the wrong|only \w+ed|left (?:\w+ ){1,4}in)\b",
)
_REPROACHES = re.compile(
    r"(?:^|[:,] )(?:why (?:\w+ ){0,2}?(?:did|are|have|would|do) (?:not )?you\b(?! think| suggest)"
    r"|what (?:are you doing|have you done)|who (?:told|asked) you|did not i (?:say|tell|ask)"
    r"|did you (?:even|just|forget|break)\b|why (?:is|does|are|do) (?:\S+ ){1,4}(?:still|now)\b"
    r"|(?:can|could) you (?:please )?(?:revert|undo) (?:that|this|it|those|your)\b"
    r"|where did (?:\S+ ){1,4}go$|does not \w+ just\b)"
)
_PERSISTS = _either(
    rf"\bstill (?:\w+ ){{0,2}}(?:{_FAILS}|{_BAD}|{_FAULT}|not|no|issues?|problems?|missing)\b",
    r"\bstill (?:getting|seeing|get|see|the same|happen\w*|occur\w*|there$|too)\b",
    rf"^(?:i \w+ )?(?:the |exact )*same (?:{_FAULT}|issue|problem|result|thing$)",
    rf"\b(?:{_FAILS}|{_FAULT}) again\b|\b(?:{_FAULT}|problem|issue) (?:persists|remains|is back)",
    r"^(?:nothing (?:has )?(?:changed|happen)|no (?:change|luck|difference|dice|effect)\b)",
    r"\b(?:made no|not (?:\w+ ){0,3}ma[dk]e (?:any|a)) difference",
    rf"^(?:{_WORK} (?:\w+ )?|(?:do|does|did) )?{_NOT_SUCCEEDING}",
    rf"^your (?:\S+ ){{1,4}}(?:{_FAILS}|not|introduced|caused)\b",
)
# Word of a fault, which is a correction only after the agent has changed something.
_REPORTS_FAULT = _either(
    r"^(?:(?!that |which |for |to )\S+ |that (?=is |\w+ed )){1,6}?"
    rf"(?:(?<!the )(?<!\ba )(?<!not )(?<!longer )(?<!\bno )(?<!nothing ){_FAILS}\b"
    rf"|{_NOT_SUCCEEDING}|{_BE} {_DEGREE}(?:{_BAD}\b|missing|too \w+|cut off|blank|empty))",
    rf"^(?!the \w+ is ){_THING} (?:{_ADVERB} )?"
    r"(?:(?:does|do|did) not(?! need| matter| have to| mind)|never(?! \w+ly)) \w",
    rf"^{_THING} (?:is|are) not (?:being \w+|\w+ing)\b|\bnot (?:\w+ ){{1,4}}anymore",
    r"\bnothing (?:happen|shows|changes)|^(?:after|since|with) your (?:\w+ )?(?:change|fix|commit)",
    r"\b(?:(?:i|we) (?:am |are |now )*(?:got|get|getting|see|seeing|have|hit)|there (?:is|are)"
    rf"|^getting|\bgot|shows|gives|reports) (?:(?!no |not )\w+ ){{0,3}}{_FAULT}(?! handl| messag)",
    r"^i (?:am |do |does )not (?:see|seeing)\b(?! (?:any|a) (?:\w+ )?(?:error|issue|problem))",
    r"\bstill (?!work|pass|need|want|have to|think|fine|good|green|ok|valid|reviewing)\w",
)
_ERROR_LINE = re.compile(
    r"^\W{0,8}(?:Traceback \(most|panic:|fatal:|FAIL(?:ED)?\b|npm ERR!|Uncaught )"
    r"|\b(?:\w*(?:Error|Exception)|ERROR|error(?:\[\w+\]| TS\d+)?): \S|--- FAIL|Segmentation fault"
    r"|\bFailed to compile|\bexit (?:code|status) [1-9]|\bcommand not found",
    re.MULTILINE,
)

# Approval is a whole clause: "good" is one, and "good defaults matter" is not.
_APPROVAL = _either(
    rf"lgtm|ship it|approved|well done|nicely done|(?:i )?(?:love|like) (?:it|this)"
    rf"|(?:you )?nailed it|all green|not bad"
    rf"|{_THANKS}(?: a lot| so much| very much)?|(?:much|way) (?:better|cleaner)",
    rf"{_DEGREE}{_PRAISE}(?: job| work| stuff| one)?",
    rf"(?:{_THING} )?{_DEGREE}(?!sound){_BE} {_DEGREE}"
    rf"(?:{_PRAISE}|fine|correct|fixed|resolved|working|better|cleaner)|looks right",
    rf"(?:i am )?{_DEGREE}happy with (?:it|this|that)|good to (?:go|merge)|that (?:is|was) it",
    rf"{_THING} (?:now \w+s|\w+s (?:fine|correctly|properly)|(?!needs|is )\w+s now)",
    rf"(?:{_WORK} {_BE} )?(?:exactly|just) what i (?:wanted|needed|meant|asked for)",
    rf"(?:{_THING} |confirmed )?{_DEGREE}(?:works|worked|seems to work|did the trick)",
    rf"(?:{_WORK} )?(?:fixed it|did it|solved it|(?:fixed|solved) the \w+)|(?:fixed|working) now",
    rf"(?:all |the )*(?:tests?|ci|build|checks?|pipeline|{_WORK}) (?:is |are |now |all )*"
    r"(?:pass\w*|green|succeed\w*)",
    rf"(?:the )?(?:{_FAULT}|issue|problem) (?:is |are )?gone|no more {_FAULT}",
)
_APPROVES = re.compile(
    rf"(?:{_APPROVAL.pattern})(?: (?:now|again|well|fine|{_PRAISE}|\w+ly|to me|for me|as expected"
    rf"|like a charm|this time|here|on this|on my \w+|{_THANKS})){{0,4}}"
)
_TRIED = re.compile(r"(?:i |just )*(?:tested|tried|checked|ran|deployed|verified|confirmed)\b")
_PRAISES_IDEA = re.compile(r"\b(?:idea|suggestion|plan|proposal|point|question|option)s?\b")
_RESERVATION = re.compile(r"\b(?:but|however|except|though|although)\b")
_GO_AHEAD = re.compile(
    rf"(?:(?:{_ASSENT}|{_FILLER}|{_THANKS}|{_PRAISE}|"
    + _any(
        """please pls continue proceed resume go ahead on for keep going carry let us do it that
        this them both all then sounds lgtm next with the plan option"""
    )
    + r"|(?:fix|apply|implement|try|add|make) (?:it|that|this|them|both|the (?:fix|changes?))"
    r"|\d|[a-d])(?: |$))+"
)


def reply_verdict(reply: str, *, changed: bool, asked: bool = False) -> bool | None:
    """`True` for approval, `False` for a correction, and `None` for anything else.

    If the agent has `changed` something, word of a fault is about that, and not a new task.
    If it has `asked` a question, "no" is only the answer.
    """
    sentences = _opening(reply)
    may_be_fault = changed and not any(_CHANGES_TOPIC.search(said) for said, _ in sentences)
    approves = _approves(sentences)
    for position, (sentence, is_question) in enumerate(sentences):
        said = _without_lead_in(sentence)
        if position == 0 and not asked and _DENIES.match(said):
            rest = _without_lead_in(said.partition(" ")[2])
            is_content = _APPROVES.fullmatch(re.split(",| and ", rest)[0]) or _CONTENT.match(rest)
            return None if is_content else False  # "No, this is fine."
        if changed and _REPROACHES.search(said):
            return False
        if position == 0 and (_REQUESTS.match(said) or (is_question and _ASKS.match(said))):
            may_be_fault = False  # What follows explains the request.
            if is_question:
                break
        if _corrects(said, is_question, may_be_fault=may_be_fault and position < 2):
            return False
    if approves:
        # With nothing changed, "ok cool" only agrees to what was proposed.
        agrees = asked or re.search(r"\bcool\b", sentences[0][0])
        return True if changed or not agrees else None
    return False if may_be_fault and _pastes_error(reply) else None


def carries_on(reply: str) -> bool:
    """It names no task of its own, as "yes", "go ahead" and "that works, thanks" do not."""
    if "?" in reply or len(reply) > _OPENING_CHARS:
        return False
    words = re.findall(r"\w+", _spelled_out(reply))
    if not words or len(words) > _LONGEST_GO_AHEAD:
        return False
    clauses = (" ".join(re.findall(r"\w+", c)) for c in re.split(r"[,.!\n]", _spelled_out(reply)))
    return all(
        _GO_AHEAD.fullmatch(clause) or _APPROVES.fullmatch(_without_lead_in(clause))
        for clause in filter(None, clauses)
    )


def _approves(sentences: list[tuple[str, bool]]) -> bool:
    if not sentences or _DENIES.match(sentences[0][0]):
        return False
    # "Nice, but ..." takes it back.
    if any(_RESERVATION.search(sentence) for sentence, _ in sentences[:2]):
        return False
    clauses: list[str] = []
    for sentence, is_question in sentences[:2]:
        parts = re.split(r"[,;:] ?| - | (?=(?:and|now) \w+ \w|let us |please )", sentence)
        clauses += parts[:-1] if is_question else parts
        if is_question:
            break
    for clause in [*filter(None, map(_without_lead_in, clauses))][:2]:
        if _SUPPOSES.search(clause) or _REQUESTS.match(clause) or _ASKS.match(clause):
            return False
        if _APPROVES.fullmatch(clause):
            return not _PRAISES_IDEA.search(clause)
        if not _TRIED.match(clause):
            return False
    return False


def _corrects(sentence: str, is_question: bool, *, may_be_fault: bool) -> bool:
    sentence = re.sub(r"\byou should (?:not )?have", "you forgot", sentence)
    if re.match(r"\w+ (?:should|must)\b", sentence):  # Any word may name a feature: "Undo must".
        return False
    stated = _SUPPOSES.split(sentence.replace("i would have expect", "i was expect"))[0]
    may_be_fault &= not re.search(r"\b(?:if|unless)\b|^[^,]*\b(?:should|must)\b", sentence)
    clauses = re.split(r", ?| - |: |; | but ", stated)
    # In "it is broken, can you look?" only the last clause asks.
    asks_last = is_question and stated == sentence
    for clause in map(_without_lead_in, clauses[:-1] if asks_last else clauses[:4]):
        if _ASKS.match(clause):
            return False
        if _REJECTS.match(clause):
            return True
        if _REQUESTS.match(clause):
            return False
        if _PERSISTS.search(clause) or (may_be_fault and _REPORTS_FAULT.search(clause)):
            return True
    return False


def _pastes_error(reply: str) -> bool:
    return not reply.startswith(("/", "#", "<")) and bool(_ERROR_LINE.search(reply[:_PASTE_CHARS]))


def _opening(reply: str) -> list[tuple[str, bool]]:
    """The first paragraph's first sentences, without what they quote, and whether each asks."""
    own = re.split(r"\n\s*\n|```", reply.strip()[:_OPENING_CHARS])[0]
    if own.startswith(("/", "#", ">", "<", "{", "[")):  # A command, or something pasted.
        return []
    own = re.sub(r'`[^`]*`|"[^"]*"|“[^”]*”', "x", own)
    pieces = re.findall(r"(.+?)([.!?]+(?=\s|$)|$)", _spelled_out(own), re.MULTILINE)
    sentences = [(" ".join(re.sub(r"[^\w,:;-]", " ", s).split()), "?" in end) for s, end in pieces]
    return [each for each in sentences if each[0]][:_OPENING_SENTENCES]


def _spelled_out(text: str) -> str:
    text = text.lower().replace("’", "'")
    text = re.sub(r"\b(?:can'?t|cannot|won'?t)\b", "does not", text)
    text = re.sub(
        r"\b(do|does|did|is|are|was|were|has|have|should|would|could)n'?t\b", r"\1 not", text
    )
    text = re.sub(
        r"\b(it|that|there)'s\b|\b(that|it(?=s (?:not|still|\w+ing|\w+$)))s\b", r"\1\2 is", text
    )
    text = re.sub(r"\bu\b", "you", text).replace("👍", " lgtm ")
    for short, full in {"let's": "let us", "'re": " are", "'ve": " have", "i'm": "i am"}.items():
        text = text.replace(short, full)
    return text


def _without_lead_in(clause: str) -> str:
    lead_in = _LEAD_IN.match(clause)
    return clause[lead_in.end() if lead_in else 0 :].strip()
