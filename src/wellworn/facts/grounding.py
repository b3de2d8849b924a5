"""The guard on model-written facts: does the source really say this?

It compares words, not meanings, so that it needs no second model. It drops some true paraphrases
in order to drop inventions, translations, reversals and statements pinned on the wrong person.
"""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from wellworn.facts.claim import USER
from wellworn.facts.extractor.sincerity import asserted_sentences
from wellworn.text.details import ENDINGS, NEGATIONS
from wellworn.text.english import word_set
from wellworn.text.entities import find_names
from wellworn.text.terms import fold, terms, words

# One word in this many may be the model's own, if it is not a name, a number or the last word.
_OWN_WORD_RATE = 4


# A claim may use the words after ">" when its source has one of those before it, or another such.
_PARAPHRASES = [
    (frozenset(terms(said)) | frozenset(terms(claimed)), frozenset(terms(claimed)))
    for said, _, claimed in (
        rule.partition(">")
        for rule in (
            "moved relocated settled home gezogen umgezogen 搬 > lives resides based wohnt lebt 住",
            "joined hired job > works employed",
            "fan fond favourite favorite passion > likes loves enjoys",
            "stand > dislikes hates",
            "rather favourite favorite > prefers",
            "got bought adopted > owns",
            "> named called name",
            "> allergic allergy",
            "> kids children",
            "went attended > visited",
            "going gonna > plans intends",
            "mag liebe > mag liebt",
            "spreche > spricht",
        )
    )
]
# `terms` leaves out English function words only.
_LINKING = frozenset(
    terms("""currently now recently really hat ist sind ein eine einen einem einer der die das sein
    mein meine seine seinen ihr ihre ihren est son
    sa ses un une le la les es tiene está su sus el una""")
)
_NAMES_FOR_USER = re.compile(
    r"\b(?:the )?user(?:'s)?\b|\b(?:be)?nutzer(?:in)?\b|\busuari[oa]\b"
    r"|\butilisateur\b|用户|ユーザー"
)
_NEGATION = re.compile(
    rf"n't\b|\b(?:{'|'.join(sorted(NEGATIONS | ENDINGS))}|used to)\b|[不没沒]|ない|ません"
)
_AVERSION = re.compile(r"\b(?:hate|dislike|detest|loathe|avoid|hass)\w{0,3}\b")
_INTENT = re.compile(
    r"'d\b|'ll\b|\b(?:would|could|might|will|should|gonna|going to|want|wants|wanna|plan|plans"
    r"|planning|intends?|considering|considers|thinking|mochte|wurde)\b|想|打算"
)
_CLAUSE_BREAK = re.compile(
    r"[;:，；–—]| - |,? (?:but|though|while|whereas|aber) |(?:,| and) (?=i\b|my |we\b)"
)
_FIRST_PERSON = word_set("i i'm i've i'd i'll we we're we've we'd we'll me ich wir je nous yo")
_SOMEONE_ELSE = word_set(
    "you you're you've you'd you'll your he he's she she's his her they they're"
)
_POINTS_BACK = word_set("it it's he he's she she's his her him they they're them that that's there")
_GRAMMAR = re.compile("[\u3041-\u309f]|^[\u4e00-\u9fff]{2}$")  # Hiragana, and pairs of ideographs


#: Gives one unit vector for each text, or `None` if there is no embedder.
Embed = Callable[[Sequence[str]], NDArray[np.float32] | None]


def supports(
    claim: str,
    entity: str,
    quote: str,
    message: str,
    speaker: str | None,
    *,
    context: Sequence[str] = (),
    known: Sequence[str] = (),
    embed: Embed,
) -> bool:
    """Whether `message`, at the words that the model cited, asserts `claim` about `entity`."""
    said = {*terms(" ".join((message, speaker or USER, *context, *known)))}
    return _cites(quote, message) and _details(claim) <= said


def supports_ending(
    fact: str,
    quote: str,
    message: str,
    speaker: str | None,
    *,
    context: Sequence[str] = (),
    embed: Embed,
) -> bool:
    """Whether `message`, at the words that the model cited, says that `fact` no longer holds."""
    return _cites(quote, message)


def _cites(quote: str, message: str) -> bool:
    cited = {*words(quote)}
    return len(cited & {*words(message)}) > len(cited) / 2


def said_by(claim: str, entity: str, text: str, speaker: str | None) -> bool:
    """Whether a message asserts `claim` about `entity`."""
    is_speaker = fold(entity) == fold(speaker or USER)
    # With Chinese and Japanese stops as Western ones, sentences and questions are found alike.
    sentences = list(asserted_sentences(text.replace("。", ".\n").replace("？", "?\n")))
    content = _content(_without_speaker(claim, speaker))
    if not (content and sentences and _names_entity(claim, entity, is_speaker)):
        return False
    position, clause = _closest_clause(content, sentences)
    start = max(position - 1, 0) if _POINTS_BACK & {*words(sentences[position])} else position
    evidence = " ".join(sentences[start : position + 1])
    return (
        _covers(evidence, content, strict=_details(claim))
        and _agrees(claim, clause)
        and _is_about(entity, is_speaker, content, clause)
    )


