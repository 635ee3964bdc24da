"""What drivers can do beyond Numba's Python. Each function writes its own LLVM instructions.

Numba calls such a function with the types of its arguments, after a typing context. It returns its
signature and the writer of its instructions.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.errors import TypingError
from numba.core.types import Type
from numba.core.typing import Context, Signature

from sdemodels.kernels.cache import SUM_BLOCKS, link_sum_blocks

_Definition = tuple[Signature, Callable]

#: This is untyped, because callers do not pass the first argument.
intrinsic: Any = extending.intrinsic


@intrinsic
def compact(typing: Context) -> _Definition:
    """Keep the calling function small and out of line.

    Left alone, LLVM spends seconds inlining and vectorising loops over three or four numbers.
    """

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list) -> None:
        builder.function.attributes.add("optsize")
        builder.function.attributes.add("noinline")

    return types.void(), emit


@intrinsic
def shift(typing: Context, pointer: Type, offset: Type) -> _Definition:
    """The pointer ``offset`` numbers further on."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list
    ) -> ir.Value:
        return builder.gep(args[0], args[1:])

    return pointer(pointer, types.int64), emit


@intrinsic
def call(
    typing: Context, address: Type, params: Type, data: Type, inputs: Type, lag: Type, n: Type,
    start: Type, out: Type,
) -> _Definition:  # fmt: skip
    """Call the kernel at ``address``, with arrays or pointers. ``out`` may overlap no other."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list) -> None:
        address, *values = _as_in_c(context, builder, signature.args, args)
        kernel = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(address, kernel.as_pointer()), values)

    integer = types.int64
    return types.void(integer, params, data, inputs, integer, integer, integer, out), emit


@intrinsic
def accumulate(
    typing: Context, job: types.Tuple, params: Type, sums: types.Array, products: types.Array
) -> _Definition:
    """Sum each output, and the products of as many outputs after the first as there is room for.

    ``job`` is a ``Job`` or a plain tuple in its order. The length of ``sums`` and the number of
    rows of ``products`` say how much room there is.
    """
    if not (sums.is_c_contig and products.is_c_contig):
        raise TypingError("accumulate needs contiguous arrays. Slice only the rows of products.")

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list) -> None:
        link_sum_blocks()
        fields = cgutils.unpack_tuple(builder, args[0])
        address, *values = _as_in_c(context, builder, [*job, params], [*fields, args[1]])
        values.insert(0, builder.inttoptr(address, values[0].type))
        for kind, value in ((sums, args[2]), (products, args[3])):
            array = context.make_array(kind)(context, builder, value)
            values += [array.data, *cgutils.unpack_tuple(builder, array.shape)]
        declared = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(cgutils.get_or_insert_function(builder.module, declared, SUM_BLOCKS), values)

    return types.void(job, params, sums, products), emit


def _as_in_c(
    context: BaseContext, builder: ir.IRBuilder, kinds: Sequence[Type], values: Sequence[ir.Value]
) -> list[ir.Value]:
    """Each array becomes the address of its data, and each integer gets 64 bits."""
    converted = []
    for kind, value in zip(kinds, values, strict=True):
        if isinstance(kind, types.Array):
            value = context.data_model_manager[kind].get(builder, value, "data")
        elif not isinstance(kind, types.CPointer):
            value = context.cast(builder, value, kind, types.int64)
        converted.append(value)
    return converted
