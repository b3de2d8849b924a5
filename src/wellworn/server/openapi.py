"""The response schemas of the OpenAPI document, derived from the results' own classes.

A route names its result in its return type: `Annotated[Data, Receipt]`.
"""

from collections.abc import Iterable
from typing import Any, get_type_hints

import msgspec
from fastapi.routing import APIRoute
from starlette.routing import BaseRoute

from wellworn.records import KINDS, Record
from wellworn.server.bodies import Data
from wellworn.server.problems import Problem

_REFERENCE = "#/components/schemas/{name}"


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
