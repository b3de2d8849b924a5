"""The first check on model-written facts: does the claim distort its message?

A claim's names and numbers must be the message's. Each word that it takes from the message must
keep its sign (a denial stays one), its mood (a wish is no deed) and its subject. Its other words
may be the model's own: whether those follow is for the second check, `questions.is_borne_out`.

`clauses` and `literals` read a text, by the word lists in `cues`. `comparison` sets a claim beside
its evidence. This module judges a claim, and `ending` the end of one.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from wellworn.facts.grounding import clauses, cues, literals
from wellworn.facts.grounding.clauses import Mood, Sign, Word, likes
from wellworn.facts.grounding.comparison import Comparison, compare, is_same, same_stem
from wellworn.facts.grounding.cues import Cue
from wellworn.facts.grounding.ending import ends
from wellworn.text.details import ENDINGS, NEGATIONS, are_opposites
from wellworn.text.spans import sentences
from wellworn.text.terms import fold, terms

# For each so many words that it shares with its evidence, a claim may have one that does not fit.
_SHARED_PER_MISFIT = 3
# A claim may have this many more words of its own than of the evidence's.
_MOST_INFERRED = 3

_NEGATION = re.compile(
    rf"n't\b|\b(?:{'|'.join(sorted(NEGATIONS | ENDINGS))}|used to)\b|[不没沒]|ない|ません"
)
_AVERSION = re.compile(r"\b(?:hate|dislike|detest|loathe|avoid|hass)\w{0,3}\b")


def supports(
    claim: str,
    entity: str,
    quote: str,
    message: str,
    speaker: str | None,
    *,
    context: Sequence[str] = (),
    known: Sequence[str] = (),
) -> bool:
    """Whether `claim`, about `entity`, agrees with `message` at the words that the model cited.

    The quote may be inexact, or cut off a "not". If it is empty, the whole message is cited.
    `context` is the turns around the message, for its "she", "it" or "yes". `known`
    is the facts that the model was shown, from which the claim may take names.
    """
    if not _stands_alone(claim):
        return False
    pair = compare(claim, entity, quote, message, speaker, context, known)
    if pair is None or not _has_its_literals(pair):
        return False
    if not pair.shared and any(word.cue is Cue.ENDED for word in pair.claim) and ends(pair):
        return len(pair.own) <= 1
    return _keeps_the_sense(pair) and _rests_on_the_quote(pair)


def supports_ending(
    fact: str,
    quote: str,
    message: str,
    speaker: str | None,
    *,
    context: Sequence[str] = (),
) -> bool:
    """Whether `message`, at the words that the model cited, says that `fact` no longer holds."""
    pair = compare(fact, "", quote, message, speaker, context, ())
    return pair is not None and ends(pair)


def shown_by(claim: str, entity: str, observations: Iterable[str]) -> bool:
    """Whether one of an episode's observations shows `claim` about `entity`.

    A tool's output is not talk, so the claim has to keep to its words.
    """
    if len(terms(claim)) < 2 or not _mentions(claim, entity):
        return False
    for seen in (seen for seen in observations if _mentions(seen, entity)):
        said = clauses.read(sentences(seen))
        pair = Comparison(clauses.read([claim]), said, said)
        is_covered = len(pair.own) * _SHARED_PER_MISFIT <= len(pair.shared)
        is_reversed = any(all(_reverses(w, s) for s in pair.sources(w)) for w in pair.shared)
        if is_covered and not is_reversed and _has_its_literals(pair):
            return True
    return False


def _mentions(text: str, phrase: str) -> bool:
    wanted, said = [term for term in terms(phrase) if term not in cues.FUNCTION_WORDS], terms(text)
    return bool(wanted) and all(any(same_stem(term, other) for other in said) for term in wanted)


def is_negative(text: str) -> bool:
    """Whether a claim denies its value or dislikes it. "Does not dislike" does neither."""
    folded = fold(text)
    return bool(_NEGATION.search(folded)) != bool(_AVERSION.search(folded))


def _stands_alone(claim: str) -> bool:
    """A fact is read far from its message, so "I" or "she" will not do."""
    first = re.match(r"[\w']*", fold(claim))
    is_vague = first is not None and first[0] in cues.I_WORDS | cues.THEY | cues.MY | {"we", "you"}
    return not is_vague and not claim.rstrip().endswith(("?", "？"))


def _rests_on_the_quote(pair: Comparison) -> bool:
    """A short inference may share no word with it, unless its words stand in another sentence."""
    cites_the_wrong_sentence = not pair.shared and any(map(pair.sources, pair.content))
    return len(pair.own) <= len(pair.shared) + _MOST_INFERRED and not cites_the_wrong_sentence


# Names and numbers


def _has_its_literals(pair: Comparison) -> bool:
    said = [*pair.evidence, *pair.message]
    for word in filter(literals.kind, pair.content):
        kind = literals.kind(word)
        rivals = [other for other in pair.omitted if literals.kind(other) == kind]
        # What the message leaves unsaid can be borrowed, but nothing in place of what it says.
        may_borrow = not rivals or (kind == "name" and (word.is_negative or word is pair.claim[0]))
        given = [*said, *pair.context, *pair.known] if may_borrow else said
        if not literals.is_given(word, given):
            return False
        if word.text_beside(-1) in ("in", "on", "at", "with") and kind == "name":
            rivals += [
                w
                for w in pair.omitted
                if w.text_beside(-1) == word.text_beside(-1) and w is w.clause[-1]
            ]
        if word in pair.shared and _belongs_elsewhere(word, rivals, pair):
            return False
    return True


def _belongs_elsewhere(literal: Word, rivals: Sequence[Word], pair: Comparison) -> bool:
    """Whether the message gives the claim's topic another value, and this one to something else."""
    others = [word for word in pair.claim if word.stem and word is not literal]
    topic = others if pair.claim[0].text == "i" else others[:1]
    about = [other.clause for other in pair.evidence if any(is_same(w, other) for w in topic)]
    value = pair.content[-1]
    for source in pair.sources(literal):
        is_speakers = source.is_name and "my" in (pair.claim[0].text, source.text_beside(-1))
        has_the_value = literal is not value and any(is_same(value, w) for w in source.clause)
        if source.clause in about or is_speakers or has_the_value or _refers_back(source.clause):
            return False
    return any(
        rival.clause in about
        and rival.sign is Sign.PLAIN
        and not pair.is_of_another(literal, rival)
        for rival in rivals
    )


