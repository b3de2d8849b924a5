"""Tells a standing instruction or constraint from a one-off request, by its grammar.

A sentence stands if it directs and says for how long ("always", "from now on"), if it directs about
things in general ("don't edit generated files") and points at nothing at hand ("this", "yet"), or
if it states a lasting limit of the writer's ("I can't eat gluten").
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from wellworn.facts.rules import conventions, phrases
from wellworn.facts.rules.meaning import (
    LITERAL,
    MAX_SENTENCE,
    RIVAL_TOOLS,
    Sentence,
    has_value,
    masked,
    own_sentences,
)
from wellworn.text.terms import terms

Force = Literal["stated", "implied", "revoked"]
"""Whether a sentence says that it stands, only reads so, or ends a rule."""

_MOST_IN_A_TURN = 20
_SHORT_TURN, _LONG_TURN, _LONGEST_HEADING, _LONGEST_ORDER = 300, 800, 100, 130
_TOOLS = frozenset().union(*RIVAL_TOOLS)
_FOR_ALL = r"(?:all|every) (?:new |\w+ (?:must|needs?) (?:be|have|an?) )"
_PAIR = re.compile(
    rf"""(?P<lead>.*?)\b(?P<verb>\w+)\ (?P<object>(?:(?:all|your|our|the)\ )*\w+\ \w+)
    \ (?P<first>(?:with|in|to)\ (?:{LITERAL.pattern})),?\ and
    \ (?P<other>[\w ]{{2,40}}?)\ (?P<second>(?:with|in|to)\ (?:{LITERAL.pattern}))\.?""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class StatedRule:
    text: str
    force: Force

    @property
    def is_prose(self) -> bool:
        """Whether it starts with a plain word, which may take a capital, and not with a name."""
        first = self.text.partition(" ")[0].rstrip(",")
        return first.replace("'", "").isalpha() and first.islower() and first not in _TOOLS


class _Order(NamedTuple):
    lead: str
    """The words before its verb: "I want you to always"."""
    action: str
    forbids: bool


class _Turn(NamedTuple):
    has_request: bool
    """In "Write the summary. Don't use bullet points.", the ban is only for that summary."""
    has_question: bool
    """Or any other line, whose answer alone "reply in French" may be about."""
    is_short: bool
    is_at_work: bool
    """It is long, or settles one matter, so only what says that it stands is a rule."""
    is_staged: bool
    """It sets up a part, a game or one text, so none of its orders outlives the conversation."""
    is_planning: bool
    corrects: bool
    has_other_matter: bool
    """It says something else as well, which a bare order is probably about."""


def read_rules(turn: str) -> list[StatedRule]:
    """The rules that a turn gives or ends, each in the words that it was typed in."""
    sentences = own_sentences(turn)
    opened = (_after(phrases.OPENERS, masked(each.text)) for each in sentences)
    lowered = masked(turn)
    around = _Turn(
        has_request=any(map(phrases.REQUEST.match, opened)),
        has_question="?" in turn or "\n" in turn.strip(),
        is_short=len(turn) <= _SHORT_TURN,
        is_at_work=len(turn) > _LONG_TURN or bool(phrases.DEALING.search(lowered)),
        is_staged=bool(phrases.STAGED.search(lowered)),
        is_planning=len(sentences) > 1 and bool(phrases.PLANNING.search(lowered)),
        corrects=bool(phrases.CORRECTS.match(lowered)),
        has_other_matter=len(sentences) > 1 and not any(each.heading for each in sentences),
    )
    found: dict[str, StatedRule] = {}
    for place, sentence in enumerate(sentences):
        text, is_lasting = _statement(sentence, around)
        force, start = _force(masked(text), is_lasting, around) if text else (None, 0)
        if force == "revoked":
            found.setdefault(text, StatedRule(text, force))
        elif force and (whole := _completed(_without_preamble(text, start), sentences, place)):
            found |= {part: StatedRule(part, force) for part in _parts(whole)}
    # A sentence that was completed with its neighbour may hold that neighbour's own rule.
    kept = [each for text, each in found.items() if not any(text in t != text for t in found)]
    return kept[:_MOST_IN_A_TURN]


