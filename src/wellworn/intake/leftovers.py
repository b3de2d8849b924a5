"""The parts of a document that its file no longer has."""

from collections.abc import Collection
from dataclasses import replace

from wellworn.core.admission import input_digest
from wellworn.core.scope import Scope
from wellworn.intake.aftermath import Written, follow
from wellworn.store import lookups, records


def archive(scope: Scope, document: str, present: Collection[str]) -> None:
    """Archives the document's later parts, but for those whose keys are `present`."""
    with scope.read() as tx:
        ids = [id_ for id_, key in lookups.keys_starting(tx, f"{document}:") if key not in present]
    if not ids:
        return
    with scope.write() as w:
        for part in records.by_id(w.tx, ids).values():
            if part.status == "active":
                # It matches no input now, so the part comes back if the file grows again.
                digest = input_digest(part.key, None)
                archived = w.revise(replace(part, status="archived"), digest)
                follow(scope, w, [Written(archived, part, says_the_same=True)])
