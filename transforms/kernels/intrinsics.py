"""Machine operations that Numba does not offer. They honour NUMBA_BOUNDSCHECK."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from transforms.compat.numba import cgutils

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def address(
    context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any, width: Any, *, at: int = 0
) -> Any:
    """Return a pointer to `width` items of the array `arguments[at]`, from the index in the next argument."""
    array = context.make_array(signature.args[at])(context, builder, arguments[at])
    index = arguments[at + 1]
    if isinstance(width, int):
        width = I64(width)
    if context.enable_boundscheck:
        for checked in (index, width, builder.add(index, width)):
            cgutils.do_boundscheck(context, builder, checked, builder.add(array.nitems, I64(1)))
    return builder.bitcast(builder.gep(array.data, [index]), pointee.as_pointer())


@intrinsic
def load_word(typing_context: Any, data: Any, index: Any) -> Any:
    """Read the 8 bytes at `data[index]`, little-endian."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(address(context, builder, signature, arguments, I64, 8), align=1)

    return types.uint64(data, types.int64), generate


@intrinsic
def store_word(typing_context: Any, data: Any, index: Any, word: Any) -> Any:
    """Write 8 bytes at `data[index]`, little-endian."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], address(context, builder, signature, arguments, I64, 8), align=1)

    return types.void(data, types.int64, types.uint64), generate


@intrinsic
def copy_items(typing_context: Any, source: Any, start: Any, target: Any, place: Any, count: Any) -> Any:
    """Copy `count` items between two contiguous arrays of one type, with `memcpy`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        origin, goal = (address(context, builder, signature, arguments, I8, arguments[4], at=at) for at in (0, 2))
        cgutils.raw_memcpy(builder, goal, origin, arguments[4], source.dtype.bitwidth // 8)

    if source.dtype != target.dtype or source.layout != "C" or target.layout != "C":
        return None  # Numba then reports that the arguments have the wrong types.
    return types.void(source, types.int64, target, types.int64, types.int64), generate


@intrinsic
def copy_sixteen(typing_context: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Copy 16 integers between contiguous arrays. If the target's type is the wider one, they count as unsigned."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given, wanted = (ir.VectorType(ir.IntType(each.dtype.bitwidth), 16) for each in (source, target))
        values = builder.load(address(context, builder, signature, arguments, given, 16), align=1)
        if given != wanted:
            values = (builder.trunc if source.dtype.bitwidth > target.dtype.bitwidth else builder.zext)(values, wanted)
        builder.store(values, address(context, builder, signature, arguments, wanted, 16, at=2), align=1)

    if source.layout != "C" or target.layout != "C":
        return None
    return types.void(source, types.int64, target, types.int64), generate


@intrinsic
def fill_bytes(typing_context: Any, data: Any, index: Any, count: Any, byte: Any) -> Any:
    """Set `count` bytes from `data[index]` to `byte`, with `memset`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = address(context, builder, signature, arguments, I8, arguments[2])
        cgutils.memset(builder, start, arguments[2], arguments[3])

    return types.void(data, types.int64, types.int64, types.uint8), generate


@intrinsic
def either(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Choose one of two numbers without a branch. LLVM would make one of any other spelling where it sees fit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate


@intrinsic
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    """Return the place of the lowest bit that is set, or 64 if none is."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


@intrinsic
def count_bits(typing_context: Any, bits: Any) -> Any:
    """Count the bits that are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@intrinsic
def least_of_sixteen(typing_context: Any, data: Any, index: Any) -> Any:
    """Return the least of the 16 int32 values from `data[index]` on, each plus its place among them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(I32, 16)
        values = builder.load(address(context, builder, signature, arguments, vector, 16), align=4)
        shape = ir.FunctionType(I32, [vector])
        least = cgutils.get_or_insert_function(builder.module, shape, "llvm.vector.reduce.smin.v16i32")
        return builder.call(least, [builder.add(values, ir.Constant(vector, list(range(16))))])

    return (types.int32(data, types.int64), generate) if data.dtype == types.int32 else None


@intrinsic
def x86_crc32c(typing_context: Any, crc: Any, word: Any) -> Any:
    """Feed 8 bytes to a CRC32C. The processor must have SSE 4.2."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(I64, [I64, I64])
        feed = cgutils.get_or_insert_function(builder.module, shape, "llvm.x86.sse42.crc32.64.64")
        return builder.call(feed, arguments)

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic
def prefetch(typing_context: Any, data: Any, index: Any) -> Any:
    """Start fetching `data[index]` into the processor's cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wanted = address(context, builder, signature, arguments, I8, 1)
        shape = ir.FunctionType(ir.VoidType(), [wanted.type, I32, I32, I32])
        fetch = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(fetch, [wanted, I32(0), I32(3), I32(1)])

    return types.void(data, types.int64), generate
