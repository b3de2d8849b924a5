"""Reads a hurried note without its grammar, as one value and the words around it.

"Uploads can now be up to 50 MB" and "Max upload size: 10 MB" have no shape in common. But once
the value, the news and the words that any note could have are set aside, both leave {upload}. Any
other word that is left over may name another subject, and so keeps two notes apart.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from wellworn.facts.change import vocabulary as words
from wellworn.facts.change.statements import (
    Terms,
    Word,
    is_past,
    plain_wording,
    read_value,
    read_words,
)
from wellworn.facts.extractor.sincerity import asserted_sentences
from wellworn.text.details import NEGATIONS
from wellworn.text.spans import without_envelope

_MAX_CHARACTERS, _MAX_TERMS = 100, 4
_BEFORE_A_NAME = ("to", "on", "in", "at", "through", "via", "into", "is", "are")
_UNDECIDED = words.PAST_HELPERS | words.NEEDS - {"can", "must", "need", "needs", "going"}
_NO_GIST = NEGATIONS | words.VAGUE - {"everyone", "all", "one", "each"}


@dataclass(frozen=True)
class LooseStatement:
    subject: Terms
    short: Terms
    """The subject without its head noun, as "staging" stands for "the staging database"."""
    kind: str
    """As in a `Statement`, or `state` for one such as "enabled"."""
    value: Terms
    rate: Terms
    """The day of "100 requests a day"."""
    verbs: Terms
    properties: Terms
    is_news: bool
    is_entry: bool
    """It opens as "New hire: Bo" does, and so may be one of a series."""
    person: str

    def topics(self) -> Iterator[str]:
        return (f"subject {' '.join(sorted(each))}" for each in (self.subject, self.short))

    def is_replaced_by(self, new: "LooseStatement", is_same_speaker: bool) -> bool:
        if not (self.is_news or new.is_news) or self.value <= new.value or new.value <= self.value:
            return False
        if self.is_entry or (self.person and new.person and not is_same_speaker):
            return False
        if "i" in (self.person, new.person) and self.person != new.person:
            return False
        is_shortened = (new.is_news and new.subject == self.short) or (
            self.is_news and self.subject == new.short
        )
        if self.kind != new.kind or not (self.subject == new.subject or is_shortened):
            return False
        if not (_is_nested(self.rate, new.rate) and _is_nested(self.properties, new.properties)):
            return False
        if self.kind == "name":
            named = (self.properties ^ new.properties) - words.PROVIDERS
            return self.verbs == new.verbs and not named and self.verbs.isdisjoint(words.SOCIAL)
        if self.properties and new.properties and "limit" in self.properties ^ new.properties:
            return False
        # "The build takes 12 minutes" is not its limit, though what a plan costs is its price.
        is_crossed = self.verbs != new.verbs and self.properties != new.properties
        return _is_nested(self.verbs, new.verbs) and (self.kind == "money" or not is_crossed)


@lru_cache(maxsize=4096)
def loose_statement(text: str) -> LooseStatement | None:
    """For a short text that asserts one value of one thing."""
    text = without_envelope(text)
    sentences = list(asserted_sentences(text)) if len(text) <= _MAX_CHARACTERS else []
    if len(sentences) != 1 or words.BESIDES.search(text) or text.lower().startswith("now "):
        return None
    sentence = words.FROM_WHEN.sub("now", sentences[0])
    if words.UNSETTLED.search(sentence):
        return None
    said = read_words(words.ASIDES.sub(" ", plain_wording(sentence)))
    while said and said[0].text in words.OPENERS | words.HEADINGS:
        del said[0]
    if len(said) < 2 or not _NO_GIST.isdisjoint(word.text for word in said):
        return None
    if not (place := _state(said) or _amount(said) or _name(said, ":" in sentence)):
        return None
    return _around(said, *place, is_news=bool(words.NEWS.search(sentence)))


def _around(
    said: list[Word], kind: str, start: int, stop: int, is_news: bool
) -> LooseStatement | None:
    texts = [word.text for word in said]
    before = texts[start - 1] if start else ""
    is_capped = start > 1 and said[start - 2].stem in words.LIMITS
    value = frozenset(word.stem or word.text for word in said[start:stop])
    if kind == "state":
        value = frozenset({"on" if texts[start] in words.STATES_ON else "off"})
    elif kind == "amount":
        kind, value, _ = read_value(said[start:stop], "")
        is_hour = (kind, before) == ("number", "at") and not is_capped and stop == len(said)
        kind = "clock" if is_hour else kind
    has_rate = len(said) > stop + 1 and texts[-2] in words.RATES
    rest = [*said[:start], Word("", "", False, False), *said[stop : -2 if has_rate else None]]

    runs: list[list[str]] = [[]]
    verbs, properties, is_changed = set(), set(), False
    for place, word in enumerate(rest):
        previous = rest[place - 1].text if place else ""
        stem = words.REDONE.get(word.text, word.stem)
        if word.is_name and stem and place:
            runs[-1].append(stem)
            continue
        if word.text in words.REDONE or (stem in words.CHANGES and is_past(word)):
            is_changed = True
        elif word.text in _UNDECIDED:
            return None
        elif is_past(word) and previous not in words.COPULAS and stem not in words.LIMITS:
            return None  # An event: "ran for 3 hours".
        if stem in words.ADDS - words.COUNTS - words.REQUIRES and not word.text.endswith("ing"):
            return None
        if stem in words.PROPERTIES | words.LIMITS:
            properties.add("limit" if stem in words.LIMITS else stem)
        elif word.text in ("has", "have") and kind != "name":
            verbs.add("have")
        elif stem in words.GIST_VERBS and runs[0] and not word.text.endswith("ing"):
            verbs.add(stem)
        elif stem and not (stem in words.PADDING or (is_changed and stem in words.CHANGES)):
            runs[-1].append(stem)
            continue
        if runs[-1]:
            runs.append([])

    subject = frozenset(stem for run in runs for stem in run)
    if not 0 < len(subject) <= _MAX_TERMS or subject <= words.PASSING:
        return None
    is_directed = before == "to" or texts[start - 2 : start - 1] == ["to"]
    is_news |= is_changed and (is_directed or kind == "state" or bool(verbs))
    is_news |= is_directed and texts[start - 2] in ("up", "down") and "can" not in texts
    is_news |= kind == "state" and start == 0
    if is_changed and not is_news:
        return None  # "Dropped 2 tables".
    is_person = subject == {said[0].stem} and said[0].is_name and not said[0].text.endswith("s")
    if is_person and kind in ("name", "number") and not (is_changed or verbs or properties):
        return None  # Alice can be on Slack, in Rome and at Acme.
    has_head = len(runs[0]) > 1 and runs[0][-1] in words.HEADS
    return LooseStatement(
        subject=subject,
        short=subject - {runs[0][-1]} if has_head else subject,
        kind=kind,
        value=value,
        rate=frozenset(texts[-1:] if has_rate else ()),
        verbs=frozenset(verbs - words.PLACES),
        properties=frozenset(properties),
        is_news=is_news,
        is_entry=texts[0] == "new",
        person="i" if {"i", "my"} & {*texts} else "we" if {"we", "our"} & {*texts} else "",
    )


def _state(said: list[Word]) -> tuple[str, int, int] | None:
    """ "Caching is disabled", "enabled caching" and "turned caching on"."""
    texts = [word.text for word in said]
    states = [n for n, text in enumerate(texts) if text in words.STATES_ON | words.STATES_OFF]
    if len(states) != 1:
        return None
    place = states[0]
    is_last = texts[place + 1 :] in ([], ["again"]) or texts[place + 1] == "for"
    is_set = place > 1 and is_last and (texts[place - 1] in words.COPULAS or is_past(said[0]))
    if texts[0] in ("opened", "closed") and texts[1] in ("the", "a", "an"):
        return None  # Doors, files and tickets come and go.
    is_done = is_past(said[0]) and (place == 0 or (place == 1 and said[0].stem in words.CHANGES))
    return ("state", place, place + 1) if is_set or is_done else None


def _amount(said: list[Word]) -> tuple[str, int, int] | None:
    """Its only amount, with any unit."""
    marked = groupby(enumerate(said), lambda w: w[1].is_amount or w[1].text in words.UNITS)
    runs = [[place for place, _ in run] for is_value, run in marked if is_value]
    runs = [run for run in runs if any(said[place].is_amount for place in run)]
    if len(runs) != 1 or runs[0][0] == 0 == len({"is", "are"} & {word.text for word in said}):
        return None  # "3 tests failed" tells of one occasion.
    start, stop = runs[0][0], runs[0][-1] + 1
    before = said[start - 1].stem if start else ""
    if before and stop < len(said) and before not in words.GIST_VERBS | words.PADDING:
        return None  # The number in "room 4 is free" is part of its name.
    return "amount", start, stop


def _name(said: list[Word], has_label: bool) -> tuple[str, int, int] | None:
    """The name with which it ends."""
    start = len(said)
    while start > 1 and said[start - 1].is_name:
        start -= 1
    is_means = said[start - 1].text == "with" and is_past(said[start - 2])  # Not "lunch with Bo".
    is_placed = said[start - 1].text in _BEFORE_A_NAME or has_label or is_means
    has_amount = any(word.is_amount for word in said)
    return (
        ("name", start, len(said)) if start < len(said) and is_placed and not has_amount else None
    )


def _is_nested(one: Terms, other: Terms) -> bool:
    return one <= other or other <= one
