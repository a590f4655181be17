"""The parts of their docstrings that the four estimators share."""

SHARED_PARAMETERS = """alpha : float, optional
        Return the penalised fit at this penalty, with shrunk estimates. Larger values give fewer edges. Give at most
        one of ``alpha``, ``n_edges``, ``criterion`` and ``fdr``. With none of them, ``fdr`` is 0.05.
    n_edges : int, optional
        Return the penalised fit with this many edges.
    criterion : "bic", "ebic", "cv" or "stars", optional
        Return the penalised fit at the penalty that this rule chooses.
    gamma : float, default 0.5
        EBIC charges ``log n + 4 gamma log p`` for each edge, as in Foygel and Drton (2010) and qgraph.
    fdr : float, optional
        Return the pairs with a q-value of at most this, with unshrunk estimates. With at least 10 samples for each
        variable, each pair is tested given all other variables. With fewer, the estimator supplies its neighbours.
    penalty : "lasso", "adaptive", "mcp" or "scad", default "lasso"
        The penalty's shape. The last three shrink strong edges less.
    prior : Prior, optional
        Required and forbidden edges, multipliers for pairs, known hubs, and regulators.
    correlation : "pearson" or "polychoric", default "pearson"
        "polychoric" gives the network of the normal variables that underlie ordinal and binary items, which are the
        variables with up to 11 distinct values. Other variables get polyserial correlations with them.
    level : "within" or "between", optional
        With ``subjects``: the network of the deviations from each subject's mean, or that of the means. By default
        the data decide, and the fit stops if the two contradict each other.
    adjust : "auto" or "none", default "auto"
        "auto" first adjusts for depth, skew, batches and dependent samples, as far as the table shows them. "none"
        takes the values as given, as R's packages do.
    skip : names, optional
        Steps of ``adjust="auto"`` to switch off, as ``run["steps"]`` names them.
    transformation : "log", "rank", "log-cpm" or "clr", optional
        Applied in place of the automatic transform.
    missing : "impute" or "error", default "impute"
        What to do about missing values.
    missing_codes : numbers, optional
        Values that stand for a missing one, such as 999.
    sample_scores : bool, default False
        Keep each sample's score on each module and factor, as ``network_.scores``. Without them the result holds no
        sample's values.
    module_resolution : float, default 1.0
        Larger values give more and smaller modules.
    min_module_size : int, default 3
        The members of a smaller module join their neighbours' modules, or none.
    n_subsamples : int, default 0
        Refit on this many random halves of the samples, for edge frequencies and intervals for centralities.
        Up to 300 variables, as many refits again give the centralities' stability under case dropping.
    random_state : int or None, default 0
        Seeds the subsamples, the folds and the search for modules. Nothing else is random.
    tol : float, default {tol}
        The largest violation of the optimality conditions that counts as converged.
    max_iter : int, default 50_000
        The maximum number of sweeps of coordinate descent for one convex problem.
    n_jobs : int, optional
        How many cores to use; by default all. The result is the same for any number.
    device : "cpu" or "cuda", default "cpu"
        Where the pass over all pairs runs.
    client : dask.distributed.Client, optional
        Spread the pass over all pairs, and any subsamples, over this cluster. Copies of the estimator share it, and a
        pickle goes without it."""

SHARED_ATTRIBUTES = """network_ : Network
        The named result.
    partial_correlation_ : scipy.sparse.csr_array
        The edges of ``network_``: symmetric, with an empty diagonal, in the order of the data's columns.
    alpha_ : float
        The penalty that was used. If ``fdr`` selected the edges, it is that of the fit that supplies the neighbours.
    mean_, scale_ : array
        Each variable's mean and standard deviation in the data's units, which are those after any ``transformation``.
        A constant has a scale of 1. A covariance matrix gives no means.
    path_ : Path
        The networks at every penalty that was tried on the way.
    violation_ : float
        The optimality measure that ``tol`` bounds.
    converged_ : bool
        Whether ``violation_`` is within ``tol``.
    n_iter_ : int
        Sweeps of coordinate descent at ``alpha_``."""
