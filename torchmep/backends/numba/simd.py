"""A SIMD vector for Numba kernels, which leaves short loops scalar if left to itself.

A vector is one cache line of float32 or float64, whichever the array holds, so one kernel serves
both. LLVM splits it into the registers that the CPU has. Arithmetic takes scalars too. Positions are
flat offsets into a C-contiguous array, and are not checked.
"""

import ctypes
import functools
import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from torchmep.core.jit import inline

VECTOR_BYTES = 64
NARROW = 4  # lanes
_I1, _I32, _I64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)


@functools.cache
def lane_count(dtype: Any) -> int:
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def padded(size: int, dtype: Any) -> int:
    """`size` rounded up to whole vectors."""
    return size + -size % lane_count(dtype)


def unrolling(size: int, dtype: Any, most: int = 4) -> tuple[int, ...]:
    """A row's width in vectors as a tuple's length, which Numba compiles in as a constant.

    Short rows gain up to twofold. For long ones the tuple is empty, and one general kernel serves all.
    """
    vectors = padded(size, dtype) // lane_count(dtype)
    return (0,) * vectors if vectors <= most else ()


def aligned_zeros(rows: int, columns: int, dtype: Any) -> NDArray[Any]:
    """A matrix whose padded rows each start on a cache line."""
    width = padded(columns, dtype)
    buffer = np.zeros(rows * width + lane_count(dtype), dtype)
    skip = -ctypes.addressof(ctypes.c_char.from_buffer(buffer.data)) % VECTOR_BYTES // buffer.itemsize
    return buffer[skip : skip + rows * width].reshape(rows, width)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = lane_count(dtype.name)
        self.element = ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType()
        self.floats = ir.VectorType(self.element, self.lanes)
        self.integers = ir.VectorType(ir.IntType(dtype.bitwidth), self.lanes)
        self.suffix = f"v{self.lanes}f{dtype.bitwidth}"
        super().__init__(name=f"Vector({dtype})")

    def __reduce__(self) -> tuple[Any, ...]:
        return Vector, (self.dtype,)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.floats)


