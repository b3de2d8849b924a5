"""Finds what a model cited in a message, and sets the claim beside it word by word."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property

from wellworn.facts.claim import USER
from wellworn.facts.extractor.sincerity import MAX_CHARACTERS, own_sentences
from wellworn.facts.grounding import clauses, cues, literals
from wellworn.facts.grounding.clauses import LISTENER, SOMEONE, SPEAKER, WE, Mood, Sign, Word
from wellworn.facts.grounding.cues import Cue
from wellworn.text.entities import is_common
from wellworn.text.spans import sentences, without_envelope
from wellworn.text.terms import terms

# The share of a quote's words that must be in the message, since small models copy inexactly.
_QUOTED = 0.65
_MAX_SENTENCES = 6
_MAX_QUOTE = 2_000
_USERS_NAME = re.compile(r"(?:[Tt]he )?[Uu]ser's name is (\w+).*")


@dataclass
class Comparison:
    claim: list[Word]
    evidence: list[Word]
    """The cited sentences."""
    message: list[Word]
    context: Sequence[Word] = ()
    known: Sequence[Word] = ()
    _sources: dict[Word, list[Word]] = field(default_factory=dict)

    @cached_property
    def content(self) -> list[Word]:
        """The claim's words that need evidence."""
        content = [word for word in self.claim if is_content(word)]
        return content or [word for word in self.claim if word.stem and not word.cue][-1:]

    @cached_property
    def shared(self) -> list[Word]:
        """Those that the evidence has."""
        evidence = {*self.evidence}
        return [word for word in self.content if not evidence.isdisjoint(self.sources(word))]

    @cached_property
    def own(self) -> list[Word]:
        """Those that the model brought in, names and numbers aside."""
        return [
            word
            for word in self.content
            if not (literals.kind(word) or self.sources(word))
            if not any(is_same(word, other) for other in self.context)
        ]

    @cached_property
    def omitted(self) -> list[Word]:
        """The evidence's words that the claim does not take up."""
        taken = {source for word in self.claim for source in self.sources(word)}
        return [word for word in self.evidence if is_content(word) and word not in taken]

    def sources(self, word: Word) -> list[Word]:
        """Where a word of the claim comes from: its places in the clauses most like its own."""
        if word not in self._sources:
            found = [other for other in self.evidence if is_same(word, other)] or [
                other for other in self.message if is_content(word) and is_same(word, other)
            ]
            openings = {other.clause[0] for other in found}
            overlaps = {first: _overlap(word.clause, first.clause) for first in openings}
            most = max(overlaps.values(), default=0)
            self._sources[word] = [other for other in found if overlaps[other.clause[0]] == most]
        return self._sources[word]

    @cached_property
    def subject(self) -> frozenset[str]:
        """The person whom the claim is about, if any. "My birthday" is about the speaker."""
        clause = self.claim[0].clause
        if clause[0].text == "my" and not any(word.subject for word in clause[:3]):
            return SPEAKER
        return next((word.subject for word in clause if word.subject), frozenset())

    def is_of_another(self, word: Word, source: Word) -> bool:
        """Whether the claim says this word of one person, and the message says it of another."""
        claimed, said = self.subject, source.subject
        if claimed == SPEAKER and _is_a_third_person(word, source):
            return True
        if not claimed or claimed == SOMEONE or word.stem in claimed:
            return False
        if said in (LISTENER, SOMEONE):
            return claimed == SPEAKER and not any(other.is_person for other in self.claim)
        naming = [other for other in self.message if other.stem in claimed]
        if said not in (frozenset(), SPEAKER, WE):
            if source.stem in said or any(same_stem(s, w.stem) for s in said for w in self.claim):
                return False
            # "My manager" can be the Ana of a known fact, but not an Ana whom the message names.
            is_named = any(other.is_name and other.stem in said for other in self.message)
            return claimed in (SPEAKER, WE) or is_named or bool(naming)
        if claimed in (SPEAKER, WE) or any(other.clause is source.clause for other in naming):
            return False
        if said == SPEAKER:
            if (
                self.claim[0].text == "my"
                and word.is_name
                and word.text_beside(-1) in ("is", "now")
            ):
                return False  # "My manager is Ana" is about the speaker too.
            return not any(other.text == "it" for other in source.clause)
        return bool(naming) and all(map(_is_addressed, naming))


def compare(
    claim: str,
    entity: str,
    quote: str,
    message: str,
    speaker: str | None,
    context: Sequence[str],
    known: Sequence[str],
) -> Comparison | None:
    """`None` if the quote is not among the words that the speaker says in their own voice."""
    names = [part for part in entity.split() if not part.islower() and not is_common(part)]
    if message.count('"') % 2:
        message = re.sub(r'(?<=\d)"', "", message)  # Inches, which open no quotation.
    said = clauses.read(own_sentences(without_envelope(message)), names)
    aliases = _names_of(speaker, known)
    claimed = clauses.read([_as_speaker(claim, aliases)], names)
    cited = _cited(clauses.read([_as_speaker(quote[:_MAX_QUOTE], aliases[:1])]), said, message)
    if not (cited and claimed):
        return None
    # A first word has a capital anyway, so only the entity can tell that it is a name.
    claimed[0].is_name &= not entity or claimed[0].written.removesuffix("'s") in names
    nearest = sorted(cited, key=lambda n: -_overlap(claimed, cited[n]))[:_MAX_SENTENCES]
    evidence = [word for number in sorted(nearest) for word in cited[number]]
    if 0 in nearest:
        evidence += _answered(context, said[0].clause, claimed)
    return Comparison(claimed, evidence, said, _read(context), _read(known))


