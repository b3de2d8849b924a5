"""Consolidation: scores what is new, merges duplicates, and promotes the best to gists.

Each batch is judged in a snapshot and committed by itself. A record that changed in between,
or that another sleep reached first, is left out of the commit.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Annotated

from msgspec import Meta

from wellworn.api.results import Change
from wellworn.base.times import from_micros, to_micros
from wellworn.engine import admission
from wellworn.engine.maintenance import record_batches, reported
from wellworn.engine.scope import Scope, consult, most_that_fit
from wellworn.engine.writer import Writer
from wellworn.errors import ModelError
from wellworn.records import SERVED_STATUSES, Record, StoredMessage
from wellworn.sleep.appraisal import Appraisal, Appraiser, DuplicateGroups, Merge, is_mergeable
from wellworn.sleep.fidelity import extract
from wellworn.sleep.importance import with_outcomes
from wellworn.store import records, sleep
from wellworn.store.sleep import Retention, Standing
from wellworn.text.cleaning import clean_text
from wellworn.text.entities import find_names
from wellworn.text.filler import is_filler
from wellworn.text.spans import sentences
from wellworn.text.terms import count_tokens, fold, terms, words

_EXTREME_SHARE = 0.2
"""The share that is promoted, and that the paper's policy prunes."""
# A smaller batch is ranked together with the records just before it.
_FEWEST_RANKED = 50

_GIST_SHARE = 0.25
_TEXTS_IN_A_CALL = 8
_MIN_CHARS = 120  # A shorter text is its own gist.
_NUMBER = re.compile(r"\d+")


@dataclass
class ScoredBatch:
    """What consolidation decided for one batch of records."""

    appraisals: list[Appraisal] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)
    gists: dict[str, str] = field(default_factory=dict)
    reinforced: dict[str, float] = field(default_factory=dict)
    """The new importance of records that were consolidated earlier and have had outcomes since."""
    retentions: dict[str, Retention] = field(default_factory=dict)
    """As they were when the batch was read."""

    @property
    def consolidated(self) -> int:
        return sum(appraisal.anomaly is None for appraisal in self.appraisals)

    def changes(self) -> Iterator[Change]:
        for appraisal in self.appraisals:
            record, retention = appraisal.record, appraisal.retention
            if appraisal.anomaly:
                yield Change("quarantined", record.id, appraisal.anomaly, record.kind)
            elif retention.verdict == "promoted":
                reason = f"importance {retention.importance:.2f} is in the top fifth of what is new"
                yield Change("promoted", record.id, reason, record.kind)
        for survivor, copies in self.merges:
            for copy in copies:
                yield Change("merged", copy.id, f"{survivor.id} says the same", copy.kind)

    def interference(self) -> dict[str, float]:
        totals: dict[str, float] = defaultdict(float)
        for appraisal in self.appraisals:
            for record_id, amount in appraisal.disturbs.items():
                totals[record_id] += amount
        return totals

    def apply_to(self, standings: dict[str, Standing]) -> None:
        """Does to `standings` what a commit would do to the store."""
        standings |= {a.record.id: _standing(a.record, a.retention) for a in self.appraisals}
        disturbed = self.interference()
        copies = {copy.id for merge in self.merges for copy in merge.copies}
        for id_ in standings.keys() & {*disturbed, *copies, *self.reinforced}:
            before = standings[id_]
            standings[id_] = before._replace(
                importance=self.reinforced.get(id_, before.importance),
                interference=before.interference + disturbed.get(id_, 0.0),
                status="archived" if id_ in copies else before.status,
            )


