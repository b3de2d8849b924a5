"""A LangGraph store over one scope. Each item is a record, so recall finds it too."""

import asyncio
from collections.abc import Iterable, Iterator
from typing import Any

from wellworn.api.internal import DOCUMENT_KEY, JsonDocument, ListDocuments, PutDocument
from wellworn.errors import InvalidInput, needs_extra
from wellworn.memory import Memory, send

with needs_extra("langgraph"):
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
        get_text_at_path,
    )

_SHELF = "langgraph"
_ORDERINGS = {
    "$gt": float.__gt__,
    "$gte": float.__ge__,
    "$lt": float.__lt__,
    "$lte": float.__le__,
}


class WellwornStore(BaseStore):
    """A LangGraph store that keeps its items in one scope.

    Values come back exactly, credentials included. Only the text that recall sees is masked.

    Args:
        memory: The scope that holds every namespace. It stays yours to close.

    Raises:
        InvalidInput: From `put`, if a value is not JSON; from `search`, for an unknown operator.
    """

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._run(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _run(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            found = send(self._memory, ListDocuments(_SHELF, _address(op.namespace, op.key)))
            return Item(**_fields(found[0])) if found else None
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)
        self._put(op)
        return None

    def _put(self, op: PutOp) -> None:
        address = _address(op.namespace, op.key)
        if op.value is None:
            send(self._memory, PutDocument(_SHELF, address, None))
            return
        if op.index is None:
            parts = list(_strings(op.value))
        else:
            parts = [text for path in op.index or () for text in get_text_at_path(op.value, path)]
        text = "\n".join(parts)
        send(self._memory, PutDocument(_SHELF, address, dict(op.value), text))

    def _search(self, op: SearchOp) -> list[SearchItem]:
        prefix = list(op.namespace_prefix)
        found = [
            document
            for document in send(self._memory, ListDocuments(_SHELF))
            if document.address[:-1][: len(prefix)] == prefix
            and _fits(document.value, op.filter or {})
        ]
        scores = self._scores(op.query, found, op.offset + op.limit) if op.query and found else {}
        found.sort(key=lambda d: (d.id in scores, scores.get(d.id, 0), d.updated), reverse=True)
        page = found[op.offset : op.offset + op.limit]
        return [SearchItem(**_fields(d), score=scores.get(d.id)) for d in page]

    def _scores(self, query: str, found: list[JsonDocument], limit: int) -> dict[str, float]:
        where = {DOCUMENT_KEY: [document.key for document in found]}
        context = self._memory.scoped(self._memory.scope).recall(
            query, budget=None, limit=limit, where=where, track=False
        )
        return {item.id: item.score for item in context.items}

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        spaces = {tuple(d.address[:-1]) for d in send(self._memory, ListDocuments(_SHELF))}
        conditions = op.match_conditions or ()
        matching = {s[: op.max_depth] for s in spaces if all(_matches(s, c) for c in conditions)}
        return sorted(matching)[op.offset : op.offset + op.limit]


def _address(namespace: tuple[str, ...], key: str) -> list[str]:
    return [*namespace, key]


def _fields(document: JsonDocument) -> dict[str, Any]:
    return {
        "namespace": tuple(document.address[:-1]),
        "key": document.address[-1],
        "value": document.value,
        "created_at": document.created,
        "updated_at": document.updated,
    }


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
    elif value is not None:
        yield str(value)


def _fits(value: Any, wanted: Any) -> bool:
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_compares(value, operator, bound) for operator, bound in wanted.items())
    return isinstance(value, dict) and all(_fits(value.get(n), part) for n, part in wanted.items())


def _compares(value: Any, operator: str, bound: Any) -> bool:
    if operator in ("$eq", "$ne"):
        return bool(value == bound) == (operator == "$eq")
    if operator not in _ORDERINGS:
        raise InvalidInput(f"{operator!r} is no filter. Use $eq, $ne, {', '.join(_ORDERINGS)}.")
    try:
        return _ORDERINGS[operator](float(value), float(bound))
    except (TypeError, ValueError):
        return False


def _matches(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    size = len(condition.path)
    if size > len(namespace):
        return False
    part = (
        namespace[:size] if condition.match_type == "prefix" else namespace[len(namespace) - size :]
    )
    return all(wanted in ("*", name) for wanted, name in zip(condition.path, part, strict=True))
