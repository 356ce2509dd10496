"""The `@cache_result` decorator."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
CallHandler = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]

_call_handler: CallHandler | None = None


def cache_result(function: Callable[P, R]) -> Callable[P, R]:
    """Compute `function` once for all the checks that call it with the same arguments.

    Inside a check, the function runs in a process of its own, and its result is reused until something that it read
    changes. Its arguments and its result must be picklable. Outside claimbook, the call is a plain call.

    Args:
        function: A function that can be imported by name. Any other, such as a nested one, is called each time.
    """

    @functools.wraps(function)
    def call_through_cache(*arguments: P.args, **keywords: P.kwargs) -> R:
        if _call_handler is None:
            return function(*arguments, **keywords)
        result: R = _call_handler(function, arguments, keywords)
        return result

    call_through_cache.__dict__["claimbook_uncached"] = function
    return call_through_cache


def set_call_handler(handler: CallHandler | None) -> None:
    """Route the calls of cached functions in this process to `handler(function, arguments, keywords)`."""
    global _call_handler
    _call_handler = handler
