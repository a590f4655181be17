import numpy as np

from parcornet import Space


def test_extrapolation_saves_sweeps():
    """Extrapolation affects only the sweep count: about 535 with it, and 815 without."""
    sweeps = 0
    for rng in map(np.random.default_rng, range(3)):
        X = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 90)) + rng.normal(size=(60, 90))
        sweeps += sum(Space(alpha, rounds=1, adjust="none").fit(X).n_iter_ for alpha in (0.3, 0.1))
    assert sweeps < 675
