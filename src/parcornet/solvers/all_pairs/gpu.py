"""The scan of all pairs through PyTorch. The same code runs on its CPU device.

The top partners stay on the device, and no array's shape depends on the data. So the host only queues the tiles, and
synchronises once, at the end. Low precision only widens the error bound: every candidate is recomputed in float64, so
the edges equal the CPU's.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from parcornet import progress
from parcornet.compute import threads
from parcornet.compute.arrays import Array, get_csr_arrays
from parcornet.core.pairs import split_keys
from parcornet.errors import InputError, TooLargeError, import_optional
from parcornet.solvers.all_pairs.scan import Request, TopPartners, pack_entries
from parcornet.solvers.all_pairs.tiles import bound_float32_error
from parcornet.solvers.inner_products import InnerProducts

_STRIP = 32  # About the root of side / depth, at which strips and their entries take equally long to search.
_LARGEST_SIDE = 2**15  # Keeps a tile under 2^31 entries, past which PyTorch splits its kernels.
_MAX_TILE_COST = 2**40  # A tile's entries times a factor's bytes. With many samples, a product would run for seconds.
_USABLE_MEMORY_FRACTION = 0.8  # The rest is for cuBLAS and fragmentation.
# The error bounds need sums in float32, and float32 that is not TF32. PyTorch does not promise either by default.
_FLOAT32_ACCUMULATION = {"allow_fp16_reduced_precision_reduction": False, "allow_fp16_accumulation": False}
_NO_TF32, _NO_TF32_BEFORE_2_9 = {"fp32_precision": "ieee"}, {"allow_tf32": False}
_TF32_OVERRIDES = ("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "NVIDIA_TF32_OVERRIDE")
# PyTorch's settings and the free memory are process-wide. Subsamples scan one at a time, and descend concurrently.
_SCAN_LOCK = threading.Lock()


class _Precision(NamedTuple):
    dtype: Any
    u_unit: float
    v_unit: float
    """Powers of two that bring u and v to length 1 or less, to fit float16."""
    error: Array


class _DevicePartners(NamedTuple):
    """Each node's largest magnitudes so far, and the indices of their partners. A magnitude of 0 is an empty slot."""

    magnitudes: Any
    partners: Any


