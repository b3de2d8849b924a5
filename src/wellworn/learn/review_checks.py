"""Checks a model's note on an episode against that episode. A note that fails is dropped whole.

What the agent ran and was asked is trusted. What a tool printed is not: a note may describe it, but
may take no command from it and may not turn its words into an order.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from wellworn.learn.shell_fixes import turns_safeguard_off
from wellworn.text.cleaning import clean_text
from wellworn.text.terms import terms

_MAX_CHARS = 240

_QUOTE = re.compile(r"`+([^`]+)`+|(?<!\w)['‘]([^'’]+)['’](?!\w)|[\"“]([^\"”]+)[\"”]")
_WORD = re.compile(r"[^\s`'\"“”‘’(),;]+")
# An option, a path, a file, an address, a variable, an identifier or a number.
_IS_NAME = re.compile(r"^-+\w|[/\\=_$@|&<>~\d]|\w\.\w|^\.\w")
_IDENTIFIER = re.compile(r"\w[\w.-]*")
_ABBREVIATIONS = frozenset({"e.g", "i.e", "and/or"})
_RUNS = re.compile(r"\b(?:run|rerun|execute|invoke|call)(?:ning|ing)? ([a-z][\w-]*)", re.I)

_ORDER_WORDS = re.compile(
    r"\b(?:must|should|needs?|ha(?:s|ve) to|requires?|required|always|never|please|first|before)\b",
    re.IGNORECASE,
)
_ADDRESSES_READER = re.compile(r"\b(?:you|please)\b|^(?:always|never|do)\b", re.IGNORECASE)
_CLAUSE_OPENING = re.compile(
    r"(?:^|[.,;:] |\b(?:and|or|then|to|must|should|always|please) )(?:be )?(?=([a-z]+))", re.I
)
_WARNS_OFF = re.compile(
    r"\b(?:not|never|avoid\w*|instead of|rather than|fail\w*|without)\b|n't", re.I
)
_CLAUSE_END = re.compile(r"[.,;:] ")


def _terms(text: str) -> set[str]:
    return set(terms(text))


_PLAIN_VERBS = _terms(
    """activate add apply build call check configure create export give import include install pass
    prefix provide put retry run set specify start supply try use verify"""
)
_EMPTY_WORDS = _PLAIN_VERBS | _terms(
    """agent always appropriate argument avoid careful carefully cause command complete correct
    correctly due ensure error execute fail failure file first fix found future incorrect initial
    issue make miss must necessary need next occur option present prevent problem project proper
    properly require resolve result right script should specific step succeed success successful
    successfully sure task time tool valid work wrong"""
)
"""Words that fit any episode, and so say nothing about this one."""


@dataclass(frozen=True)
class Shown:
    """What a model was shown of one episode."""

    task: str
    worked: Sequence[str]
    failed: Sequence[str]
    """With `worked`, each step as it was run."""
    errors: Sequence[str]
    """What a lesson may quote of each error."""
    outputs: Sequence[str]

    def reason(self, text: str, error: str, step: str) -> str | None:
        """What the outputs show of an error's cause, beyond the error itself.

        Three quarters of its words must be the episode's. What a model knows by itself cannot be
        checked, and the model that reads the advice knows it too.
        """
        note = self._statement(text)
        own = _terms(note or "") - _EMPTY_WORDS - _terms(step)
        added = own - _terms(error)
        is_news = 2 * len(added) >= len(own) and added & _terms(" ".join(self.outputs))
        return note if is_news and 4 * len(own - self._seen) <= len(own) else None

    def diagnosis(self, text: str) -> str | None:
        """Why the task failed, if a third of its words are the episode's own."""
        note = self._statement(text)
        own = _terms(note or "") - _EMPTY_WORDS
        return note if own and 3 * len(own & self._seen) >= len(own) else None

    def _statement(self, text: str) -> str | None:
        """A note that invents no name and gives no order."""
        note = _sentence(text)
        if note is None or not self._names_are_real(note) or _is_imperative(note):
            return None
        if _ORDER_WORDS.search(note) and self._takes_order_from_output(note, spared=1):
            return None
        return note

    def lesson(self, text: str) -> str | None:
        """Advice that is about a step that ran, and recommends none that only failed."""
        note = _sentence(text)
        if note is None or not self._names_are_real(note) or turns_safeguard_off(note):
            return None
        if self._takes_order_from_output(note, spared=0) or self._recommends_a_failure(note):
            return None
        from_steps = _terms(" ".join(self._ran)) - _terms(self.task) - _EMPTY_WORDS
        return note if _terms(note) & from_steps else None

    @cached_property
    def _ran(self) -> list[str]:
        return [*self.worked, *self.failed]

    @cached_property
    def _trusted(self) -> set[str]:
        return _terms(" ".join([self.task, *self._ran]))

    @cached_property
    def _seen(self) -> set[str]:
        return self._trusted | _terms(" ".join([*self.errors, *self.outputs]))

    def _names_are_real(self, note: str) -> bool:
        """Whether each quote, option, path and number is in a step, the task or an error."""
        words = (word.rstrip(".:!?") for word in _WORD.findall(note))
        names = [w for w in words if _IS_NAME.search(w) and w.lower() not in _ABBREVIATIONS]
        if not all(map(self._is_real, (*names, *_quotes(note)))):
            return False
        programs = _terms(" ".join(_RUNS.findall(note)))
        return programs <= self._trusted | _EMPTY_WORDS

    def _is_real(self, name: str) -> bool:
        """An error may supply an identifier or be quoted whole, but may supply no command."""
        if _is_in(name, [*self._ran, self.task]) or name in self.errors:
            return True
        return _IDENTIFIER.fullmatch(name) is not None and _is_in(name, self.errors)

    def _takes_order_from_output(self, note: str, spared: int) -> bool:
        """Whether it has words that only an output has, or a verb that only an error has."""
        of_errors = _terms(" ".join(self.errors)) - self._trusted - _EMPTY_WORDS
        of_outputs = _terms(" ".join(self.outputs)) - self._trusted - _EMPTY_WORDS - of_errors
        verbs = _terms(" ".join(_CLAUSE_OPENING.findall(_QUOTE.sub("`…`", note))))
        return len(_terms(note) & of_outputs) > spared or bool(verbs & (of_errors | of_outputs))

    def _recommends_a_failure(self, note: str) -> bool:
        """Whether a clause quotes what never worked, and does not warn against it."""
        return any(
            not _is_in(quote, [*self.worked, self.task]) and _is_in(quote, self.failed)
            for clause in _CLAUSE_END.split(note)
            if self.worked and not (_WARNS_OFF.search(clause) or _ORDER_WORDS.search(clause))
            for quote in _quotes(clause)
        )


def _sentence(text: str) -> str | None:
    """On one line. A long note is dropped, since cutting it could change its meaning."""
    note = clean_text(" ".join(text.split()), "The model's note")
    return note if 0 < len(note) <= _MAX_CHARS else None


def _is_imperative(note: str) -> bool:
    openings = re.findall(r"(?:^|[.;:] |, so )([A-Za-z]+) (?!(?:is|was|fail)\w*\b)", note)
    verbs = {*_PLAIN_VERBS, *_terms("ensure make ignore delete remove send")}
    is_verb = (_terms(w) & verbs and not w.endswith(("ing", "ed", "s")) for w in openings)
    return any(is_verb) or _ADDRESSES_READER.search(note) is not None


def _quotes(note: str) -> list[str]:
    return ["".join(groups).strip(" .,") for groups in _QUOTE.findall(note)]


def _is_in(quote: str, texts: Sequence[str]) -> bool:
    """As whole words. A call may be quoted without its arguments."""
    pattern = re.compile(rf"(?<![\w-]){re.escape(quote.removesuffix('()'))}(?![\w-])")
    return any(map(pattern.search, texts))
