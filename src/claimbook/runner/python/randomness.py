"""Seed every generator that a check can reach, and observe which of them it consumes.

The sources are named as in `Finding.randomness`. A generator that was given a seed explicitly is "fixed" here; the
scheduler drops that source if the seed turns out to differ between replicates.
"""

import dis
import operator
import os
import pickle
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from types import FunctionType, SimpleNamespace
from typing import Any, BinaryIO, NamedTuple

from claimbook.checks.run import derive_seed
from claimbook.runner.python.callers import get_module_name, iter_frames
from claimbook.runner.python.patching import observe_calls
from claimbook.runner.python.state import ProcessState

SEEDED, FIXED, UNOBSERVED = "seeded", "fixed", "unobserved"

_MAX_WATCHED_GENERATORS, _MAX_REPORTED_SEEDS = 32, 64
_SYSTEM_RANDOM_MODULES = ("random", "secrets")


class _WatchedGenerator(NamedTuple):
    source: str
    get_state: Callable[[], object]
    initial_state: object


class _NumpyProxy:
    """Stands in for `numpy` in one module. Its `asarray` substitutes a seed that `thread` holds."""

    def __init__(self, module: Any, thread: threading.local) -> None:
        self._module, self._thread = module, thread

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)

    def asarray(self, value: Any, *arguments: Any, **keywords: Any) -> Any:
        seed = vars(self._thread).pop("legacy_seed", None)
        return self._module.asarray(value if seed is None else [seed], *arguments, **keywords)