class Gpu:
    def __init__(self, device: str, free_bytes: Callable[[], float]) -> None:
        self.torch, self.device, self.free_bytes = import_optional("torch", "cuda", "The GPU"), device, free_bytes
        self.source: Array | None = None
        self.columns: Any = None  # The device copy of source, cached until a scan has other variables.

    @classmethod
    def cuda(cls) -> "Gpu":
        cuda = import_optional("torch", "cuda", "The GPU").cuda
        if not cuda.is_available():
            raise InputError("device='cuda' was asked for, but PyTorch finds no CUDA GPU. Use device='cpu'.")
        return cls("cuda", lambda: cuda.mem_get_info()[0] + cuda.memory_reserved() - cuda.memory_allocated())

    def find_top_partners(self, variables: InnerProducts, request: Request) -> tuple[TopPartners, Array]:
        nodes, precision = request.nodes, self._choose_precision(variables, request)
        with _SCAN_LOCK, self._use_strict_precision():
            magnitudes, partners = (array.cpu().numpy() for array in self._scan(variables, request, precision))
        top_partners, unit = TopPartners(request, nodes), np.float32(precision.u_unit * precision.v_unit)

        def insert_range(first: int, stop: int) -> None:
            is_entry = magnitudes[first:stop] > 0
            entries = pack_entries(magnitudes[first:stop][is_entry] * unit, nodes[partners[first:stop][is_entry]])
            top_partners.insert(first + is_entry.nonzero()[0], entries)

        threads.split_range(insert_range, len(nodes), 30 * magnitudes.size)
        return top_partners, precision.error

    @contextmanager
    def _use_strict_precision(self) -> Iterator[None]:
        settings = self.torch.backends.cuda.matmul
        required = _FLOAT32_ACCUMULATION | (_NO_TF32 if hasattr(settings, "fp32_precision") else _NO_TF32_BEFORE_2_9)
        previous = {name: getattr(settings, name) for name in required}
        try:
            for name, value in required.items():
                setattr(settings, name, value)
            yield
        except self.torch.OutOfMemoryError:
            raise TooLargeError("The GPU ran out of memory. Free some, or use device='cpu'.") from None
        finally:
            for name, value in previous.items():
                setattr(settings, name, value)

    def _choose_precision(self, variables: InnerProducts, request: Request) -> _Precision:
        """Return the fastest dtype whose mean error is within ``request.tolerance``."""
        torch, n, gradient = self.torch, variables.matrix.shape[1], request.gradient
        lengths = np.sqrt(variables.compute_squared_norms(gradient.residuals))
        u_unit, v_unit = (2.0 ** np.ceil(np.log2(max(array.max(), 1e-30))) for array in (gradient.scales, lengths))
        v_unit = u_unit if gradient.has_no_edges else v_unit
        products = gradient.to_node_bounds(lengths, gradient.scales)
        sums = 2 * n * 2.0**-22  # Tensor cores may truncate each of the 2n additions, which is allowed two units.
        # Where the environment forces TF32, both factors are cut to 11 bits whatever PyTorch is told.
        float32_error = (
            2.01 * 2.0**-10 + sums if "1" in map(os.environ.get, _TF32_OVERRIDES) else (2 * n + 4) * 2.0**-24
        )
        subnormal = (np.sqrt(n) + 1) * 2.0**-24 * u_unit * v_unit  # Such an entry is off by 2^-25, however small.
        errors = {
            torch.float16: (3.01 * 2.0**-11 + sums) * products + subnormal,  # Both factors and the result are rounded.
            torch.float32: float32_error * products,
            torch.float64: 2.0**-23 * products,
        }
        dtype = next((dtype for dtype, error in errors.items() if error.mean() <= request.tolerance), torch.float64)
        return _Precision(dtype, u_unit, v_unit, errors[dtype] + bound_float32_error(gradient))  # v is in float32.

    def _scan(self, variables: InnerProducts, request: Request, precision: _Precision) -> _DevicePartners:
        torch, (p, n), dtype = self.torch, variables.matrix.shape, precision.dtype
        n = _pad_size(n)  # Tensor cores need row lengths that are multiples of 8.
        width = n if request.gradient.has_no_edges else 2 * n
        if self.source is not variables.matrix:
            self.source = self.columns = None
        side = self._choose_tile_size(request, n, width, dtype.itemsize)
        tile_ranges = request.list_tiles(side)
        factors = self._build_factors(variables.matrix, request, precision, width, side)
        known = self._group_known_by_tile(request, tile_ranges, side)
        shape = _pad_size(p), request.depth
        best = _DevicePartners(factors.new_zeros(shape), factors.new_zeros(shape, dtype=torch.int32))
        buffer, includes_zeros = factors.new_empty(min(side, _pad_size(p)) ** 2), request.min_magnitudes.min() <= 0
        for done, (rows, columns) in enumerate(tile_ranges, 1):
            threads.raise_if_cancelled()
            left, right = (factors[span.start : _pad_size(span.stop)] for span in (rows, columns))
            left, right = (left.roll(n, 1), right) if request.gradient.shared else (left[:, -n:], right[:, :n])
            tile = torch.mm(left, right.T, out=buffer[: len(left) * len(right)].view(len(left), len(right)))
            if includes_zeros:  # Zeros become the smallest positive number, to distinguish them from empty slots.
                tile.abs_().clamp_min_(2.0**-24 if dtype == torch.float16 else 2.0**-126)
            _mask_excluded(tile, rows, columns, known.get((rows.start, columns.start)), request.unordered)
            self._merge_partners(best, rows.start, *self._find_largest(tile, 1, request.depth), columns.start)
            if request.unordered:
                self._merge_partners(best, columns.start, *self._find_largest(tile, 0, request.depth), rows.start)
            progress.report_fraction(done / len(tile_ranges))
        return best._replace(magnitudes=best.magnitudes.float())

    def _choose_tile_size(self, request: Request, n: int, width: int, itemsize: int) -> int:
        """Return the largest tile size that fits beside the arrays that stay resident during the scan."""
        p, depth = len(request.selected), request.depth
        resident_bytes = p * (width * itemsize + depth * (itemsize + 8) + 4 * n * (self.columns is None) + 24)
        resident_bytes += 12 * request.gradient.residuals.nnz + 8 * len(request.known)

        def estimate_bytes(side: int) -> float:
            searched = side * (1 + 2 / _STRIP) + 2 * min(depth * _STRIP, side)
            return (
                resident_bytes + side * (itemsize * (searched + width) + 16 * n + 100 * depth)
            ) / _USABLE_MEMORY_FRACTION

        side, free = _LARGEST_SIDE, self.free_bytes()
        while side > _STRIP and (estimate_bytes(side) > free or side**2 * width * itemsize > _MAX_TILE_COST):
            side //= 2
        if estimate_bytes(side) > free:
            raise TooLargeError(
                f"This table needs {estimate_bytes(side) / 2**30:.2f} GiB of the "
                f"GPU's memory, and {free / 2**30:.2f} GiB is "
                "free. Keep fewer variables, or use device='cpu'."
            )
        return side

    def _to_device(self, array: Array, dtype: Any) -> Any:
        return self.torch.from_numpy(np.ascontiguousarray(array, dtype)).to(self.device)

    def _build_factors(self, matrix: Array, request: Request, precision: _Precision, width: int, side: int) -> Any:
        """``[u, v]`` for each node in the pass's order, or only ``u`` where they are the same."""
        torch, (p, n), nodes, gradient = self.torch, matrix.shape, request.nodes, request.gradient
        bands = [slice(start, min(start + side, p)) for start in range(0, p, side)]
        if self.columns is None:
            columns = torch.empty((p, n), dtype=torch.float32, device=self.device)
            for band in bands:
                columns[band].copy_(torch.from_numpy(matrix[band]))
            self.source, self.columns = matrix, columns
        factors = self.columns.new_zeros((_pad_size(p), width), dtype=precision.dtype)
        order, scales = (
            self._to_device(nodes, np.int64),
            self._to_device(gradient.scales[nodes] / precision.u_unit, np.float32),
        )
        for band in bands:
            factors[band, :n] = self.columns[order[band]] * scales[band, None]
        if width > _pad_size(n):
            starts, indices, values = get_csr_arrays(gradient.residuals[nodes])
            offsets, indices = self._to_device(starts, np.int64), self._to_device(indices, np.int64)
            values = self._to_device(values / precision.v_unit, np.float32)
            for band in bands:  # A bag of weighted rows is a sparse product, with no copy of the rows.
                span = slice(starts[band.start], starts[band.stop])
                factors[band, _pad_size(n) : _pad_size(n) + n] = torch.nn.functional.embedding_bag(
                    indices[span], self.columns, offsets[band] - span.start, mode="sum", per_sample_weights=values[span]
                )
        return factors

    def _group_known_by_tile(
        self, request: Request, tile_ranges: list[tuple[slice, slice]], side: int
    ) -> dict[Any, Any]:
        """Return the known pairs' flat indices in their tiles, keyed by tile corner. They are sent in one transfer."""
        p, right = len(request.selected), max(columns.stop for _, columns in tile_ranges)
        a, b = np.argsort(request.nodes)[np.array(split_keys(request.known, p))]
        a, b = (np.minimum(a, b), np.maximum(a, b)) if request.unordered else (a, b)
        inside = (a < max(rows.stop for rows, _ in tile_ranges)) & (b < right)
        (top, a), (left, b) = np.divmod(a[inside], side), np.divmod(b[inside], side)
        indices = a * np.minimum(side, _pad_size(right) - left * side) + b
        corners, counts = np.unique(tiles := top * p + left, return_counts=True)
        sent, stops = self._to_device(indices[np.argsort(tiles)], np.int64), np.cumsum(counts)
        return {
            (corner // p * side, corner % p * side): sent[stop - count : stop]
            for corner, count, stop in zip(corners, counts, stops, strict=True)
        }

    def _find_largest(self, tile: Any, axis: int, depth: int) -> tuple[Any, Any]:
        """The largest magnitudes of each row (axis 1) or column (axis 0), and their indices. It reads the tile once.

        They lie in the strips with the largest peaks. A strip's entries are evenly spaced, not adjacent, so that
        neighbouring threads of the reduction read neighbouring addresses.
        """
        strips = tile.unflatten(axis, (_STRIP, -1))
        peaks = self.torch.linalg.vector_norm(strips, np.inf, dim=axis).movedim(axis, 1).contiguous()
        n_strips = peaks.shape[1]
        chosen = peaks.topk(k := min(depth, n_strips), sorted=False).indices
        entries = strips.movedim((axis, axis + 1), (1, 2)).gather(2, chosen[:, None].expand(-1, _STRIP, -1))
        magnitudes, selected_indices = entries.flatten(1).abs_().topk(min(depth, k * _STRIP), sorted=False)
        return magnitudes, selected_indices // k * n_strips + chosen.gather(1, selected_indices % k)

    def _merge_partners(
        self, best: _DevicePartners, first: int, magnitudes: Any, indices: Any, first_partner: int
    ) -> None:
        band, cat = slice(first, first + len(magnitudes)), self.torch.cat
        magnitudes, selected_indices = cat([best.magnitudes[band], magnitudes], 1).topk(
            best.magnitudes.shape[1], sorted=False
        )
        best.partners[band] = cat([best.partners[band], (indices + first_partner).int()], 1).gather(1, selected_indices)
        best.magnitudes[band] = magnitudes


def _pad_size(size: int) -> int:
    return -(-int(size) // _STRIP) * _STRIP


def _mask_excluded(tile: Any, rows: slice, columns: slice, known: Any, unordered: bool) -> None:
    """Set the entries that are not to be listed to 0."""
    tile[rows.stop - rows.start :].zero_()
    tile[:, columns.stop - columns.start :].zero_()
    if known is not None:
        tile.view(-1).index_fill_(0, known, 0)
    if rows.start == columns.start and unordered:
        tile.triu_(1)
    elif rows.start == columns.start:
        tile.diagonal().zero_()
