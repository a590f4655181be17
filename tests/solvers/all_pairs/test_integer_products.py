import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numba.core.codegen import get_host_cpu_features
from scipy.sparse import eye_array

from parcornet.solvers.all_pairs.integer_products import BITS, MAX_SAMPLES, WIDTH, QuantizedVectors, multiply
from parcornet.solvers.all_pairs.tiles import create_tiles
from parcornet.solvers.gradient import Gradient
from parcornet.solvers.inner_products import InnerProducts

pytestmark = pytest.mark.skipif(not BITS, reason="needs AVX2")


def draw_edge_case_vectors(n, rng):
    """Random ones of any length, single spikes, flat ones that round the same way throughout, and zero."""
    vectors = rng.normal(size=(3 * WIDTH - 5, n)) * 10.0 ** rng.uniform(-6, 6, (3 * WIDTH - 5, 1))
    vectors[:2], vectors[2:4], vectors[4] = np.eye(n)[[0, -1]] * [[1], [-1]], [[1], [-1]], 0
    return vectors


@pytest.mark.parametrize("n", [4, 43, 250, 5001])
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("bits", BITS)
def test_products_are_within_their_bound(n, symmetric, bits):
    rng = np.random.default_rng(n)
    left, right = draw_edge_case_vectors(n, rng), draw_edge_case_vectors(n, rng)
    size = len(left)
    nodes, tile = rng.permutation(size), np.full((3 * WIDTH, 3 * WIDTH), np.nan, np.float32)
    quantized = [QuantizedVectors.quantize(each, eye_array(size, format="csr"), nodes, bits) for each in (left, right)]
    multiply(*quantized, 0, 0, symmetric, False, tile)
    exact = left[nodes] @ right[nodes].T
    for each, vectors in zip(quantized, (left[nodes], right[nodes]), strict=True):
        assert np.allclose(each.lengths, np.linalg.norm(vectors, axis=1), atol=0)
        half_units = abs(vectors).max(axis=1) / 254 if bits == 8 else each.lengths / 65534
        assert (each.errors <= np.sqrt(n) * half_units + 1e-6 * each.lengths).all()
    u, v = quantized
    bound = np.outer(u.errors, v.lengths) + np.outer(u.lengths + u.errors, v.errors)
    assert (abs(tile[:size, :size] - exact - symmetric * exact.T) <= bound + symmetric * bound.T).all()

    corner = np.empty((WIDTH, WIDTH), np.float32)
    multiply(*quantized, WIDTH, 2 * WIDTH, symmetric, False, corner)
    assert np.array_equal(corner, tile[WIDTH : 2 * WIDTH, 2 * WIDTH :])


@pytest.mark.parametrize("n", [MAX_SAMPLES[8], MAX_SAMPLES[8] + 1, 140_000])
def test_sums_do_not_overflow_at_large_n(n):
    """Constant vectors quantise to the largest integer in every coordinate, which maximises the sums."""
    columns = np.outer([1, 1, -1], np.full(n, n**-0.5))
    gradient, span = Gradient.from_empty_network(3, shared=False), slice(0, 3)
    tiles = create_tiles(InnerProducts(n, columns, None), gradient, np.arange(3), False, np.inf, n_pairs=10**9)
    actual = tiles.compute(span, span, np.empty(WIDTH**2, np.float32))[span, span]
    assert abs(actual - columns @ columns.T).max() <= 2 * tiles.error.max() < 0.02


@pytest.mark.parametrize("n", [MAX_SAMPLES[8], MAX_SAMPLES[8] + 1])
def test_int8_is_selected_only_if_its_offsets_fit_int32(n, monkeypatch):
    """The products are mocked, so that this also runs on processors without 8-bit instructions."""
    columns, gradient, widths = np.ones((1, n)), Gradient.from_empty_network(1, shared=False), []
    monkeypatch.setattr("parcornet.solvers.all_pairs.integer_products.BITS", (8, 16))
    monkeypatch.setattr(
        "parcornet.solvers.all_pairs.tiles._create_integer_tiles",
        lambda *args: widths.append(args[-1]) or SimpleNamespace(error=np.zeros(1)),
    )
    create_tiles(InnerProducts(n, columns, None), gradient, np.arange(1), False, np.inf, n_pairs=10**9)
    offsets = QuantizedVectors.quantize(columns, eye_array(1, format="csr"), np.arange(1), 8).offsets
    assert widths == [8 if int(offsets[0]) == -128 * 127 * n else 16]


@pytest.mark.slow
def test_bounds_hold_without_avx512(tmp_path):
    with_bytes = get_host_cpu_features().count("+avxvnni,")
    features = "+avx2" + ",+avxvnni" * with_bytes
    settings = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "within_their_bound"]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    assert f"{8 + 8 * with_bytes} passed" in result.stdout
