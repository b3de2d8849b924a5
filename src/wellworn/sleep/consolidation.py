"""Consolidation: scores what is new, merges duplicates, and promotes the best to gists.

Each batch is judged in a snapshot and committed by itself. A record that changed in between,
or that another sleep reached first, is left out of the commit.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated

from msgspec import Meta

from wellworn.api.results import Change
from wellworn.base.containers import batches
from wellworn.base.times import from_micros, to_micros
from wellworn.engine import admission
from wellworn.engine.maintenance import record_batches, reported
from wellworn.engine.scope import Scope, consult
from wellworn.engine.writer import Writer
from wellworn.errors import ModelError
from wellworn.records import SERVED_STATUSES, Record, StoredMessage
from wellworn.sleep import appraisal as sleep_appraisal
from wellworn.sleep import merging
from wellworn.sleep.appraisal import Appraisal, Appraiser
from wellworn.sleep.fidelity import extract
from wellworn.sleep.merging import Merge
from wellworn.store import records, sleep
from wellworn.store.sleep import Standing, Trace
from wellworn.text.cleaning import clean_text
from wellworn.text.entities import find_names
from wellworn.text.terms import fold, terms

_EXTREME_SHARE = 0.2
"""The share that is promoted, and that the paper's policy prunes."""
# A smaller batch is ranked together with the records just before it.
_FEWEST_RANKED = 50


@dataclass
class Batch:
    appraisals: list[Appraisal] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)
    gists: dict[str, str] = field(default_factory=dict)
    reinforced: dict[str, float] = field(default_factory=dict)
    """The new importance of records that were consolidated earlier and have had outcomes since."""
    traces: dict[str, Trace] = field(default_factory=dict)
    """As they were when the batch was read."""

    @property
    def consolidated(self) -> int:
        return sum(appraisal.anomaly is None for appraisal in self.appraisals)

    def changes(self) -> Iterator[Change]:
        for appraisal in self.appraisals:
            record, trace = appraisal.record, appraisal.trace
            if appraisal.anomaly:
                yield Change("quarantined", record.id, appraisal.anomaly, record.kind)
            elif trace.verdict == "promoted":
                reason = f"importance {trace.importance:.2f} is in the top fifth of what is new"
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
        standings |= {a.record.id: _standing(a.record, a.trace) for a in self.appraisals}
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
    def __init__(self, scope: Scope, *, dry_run: bool) -> None:
        self._scope, self._dry_run = scope, dry_run
        self._settings, self._now = scope.settings, scope.now()
        self._appraiser: Appraiser | None = None
        self.failures: list[Change] = []
        self.gists = GistWriter(scope, uses_model=scope.llm is not None and not dry_run)

    def batches(self, since: int) -> Iterator[Batch]:
        """Works through what changed after the revision `since`."""
        with self._scope.read() as tx:
            pending = sleep.unsettled(tx, since)
        for seqs in record_batches(self._scope, pending):
            batch = Batch()
            with reported(self.failures, "Consolidating a batch"):
                batch = self._settle(seqs)
            yield batch

    def _settle(self, seqs: Sequence[int]) -> Batch:
        batch = self._judge(seqs)
        if not self._dry_run and (batch.appraisals or batch.reinforced):
            with self._scope.write() as w:
                _commit(w, batch)
        return batch

    def _judge(self, seqs: Sequence[int]) -> Batch:
        with self._scope.read() as tx:
            found = {s: r for s, r in records.by_seq(tx, seqs).items() if r.status != "forgotten"}
            known = sleep.get(tx, [record.id for record in found.values()])
            fresh = {s: r for s, r in sorted(found.items()) if _is_new(r, known.get(r.id))}
            earlier = (record for seq, record in found.items() if seq not in fresh)
            batch = Batch(reinforced=_reinforced(earlier, known), traces=known)
            if not fresh:
                return batch
            appraiser = self._appraiser = self._appraiser or Appraiser(
                tx, self._settings, self._now
            )
            if not self._dry_run:  # Twins are in the store by now, and need not fill memory.
                appraiser.groups = merging.Groups()
            batch.appraisals = appraiser.appraise(tx, fresh)
        batch.merges = appraiser.groups.take_merges()
        self._rank(batch, appraiser.window.importances)
        promoted = [a.record for a in batch.appraisals if a.trace.verdict == "promoted"]
        batch.gists = self.gists.write(promoted)
        return batch

    def _rank(self, batch: Batch, recent: Sequence[float]) -> None:
        """Promotes the top fifth and, under the paper's policy, marks the bottom fifth."""
        copies = {copy.id for merge in batch.merges for copy in merge.copies}
        ranked = [a for a in batch.appraisals if not a.anomaly and a.record.id not in copies]
        peers = sorted(recent[-max(len(ranked), _FEWEST_RANKED) :])
        extreme = int(_EXTREME_SHARE * len(peers))
        for appraisal in ranked if extreme else ():
            record, trace = appraisal.record, appraisal.trace
            if trace.importance > peers[-extreme - 1] and record.status in SERVED_STATUSES:
                trace.verdict, trace.promoted = "promoted", to_micros(self._now)
            elif trace.importance < peers[extreme] and self._settings.policy == "paper":
                trace.verdict = "pruned"


