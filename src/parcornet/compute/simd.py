"""Vector operations that auto-vectorisation misses. LLVM lowers them for the host CPU.

Offsets count elements from the start of a C-contiguous array. Callers pad their arrays to whole vectors, which
``NUMBA_BOUNDSCHECK=1`` verifies.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

LANES, PANEL = 8, 128
_INDEX, _LANE = numba.int64, ir.IntType(32)


class Vectors:
    """Loads and stores of ``lanes`` elements at a time from one array."""

    def __init__(self, context: Any, builder: Any, numba_type: Any, array: Any, lanes: int) -> None:
        self.context, self.builder = context, builder
        self.array = context.make_array(numba_type)(context, builder, array)
        self.type = ir.VectorType(context.get_data_type(numba_type.dtype), lanes)

    def _get_address(self, offset: Any) -> Any:
        if self.context.enable_boundscheck:
            last = self.builder.add(offset, offset.type(self.type.count - 1))
            cgutils.do_boundscheck(self.context, self.builder, last, self.array.nitems)
        return self.builder.bitcast(self.builder.gep(self.array.data, [offset]), self.type.as_pointer())

    def load(self, offset: Any) -> Any:
        return self.builder.load(self._get_address(offset), align=4, typ=self.type)

    def add(self, offset: Any, addend: Any) -> None:
        self.store(offset, self.builder.fadd(self.load(offset), addend, flags=["contract"]))

    def store(self, offset: Any, values: Any) -> None:
        self.builder.store(values, self._get_address(offset), align=4)

    def load_broadcast(self, offset: Any, lanes: int) -> Any:
        """Load the element at ``offset`` into each of ``lanes`` lanes."""
        loaded = self.load(offset)
        return _shuffle(self.builder, loaded, loaded, [0] * lanes)

    def broadcast(self, value: Any) -> Any:
        single = self.builder.insert_element(self.type(None), value, _LANE(0))
        return _shuffle(self.builder, single, single, [0] * self.type.count)


def _shuffle(builder: Any, left: Any, right: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_LANE, len(lanes))(list(lanes)))


def _add_lanes(_: Any, target: Any, offset: Any, source: Any, start: Any, factor: Any) -> Any:
    """``target[at : at + LANES] += factor * source[start : start + LANES]``"""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        destination = Vectors(context, builder, target, arguments[0], LANES)
        addend = Vectors(context, builder, source, arguments[2], LANES).load(arguments[3])
        destination.add(arguments[1], builder.fmul(addend, destination.broadcast(arguments[4]), flags=["contract"]))

    return numba.void(target, _INDEX, source, _INDEX, target.dtype), generate


def _add_transposed(_: Any, target: Any, offset: Any, width: Any, source: Any, start: Any, source_width: Any) -> Any:
    """Add the transpose of a square of ``LANES`` rows of ``source`` to a square of ``target``."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        def get_row_offset(corner: int, index: int) -> Any:
            return builder.add(arguments[corner], builder.mul(arguments[corner + 1], arguments[corner].type(index)))

        destination = Vectors(context, builder, target, arguments[0], LANES)
        rows = [Vectors(context, builder, source, arguments[3], LANES).load(get_row_offset(4, k)) for k in range(LANES)]
        # Interleaving the upper rows with the lower ones, log2(LANES) times, transposes them.
        half = LANES // 2
        interleaved = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
        for _ in range(half.bit_length()):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [
                _shuffle(builder, a, b, part) for a, b in pairs for part in (interleaved[:LANES], interleaved[LANES:])
            ]
        for k in range(LANES):
            destination.add(get_row_offset(1, k), rows[k])

    return numba.void(target, _INDEX, _INDEX, source, _INDEX, _INDEX), generate


def _prefetch_panel(_: Any, source: Any, start: Any) -> Any:
    """Prefetch ``source[start : start + PANEL]`` of a float32 array."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(source)(context, builder, arguments[0]).data
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _LANE, _LANE, _LANE])
        prefetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for line in range(0, PANEL, 16):
            address = builder.gep(data, [builder.add(arguments[1], arguments[1].type(line))])
            builder.call(prefetch, [builder.bitcast(address, cgutils.voidptr_t), _LANE(0), _LANE(3), _LANE(1)])

    return numba.void(source, _INDEX), generate


add_lanes: Any = intrinsic(_add_lanes)
add_transposed: Any = intrinsic(_add_transposed)
prefetch_panel: Any = intrinsic(_prefetch_panel)
