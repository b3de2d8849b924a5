"""The JSON forms of the request types, as FastAPI checks and documents them."""

import operator
from collections.abc import Iterable, Mapping
from datetime import date
from functools import reduce
from types import UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, StrictBool, create_model

from wellworn.api.agents import Act, GoalState, Observe, OfAgent, SetGoal
from wellworn.api.request import Argument, Request, arguments_of, cached
from wellworn.api.writes import AddSkill, Update
from wellworn.base.values import Value
from wellworn.records import Outcome, Result
from wellworn.server.options import MAX_BATCH

Data: TypeAlias = dict[str, Any]

_OUTCOME = StrictBool | float | Literal[Result, "unknown"] | None

# Where the first release's JSON differs from the Python type. Its callers rely on the statuses.
_AS_RELEASED: dict[tuple[type[Request[Any]], str], Any] = {
    (AddSkill, "procedure"): str | Annotated[list[str | Data], Field(max_length=MAX_BATCH)],
    (Update, "status"): Literal["active", "pending", "retired"] | None,
    (SetGoal, "state"): Annotated[str, Field(json_schema_extra={"enum": [*get_args(GoalState)]})],
}


@cached
def body_of(request: type[Request[Any]]) -> type[BaseModel]:
    """An agent's name is left out: it goes in the query."""
    if request is Act:
        return body_of(Observe)
    fields: Data = {
        name: (
            _AS_RELEASED.get((request, name)) or json_type(each.parameter.annotation),
            Field(default_of(each), description=each.help),
        )
        for name, each in arguments_of(request).items()
        if not (name == "agent" and issubclass(request, OfAgent))
    }
    config = ConfigDict(extra="forbid", allow_inf_nan=False)
    title = "Experience" if request is Observe else request.__name__
    return create_model(title, __config__=config, **fields)


def default_of(argument: Argument) -> Any:
    """`...` if it is required."""
    default = argument.parameter.default
    if default is argument.parameter.empty:
        return ...
    return list(default) if isinstance(default, tuple) else default


def json_type(kind: Any) -> Any:
    """What stands for a Python type in JSON."""
    origin, parts = get_origin(kind), get_args(kind)
    if kind == Outcome:
        return _OUTCOME
    if origin in (Union, UnionType):
        return reduce(operator.or_, map(json_type, parts))
    if origin is Mapping:
        return dict[str, json_type(parts[1])]  # type: ignore[misc]
    if origin is Iterable:
        member = json_type(parts[0])
        listed = list[member]  # type: ignore[valid-type]
        is_names = member is str or get_origin(member) is Literal
        return listed if is_names else Annotated[listed, Field(max_length=MAX_BATCH)]
    if origin is None and issubclass(kind, date | Value):
        return str if issubclass(kind, date) else Data
    return kind
