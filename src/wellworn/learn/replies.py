"""What the user's next words say about the agent's work. English only.

A verdict comes at the start of a reply. It is a statement about the work ("that", "it", "the
tests"), the agent ("you") or what the user had said. A question or a request is none.
"""

import re

_OPENING_CHARS = 400
_OPENING_SENTENCES = 3
_LONGEST_GO_AHEAD = 8


def _any(words: str) -> str:
    return "(?:" + "|".join(word.replace("_", " ") for word in words.split()) + ")"


_ASSENT = _any("yes yeah yea yep yup y ok okay k sure alright right fine agreed")
_FILLER = _any(r"ah+ oh+ hm+ um+ uh+ ugh+ ar+g+h* well so and but now actually sorry hey wait")
_THANKS = _any("thanks? thank_you thx ty cheers")
_PRAISE = _any(
    """good great perfect nice excellent awesome amazing brilliant beautiful wonderful fantastic
    lovely superb"""
)
_DEGREE = (
    "(?:" + _any("all very really much so just also now still already totally completely") + " )*"
)
_BE = _any("is are was were looks? seems? seems_to_be")
_WORK = _any("it this that these those they everything")
_BAD = _any("wrong incorrect broken worse bad ugly useless no_good")
_FAILS = _any(
    r"""fail(?:s|ed|ing)? broken? breaks crash(?:es|ed|ing)? hang(?:s|ing) erroring red wrong
    incorrect stuck"""
)
_SUCCEEDS = _any(
    r"""work(?:s|ed|ing)? pass(?:es|ed|ing)? fix(?:ed)? help(?:ed)? compil(?:e|ing) build(?:ing)?
    load(?:ing)? render(?:ing|ed)? show(?:ing|n)? display(?:ing|ed)? appear(?:ing)? right correct
    good (?:re)?solved?"""
)
_NOT_SUCCEEDING = rf"(?:not|no longer) (?:\w+ly |seem to |look |quite |be )?{_SUCCEEDS}\b"

_LEAD_IN = re.compile(rf"(?:(?:{_ASSENT}|{_FILLER}|i think|i guess|please)\b[\s,]*)*")
_SUPPOSES = re.compile(
    r"\b(?:if|when|whenever|unless|whether|until|in case|once|should|must|would|could|might|will"
    r"|make sure|ensure|so that|otherwise)\b"
)
_ASKS = re.compile(
    r"(?:what|why|how|which|where|who|can|could|would|should|shall"
    r"|(?:is|are|do|does|did) (?:it|this|that|the|there|we|you))\b"
)
_REQUESTS = re.compile(
    r"(?:let us|add|fix|write|make|create|check|show|list|find|run|handle|implement|update|test"
    r"|explain|investigate|review|look|use|remove|return|i want|we need|i need) "
    rf"(?!{_BE}\b|{_FAILS}\b|still\b|do(?:es)? not)"
)
_DENIES = re.compile(r"(?:no+|nope|nah)(?:$|\s*[,:;-]| (?:no|i|we|you|it|that|this|the|do|not)\b)")
_REJECTS = re.compile(
    rf"{_WORK} (?:one )?(?:still )?{_BE} {_DEGREE}(?:{_BAD}|too \w+|not (?:what|how|it\b|the \w+))"
    r"|(?:wrong|incorrect)(?: \w+)?(?:$|,)|not (?:what|like|that|this|quite|there)\b"
    r"|(?:we need to |let us )?(?:undo|revert|roll back)"
    r"(?:$| (?:that|this|it|your|(?:the|these|those) (?:last|changes?|work))\b)"
    r"|(?:put|change) (?:it|that|this) back|stop(?:$|,| \w+ing\b)|try again"
    r"|i (?:just |already )?(?:said|told you|asked|meant|mean (?:not|the|to)"
    r"|did not (?:ask|say|mean|want))\b"
    r"|i do not (?:want|like)\b|do not do (?:that|this)"
    r"|you (?:have |just |still |also )*(?:broke|forgot|missed|misunderstood|ignored|skipped"
    r"|deleted|are wrong|(?:did|have|are) not|should (?:not )?have|were (?:not )?supposed)"
)
_REPROACHES = re.compile(
    r"(?:^|[:,] )(?:why (?:did|are|have|would) (?:not )?you|what are you doing|does not \w+ just)\b"
)
_PERSISTS = re.compile(
    rf"\bstill (?:\w+ ){{0,2}}(?:{_FAILS}|not|no|errors?|issues?|problems?|missing|happen\w*)\b"
    r"|\bstill (?:getting|seeing|get|see|the same)\b|^(?:the )?same (?:error|issue|problem|result)"
    rf"|\b{_FAILS} again\b|^(?:nothing (?:changed|happen)|no (?:change|luck|difference))"
    rf"|^(?:{_WORK} (?:\w+ )?|(?:do|does|did) )?{_NOT_SUCCEEDING}"
)
_REPORTS_FAULT = re.compile(
    rf"^(?:\S+ ){{1,5}}?(?:(?<!the )(?<!\ba )(?<!not )(?<!longer ){_FAILS}\b|{_NOT_SUCCEEDING})"
    r"|^(?:i|we) (?:am |are |now )*(?:got|get|getting|see|seeing) (?:\w+ ){0,3}(?:error|exception)"
)
_APPROVES = re.compile(
    rf"(?:lgtm|ship it|well done|love it|all green|{_THANKS}(?: a lot| so much)?|much better"
    rf"|{_DEGREE}{_PRAISE}(?: job| work| stuff)?(?: {_THANKS})?"
    rf"|(?:{_WORK} )?{_BE} {_DEGREE}(?:{_PRAISE}|fine|correct|fixed|working|better)"
    rf"|(?:{_WORK} )?{_DEGREE}(?:works|worked|fixed it|did it|did the trick|solved it)"
    rf"|(?:all |the )*(?:tests?|ci|build|checks?) (?:is |are |now |all )*(?:pass\w*|green)"
    rf")(?: (?:now|again|well|fine|{_PRAISE}|perfectly|to me|for me|as expected|{_THANKS}))*"
)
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


