"""Over-representation of gene sets in groups of nodes: modules, broad factors, hub neighbourhoods and changes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array
from scipy.special import betaln

from parcornet.analysis.gene_sets import MIN_SET_SIZE, GeneSetCollection, build_indicator_matrix
from parcornet.analysis.hubs import select_top_hubs
from parcornet.compute.arrays import Array
from parcornet.core.record import DEFAULT_FDR
from parcornet.core.result_schema import ENRICHMENT_DTYPES, MODULE_LEVELS, create_empty_table
from parcornet.inference.fdr import compute_q_values

_MAX_HUBS = 20
# A factor's group is this fraction of the variables, those with the largest loadings, within these limits.
_FACTOR_FRACTION, _FACTOR_SIZE_LIMITS = 0.05, (20, 200)


class NodeGroups(NamedTuple):
    """The groups of one kind, which form one family of tests."""

    kind: str
    names: list[str]
    members: csr_array
    """A row for each group, and a column for each node."""


def iter_network_groups(nodes: pd.DataFrame, factors: pd.DataFrame, adjacency: csr_array) -> Iterator[NodeGroups]:
    """Yield the modules, the submodules, each factor's top variables, and each top hub with its neighbours."""
    p, names = len(nodes), pd.Index(nodes["name"])
    for level in (level for level in MODULE_LEVELS if level in nodes):
        numbers = nodes[level].to_numpy()
        members = build_indicator_matrix(numbers, np.arange(p), (numbers.max() + 1, p))[1:]
        yield NodeGroups(level, [str(number + 1) for number in range(numbers.max())], members)

    loadings = factors.abs().reindex(names).reset_index(drop=True)
    size = np.clip(round(_FACTOR_FRACTION * len(loadings.dropna())), *_FACTOR_SIZE_LIMITS)
    is_member = (loadings.rank(ascending=False, method="min") <= size).to_numpy(bool).T
    yield NodeGroups("factor", loadings.columns.tolist(), csr_array(is_member.astype(np.int64)))

    hubs = select_top_hubs(nodes, _MAX_HUBS)["name"]
    neighbourhoods = (abs(adjacency) + eye_array(p)).tocsr()
    yield NodeGroups("hub", hubs.tolist(), neighbourhoods[names.get_indexer(hubs)])


def build_change_groups(names: pd.Index, rewired_names: pd.Series, changed_pairs: pd.DataFrame) -> NodeGroups:
    """Return the rewired nodes, and the endpoints of ``changed_pairs`` for each group and type of change."""
    member_names = {"rewired": rewired_names.to_numpy()}
    for (group, change), pairs in changed_pairs.groupby(["group", "change"]):
        member_names[f"{change} in {group}"] = pairs[["source", "target"]].to_numpy().ravel()
    members = csr_array(np.array([names.isin(members) for members in member_names.values()], np.int64))
    return NodeGroups("change", list(member_names), members)


def compute_enrichment(
    families: Iterable[NodeGroups], p: int, genes: pd.Series, gene_sets: GeneSetCollection
) -> pd.DataFrame:
    """Return the pairs of a group and a gene set that are significant at FDR 0.05 by Fisher's one-sided test.

    ``genes`` is the background: upper-case identifiers, by node index among the ``p`` nodes. The test counts genes,
    not nodes, since the probes of one gene fall in one module and would make every set with that gene significant.
    """
    genes = genes.dropna()
    codes, background = pd.factorize(genes, sort=True)
    node_to_gene = build_indicator_matrix(genes.index.to_numpy(), codes, (p, len(background)))
    indices = gene_sets.genes.get_indexer(background)
    set_members = gene_sets.members @ build_indicator_matrix(
        indices[indices >= 0], np.flatnonzero(indices >= 0), (len(gene_sets.genes), len(background))
    )
    set_sizes = set_members.sum(axis=1)

    families, tables = [family for family in families if family.names], []
    for kind, group_names, group_nodes in families:
        group_members = ((group_nodes @ node_to_gene) > 0).astype(np.int64)
        groups, sets, overlaps, q_values = _find_significant_overlaps(group_members, set_members, len(families))
        if not len(groups):
            continue
        shared, labels = group_members[groups].multiply(set_members[sets]).tocsr(), background.to_numpy(str)
        shared.sort_indices()
        folds = overlaps * len(background) / (group_members.sum(axis=1)[groups] * set_sizes[sets])
        columns = (
            kind, np.array(group_names)[groups], gene_sets.names[sets], overlaps, set_sizes[sets], folds, q_values,
            [", ".join(labels[row]) for row in np.split(shared.indices, shared.indptr[1:-1])],
        )  # fmt: skip
        tables.append(pd.DataFrame(dict(zip(ENRICHMENT_DTYPES, columns, strict=True))))
    return pd.concat(tables, ignore_index=True) if tables else create_empty_table(ENRICHMENT_DTYPES)


def _find_significant_overlaps(
    group_members: csr_array, set_members: csr_array, family_count: int
) -> tuple[Array, Array, Array, Array]:
    """Return the group index, set index, overlap and q-value of each, sorted by group and then by p-value."""
    group_sizes, set_sizes, gene_count = group_members.sum(axis=1), set_members.sum(axis=1), set_members.shape[1]
    product = (group_members @ set_members.T).tocoo()
    groups, sets, overlaps = product.row, product.col, product.data
    is_candidate = (overlaps > 1) & (np.minimum(group_sizes[groups], set_sizes[sets]) >= MIN_SET_SIZE)
    is_candidate &= overlaps * gene_count > group_sizes[groups] * set_sizes[sets]  # The overlap exceeds its mean.
    groups, sets, overlaps = groups[is_candidate], sets[is_candidate], overlaps[is_candidate]

    # The FDR is divided equally among the families, so that many submodules do not reduce the power for few factors.
    test_count = np.count_nonzero(group_sizes >= MIN_SET_SIZE) * np.count_nonzero(set_sizes >= MIN_SET_SIZE)
    p_values = _compute_hypergeometric_tails(overlaps, group_sizes[groups], set_sizes[sets], gene_count)
    q_values = compute_q_values(p_values, float(family_count * test_count))
    significant = np.flatnonzero(q_values <= DEFAULT_FDR)
    order = significant[np.lexsort((sets[significant], p_values[significant], groups[significant]))]
    return groups[order], sets[order], overlaps[order], q_values[order]


def _compute_hypergeometric_tails(overlaps: Array, group_sizes: Array, set_sizes: Array, gene_count: int) -> Array:
    """Return P(X >= overlap). ``overlaps`` must exceed their means, so that the terms of the sum decrease.

    With ``scipy.stats.hypergeom.sf`` instead, testing 2,000 sets on 5,000 genes takes five times as long overall.
    """

    def compute_log_binomial(n: Array | int, k: Array) -> Array:
        return -np.log1p(n) - betaln(n - k + 1, k + 1)

    k, complement_sizes = overlaps.astype(float), gene_count - set_sizes
    terms = np.exp(
        compute_log_binomial(set_sizes, k)
        + compute_log_binomial(complement_sizes, group_sizes - k)
        - compute_log_binomial(gene_count, group_sizes)
    )
    tails, active = terms.copy(), np.arange(len(k))
    while len(active):
        draws = group_sizes[active]
        terms *= (set_sizes[active] - k) * (draws - k) / (k + 1) / (complement_sizes[active] - draws + k + 1)
        tails[active] += terms
        is_unconverged = terms > 1e-12 * tails[active]
        terms, k, active = terms[is_unconverged], k[is_unconverged] + 1, active[is_unconverged]
    return tails
