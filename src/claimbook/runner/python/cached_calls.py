"""The two ends of a `@cache_result` call: the check that asks for a result, and the process that computes it."""

import importlib
import io
import operator
import os
import pickle
import sys
import traceback
from collections.abc import Callable
from inspect import signature
from typing import Any

from claimbook.errors import CheckError
from claimbook.fingerprints import environment
from claimbook.runner.channel import Channel
from claimbook.runner.python.randomness import RandomnessObserver
from claimbook.runner.python.state import ProcessState
from claimbook.runner.task import CachedCall
from claimbook.utils import files


def request_result(
    state: ProcessState,
    randomness: RandomnessObserver,
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
) -> Any:
    """Return `function(*arguments, **keywords)` from the cache, and make its inputs this task's.

    Raises:
        CheckError: If an argument cannot be pickled, or the process that computes the result crashes.
        Exception: Whatever `function` raises.
    """
    module_name, name = function.__module__, function.__qualname__
    if not isinstance(state.sink, Channel) or _find_function(sys.modules.get(module_name), name) is not function:
        return function(*arguments, **keywords)
    with state.suspend_hooks():
        bound = signature(function).bind(*arguments, **keywords)
        search_path = environment.build_search_path(state.root, state.config.check_directory, state.config.base_path)
        added_directories = [os.path.abspath(entry) for entry in sys.path if entry not in search_path]
    bound.apply_defaults()
    try:
        key = files.hash_bytes(_pickle_by_value((module_name, name, bound.args, sorted(bound.kwargs.items()))))
        request = pickle.dumps((module_name, name, added_directories)) + pickle.dumps((arguments, keywords))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise CheckError(f"the arguments of {name} must be picklable, because it has @cache_result") from error
    with state.suspend_tracking():
        request_path = f"{os.path.dirname(state.config.socket_path)}/call-{os.urandom(8).hex()}"
        with open(request_path, "wb") as stream:
            stream.write(request)
        # The reply can take long, and other threads need the main connection meanwhile.
        channel = Channel.connect_to(state.config.socket_path)
    try:
        entry_path, offset, failure = channel.send_request("call", key, request_path)
    finally:
        channel.close()
    state.send_request("inherit", entry_path)
    if failure:
        raise CheckError(f"{name}, which has @cache_result, failed: {failure}")
    with open(entry_path, "rb") as entry:
        entry.seek(offset)
        exception, result = randomness.load_pickle(entry)
    if exception is not None:
        raise exception
    return result


def compute_result(call: CachedCall, randomness: RandomnessObserver) -> bool:
    """Call the function, write its result or exception to `call.result_path`, and return whether it succeeded.

    Raises:
        CheckError: If the result cannot be pickled.
    """
    with open(call.arguments_path, "rb") as stream:
        module_name, name, added_directories = pickle.load(stream)
        sys.path[:0] = added_directories
        function = _find_function(importlib.import_module(module_name), name)
        arguments, keywords = randomness.load_pickle(stream)
    outcome: tuple[Exception | None, Any]
    try:
        outcome = None, function(*arguments, **keywords)
    except Exception as error:
        error.add_note(
            "".join([f"in {name}, which has @cache_result:\n", *traceback.format_tb(error.__traceback__)[1:]])
        )
        outcome = error, None
    try:
        with open(call.result_path, "wb") as stream:
            pickle.dump(outcome, stream, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise CheckError("its result must be picklable") from error
    return outcome[0] is None


def _find_function(module: Any, qualified_name: str) -> Any:
    """Return the undecorated function that `qualified_name` names in an importable `module`, or None."""
    try:
        is_importable = module.__name__ not in ("__main__", "__mp_main__")
        return operator.attrgetter(qualified_name)(module).claimbook_uncached if is_importable else None
    except AttributeError:
        return None


def _pickle_by_value(value: object) -> bytes:
    """Pickle without references between equal objects, which would make the bytes depend on their identity."""
    pickler = pickle.Pickler(buffer := io.BytesIO(), 4)
    pickler.fast = True
    try:
        pickler.dump(value)
    except (ValueError, RecursionError):
        return pickle.dumps(value, 4)
    return buffer.getvalue()