def verdict(reply: str, *, changed: bool, asked: bool = False) -> bool | None:
    """`True` for approval, `False` for a correction, and `None` for anything else.

    If the agent has `changed` something, word of a fault is about that, and not a new task.
    If it has `asked` a question, "no" is only the answer.
    """
    sentences = _opening(reply)
    for position, (sentence, is_question) in enumerate(sentences):
        said = _without_lead_in(sentence)
        if position == 0 and not asked and _DENIES.match(said):
            rest = _without_lead_in(said.partition(" ")[2])
            return None if _APPROVES.fullmatch(rest) else False  # "No, this is fine."
        if changed and _REPROACHES.search(said):
            return False
        if is_question and position == 0 and _ASKS.match(said):
            break  # What follows explains the question.
        if _corrects(said, is_question, may_be_fault=changed and position == 0):
            return False
    if not sentences or any(_RESERVATION.search(sentence) for sentence, _ in sentences[:2]):
        return None
    first, is_question = sentences[0]
    clauses = re.split(r", ?| - ", first)[: -1 if is_question else 2]
    approves = any(_APPROVES.fullmatch(_without_lead_in(clause)) for clause in clauses)
    return True if approves and not _DENIES.match(first) and (changed or not asked) else None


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


def _corrects(sentence: str, is_question: bool, *, may_be_fault: bool) -> bool:
    stated = _SUPPOSES.split(re.sub(r"\byou should (?:not )?have", "you forgot", sentence))[0]
    may_be_fault &= not re.search(r"\b(?:if|unless|should|must)\b", sentence)
    clauses = re.split(r", ?| - |: |; | but ", stated)
    # In "it is broken, can you look?" only the last clause asks.
    for clause in map(_without_lead_in, clauses[:-1] if is_question else clauses[:3]):
        if _ASKS.match(clause) or _REQUESTS.match(clause):
            return False
        if _REJECTS.match(clause) or _PERSISTS.search(clause):
            return True
        if may_be_fault and _REPORTS_FAULT.match(clause):
            return True
    return False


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
    text = re.sub(r"\b(do|does|did|is|are|was|were|has|have|should)n'?t\b", r"\1 not", text)
    text = re.sub(r"\b(it|that|there)'s\b|\b(that)s\b", r"\1\2 is", text)
    for short, full in {"let's": "let us", "'re": " are", "'ve": " have", "i'm": "i am"}.items():
        text = text.replace(short, full)
    return text


def _without_lead_in(clause: str) -> str:
    lead_in = _LEAD_IN.match(clause)
    return clause[lead_in.end() if lead_in else 0 :].strip()
