"""Reads a text as words that each know whether they are denied, how sure they are, and of whom.

A claim and its message go through the same reader, so that they can be compared word by word.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from itertools import pairwise, takewhile, zip_longest

from wellworn.facts.grounding import cues
from wellworn.facts.grounding.cues import UNSPACED, Cue
from wellworn.text.english import IRREGULAR_PAST, MONTHS, WEEKDAYS, word_set
from wellworn.text.entities import find_names
from wellworn.text.terms import fold, terms

_LETTERS = rf"(?:[^\W{UNSPACED}]|[\u0900-\u0dff])+"
_TOKEN = re.compile(
    rf"[{UNSPACED}]|{_LETTERS}(?:(?:[-./@'&]|(?<=\d)[,:](?=\d)){_LETTERS})*|[,;:，、；(–—)]| - "
)
_ELISION = re.compile(r"\b(?:([jJ])|([nN])|[dlDL])'(?=\w\w\w)")
_AFFIX = re.compile(r"(?<=\b[Ee]x)-|-(?=free\b)")
_BEFORE_A_THING = word_set("in into of at on to from for the a an")
_PAST = re.compile(r"\w{2,}[^e]ed|used|died")
_QUESTION = re.compile(
    r"[?？吗]\W*$|^(?:(?:how|what|where|when|why) )?(?:do|can|should|could) (?:i|you|we) ", re.I
)
_HIRAGANA = re.compile("[\u3041-\u309f]")

#: The subjects that are no words of the text. "We" may take in anyone.
SPEAKER, WE, LISTENER, SOMEONE = (frozenset({mark}) for mark in ("<i>", "<we>", "<you>", "<they>"))


class Sign(Enum):
    PLAIN = auto()
    DENIED = auto()
    AVERSE = auto()
    ENDED = auto()
    PAST = auto()  # "I lived in Rome" says nothing of now.
    EITHER = auto()  # The subject of a denial, which is not itself denied: "the van won't start".


class Mood(IntEnum):
    ASSERTED = 0
    INTENDED = 1
    SUPPOSED = 2


_SIGNS = {Cue.NOT: Sign.DENIED, Cue.AVERSE: Sign.AVERSE, Cue.ENDED: Sign.ENDED}
_MOODS = {Cue.INTENDED: Mood.INTENDED, Cue.WISHED: Mood.SUPPOSED, Cue.DOUBTED: Mood.SUPPOSED}


@dataclass(eq=False)
class Word:
    written: str
    text: str
    stem: str
    """Empty for a function word."""
    is_name: bool
    clause: list["Word"] = field(default_factory=list, repr=False)
    sentence: int = 0
    cue: Cue | None = None
    phrase: tuple[str, ...] = ()
    """The cue's words."""
    sign: Sign = Sign.PLAIN
    mood: Mood = Mood.ASSERTED
    subject: frozenset[str] = frozenset()
    """The stems that name the person of whom it is said. Empty if no one is named."""

    @property
    def is_negative(self) -> bool:
        return self.sign in (Sign.DENIED, Sign.AVERSE, Sign.ENDED)

    @property
    def is_past(self) -> bool:
        return self.text in IRREGULAR_PAST or self.text == "got" or bool(_PAST.fullmatch(self.text))

    @property
    def is_person(self) -> bool:
        return (
            self.text.removesuffix("'s") in cues.OTHERS
            or self.stem in cues.KIN_STEMS
            or "in-law" in self.text
        )

    def beside(self, step: int) -> "Word | None":
        place = self.clause.index(self) + step
        return self.clause[place] if 0 <= place < len(self.clause) else None

    def text_beside(self, step: int) -> str:
        other = self.beside(step)
        return other.text if other else ""

    def stem_beside(self, step: int) -> str:
        other = self.beside(step)
        return other.stem if other else ""


