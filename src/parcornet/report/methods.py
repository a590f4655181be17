"""The methods text for a paper. It covers every recorded step and every changed setting."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from parcornet import __version__
from parcornet.analysis import hub_scores
from parcornet.analysis.associations import RANDOM_SET_COUNT
from parcornet.analysis.hubs import TOP_FRACTION
from parcornet.analysis.modules import ENSEMBLE_SIZE
from parcornet.analysis.rank_intervals import COVERAGE
from parcornet.core.record import DEFAULT_FDR, Run, Step
from parcornet.errors import format_count
from parcornet.report import summary
from parcornet.report.steps import anonymize_steps

if TYPE_CHECKING:
    from parcornet.results.network import Network

_REFERENCES = {
    "fdr": "Benjamini and Hochberg (1995), Journal of the Royal Statistical Society B 57, 289-300",
    "power law": "Clauset, Shalizi and Newman (2009), SIAM Review 51, 661-703",
    "leiden": "Traag, Waltman and van Eck (2019), Scientific Reports 9, 5233",
    "nct": "van Borkulo et al. (2022), Psychological Methods, doi:10.1037/met0000476",
    "normal scores": "Liu, Lafferty and Wasserman (2009), Journal of Machine Learning Research 10, 2295-2328",
    "stars": "Liu, Roeder and Wasserman (2010), Advances in Neural Information Processing Systems 23, 1432-1440",
    "ebic": "Foygel and Drton (2010), Advances in Neural Information Processing Systems 23, 604-612",
    "bootnet": "Epskamp, Borsboom and Fried (2016), arXiv:1604.08462",
    "adaptive": "Zou (2006), Journal of the American Statistical Association 101, 1418-1429",
    "mcp": "Zhang (2010), Annals of Statistics 38, 894-942",
    "scad": "Fan and Li (2001), Journal of the American Statistical Association 96, 1348-1360",
    **{method: reference for method, (_, reference) in summary.METHODS.items()},
}
_EXECUTION_SETTINGS = ("n_jobs", "device", "sample_scores")  # Settings that cannot change the network.


class References(list[str]):
    """The cited references, in order of first citation."""

    def cite(self, topic: object) -> str:
        """Return a marker such as " [2]", or "" if ``topic`` has no reference."""
        if (reference := _REFERENCES.get(str(topic))) is None:
            return ""
        if reference not in self:
            self.append(reference)
        return f" [{self.index(reference) + 1}]"


def build_methods_text(network: Network) -> tuple[list[str], References]:
    """Return the paragraphs, and the references that they cite by number."""
    references = References()
    parts = (
        describe_preprocessing(network.run, references),
        describe_fit(network, references),
        _describe_edges(network, references),
        _describe_findings(network, references),
    )
    return list(filter(None, map(" ".join, parts))), references


def _uses_normal_scores(step: Step) -> bool:
    """Older results have no ``method``, and mark the automatic transform only with ``automatic``."""
    details = step["details"]
    return step["name"] == "transform" and bool(
        details.get("method") == "normal-scores" or details.get("transformation") == "rank" or details.get("automatic")
    )


def describe_preprocessing(run: Run, references: References) -> Iterator[str]:
    record, steps = run.get("data", {}), anonymize_steps(run)
    yield f"The data were analysed with parcornet {run.get('package_version', __version__)}."
    if steps:
        yield "It took these steps, in order." if len(steps) > 1 else "It took this step."
    for number, step in enumerate(steps, 1):
        sentence = step["text"]
        if _uses_normal_scores(step):
            sentence = f"{sentence.removesuffix('.')}{references.cite('normal scores')}."
        yield f"({number}) {sentence}" if len(steps) > 1 else sentence
    if record:
        samples, variables = (
            format_count(record["n_samples"], "sample"),
            format_count(record["n_variables"], "variable"),
        )
        size = f"n = {samples} and p = {variables}"
        subject = "covariance matrix was of" if record.get("covariance") else f"{'prepared ' * bool(steps)}table had"
        yield f"The {subject} {size}, with {record['degrees_of_freedom']:,} degrees of freedom."


def describe_fit(network: Network, references: References) -> Iterator[str]:
    run, settings = network.run, network.run.get("settings", {})
    if summary.is_penalty_used(network):
        citations = references.cite(run.get("method")) + references.cite(settings.get("penalty"))
        role = "Each variable's neighbours" if summary.get_selection_fdr(network) else "Partial correlations"
        estimator = summary.describe_estimator(network)
        yield f"{role} were estimated from the standardised variables by {estimator}{citations}."
        yield f"The penalty was {summary.describe_penalty(network)}{references.cite(settings.get('criterion'))}."
    else:
        kind = "polychoric" if summary.is_polychoric(network) else "sample"
        yield f"Partial correlations were estimated from the inverse of the {kind} correlation matrix."
    if prior_text := _describe_prior(settings.get("prior") or {}):
        yield f"Prior knowledge was used: {prior_text}."
    changed = [name for name in run.get("changed_settings", ()) if name not in (*_EXECUTION_SETTINGS, "prior")]
    if changed:
        assignments = ", ".join(f"{name} = {_format_setting(settings[name])}" for name in changed)
        yield f"These settings were not left at their defaults: {assignments}."
    if not run.get("convergence", {}).get("converged", True):
        yield "The fit stopped before it had converged."


def _format_setting(value: Any) -> str:
    is_per_variable = isinstance(value, dict) or (isinstance(value, list) and len(value) > 20)
    return f"{len(value):,} given values" if is_per_variable else str(value)


def _describe_prior(prior: dict[str, Any]) -> str:
    """Regulators are omitted, since a step describes them."""
    nouns = {"required": "required edge", "forbidden": "forbidden edge", "multipliers": "reweighted pair"}
    parts = [format_count(len(prior[name]), noun) for name, noun in nouns.items() if prior.get(name)]
    if prior.get("hubs"):
        parts.append(f"{format_count(len(prior['hubs']), 'known hub')} with penalties times {prior['hub_factor']:g}")
    return ", ".join(parts)


def _describe_edges(network: Network, references: References) -> Iterator[str]:
    edges, settings, fdr = network.edges, network.run.get("settings", {}), summary.get_selection_fdr(network)
    if "q_value" in edges:
        yield f"Each pair was tested by a t-test of its correlation {summary.describe_conditioning(network)}."
        if summary.is_polychoric(network):
            yield "The standard errors allow for the sampling error of the polychoric estimates."
        is_benjamini_hochberg = (
            network.run.get("package_version") == "0.1.0" or network.run.get("edge_tests", {}).get("exact_weight") == 1
        )
        basis = "" if is_benjamini_hochberg else "local false discovery rates, bounded by "
        yield (
            f"The q-values come from {basis}the Benjamini-Hochberg procedure{references.cite('fdr')}, "
            "and allow for every pair that could have been an edge."
        )
    if not is_selected_by_tests(network):
        yield "The edges are those of the penalised fit."
    elif fdr:
        yield f"The edges are the pairs with q ≤ {fdr:g}, and their estimates are not shrunk."
    else:  # The default of older results.
        yield (
            "The edges are the pairs with q ≤ 0.05 and the penalised fit's other edges with a local false discovery "
            "rate under 0.75, all refitted without the penalty."
        )
    size = f"The network has {format_count(len(edges), 'edge')}"
    if "q_value" in edges and len(edges) and fdr != DEFAULT_FDR:
        size += f", {(edges['q_value'] <= DEFAULT_FDR).sum():,} of them with q ≤ {DEFAULT_FDR:g}"
    yield f"{size}."
    if "lower" in edges and len(edges):
        yield "Each unshrunk estimate has a 95% interval, which does not allow for the selection of edges."
    if n_subsamples := settings.get("n_subsamples"):
        yield (
            f"The fit was repeated on {format_count(n_subsamples, 'random subsample')} "
            "of half the samples, for each edge's frequency of selection"
            + " and the 5th and 95th percentiles of each variable's rank by degree" * ("hub_rank" not in network.nodes)
            + "."
        )
    if "strength_low" in network.nodes:
        yield (
            "The standard deviations of strength and expected influence over those halves were taken as their standard "
            "errors, for 95% intervals and for t-tests of differences between nodes."
        )
    if clause := summary.describe_centrality_stability(network):
        yield (
            f"With up to {network.case_dropping['dropped_fraction'].max():.0%} of the cases dropped, the correlation "
            f"stability coefficient{references.cite('bootnet')} was {clause}."
        )
    yield from summary.get_fit_notes(network.run)


def _describe_findings(network: Network, references: References) -> Iterator[str]:
    if len(network.edges):
        yield from _describe_structure(network, references)
    if len(network.module_traits):
        yield (
            "Each module's first principal component, and each broad factor, was tested against the samples' "
            "annotations by F tests, and against any survival outcome by Cox regression, at a false discovery rate of "
            f"{DEFAULT_FDR:g}. A module's association was reported only if it also exceeded those of "
            f"{RANDOM_SET_COUNT} random sets of variables of about its size, at a Monte Carlo p-value of 0.05."
        )
    elif len(network.associations):
        yield (
            "Each module's first principal component, and each broad factor, was tested against the samples' "
            f"annotations by F tests, at a false discovery rate of {DEFAULT_FDR:g}."
        )
    if "gene_sets" in network.run:
        yield describe_enrichment(network)


def describe_enrichment(network: Network) -> str:
    record = network.run["gene_sets"]
    source = f" from {record['source']}" if record["source"] else ""
    return (
        "Modules, the leading variables of broad factors and the neighbourhoods of hubs were tested for "
        f"{format_count(record['n_sets'], 'gene set')}{source} by Fisher's exact "
        "test, against the fitted genes. The sets name "
        f"{record['n_matched']:,} of those, by {record['matched_by']!r}. "
        f"The tests found {format_count(len(network.enrichment), 'enrichment')} with q ≤ {DEFAULT_FDR:g}."
    )


def _describe_structure(network: Network, references: References) -> Iterator[str]:
    if "hub_rank" in network.nodes:
        yield from _describe_hub_scores(network, references)
    elif "mean_rank" in network.nodes:
        sparser = (
            "with up to 30% of the weakest edges removed"
            if _is_ranked_by_edge_fraction(network)
            else "at larger penalties"
        )
        yield f"Hubs were ranked by their mean rank by degree in the network and in four sparser ones, {sparser}."
    leiden = f"Modules were found by the Leiden method{references.cite('leiden')}"
    if "module_stability" in network.nodes:
        leiden = f"Modules were the consensus of {ENSEMBLE_SIZE} runs of the Leiden method{references.cite('leiden')}"
    if "submodule" in network.nodes:
        yield f"{leiden}, on the edges and each variable's closest correlates, and were split again into submodules."
    else:
        yield f"{leiden}, on the strengths of the edges."
    if network.power_law():
        yield f"A power law was fitted to the degrees by maximum likelihood{references.cite('power law')}."


def _describe_hub_scores(network: Network, references: References) -> Iterator[str]:
    yield (
        f"Hubs were ranked by their strength in one round of SPACE{references.cite('space')} with an elastic-net "
        f"penalty, among the {hub_scores.PAIRS_PER_VARIABLE} p most correlated pairs of the p variables. The l1 "
        "penalty alpha was twice the smallest of those correlations, times p / n if the sample size n exceeded p, and "
        f"no less than its chance level. The ridge penalty was {hub_scores.RIDGE_PER_ALPHA:g} alpha. Each "
        "variable's strongest edge was omitted, as were edges within clusters of up to "
        f"{hub_scores.MAX_DUPLICATE_COUNT} variables linked by |r| ≥ {hub_scores.MIN_DUPLICATE_CORRELATION:g}."
    )
    if "hub_rank_with_factors" in network.nodes:
        yield "They were ranked both with and without the shrinkage of the latent factors."
    yield (
        f"The {COVERAGE:.0%} prediction intervals of the ranks are empirical Bayes intervals, from resampled standard "
        f"errors and a nonparametric maximum-likelihood prior. A hub was said to stand out if its interval lay within "
        f"the top {TOP_FRACTION:.0%} and its degree exceeded the mean by at least 1, provided that some degree was "
        "significant against an Erdős-Rényi graph (Bonferroni-corrected p < 0.05)."
    )


def has_regulators(network: Network) -> bool:
    return bool((network.run.get("settings", {}).get("prior") or {}).get("regulators"))


def is_selected_by_tests(network: Network) -> bool:
    """Return whether the edge tests selected the edges. A subnetwork records no ``evidence``, so it is inferred."""
    if evidence := network.run.get("evidence"):
        return evidence["chosen_by"] == "tests"
    return bool(summary.get_selection_fdr(network)) or _is_ranked_by_edge_fraction(network)


def _is_ranked_by_edge_fraction(network: Network) -> bool:
    """``hub_path`` is indexed by increasing penalties, or by decreasing fractions of the edges."""
    return not network.hub_path.index.is_monotonic_increasing


def get_hub_axis_label(network: Network) -> str:
    return "Share of the edges kept, strongest first" if _is_ranked_by_edge_fraction(network) else "Penalty, alpha"
