"""What every request has, the `Backend` that runs one, and how a request becomes a method.

`verb` and `agent_verb` make the methods of `Memory` and `Agent` from request types. A method has
its request's signature and docstring, for type checkers, `help` and `inspect` alike.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    Protocol,
    Self,
    TypeAlias,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
)

from wellworn.base.times import When

R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

Role: TypeAlias = Literal["read", "write", "admin"]
"""What an API key may do. Each role includes those before it."""

P = ParamSpec("P")

_SELF = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)


class Request(Generic[R]):
    """One call of a verb whose result is an `R`.

    A subclass is a dataclass. Its fields are the verb's arguments, each annotated with its help,
    and its docstring is the verb's. The values are checked by the feature that runs the request.
    """

    by_verb: ClassVar[dict[str, type["Request[Any]"]]] = {}

    verb: ClassVar[str]
    needs: ClassVar[Role | None]
    """The role that may send it to a server. `None` if it only works in the store's process."""
    is_repeatable: ClassVar[bool]
    """Whether sending it twice does no harm, so that a lost reply can be asked for again."""
    is_slow: ClassVar[bool]
    """Whether it may rightly take minutes."""

    def __init_subclass__(
        cls, *, verb: str, needs: Role | None, repeatable: bool = False, slow: bool = False
    ) -> None:
        cls.verb, cls.needs, cls.is_repeatable, cls.is_slow = verb, needs, repeatable, slow
        Request.by_verb[verb] = cls

    @classmethod
    def from_json(cls, arguments: Mapping[str, Any]) -> Self:
        """Overridden where an argument is a typed value, which JSON has turned into an object."""
        return cls(**arguments)


class Backend(Protocol):
    """Runs requests on one scope of a store, in this process or on a server."""

    def run(self, request: Request[R]) -> R: ...

    def scoped(self, name: str, shared: tuple[str, ...]) -> "Backend":
        """A backend for another scope, which shares this one's connections."""

    def close(self) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Labels:
    """The arguments that every write takes."""

    at: Annotated[When | None, "When it happened, as an ISO date or time. By default, now."] = None
    session: Annotated[str | None, "The conversation or run that it belongs to."] = None
    key: Annotated[
        str | None, "Your own name for it, unique in the scope. Reusing it makes a new version."
    ] = None
    domain: Annotated[str | None, "The area of work, such as 'billing'."] = None
    metadata: Annotated[Mapping[str, Any] | None, "JSON values to store, and to filter by."] = None


@dataclass(frozen=True)
class Argument:
    """One field of a request type, as a surface needs it."""

    parameter: inspect.Parameter
    """Its name, kind, default and type."""
    help: str

    @property
    def types(self) -> set[Any]:
        """The kinds of value that it takes besides `None`, such as `str` and `Mapping`."""
        kind = self.parameter.annotation
        members = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        return {get_origin(member) or member for member in members} - {NoneType}

    @property
    def is_list(self) -> bool:
        return Iterable in self.types


def cached(function: F) -> F:
    """`functools.cache`, whose own type does not allow a class as an argument."""
    return cast(F, cache(function))


@cached
def arguments_of(request: type[Request[Any]]) -> dict[str, Argument]:
    """By name: the verb's own arguments first, then the labels."""
    parameters = list(inspect.signature(request).parameters.values())
    if issubclass(request, Labels):
        parameters.sort(key=lambda parameter: parameter.name in Labels.__annotations__)
    found = {}
    for parameter in parameters:
        kind, help_text = get_args(parameter.annotation)
        found[parameter.name] = Argument(parameter.replace(annotation=kind), help_text)
    return found


@cached
def result_of(request: type[Request[Any]]) -> Any:
    """The `R` of `Request[R]`."""
    bases = getattr(request, "__orig_bases__", ())
    return next(get_args(base)[0] for base in bases if get_origin(base) is Request)


def summary_of(request: type[Request[Any]]) -> str:
    """The first paragraph of its docstring."""
    return " ".join((request.__doc__ or "").partition("\n\n")[0].split())


def docstring_of(request: type[Request[Any]], arguments: Mapping[str, Argument]) -> str:
    """Its docstring, with a section on `arguments` before the one on its result."""
    description, heading, rest = (inspect.getdoc(request) or "").partition("Returns:\n")
    lines = [
        textwrap.fill(f"{name}: {each.help}", 88, initial_indent=" " * 4, subsequent_indent=" " * 8)
        for name, each in arguments.items()
    ]
    sections = [description.strip(), lines and "\n".join(["Args:", *lines]), heading + rest]
    return "\n\n".join(section for section in sections if section)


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