def read(sentences: Iterable[str], names: Collection[str] = ()) -> list[Word]:
    """`names` are taken for names even at the start of a sentence."""
    words: list[Word] = []
    last_person = SOMEONE
    for number, sentence in enumerate(sentences):
        clauses = list(_clauses([*_words(sentence, number, names)]))
        for clause in clauses:
            for word in clause:
                word.clause = clause
            _mark_cues(clause)
            _mark_signs(clause)
            words += clause
        _carry_denials(clauses)
        _mark_moods(clauses, is_question=bool(_QUESTION.search(sentence)))
        last_person = _mark_subjects(clauses, last_person)
    return words


def _words(sentence: str, number: int, given: Collection[str]) -> Iterator[Word]:
    sentence = _AFFIX.sub(" ", sentence.replace("’", "'"))
    sentence = _ELISION.sub(
        lambda found: "je " if found[1] else "ne " if found[2] else "", sentence
    )
    names = {part for name in find_names(sentence) for part in name.split()}.union(given)
    for written in _TOKEN.findall(sentence):
        text = fold(written)
        bare = text.removesuffix("'s")
        is_grammar = bare in cues.FUNCTION_WORDS or bare in cues.MY or _HIRAGANA.match(text)
        stems = (
            []
            if is_grammar
            else terms(cues.KIN.get(bare) or cues.KIN.get(bare.removesuffix("s"), text))
        )
        if written.isupper() and written in names and (text,) not in cues.CUES and not stems:
            text, stems = written, [text]  # "US" is not "us".
        is_verb = sentence.startswith(written) and written not in given and text.endswith("ed")
        is_name = (
            written.removesuffix("'s") in names
            and not is_verb
            and bare not in cues.OTHERS
            and bool(stems)
        )
        yield Word(written, text, stems[0] if stems else "", is_name, sentence=number)


def _clauses(words: Sequence[Word]) -> Iterator[list[Word]]:
    clause: list[Word] = []
    for word, following in zip_longest(words, words[1:]):
        is_stop = not word.text[0].isalnum() and word.text[0] != "_"
        # "Kim and I" is one subject.
        is_pair = word.text in cues.JOINS and _is_only_a_subject(clause)
        # "im vegan what can i order"
        is_run_on = (
            word.text in ("what", "how", "where")
            and getattr(following, "text", "") in cues.AUXILIARIES
        )
        if clause and (is_stop or (word.text in cues.OPENS_A_CLAUSE and not is_pair) or is_run_on):
            yield clause
            clause = []
        if not is_stop:
            clause.append(word)
    if clause:
        yield clause


def _is_only_a_subject(clause: Sequence[Word]) -> bool:
    if len(clause) == 1 and clause[0].stem:
        return True
    return len(clause) <= 3 and all(
        w.written.istitle() or w.is_person or w.text in cues.MY | cues.WE_WORDS | cues.I_WORDS
        for w in clause
    )


def _mark_cues(clause: Sequence[Word]) -> None:
    """A cue of several words is marked on its first, and the others lose their meaning."""
    texts, place = tuple(word.text for word in clause), 0
    while place < len(clause):
        word = clause[place]
        lengths = range(min(cues.LONGEST_CUE, len(clause) - place), 0, -1)
        length = next((n for n in lengths if texts[place : place + n] in cues.CUES), 1)
        word.cue = cues.CUES.get(texts[place : place + length]) or _contracted_cue(word.text)
        if (word.is_name and place) or _is_no_cue(word):
            word.cue, length = None, 1
        word.phrase = texts[place : place + length]
        for part in clause[place + 1 : place + length]:
            part.stem = ""
        place += length


def _contracted_cue(text: str) -> Cue | None:
    endings = {"n't": Cue.NOT, "'ll": Cue.INTENDED, "'d": Cue.WISHED}
    return next((cue for ending, cue in endings.items() if text.endswith(ending)), None)


def _is_no_cue(word: Word) -> bool:
    """As in "going to church", "is used to build", "almost 30" and "left my keys"."""
    before, after, third = map(word.text_beside, (-1, 1, 2))
    if word.text == "going":
        return third in ("the", "a", "my") or bool(getattr(word.beside(2), "is_name", False))
    if word.text in ("almost", "nearly"):
        return word.cue is Cue.WISHED and not getattr(word.beside(1), "is_past", False)
    if word.text == "gone":
        return after != "off" and bool(word.stem_beside(1)) and after not in cues.WHEN
    if word.text == "ex":
        return not word.stem_beside(1)
    if word.text == "failed":
        return not before and after.endswith("s")
    if word.text == "left":
        if after in ("on", "in", "over") and before not in cues.I_WORDS | cues.WE_WORDS:
            return True
        return before in ("my", "the") or (after == "my" and third not in cues.OTHERS | {"job"})
    return word.text == "used" and before in cues.AUXILIARIES


