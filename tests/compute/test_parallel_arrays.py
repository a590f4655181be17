import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from parcornet import Space, simulate
from parcornet.compute import parallel_arrays, threads
from parcornet.core.pairs import Pairs, find_strongest_neighbours, select_strongest_per_node


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(parallel_arrays, "_CHUNK_SIZE", 16)


@pytest.mark.parametrize("size", [0, 1, 40, 700, 9000])
@pytest.mark.parametrize("n_distinct", [1, 3, 10**6])
def test_sorts_match_numpy(small_chunks, size, n_distinct):
    first, second = np.random.default_rng(size).integers(n_distinct, size=(2, size)).astype(float)
    first[::50], first[1::90] = np.inf, np.nan
    orders = []
    for n_jobs in (1, 3):
        with threads.limit_threads(n_jobs):
            np.testing.assert_array_equal(parallel_arrays.lexsort((second, first)), np.lexsort((second, first)))
            orders.append(parallel_arrays.argsort(first))
    np.testing.assert_array_equal(*orders)
    np.testing.assert_array_equal(first[orders[0]], np.sort(first))
    np.testing.assert_array_equal(np.sort(orders[0]), np.arange(size))


def test_map_chunks_concatenates_tuples_of_any_length(small_chunks):
    def filter_larger(a, b):
        assert threads.get_thread_count() == 1
        return a[a > b], b * 2

    a, b = np.random.default_rng(0).normal(size=(2, 1000))
    with threads.limit_threads(3):
        kept, doubled = parallel_arrays.map_chunks(filter_larger, a, b)
        assert threads.get_thread_count() == 3
    np.testing.assert_array_equal(kept, a[a > b])
    np.testing.assert_array_equal(doubled, 2 * b)


@pytest.mark.parametrize("max_count", [1, 4, 500])
def test_strongest_pairs_match_dense_reference(small_chunks, max_count):
    rng, p = np.random.default_rng(max_count), 60
    upper = np.triu(rng.normal(size=(p, p)) * (rng.uniform(size=(p, p)) < 0.2), 1)
    edges, eligible = Pairs(np.flatnonzero(upper), upper[upper != 0]), rng.uniform(size=p) < 0.7
    magnitudes = abs(upper + upper.T) * eligible
    expected = (magnitudes > 0) & ((-magnitudes).argsort().argsort() < max_count)
    np.testing.assert_array_equal(find_strongest_neighbours(edges, p, max_count, eligible).toarray(), expected)
    kept = select_strongest_per_node(edges, p, max_count, eligible).keys
    np.testing.assert_array_equal(kept, np.flatnonzero(np.triu(expected | expected.T)))


@pytest.mark.slow
def test_chunk_size_does_not_change_network(route, monkeypatch):
    X = simulate("hub", 400, 150, seed=3).data
    unchunked = Space().fit(X).network_
    monkeypatch.setattr(parallel_arrays, "_CHUNK_SIZE", 64)
    chunked, serial = (Space(n_jobs=n_jobs).fit(X).network_ for n_jobs in (3, 1))
    pd.testing.assert_frame_equal(chunked.edges, unchunked.edges)
    pd.testing.assert_frame_equal(chunked.nodes, serial.nodes, check_exact=True)
    pd.testing.assert_frame_equal(chunked.nodes.drop(columns="submodule"), unchunked.nodes.drop(columns="submodule"))
    # The submodule search is randomised, and differs when it runs on a subset of the modules.
    assert (chunked.nodes.groupby("submodule")["module"].nunique() == 1).all()
    assert adjusted_rand_score(chunked.nodes["submodule"], unchunked.nodes["submodule"]) > 0.9
