"""Replace built-in functions by observable ones."""

import os
from collections.abc import Callable
from functools import update_wrapper
from typing import Any


class _ObservedFunction:
    """Stands in for a built-in function. Like one, it does not become a method when a class holds it."""

    def __init__(self, function: Any, observer: Callable[..., None]) -> None:
        update_wrapper(self, function)
        self._function, self._observer = function, observer

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        self._observer(*arguments, **keywords)
        return self._function(*arguments, **keywords)

    def __reduce__(self) -> str:
        return str(self._function.__name__)


def observe_calls(owner: Any, name: str, observer: Callable[..., None]) -> None:
    """Make the built-in function `name` of the module `owner` pass its arguments to `observer` before it runs."""
    original = getattr(owner, name)
    setattr(owner, name, replacement := _ObservedFunction(original, observer))
    replacement.__module__ = owner.__name__
    for capable in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if original in capable:
            capable.add(replacement)