def _mark_signs(clause: Sequence[Word]) -> None:
    """A denial reaches to the end of its clause, and undoes an aversion or an ending."""
    is_denied = any(word.cue is Cue.NOT_AFTER for word in clause)
    sign = Sign.DENIED if is_denied else Sign.PLAIN
    for place, word in enumerate(clause):
        word.sign = Sign.EITHER if word.text in cues.ABSTAINING and sign is Sign.PLAIN else sign
        if word.cue in _SIGNS:
            new = _SIGNS[word.cue]
            is_undone = sign is Sign.DENIED and (new is not Sign.DENIED or word.text == "without")
            sign = Sign.PLAIN if is_undone else new
            if word.text in ("finished", "graduated") and not is_undone:
                sign = Sign.EITHER  # The course is over, and the degree stays.
            is_all_over = sign is Sign.ENDED and not objects(word) and word.text not in cues.LEAVING
            _mark_subject(clause[:place], Sign.ENDED if is_all_over else Sign.EITHER, word)
        elif word.cue is Cue.AVERSE_AFTER:
            is_followed = word.text_beside(1) in ("to", "of")
            for thing in clause[place + 1 :] if is_followed else clause[max(place - 1, 0) : place]:
                thing.sign = Sign.PLAIN if sign is Sign.DENIED else Sign.AVERSE
            if is_followed:
                break
        elif word.text == "from" and any(other.stem in cues.CHANGES for other in clause):
            sign = Sign.ENDED
        elif sign is Sign.ENDED and _brings_a_successor(word):
            sign = Sign.PLAIN
        elif sign is Sign.AVERSE and word.text in ("for", "after", "due"):
            sign = Sign.EITHER  # What follows is the reason.
        elif sign is Sign.PLAIN and _opens_a_past_state(word):
            sign = Sign.PAST
    _mark_passed_over(clause)
    _mark_owned(clause)
    # "Pollen makes me sneeze" can be a complaint, with no word that says so.
    acted_on = next((n for n, word in enumerate(clause) if word.text in ("me", "my")), 0)
    is_own_doing = any(
        word.text in cues.I_WORDS | cues.WE_WORDS | {"is", "are"} for word in clause[:acted_on]
    )
    if acted_on > 1 and not is_own_doing and not likes(clause):
        _mark_subject(clause[:acted_on], Sign.EITHER, clause[acted_on])


def _mark_owned(clause: Sequence[Word]) -> None:
    """Whoever hates "my job at Acme" has it. But not so in "that is not my job"."""
    for place, word in enumerate(clause):
        if word.text in cues.MY and place and clause[place - 1].cue is not Cue.NOT:
            reach = {Sign.AVERSE: len(clause), Sign.DENIED: place + 2}.get(word.sign, 0)
            for owned in clause[place:reach]:
                owned.sign = Sign.EITHER


def likes(clause: Sequence[Word]) -> bool:
    return any(word.stem in cues.LIKING and word.text != "like" for word in clause)


def objects(cue: Word) -> list[Word]:
    """The words after a cue that say what it applies to, and not when."""
    after = cue.clause[cue.clause.index(cue) + 1 :]
    return [
        word
        for word in takewhile(lambda word: word.text != "for", after)
        if word.stem and not word.cue and not word.text[0].isdigit()
        if word.text not in cues.WHEN and word.text.removesuffix("s") not in {*MONTHS, *WEEKDAYS}
    ]


def _mark_subject(words: Iterable[Word], sign: Sign, cue: Word) -> None:
    for word in words if cue.text != "without" else ():
        if word.sign is Sign.PLAIN and word.stem not in cues.RELATIONS:
            word.sign = sign


