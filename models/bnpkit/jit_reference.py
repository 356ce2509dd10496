"""A numba type that passes a named tuple to compiled code as one pointer.

numba otherwise passes every field of every array in the tuple as a separate argument, about a hundred for a sampler's
state. Packing and unpacking them at each call is most of the IR that LLVM has to optimise.
"""
# mypy: allow-untyped-calls, allow-untyped-decorators

import hashlib
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)


def register_reference_type(tuple_class: type) -> None:
    """Make numba infer a `TupleReference` for instances of `tuple_class` and of its subclasses."""
    typeof_impl.register(tuple_class)(_infer_reference_type)


class TupleReference(types.Type):
    """A pointer to an immutable named tuple in the stack frame of the entry point's wrapper."""

    def __init__(self, tuple_type: Any) -> None:
        self.tuple_type, self.instance_class = tuple_type, tuple_type.instance_class
        # The name is the type's key, and is part of every symbol, so it must be unique and short.
        digest = hashlib.sha256(f"{self.instance_class.__module__} {tuple_type}".encode()).hexdigest()[:16]
        super().__init__(f"{self.instance_class.__name__}_{digest}")


def _infer_reference_type(value: Any, context: Any) -> TupleReference | None:
    tuple_type = typeof_impl.dispatch(tuple)(value, context)
    return None if tuple_type is None else TupleReference(tuple_type)


@register_model(TupleReference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference_type: TupleReference) -> None:
        self._struct_type = manager.lookup(reference_type.tuple_type).get_value_type()
        super().__init__(manager, reference_type, self._struct_type.as_pointer())

    def get_pointer_attributes(self) -> dict[str, int]:
        """Return the attributes that let LLVM hoist the load of a field out of a branch in a loop."""
        context = cpu_target.target_context
        return {
            "dereferenceable": context.get_abi_sizeof(self._struct_type),
            "align": context.get_abi_alignment(self._struct_type),
        }

    def from_argument(self, builder: Any, value: Any) -> Any:
        for key, byte_count in self.get_pointer_attributes().items():
            setattr(value.attributes, key, byte_count)
        return value


@unbox(TupleReference)
def _unbox_reference(reference_type: TupleReference, python_object: Any, unboxer: Any) -> Any:
    native = unboxer.unbox(reference_type.tuple_type, python_object)

    def release_fields() -> None:
        if unboxer.context.enable_nrt:
            unboxer.context.nrt.decref(unboxer.builder, reference_type.tuple_type, native.value)
        if native.cleanup is not None:
            native.cleanup()

    pointer = cgutils.alloca_once_value(unboxer.builder, native.value)
    return NativeValue(pointer, is_error=native.is_error, cleanup=release_fields)


@infer_getattr
class _FieldTemplate(AttributeTemplate):
    key = TupleReference

    def generic_resolve(self, reference_type: TupleReference, name: str) -> Any:  # type: ignore[override]
        tuple_type = reference_type.tuple_type
        return tuple_type[tuple_type.fields.index(name)] if name in tuple_type.fields else None


@lower_getattr_generic(TupleReference)
def _load_field(context: Any, builder: Any, reference_type: TupleReference, pointer: Any, name: str) -> Any:
    index = reference_type.tuple_type.fields.index(name)
    field_type, value = reference_type.tuple_type[index], builder.load(cgutils.gep_inbounds(builder, pointer, 0, index))
    # Only the wrapper stores to the tuple, and numba never inlines a function into its wrapper.
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    if isinstance(field_type, TupleReference):
        for key, byte_count in context.data_model_manager[field_type].get_pointer_attributes().items():
            value.set_metadata(key, builder.module.add_metadata([context.get_constant(types.int64, byte_count)]))
    return impl_ret_borrowed(context, builder, field_type, value)
