"""What the request types and the docstrings declare."""

import inspect
from typing import get_type_hints

import wellworn
from wellworn.api.request import Request, result_of
from wellworn.engine.scope import Scope
from wellworn.integrations.langgraph import WellwornStore
from wellworn.integrations.memory_tool import MemoryTool
from wellworn.integrations.tools import function_tools
from wellworn.local import HANDLERS, handler_of


def test_every_request_has_a_handler_that_takes_it_and_gives_its_result():
    assert set(HANDLERS) == set(Request.by_verb.values())
    for request in HANDLERS:
        *arguments, result = get_type_hints(handler_of(request), localns={"Scope": Scope}).values()
        assert issubclass(request, arguments[1]), request
        assert result == result_of(request), request


def public_calls():
    """Each with its name and docstring. A class's docstring explains its constructor."""
    functions = [
        value for name in wellworn.__all__ if inspect.isfunction(value := getattr(wellworn, name))
    ]
    for call in (
        *functions,
        function_tools,
        wellworn.Memory,
        wellworn.MemoryDirectory,
        wellworn.MiniLM,
        WellwornStore,
        MemoryTool,
    ):
        yield call.__name__, call
    for owner in (
        wellworn.Memory,
        wellworn.AsyncMemory,
        wellworn.Agent,
        wellworn.AsyncAgent,
        wellworn.Attempt,
        wellworn.MemoryDirectory,
    ):
        for name, member in vars(owner).items():
            if not name.startswith("_") and inspect.isfunction(member):
                yield f"{owner.__name__}.{name}", member


def test_every_public_call_explains_its_arguments_result_and_errors():
    missing = []
    for name, call in public_calls():
        text, signature = inspect.getdoc(call) or "", inspect.signature(call)
        arguments = [each for each in signature.parameters if each != "self"]
        wanted = [f"{each}: " for each in arguments]
        if signature.return_annotation not in (None, "None", signature.empty):
            wanted.append("Return")
        if arguments and "raise nothing" not in text:
            wanted.append("Raises:")
        missing += [f"{name}: {part}" for part in wanted if part not in text]
        missing += [name] * (not text)
    assert missing == [], "\n".join(missing)