def _opens_a_past_state(word: Word) -> bool:
    before, after = word.text_beside(-1), word.text_beside(1)
    if word.text in ("was", "were"):
        is_value = after[:1].isdigit() or (before == "it" and after in {*WEEKDAYS, *MONTHS})
        return is_value or (before in ("i", "we") and after in ("a", "an"))
    return word.text in ("lived", "worked") and before in ("i", "we")


def _brings_a_successor(word: Word) -> bool:
    """As the prepositions do in "moved from X to Y" and "swapped X for Y"."""
    before = word.clause[: word.clause.index(word)]
    if word.text not in ("to", "for", "with") or before[-1].sign is not Sign.ENDED:
        return False
    return word.text == "for" or any(
        other.stem in cues.CHANGES or other.text in ("swapped", "replaced", "left")
        for other in before
    )


def _mark_passed_over(clause: Sequence[Word]) -> None:
    """The Y of "X instead of Y", "chose X over Y" and "prefers X to Y"."""
    chosen = next((n for n, word in enumerate(clause[:-1]) if word.stem in cues.CHOOSING), None)
    is_passed_over = False
    for place, word in enumerate(clause):
        is_choice = chosen is not None and place > chosen + 1 and bool(clause[place - 1].stem)
        is_preference = is_choice and any(other.stem == "prefer" for other in clause)
        if word.cue is Cue.INSTEAD or (is_choice and word.text == "over"):
            is_passed_over = True
        elif word.text in ("to", "in", "for", "on", "at", "as"):
            is_passed_over = is_preference and word.text == "to" and bool(clause[place - 1].stem)
        elif is_passed_over:
            word.sign = Sign.DENIED


def _carry_denials(clauses: Sequence[Sequence[Word]]) -> None:
    """Down a list, as in "no beef, pork or lamb", and back from "but not any more"."""
    has_list = any(word.text in ("or", "and") for clause in clauses for word in clause)
    for before, clause in pairwise(clauses):
        items = [word for word in clause if word.text not in ("or", "and")]
        is_item = len(items) <= 2 and all(w.stem and w.stem not in cues.RELATIONS for w in items)
        if has_list and is_item and before[-1].is_negative:
            for word in clause:
                word.sign = before[-1].sign
        elif clause[-1].text in ("more", "anymore", "longer") and clause[-1].is_negative:
            is_bare = not any(word.stem for word in clause[:-1])
            for word in before if is_bare else ():
                word.sign = Sign.ENDED


def _mark_moods(clauses: Sequence[Sequence[Word]], is_question: bool) -> None:
    openers = [next((w.text for w in c if w.text not in ("so", "and", "but")), "") for c in clauses]
    asked_from = len(clauses)
    if is_question and clauses:
        # "I'm vegan, dinner ideas?" asks with its last clause, and "I'm vegan, right?" with both.
        is_tag = sum(bool(word.stem) for word in clauses[-1]) < 2
        opened = (n for n, text in enumerate(openers) if text in cues.OPENS_A_QUESTION)
        asked_from = next(opened, 0 if is_tag else len(clauses) - 1)
    has_condition = not cues.CONDITIONS.isdisjoint(openers)
    if clauses and _sets_a_condition(clauses[0]):
        asked_from = 0  # What follows from a condition is no surer than it.
    mood = Mood.ASSERTED
    for number, clause in enumerate(clauses):
        texts = [word.text for word in clause[:2]]
        goes_on = texts[0] in cues.JOINS and cues.I_WORDS.union(cues.MY, cues.IT).isdisjoint(texts)
        is_inverted = texts[0] in ("had", "were", "should") and texts[-1] in ("i", "we")
        is_asked = number >= asked_from and texts[0] not in ("because", "since")
        if is_asked or is_inverted or any(word.cue is Cue.DOUBTED for word in clause):
            mood = Mood.SUPPOSED
        elif not goes_on:
            mood = Mood.ASSERTED
        for word in clause:
            if word.cue in _MOODS:
                mood = max(mood, Mood.SUPPOSED if has_condition else _MOODS[word.cue])
            word.mood = mood
        _mark_presupposed(clause)