def _is_new(record: Record, trace: Trace | None) -> bool:
    return trace is None or trace.version != record.version or trace.verdict == "quarantined"


def _commit(w: Writer, batch: Batch) -> None:
    """Trims `batch` to what was really written."""
    ids = [appraisal.record.id for appraisal in batch.appraisals]
    current, now_traced = records.by_id(w.tx, ids), sleep.get(w.tx, ids)
    batch.appraisals = [
        appraisal
        for id_, appraisal in zip(ids, batch.appraisals, strict=True)
        if current.get(id_) == appraisal.record and now_traced.get(id_) == batch.traces.get(id_)
    ]
    for appraisal in batch.appraisals:
        if not appraisal.anomaly:
            _write_down(w, appraisal, batch.gists.get(appraisal.record.id))
    sleep.put(w.tx, (appraisal.trace for appraisal in batch.appraisals))
    sleep.add_interference(w.tx, batch.interference())
    batch.merges = [done for merge in batch.merges if (done := _merge(w, merge))]
    _reinforce(w, batch.reinforced)


def _write_down(w: Writer, appraisal: Appraisal, gist: str | None) -> None:
    trace = appraisal.trace
    promoted = None if trace.promoted is None else from_micros(trace.promoted)
    w.amend(replace(appraisal.record, importance=trace.importance, promoted=promoted, gist=gist))


def _merge(w: Writer, planned: Merge) -> Merge | None:
    versions = {message.id: message.version for message in (planned.survivor, *planned.copies)}
    members = {
        id_: record
        for id_, record in records.by_id(w.tx, versions).items()
        if isinstance(record, StoredMessage)
        and record.version == versions[id_]
        and merging.is_mergeable(record)
    }
    survivor = members.pop(planned.survivor.id, None)
    if survivor is None or not members:
        return None
    merge = Merge(survivor, list(members.values()))
    admission.merge(w, *merge)
    return merge


def _reinforced(earlier: Iterable[Record], known: Mapping[str, Trace]) -> dict[str, float]:
    scored = (
        (record, sleep_appraisal.with_outcomes(record, known[record.id])) for record in earlier
    )
    return {record.id: worth for record, worth in scored if worth != record.importance}


def _reinforce(w: Writer, ids: Collection[str]) -> None:
    current, known = records.by_id(w.tx, ids), sleep.get(w.tx, ids)
    unrevised = (record for id_, record in current.items() if not _is_new(record, known.get(id_)))
    for id_, worth in _reinforced(unrevised, known).items():
        w.amend(replace(current[id_], importance=worth))
        sleep.put(w.tx, [replace(known[id_], importance=worth)])


def _standing(record: Record, trace: Trace) -> Standing:
    columns = {**vars(record), **vars(trace)}
    columns.update(at=to_micros(record.at), recorded=to_micros(record.recorded))
    return Standing(*(columns[name] for name in Standing._fields))


# Gists of promoted records: written by the language model if there is one, else extracted.

_GIST_SHARE = 0.25
_TEXTS_IN_A_CALL = 8
# A shorter text is its own gist, and a longer one is extracted from before the model sees it.
_MIN_CHARS, _MAX_CHARS = 120, 3_000
_NUMBER = re.compile(r"\d+")


@dataclass
class _Gist:
    number: int
    gist: str


@dataclass
class _Reply:
    gists: Annotated[list[_Gist], Meta(max_length=_TEXTS_IN_A_CALL)]


@dataclass
class GistWriter:
    """After one failure it leaves the model alone for the rest of the sleep."""

    scope: Scope
    uses_model: bool
    failures: list[Change] = field(default_factory=list)

    def write(self, promoted: Sequence[Record]) -> dict[str, str]:
        """By id. A record that cannot be made shorter has none."""
        lengthy = [record for record in promoted if len(record.text) >= _MIN_CHARS]
        gists = {}
        for batch in batches(lengthy, _TEXTS_IN_A_CALL):
            written = self._ask(batch) if self.uses_model and not self.failures else {}
            for number, record in enumerate(batch, start=1):
                gist = written.get(number, "")
                if not _is_faithful(gist, record.text):
                    gist = extract(record.text, _GIST_SHARE)
                if len(gist) < len(record.text):
                    gists[record.id] = gist
        return gists

    def _ask(self, batch: Sequence[Record]) -> dict[int, str]:
        texts = [_for_the_model(record.text) for record in batch]
        try:
            reply = consult(self.scope, "gist", _Reply, texts=texts)
        except ModelError as error:
            self.failures.append(Change("failed", None, f"gists were extracted instead: {error}"))
            return {}
        return {item.number: clean_text(item.gist, "A gist").strip() for item in reply.gists}


def _for_the_model(text: str) -> str:
    return text if len(text) <= _MAX_CHARS else extract(text, _MAX_CHARS / len(text))[:_MAX_CHARS]


def _is_faithful(gist: str, text: str) -> bool:
    """It is shorter, invents no name or number, and takes most of its terms from the text."""
    used, source = set(terms(gist)), fold(text)
    return (
        len(gist) < len(text)
        and set(_NUMBER.findall(gist)) <= set(_NUMBER.findall(text))
        and all(fold(name) in source for name in find_names(gist))
        and 2 * len(used.intersection(terms(text))) > len(used)
    )
