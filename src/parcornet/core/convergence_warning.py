"""Import this module only to raise its warning, because scikit-learn is slow to import."""

from sklearn import exceptions

from parcornet.errors import ResultWarning


class ConvergenceWarning(exceptions.ConvergenceWarning, ResultWarning):
    """A solver stopped before it reached its tolerance."""
