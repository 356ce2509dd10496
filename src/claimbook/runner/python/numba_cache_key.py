"""A digest of all that numba freezes into compiled code: a function, its callees, and the values that they use."""

import hashlib
import sys
import weakref
from enum import Enum
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from claimbook.fingerprints.keys import InputKey, InputKind
from claimbook.runner.python.state import ProcessState

_PLAIN_TYPES = (type(None), type(...), bool, int, float, complex, str, bytes, range, slice, np.dtype)
_COMPILER_PACKAGES = ("llvmlite", "numba", "numpy")


class UnhashableValueError(Exception):
    """A value whose effect on compiled code is not known."""


class Digest:
    """An incremental hash of values. `functions` collects the record's functions that it has reached."""

    def __init__(self, state: ProcessState) -> None:
        self.functions: list[FunctionType] = []
        self._state = state
        self._hash = hashlib.sha256()
        self._visited: dict[object, int] = {}
        # An overload can turn any method into compiled code, so once one is loaded, plain Python is followed too.
        self._extensions = list_numba_extensions(state)

    def hash_value(self, value: object) -> str:
        """Add `value`, and return the hash so far.

        Raises:
            UnhashableValueError: If the effect of `value` on compiled code is not known.
        """
        self._add_value(value)
        return self._hash.hexdigest()[:32]

    def hash_extensions(self) -> str:
        """Add the modules that extend numba. Overloads are found through a registry, so no caller leads to them."""
        modules = {_get_module_file(module): module for module in list(sys.modules.values())}
        for path in self._extensions:
            source = self._state.coverage.sources[path]
            self._update_hash(source.fingerprints.whole_file)
            names = _list_names(source.code)
            for name, value in list(vars(modules[path]).items()) if path in modules else ():
                if not name.startswith("__"):
                    self._add_reached_value(value, names)
        return self.hash_value(None)

    def _update_hash(self, *words: object) -> None:
        self._hash.update(ascii(words).encode())

    def _visit_once(self, key: object) -> bool:
        """Add a reference to `key`, and return whether this is the first."""
        count = len(self._visited)
        self._update_hash(self._visited.setdefault(key, count))
        return len(self._visited) > count

    def _is_record_file(self, path: str | None) -> bool:
        """Other code is identified by its package's version, which is added here."""
        fingerprints = self._state.fingerprints
        if path and (package := fingerprints.packages.find_owner(path)):
            self._update_hash(fingerprints.get_fingerprint(InputKey(InputKind.PACKAGE, package.name)))
        return self._state.callers.get_owner(path or "<built in>") == "record"

    def _add_value(self, value: Any) -> None:
        if isinstance(value, Enum):
            self._add_value((type(value), value.name))
        elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            self._update_hash(value.dtype, value.shape, value.strides, hashlib.sha256(value.tobytes()).hexdigest())
        elif isinstance(value, _PLAIN_TYPES):
            self._update_hash(value)
        elif isinstance(value, tuple | list | frozenset | set | dict):
            self._add_collection(value)
        elif isinstance(value, FunctionType):
            self._add_function(value)
        elif isinstance(value, type):
            self._add_class(value)
        elif isinstance(value, CodeType):
            self._update_hash(
                value.co_code, value.co_names, value.co_varnames, value.co_freevars, value.co_exceptiontable
            )
            self._add_value((value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_consts))
        elif isinstance(value, BuiltinFunctionType | np.ufunc) or type(value).__name__ == "_ArrayFunctionDispatcher":
            self._update_hash(getattr(value, "__module__", ""), value.__name__)
        else:
            self._add_value(self._unwrap_value(value))

    def _unwrap_value(self, value: Any) -> object:
        """Return what a wrapper or one of numba's own objects stands for."""
        from numba.core.types import Type
        from numba.core.typing.templates import Signature

        if isinstance(value, Type):
            return type(value), value.key
        if isinstance(value, Signature):
            return value.return_type, value.args
        if isinstance(value, weakref.ref):
            return value()
        if isinstance(value, staticmethod | classmethod | property):
            return value.fget if isinstance(value, property) else value.__func__
        if type(value).__module__.startswith("numba."):
            # A jitted function, a vectorised one or an intrinsic.
            inner = getattr(value, "_dispatcher", value)
            if function := getattr(inner, "py_func", None) or getattr(inner, "_defn", None):
                return function, getattr(inner, "targetoptions", None), getattr(inner, "locals", None)
        elif self._extensions:
            is_record_code = self._is_record_file(
                _get_module_file(sys.modules.get(type(value).__module__))
            ) and self._visit_once(id(value))
            return type(value), getattr(value, "__dict__", None) if is_record_code else None
        raise UnhashableValueError

    def _add_collection(self, value: Any) -> None:
        self._add_value(type(value))
        self._update_hash(len(value))
        items = sorted(value, key=ascii) if isinstance(value, set | frozenset) else value
        for item in list(value.items()) if isinstance(value, dict) else items:
            self._add_value(item)

    def _add_function(self, function: FunctionType) -> None:
        self._update_hash(function.__module__, function.__qualname__)
        is_record_code = self._is_record_file(function.__code__.co_filename)
        if not self._visit_once(function) or (
            not is_record_code and str(function.__module__).partition(".")[0] in _COMPILER_PACKAGES
        ):
            return
        names = _list_names(function.__code__)
        reached = [cell.cell_contents for cell in function.__closure__ or ()]
        if is_record_code:
            self.functions.append(function)
            reached += map(function.__globals__.get, names)
        self._add_value((function.__code__, function.__defaults__, function.__kwdefaults__))
        for value in reached:
            self._add_reached_value(value, names)

    def _add_reached_value(self, value: Any, names: list[str]) -> None:
        """Of a module, a function can use only the attributes that it names."""
        if not isinstance(value, ModuleType):
            self._add_value(value)
        elif self._visit_once((value, *names)):
            self._update_hash(value.__name__)
            is_namespace = not _get_module_file(value) and "__path__" in vars(value)
            if is_namespace or self._is_record_file(_get_module_file(value)):
                for name in names:
                    self._add_reached_value(getattr(value, name, None), names)

    def _add_class(self, cls: Any) -> None:
        self._update_hash(cls.__module__, cls.__qualname__)
        if hasattr(cls, "class_type"):
            # A jitclass hides its methods.
            raise UnhashableValueError
        if not self._visit_once(cls):
            return
        if issubclass(cls, Enum):
            self._add_value({name: member.value for name, member in cls.__members__.items()})
        elif issubclass(cls, tuple):
            self._add_value((getattr(cls, "_fields", None), getattr(cls, "_field_defaults", None)))
        if self._is_record_file(_get_module_file(sys.modules.get(cls.__module__))) and self._extensions:
            self._add_value(
                (cls.__bases__, {name: member for name, member in vars(cls).items() if not name.endswith("_")})
            )


def list_numba_extensions(state: ProcessState) -> list[str]:
    """Return the paths of the loaded modules of the record that define overloads or types for numba."""
    return sorted(path for path, source in state.coverage.sources.copy().items() if source.extends_numba)


def _get_module_file(module: object) -> str | None:
    return vars(module).get("__file__") if isinstance(module, ModuleType) else None


def _list_names(code: CodeType) -> list[str]:
    inner = (_list_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return sorted(set(code.co_names).union(*inner))
