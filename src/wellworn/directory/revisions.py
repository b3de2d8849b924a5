"""New text for a record, from a file that was edited or from another store."""

from dataclasses import replace

from wellworn.core.writer import Writer
from wellworn.facts import filing as facts
from wellworn.learn import lessons
from wellworn.learn.skills import written
from wellworn.records import Fact, Record, Skill

BOTH_KEPT = "Both sides changed. The directory's text is current; the store's is in `history`."
AWAITS_APPROVAL = "The skill awaits approval. Any version approved before is served meanwhile."
KEPT_IN_STORE = "It was removed here but changed in the store, so it is kept."


def reword(w: Writer, record: Record, text: str, description: str | None = None) -> Record:
    if isinstance(record, Fact):
        return (lessons.reword if record.lesson else facts.correct)(w, record, text)
    if isinstance(record, Skill):
        return w.revise(written.edited_in_file(w, record, text, description))
    return w.revise(replace(record, text=text))


def adopt(w: Writer, record: Record, other: Record) -> None:
    """Makes another store's content the next version of `record`, which keeps its standing."""
    if isinstance(record, Fact):
        facts.correct(w, record, other.text)
    else:
        standing = {name: vars(record)[name] for name in ("used", "helped", "pinned", "status")}
        w.revise(replace(other, key=record.key, **standing))
