"""Accessors for the tests of preprocessing."""

from parcornet import Space


def get_steps(result):
    """Return the steps of a Network or a Dataset by name. Of several with one name, the first."""
    steps = result.run["steps"] if hasattr(result, "run") else result.steps
    return {step["name"]: step for step in reversed(steps)}


def fit_edges(X, settings=None, **fit_arguments):
    """Return the partial correlation of each edge, by the set of its two names."""
    edges = Space(**settings or {}).fit(X, **fit_arguments).network_.edges
    return dict(zip(map(frozenset, edges[["source", "target"]].to_numpy()), edges["partial_correlation"], strict=True))


def compute_jaccard(expected, actual):
    """Return the overlap of two results of ``fit_edges``. An edge counts only if it has the same sign."""
    return sum(value * actual.get(pair, 0) > 0 for pair, value in expected.items()) / len(expected | actual)