class Consolidation:
    """One sleep's consolidation. A dry run scores the same batches, and writes none."""

    def __init__(self, scope: Scope, *, dry_run: bool) -> None:
        self._scope, self._dry_run = scope, dry_run
        self._settings, self._now = scope.settings, scope.now()
        self._appraiser: Appraiser | None = None
        self.failures: list[Change] = []
        self.gists = GistWriter(scope, uses_model=scope.llm is not None and not dry_run)

    def batches(self, since: int) -> Iterator[ScoredBatch]:
        """Works through what changed after the revision `since`."""
        with self._scope.read() as tx:
            pending = sleep.unsettled(tx, since)
        for seqs in record_batches(self._scope, pending):
            batch = ScoredBatch()
            with reported(self.failures, "Consolidating a batch"):
                batch = self._consolidate(seqs)
            yield batch

    def _consolidate(self, seqs: Sequence[int]) -> ScoredBatch:
        batch = self._judge(seqs)
        if not self._dry_run and (batch.appraisals or batch.reinforced):
            with self._scope.write() as w:
                _commit(w, batch)
        return batch

    def _judge(self, seqs: Sequence[int]) -> ScoredBatch:
        with self._scope.read() as tx:
            found = {s: r for s, r in records.by_seq(tx, seqs).items() if r.status != "forgotten"}
            known = sleep.retentions(tx, [record.id for record in found.values()])
            fresh = {s: r for s, r in sorted(found.items()) if _is_new(r, known.get(r.id))}
            earlier = (record for seq, record in found.items() if seq not in fresh)
            batch = ScoredBatch(reinforced=_reinforced(earlier, known), retentions=known)
            if not fresh:
                return batch
            if self._appraiser is None:
                self._appraiser = Appraiser(tx, self._settings, self._now)
            appraiser = self._appraiser
            if not self._dry_run:  # Twins are in the store by now, and need not fill memory.
                appraiser.groups = DuplicateGroups()
            batch.appraisals = appraiser.appraise(tx, fresh)
        batch.merges = appraiser.groups.take_merges()
        self._rank(batch, appraiser.window.importances)
        promoted = [a.record for a in batch.appraisals if a.retention.verdict == "promoted"]
        batch.gists = self.gists.write(promoted)
        return batch

    def _rank(self, batch: ScoredBatch, recent: Sequence[float]) -> None:
        """Promotes the top fifth and, under the paper's policy, marks the bottom fifth."""
        copies = {copy.id for merge in batch.merges for copy in merge.copies}
        ranked = [a for a in batch.appraisals if not a.anomaly and a.record.id not in copies]
        peers = sorted(recent[-max(len(ranked), _FEWEST_RANKED) :])
        extreme = int(_EXTREME_SHARE * len(peers))
        if not extreme:
            return
        for appraisal in ranked:
            record, retention = appraisal.record, appraisal.retention
            if retention.importance > peers[-extreme - 1] and record.status in SERVED_STATUSES:
                retention.verdict, retention.promoted = "promoted", to_micros(self._now)
            elif retention.importance < peers[extreme] and self._settings.policy == "paper":
                retention.verdict = "pruned"


def _is_new(record: Record, retention: Retention | None) -> bool:
    return (
        retention is None
        or retention.version != record.version
        or retention.verdict == "quarantined"
    )


def _commit(w: Writer, batch: ScoredBatch) -> None:
    """Writes what has not changed since it was read, and trims `batch` to that."""
    ids = [appraisal.record.id for appraisal in batch.appraisals]
    current, current_retentions = records.by_id(w.tx, ids), sleep.retentions(w.tx, ids)
    batch.appraisals = [
        appraisal
        for id_, appraisal in zip(ids, batch.appraisals, strict=True)
        if current.get(id_) == appraisal.record
        and current_retentions.get(id_) == batch.retentions.get(id_)
    ]
    for appraisal in batch.appraisals:
        if not appraisal.anomaly:
            _amend_record(w, appraisal, batch.gists.get(appraisal.record.id))
    sleep.put_retentions(w.tx, (appraisal.retention for appraisal in batch.appraisals))
    sleep.add_interference(w.tx, batch.interference())
    batch.merges = [done for merge in batch.merges if (done := _merge(w, merge))]
    _reinforce(w, batch.reinforced)


def _amend_record(w: Writer, appraisal: Appraisal, gist: str | None) -> None:
    retention = appraisal.retention
    promoted = None if retention.promoted is None else from_micros(retention.promoted)
    w.amend(
        replace(appraisal.record, importance=retention.importance, promoted=promoted, gist=gist)
    )


def _merge(w: Writer, planned: Merge) -> Merge | None:
    """Merges those of the planned messages that are still as they were."""
    versions = {message.id: message.version for message in (planned.survivor, *planned.copies)}
    members = {
        id_: record
        for id_, record in records.by_id(w.tx, versions).items()
        if isinstance(record, StoredMessage)
        and record.version == versions[id_]
        and is_mergeable(record)
    }
    survivor = members.pop(planned.survivor.id, None)
    if survivor is None or not members:
        return None
    merge = Merge(survivor, list(members.values()))
    admission.merge(w, *merge)
    return merge