class _Emitter:
    """Emits LLVM instructions for one call of an operation."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.values = signature.args, arguments
        self.vector = _vector_for(signature.args)

    def number(self, index: int, kind: Any) -> Any:
        return self.context.cast(self.builder, self.values[index], self.types[index], kind)

    def operand(self, index: int) -> Any:
        if isinstance(self.types[index], Vector):
            return self.values[index]
        return self.spread(self.number(index, self.vector.dtype))

    def spread(self, scalar: Any) -> Any:
        single = self.builder.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, _I32(0))
        return self.shuffle(single, single, [0] * self.vector.lanes)

    def shuffle(self, first: Any, second: Any, order: Any) -> Any:
        order = list(order)
        return self.builder.shuffle_vector(first, second, ir.VectorType(_I32, len(order))(order))

    def pointer(self, offset: Any) -> Any:
        """To the vector at `offset` of the first argument, which is an array or an array's address."""
        if isinstance(self.types[0], types.Integer):
            data = self.builder.inttoptr(self.values[0], self.vector.element.as_pointer())
        else:
            data = self.context.make_array(self.types[0])(self.context, self.builder, self.values[0]).data
        return self.builder.bitcast(self.builder.gep(data, [offset]), self.vector.floats.as_pointer())

    def position(self) -> Any:
        return self.pointer(self.number(1, types.int64))

    def whole(self, index: int) -> Any:
        return self.spread(self.number(index, getattr(types, f"int{self.vector.dtype.bitwidth}")))

    def first_lanes(self, index: int) -> Any:
        count, lanes = self.number(index, types.int64), _I64(self.vector.lanes)
        count = self.builder.select(self.builder.icmp_signed("<", count, lanes), count, lanes)
        numbers = ir.VectorType(_I32, self.vector.lanes)(list(range(self.vector.lanes)))
        return self.builder.icmp_signed("<", numbers, self.spread(self.builder.trunc(count, _I32)))

    def call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), values)

    def larger(self, first: Any, second: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", first, second), first, second)

    def fold(self, value: Any, combine: Callable[[Any, Any], Any], down_to: int = 1) -> Any:
        while (size := value.type.count) > down_to:
            halves = range(size // 2), range(size // 2, size)
            value = combine(*(self.shuffle(value, value, half) for half in halves))
        return value if down_to > 1 else self.builder.extract_element(value, _I32(0))

    def interleave(self, first: Any, second: Any, run: int) -> tuple[Any, Any]:
        """Swap the odd runs of `first` with the even runs of `second`."""
        lanes = self.vector.lanes
        even = [lane + lanes - run if lane & run else lane for lane in range(lanes)]
        return self.shuffle(first, second, even), self.shuffle(first, second, [lane + run for lane in even])


def _vector_for(arguments: Any) -> Vector:
    return Vector(next(kind.dtype for kind in arguments if isinstance(kind, Vector | types.Array)))


def _operation(returns: Callable[[Vector], Any] = lambda vector: vector) -> Callable[..., Any]:
    """Make a function that kernels can call out of one that emits its instructions."""

    def decorate(emit: Callable[[_Emitter], Any]) -> Any:
        @functools.wraps(emit)
        def stub(*arguments: Any) -> Any:
            raise TypeError(f"{emit.__name__} exists only inside a kernel")

        class Template(AbstractTemplate):
            key = staticmethod(stub)

            def generic(self, arguments: Any, keywords: Any) -> Any:
                return returns(_vector_for(arguments))(*map(types.unliteral, arguments))

        infer_global(stub, types.Function(Template))

        @lower_builtin(stub, types.VarArg(types.Any))
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            result = emit(_Emitter(context, builder, signature, arguments))
            return context.get_dummy_value() if signature.return_type == types.none else result

        return stub

    return decorate


def _nothing(vector: Vector) -> Any:
    return types.none


def _register_arithmetic(function: Any, instruction: str) -> None:
    @type_callable(function)
    def type_it(context: Any) -> Any:
        return lambda left, right: next((side for side in (left, right) if isinstance(side, Vector)), None)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit = _Emitter(context, builder, signature, arguments)
        return getattr(builder, instruction)(emit.operand(0), emit.operand(1), flags=["contract"])

    for sides in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *sides)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _register_arithmetic(getattr(operator, _name), _instruction)
    _register_arithmetic(getattr(operator, f"i{_name}"), _instruction)


@_operation(lambda vector: types.int64)
def lanes(emit: _Emitter) -> Any:
    """lanes(like): how many numbers a vector of that array's or vector's type holds."""
    return _I64(emit.vector.lanes)


@_operation(lambda vector: types.boolean)
def is_single(emit: _Emitter) -> Any:
    """is_single(like): whether the type is float32. A constant, so the other branch is compiled away."""
    return _I1(emit.vector.dtype.bitwidth == 32)


@_operation()
def full(emit: _Emitter) -> Any:
    """full(like, number): the number in every lane."""
    return emit.operand(1)


@_operation()
def load(emit: _Emitter) -> Any:
    """load(array, position)"""
    return emit.builder.load(emit.position(), align=1)


@_operation(_nothing)
def store(emit: _Emitter) -> Any:
    """store(array, position, value)"""
    emit.builder.store(emit.operand(2), emit.position(), align=1)


@_operation()
def load_narrow(emit: _Emitter) -> Any:
    """load_narrow(array, position): `NARROW` numbers, then zeros. It touches no further cache line."""
    kind = ir.VectorType(emit.vector.element, NARROW)
    numbers = emit.builder.load(emit.builder.bitcast(emit.position(), kind.as_pointer()), align=1)
    return emit.shuffle(numbers, kind(None), (min(lane, NARROW) for lane in range(emit.vector.lanes)))


@_operation(_nothing)
def store_narrow(emit: _Emitter) -> Any:
    """store_narrow(array, position, value): writes the first `NARROW` numbers."""
    numbers = emit.shuffle(emit.operand(2), emit.operand(2), range(NARROW))
    emit.builder.store(numbers, emit.builder.bitcast(emit.position(), numbers.type.as_pointer()), align=1)


@_operation()
def load_first(emit: _Emitter) -> Any:
    """load_first(array, position, count, fill): reads at most `count` numbers, and fills the rest."""
    arguments = emit.position(), _I32(1), emit.first_lanes(2), emit.operand(3)
    return emit.call(f"llvm.masked.load.{emit.vector.suffix}.p0", emit.vector.floats, *arguments)


@_operation(lambda vector: types.UniTuple(vector.dtype, 4))
def load_four(emit: _Emitter) -> Any:
    """load_four(array, position, count): four scalars, of which all but the first `count` are 0."""
    builder, count = emit.builder, emit.number(2, types.int64)
    first = builder.bitcast(emit.position(), emit.vector.element.as_pointer())
    scalars = []
    for index in map(_I64, range(4)):  # masked bits, because a branch here would be mispredicted
        keep = builder.sext(builder.icmp_signed("<", index, count), emit.vector.integers.element)
        bits = builder.bitcast(builder.load(builder.gep(first, [index])), keep.type)
        scalars.append(builder.bitcast(builder.and_(bits, keep), emit.vector.element))
    return cgutils.pack_array(builder, scalars)


@_operation(_nothing)
def store_first(emit: _Emitter) -> Any:
    """store_first(array, position, count, value): writes at most `count` numbers."""
    arguments = emit.operand(3), emit.position(), _I32(1), emit.first_lanes(2)
    emit.call(f"llvm.masked.store.{emit.vector.suffix}.p0", ir.VoidType(), *arguments)


@cast(Any, intrinsic)
def item(typing_context: Any, array: Any, position: Any) -> Any:
    """`array[position]` without the test for a negative position, which costs as much as the load."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(builder.gep(data, [values[1]]))

    return array.dtype(array, types.int64), emit


@cast(Any, intrinsic)
def put(typing_context: Any, array: Any, position: Any, value: Any) -> Any:
    """`array[position] = value`, likewise."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        builder.store(values[2], builder.gep(data, [values[1]]))

    return types.none(array, types.int64, array.dtype), emit


@inline
def add(array: Any, position: int, amount: Any) -> None:
    put(array, position, item(array, position) + amount)


@_operation(_nothing)
def prefetch(emit: _Emitter) -> Any:
    """prefetch(array, position), or (address, position, like): start to fetch that cache line."""
    address = emit.builder.bitcast(emit.position(), cgutils.voidptr_t)
    emit.call("llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))


@_operation()
def maximum(emit: _Emitter) -> Any:
    """maximum(a, b), lane by lane."""
    return emit.larger(emit.operand(0), emit.operand(1))


@_operation()
def where_less(emit: _Emitter) -> Any:
    """where_less(a, b, x, y): x in the lanes where a < b, and y elsewhere."""
    less = emit.builder.fcmp_ordered("<", emit.operand(0), emit.operand(1))
    return emit.builder.select(less, emit.operand(2), emit.operand(3))


@_operation(lambda vector: vector.dtype)
def total(emit: _Emitter) -> Any:
    """total(value): the sum of the lanes."""
    return emit.fold(emit.operand(0), emit.builder.fadd)


@_operation(lambda vector: vector.dtype)
def largest(emit: _Emitter) -> Any:
    """largest(value): the largest lane."""
    return emit.fold(emit.operand(0), emit.larger)


@_operation(_nothing)
def store_totals(emit: _Emitter) -> Any:
    """store_totals(array, position, a, b, c, d): four sums of lanes, for little more than the cost of one."""
    add = emit.builder.fadd
    a, b, c, d = (emit.operand(index) for index in range(2, 6))
    merged = add(*emit.interleave(add(*emit.interleave(a, b, 1)), add(*emit.interleave(c, d, 1)), 2))
    sums = emit.fold(merged, add, down_to=4)
    emit.builder.store(sums, emit.builder.bitcast(emit.position(), sums.type.as_pointer()), align=1)


@_operation(_nothing)
def transpose_square(emit: _Emitter) -> Any:
    """transpose_square(array): in place, for an array of as many vectors as a vector has lanes."""
    size = emit.vector.lanes
    pointers = [emit.pointer(_I64(row * size)) for row in range(size)]
    rows = [emit.builder.load(pointer, align=1) for pointer in pointers]
    for run in (1 << bit for bit in range(size.bit_length() - 1)):
        for row in (row for row in range(size) if not row & run):
            rows[row], rows[row + run] = emit.interleave(rows[row], rows[row + run], run)
    for value, pointer in zip(rows, pointers, strict=True):
        emit.builder.store(value, pointer, align=1)


def _float_format(emit: _Emitter) -> tuple[Callable[[int], Any], int, int]:
    """A maker of integer constants, the mantissa's bits and the exponent's bias."""
    info = np.finfo(emit.vector.dtype.name)
    return (lambda number: emit.vector.integers([number] * emit.vector.lanes)), info.nmant, info.maxexp - 1


@_operation()
def nearest_whole(emit: _Emitter) -> Any:
    """nearest_whole(value)"""
    return emit.call(f"llvm.rint.{emit.vector.suffix}", emit.vector.floats, emit.operand(0))


@_operation()
def power_of_two(emit: _Emitter) -> Any:
    """power_of_two(exponent), for whole exponents in the normal range."""
    constant, mantissa, bias = _float_format(emit)
    builder = emit.builder
    biased = builder.add(builder.fptosi(emit.operand(0), emit.vector.integers), constant(bias))
    return builder.bitcast(builder.shl(biased, constant(mantissa)), emit.vector.floats)


@_operation()
def binary_exponent(emit: _Emitter) -> Any:
    """binary_exponent(value): floor(log2(value)), for positive normal numbers."""
    constant, mantissa, bias = _float_format(emit)
    builder = emit.builder
    biased = builder.lshr(builder.bitcast(emit.operand(0), emit.vector.integers), constant(mantissa))
    return builder.sitofp(builder.sub(biased, constant(bias)), emit.vector.floats)


@_operation()
def largest_of_each(emit: _Emitter) -> Any:
    """largest_of_each(array, position): lane i is the largest lane of the i-th vector from there."""
    first = emit.position()
    rows = [emit.builder.load(emit.builder.gep(first, [_I64(i)]), align=1) for i in range(emit.vector.lanes)]
    for run in (1 << bit for bit in range(emit.vector.lanes.bit_length() - 1)):
        rows = [emit.larger(*emit.interleave(*pair, run)) for pair in zip(rows[::2], rows[1::2], strict=True)]
    return rows[0]


# A tag is a whole number in a lane's lowest bits, so that a maximum also tells where it was.


def _bits(emit: _Emitter, index: int) -> Any:
    if isinstance(emit.types[index], Vector):
        return emit.builder.bitcast(emit.values[index], emit.vector.integers)
    return emit.whole(index)


@_operation()
def tags_plus(emit: _Emitter) -> Any:
    """tags_plus(tags, number)"""
    return emit.builder.bitcast(emit.builder.add(_bits(emit, 0), emit.whole(1)), emit.vector.floats)


@_operation()
def leader(emit: _Emitter) -> Any:
    """leader(a, b): `maximum`, unless both are negative. It compares bits, which is quicker after `tagged`."""
    builder, first, second = emit.builder, _bits(emit, 0), _bits(emit, 1)
    return builder.bitcast(
        builder.select(builder.icmp_signed(">", first, second), first, second), emit.vector.floats
    )


@_operation()
def tagged(emit: _Emitter) -> Any:
    """tagged(value, tags, mask): the bits under `mask` are those of `tags`."""
    builder, value = emit.builder, _bits(emit, 0)
    changed = builder.and_(builder.xor(value, _bits(emit, 1)), _bits(emit, 2))
    return builder.bitcast(builder.xor(value, changed), emit.vector.floats)


@_operation()
def where_tag(emit: _Emitter) -> Any:
    """where_tag(tags, tag, mask, x, y): x in the lanes whose bits under `mask` are `tag`, and y elsewhere."""
    same = emit.builder.icmp_signed("==", emit.builder.and_(_bits(emit, 0), _bits(emit, 2)), emit.whole(1))
    return emit.builder.select(same, emit.operand(3), emit.operand(4))


@_operation(lambda vector: types.int64)
def differing(emit: _Emitter) -> Any:
    """differing(tags, others): a number with a bit for each lane in which they differ."""
    lanes = emit.builder.icmp_signed("!=", _bits(emit, 0), _bits(emit, 1))
    return emit.builder.zext(emit.builder.bitcast(lanes, ir.IntType(emit.vector.lanes)), _I64)


@cast(Any, intrinsic)
def lowest_bit(typing_context: Any, number: Any) -> Any:
    """Its place, in a number that is not 0."""
    return types.int64(types.int64), lambda context, builder, signature, values: builder.cttz(
        values[0], _I1(1)
    )


@_operation(lambda vector: types.int64)
def count_up_to(emit: _Emitter) -> Any:
    """count_up_to(value, level): how many lanes are at most `level`."""
    builder = emit.builder
    bits = builder.bitcast(
        builder.fcmp_ordered("<=", emit.operand(0), emit.operand(1)), ir.IntType(emit.vector.lanes)
    )
    return builder.ctpop(builder.zext(bits, _I64))


@_operation()
def look_up(emit: _Emitter) -> Any:
    """look_up(table, array, position): the table's entries at the 16-bit tags of the vector there."""
    builder, result = emit.builder, emit.vector.floats(ir.Undefined)
    table, array = (
        emit.context.make_array(emit.types[i])(emit.context, builder, emit.values[i]) for i in (0, 1)
    )
    first = builder.gep(array.data, [emit.number(2, types.int64)])
    for lane in range(emit.vector.lanes):  # one by one, which is up to twice as fast as a gather instruction
        address = builder.bitcast(builder.gep(first, [_I64(lane)]), ir.IntType(16).as_pointer())
        tag = builder.load_atomic(
            address, "monotonic", 2
        )  # keeps LLVM from merging the loads, which is slower
        entry = builder.load(builder.gep(table.data, [builder.zext(tag, _I64)]))
        result = builder.insert_element(result, entry, _I32(lane))
    return result