def is_content(word: Word) -> bool:
    is_light = word.stem in cues.RELATIONS and not word.is_name
    return bool(word.stem) and not is_light and not word.cue and not literals.is_unit(word)


def is_same(word: Word, other: Word) -> bool:
    if not (word.stem and (other.stem or other.cue)):
        return False
    if literals.is_number(word):
        said = literals.numbers([other])
        return any(literals.same_number(a, b) for a in literals.numbers([word]) for b in said)
    if literals.is_name(word):
        return literals.is_named(word, [other])
    return same_stem(word.stem, other.stem) or word.stem in terms(other.text)


def same_stem(one: str, other: str) -> bool:
    """The stemmer knows only English, so a different ending is taken for an inflection."""
    if one == other:
        return True
    shorter, longer = sorted((one, other), key=len)
    stem = max(4, len(shorter) - 1, min(len(longer) - 3, 6))
    return len(shorter) >= stem and longer.startswith(shorter[:stem]) and longer.isalpha()


def text_of(words: Iterable[Word]) -> str:
    return " ".join(word.written for word in words)


def _overlap(these: Sequence[Word], those: Sequence[Word]) -> int:
    return len({word.stem for word in these if word.stem} & {word.stem for word in those})


def _is_a_third_person(word: Word, source: Word) -> bool:
    """ "My doctor" does not make one a doctor, and "the boss lives" is not "I live"."""
    before = source.text_beside(-1)
    if word.text_beside(-2) == "is" and word.text_beside(-1) in ("a", "an", "the"):
        is_someone = before in cues.MY or (before == "the" and source.subject != SPEAKER)
        return is_someone and not word.stem_beside(1)
    is_verb = word.text_beside(-1) == "i" and word.stem in cues.RELATIONS
    return (
        is_verb
        and source.text == word.text
        and word.text.endswith("s")
        and bool(source.stem_beside(-1))
    )


def _is_addressed(name: Word) -> bool:
    """As in "Thanks, Ana!" and "Hey Ana"."""
    return name.is_name and name is name.clause[-1] and len(name.clause) <= 2


def _read(texts: Iterable[str]) -> list[Word]:
    return clauses.read(part[:600] for text in texts for part in sentences(text[:MAX_CHARACTERS]))


def _names_of(speaker: str | None, known: Sequence[str]) -> list[str]:
    """The speaker's whole name and first name, or what the user is known to be called."""
    if speaker and speaker != USER:
        return [speaker, *speaker.split()[:1]]
    return [USER, *(found[1] for fact in known if (found := _USERS_NAME.fullmatch(fact)))]


def _as_speaker(text: str, aliases: Sequence[str]) -> str:
    """The text as the speaker would put it: "Ana's dog" is "my dog"."""
    names = "|".join((cues.NAMES_FOR_USER, *map(re.escape, aliases)))
    named = re.compile(rf"(?<![a-z])(?:{names})(['’]s|s(?= )|的)?(?![a-z_])", re.IGNORECASE)
    return named.sub(lambda found: " my " if found[1] else " I ", text).strip()


def _cited(quote: Sequence[Word], said: Sequence[Word], message: str) -> dict[int, list[Word]]:
    """The fewest sentences that hold the quote, by their number. An empty quote cites them all."""
    numbered: dict[int, list[Word]] = {}
    for word in said:
        numbered.setdefault(word.sentence, []).append(word)
    wanted = {word.stem for word in quote if word.stem} or {word.text for word in quote}
    if not wanted or not numbered:
        return numbered
    spellings = {word.stem or word.text for word in said} | {word.text for word in said}
    meant = {key if key in spellings else _respelt(key, spellings) for key in wanted}
    holds = {n: {k for w in words for k in (w.stem, w.text)} for n, words in numbered.items()}
    # A sentence with only function words, such as "I do!", counts if the quote has all of it.
    texts = {word.text for word in quote}
    cited = {n for n, words in numbered.items() if all(word.text in texts for word in words)}
    missing = meant.difference(*(holds[number] for number in cited))
    while holds[best := max(holds, key=lambda number: len(holds[number] & missing))] & missing:
        cited.add(best)
        missing -= holds[best]
    is_quoted = len(missing.difference(terms(message[:MAX_CHARACTERS]))) <= (1 - _QUOTED) * len(
        meant
    )
    return {number: numbered[number] for number in sorted(cited)} if is_quoted else {}


def _respelt(stem: str, spellings: Iterable[str]) -> str:
    for other in sorted(other for other in spellings if other[:2] == stem[:2]):
        is_long = min(len(stem), len(other)) > 4 and stem.isalpha()
        if same_stem(stem, other) or (is_long and SequenceMatcher(None, stem, other).ratio() > 0.8):
            return other
    return stem


def _answered(context: Sequence[str], reply: Sequence[Word], claim: Sequence[Word]) -> list[Word]:
    """The question that a "yes" or a "no" answers, as if the speaker had said it."""
    said = (part for turn in context for part in sentences(turn[-MAX_CHARACTERS:]))
    asked = [part for part in said if part.endswith(("?", "？"))]
    is_echo = len(reply) <= 3 and (reply[-1].text in cues.AUXILIARIES or reply[-1].cue is Cue.NOT)
    if not asked or not (reply[0].text in cues.YES | cues.NO or is_echo):
        return []
    is_no = any(word.text in cues.NO or word.cue is Cue.NOT for word in reply[:3])
    words = max((_read([question]) for question in asked), key=lambda q: _overlap(q, claim))
    for word in words:
        word.mood = Mood.ASSERTED
        word.subject = WE if word.subject in (LISTENER, SPEAKER) else word.subject
        if is_no:
            word.sign = Sign.PLAIN if word.is_negative else Sign.DENIED
    return words