def _reinforced(earlier: Iterable[Record], known: Mapping[str, Retention]) -> dict[str, float]:
    scored = ((record, with_outcomes(record, known[record.id])) for record in earlier)
    return {
        record.id: importance for record, importance in scored if importance != record.importance
    }


def _reinforce(w: Writer, ids: Collection[str]) -> None:
    current, known = records.by_id(w.tx, ids), sleep.retentions(w.tx, ids)
    unrevised = (record for id_, record in current.items() if not _is_new(record, known.get(id_)))
    for id_, importance in _reinforced(unrevised, known).items():
        w.amend(replace(current[id_], importance=importance))
        sleep.put_retentions(w.tx, [replace(known[id_], importance=importance)])


def _standing(record: Record, retention: Retention) -> Standing:
    columns = {**vars(record), **vars(retention)}
    columns.update(at=to_micros(record.at), recorded=to_micros(record.recorded))
    return Standing(*(columns[name] for name in Standing._fields))


# Gists of promoted records: written by the language model if there is one, else extracted.


@dataclass
class _Gist:
    number: int
    gist: str


@dataclass
class _Reply:
    gists: Annotated[list[_Gist], Meta(max_length=_TEXTS_IN_A_CALL)]


@dataclass
class GistWriter:
    """Writes gists. After one failure it leaves the model alone for the rest of the sleep."""

    scope: Scope
    uses_model: bool
    failures: list[Change] = field(default_factory=list)

    def write(self, promoted: Sequence[Record]) -> dict[str, str]:
        """By id. A record that cannot be made shorter has none."""
        lengthy = [record for record in promoted if len(record.text) >= _MIN_CHARS]
        written = self._from_model(lengthy) if self.uses_model else {}
        gists = {}
        for record in lengthy:
            gist = written.get(record.id, "")
            if not _is_faithful(gist, record.text):
                gist = _extracted_gist(record.text)
            if len(gist) < len(record.text):
                gists[record.id] = gist
        return gists

    def _from_model(self, waiting: Sequence[Record]) -> dict[str, str]:
        """By id. A gist can replace its text, so a text is shown whole or not at all."""
        written: dict[str, str] = {}
        while waiting and not self.failures:
            count = self._most_in_a_call([record.text for record in waiting[:_TEXTS_IN_A_CALL]])
            if count:
                written |= self._ask(waiting[:count])
            waiting = waiting[max(count, 1) :]
        return written

    def _most_in_a_call(self, texts: list[str]) -> int:
        # The reply must fit too, even if its gists are twice as long as was asked.
        most_tokens = self.scope.settings.llm_max_tokens / (2 * _GIST_SHARE)
        most = sum(total <= most_tokens for total in accumulate(map(count_tokens, texts)))
        return most_that_fit(self.scope, "gist", _Reply, most, lambda n: {"texts": texts[:n]})

    def _ask(self, batch: Sequence[Record]) -> dict[str, str]:
        try:
            reply = consult(self.scope, "gist", _Reply, texts=[record.text for record in batch])
        except ModelError as error:
            self.failures.append(Change("failed", None, f"gists were extracted instead: {error}"))
            return {}
        return {
            batch[item.number - 1].id: clean_text(item.gist, "A gist").strip()
            for item in reply.gists
            if 1 <= item.number <= len(batch)
        }


def _extracted_gist(text: str) -> str:
    """Without greetings: "Thanks, Ana!" would fill spare room, and link the gist to Ana."""
    names = set(words(" ".join(find_names(text))))
    said = " ".join(part for part in sentences(text) if not is_filler(part, names))
    return extract(said, _GIST_SHARE * len(text) / len(said)) if said else text


def _is_faithful(gist: str, text: str) -> bool:
    """It is shorter, invents no name or number, and takes most of its terms from the text."""
    used, source = set(terms(gist)), fold(text)
    return (
        len(gist) < len(text)
        and set(_NUMBER.findall(gist)) <= set(_NUMBER.findall(text))
        and all(fold(name) in source for name in find_names(gist))
        and 2 * len(used.intersection(terms(text))) > len(used)
    )
