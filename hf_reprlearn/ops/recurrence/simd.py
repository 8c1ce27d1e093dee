"""Writing SIMD code for numba kernels as ordinary arithmetic.

A function under `@simd` runs once, while its caller is compiled. Its arguments stand for the values at run time, and
each operation on them emits an LLVM instruction. So Python's own loops and lists unroll, and vectors stay in registers.
The instructions name no processor: LLVM chooses them for AVX-512, AVX2, NEON or SSE.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic


def _registers() -> tuple[int, int]:
    """Return the floats in a vector register, and the number of registers. numba's cache has the target in its key."""
    triple, _, features = cpu_target.target_context.codegen().magic_tuple()
    if "+avx512f" in features.split(","):
        return 16, 32
    return (8, 16) if "+avx" in features.split(",") else (4, 32 if triple.startswith(("aarch64", "arm64")) else 16)


LANES, REGISTERS = _registers()

_INT, _INDEX, _FLOAT = ir.IntType(32), ir.IntType(64), ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, LANES)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments)


def _operator(of_indices: str, of_vectors: str, swapped: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        operands = [self.code, self.like(other).code][:: -1 if swapped else 1]
        return self.like(getattr(self.builder, of_vectors if self.code.type == _VECTOR else of_indices)(*operands))

    return apply


class Value:
    """An index, or a vector of `LANES` floats. A Python number beside a vector counts for every lane."""

    def __init__(self, builder: Any, code: Any) -> None:
        self.builder, self.code = builder, code

    def like(self, other: Any) -> "Value":
        """Make a number or an instruction a value of this type."""
        if isinstance(other, int | float):
            other = _VECTOR([float(other)] * LANES) if self.code.type == _VECTOR else _INDEX(other)
        return other if isinstance(other, Value) else Value(self.builder, other)

    __add__ = __radd__ = _operator("add", "fadd")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __sub__ = _operator("sub", "fsub")
    __truediv__ = _operator("sdiv", "fdiv")

    def times_plus(self, factor: Any, term: Any) -> "Value":
        """Return `self * factor + term` for vectors, in one instruction if the processor has it."""
        operands = [self.like(each).code for each in (self, factor, term)]
        return self.like(_call(self.builder, f"fmuladd.v{LANES}f32", _VECTOR, *operands))

    def at_least(self, bound: Any) -> "Value":
        """Raise each lane to the bound. NaN stays NaN."""
        return self._bounded(">", self.like(bound).code)

    def at_most(self, bound: Any) -> "Value":
        """Lower each lane to the bound. NaN stays NaN."""
        return self._bounded("<", self.like(bound).code)

    def _bounded(self, comparison: str, bound: Any) -> "Value":
        return self.like(self.builder.select(self.builder.fcmp_ordered(comparison, bound, self.code), bound, self.code))

    def interleaved(self, other: "Value", half: int) -> "Value":
        """Take lanes from two vectors in turn, out of their first halves (0) or their second (1)."""
        lanes = [half * LANES // 2 + lane // 2 + lane % 2 * LANES for lane in range(LANES)]
        return self.like(self.builder.shuffle_vector(self.code, other.code, ir.VectorType(_INT, LANES)(lanes)))

    def steps(self, step: int = 1) -> Iterator["Value"]:
        """Loop at run time over `range(0, self, step)`. Python runs the loop's body once."""
        with cgutils.for_range_slice(self.builder, _INDEX(0), self.code, _INDEX(step), _INDEX) as (index, _):
            yield self.like(index)

    @contextmanager
    def equals(self, number: int) -> Iterator[None]:
        """Run the block only if this index has that value at run time."""
        with self.builder.if_then(self.builder.icmp_signed("==", self.code, _INDEX(number))):
            yield


class Variable:
    """A vector that a loop changes. It starts as zeros."""

    def __init__(self, builder: Any) -> None:
        self.builder, self.address = builder, cgutils.alloca_once_value(builder, _VECTOR([0.0] * LANES))

    def get(self) -> Value:
        return Value(self.builder, self.builder.load(self.address))

    def set(self, value: Value) -> None:
        self.builder.store(value.code, self.address)


class Array:
    """A C-ordered array. A float32 one is read and written a vector at a time, and an int64 one gives indices."""

    def __init__(self, context: Any, builder: Any, kind: Any, code: Any) -> None:
        array = context.make_array(kind)(context, builder, code)
        self.builder, self.data, self.has_floats = builder, array.data, kind.dtype == types.float32
        self.shape = [Value(builder, size) for size in cgutils.unpack_tuple(builder, array.shape)]

    def _address(self, indices: Any) -> Any:
        offset: Any = Value(self.builder, _INDEX(0))
        for size, index in zip(self.shape, indices if isinstance(indices, tuple) else [indices], strict=True):
            offset = offset * size + index
        return self.builder.gep(self.data, [offset.code], inbounds=True)

    def __getitem__(self, indices: Any) -> Value:
        address = self._address(indices)
        if self.has_floats:
            return Value(self.builder, self.builder.load(self.builder.bitcast(address, _VECTOR.as_pointer()), align=4))
        return Value(self.builder, self.builder.load(address))

    def __setitem__(self, indices: Any, vector: Value) -> None:
        self.builder.store(vector.code, self.builder.bitcast(self._address(indices), _VECTOR.as_pointer()), align=4)

    def broadcast(self, *indices: Any) -> Value:
        """Return one float in every lane."""
        builder = self.builder
        first = builder.insert_element(_VECTOR(None), builder.load(self._address(indices)), _INT(0))
        return Value(builder, builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None)))

    def prefetch(self, *indices: Any) -> None:
        """Start bringing a float into the second level of the cache."""
        address = self.builder.bitcast(self._address(indices), cgutils.voidptr_t)
        _call(self.builder, "prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))

    def count_up(self) -> Value:
        """Add one to the first number, atomically, and return what it was."""
        return Value(self.builder, self.builder.atomic_rmw("add", self.data, _INDEX(1), "monotonic"))


def simd(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call a function of `Array`s and indices. It may return an index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = [
            Array(context, builder, kind, code)
            if isinstance(kind, types.Array)
            else Value(builder, context.cast(builder, code, kind, types.int64))
            for kind, code in zip(signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True)
        ]
        result = function(*given)
        return _INDEX(0) if result is None else result.code

    def typed(typing: Any, *kinds: Any) -> Any:
        if all(getattr(kind, "layout", "C") == "C" for kind in kinds):
            return types.int64(types.StarArgTuple.from_types(kinds)), generate
        return None

    typed.__name__ = function.__name__
    return intrinsic(typed)
