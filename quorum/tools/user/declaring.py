"""What the author of a tool sees: the `tool` decorator and `CallContext`."""

import inspect
import math
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, overload

from quorum.errors import QuorumError

F = TypeVar("F", bound=Callable[..., Any])
DEFAULT_TIMEOUT = 120  # seconds
_OPTIONS = "__quorum_tool__"


@dataclass(frozen=True)
class CallContext:
    """About one call. A tool gets it in any parameter of this type, which the model does not see."""

    agent: str
    task: str
    goal: str = ""
    key: str = ""  # names this call, and stays the same when it is repeated after a crash
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # those that the tool declared
    cancelled: threading.Event = field(default_factory=threading.Event)  # set once nobody waits for the result


@dataclass(frozen=True)
class ToolOptions:
    """The arguments of `tool`."""

    name: str = ""
    timeout: float = DEFAULT_TIMEOUT
    repeatable: bool = False
    secrets: tuple[str, ...] = ()


@overload
def tool(function: F, /) -> F: ...


@overload
def tool(
    *, name: str = "", timeout: float = DEFAULT_TIMEOUT, repeatable: bool = False, secrets: Sequence[str] = ()
) -> Callable[[F], F]: ...


def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str = "",
    timeout: float = DEFAULT_TIMEOUT,
    repeatable: bool = False,
    secrets: Sequence[str] = (),
) -> Any:
    """Mark a typed function, plain or async, as a tool. The model reads its docstring. You can still call it yourself.

    `timeout` is in seconds. A `repeatable` tool is called again if Quorum was killed during the call.
    `secrets` names the stored secrets that the tool needs in its `CallContext`.
    """
    if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
        raise QuorumError(f"A tool's timeout is a number of seconds above zero, not {timeout!r}.")
    names = [secrets] if isinstance(secrets, str) else secrets
    options = ToolOptions(name, timeout, repeatable, tuple(secret.removeprefix("secret:") for secret in names))

    def mark(function: Callable[..., Any]) -> Any:
        if not callable(function):
            raise QuorumError(f"`tool` takes a function, not {function!r}. To name a tool, write @tool(name=...).")
        # A bound method takes no attributes, and a function that is a tool already must stay that tool.
        copy = inspect.ismethod(function) or hasattr(function, _OPTIONS)
        marked: Any = partial(function) if copy else function
        setattr(marked, _OPTIONS, options)
        return marked

    return mark if function is None else mark(function)


def options_of(function: object) -> ToolOptions:
    """A function that was not decorated has the defaults."""
    options = getattr(function, _OPTIONS, None)
    if isinstance(options, ToolOptions):
        return options
    return options_of(function.func) if isinstance(function, partial) else ToolOptions()
