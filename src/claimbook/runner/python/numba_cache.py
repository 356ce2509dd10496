"""Key numba's cache by everything that compiling a function freezes, and count compiled functions as executed.

numba looks only at the size and time of the function's own file, so it would serve old code after an edit to a callee
or to a constant from another file, from data or from the environment. Here a function is compiled again when one of
those differs. One that cannot be hashed is not cached.
"""

import os
from types import FunctionType
from typing import Any

from claimbook.fingerprints import environment
from claimbook.runner import caches
from claimbook.runner.python.numba_cache_key import Digest, UnhashableValueError, list_numba_extensions
from claimbook.runner.python.randomness import RandomnessObserver
from claimbook.runner.python.state import ProcessState

_COMPILER_KEYS = ("python", "package:numpy", "package:llvmlite")


def install_hooks(caching: Any, state: ProcessState, randomness: RandomnessObserver) -> None:
    """Patch numba's `caching` module, which has just been imported, and its compiler."""
    load, save = caching.Cache.load_overload, caching.Cache.save_overload
    keys = _CacheKeys(state, randomness)
    entries: dict[tuple[object, str], Any] = {}

    def load_overload(cache: Any, signature: Any, context: Any) -> Any:
        variant = [type(cache).__name__, signature, context.codegen().magic_tuple()]
        try:
            with state.suspend_tracking():
                name = keys.compute_key(cache._py_func, variant)
        except (UnhashableValueError, RecursionError, ValueError):
            cache.disable()
            return None
        # With a file for each variant, processes that compile at once cannot mix up their entries.
        directory = caches.get_cache_directory(state.root, "numba")
        directory.mkdir(parents=True, exist_ok=True)
        cache._cache_file = entries[cache, str(signature)] = caching.IndexDataCacheFile(str(directory), name, None)
        try:
            return load(cache, signature, context)
        except Exception:
            # A corrupt entry is written again.
            cache._cache_file.flush()
            return None

    def save_overload(cache: Any, signature: Any, data: Any) -> None:
        if entry := entries.pop((cache, str(signature)), None):
            cache._cache_file = entry
            save(cache, signature, data)

    def hook_compiler(bytecode: Any) -> None:
        identify = bytecode.FunctionIdentity.from_function

        def identify_and_mark(function: Any) -> Any:
            with state.suspend_hooks():
                identity = identify(function)
                keys.mark_compiled(identity.func)
            return identity

        bytecode.FunctionIdentity.from_function = staticmethod(identify_and_mark)

    caching.Cache.load_overload, caching.Cache.save_overload = load_overload, save_overload
    # numba's own directory is never used, so it need not be created and tested for each function.
    caching._CacheLocator.ensure_cache_path = lambda locator: None
    # Nor is its hash of the whole source file, which would make that file an input.
    caching._SourceFileBackedLocatorMixin.get_source_stamp = lambda locator: None
    state.add_import_callback("numba.core.bytecode", hook_compiler)


class _CacheKeys:
    def __init__(self, state: ProcessState, randomness: RandomnessObserver) -> None:
        self._state, self._randomness = state, randomness
        self._first_hashes: dict[tuple[FunctionType, int], str] = {}
        self._package_hashes: dict[str, str] = {}
        self._marked: set[FunctionType] = set()

    def compute_key(self, function: FunctionType, variant: list[object]) -> str:
        """Return the name of the cache entry of `function`, and count all that it reaches as executed."""
        extensions = list_numba_extensions(self._state)
        function_digest, extension_digest, key_digest = (Digest(self._state) for _ in range(3))
        function_hash = function_digest.hash_value(function)
        # A constant was changed during the run, so its callees may already be compiled with the earlier value.
        if self._first_hashes.setdefault((function, len(extensions)), function_hash) != function_hash:
            raise UnhashableValueError
        versions = list(map(self._state.fingerprints.get_fingerprint, _COMPILER_KEYS))
        # What an overload calls is chosen by running it, so all of its package counts.
        packages = [self._hash_package(_find_package_directory(path)) for path in extensions]
        options = environment.select_variables(dict(os.environ), "NUMBA_*")
        key = key_digest.hash_value(
            [function_hash, variant, versions, options, packages, extension_digest.hash_extensions()]
        )
        for reached in function_digest.functions + extension_digest.functions + key_digest.functions:
            self.mark_compiled(reached)
        return key

    def mark_compiled(self, function: FunctionType) -> None:
        """Count `function` as executed."""
        if function not in self._marked and self._state.callers.get_owner(function.__code__.co_filename) == "record":
            self._marked.add(function)
            self._state.coverage.mark_executed(function.__code__)
            self._randomness.inspect_compiled_function(function)

    def _hash_package(self, directory: str) -> str:
        if directory not in self._package_hashes:
            self._package_hashes[directory] = self._state.fingerprints.hasher.hash_tree(f"{directory}/**/*.py")
        return self._package_hashes[directory]


def _find_package_directory(path: str) -> str:
    directory = os.path.dirname(path)
    while directory != "/" and os.path.exists(f"{os.path.dirname(directory)}/__init__.py"):
        directory = os.path.dirname(directory)
    return directory
