"""scikit-learn's estimator protocol for a dataclass.

Inheriting from ``BaseEstimator`` would import scikit-learn, which adds about a third to the time of a small command.
"""

from copy import deepcopy
from dataclasses import dataclass, fields
from typing import Any, Self

from parcornet.errors import InputError


@dataclass(repr=False, eq=False)
class SklearnProtocol:
    """The fields are the parameters. A ``client`` is a live connection, which copies share and a pickle omits."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings by name.

        Parameters
        ----------
        deep : bool, default True
            Ignored, since no setting is an estimator.

        Returns
        -------
        dict
        """
        return {field.name: getattr(self, field.name) for field in sorted(fields(self), key=lambda field: field.name)}

    def set_params(self, **params: Any) -> Self:
        """Change settings by name. They are checked by ``fit``.

        Parameters
        ----------
        params : settings and their values

        Returns
        -------
        self
        """
        if unknown := sorted(params.keys() - self.get_params().keys()):
            raise InputError(f"Invalid parameter {unknown[0]!r} for {type(self).__name__}.")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        changed = {
            name: value for name, value in self.get_params().items() if repr(value) != repr(getattr(type(self), name))
        }
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in changed.items())})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        input_tags = InputTags(sparse=True, allow_nan=vars(self).get("missing") == "impute")
        return Tags(estimator_type=None, target_tags=TargetTags(required=False), input_tags=input_tags)

    def __sklearn_clone__(self) -> Self:
        params = self.get_params()
        return type(self)(**deepcopy(params | {"client": None}) | {"client": params["client"]})

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "client": None}

    def __copy__(self) -> Self:
        return self._from_state(vars(self))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self._from_state(deepcopy(self.__getstate__(), memo))

    def _from_state(self, state: dict[str, Any]) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(state, client=vars(self)["client"])
        return copy