def possible_rule(turn: str, words: str) -> str | None:
    """The sentence around these words, if nothing in the turn shows that it is no rule.

    It is for a language model to say whether it is one. It keeps the sentence's start, so that a
    "don't" or an "if" is not lost, and leaves out a question at its end.
    """
    wanted, lowered = masked(" ".join(words.split())).rstrip(".!"), masked(turn)
    if phrases.STAGED.search(lowered):
        return None
    own = [each.text for each in own_sentences(turn)]
    # Words that run on past one sentence's end stand for all of the sentences that they touch.
    runs = (" ".join(own[n : n + size]) for size in (1, 2, 3) for n in range(len(own)))
    text = next((run for run in runs if wanted in masked(run)), "")
    if phrases.REPORTED.search(text.lower()):
        return None
    if text.endswith(("?", "？")):
        asked = re.compile("[,，]|[.!。] ").search(text, masked(text).find(wanted) + len(wanted))
        text = text[: asked.start()] if asked else ""
    if not text or (phrases.PASSING.search(masked(text)) and not phrases.FROM_NOW.search(lowered)):
        return None
    return text[0].upper() + text[1:] if StatedRule(text, "implied").is_prose else text


def _after(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.match(text)
    return text[found.end() :] if found else text


def _statement(sentence: Sentence, turn: _Turn) -> tuple[str, bool]:
    """Without its opening "no," or "also", and without a question: "I'm vegan, so what's good?".

    Also whether what introduced it says that it lasts.
    """
    heading, opened = masked(sentence.heading), _after(phrases.OPENERS, masked(sentence.text))
    heading = heading if len(heading) <= _LONGEST_HEADING else ""
    lowered = _after(phrases.INSISTS, opened)
    text = sentence.text[len(sentence.text) - len(lowered) :]
    insists = lowered != opened or phrases.INSISTS.match(_after(phrases.OPENERS, f"{heading}, "))
    is_lasting = bool(insists and not _is_one_job(lowered)) or bool(
        phrases.LASTING.search(heading)
        or phrases.FROM_NOW.search(heading)
        or (phrases.RULE_HEADING.search(heading) and not turn.has_request)
    )
    if re.search(r"remember|in mind|reminder", heading) and phrases.REQUIRES.search(lowered):
        is_lasting = True
    is_polite_order = re.match(
        r"(?:can|could|would|will) you (?:please )?(?:always|never|stop \w+ing)", lowered
    ) or (
        phrases.FROM_NOW.search(lowered) and re.search(r"\b(?:can|could|would|will) you\b", lowered)
    )
    question = (phrases.ASKS if "?" in lowered else phrases.ASKS_FOR_HELP).search(lowered)
    if phrases.INVERTED.match(lowered) and not is_polite_order:
        return "", False
    if is_polite_order or not (question or "?" in lowered):
        return text, is_lasting
    return text[: question.start()] if question else "", is_lasting


def _is_one_job(text: str) -> bool:
    """After "I told you", "delete the file" is still done once, unlike "run it before pushing"."""
    order = _order(text)
    if order is None or phrases.WHEN.search(text) or phrases.PLACE.match(order.action):
        return False
    thing = order.action.partition(" ")[2]
    is_a_habit = order.forbids and re.search(phrases.PLURAL, thing)
    return bool(phrases.DEFINITE.match(thing)) and not is_a_habit


def _describes_a_job(clauses: dict[int, str]) -> bool:
    """In "we use lodash in one file, remove it", the way things are is what must change."""
    first, *later = clauses.values()
    orders = (order for clause in later if (order := _order(clause)) and not order.forbids)
    is_asked = any(re.match(r"(?!use |keep )\w+ (?:it|them|that|an?)\b", o.action) for o in orders)
    return is_asked and not _order(first) and not phrases.SCOPE.match(first)


def _force(text: str, is_lasting: bool, turn: _Turn) -> tuple[Force | None, int]:
    """With the place where the clause that decides it starts."""
    doubt = phrases.DOUBT.search(text)
    is_passing = phrases.PASSING.search(text) and not phrases.FROM_NOW.search(text)
    is_supposed = text.startswith("if ")
    if phrases.REVOKES.search(text) and not (
        is_passing or re.match(r"if |don't|never (?!mind)", text)
    ):
        return "revoked", 0
    clauses = _clauses(text)
    for start, clause in clauses.items():
        is_sure = doubt is None or start + 12 < doubt.start()
        is_health = phrases.HEALTH.match(clause) or (
            not start and phrases.TERSE_HEALTH.match(clause)
        )
        if is_health and is_sure and not (is_supposed or text.startswith("when ")):
            return "stated", start
    if is_passing or turn.is_staged or phrases.MAXIM.search(text):
        return None, 0
    is_convention = turn.is_short and conventions.is_convention(text, turn.corrects)
    if doubt and not (is_convention and doubt.group() in ("told", "said")):
        return None, 0
    lasts = is_lasting or bool(
        phrases.FROM_NOW.search(text) or re.match(r"whenever|(?:every|each) time", text)
    )
    for start, clause in clauses.items():
        if _directs_for_good(clause, text, start, lasts):
            return "stated", start
    if (is_lasting or phrases.REMEMBER.match(clauses[0])) and phrases.REQUIRES.search(text):
        return "stated", 0
    if phrases.DECREE.match(text):
        return "stated", 0
    if not text.startswith("i") and _describes_a_job(clauses):
        return None, 0
    if is_convention:
        return "implied", 0
    if turn.is_at_work and not ("xxx" in text and " names " in text):
        return None, 0
    for start, clause in clauses.items():
        is_for_the_plan = turn.is_planning and phrases.TASTE.match(clause)
        if _is_own_limit(clause) and not (is_supposed or turn.is_at_work or is_for_the_plan):
            return "implied", start
    if _bans_a_method(clauses[0]):
        return "implied", 0
    if turn.has_request or (turn.has_other_matter and not _is_about_the_work(text, turn)):
        return None, 0
    for (earlier, _), (start, clause) in pairwise([(0, ""), *clauses.items()]):
        is_scoped = _is_scope(text[earlier:start], clause)
        if start and not (is_scoped or phrases.ADDRESS.match(clause)):
            continue
        is_at_hand = phrases.AT_HAND.search(clause) and not phrases.REPLY.match(clause)
        if re.match(r"(?:answer|reply|respond|write) in ", clause):
            is_at_hand = turn.has_question or bool(re.search(r"\bnow\W*$| the ", clause))
        if not is_at_hand and _directs_in_general(clause, is_scoped, turn.is_short):
            return "implied", start
    return None, 0


def _is_about_the_work(text: str, turn: _Turn) -> bool:
    """Whether an order concerns the craft or the assistant's ways, and not the turn's subject."""
    is_about_replies = phrases.REPLY.search(text) or phrases.ABOUT_REPLIES.search(text)
    is_correction = turn.corrects and phrases.REBUKE.match(text)
    return bool(is_about_replies or is_correction or conventions.TECHNICAL.search(text))


def _clauses(text: str) -> dict[int, str]:
    """By where each starts, to the end of the sentence.

    A verb after "and" has the subject before it: "they brighten our day and always make us smile".
    """
    found = {mark.end(): mark.group() for mark in phrases.CLAUSE.finditer(text)}
    clauses = {start: _after(phrases.POLITE, text[start:]) for start in found}
    if _order(clauses[0]) or phrases.SCOPE.match(clauses[0]):
        return clauses
    for start, joint in found.items():
        if joint.endswith("and ") and not re.match(r"(?:i|we|my|you|don't)\b", clauses[start]):
            is_mine = phrases.TRAIT.match(text[:start]) or _is_own_limit(clauses[0])
            clauses[start] = f"i {clauses[start]}" if is_mine else ""
    return clauses


def _is_scope(phrase: str, clause: str) -> bool:
    """Whether a phrase says on which occasions the clause after it holds: "for SQL, use …"."""
    order = _order(clause) if phrase.endswith(", ") else None
    if order is None:
        return False
    is_manner = order.forbids or phrases.MANNER.match(order.action)
    return bool(phrases.WHEN.match(phrase) or (is_manner and phrases.FOR_A_KIND.match(phrase)))


@lru_cache(maxsize=32)  # Each test of a clause starts from this.
def _order(clause: str) -> _Order | None:
    """What a clause tells its reader to do."""
    if clause.startswith("didn"):  # An order only in "I'd rather you didn't".
        return None
    rest = _after(phrases.ADVERB, clause)
    for _ in range(2):
        rest = _after(phrases.ADVERB, _after(phrases.ADDRESS, rest))
    forbids = phrases.NEGATIVE.match(rest) is not None
    rest = _after(phrases.ADVERB, _after(phrases.NEGATIVE, rest))
    lead = clause[: len(clause) - len(rest)]
    if stopped := re.match(r"(?:stop|quit|avoid|refrain from) (?=[a-z]+ing\b)", rest):
        return _Order(lead, rest[stopped.end() :], True)
    ending = r" \S|[.!]?$|," if lead.endswith("always ") else r" \S|[.!]?$"
    verb = re.match(rf"([a-z][a-z-]+)(?:{ending})", rest)
    if verb is None or (phrases.HAS_SUBJECT.match(rest) and not phrases.ADDRESS.match(lead)):
        return None
    is_verb = verb[1] not in phrases.NO_VERB and not phrases.NOT_A_VERB.search(verb[1])
    is_order = is_verb or phrases.VERB_PHRASE.match(rest) or phrases.REPLY.match(rest)
    return _Order(lead, rest, forbids) if is_order else None


def _directs_for_good(clause: str, text: str, start: int, lasts: bool) -> bool:
    if obliged := phrases.OBLIGED.match(clause):
        subject = obliged["subject"]
        if not phrases.ADDRESS.match(clause) and not _order(clause):
            return lasts or bool(not start and phrases.LASTING.search(clause) and _is_kind(subject))
    if phrases.CUSTOM.match(clause):
        return lasts or bool(phrases.LASTING.search(text))
    ends_so = re.search(r", (?:always|never|ever)\W*$", text)
    if (lasts or ends_so) and phrases.WANTS.match(clause):
        return True
    if not start and re.match(r"when(?:ever)? i (?:ask|say)\b[\w ]{3,40} (?:give|use|show) ", text):
        return True  # The comma after its occasion is missing.
    if (order := _order(clause)) is None:
        return False
    is_manner = phrases.MANNER.match(order.action)
    is_addressed = is_manner or order.forbids or phrases.ADDRESS.match(clause)
    if start and phrases.DESCRIBES.match(text) and not is_addressed:
        return False
    if start and not lasts and re.search(r"\bnow(?:,|\W*$)", clause):
        return False  # "… but always write the new field now" describes a change to make.
    if start and not (
        order.lead
        or is_manner
        or _opens_with_scope(text, start)
        or phrases.POLITE.fullmatch(text[:start])
    ):
        return False  # After a comma, a bare word is as likely a name or an item of a list.
    opens_so = phrases.LASTING.match(text) and not re.match(r"always|never", text)
    if lasts or ends_so or opens_so or phrases.LASTING.search(order.lead):
        return True
    if phrases.ENSURE.match(order.action):
        return bool(re.search(r"(?:you|they) (?:always|never)", clause))
    if start:
        return False
    if phrases.USUALLY.search(clause):
        return bool(is_manner or order.forbids) and not phrases.AT_HAND.search(clause)
    # Not "make the button always visible", where the word is about the thing that is made.
    if order.forbids and re.search(r"\bany ?more\W*$", clause):
        return True
    closing = phrases.LASTING.search(order.action.partition(",")[0])
    if closing is None or closing.group() in ("always", "never"):
        return False
    is_an_occasion = re.match(r"when|every|each|without|unless", closing.group())
    return bool(
        order.forbids or is_manner or (is_an_occasion and not phrases.REQUEST.match(clause))
    )


def _opens_with_scope(text: str, start: int) -> bool:
    return bool(phrases.SCOPE.match(text)) and text.find(", ") == start - 2


def _directs_in_general(clause: str, is_scoped: bool, is_short: bool) -> bool:
    """In a long turn, an order is likely a part of the task, unless it is exact or solemn."""
    if any(sign.match(clause) for sign in (phrases.NONE_OF, phrases.REPLY, phrases.WANTS_ALL)):
        return True
    if phrases.CUSTOM.match(clause):
        is_firm = re.match(r"we (?:use|prefer|only|don'?t use)", clause)
        return bool(is_firm or phrases.CONTRAST.search(clause))
    if choice := re.fullmatch(r"([a-z]+),? (?:not|over) ([a-z]+)\W*", clause):
        return all(re.fullmatch(phrases.PLURAL, word) or word in _TOOLS for word in choice.groups())
    if re.match(r"when you [a-z]+ (?!the |this |it )[a-z]+ (?:use|keep|always|never) ", clause):
        return True
    order = _order(clause.removeprefix("we ") if " our " in clause else clause)
    if order is None:
        obliged = phrases.OBLIGED.match(clause)
        subject = obliged["subject"] if obliged else ""
        is_binding = phrases.WORKMANSHIP.search(subject) or re.match(_FOR_ALL, clause)
        return bool(is_binding and _is_kind(subject) and len(clause) < MAX_SENTENCE / 3)
    is_exact = "xxx" in clause or "@" in clause
    if len(clause) > _LONGEST_ORDER and not is_exact:
        return False
    if re.match(r"remember|don'?t forget", order.lead) and re.search(r"(?:,| and) not ", clause):
        return True  # A reminder of which way is right.
    is_personal = is_scoped or re.search(r"\b(?:you|your|our|all)\b", clause)
    if not (is_short or is_personal or (is_exact and " names " in clause)):
        return False
    if re.match(r"let|we |(?:can|could|would|will) you", order.lead):
        return False  # These propose a piece of work.
    if re.match(r"it(?:'s| is) .* to $", order.lead) and not is_exact:
        return False  # "It's important to stay calm" is a view.
    if ensured := phrases.ENSURE.match(order.action):
        is_for_all = ensured["subject"].startswith(("all ", "every "))
        return (is_for_all and is_exact) or bool(phrases.WHEN.search(clause))
    if phrases.REPLY.match(order.action):
        return True
    if occasion := phrases.WHEN.search(clause):  # In "Describe a time when you lost", it is none.
        return not re.search(r"\b(?:an?|my|it) (?:\w+ )*$", clause[: occasion.start()]) or bool(
            order.forbids or phrases.MANNER.match(order.action) or phrases.ADDRESS.match(clause)
        )
    if order.forbids:
        if re.fullmatch(r"[a-z]+i[sz]ing\W*", order.action):
            return True  # "Quit apologizing", unlike "stop running", names a habit.
        return _forbids_in_general(order.action)
    if re.match(
        r"start [a-z]+ing ", order.action
    ):  # "Start ending names with '_x'" begins a habit.
        return is_exact or " your " in clause
    if is_scoped:
        return True
    if order.lead.startswith("only") and phrases.GENERIC.match(order.action.partition(" ")[2]):
        return True
    return _is_a_manner(order.action)


def _bans_a_method(clause: str) -> bool:
    order = _order(clause) if phrases.METHOD.search(clause) else None
    return bool(order and order.forbids and not phrases.AT_HAND.search(clause))


def _forbids_in_general(action: str) -> bool:
    verb, _, thing = action.partition(" ")
    thing = re.sub(r"^(?:me |(?:directly |straight )?(?:to|on|in|with) )", "", thing)
    thing = "" if re.match(r"i\b|i'm|any other|more than|\d", thing) else thing
    is_general = verb != "be" and thing.strip(".! ") and not phrases.DEFINITE.match(thing)
    is_a_kind = re.match(rf"the (?:word|phrase|\S+ flag|{phrases.PLURAL}, )", thing)
    return bool(is_general or is_a_kind or phrases.PLACE.match(action))


def _is_a_manner(action: str) -> bool:
    """Whether it says how a kind of work is done: "name branches feat/x", "use tabs"."""
    manner = phrases.MANNER.match(action)
    if not manner:
        return False
    verb, thing = action.partition(" ")[0], action[manner.end() :]
    if phrases.UNIVERSAL.search(thing) or re.search(
        rf"xxx (?:in|to) (?:y?our) \w+ {phrases.PLURAL}", thing
    ):
        return True
    if phrases.DEFINITE.match(thing):
        return False
    if thing.startswith(("both ", "any other ", "another ")):
        return False
    if verb in ("use", "prefer", "favour", "favor", "stick", "default", "avoid"):
        is_for_one = re.search(
            r"\b(?:to \w+ (?:the|it|a)|(?:for|in|on|from) the|it|\d{4})\b", thing
        )
        word = thing.strip(".! ")
        is_a_kind = " " in word or word in _TOOLS or re.fullmatch(phrases.PLURAL, word)
        return verb == "prefer" or bool(is_a_kind and not is_for_one)
    is_one_off = verb in ("add", "include", "show", "give", "book", "schedule", "put", "write")
    how = r" (?:in|with|as|under|using) (?!the |an? )" if is_one_off else r" \w"
    generic = phrases.GENERIC.match(thing)
    return bool(generic and re.match(how, thing[generic.end() :]))


def _is_kind(subject: str) -> bool:
    """Such as "commit messages" and "every PR". "The button" is one thing."""
    if subject.startswith(("all ", "every ", "any ", "each ")):
        return not subject.startswith(("all the", "all of"))
    is_plural = re.fullmatch(rf"(?:[\w-]+ ){{0,2}}{phrases.PLURAL} ", subject)
    return bool(is_plural and subject.split()[0] not in phrases.NO_VERB - {"your", "our"})


def _is_own_limit(clause: str) -> bool:
    if phrases.ABSTAINS.match(clause) or phrases.FOLLOWS.match(clause):
        return True
    found = phrases.AVERSION.match(clause) or phrases.HABIT.match(clause)
    if (
        not found
        or phrases.PARTICULAR.match(clause, found.end())
        or phrases.OCCASIONAL.search(clause)
    ):
        return False
    # "I don't like blue" may be a remark on what was just proposed.
    thing = clause[found.end() :].strip(" .!")
    return not found.group().endswith("like") or " " in thing or thing.endswith(("s", "ing"))


def _without_preamble(text: str, start: int) -> str:
    """What leads up to the rule goes, unless it says when or why the rule holds."""
    lowered = masked(text)
    marks = [mark for mark in phrases.CLAUSE.finditer(lowered) if mark.end() <= start]
    for mark in marks[:-1]:
        part = _after(phrases.POLITE, lowered[mark.end() : start])
        if phrases.SCOPE.match(part) or _order(part) or phrases.CUSTOM.match(part):
            return text[mark.end() :]
    joint = marks[-1].group()
    is_reason = joint.endswith("so ") or joint == " and "
    return text if is_reason or phrases.REFERS_BACK.search(lowered[start:]) else text[start:]


def _completed(text: str, sentences: list[Sentence], place: int) -> str | None:
    """With the neighbour that it needs: "Black is our formatter. Always run it.\""""
    lowered = masked(text)
    if has_value(text):
        return text
    pointer = phrases.REFERS_BACK.search(lowered)
    before = sentences[place - 1].text if place else ""
    is_named_before = pointer and has_value(before) and pointer.group() in ("this", "it")
    if pointer and (is_named_before or len(_subject_words(lowered[: pointer.start()])) < 2):
        is_usable = before and len(before) < MAX_SENTENCE / 2 and "?" not in before
        if is_usable and len(_subject_words(masked(before))) > 1 and not _points_back(before):
            return f"{before}{'' if before[-1] in '.!' else ':'} {text}"
        if len(_subject_words(lowered)) < 3:
            return None
    if re.search(r"\b(?:a|some) (?:specific|particular|certain|new|standard) (?!one)\w+", lowered):
        after = sentences[place + 1].text if place + 1 < len(sentences) else ""
        if not has_value(after) or re.match(r"always|from now|for |start|end", after, re.I):
            return None  # It only announces a rule.
        return f"{text} {after}"
    return text if _subject_words(lowered) else None


def _points_back(text: str) -> bool:
    return bool(re.match(r"(?:\w+, )?(?:this|these|that)\b", text, re.IGNORECASE))


def _subject_words(lowered: str) -> list[str]:
    return terms(phrases.EMPTY_WORDS.sub("", phrases.LASTING.sub("", lowered)))


def _parts(text: str) -> Iterator[str]:
    """Two orders in one sentence are two rules if one has a value, which may change by itself."""
    if pair := _PAIR.fullmatch(text):
        lead, verb, thing = pair["lead"], pair["verb"], pair["object"]
        other = re.sub(r"\b(?:them|it)$", thing, pair["other"])
        if " " not in other:
            other = f"{other} {thing}"
        elif other == pair["other"] and not phrases.MANNER.match(other):
            other = f"{verb} {other}"
        yield f"{lead}{verb} {thing} {pair['first']}."
        yield f"{lead}{other} {pair['second']}."
        return
    lowered = masked(text)
    for joint in re.finditer(r",? and (?:also )?", lowered) if has_value(text) else ():
        order = _order(lowered[joint.end() :])
        is_own = order and (
            phrases.MANNER.match(order.action) or phrases.ENSURE.match(order.action)
        )
        if is_own and not (phrases.SCOPE.match(lowered) or phrases.REFERS_BACK.search(lowered)):
            yield text[: joint.start()]
            yield text[joint.end() :]
            return
    yield text
