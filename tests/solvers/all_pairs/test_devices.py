"""The pass over all pairs on PyTorch."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from dense_reference import to_unit_columns
from scipy.sparse import csr_array
from unadjusted_estimators import Concord, Neighborhood, Space

from parcornet import InputError, Prior, TooLargeError, compare, simulate
from parcornet.compute import threads
from parcornet.core.pairs import Pairs, split_keys
from parcornet.core.penalty import Penalty
from parcornet.solvers import variables
from parcornet.solvers.all_pairs import integer_products
from parcornet.solvers.all_pairs.gpu import Gpu, _Precision
from parcornet.solvers.all_pairs.scan import Request, scan
from parcornet.solvers.gradient import Gradient
from parcornet.solvers.inner_products import InnerProducts
from parcornet.solvers.moments import build_variables
from parcornet.solvers.problem import Problem


@pytest.fixture(params=["cpu", "cuda"])
def gpu(request, monkeypatch):
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    monkeypatch.setattr(variables, "MAX_DENSE", 0)
    monkeypatch.setattr("parcornet.solvers.all_pairs.gpu._LARGEST_SIDE", 128)
    monkeypatch.setattr("parcornet.solvers.all_pairs.gpu._STRIP", 4)
    monkeypatch.setattr(Gpu, "cuda", lambda: Gpu(request.param, lambda: 2**30))
    return Gpu.cuda()


@pytest.mark.parametrize("kind", [Space, Neighborhood, Concord])
def test_float16_gives_the_same_edges(gpu, kind, hub, correlated):
    for X in (hub.data, correlated):
        expected, actual = (kind(0.45, device=device).fit(X).partial_correlation_ for device in ("cpu", "cuda"))
        assert ((expected != 0) != (actual != 0)).nnz == 0
        assert abs(expected - actual).max() < 1e-5


@pytest.mark.parametrize("seed", range(4))
def test_rounding_does_not_change_penalty_ranks_or_q_values(gpu, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(41, 30)) @ (rng.uniform(size=(30, 500)) < 0.05) + rng.normal(size=(41, 500))
    others = [Space(device=device).fit(X).network_ for device in ("cpu", "cuda")]
    tables = [(network.edges, network.nodes, network.path["alpha"]) for network in others]
    monkeypatch.setattr(integer_products, "BITS", ())
    in_float32 = Space().fit(X).network_
    for edges, nodes, alphas in tables:
        pd.testing.assert_frame_equal(edges, in_float32.edges, atol=1e-5)
        pd.testing.assert_frame_equal(nodes, in_float32.nodes, atol=1e-5)
        assert list(alphas) == list(in_float32.path["alpha"])


def check_scan(X, device, tolerance):
    """Listed magnitudes are within the stated error, and no other pair is above the stated upper bounds."""
    rng, p = np.random.default_rng(0), X.shape[1]
    with threads.limit_threads(2):
        data = build_variables(X.to_numpy()).variables
        problem = Problem(data, Penalty.create_uniform(p), rng.uniform(1, 5, p), rng.uniform(0.5, 2, p))
        known = np.flatnonzero(np.triu(rng.uniform(size=(p, p)) < 0.03, 1))
        gradient = problem.compute_gradient(Pairs(known, rng.normal(0, 0.2, len(known))))
        actual = scan(data, Request(gradient, True, np.ones(p, bool), np.full(p, 0.1), 5, known, tolerance), device)
    half = gradient.residuals @ (to_unit_columns(X).T @ to_unit_columns(X)) * gradient.scales
    exact, error = np.triu(abs(half + half.T), 1), actual.error[:, None] + actual.error
    listed = split_keys(actual.top_pairs.keys, p)
    assert (abs(exact[listed] - actual.top_pairs.values) <= error[listed]).all()
    exact[listed] = exact[split_keys(known, p)] = 0
    assert (exact <= np.minimum.outer(actual.upper_bounds, actual.upper_bounds) + error).all()
    assert len(actual.top_pairs.keys) <= 5 * p
    assert actual.error.mean() <= tolerance


@pytest.mark.parametrize("tolerance", [1.0, 2e-4])
def test_bounds_hold(correlated, route, tolerance):
    check_scan(correlated, None, tolerance)


@pytest.mark.parametrize("tolerance", [1.0, 1e-3, 5e-5])
def test_bounds_hold_on_the_device(correlated, gpu, tolerance):
    check_scan(correlated, gpu, tolerance)


def test_an_absent_gpu_is_an_error(correlated, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("torch").cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="no CUDA GPU"):
        Space(device="cuda").fit(correlated)


def draw_request(rng, p, kind, tolerance=1e-9):
    """With hubs, known pairs and some nodes that are not selected."""
    plain, shared = Gradient.from_empty_network(p, False), kind == "shared"
    links = csr_array(rng.normal(0, 0.2, (p, p)) * (rng.uniform(size=(p, p)) < 2 / p))
    gradient = plain if kind == "no edges" else Gradient(plain.residuals + links, rng.uniform(0.5, 3, p), shared)
    unordered, regulated = kind in ("shared", "no edges"), kind == "regulators"
    known = rng.uniform(size=(p, p)) < 0.01
    known = np.flatnonzero(np.triu(known, 1) if unordered else known & ~np.eye(p, dtype=bool))
    selected, min_magnitudes = (
        rng.uniform(size=p) < rng.choice([0.1, 0.6, 1]),
        rng.choice([0, 0.1]) * rng.uniform(size=p),
    )
    return Request(
        gradient,
        unordered,
        selected,
        min_magnitudes,
        int(rng.integers(1, 9)),
        known,
        tolerance,
        selected if regulated else None,
    )


@pytest.mark.parametrize("kind", ["shared", "ordered", "no edges", "regulators"])
@pytest.mark.parametrize("free", [2**30, 2**23])
def test_float64_scan_matches_cpu_scan(kind, free):
    pytest.importorskip("torch")
    device = Gpu("cpu", lambda: free)
    for seed in range(2):
        rng = np.random.default_rng(seed)
        p = int(rng.integers(600, 1100))
        data, request = (
            InnerProducts(30, to_unit_columns(rng.normal(size=(30, p))).T.copy(), None),
            draw_request(rng, p, kind),
        )
        actual, expected = scan(data, request, device), scan(data, request)
        np.testing.assert_array_equal(actual.top_pairs.keys, expected.top_pairs.keys)
        np.testing.assert_allclose(actual.top_pairs.values, expected.top_pairs.values, atol=1e-5)
        np.testing.assert_allclose(actual.upper_bounds, expected.upper_bounds, atol=1e-5)


def test_zero_gradient_is_listed_when_threshold_is_zero(gpu):
    request = Request(Gradient.from_empty_network(3, False), True, np.ones(3, bool), np.zeros(3), 4, np.array([1]))
    assert scan(InnerProducts(3, np.eye(3), None), request, gpu).top_pairs.keys.tolist() == [2, 5]


@pytest.mark.parametrize(("forced", "types"), [("0", ["16", "32", "64"]), ("1", ["16", "64", "64"])])
def test_fastest_dtype_within_tolerance_is_used(gpu, monkeypatch, request, forced, types):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", forced)
    rng, settings, mm, seen = np.random.default_rng(0), gpu.torch.backends.cuda.matmul, gpu.torch.mm, []
    request.addfinalizer(partial(setattr, settings, "fp32_precision", settings.fp32_precision))
    settings.fp32_precision = "tf32"
    monkeypatch.setattr(
        gpu.torch, "mm", lambda a, b, out: seen.append((str(a.dtype), settings.fp32_precision)) or mm(a, b, out=out)
    )
    for tolerance in (1e-1, 1e-3, 1e-6):
        scan(InnerProducts(50, np.eye(50), None), draw_request(rng, 50, "shared", tolerance), gpu)
    assert seen == [(f"torch.float{bits}", "ieee") for bits in types]
    assert settings.fp32_precision == "tf32"


@pytest.mark.parametrize("n", [64, 4000])
def test_tile_size_fits_memory_and_scan_never_synchronizes(n, monkeypatch):
    """PyTorch's meta device holds shapes alone, so anything that waits for a value fails on it."""
    torch, p, tiles = pytest.importorskip("torch"), 40_000, []
    data = InnerProducts(n, np.lib.stride_tricks.as_strided(np.ones(n), (p, n), (0, 8)), None)
    request = Request(
        Gradient.from_empty_network(p, True), True, np.ones(p, bool), np.full(p, 0.3), 16, np.arange(1, p)
    )
    monkeypatch.setattr(torch, "mm", lambda a, b, out: tiles.append(len(a)) or out)

    def get_tile_size(gib):
        tiles.clear()
        Gpu("meta", lambda: gib * 2**30)._scan(data, request, _Precision(torch.float16, 1, 1, np.zeros(p)))
        return max(tiles)

    assert (get_tile_size(80), get_tile_size(2)) == {64: (32768, 16384), 4000: (8192, 4096)}[n]
    with pytest.raises(TooLargeError, match=r"needs [\d.]+ GiB of the GPU's memory, and 0.01 GiB is free"):
        get_tile_size(0.01)


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [
        ({"n_subsamples": 3}, {30, 60, 57, 52, 47, 43, 38, 33, 28, 24, 19, 15}),  # Halves, all, and case dropping.
        ({"criterion": "cv"}, {48, 60}),
        ({"prior": Prior(regulators=["g1", "g7"])}, {60}),
    ],
)
def test_refits_and_regulators_use_the_device(gpu, settings, sizes, monkeypatch):
    X, samples = simulate("hub", 100, 60, seed=1).data, set()
    monkeypatch.setattr(Gpu, "cuda", lambda: gpu)
    fill = gpu.find_top_partners
    monkeypatch.setattr(
        gpu, "find_top_partners", lambda data, request: samples.add(data.n_samples) or fill(data, request)
    )
    on_device, on_host = (Space(device=device, **settings).fit(X).network_.edges for device in ("cuda", "cpu"))
    pd.testing.assert_frame_equal(on_device, on_host, atol=1e-5)
    assert samples == sizes


def test_a_comparison_is_the_same(gpu):
    X, arms = simulate("hub", 300, 200, seed=1).data, ["a", "b"] * 100
    on_device, on_host = (compare(X, arms, Space(device=device)).pairs for device in ("cuda", "cpu"))
    pd.testing.assert_frame_equal(on_device, on_host, atol=1e-5)
