"""Whether a message says that a held fact is over."""

from collections.abc import Sequence

from wellworn.facts.change.vocabulary import BESIDES, NEWS
from wellworn.facts.grounding import clauses, cues, literals
from wellworn.facts.grounding.clauses import LISTENER, SOMEONE, SPEAKER, WE, Mood, Sign, Word
from wellworn.facts.grounding.comparison import Comparison, is_content, text_of
from wellworn.facts.grounding.cues import Cue


def ends(pair: Comparison) -> bool:
    """Whether the evidence denies the fact, tells of its end, or gives it another value."""
    earnest = [
        word
        for word in pair.evidence
        if word.mood is Mood.ASSERTED and not _is_about_someone_else(word, pair)
    ]
    return (
        any(_denies(word, claimed, pair) for claimed in pair.content for word in earnest)
        or any(_tells_of_its_end(word, pair) for word in earnest)
        or _is_replaced(earnest, pair)
    )


def _is_about_someone_else(word: Word, pair: Comparison) -> bool:
    if word.subject in (frozenset(), SPEAKER, WE, SOMEONE):
        return False
    if any(claimed.stem in word.subject for claimed in pair.claim):
        return False
    is_person = any(other.is_person and other.stem in word.subject for other in pair.message)
    # A name may be a place's or a firm's: "Lisbon is home now".
    is_about_me = any(other.text in ("me", "home") for other in word.clause)
    return word.subject == LISTENER or is_person or not is_about_me


def _denies(word: Word, claimed: Word, pair: Comparison) -> bool:
    texts = {other.text for other in word.clause}
    is_same = word in pair.sources(claimed)
    if is_same and word.is_negative and not claimed.is_negative:
        return texts.isdisjoint(
            ("didn't", "skipped", "today", "tonight")
        )  # These tell of one occasion.
    if is_same and claimed.sign is Sign.AVERSE and word.sign is Sign.ENDED:
        return word.text_beside(-1) in ("with", "to")  # "No more trouble with nuts".
    # What was done without is taken up again.
    was_given_up = claimed.is_negative or claimed.text in cues.ABSTAINING
    is_resumed = bool(texts & cues.RESUMING) or any(other.cue for other in word.clause)
    return is_same and was_given_up and is_resumed and word.sign is Sign.PLAIN and is_content(word)


def _tells_of_its_end(word: Word, pair: Comparison) -> bool:
    """Whether this word tells of an ending, and of this fact's rather than another's."""
    is_over = word.cue is Cue.NOT and word.clause[-1].text in ("more", "anymore", "longer")
    if not (is_over or (word.cue is Cue.ENDED and word.sign is not Sign.DENIED)):
        return False
    objects, stems = clauses.objects(word), {claimed.stem for claimed in pair.claim}
    is_named = any(s.clause is word.clause for each in pair.content for s in pair.sources(each))
    is_of_another_day = any(
        literals.kind(w) == "weekday" and w.text.endswith("s") for w in word.clause
    )
    if is_of_another_day and not is_named:
        return False  # "I no longer work Fridays" ends no job.
    if (is_named or objects) and all(other.stem in stems for other in objects):
        return True
    if names := [claimed for claimed in pair.content if literals.kind(claimed) == "name"]:
        # "I've resigned, and start at Helio" does not end the job at Helio.
        is_named_apart = not is_named and any(map(pair.sources, names))
        if is_named_apart or any(w.is_name and w in pair.omitted for w in word.clause):
            return False
    is_of_its_object = objects and word.text in cues.LEAVING | {"sold", "rid"}
    return bool(cues.ENDS.get(word.phrase, frozenset()) & stems) and not is_of_its_object


def _is_replaced(earnest: Sequence[Word], pair: Comparison) -> bool:
    """Whether what the fact is about gets a name or a number other than the fact's."""
    values = [word for word in pair.content[1:] or pair.content if literals.kind(word)]
    if not values or BESIDES.search(text_of(earnest)):
        return False
    value = values[-1]
    is_restated = any(source.sign in (Sign.PLAIN, Sign.EITHER) for source in pair.sources(value))
    rivals = [w for w in earnest if w in pair.omitted and literals.kind(w) == literals.kind(value)]
    if is_restated or all(rival.is_negative or rival.sign is Sign.PAST for rival in rivals):
        return False
    stems = {word.stem for word in earnest}
    topic = [word for word in pair.claim if word.stem and word is not value]
    if any(cues.FALLS_SHORT.get(word.stem, frozenset()) & stems for word in topic):
        return False
    if pair.claim[0].text not in ("i", "my"):
        return pair.content[0].stem in stems
    is_a_move = "live" in {word.stem for word in topic} and bool(stems & cues.MOVING)
    if is_a_move or any(word.stem in stems for word in topic):
        return True
    return bool(stems & (cues.CHANGES | cues.BEGINNINGS) or NEWS.search(text_of(earnest)))