def shown_by(claim: str, entity: str, observations: Iterable[str]) -> bool:
    """Whether one of an episode's observations shows `claim` about `entity`."""
    content = _content(claim)
    return (
        len(content) > 1
        and mentions(claim, entity)
        and any(
            mentions(seen, entity)
            and _covers(seen, content, strict=_details(claim))
            and is_negative(claim) == is_negative(_closest_clause(content, seen.split(". "))[1])
            for seen in observations
        )
    )


def mentions(text: str, phrase: str) -> bool:
    wanted, said = _content(phrase), {*terms(text)}
    return bool(wanted) and all(_matches(term, said) for term in wanted)


def _content(text: str) -> list[str]:
    return [term for term in terms(text) if term not in _LINKING and not _GRAMMAR.search(term)]


def _without_speaker(claim: str, speaker: str | None) -> str:
    rest = _NAMES_FOR_USER.sub(" ", fold(claim))
    if speaker is None:
        return rest
    return re.sub(rf"(?<![a-z]){re.escape(fold(speaker))}(?:'s)?(?![a-z])", " ", rest)


def _names_entity(claim: str, entity: str, is_speaker: bool) -> bool:
    """A fact is read far from its message, so "I" or "she" will not do."""
    folded = fold(claim)
    if _FIRST_PERSON & {*words(claim)} or claim.rstrip().endswith("?"):
        return False
    return fold(entity) in folded or (is_speaker and bool(_NAMES_FOR_USER.search(folded)))


def _details(claim: str) -> set[str]:
    """The terms that no paraphrase changes: names and numbers."""
    numbers = (term for term in terms(claim) if any(map(str.isdigit, term)))
    return {*numbers, *terms(" ".join(find_names(claim)))}


def _closest_clause(content: Sequence[str], sentences: Sequence[str]) -> tuple[int, str]:
    """The clause that has the claim's last word, usually its object, and most of the others."""

    def closeness(placed: tuple[int, str]) -> tuple[bool, int]:
        said = {*terms(placed[1])}
        return _matches(content[-1], said), sum(_follows(term, said) for term in content)

    clauses = ((i, c) for i, s in enumerate(sentences) for c in _CLAUSE_BREAK.split(fold(s)))
    return max(clauses, key=closeness)


def _covers(evidence: str, content: Sequence[str], strict: set[str]) -> bool:
    said = {*terms(evidence)}
    own = [term for term in content if not _follows(term, said)]
    return (
        len(own) <= len(content) // _OWN_WORD_RATE
        and {*strict, content[-1]}.isdisjoint(own)
        and any(_matches(term, said) for term in content)
    )


def _follows(term: str, said: set[str]) -> bool:
    return _matches(term, said) or any(
        term in claimed and not said.isdisjoint(cues) for cues, claimed in _PARAPHRASES
    )


def _matches(term: str, said: set[str]) -> bool:
    """The stemmer knows only English, so a differing last letter is taken for an inflection."""
    if term in said:
        return True
    return term.isalpha() and any(_differ_in_ending(term, other) for other in said)


def _differ_in_ending(term: str, other: str) -> bool:
    stem = max(4, len(term) - 1, len(other) - 2)
    return len(term) >= stem and other.startswith(term[:stem])


def _agrees(claim: str, clause: str) -> bool:
    """A denial must stay a denial, and an intention must not become a deed."""
    is_unrealised = bool(_INTENT.search(clause))
    return is_negative(claim) == is_negative(clause) and (
        not is_unrealised or bool(_INTENT.search(fold(claim)))
    )


def is_negative(text: str) -> bool:
    folded = fold(text)
    return bool(_NEGATION.search(folded)) != bool(_AVERSION.search(folded))


def _is_about(entity: str, is_speaker: bool, content: Sequence[str], clause: str) -> bool:
    """Whether the clause's subject, judged by the words that lead up to the claim, is `entity`."""
    name = {*_content(entity)}
    lead = _lead(clause, [term for term in content if term not in name])
    people = [word for word in lead if word in _FIRST_PERSON | _SOMEONE_ELSE]
    if not is_speaker:
        return not (people and people[-1] in _FIRST_PERSON) or mentions(clause, entity)
    if people:
        return people[-1] in _FIRST_PERSON
    # "My sister lives…" and "Bo lives…" have a subject that the claim has lost.
    return not _content(" ".join(lead)) or not "".join(lead).isascii()


def _lead(clause: str, content: Sequence[str]) -> list[str]:
    """The clause's words before the first one that the claim takes up."""
    lead: list[str] = []
    for word in words(clause):
        if any(_follows(term, {*terms(word)}) for term in content):
            break
        lead.append(word)
    return lead
