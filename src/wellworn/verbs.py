"""Makes the methods of `Memory` and `Agent` from request types.

A method has its request's signature and docstring, for type checkers, `help` and `inspect` alike.
"""

import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, cast

from wellworn.api.request import F, R, Request, arguments_of, docstring_of, result_of

P = ParamSpec("P")

_SELF = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)


def verb(request: Callable[P, Request[R]]) -> Callable[Concatenate[Any, P], R]:
    """A method that sends its arguments, as a `request`, to its object's backend."""

    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self._backend.run(request(*args, **kwargs))
        return result

    return described(method, request)


def agent_verb(
    request: Callable[Concatenate[str, P], Request[R]],
) -> Callable[Concatenate[Any, P], R]:
    """Like `verb`, for a request whose first argument is the agent's name."""

    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self._backend.run(request(self.name, *args, **kwargs))
        return result

    return described(method, request, hidden="agent")


def described(method: F, request: object, hidden: str = "", returns: object = None) -> F:
    """Gives a method its request's docstring and signature, less the `hidden` argument."""
    kind = cast(type[Request[Any]], request)
    arguments = {name: each for name, each in arguments_of(kind).items() if name != hidden}
    parameters = [each.parameter for each in arguments.values()]
    returns = returns or result_of(kind)
    method.__doc__ = docstring_of(kind, arguments)
    method.__annotations__ = {p.name: p.annotation for p in parameters} | {"return": returns}
    method.__dict__["__signature__"] = inspect.Signature(
        [_SELF, *parameters], return_annotation=returns
    )
    return method


def name_methods(owner: type) -> None:
    """Names a class's made methods as its own, for tracebacks and `help`."""
    for name, method in vars(owner).items():
        if hasattr(method, "__signature__"):
            method.__name__, method.__qualname__ = name, f"{owner.__name__}.{name}"
            method.__module__ = owner.__module__