def _sets_a_condition(clause: Sequence[Word]) -> bool:
    """Not "if you must know", nor "once a week"."""
    texts = [word.text for word in clause if word.text not in ("so", "and", "but")] or [""]
    is_awaited = texts[0] == "once" and clause[0].text_beside(1) in {"the", "i", "we", *cues.MY}
    return is_awaited or (texts[0] in cues.CONDITIONS and "you" not in texts)


def _mark_presupposed(clause: Sequence[Word]) -> None:
    """Whatever is asked or wished about "my dog", there is a dog."""
    for place, word in enumerate(clause):
        # "My first week as a nurse", but not "how to train as a nurse".
        is_role = word.text in ("a", "an") and word.text_beside(-1) == "as"
        if word.text in cues.MY or (is_role and word.text_beside(-3) not in ("to", "i", "a")):
            is_subject = place > 0 and clause[place - 1].text in cues.AUXILIARIES | cues.CONDITIONS
            for owned in clause[place + 1 : place + (2 if is_subject else 4)]:
                if not owned.stem or owned.cue:
                    break
                owned.mood = Mood.ASSERTED


def _mark_subjects(clauses: Sequence[Sequence[Word]], last: frozenset[str]) -> frozenset[str]:
    """A subject holds until the next. Returns whom "she" would mean after this sentence."""
    subject: frozenset[str] = frozenset()
    for clause in clauses:
        is_opening, has_subject = True, False
        for place, word in enumerate(clause):
            if person := _person_at(clause, place):
                is_named_again = place > 0 and clause[place - 1].stem in last
                last = last if is_named_again else person
                opens = is_opening and not (has_subject and word.text_beside(-1) in ("a", "an"))
                subject = last if opens or _follows_me(clause, place) else subject
            elif word.text in cues.I_WORDS | cues.WE_WORDS:
                is_pair = place > 0 and clause[place - 1].text in cues.JOINS and is_opening
                subject = (
                    SPEAKER if word.text in cues.I_WORDS and not (is_pair and place > 1) else WE
                )
            elif word.text in cues.THEY and (last != SOMEONE or not word.text.startswith("who")):
                subject = last
            elif word.text in cues.YOU and (is_opening or word.text != "you"):
                subject = LISTENER
            elif is_opening and not has_subject and word.text in cues.IT | cues.MY | {"the"}:
                subject = frozenset()
            elif word.text in cues.MY and subject == SOMEONE:
                subject = WE  # "They raised my dose."
            word.subject = WE if word.text_beside(-1) in cues.MY and not is_opening else subject
            has_subject |= bool(person)
            is_opening &= bool(person) or not _ends_opening(word)
    return last


def _person_at(clause: Sequence[Word], place: int) -> frozenset[str]:
    """The stems of "sister Ana", or of "Ana", if they start here."""
    stems = set()
    for word in clause[place : place + 3]:
        is_date = word.text in MONTHS or word.text in WEEKDAYS
        if not (word.is_person or (word.is_name and not is_date)):
            break
        stems.add(word.stem)
    before = clause[place - 1].text if place else ""
    is_place = clause[place].is_name and before in _BEFORE_A_THING
    return frozenset() if is_place else frozenset(stems)


def _follows_me(clause: Sequence[Word], place: int) -> bool:
    """Chinese has no word for "my" in "my sister"."""
    return place > 0 and clause[place - 1].text in ("我", "的")


def _ends_opening(word: Word) -> bool:
    """Whether a name after this word is no longer the clause's subject."""
    if (
        word.text
        in cues.I_WORDS | cues.WE_WORDS | cues.YOU | cues.THEY | cues.AUXILIARIES | cues.IT
    ):
        return True
    before = word.beside(-1)
    is_before_person = (
        getattr(word.beside(1), "is_person", False)
        or getattr(word.beside(1), "is_name", False)
        or word.text
        in (
            "lots",
            "little",
        )
    )
    describes = is_before_person and (before is None or before.text in cues.MY)
    return bool(word.stem) and not describes and word.text not in cues.OPENS_A_CLAUSE
