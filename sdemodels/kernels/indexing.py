"""Short instructions for the commonest step of a driver: indexing an array.

Numba copies an array's description through memory at every use, and leaves LLVM to clean up. That
makes a third of a driver's code. The instructions here mean the same, for integers and for slices
without a step. Every other index goes Numba's way.
"""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.ir import Var
from numba.core.lowering import Lower
from numba.core.typing import Signature
from numba.np.arrayobj import load_item, store_item

_INT = ir.IntType(64)
_ZERO = _INT(0)


class ShortIndexing(Lower):
    """Numba's writer of instructions, with its indexing replaced."""

    def lower_getitem(
        self, result: types.Type, expression: object, array: Var, index: Var, signature: Signature
    ) -> ir.Value:
        if not self.is_plain(array, index):
            return super().lower_getitem(result, expression, array, index, signature)
        kind = signature.return_type
        address, shape, strides = self.locate(array, index)
        if shape:
            value = self.view(kind, address, shape, strides)
        else:
            value = load_item(self.context, self.builder, self.typeof(array.name), address)
        return self.context.cast(self.builder, value, kind, result)

    def lower_setitem(self, array: Var, index: Var, value: Var, signature: Signature) -> None:
        kind = self.typeof(array.name)
        if not (self.is_plain(array, index) and self.is_one_number(array, index)):
            super().lower_setitem(array, index, value, signature)
            return
        given = self.loadvar(value.name)
        number = self.context.cast(self.builder, given, self.typeof(value.name), kind.dtype)
        store_item(self.context, self.builder, kind, number, self.locate(array, index)[0])

    def index_types(self, index: Var) -> list[types.Type]:
        kind = self.typeof(index.name)
        kinds = kind.types if isinstance(kind, types.Tuple | types.UniTuple) else [kind]
        return [types.unliteral(part) for part in kinds]

    def is_plain(self, array: Var, index: Var) -> bool:
        if self.context.enable_boundscheck or self.context.enable_nrt:
            return False
        if type(self.typeof(array.name)) is not types.Array:
            return False
        kinds = self.index_types(index)
        return bool(kinds) and all(kind in (types.int64, types.slice2_type) for kind in kinds)

    def is_one_number(self, array: Var, index: Var) -> bool:
        kind = self.typeof(array.name)
        every_axis = self.index_types(index) == [types.int64] * kind.ndim
        return every_axis and isinstance(kind.dtype, types.Number)

    def locate(self, array: Var, index: Var) -> tuple[ir.Value, list[ir.Value], list[ir.Value]]:
        """The address of the first item that is selected, and the selection's shape and strides."""
        builder, kind = self.builder, self.typeof(array.name)
        model, whole = self.context.data_model_manager[kind], self.loadvar(array.name)
        data, lengths, steps = (model.get(builder, whole, f) for f in ("data", "shape", "strides"))
        lengths = cgutils.unpack_tuple(builder, lengths)
        indices = [self.loadvar(index.name)]
        if isinstance(self.typeof(index.name), types.Tuple | types.UniTuple):
            indices = cgutils.unpack_tuple(builder, indices[0], len(self.index_types(index)))

        firsts, shape, strides = [], [], []
        for axis, length in enumerate(lengths):
            if axis < len(indices) and indices[axis].type == _INT:
                firsts.append(self.from_end(indices[axis], length))
                continue
            first = _ZERO
            if axis < len(indices):
                first, length = self.clip_slice(indices[axis], length)
            firsts.append(first)
            shape.append(length)
            strides.append(builder.extract_value(steps, axis))

        if kind.layout == "C":  # Counting in items lets LLVM see that a loop's are adjacent.
            offset = firsts[0]
            for first, length in zip(firsts[1:], lengths[1:], strict=True):
                offset = builder.add(builder.mul(offset, length), first)
            return builder.gep(data, [offset]), shape, strides
        steps = cgutils.unpack_tuple(builder, steps)
        address = cgutils.get_item_pointer2(
            self.context, builder, data, lengths, steps, kind.layout, firsts
        )
        return address, shape, strides

    def from_end(self, index: ir.Value, length: ir.Value) -> ir.Value:
        """A negative index counts from the end."""
        negative = self.builder.icmp_signed("<", index, _ZERO)
        return self.builder.select(negative, self.builder.add(index, length), index)

    def clip_slice(self, piece: ir.Value, length: ir.Value) -> tuple[ir.Value, ir.Value]:
        """The first index and the length of what a slice takes from an axis."""
        builder = self.builder
        start, stop = (self.from_end(builder.extract_value(piece, end), length) for end in (0, 1))
        start = self.clip(start, _ZERO, length)
        return start, builder.sub(self.clip(stop, start, length), start)

    def clip(self, index: ir.Value, low: ir.Value, high: ir.Value) -> ir.Value:
        index = self.builder.select(self.builder.icmp_signed("<", index, low), low, index)
        return self.builder.select(self.builder.icmp_signed(">", index, high), high, index)

    def view(self, kind: types.Array, address: ir.Value, shape: list, strides: list) -> ir.Value:
        """An array over a part of another. Drivers count no references, so it needs no owner."""
        builder, model = self.builder, self.context.data_model_manager[kind]
        size = shape[0]
        for length in shape[1:]:
            size = builder.mul(size, length)
        fields = {
            "nitems": size,
            "itemsize": _INT(self.context.get_abi_sizeof(self.context.get_data_type(kind.dtype))),
            "data": address,
            "shape": cgutils.pack_array(builder, shape),
            "strides": cgutils.pack_array(builder, strides),
        }
        view = model.get_value_type()(None)
        for name, value in fields.items():
            view = model.set(builder, view, value, name)
        return view
