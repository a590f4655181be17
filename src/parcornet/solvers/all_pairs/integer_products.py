"""Inner products of many vectors in small integers, which x86 processors multiply faster than float32.

In 16 bits they are twice as fast. Each vector is scaled to length 32,767 and rounded, so by Cauchy-Schwarz no sum can
overflow 32 bits. In 8 bits they are four times as fast, and it is each vector's largest coordinate that becomes 127.
Up to ``MAX_SAMPLES`` the sums are exact, so all the error is in the quantisation, whose norm is measured.

Vectors lie side by side in *panels*, with two or four coordinates to a word: ``words[panel, word, vector]``.
"""

from math import isqrt
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic
from scipy.sparse import csr_array

from parcornet.compute import threads
from parcornet.compute.arrays import Array, allocate_aligned, get_csr_arrays
from parcornet.compute.jit import kernel
from parcornet.compute.simd import Vectors
from parcornet.compute.vectors import combine_rows, dot

_FEATURE_OVERRIDE = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = (get_host_cpu_features() if _FEATURE_OVERRIDE is None else _FEATURE_OVERRIDE).split(",")
_AVX512 = "+avx512bw" in _FEATURES
BITS = (8,) * (("+avx512vnni" if _AVX512 else "+avxvnni") in _FEATURES) + (16,) * ("+avx2" in _FEATURES)
"""The integer widths that this processor supports, fastest first."""

# A block of sums fills half the vector registers.
_LANES, _HEIGHT = (16, 8) if _AVX512 else (8, 4)
_INT16_INTRINSIC = "llvm.x86.avx512.pmaddw.d.512" if _AVX512 else "llvm.x86.avx2.pmadd.wd"
_INT8_INTRINSIC = f"llvm.x86.avx512.vpdpbusd.{32 * _LANES}"
WIDTH = 2 * _LANES
_INT16_NORM, _INT8_MAX = 2**15 - 1, 2**7 - 1

