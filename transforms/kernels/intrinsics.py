"""Machine operations that Numba has no spelling for. They honour NUMBA_BOUNDSCHECK."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
WINDOW = 32


def _address(
    context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any, width: int, *, at: int = 0
) -> Any:
    """A pointer to `width` items of the array in `arguments[at]`, from the index in the next argument."""
    array = context.make_array(signature.args[at])(context, builder, arguments[at])
    index = arguments[at + 1]
    if context.enable_boundscheck:
        for checked in (index, builder.add(index, _I64(width - 1))):
            cgutils.do_boundscheck(context, builder, checked, array.nitems)
    return builder.bitcast(builder.gep(array.data, [index]), pointee.as_pointer())


@intrinsic
def load_word(typing_context: Any, data: Any, index: Any) -> Any:
    """The 8 bytes at `data[index]`, little-endian."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _I64, 8), align=1)

    return types.uint64(data, types.int64), generate


@intrinsic
def store_word(typing_context: Any, data: Any, index: Any, word: Any) -> Any:
    """Write 8 bytes at `data[index]`, little-endian."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments, _I64, 8), align=1)

    return types.void(data, types.int64, types.uint64), generate


@intrinsic
def find_byte(typing_context: Any, data: Any, index: Any, byte: Any) -> Any:
    """Where `byte` first stands in the WINDOW bytes from `data[index]`, or WINDOW."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(_I8, WINDOW)
        window = builder.load(_address(context, builder, signature, arguments, vector, WINDOW), align=1)
        single = builder.insert_element(ir.Constant(vector, None), arguments[2], _I32(0))
        wanted = builder.shuffle_vector(single, single, ir.Constant(ir.VectorType(_I32, WINDOW), None))
        hits = builder.bitcast(builder.icmp_unsigned("==", window, wanted), _I32)
        return builder.zext(builder.cttz(hits, ir.IntType(1)(0)), _I64)

    return types.int64(data, types.int64, types.uint8), generate


@intrinsic
def x86_crc32c(typing_context: Any, crc: Any, word: Any) -> Any:
    """Feed 8 bytes to a CRC32C. Needs SSE 4.2."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape = ir.FunctionType(_I64, [_I64, _I64])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, shape, "llvm.x86.sse42.crc32.64.64"), arguments
        )

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic
def prefetch_row(typing_context: Any, matrix: Any, row: Any) -> Any:
    """Start fetching `matrix[row]` into the processor's cache. It never faults."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(array.strides, 0))
        address = builder.gep(builder.bitcast(array.data, _I8.as_pointer()), [offset])
        shape = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        prefetch = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(prefetch, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(matrix, types.uint64), generate


@intrinsic
def copy_window(typing_context: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    """Copy WINDOW bytes between two int32 arrays."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(_I32, WINDOW // 4)
        values = builder.load(_address(context, builder, signature, arguments, vector, vector.count), align=4)
        builder.store(values, _address(context, builder, signature, arguments, vector, vector.count, at=2), align=4)

    return types.void(source, types.int64, target, types.int64), generate
