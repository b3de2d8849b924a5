"""An agent with hooks and MCP may `record` a task that its transcript holds too. It stays one task.

The transcript has the real steps, and the agent's report adds what only the agent can say.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from wellworn.engine.scope import Scope
from wellworn.errors import InvalidInput
from wellworn.formats.imports.items import Run
from wellworn.records import Episode, Record, Step, read_outcome
from wellworn.store import outcomes, records
from wellworn.store.outcomes import Serving
from wellworn.write import feedback
from wellworn.write.erase import remove_records

_REPORTS = "recorded_over_mcp"
"""The metadata field with the ids that `record` gave the agent."""
_RECEIPT = re.compile(r"\b(?:stored|unchanged) (epi_\w+)")


def with_reports(run: Run, is_judged: bool) -> Run:
    """`is_judged` says that the user gave a verdict, which outweighs the agent's own."""
    reports = {id_: step for step in run.steps if (id_ := _receipt_of(step))}
    if not reports:
        return run
    said = [step.arguments or {} for step in reports.values()]
    outcome = run.outcome
    with suppress(InvalidInput):
        value, _ = read_outcome(said[-1].get("outcome"))
        # An agent that owns up to a failure is believed, and one that claims success only if
        # its steps do not show otherwise.
        if value is not None and not is_judged and (outcome is None or value < 0.5):
            outcome = said[-1]["outcome"]
    return replace(
        run,
        steps=[step for step in run.steps if not _receipt_of(step)],
        outcome=outcome,
        lesson=" ".join(str(each["lesson"]) for each in said if each.get("lesson")) or None,
        capability=said[-1].get("capability") or None,
        metadata={**(run.metadata or {}), _REPORTS: list(reports)},
    )


def is_only_a_report(run: Run) -> bool:
    """Then the agent was asked to record some other work, and its own episode is the one."""
    work = [step for step in run.steps if step.action != "ToolSearch"]
    return bool(work) and all(map(_receipt_of, work))


def absorb_reports(scope: Scope, drafted: Sequence[Episode]) -> None:
    """Removes the reported episodes. Their contexts, and their ids, pass to the transcript's."""
    for draft in (each for each in drafted if isinstance(each.metadata.get(_REPORTS), list)):
        with scope.read() as tx:
            ids = [str(id_) for id_ in draft.metadata[_REPORTS]]
            servings = outcomes.servings_of(tx, ids)
            is_there = bool(records.kinds(tx, ids))
        if not is_there:
            continue
        with scope.write(reach=(name for each in servings for name in each.scopes)) as w:
            kept = records.by_key(w.tx, draft.key or "")
            # A tool's output can name any id, so only what was recorded during the task goes.
            found = records.by_id(w.tx, ids).values()
            twins = [r.id for r in found if kept and _may_be_report(r, kept)]
            if kept and twins:
                aliases = [Serving(id_, ()) for id_ in twins]
                feedback.attach(w, kept.id, [*outcomes.servings_of(w.tx, twins), *aliases])
                remove_records(w, twins)


def _may_be_report(record: Record, task: Record) -> bool:
    is_unlabelled = record.key is None and record.session is None
    return record.kind == "episode" and is_unlabelled and record.recorded >= task.at


def _receipt_of(step: Step) -> str | None:
    arguments = step.arguments or {}
    if not step.action.endswith("_record") or "task" not in arguments or arguments.get("personal"):
        return None
    found = _RECEIPT.search((step.observation or "")[:200])
    return found[1] if found else None