MAX_SAMPLES = {8: (2**31 - 1) // (128 * _INT8_MAX), 16: (2 * (isqrt(2**31 - 1) - _INT16_NORM)) ** 2}
"""The largest n at which no sum or offset overflows int32. Rounding adds up to sqrt(n) / 2 to a norm."""


class QuantizedVectors(NamedTuple):
    is_int8: bool
    words: Array
    units: Array
    """The quantisation step of each vector."""
    offsets: Array
    """The initial value of each vector's sums. It cancels the 128 that makes the other factor's bytes unsigned."""
    lengths: Array
    errors: Array
    """The norms of the vectors, and of their quantisation errors."""

    @classmethod
    def quantize(cls, columns: Array, combinations: csr_array, nodes: Array, bits: int) -> "QuantizedVectors":
        """Quantise ``X b`` for the rows ``b`` of ``combinations``, in the order of ``nodes``."""
        n, n_panels, csr_arrays = columns.shape[1], -(-len(nodes) // WIDTH), get_csr_arrays(combinations)
        n_words, size = -(-n * bits // 32), n_panels * WIDTH
        words = allocate_aligned(n_words * size, np.int32).reshape(n_panels, n_words, WIDTH)
        words[-1] = 0
        quantized = cls(
            bits == 8, words, np.zeros(size, np.float32), np.zeros(size, np.int32), *np.empty((2, len(nodes)))
        )

        def fill(first: int, stop: int) -> None:
            integers = np.zeros(n_words, np.int32)
            first, stop = first * WIDTH, min(stop * WIDTH, len(nodes))
            views = integers.view(np.int8), integers.view(np.int16), integers
            _quantize(columns, *csr_arrays, nodes, first, stop, np.empty(n), *views, quantized)

        threads.split_range(fill, n_panels, n * (len(nodes) + combinations.nnz) / 2)
        return quantized


@kernel
def multiply(
    left: QuantizedVectors, right: QuantizedVectors, top: int, start: int, symmetric: bool, upper: bool, tile: Array
) -> None:
    """``tile[a, b] = left[top + a] . right[start + b]``, plus ``right[top + a] . left[start + b]`` if ``symmetric``.

    The tile's corner and shape are multiples of ``WIDTH``. With ``upper``, blocks under its diagonal are left out.
    """
    height, width = tile.shape
    panel_size = left.words.shape[1] * WIDTH
    for a in range(0, height, _HEIGHT):
        row = (top + a) // WIDTH * panel_size + (top + a) % WIDTH
        for b in range(a // WIDTH * WIDTH if upper else 0, width, WIDTH):
            column, offset = (start + b) // WIDTH * panel_size, a * width + b
            _set_block(left.words, row, left.units[top + a :], left.offsets[top + a :], right.words, column,
                       right.units[start + b :], left.words.shape[1], left.is_int8, tile, offset, width)  # fmt: skip
            if symmetric:
                _add_block(right.words, row, right.units[top + a :], right.offsets[top + a :], left.words, column,
                           left.units[start + b :], left.words.shape[1], left.is_int8, tile, offset, width)  # fmt: skip


@kernel
def _quantize(
    columns: Array,
    starts: Array,
    indices: Array,
    values: Array,
    nodes: Array,
    first: int,
    stop: int,
    vector: Array,
    as_bytes: Array,
    as_shorts: Array,
    as_words: Array,
    quantized: QuantizedVectors,
) -> None:
    for index in range(first, stop):
        combine_rows(columns, starts, indices, values, nodes[index], vector)
        length, largest, total, squared_error = np.sqrt(dot(vector, vector)), np.int64(0), 0.0, 0.0
        # Float bit patterns order like the magnitudes, and an integer maximum vectorises.
        for k in range(len(vector)):
            largest = np.maximum(largest, np.float64(abs(vector[k])).view(np.int64))
        quantized.units[index] = (
            np.int64(largest).view(np.float64) / _INT8_MAX if quantized.is_int8 else length / _INT16_NORM
        )
        unit = np.float64(quantized.units[index])
        factor = 1 / unit if unit > 0 else 0.0
        for k in range(len(vector)):
            integer = np.rint(vector[k] * factor)
            vector[k], total, squared_error = (
                integer,
                total + integer,
                squared_error + (vector[k] - integer * unit) ** 2,
            )
        for k in range(len(vector) if quantized.is_int8 else 0):
            as_bytes[k] = np.int32(vector[k])
        for k in range(0 if quantized.is_int8 else len(vector)):
            as_shorts[k] = np.int32(vector[k])
        quantized.offsets[index] = -128 * total * quantized.is_int8
        # The second term covers the few roundings in float32 that follow a sum.
        quantized.lengths[index], quantized.errors[index] = length, np.sqrt(squared_error) + 4 * 2.0**-24 * length
        for k in range(len(as_words)):
            quantized.words[index // WIDTH, k, index % WIDTH] = as_words[k]


def _add_shorts(builder: Any, total: Any, row: Any, panel: Any) -> Any:
    shorts = ir.VectorType(ir.IntType(16), 2 * _LANES)
    multiply = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(total.type, [shorts] * 2), _INT16_INTRINSIC
    )
    return builder.add(total, builder.call(multiply, [builder.bitcast(words, shorts) for words in (row, panel)]))


def _add_bytes(builder: Any, total: Any, row: Any, panel: Any) -> Any:
    kind = total.type
    multiply = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * 3), _INT8_INTRINSIC)
    return builder.call(multiply, [total, builder.xor(panel, kind([0x80808080 - 2**32] * _LANES)), row])


def _create_block_intrinsic(accumulate: bool) -> Any:
    """The products of ``_HEIGHT`` vectors with a panel of them, summed in registers and then scaled into the tile."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def get_vectors(position: int, lanes: int) -> Vectors:
            return Vectors(context, builder, signature.args[position], arguments[position], lanes)

        def add_constant(index: Any, count: int) -> Any:
            return builder.add(index, index.type(count))

        rows, row_units, offsets = get_vectors(0, 1), get_vectors(2, 1), get_vectors(3, 1)
        panel, panel_units, tile = get_vectors(4, _LANES), get_vectors(6, _LANES), get_vectors(9, _LANES)
        _, row, _, _, _, column, _, n_words, is_int8, _, offset, width = arguments
        positions = [(a, b) for a in range(_HEIGHT) for b in range(0, WIDTH, _LANES)]
        sums = {
            (a, b): cgutils.alloca_once_value(builder, offsets.load_broadcast(offset.type(a), _LANES))
            for a, b in positions
        }
        for bits in BITS:
            with (
                builder.if_then(is_int8 if bits == 8 else builder.not_(is_int8)),
                cgutils.for_range(builder, n_words) as loop,
            ):
                step, add = builder.mul(loop.index, n_words.type(WIDTH)), _add_bytes if bits == 8 else _add_shorts
                for (a, b), total in sums.items():
                    left = rows.load_broadcast(add_constant(builder.add(row, step), a), _LANES)
                    right = panel.load(add_constant(builder.add(column, step), b))
                    builder.store(add(builder, builder.load(total), left, right), total)
        for (a, b), total in sums.items():
            units = builder.fmul(row_units.load_broadcast(offset.type(a), _LANES), panel_units.load(offset.type(b)))
            scaled = builder.fmul(builder.sitofp(builder.load(total), tile.type), units)
            (tile.add if accumulate else tile.store)(
                add_constant(builder.add(offset, builder.mul(width, offset.type(a))), b), scaled
            )

    def resolve_signature(
        _: Any,
        rows: Any,
        row: Any,
        row_units: Any,
        offsets: Any,
        panel: Any,
        column: Any,
        panel_units: Any,
        n_words: Any,
        is_int8: Any,
        tile: Any,
        offset: Any,
        width: Any,
    ) -> Any:
        index = numba.int64
        argument_types = rows, index, row_units, offsets, panel, index, panel_units, index, is_int8, tile, index, index
        return numba.void(*argument_types), generate

    return intrinsic(resolve_signature)


_set_block, _add_block = _create_block_intrinsic(accumulate=False), _create_block_intrinsic(accumulate=True)