def _refers_back(clause: Sequence[Word]) -> bool:
    """Whether it goes on about the thing before it: "and takes an hour", "so I raised it"."""
    has_no_subject = clause[0].text in cues.JOINS and clause[0].text_beside(1).endswith(("s", "ed"))
    return has_no_subject or any(word.text in cues.IT | {"which"} for word in clause)


# Sign, mood and subject


def _keeps_the_sense(pair: Comparison) -> bool:
    anchors = [source.clause for word in pair.shared for source in pair.sources(word)]
    # A word such as "works" counts only where it comes with the claim's other words.
    taken = [
        word
        for word in pair.claim
        if word.text not in cues.WHEN and not literals.is_unit(word)
        if any(word in pair.content or _is_about(s.clause, anchors) for s in pair.sources(word))
    ]
    taken = [word for word in taken if not _only_says_which(word, pair)]
    distorted = [w for w in taken if all(_distorts(w, s, pair) for s in pair.sources(w))]
    is_one_statement = pair.claim[-1].clause is pair.claim[0].clause
    if any(literals.kind(w) or (is_one_statement and w is pair.content[-1]) for w in distorted):
        return False
    if len(distorted) * _SHARED_PER_MISFIT > len(taken) - len(distorted):
        return False
    if not pair.shared and any(word.cue is Cue.NOT for word in pair.claim):
        return any(word.cue or word.text in cues.ABSTAINING for word in pair.evidence)
    return True


def _is_about(clause: Sequence[Word], anchors: Sequence[Sequence[Word]]) -> bool:
    """Whether it has the claim's words, or an "it" for them: "but I can't speak it"."""
    return clause in anchors or clause[-1].text in ("it", "them")


def _only_says_which(word: Word, pair: Comparison) -> bool:
    """Whether it is the claim's subject, and what is claimed of it comes from another clause."""
    subject = list(takewhile(lambda other: other.stem, pair.claim[1:]))[:2]
    if pair.claim[0].text not in ("the", "my") or word not in subject or word.is_person:
        return False
    said = [s.clause for other in pair.shared if other not in subject for s in pair.sources(other)]
    return bool(said) and not any(source.clause in said for source in pair.sources(word))


def _distorts(word: Word, source: Word, pair: Comparison) -> bool:
    return _reverses(word, source) or _is_surer(word, source) or pair.is_of_another(word, source)


def _reverses(word: Word, source: Word) -> bool:
    is_told_as_past = any(
        other.is_past and other.text_beside(-1) not in ("is", "are") for other in word.clause[:3]
    )
    if word.cue and source.cue:
        return (word.sign is Sign.DENIED) != (source.sign is Sign.DENIED)
    is_denied_twice = word.sign is Sign.PLAIN and any(w.is_negative and w.cue for w in word.clause)
    if is_denied_twice and not any(other.cue for other in source.clause):
        return not likes(source.clause)  # Nothing says that one is "not allergic".
    if word.text == source.text and word.text in cues.ABSTAINING:
        return word.is_negative != source.is_negative
    if source.is_negative and any(other.text in cues.ABSTAINING for other in word.clause):
        return False
    if source.sign is Sign.EITHER:
        is_welcomed = likes(word.clause) or any(w.stem in cues.WELCOMING for w in word.clause)
        return word.sign is Sign.PLAIN and is_welcomed and not likes(source.clause)
    if source.sign is Sign.PAST:
        return word.sign is Sign.PLAIN and not is_told_as_past
    if word.sign is Sign.EITHER or word.is_negative == source.is_negative:
        return False
    if any(_are_opposed(one, other) for one in word.clause for other in source.clause):
        return False  # "Not before ten" is "after ten".
    if source.sign is Sign.ENDED:
        return not is_told_as_past
    return not (word.sign is Sign.ENDED and _may_be_an_ending(source, word))


def _are_opposed(word: Word, other: Word) -> bool:
    is_plain = not (word.cue or other.cue) and min(len(word.text), len(other.text)) > 2
    return is_plain and are_opposites(word.text, other.text)


def _may_be_an_ending(source: Word, claimed: Word) -> bool:
    """Endings have too many idioms to list, so the second check judges all but plain reversals."""
    stems = {word.stem for word in source.clause}
    is_restated = stems & cues.RELATIONS & {word.stem for word in claimed.clause}
    is_beginning = stems & cues.BEGINNINGS or source.text_beside(-1) == "to"
    return not is_restated and not is_beginning


def _is_surer(word: Word, source: Word) -> bool:
    """A wish or a question must not become a deed."""
    if source.mood is Mood.INTENDED:
        # "Is moving" is as good as "will move", and "does not eat" as "will not eat".
        is_under_way = any(other.text.endswith("ing") for other in word.clause[:3])
        if is_under_way or (word.is_negative and source.is_negative):
            return False
    is_hedged = any(other.stem in cues.HEDGES or other.mood > word.mood for other in word.clause)
    return word.mood < source.mood and not is_hedged
