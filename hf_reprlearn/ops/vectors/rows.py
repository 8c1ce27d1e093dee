"""A table's row as one value inside a numba kernel: `load`, `store`, `dot`, `sqrt`, and arithmetic.

A row is a few LLVM vectors of 16 numbers, so it stays in SIMD registers from one operation to the next. Loops over its
numbers would go through memory, and check each time whether their arrays overlap. Its size is fixed at compile time.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_CHUNK, _MASK = ir.VectorType(_FLOAT, LANES), ir.VectorType(ir.IntType(1), LANES)
_FLAGS = ("reassoc", "contract", "arcp", "afn", "nsz")


class Row(types.Type):
    """So many vectors of `LANES` numbers. Those past the row's size are loaded as zeros, and are not stored."""

    def __init__(self, chunks: int) -> None:
        self.chunks = chunks
        super().__init__(f"Row({chunks})")


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        super().__init__(manager, row, ir.ArrayType(_CHUNK, row.chunks))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments, **options)


def _chunks(builder: Any, row: Any) -> list[Any]:
    return [builder.extract_value(row, index) for index in range(row.type.count)]


def _row(builder: Any, chunks: Iterable[Any]) -> Any:
    return cgutils.pack_array(builder, list(chunks))


def _places(context: Any, builder: Any, signature: Any, arguments: Any) -> list[tuple[Any, Any]]:
    """For the arguments (table, index, size), each chunk's address, and its mask if it is not whole."""
    table, size = context.make_array(signature.args[0])(context, builder, arguments[0]), signature.args[2].literal_value
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    start = builder.gep(table.data, [builder.mul(index, index.type(size))])
    return [
        (
            builder.bitcast(builder.gep(start, [_INT(first)]), _CHUNK.as_pointer()),
            ir.Constant(_MASK, [int(first + lane < size) for lane in range(LANES)]) if first + LANES > size else None,
        )
        for first in range(0, size, LANES)
    ]


def _fits(table: Any, size: Any) -> bool:
    return table == types.float32[:, ::1] and isinstance(size, types.IntegerLiteral)


def _type(size: Any) -> Row:
    return Row(-(-size.literal_value // LANES))


@intrinsic(prefer_literal=True)
def load(typing: Any, table: Any, index: Any, size: Any) -> Any:
    """Return `table[index]`, for a C-ordered float32 table whose width is the constant `size`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chunks = [
            builder.load(address, align=4, typ=_CHUNK)
            if mask is None
            else _call(builder, f"masked.load.v{LANES}f32.p0", _CHUNK, address, _INT(4), mask, _CHUNK(None))
            for address, mask in _places(context, builder, signature, arguments)
        ]
        return _row(builder, chunks)

    return (_type(size)(table, index, size), generate) if _fits(table, size) else None


@intrinsic(prefer_literal=True)
def store(typing: Any, table: Any, index: Any, size: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        places = _places(context, builder, signature, arguments)
        for (address, mask), chunk in zip(places, _chunks(builder, arguments[3]), strict=True):
            if mask is None:
                builder.store(chunk, address, align=4)
            else:
                _call(builder, f"masked.store.v{LANES}f32.p0", ir.VoidType(), chunk, address, _INT(4), mask)

    return (types.void(table, index, size, row), generate) if _fits(table, size) else None


@intrinsic(prefer_literal=True)
def prefetch(typing: Any, table: Any, index: Any, size: Any) -> Any:
    """Start bringing a row into the cache, to be written."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = [address for address, _ in _places(context, builder, signature, arguments)]
        last = builder.gep(builder.bitcast(addresses[0], _FLOAT.as_pointer()), [_INT(size.literal_value - 1)])
        for address in [*addresses, last]:
            pointer = builder.bitcast(address, cgutils.voidptr_t)
            _call(builder, "prefetch.p0", ir.VoidType(), pointer, _INT(1), _INT(3), _INT(1))

    return (types.void(table, index, size), generate) if _fits(table, size) else None


@intrinsic(prefer_literal=True)
def zeros(typing: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return (_type(size)(size), generate) if isinstance(size, types.IntegerLiteral) else None


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = _CHUNK(None)
        for first, second in zip(*(_chunks(builder, row) for row in arguments), strict=True):
            total = builder.fadd(total, builder.fmul(first, second, flags=_FLAGS), flags=_FLAGS)
        return _call(builder, f"vector.reduce.fadd.v{LANES}f32", _FLOAT, _FLOAT(0), total, fastmath=_FLAGS)

    return types.float32(left, right), generate


@intrinsic
def sqrt(typing: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, flags = f"sqrt.v{LANES}f32", (*_FLAGS, "ninf")
        return _row(builder, (_call(builder, name, _CHUNK, c, fastmath=flags) for c in _chunks(builder, arguments[0])))

    return row(row), generate


def _define(symbols: Iterable[Callable[..., Any]], instruction: str) -> None:
    """Give rows an element-wise operator. A number on its left counts for every element."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            if isinstance(left, Row):
                firsts = _chunks(builder, arguments[0])
            else:
                number = context.cast(builder, arguments[0], left, types.float32)
                chunk = builder.insert_element(_CHUNK(None), number, _INT(0))
                firsts = [builder.shuffle_vector(chunk, chunk, ir.VectorType(_INT, LANES)(None))] * right.chunks
            pairs = zip(firsts, _chunks(builder, arguments[1]), strict=True)
            return _row(builder, (getattr(builder, instruction)(*pair, flags=_FLAGS) for pair in pairs))

        return right(left, right), generate

    def implement(left: Any, right: Any) -> Any:
        def call(left: Any, right: Any) -> Any:
            return apply(left, right)

        return call if isinstance(right, Row) else None

    for symbol in symbols:
        overload(symbol, jit_options={"forceinline": True})(implement)


_define([operator.add, operator.iadd], "fadd")
_define([operator.sub], "fsub")
_define([operator.mul], "fmul")
_define([operator.truediv], "fdiv")
