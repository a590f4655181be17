"""The estimators with ``adjust="none"``. Solvers must be tested on ill-conditioned data, which adjustment would fix."""

from functools import partial

import parcornet

Space = partial(parcornet.Space, adjust="none")
Neighborhood = partial(parcornet.Neighborhood, adjust="none")
Concord = partial(parcornet.Concord, adjust="none")
GraphicalLasso = partial(parcornet.GraphicalLasso, adjust="none")