class RandomnessObserver:
    """The generators of one process."""

    def __init__(self, state: ProcessState) -> None:
        self.explicit_seeds: set[str] = set()
        self._state = state
        self._seed = 0
        self._entropy = random.Random(0)
        self._sources: set[str] = set()
        self._watched: dict[object, _WatchedGenerator] = {}
        # The generators that exist before a check starts, each with its functions to seed it and to read its state.
        self._shared: dict[object, tuple[Callable[[int], object], Callable[[], object]]] = {}
        self._user_seeded: set[object] = set()
        self._issued_entropy: set[int] = set()
        self._unconfirmed_draw: tuple[int, int] | None = None
        self._thread = threading.local()

    def install_hooks(self) -> None:
        """Add the hooks to this process."""
        self._install_standard_library()
        self._state.add_import_callback("numpy.random", self._install_numpy)
        self._state.add_import_callback("numba", self._install_numba)

    def seed_generators(self, seed: int, *, keeps_user_seeds: bool = False) -> None:
        """Derive all randomness from `seed`. With `keeps_user_seeds`, a generator that the code seeded is kept."""
        self._poll_generators()
        with self.suppress_observation():
            self._seed, self._entropy = seed, random.Random(seed)
            if not keeps_user_seeds:
                self._user_seeded.clear()
            for name in self._shared.keys() - self._user_seeded:
                self._seed_shared_generator(name)

    def forget_sources(self) -> None:
        """Discard what has been consumed so far, which belongs to the process that this one was forked from."""
        self._poll_generators()
        self._sources.clear()

    def list_sources(self) -> set[str]:
        """Return the sources that this process has consumed."""
        self._poll_generators()
        return set(self._sources)

    def mark_seeded(self) -> None:
        """Record that the outcome may depend on the replicate's seed."""
        self._sources.add(SEEDED)

    def inspect_compiled_function(self, function: FunctionType) -> None:
        """Record the use of numba's global generators, which have a state in each thread, by `function`."""
        if "random" in function.__code__.co_names:
            names = [
                instruction.argval
                for instruction in dis.get_instructions(function)
                if instruction.opcode in dis.hasname
            ]
            for index, name in enumerate(names[:-1]):
                is_module = function.__globals__.get(name) is random or (
                    name in ("np", "numpy") and names[index + 1] == "random"
                )
                if is_module:
                    self._sources.add(FIXED if "seed" in names[index + 1 : index + 3] else SEEDED)
        if FIXED in self._sources and "seed" in function.__code__.co_names:
            self.explicit_seeds.add(function.__qualname__)

    @contextmanager
    def suppress_observation(self) -> Iterator[None]:
        """Ignore the generators that this thread creates meanwhile."""
        was_suppressed, self._thread.is_suppressed = getattr(self._thread, "is_suppressed", False), True
        try:
            yield
        finally:
            self._thread.is_suppressed = was_suppressed

    @contextmanager
    def restore_unused_generators(self) -> Iterator[None]:
        """On exit, seed again each global generator that had not been used on entry."""
        self._poll_generators()
        used_names = {name for name in self._shared if not self._is_unused(name)}
        try:
            yield
        finally:
            with self.suppress_observation():
                for name in self._shared.keys() - used_names:
                    self._seed_shared_generator(name)

    def load_pickle(self, stream: BinaryIO) -> Any:
        """Unpickle one object from `stream`. A NumPy generator in it counts only once it is consumed.

        Objects such as SciPy's frozen distributions hold a generator that most code never uses.
        """
        unpickler = pickle.Unpickler(stream)
        self._thread.restored_count = 0
        try:
            value = unpickler.load()
        finally:
            restored_count = vars(self._thread).pop("restored_count")
        if restored_count:
            bit_generator_type = sys.modules["numpy.random"].BitGenerator
            generators = [item for item in unpickler.memo.copy().values() if isinstance(item, bit_generator_type)]
            if len(generators) != restored_count or restored_count + len(self._watched) > _MAX_WATCHED_GENERATORS:
                self._on_restored_generator()
            else:
                for bits in generators:
                    get_state = partial(_serialize_state, bits)
                    self._watched[bits] = _WatchedGenerator(UNOBSERVED, get_state, get_state())
        return value

    def register_derived_seed(self, seed: object) -> None:
        """Record that `seed` comes from the replicate's seed, so that generators spawned from it are not fixed."""
        if isinstance(seed, int):
            self._issued_entropy.add(seed)

    @property
    def _is_observing(self) -> bool:
        return self._state.is_observing and not getattr(self._thread, "is_suppressed", False)

    def _is_unused(self, name: object) -> bool:
        watched = self._watched.get(name)
        return watched is not None and watched.get_state() == watched.initial_state

    def _is_infrastructure(self) -> bool:
        with self._state.suspend_hooks():
            return bool(self._state.callers.find_infrastructure())

    def _add_shared_generator(
        self, name: object, seed: Callable[[int], object], get_state: Callable[[], object]
    ) -> None:
        self._shared[name] = seed, get_state
        with self.suppress_observation():
            self._seed_shared_generator(name)

    def _seed_shared_generator(self, name: object) -> None:
        seed_generator, get_state = self._shared[name]
        seed_generator(derive_seed(self._seed, name) % 2**32)
        self._watched[name] = _WatchedGenerator(SEEDED, get_state, get_state())

    def _name_library_generator(self) -> tuple[str, int]:
        """Return a name for a generator that a library creates on import, which does not depend on import order."""
        with self._state.suspend_hooks():
            module_name = self._state.callers.find_importing_library()
        return module_name, sum(isinstance(name, tuple) and name[0] == module_name for name in self._shared)

    def _poll_generators(self) -> None:
        if self._unconfirmed_draw:
            self._unconfirmed_draw = None
            self._sources.add(SEEDED)
        for name, (source, get_state, initial_state) in list(self._watched.items()):
            if source not in self._sources and get_state() != initial_state:
                self._sources.add(source)
                self._watched.pop(name, None)

    def _add_source(self, source: str) -> None:
        """Record a new generator. Inside `default_rng`, it counts only once it is consumed."""
        pending = getattr(self._thread, "pending_sources", None)
        (self._sources if pending is None else pending).add(source)

    def _vary_explicit_seed(self, seed: Any) -> Any:
        """Record an explicit `seed`, and return the seed to use in its place."""
        if self._is_infrastructure():
            return seed
        self._add_source(FIXED)
        if len(self.explicit_seeds) < _MAX_REPORTED_SEEDS:
            self.explicit_seeds.add(f"{derive_seed(seed):x}")
        offset = self._state.config.seed_offset
        return derive_seed(seed, offset) % 2**32 if offset else seed

    def _release_shared_generator(self, name: str) -> None:
        """Stop watching a global generator that the code is about to seed itself."""
        if not self._is_infrastructure():
            self._poll_generators()
            self._watched.pop(name, None)
            self._user_seeded.add(name)

    def _install_standard_library(self) -> None:
        seed_instance, global_instance = random.Random.seed, random._inst

        @wraps(seed_instance)
        def seed_observed(instance: random.Random, a: Any = None, version: int = 2) -> None:
            # tempfile and others need their own generators to differ between processes.
            if self._is_observing and self._state.callers.find_direct_caller(("random",))[1] != "python":
                if a is not None:
                    if instance is global_instance:
                        self._release_shared_generator("random")
                    a = self._vary_explicit_seed(a)
                elif (name := self._name_library_generator())[0]:
                    self._add_shared_generator(name, lambda seed: seed_instance(instance, seed), instance.getstate)
                    return
                elif not self._is_infrastructure():
                    self._add_source(SEEDED)
                    a = self._entropy.getrandbits(128)
            seed_instance(instance, a, version)

        def on_system_entropy(*_: object) -> None:
            if self._is_observing and self._state.callers.find_direct_caller(_SYSTEM_RANDOM_MODULES)[1] == "record":
                self._sources.add(SEEDED)

        random.Random.seed = seed_observed  # type: ignore[method-assign, assignment]
        random.seed = global_instance.seed
        observe_calls(os, "urandom", on_system_entropy)
        random._urandom = os.urandom  # type: ignore[attr-defined]
        self._add_shared_generator(
            "random", lambda seed: seed_instance(global_instance, seed), global_instance.getstate
        )

    def _install_numpy(self, module: Any) -> None:
        """NumPy's compiled classes look these three names up in their modules each time a generator is seeded."""
        bit_generator, legacy_state = module.bit_generator, module.mtrand._rand
        if not all(hasattr(bit_generator, name) for name in ("randbits", "_coerce_to_uint32_array")):
            self._sources.add(UNOBSERVED)
            return
        self._hook_entropy(bit_generator)
        self._hook_seed_sequence(bit_generator)
        module._mt19937.operator = SimpleNamespace(index=self._index_legacy_seed)
        module._mt19937.np = _NumpyProxy(module._mt19937.np, self._thread)
        self._hook_default_rng(module)
        self._add_shared_generator("numpy", legacy_state.seed, lambda: _get_legacy_state(legacy_state))

    def _hook_entropy(self, bit_generator: Any) -> None:
        draw_system_bits = bit_generator.randbits

        def draw_entropy(bit_count: int) -> int:
            if self._state.sink is None:
                return int(draw_system_bits(bit_count))
            frame = next(iter_frames())
            is_own = not self._is_observing or self._is_infrastructure()
            entropy = derive_seed(self._seed, "library") if is_own else self._entropy.getrandbits(bit_count)
            self._issued_entropy.add(entropy)
            self._thread.is_new_entropy = True
            if is_own:
                return entropy
            if get_module_name(frame) == "numpy.random._pickle":
                self._on_restored_generator()
            elif getattr(self._thread, "pending_sources", None) is not None:
                self._add_source(SEEDED)
            else:
                # `RandomState(0)` draws entropy before it applies its seed, from the same instruction.
                self._sources.update([SEEDED] if self._unconfirmed_draw else [])
                self._unconfirmed_draw = id(frame), frame.f_lasti
            return entropy

        bit_generator.randbits = draw_entropy

    def _on_restored_generator(self) -> None:
        """An unpickled or copied generator continues the stream of another, which then does not move."""
        if hasattr(self._thread, "restored_count"):
            self._thread.restored_count += 1
            return
        origins = {watched.source for name, watched in self._watched.items() if name not in self._shared}
        self._sources |= origins or (set() if self._sources else {UNOBSERVED})

    def _hook_seed_sequence(self, bit_generator: Any) -> None:
        coerce, thread = bit_generator._coerce_to_uint32_array, self._thread

        # A SeedSequence calls this for its entropy and then for its spawn key, and it calls itself for each item.
        def coerce_observed(value: Any) -> Any:
            if getattr(thread, "is_coercing", False):
                return coerce(value)
            is_entropy, thread.expects_spawn_key = not getattr(thread, "expects_spawn_key", False), False
            is_new, thread.is_new_entropy = getattr(thread, "is_new_entropy", False), False
            if is_entropy and not is_new:
                if not self._is_observing:
                    self.register_derived_seed(value)
                elif isinstance(value, int) and value in self._issued_entropy:
                    self._add_source(SEEDED)
                else:
                    value = self._vary_explicit_seed(value)
            thread.is_coercing = True
            try:
                words = coerce(value)
            finally:
                thread.is_coercing = False
            thread.expects_spawn_key = is_entropy
            return words

        bit_generator._coerce_to_uint32_array = coerce_observed

    def _index_legacy_seed(self, seed: Any) -> int:
        if self._is_observing:
            frame = next(iter_frames())
            if self._unconfirmed_draw == (id(frame), frame.f_lasti):
                self._unconfirmed_draw = None
            else:
                self._release_shared_generator("numpy")
            if (varied_seed := self._vary_explicit_seed(seed)) is not seed:
                # NumPy ignores the result for an integer, but converts any other seed with `asarray`.
                self._thread.legacy_seed = varied_seed
                raise TypeError
        return operator.index(seed)

    def _hook_default_rng(self, module: Any) -> None:
        create_generator = module.default_rng

        @wraps(create_generator)
        def default_rng(seed: Any = None) -> Any:
            if not self._is_observing:
                return create_generator(seed)
            self._thread.pending_sources = sources = set[str]()
            try:
                generator = create_generator(seed)
            finally:
                self._thread.pending_sources = None
            bits = generator.bit_generator
            if seed is None and (name := self._name_library_generator())[0]:
                self._add_shared_generator(
                    name, lambda seed: setattr(bits, "state", type(bits)(seed).state), lambda: bits.state
                )
            for source in sources - self._sources:
                if len(self._watched) < _MAX_WATCHED_GENERATORS + len(self._shared):
                    self._watched[bits] = _WatchedGenerator(source, lambda: bits.state, bits.state)
                else:
                    self._sources.add(source)
            return generator

        default_rng.__module__ = "numpy.random"
        module.default_rng = default_rng

    def _install_numba(self, module: Any) -> None:
        helpers = module._helperlib
        pointers = {"numba.random": helpers.rnd_get_py_state_ptr(), "numba.numpy": helpers.rnd_get_np_state_ptr()}
        for name, pointer in pointers.items():
            self._add_shared_generator(
                name, partial(helpers.rnd_seed, pointer), partial(helpers.rnd_get_state, pointer)
            )


def _serialize_state(bit_generator: Any) -> bytes:
    return pickle.dumps(bit_generator.state)


def _get_legacy_state(random_state: Any) -> object:
    state = random_state.get_state(legacy=False)
    return repr(state["has_gauss"]), {
        name: bytes(value) if hasattr(value, "dtype") else value for name, value in state["state"].items()
    }
