"""Tells a standing instruction or constraint from a one-off request, by its grammar.

A sentence stands if it directs and says for how long ("always", "from now on"), if it directs about
things in general ("don't edit generated files") and points at nothing at hand ("this", "yet"), or
if it states a lasting limit of the writer's ("I can't eat gluten").
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from wellworn.facts.rules.meaning import RIVAL_TOOLS
from wellworn.facts.rules.sentences import LITERAL, MAX_SENTENCE, Sentence, masked, own_sentences
from wellworn.text.terms import terms

Force = Literal["stated", "implied", "revoked"]
"""Whether a sentence says that it stands, only reads so, or ends a rule."""

MOST_IN_A_TURN = 20
_TOOLS = frozenset().union(*RIVAL_TOOLS)


def _re(pattern: str) -> re.Pattern[str]:
    """Line breaks and their indents are only layout."""
    return re.compile(re.sub(r"\n\s*", "", pattern))


_OPENERS = _re(r"""(?:(?:ok(?:ay)?|oh|ah|ugh|hey|hi|yes|yeah|yep|and|but|so|also|plus|btw|fyi|well
    |actually|additionally|first(?:ly)?|second(?:ly)?|lastly|finally|by the way|anyway|again|then
    |just so you know|heads up|for the record|seriously|honestly|now)\b[,!]? (?:- )?
    |(?:no+|nope|nah|wait|stop|thanks|great|good|right|sorry|wrong|hmm+|one more thing)
    (?:[,!]| [-–—]+) |no (?=use |don't |do not |we |always |never ))*""")
_ONWARDS = r"""from (?:now|here|today|this point) on(?:wards?)?|from now\b|(?:going|moving) forward
    |in (?:the )?future|for (?:the )?future|henceforth|by default|as a (?:general )?rule|in general
    |at all times|no matter what|under (?:no|any) circumstances|next time"""
_LASTING = _re(rf"""\b(?:{_ONWARDS}|always|never|(?<!for )ever|whenever|(?:every|each|any) ?time
    |consistently|any ?more|without (?:asking|checking with|my \w+)|unless i
    |(?:in|for) (?:this|our|my|every|any) (?:repo|repository|project|codebase|team|house))\b""")
_FROM_NOW = _re(rf"\b(?:{_ONWARDS})")
_RULE_HEADING = _re(
    r"\b(?:rules?|conventions?|guidelines?|standards?|polic(?:y|ies)|preferences?)\b"
)
_PASSING = _re(r"""\b(?:yet|for now|right now|just now|for (?:the moment|a (?:sec\w*|moment|minute
    |bit|while)|once)|at the moment|today|tonight|tomorrow|yesterday|this (?:time|once|one|morning
    |afternoon|evening|week(?:end)?|run|pr|commit|change|task|case|trip)|until|temporarily
    |next (?:week|month))\b(?! on)""")
_AT_HAND = _re(r"""\b(?:this|these|those|here|there|now|above|below|anything|else|still|too
    |that(?= *(?:$|[,.!]|one|way|part|file|line|in |to |for ))|line \d+|option \w\b|step \d)\b""")
_REFERS_BACK = _re(r"\b(?:this|these|those|it|them|that(?= *(?:$|[,.!]|again|way|from)))\b")
_DOUBT = _re(r"""\b(?:maybe|perhaps|probably|might|wonder\w*|i (?:think|guess|thought|wish|feel)
    |not sure|said|says|told|tells|used to|would have|should have|as a (?:kid|child))\b""")

# A clause starts a sentence, or follows a comma, a dash or a conjunction.
_CLAUSE = _re(r"^|[,;] (?:(?:and|but|so) )?| [-–—]+ |—| (?:but|so) | and (?=always|never|i |don't)")
_POLITE = _re(rf"""(?:(?:please|pls|plz|kindly|just|also|do(?! not)|{_ONWARDS}),? )*""")
_ADDRESS = _re(r"""(?:(?:i|we)(?:'d| would| really| also)* (?:want|need|like|expect|ask|prefer)
    (?: for| that| it if)? (?:you|us)(?: to)?|(?:can|could|would|will) you|let'?s
    |(?:you|we)(?:'ll| will)?(?: always| really| also)? (?:should|must|need to|have to|are to)
    |(?:make sure|be sure|ensure|remember|try|don't forget)(?: to| that you| you)
    |it(?:'s| is) (?:\w+ )?(?:important|crucial|essential|vital)(?: to| that you| that we)) """)
_NEGATIVE = _re(r"(?:don'?t(?: ever| you)?|do not(?: ever)?|never(?: ever)?|not|no longer) ")
_ADVERB = _re(r"(?:(?:always|only|consistently|please|just|also|first) )*")
_NO_VERB = frozenset(
    """a an the this that these those my your our their his her its i you we they he she it there
    here what which who why how when whenever where if unless while because since as for in on at to
    of with by from about after before and or but so not no nor all any every each some one both is
    are was were be am has had does did can could will would shall should may might must such very
    too so quite really more most much many even again ever never always good great nice happy glad
    better best fun hard easy ready worth thanks thank sorry sure fine ok okay love like mind worry
    bother care know think understand see feel hesitate wait get want need seem remember forget
    been seen done gone got heard thought knew saw met felt made went took gave came found told
    tried going moving next now then otherwise yes hope look stop give something nothing everything
    everyone people let up out over without under once""".split()  # noqa: SIM905
)
# These say how work is done, so their object is often a kind of thing and not one thing.
_MANNER = _re(r"""(?:use|prefer|keep|write|answer|reply|respond|speak|talk|prefix|suffix|name|start
    |begin|end|format|indent|sign|put|place|store|stick (?:to|with)|follow|include|add|give me
    |show|wrap|cite|spell|default to|book|schedule|quote|express|avoid)\b ?""")
_REPLY = _re(r"""(?:(?:answer|reply|respond|speak|talk|write)(?: to)?(?: me)?(?: only)?
    [ ]in (?!the|a )
    |(?:call|address|refer to) me (?!at|on|back|when|if|later|in|after|before|an? )
    |be (?:more |less )?(?:concise|brief|terse|direct|blunt|verbose|formal)\b
    |(?:ask|check with|confirm with|warn|tell)(?: me)?(?: first)? before )""")
_DEFINITE = _re(r"(?:the|a|an|this|that|these|those|it|them|my|his|her|their|some|up|out|me)\b")
_PLURAL = r"[a-z-]{2,}[^\Wsui]s\b"
_GENERIC = _re(rf"(?:(?:all|any|your|our|only|new) )*(?:(?!the |of )[\w.*-]+ ){{0,3}}?{_PLURAL}")
_UNIVERSAL = _re(r"\b(?:all (?:of )?(?:your|our|new)|every|any new)\b")
_WHEN = _re(r"""\b(?:(?:when|before|after|while) (?:you're |you are )?[a-z]+ing\b(?! the| this)
    |(?:when|if) i (?:ask|say)|when you (?!are|get|have|finish|can)\w+\b(?! the| this| it)
    |(?:before|after) (?:each|every|any|you (?:commit|push|merge|deploy))\b)""")
_CONTRAST = _re(r"(?:,? (?:and |but )?(?:not|never)|instead of|rather than| over) (?!the |a |to )")
_PLACE = _re(r"""(?:touch|edit|modify|change|delete) (?:anything (?:in|under) |(?:the|my|our) .*
    \b(?:folder|directory|dir|lock ?file|database|db|branch|generated)\b)""")
_OBLIGED = _re(r"""(?P<subject>(?:[\w'./*-]+ ){1,7}?)(?:always |never )?(?:should|must|(?:has|have
    |needs?) to|(?:is|are) (?:not allowed|forbidden|banned|required|mandatory|off[- ]limits))""")
_CUSTOM = _re(r"""we(?: always| never| only| don'?t| do not) (?!have|need|know|want|see|get|care)
    [a-z]+(?<!ed)\b(?! the | it)|we (?:use|prefer) (?!the |a |an |it )""")
_NONE_OF = _re(rf"""no (?:more )?(?!problem|worr|thank|idea|need|luck|error|change|issue|result|news
    |plan|question|test|update|one|way|wonder|rush|sign|such|longer|matter)[\w -]{{3,30}}?
    (?: (?:before|after|on {_PLURAL}|in (?:your|my|our|{_PLURAL}|\w+ {_PLURAL})|over|unless
    |without|ever|allowed|for me)\b|,? (?:please|ever)\b)|no more {_PLURAL}""")
_ENSURE = _re(r"(?:make sure|ensure)(?: that)? (?P<subject>.*)")
_REMEMBER = _re(r"""(?:(?:remember|keep in mind|bear in mind|don't forget|note)(?: that|,)?
    |for future reference,?) (?!when|how|what|to |the time)""")
_REQUIRES = _re(r"""\b(?:needs?|requires?|must|only|ha(?:s|ve) to|can(?:'|no)t|always|never|uses?
    |runs? (?:on|with|in|from)|goe?s? (?:in|through|to)|lives? (?:in|under)
    |(?:is|are) generated)\b""")

_DEGREE = r"(?:(?:[a-z]+ly|also|just|still|much|very|quite|a|an|always|now|both) )*"
DIETS = r"""vegan|vegetarian|pesc[ae]tarian|kosher|halal|keto|paleo|plant-based|teetotal\w*|sober
    |c(?:o)?eliac|diabetic|(?:gluten|dairy|nut|sugar)[- ]free"""
_HEALTH = _re(rf"""(?:i|we|my [a-z]+(?: [a-z]+)?)(?:'m|'re|'s|'ve| am| are| is| have| has|m)?
     (?:got |been |gone |went |became |become |developed |keep |eat |follow |on |\w+ly )*{_DEGREE}
    (?:(?!not?\b|never)[\w-]+ ){{0,3}}?
    (?:allerg(?:ic|y|ies)|intoleran(?:t|ce)|(?:{DIETS})(?= *(?:$|[,.;!]|and|so|now|since|for|diet
    |disease|these|but|btw|by|with|who|[-–—(])))""")
_AVERSION = _re(rf"""i(?:'m| am) {_DEGREE}(?:not (?:interested in|comfortable|a fan of|into|keen on
    |willing to|available (?=on|before|after))|uncomfortable|afraid of|scared of|terrified of
    |against|opposed to|averse to|sensitive to|unable to (?=eat|drink|walk|drive)
    |only (?:interested in|comfortable|available|free))
    |i(?: have|'ve got) (?:an? [\w -]{{0,24}}?(?:aversion|preference|fear|phobia|dislike|objection
    |distaste|sensitivity)|(?:no|zero) (?:interest|desire|tolerance))
    |i {_DEGREE}(?:avoid|hate|dislike|despise|detest|loathe|refuse to|prefer|insist on|object to
    |steer clear of|stay away from|can(?:'t|not) (?:stand|tolerate|bear|handle|stomach))\b""")
_HABIT = _re(rf"""i {_DEGREE}(?:(?:don'?t|do not|won'?t|will not|never|only|exclusively|strictly
    |can'?t|cannot|can only|must not|always) (?:ever |really )?(?:eat|drink|consume|wear|buy|fly
    |drive|watch|play|read|listen to|travel|stay (?:in|at)|shop|book|take|like|enjoy|consider
    |support|work (?=on {_PLURAL}|{_PLURAL}|before|after)|do (?={_PLURAL}))
    |(?:never|only|exclusively|always) (?:use|want|choose)|(?:can'?t|cannot) have)\b""")
_PARTICULAR = _re(r""" ?(?:the (?!taste|smell|feel|look|texture|use|sound|idea of)|this|that|these
    |those|it\b|them|you|your|how|what|when|to (?:say|ask|admit|bother|be|think)|option|my|him|her
    |[.!,]|$)""")
_REVOKES = _re(r"""\b(?:no longer|not .{1,40} any ?more|n't (?:need|have|mind|care).{1,60} any ?more
    |no need to|(?:you|i|we) (?:can|may) (?:now |stop |.{1,60} (?:again|now)\b)|feel free to
    |(?:is|are|'s|'re) (?:fine|ok|okay|allowed)\b.{0,40}\b(?:now|again|after all|from now)
    |(?:forget|scrap|drop|ignore|cancel|disregard|remove|lift|never ?mind)\b.{0,50}
    \b(?:rule|what i said|instruction|restriction|convention|requirement)|forget about
    |i (?:stopped|quit|gave up) being|i(?:'ve)? (?:outgr[eo]wn?|started eating)|i(?:'m| am) not
     (?:\w+ )?(?:allergic|vegan|vegetarian)|i(?:'m| am)? eat(?:ing)? \w+ (?:again|now))""")
_REQUEST = _re(r"""(?:please |(?:can|could) you (?:please )?|let'?s |i need you to |help me )*
    (?:fix|implement|create|build|make (?!sure)|refactor|review|check|look|take a|find|investigate
    |(?:write|add|draft|give me|plan|suggest|run|update|remove|change) (?:me )?
    (?:a|an|the|this|some))\b""")
_ASKS = _re(r"""(?:[,;]| [-–—]+| so| and| but) (?:so )?
    (?:what|which|where|how|any|can|could|is|do|ok)\b""")
_THIS_PLACE = _re(r"this (?:repo\w*|project|codebase|team|point)")
_WANTS = _re(r"no \w|only |i(?:'d| would)? (?:want|like|need|prefer)")
_PAIR = re.compile(
    rf"""(?P<lead>.*?)\b(?P<verb>\w+)\ (?P<object>(?:(?:all|your|our|the)\ )+[\w ]{{3,40}}?)
    \ (?P<first>(?:with|in|to)\ (?:{LITERAL.pattern})),?\ and
    \ (?P<other>[\w ]{{2,40}}?)\ (?P<second>(?:with|in|to)\ (?:{LITERAL.pattern}))\.?""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Statement:
    text: str
    force: Force

    @property
    def is_prose(self) -> bool:
        """Whether it starts with a plain word, which may take a capital, and not with a name."""
        first = self.text.partition(" ")[0].rstrip(",")
        return first.replace("'", "").isalpha() and first.islower() and first not in _TOOLS


def read_rules(turn: str) -> list[Statement]:
    """The rules that a turn gives or ends, each in the words that it was typed in."""
    sentences = own_sentences(turn)
    # "Write the summary. Don't use bullet points." limits only that summary.
    has_request = any(_REQUEST.match(_opened(masked(each.text))) for each in sentences)
    found: dict[str, Statement] = {}
    for place, sentence in enumerate(sentences):
        text = _statement(sentence.text)
        force = _force(masked(text), masked(sentence.heading), has_request) if text else None
        if force == "revoked":
            found.setdefault(text, Statement(text, force))
        elif force and (whole := _completed(text, sentences, place)):
            found |= {part: Statement(part, force) for part in _parts(whole)}
    return list(found.values())[:MOST_IN_A_TURN]


def _opened(lowered: str) -> str:
    return _after(_OPENERS, lowered)


def _after(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.match(text)
    return text[found.end() :] if found else text


def _statement(text: str) -> str:
    """Without its opening "no," or "also", and without a question: "I'm vegan, so what's good?"."""
    text = text[len(text) - len(_opened(masked(text))) :]
    lowered = masked(text)
    if "?" not in lowered:
        return text
    if re.match(r"(?:can|could|would|will) you (?:please )?(?:always|never|stop \w+ing)", lowered):
        return text
    if _FROM_NOW.search(lowered) and re.search(r"\b(?:can|could|would|will) you\b", lowered):
        return text
    question = _ASKS.search(lowered)
    return text[: question.start()] if question else ""


def _force(text: str, heading: str, has_request: bool) -> Force | None:
    clauses = [_after(_POLITE, text[start.end() :]) for start in _CLAUSE.finditer(text)]
    doubt = _DOUBT.search(text)
    is_passing = _PASSING.search(text) and not _FROM_NOW.search(text)
    if _REVOKES.search(text) and not is_passing and not text.startswith(("if ", "don't", "never ")):
        return "revoked"
    if doubt:
        clauses = [clause for clause in clauses if len(text) - len(clause) + 12 < doubt.start()]
    if not text.startswith(("if ", "when ")) and any(map(_HEALTH.match, clauses)):
        return "stated"
    if is_passing or doubt:
        return None
    is_lasting = bool(_LASTING.search(heading) or _RULE_HEADING.search(heading))
    if any(_directs_for_good(clause, text, is_lasting) for clause in clauses):
        return "stated"
    if any(map(_is_own_limit, clauses)) and not text.startswith("if "):
        return "implied"
    remembered = _REMEMBER.match(clauses[0])
    if (remembered or re.search(r"remember|mind", heading)) and _REQUIRES.search(text):
        return "stated"
    if has_request or _AT_HAND.search(text):
        return None
    leading = clauses if _WHEN.match(text) or text.startswith(("for ", "in ")) else clauses[:1]
    return "implied" if any(_directs_in_general(clause, text) for clause in leading) else None


def _command(clause: str) -> tuple[str, bool] | None:
    """What a clause tells its reader to do, from the verb on, and whether it forbids that."""
    rest = _after(_ADVERB, clause)
    for _ in range(2):
        rest = _after(_ADVERB, _after(_ADDRESS, rest))
    forbids = _NEGATIVE.match(rest) is not None
    rest = _after(_ADVERB, _after(_NEGATIVE, rest))
    if stopped := re.match(r"(?:stop|quit|avoid|refrain from) (?=[a-z]+ing )", rest):
        return rest[stopped.end() :], True
    verb = re.match(r"([a-z][a-z-]+)(?: (\S+)|[.!]?$)", rest)
    if verb is None:
        return None
    if re.match(r"give (?:me|the|an?)|be \w|let me|get my|look (?:for|up)|wait for", rest):
        return rest, forbids
    is_inflected = re.search(r"(?:[^e]ed|..[^r]ing|[^su]s|[^p]ly)$", verb[1])
    is_subject = verb[2] in ("is", "are", "was", "were", "has", "will", "should", "must", "can")
    return None if verb[1] in _NO_VERB or is_inflected or is_subject else (rest, forbids)


def _directs_for_good(clause: str, text: str, is_lasting: bool) -> bool:
    lasts = is_lasting or _FROM_NOW.search(text) or re.match(r"whenever|(?:every|each) time", text)
    if command := _command(clause):
        lead = clause[: len(clause) - len(command[0])]
        # Not "make the button always visible", where the word is about the thing that is made.
        closing = _LASTING.search(command[0].partition(",")[0])
        is_closing = closing and closing.group() not in ("always", "never", "consistently")
        is_for_all = _LASTING.match(text) or re.search(r", (?:always|never|ever)\W*$", text)
        is_own_clause = len(clause) == len(text) or lead or _MANNER.match(clause) or lasts
        if is_own_clause and (lasts or is_for_all or _LASTING.search(lead)):
            return True
        if is_closing and len(clause) == len(_after(_POLITE, text)):
            return bool(command[1] or _MANNER.match(command[0]) or not _REQUEST.match(clause))
        return bool(
            _ENSURE.match(command[0]) and re.search(r"(?:you|they) (?:always|never)", clause)
        )
    if obliged := _OBLIGED.match(clause):
        return bool(lasts or (_LASTING.search(clause) and _is_kind(obliged["subject"])))
    if _CUSTOM.match(clause):
        return bool(lasts or _LASTING.search(text))
    return bool(lasts and _WANTS.match(clause))


def _directs_in_general(clause: str, text: str) -> bool:
    if _NONE_OF.match(clause) or _REPLY.match(clause):
        return True
    if _CUSTOM.match(clause):
        return bool(_CONTRAST.search(clause) or re.search(r"^we (?:use|prefer|only)", clause))
    command = _command(clause)
    if command is None:
        obliged = _OBLIGED.match(clause)
        return bool(obliged and _is_kind(obliged["subject"]) and len(text) < MAX_SENTENCE / 3)
    action, forbids = command
    verb, _, thing = action.partition(" ")
    if ensured := _ENSURE.match(action):
        return ensured["subject"].startswith(("all ", "every "))
    if _WHEN.search(text) or _REPLY.match(action):
        return True
    if forbids:
        thing = re.sub(r"^(?:me |(?:directly |straight )?(?:to|on|in|with) )", "", thing)
        is_general = thing.strip(".! ") and not _DEFINITE.match(thing)
        return bool(is_general or _PLACE.match(action) or re.match(r"the \w+ (?:word|flag)", thing))
    manner = _MANNER.match(action)
    if not manner:
        return False
    thing = action[manner.end() :]
    if _UNIVERSAL.search(thing):
        return True
    if _DEFINITE.match(thing):
        return False
    if verb in ("use", "prefer", "stick", "default", "avoid"):
        return not re.search(r"\b(?:to \w+ (?:the|it|a)|(?:for|in|on|from) the|it)\b", thing)
    is_one_off = verb in ("add", "include", "show", "give", "book", "schedule", "put", "write")
    how = r" (?:in|with|as|under|using) (?!the )" if is_one_off else r" \w"
    generic = _GENERIC.match(thing)
    return bool(generic and re.match(how, thing[generic.end() :]))


def _is_kind(subject: str) -> bool:
    """ "Commit messages" and "every PR" are kinds of thing. "The button" is one thing."""
    if subject.startswith(("all ", "every ", "any ", "each ")):
        return not subject.startswith(("all the", "all of"))
    is_plural = re.fullmatch(rf"(?:[\w-]+ ){{0,2}}{_PLURAL} ", subject)
    return bool(is_plural and subject.split()[0] not in _NO_VERB - {"your", "our"})


def _is_own_limit(clause: str) -> bool:
    found = _AVERSION.match(clause) or _HABIT.match(clause)
    return found is not None and not _PARTICULAR.match(clause, found.end())


def _completed(text: str, sentences: list[Sentence], place: int) -> str | None:
    """With the neighbour that it needs: "Black is our formatter. Always run it.\""""
    lowered = masked(text)
    has_value = LITERAL.search(text) or re.search(r"\w_|[_@]\w", text)
    pointer = _REFERS_BACK.search(_THIS_PLACE.sub("", lowered))
    if pointer and not has_value and len(_subject_words(lowered[: pointer.start()])) < 2:
        before = sentences[place - 1].text if place else ""
        if before and len(before) < MAX_SENTENCE / 2 and "?" not in before:
            return f"{before}{'' if before[-1] in '.!' else ':'} {text}"
        if len(_subject_words(lowered)) < 3:
            return None
    after = sentences[place + 1].text if place + 1 < len(sentences) else ""
    is_vague = re.search(r"\ba (?:specific|particular|certain|new|standard) \w+", lowered)
    if is_vague and not has_value and LITERAL.search(after):
        return f"{text} {after}"
    return text if _subject_words(lowered) else None


def _subject_words(lowered: str) -> list[str]:
    asides = r"\b(?:please|want|need|like|make sure|remember|again|do|should|must)\b"
    return terms(re.sub(asides, "", _LASTING.sub("", lowered)))


def _parts(text: str) -> Iterator[str]:
    """Two values in one sentence are two rules, since either may change without the other."""
    pair = _PAIR.fullmatch(text)
    if pair is None:
        yield text
        return
    lead, verb, thing = pair["lead"], pair["verb"], pair["object"]
    other = re.sub(r"\b(?:them|it)$", thing, pair["other"])
    if " " not in other:
        other = f"{other} {thing}"
    elif other == pair["other"] and not _MANNER.match(other):
        other = f"{verb} {other}"
    yield f"{lead}{verb} {thing} {pair['first']}."
    yield f"{lead}{other} {pair['second']}."
