"""Reads a plain English clause as a subject, a relation and a value, whatever it is about.

"The cache TTL is 60 s" and "Cache TTL raised to 5 minutes" both give a duration for {cache, ttl}.
A clause that fits no shape gives nothing. `rivalry.py` compares two statements.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from wellworn.facts.change import vocabulary as words
from wellworn.facts.extractor.sincerity import asserted_sentences
from wellworn.text.details import NEGATIONS
from wellworn.text.english import (
    COMMON_WORDS,
    EVERYDAY_WORDS,
    MONTHS,
    NAMES_AND_WORDS,
    NUMBER_WORDS,
    STOP_WORDS,
    WEEKDAYS,
)
from wellworn.text.spans import without_envelope
from wellworn.text.terms import fold, terms

#: A longer text says many things, and one changed value would not make it outdated.
_MAX_CHARACTERS = 500
_MAX_SUBJECT, _MAX_PREDICATE = 7, 10

_TOKEN = re.compile(r"""["“`][^"“”`]+["”`]|[-$€£¥#@~/.]*\w(?:[\w/:.,@'+#-]*[\w+#/])?[%°]?""")
_BREAK = re.compile(
    r"[,;] | [-–—]+ |—|[()]| (?:but|so|because|since|due to|after(?! \d)|as of) "
    r"| and (?=(?:the|we|i|our|my|it)\b)",
    re.IGNORECASE,
)
_LABEL = re.compile(r"([^:=]{1,50}?)(?:: | ?= ?| -> | → )(.+)")
_ROLES = ("user", "human", "me", "assistant", "ai", "bot", "customer", "agent")
_TOPIC_THEN_IT = re.compile(r"^\w+ed (?:the|our) ([\w ]{1,30}), it\b")
_NUMBER = re.compile(r"[-~v]?([$€£¥]?)(-?\d[\d,.:/-]*(?:e-?\d+)?)(\D{0,8})")
_CONTRACTIONS = (
    (re.compile(r"\b(?:can't|cannot)\b"), "can not"),
    (re.compile(r"\bwon't\b"), "will not"),
    (re.compile(r"n't\b"), " not"),
    (re.compile(r"'(?:ll|ve)\b|\b[Ll]et's\b"), lambda m: "we" if m[0][0] in "Ll" else ""),
    (re.compile(r"'(?:re|m)\b|'s(?= (?:been|now|not|no|at|in|on|the|\d))"), " is"),
    (re.compile(r"\b(?:are|is) going to\b|\b(?:decided|agreed) to\b"), "will"),
    (re.compile(r"\b(?:go(?:ing)?|went) with\b|\b(?:chose|picked|settled on)\b"), "use"),
    (re.compile(r"\b(?:(?:is|has) )?(?:took|takes|taken|taking) over as\b"), "is now the"),
    (re.compile(r"\bis (?:now )?(?:in charge of|responsible for)\b"), "leads"),
    (re.compile(r"^(\D*\bevery) (?=(?:minute|hour|day|week|month)\b)"), r"\1 1 "),
    (re.compile(r"\bis (?:now )?on[ -](call|duty)\b"), r"is the on-\1 person"),
    (re.compile(r"\bis on(?=(?: now| again)?\W*$)"), "is enabled"),
    (re.compile(r"\b(?:was|were|has been|have been) rewritten\b"), "is now written"),
)

Terms = frozenset[str]


class Word(NamedTuple):
    text: str
    """Folded."""
    stem: str
    """Empty for a word that carries no meaning of its own."""
    is_name: bool
    is_amount: bool


@dataclass(frozen=True)
class Statement:
    subject: Terms
    """What it is about, with any conditions: "in staging, the timeout" is {staging, timeout}."""
    value: Terms = frozenset()
    kind: str = "word"
    """`name`, `word`, or what an amount measures: `number`, `money`, `clock`, `date` and so on."""
    verb: str = ""
    """Empty for "is", and for a verb that only announces a change."""
    preposition: str = ""
    unit: Terms = frozenset()
    """The words around an amount, as in "port 5433" and "6 nodes"."""
    person: str = ""
    """`i` or `we`, if it is about the speaker."""
    is_definite: bool = False
    """Its subject has "the" or "my"."""
    is_one_of_many: bool = False
    """Its value has "a", "also" or "can"."""
    is_negated: bool = False
    change: str = ""
    """The word by which it announces a change, such as "now" or "move"."""
    dropped: Terms = frozenset()
    """The value that it gives up by name: "scrap Redis"."""
    ends_in_slot: bool = False
    """Its subject ends in a word such as "colour", and its value is short."""

    @property
    def is_amount(self) -> bool:
        return self.kind not in ("name", "word")


@lru_cache(maxsize=4096)
def statements(text: str) -> tuple[Statement, ...]:
    """What the text asserts. Questions, wishes and reports of the past give nothing."""
    text = without_envelope(text)
    if len(text) > _MAX_CHARACTERS:
        return ()
    return tuple(found for sentence in asserted_sentences(text) for found in _read(sentence))


def plain_wording(sentence: str) -> str:
    """With contractions written out, and idioms in their simplest form."""
    for pattern, plain in _CONTRACTIONS:
        sentence = pattern.sub(plain, sentence)
    return sentence


def _read(sentence: str) -> Iterator[Statement]:
    if words.UNSETTLED.search(sentence):
        return
    sentence = plain_wording(sentence)
    sentence, reversals = words.REVERSAL.subn("", sentence)
    is_news = bool(reversals or words.NEWS.search(sentence))
    setting: Terms = frozenset()
    sentence = _TOPIC_THEN_IT.sub(r"the \1 ", sentence)
    if label := _LABEL.fullmatch(sentence):
        name, sentence = read_words(label[1]), label[2]
        if name and not (name[0].text in words.HEADINGS or is_past(name[0])):
            rest = read_words(sentence)
            if len(rest) <= 4 and not _split(rest) and not _is_speech(label[1], rest):
                sentence = f"the {label[1]} is {sentence}"
            else:
                setting = _stems(name)
    for clause in _BREAK.split(sentence):
        if given_up := _given_up(clause):
            yield replace(given_up, subject=given_up.subject | setting)
        said = read_words(words.ASIDES.sub(" ", clause))
        while said and said[0].text in words.OPENERS:
            del said[0]
        if said and said[0].text in words.PREPOSITIONS and not _split(said):
            setting |= _stems(said)  # "In staging, ..."
        elif found := _announced(said) or _plain(said):
            yield replace(
                found,
                subject=found.subject | setting,
                change=found.change or ("now" if is_news else ""),
                is_one_of_many=found.is_one_of_many or bool(words.BESIDES.search(clause)),
            )


def _is_speech(label: str, rest: list[Word]) -> bool:
    """ "Jon: Thanks, Gina!" is a line of a transcript, and gives no value to a thing called Jon."""
    names = read_words(label)
    is_name = label.istitle() and all(w.is_name or w.text in NAMES_AND_WORDS for w in names)
    return (is_name or label.lower() in _ROLES) and not any(word.is_amount for word in rest)


def read_words(text: str) -> list[Word]:
    return [_word(token, place == 0) for place, token in enumerate(_TOKEN.findall(text))]


@lru_cache(maxsize=1 << 14)
def _word(token: str, is_first: bool) -> Word:
    text = fold(token.strip('"“”`'))
    singular = text.removesuffix("s")
    is_day = token[0].isupper() or len(text) > 3
    number = _NUMBER.fullmatch(text)
    is_label = token[-1] in "DHX" and token[:-1].isdigit()  # Seat 3D, not three days.
    if (
        (number and (not number[3] or number[3] in words.UNITS) and not is_label)
        or text in NUMBER_WORDS
        or text in words.TIMES
        or (is_day and (text in MONTHS or singular in WEEKDAYS or text in WEEKDAYS))
    ):
        return Word(text, str(NUMBER_WORDS.get(text, text)), False, True)
    is_marked = not token.replace("'", "").replace("-", "").isalpha() or not token[1:].islower()
    is_common = text in COMMON_WORDS or singular in EVERYDAY_WORDS or text in EVERYDAY_WORDS
    is_name = (is_marked and len(token) > 1) or (token[0].isupper() and not is_first)
    is_name = (is_name or (token[0].isupper() and not is_common)) and text != "i"
    if text in words.SIDES:
        return Word(text, text, is_name, False)
    if len(token) == 1 and token.isupper() and text != "i" and not is_first:
        return Word(text, text, True, False)
    stem = "" if text in STOP_WORDS or text == "new" else next(iter(terms(text)), "")
    return Word(text, text if " " in text or "/" in text else stem, is_name and bool(stem), False)


def _stems(said: Sequence[Word]) -> Terms:
    return frozenset(word.stem for word in said if word.stem)


def is_past(word: Word) -> bool:
    is_regular = word.text.endswith("ed") and not word.text.endswith("eed") and len(word.text) > 3
    return is_regular or word.text in words.IRREGULAR_PAST


def _given_up(clause: str) -> Statement | None:
    """ "Scrap Redis", "we switched from Jest to Vitest", "not Bean Bros"."""
    found = words.GIVING_UP.search(clause)
    if not found or words.NOT_DONE.search(clause, 0, found.start()):
        return None
    before, after = (
        read_words(clause[: found.start()]),
        read_words(f"x {clause[found.end() :]}")[1:],
    )
    if found["passive"]:
        before, after = [], [*before, Word("to", "", False, False), *after]
    elif found[0].lower().startswith("replac") and all(word.is_name for word in before):
        before = []  # "Kafka replaces RabbitMQ".
    stop = next((n for n, w in enumerate(after) if w.text in words.AFTER_A_VALUE), len(after))
    dropped = _stems(after[:stop])
    if not 0 < len(dropped) <= 3:
        return None
    # "For" names the purpose, but in "swap X for Y" and "ditched X for Y" it names the new value.
    is_exchange = found[0].lower().endswith("ed") and all(w.is_name for w in after[stop + 1 :])
    rest = after[stop + (is_exchange or "swap" in found[0].lower()) :]
    purpose = next((rest[n:] for n, w in enumerate(rest) if w.text in ("for", "as", "in")), [])
    about = _stems([w for w in (*before, *purpose) if w.text not in words.OPENERS]) - words.LIGHT
    person = "i" if any(word.text in ("i", "my") for word in before) else ""
    return Statement(about, dropped=dropped, person=person, change="drop")


def _announced(said: list[Word]) -> Statement | None:
    """ "The TTL was raised to 5 minutes", or "we raised the TTL from 60 s to 5 minutes"."""
    texts = [word.text for word in said]
    to = next((n for n, text in enumerate(texts) if text in ("to", "into", "until")), None)
    if to is None or not NEGATIONS.isdisjoint(texts) or not words.NEEDS.isdisjoint(texts[:to]):
        return None
    verbs = [n for n in range(to) if said[n].stem in words.CHANGES]
    # In the present tense it is an order, or stands right before "to": "shift" is also a noun.
    past = [n for n in verbs if is_past(said[n])]
    verbs = past or [n for n in verbs if n == 0 or not said[n - 1].stem or n == to - 1]
    if not verbs and not (to > 1 and texts[to - 1] in ("up", "down")):
        return None
    if verbs:
        place, verb = verbs[-1], said[verbs[-1]].stem
    else:
        place, verb = (0 if is_past(said[0]) else to - 2), "adjust"
    origin = next((n for n in range(place, to) if texts[n] in ("from", "out")), to)
    before = [w for w in said[:place] if w.text not in words.AUXILIARIES]
    between = [w for w in said[place + 1 : origin] if w.text not in words.PARTICLES]
    if _stems(before) and between:
        before = []  # Whoever made the change.
    found = _with_value([*before, *between], _without_its_date(said[to + 1 :]))
    if (
        not found
        or not (found.subject or found.unit)
        or (verb not in words.MOVES and not found.is_amount)
    ):
        return None
    is_own = any(word.text == "my" for word in (*before, *between))
    subject = found.subject or (found.unit if any(w.is_name for w in said[to:]) else frozenset())
    person = "i" if is_own else ""
    return replace(found, subject=subject, change=verb, person=person, is_one_of_many=False)


def _without_its_date(value: list[Word]) -> list[Word]:
    """In "moved to Berlin in March", the month says when it changed, and is not the place."""
    start = next((n for n, word in enumerate(value) if word.text in ("in", "on")), 0)
    when = value[start + 1 :]
    is_date = all(word.is_amount for word in when) and _measure(when) in ("date", "weekday")
    return value[:start] if start and is_date and not _measure(value[:start]) else value


def _split(said: list[Word]) -> int | None:
    """Where the verb starts."""
    texts = [word.text for word in said]
    if texts[:1] in (["i"], ["we"]):
        return 1
    if len(said) > 1 and is_past(said[0]) and words.COPULAS.isdisjoint(texts):
        return None  # A line of a log: "deployed build 411".
    places = range(1, min(len(said) - 1, _MAX_SUBJECT + 1))
    if place := next((n for n in places if texts[n] in words.AUXILIARIES), None):
        return place
    for n in places:
        if said[n].is_name or said[n].is_amount or not said[n - 1].stem:
            continue
        agrees = texts[n].endswith("s") != texts[n - 1].endswith("s") or said[n - 1].is_name
        follows = said[n + 1].is_amount or texts[n + 1] in words.PREPOSITIONS
        if (said[n].stem in words.VERBS and agrees) or (texts[n].endswith("s") and follows):
            return n
    return None


def _plain(said: list[Word]) -> Statement | None:
    """ "The staging database is on port 5433", "Priya owns billing", "we use Jest for tests"."""
    is_order = len(said) > 2 and said[0].stem in words.ORDERS and said[0].text == said[0].stem
    if said and (said[0].text == "use" or (is_order and said[1].text in words.PREPOSITIONS)):
        said = [_word("we", True), *said]
    if not (place := _split(said)):
        return None
    subject, rest, helpers = said[:place], said[place:], set()
    while rest and (rest[0].text in words.AUXILIARIES or rest[0].text in NEGATIONS):
        helpers.add(rest.pop(0).text)
    if not rest or not words.PAST_HELPERS.isdisjoint(helpers):
        return None
    is_copula = not words.COPULAS.isdisjoint(helpers)
    has_object = len(rest) > 1 and not (rest[0].is_name or rest[0].is_amount)
    verb = ""
    if is_copula:
        is_linked = has_object and rest[1].text in words.PREPOSITIONS
        is_state = any(rest[0].stem in group for group in words.CHOICES) and not _measure(rest)
        if (
            has_object
            and rest[0].stem
            and not is_state
            and (is_linked or rest[0].stem in words.VERBS)
        ):
            verb = rest.pop(0).stem
    elif is_past(rest[0]):
        return None
    elif helpers & {"has", "have"}:
        verb = "have"
    else:
        verb = rest.pop(0).stem or "have"
    if subject[0].text == "we" and verb in words.HOUSES and (place := _after_object(rest)):
        subject, rest = rest[:place], rest[place:]  # "We keep the carts in Redis" is about carts.
    is_role = is_copula and not verb and rest[0].text in ("the", "our", "my")
    is_held = verb in words.HOLDS and rest and rest[0].text not in words.PREPOSITIONS
    is_held = is_held and not (rest[-1].is_amount and rest[0].is_name)  # "Staging runs Node 20".
    if (is_role or is_held) and all(w.is_name for w in subject) and not rest[0].is_amount:
        subject, rest = rest, subject  # The holder is the value.
    if not (found := _with_value(subject, rest)):
        return None
    verb = "" if verb in words.AS_GOOD_AS_IS else verb
    about = found.subject
    if subject[0].text in ("i", "we"):
        about = (about | {verb}) - words.LIGHT - {""} or found.unit
    return replace(
        found,
        subject=about,
        verb=verb,
        is_negated=not NEGATIONS.isdisjoint(helpers),
        is_one_of_many=found.is_one_of_many or "can" in helpers,
    )


def _after_object(rest: list[Word]) -> int | None:
    """Where "in Redis" starts in "the carts in Redis"."""
    if not rest or rest[0].text not in ("the", "our"):
        return None
    places = range(2, min(len(rest) - 1, _MAX_SUBJECT))
    return next((n for n in places if rest[n].text in words.PREPOSITIONS - {"of", "for"}), None)


def _with_value(subject: list[Word], rest: list[Word]) -> Statement | None:
    owners = {word.text for word in subject}
    if not rest or len(rest) > _MAX_PREDICATE or not words.VAGUE.isdisjoint(owners):
        return None
    if subject and subject[0].text in ("a", "an"):
        return None
    preposition = rest[0].text if rest[0].text in words.PREPOSITIONS and len(rest) > 1 else ""
    rest = rest[bool(preposition) :]
    start = next((n for n, word in enumerate(rest) if word.stem), 0)
    stop = next((n for n in range(start + 1, len(rest)) if _opens_condition(rest, n)), len(rest))
    phrase, conditions = rest[:stop], rest[stop:]
    kind, value, unit = read_value(phrase, preposition)
    if not value:
        return None
    return Statement(
        subject=_stems([*subject, *conditions]),
        value=value,
        kind=kind,
        preposition=preposition,
        unit=unit,
        person="i" if owners & {"i", "my"} else "we" if owners & {"we", "our"} else "",
        is_definite=bool(owners & {"the", "my", "our"}) or any("'s" in text for text in owners),
        ends_in_slot=bool(subject) and _is_slot(subject[-1]) and len(value) <= 2,
        is_one_of_many=rest[0].text in ("a", "an", "another", "some") and not preposition,
    )


def _is_slot(word: Word) -> bool:
    """A name such as `LOG_LEVEL` is a setting."""
    return word.stem in words.SLOTS or "_" in word.text


def _opens_condition(rest: list[Word], place: int) -> bool:
    """ "For admins" does. "At 3pm" after "on Friday" is more of the value."""
    if rest[place].text not in words.CONDITIONS or place + 1 == len(rest):
        return False
    following = rest[place + 1]
    is_time = following.is_amount and _measure([following]) in ("clock", "date", "weekday")
    return not (is_time and _measure(rest[:place]) in ("clock", "date", "weekday"))


def read_value(phrase: list[Word], preposition: str) -> tuple[str, Terms, Terms]:
    """Its kind, its terms and its unit."""
    kind = _measure(phrase)
    names = [word for word in phrase if word.is_name and not (kind and word.text in words.UNITS)]
    # "12 Dock Road" and "in room 4" are places.
    is_place = kind == "number" and (
        (phrase[0].is_amount and len(names) > 1) or (preposition == "in" and phrase[-1].is_amount)
    )
    if not kind or is_place:
        return "name" if names or is_place else "word", _stems(phrase), frozenset()
    value: set[str] = set()
    for word in phrase:
        if number := word.is_amount and _NUMBER.fullmatch(word.text):
            value |= {number[2].replace(",", ""), words.UNITS.get(number[3], ("", ""))[1]}
        elif word.is_amount or word.text in words.UNITS:
            value.add(words.UNITS.get(word.text, ("", word.stem))[1])
    if len(value - {""}) == 2 and (unit := next((u for u in value if u in words.SECONDS), "")):
        count = max(value - {unit})
        value = {str(int(count) * words.SECONDS[unit]), "s"} if _is_count(count) else value
    # In "$29 a month", the month is a unit that both amounts must have.
    rate = [b for a, b in pairwise(phrase) if a.text in words.RATES and not b.is_amount]
    others = [w for w in phrase if not w.is_amount and w.text not in words.UNITS]
    return kind, frozenset(value - {""}), _stems([*others, *rate]) - words.LIGHT


def _is_count(text: str) -> bool:
    return text.isdecimal() and len(text) < 12


def _measure(phrase: Sequence[Word]) -> str:
    """What its first amount measures; nothing if it has none."""
    amounts = [n for n, word in enumerate(phrase) if word.is_amount]
    if not amounts:
        return ""
    texts = [word.text for word in phrase[amounts[0] :]]
    if any(phrase[n].text in MONTHS for n in amounts):
        return "date"
    if texts[0] in WEEKDAYS or texts[0].removesuffix("s") in WEEKDAYS:
        return "weekday"
    if texts[0] in words.TIMES:
        return words.TIMES[texts[0]]
    number = _NUMBER.fullmatch(texts[0])
    currency, digits, suffix = number.groups() if number else ("", "", "")
    if currency:
        return "money"
    if ":" in digits:
        return "clock"
    if digits.count("-") == 2 or digits.count("/") == 2:
        return "date"
    return words.UNITS.get(suffix or "".join(texts[1:2]), ("number",))[0]
