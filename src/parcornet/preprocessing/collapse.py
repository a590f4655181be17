"""One variable for each gene. Probes of one gene are so correlated that their edges dominate the network."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from parcornet.core.dataset import Dataset
from parcornet.core.names import to_name_list
from parcornet.core.variable_annotations import as_names, merge_annotations, require_column
from parcornet.errors import InputError, format_count
from parcornet.io.converters import to_input_type, with_annotations
from parcornet.preprocessing import screens
from parcornet.preprocessing.size_factors import with_size_factors
from parcornet.preprocessing.thresholds import Thresholds


def collapse(X: Any, by: str | pd.Series, *, keep: Any = ()) -> Any:
    """Keep the most variable probe of each gene, under the gene's name.

    Parameters
    ----------
    X : pandas.DataFrame, Dataset or AnnData of shape (n_samples, n_variables)
    by : name or pandas.Series
        Each variable's gene: an annotation that came with ``X``, or a Series indexed by the variables' names. A
        variable without one keeps its own name.
    keep : names, default ()
        Columns, or annotations of the samples, to return unchanged beside the variables.

    Returns
    -------
    pandas.DataFrame, or Dataset if ``X`` is one
        The probes' names become the variables' annotation ``collapsed_from``.

    Examples
    --------
    >>> import pandas as pd
    >>> from parcornet import collapse
    >>> X = pd.DataFrame({"1_at": [1.0, 2, 1, 2], "2_at": [0.5, 9, 2, 7], "3_at": [4.0, 1, 2, 2]})
    >>> collapse(X, pd.Series({"1_at": "TP53", "2_at": "TP53"})).iloc[0].to_dict()
    {'TP53': 0.5, '3_at': 4.0}
    """
    data = with_annotations(X, keep := to_name_list(keep), "keep")
    if not isinstance(by, str):
        genes = pd.Series(by).rename_axis(None).to_frame("gene")
        data, by = replace(data, variables=merge_annotations(data.variables, genes)), "gene"
    return to_input_type(collapse_variables(data, by), X, keep)


def collapse_variables(data: Dataset, column: str) -> Dataset:
    require_column(data.variables, column, "Collapsing")
    probes, p = data.names, len(data.kept)
    genes = as_names(data.variables[column].iloc[data.kept]).fillna(probes.to_series()).to_numpy(str)
    data = with_size_factors(data, Thresholds())
    variability = (
        screens.compute_variability(data, Thresholds())[0] if data.variability is None else data.variability[probes]
    )
    order = np.lexsort((probes.to_numpy(str), -np.asarray(variability)))
    is_selected = np.isin(np.arange(p), order[np.unique(genes[order], return_index=True)[1]])
    if is_selected.sum() < 2:
        raise InputError(f"Collapsing by {column!r} leaves one variable, {str(genes[0])!r}.")
    data, names = data.select_variables(is_selected), pd.Index(genes[is_selected].tolist())
    data = replace(
        data,
        variables=data.variables.assign(collapsed_from=probes[is_selected]).set_axis(names),
        variability=None if data.variability is None else data.variability[probes[is_selected]].set_axis(names),
    )
    text = f"Collapsed {format_count(p, 'variable')} to {len(names):,}: for each {column}, the one that varies most."
    return data.append_step("collapse", text, by=column, n_kept=len(names), n_before=p)
