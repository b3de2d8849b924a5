"""The JSON forms of requests and results, as FastAPI checks and documents them.

They are made from the request and result types. A route names its result in its return type:
`Annotated[Data, Receipt]`.
"""

import operator
from collections.abc import Iterable, Mapping
from datetime import date
from functools import reduce
from types import UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

import msgspec
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field, StrictBool, create_model
from starlette.routing import BaseRoute

from wellworn.api.agents import Act, GoalState, Observe, OfAgent, SetGoal
from wellworn.api.request import Argument, Request, arguments_of, cached
from wellworn.api.writes import AddSkill, Update
from wellworn.base.values import Value
from wellworn.records import KINDS, Outcome, Record, Result
from wellworn.server import MAX_BATCH
from wellworn.server.problems import Problem

Data: TypeAlias = dict[str, Any]

_OUTCOME = StrictBool | float | Literal[Result, "unknown"] | None

# Where the first release's JSON differs from the Python type. Its callers rely on the statuses.
_AS_RELEASED: dict[tuple[type[Request[Any]], str], Any] = {
    (AddSkill, "procedure"): str | Annotated[list[str | Data], Field(max_length=MAX_BATCH)],
    (Update, "status"): Literal["active", "pending", "rejected", "retired"] | None,
    (SetGoal, "state"): Annotated[str, Field(json_schema_extra={"enum": [*get_args(GoalState)]})],
}

_REFERENCE = "#/components/schemas/{name}"


@cached
def body_of(request: type[Request[Any]]) -> type[BaseModel]:
    """An agent's name is left out: it goes in the query."""
    if request is Act:
        return body_of(Observe)
    fields: Data = {
        name: (
            _AS_RELEASED.get((request, name)) or _json_type(each.parameter.annotation),
            Field(_default_of(each), description=each.help),
        )
        for name, each in arguments_of(request).items()
        if not (name == "agent" and issubclass(request, OfAgent))
    }
    config = ConfigDict(extra="forbid", allow_inf_nan=False)
    title = "Experience" if request is Observe else request.__name__
    return create_model(title, __config__=config, **fields)


def _default_of(argument: Argument) -> Any:
    """`...` if it is required."""
    default = argument.parameter.default
    if default is argument.parameter.empty:
        return ...
    return list(default) if isinstance(default, tuple) else default


def _json_type(kind: Any) -> Any:
    """What stands for a Python type in JSON."""
    origin, parts = get_origin(kind), get_args(kind)
    if kind == Outcome:
        return _OUTCOME
    if origin in (Union, UnionType):
        return reduce(operator.or_, map(_json_type, parts))
    if origin is Mapping:
        return dict[str, _json_type(parts[1])]  # type: ignore[misc]
    if origin is Iterable:
        member = _json_type(parts[0])
        listed = list[member]  # type: ignore[valid-type]
        is_names = member is str or get_origin(member) is Literal
        return listed if is_names else Annotated[listed, Field(max_length=MAX_BATCH)]
    if origin is None and issubclass(kind, date | Value):
        return str if issubclass(kind, date) else Data
    return kind


def add_responses(document: Data, routes: Iterable[BaseRoute]) -> None:
    results = []
    for route in routes:
        if isinstance(route, APIRoute):
            (operation,) = document["paths"][route.path].values()
            responses = operation["responses"]
            responses.pop("422", None)  # FastAPI's own shape, which this server never sends.
            responses["default"] = {"description": "An error"}
            results.append((responses["default"], Problem))
            returned = get_type_hints(route.endpoint, include_extras=True)["return"]
            results += [(responses["200"], kind) for kind in getattr(returned, "__metadata__", ())]
    schemas, components = _schemas([kind for _, kind in results])
    for (response, _), schema in zip(results, schemas, strict=True):
        response["content"] = {"application/json": {"schema": schema}}
    known = document["components"]["schemas"]
    known.update(components)
    del known["HTTPValidationError"], known["ValidationError"]


def _schemas(results: list[Any]) -> tuple[tuple[Data, ...], dict[str, Data]]:
    kinds = [Record.classes[kind] for kind in KINDS]
    schemas, components = msgspec.json.schema_components(
        [*kinds, *results], ref_template=_REFERENCE
    )
    # msgspec has no unions of dataclasses, and cannot know that an item is sent flattened.
    components["Record"] = {"title": "Record", "oneOf": list(schemas[: len(kinds)])}
    item = components["Item"]
    item["allOf"] = [item["properties"].pop("record")]
    item["required"].remove("record")
    return schemas[len(kinds) :], components
