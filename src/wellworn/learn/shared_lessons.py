"""Lets private scopes teach a shared one a lesson, by the rule that holds for skills.

Each offers only salted hashes. The lesson is written out once three scopes have fixed the same
error in the same way, and then with only the words that three of them used for it.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

from wellworn.engine.writer import Writer
from wellworn.learn import lesson_text, lessons
from wellworn.learn.fixes import Encounter
from wellworn.learn.lessons import EpisodeEvidence
from wellworn.records import Episode, Fact, Fix, Occurrence, Trigger
from wellworn.store import learning, records

LEAST_SCOPES = 3

_LATEST_OFFERS = 12

IsCommon = Callable[[str], bool]
"""Offers a text's hash, and says whether enough scopes have now offered it."""


def fixed_errors(episode: Episode) -> list[Encounter]:
    return [met for met in EpisodeEvidence(episode).encounters if met.fix]


def offer(
    w: Writer, target: Writer, source: Episode, offered: Episode, hash_of: Callable[[str], str]
) -> None:
    """Counts an episode's fixes in the shared scope, and publishes those that three scopes have.

    `offered` is the stripped trace of `source`, and is already stored in `target`.
    """
    (origin,) = (row.origin or "" for row in learning.evidence(target.tx, [offered.id]))
    for met in fixed_errors(source):
        assert met.fix is not None
        subject = "\n".join([met.error.signature, met.name, source.domain or "", *met.fix.marks])

        def is_common(text: str, subject: str = subject) -> bool:
            hashed = hash_of(f"{subject}\n{text}")
            learning.add_words(target.tx, offered.id, origin, [hashed])
            return learning.is_used_by(target.tx, hashed, LEAST_SCOPES)

        error = _common_words(met.error.message, is_common, "<name>")
        fix = _common_fix(met.fix, is_common)
        triggers = [t for t in _warning_triggers(w, met, source) if is_common(t.key)]
        if is_common(""):
            like = Occurrence(offered.id, offered.at, error, met.name, fix=fix)
            like = replace(like, particulars=tuple(filter(error.lower().count, met.particulars)))
            offers = learning.offers_with(target.tx, hash_of(f"{subject}\n"), _LATEST_OFFERS)
            _publish(target, met, replace(offered, domain=source.domain), like, offers, triggers)


def _common_words(text: str, is_common: IsCommon, placeholder: str = "…") -> str:
    """The text with a placeholder for each word that too few scopes have used."""
    words = []
    for word in text.split():
        name, equals, _ = word.partition("=")
        stub = f"{name}={placeholder}" if equals and is_common(f"{name}=") else placeholder
        words.append(word if is_common(word) else stub)
    return " ".join(words)


def _common_fix(fix: Fix, is_common: IsCommon) -> Fix:
    return replace(
        fix,
        before=tuple(_common_words(step, is_common) for step in fix.before),
        instead=fix.instead and _common_words(fix.instead, is_common),
        script_lines=tuple(_common_words(line, is_common) for line in fix.script_lines),
    )


def _warning_triggers(w: Writer, met: Encounter, source: Episode) -> list[Trigger]:
    own = records.get(w.tx, lessons.new_lesson_id(w.tx, met.error, source.domain))
    triggers = own.lesson.triggers if isinstance(own, Fact) and own.lesson else ()
    # One scope's counts are its own business. What is said instead is that three scopes met it.
    return [
        Trigger(t.key, t.step, LEAST_SCOPES, LEAST_SCOPES) for t in triggers if lesson_text.warns(t)
    ]


def _publish(
    target: Writer,
    met: Encounter,
    offered: Episode,
    like: Occurrence,
    offers: list[str],
    triggers: list[Trigger],
) -> None:
    lesson_id = lessons.new_lesson_id(target.tx, met.error, offered.domain)
    old = next(iter(learning.learned(records.by_id(target.tx, [lesson_id]).values())), None)
    new = old or lessons.blank_lesson(lesson_id, offered, met)
    known = {t.key: t for t in (*triggers, *(old.lesson.triggers if old and old.lesson else ()))}
    for each in records.by_id(target.tx, offers).values():
        occurrence = replace(like, episode=each.id, at=each.at)
        new = lessons.with_evidence(new, each.id, occurrence, list(known.values()))
    lessons.save(target, old, new)


def withdraw(target: Writer, offers: Collection[str]) -> None:
    """A lesson goes when fewer than three scopes are left behind it."""
    taught = [fact.id for fact in learning.learned(records.derived_from(target.tx, offers))]
    lessons.withdraw(target, offers)
    for fact in records.by_id(target.tx, taught).values():
        rows = [row for row in learning.evidence(target.tx, fact.sources) if row.origin]
        if len({row.origin for row in rows}) < LEAST_SCOPES:
            lessons.withdraw(target, [row.record for row in rows])
