"""The text summary of a network, for the terminal and the page."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from parcornet.core.record import DEFAULT_FDR, Run, Step
from parcornet.errors import format_count
from parcornet.report import scene
from parcornet.report.hub_summary import list_hubs

if TYPE_CHECKING:
    from parcornet.results.network import Network

# The name and the reference of each estimator, by ``run["method"]``.
METHODS = {
    "space": ("SPACE", "Peng, Wang, Zhou and Zhu (2009), Journal of the American Statistical Association 104, 735-746"),
    "neighborhood": ("neighbourhood selection", "Meinshausen and Bühlmann (2006), Annals of Statistics 34, 1436-1462"),
    "glasso": ("the graphical lasso", "Friedman, Hastie and Tibshirani (2008), Biostatistics 9, 432-441"),
    "concord": ("CONCORD", "Khare, Oh and Rajaratnam (2015), Journal of the Royal Statistical Society B 77, 803-825"),
}
_MAX_LABEL_WIDTH = 40
_MAX_FACTORS, _MAX_FACTOR_VARIABLES, _MAX_FACTOR_ANNOTATIONS = 3, 5, 3


def describe_data(network: Network) -> str:
    """The reason in ``layout`` can quote a sample's name, so only ``variables_in`` is used."""
    if not (record := network.run.get("data", {})):
        return f"{format_count(len(network.nodes), 'variable')}."
    size = f"{format_count(record['n_samples'], 'sample')} by {format_count(record['n_variables'], 'variable')}"
    size = f"The covariance matrix of {size}" if record.get("covariance") else size
    size += f", from {record['source']}" if "source" in record else ""
    return f"{size} (variables in {record['variables_in']})." if "variables_in" in record else f"{size}."


def describe_estimator(network: Network) -> str:
    """Return the estimator's name, with its main settings in parentheses."""
    settings, method = network.run.get("settings", {}), network.run.get("method", "")
    name = METHODS[method][0] if method in METHODS else "a sparse estimator"
    weights = settings.get("weights")
    details: list[Any] = [
        weights is not None and f"{weights if isinstance(weights, str) else 'given'} weights",
        "rounds" in settings and format_count(settings["rounds"], "round"),
        "rule" in settings and f"'{settings['rule']}' rule",
        settings.get("ridge") and f"ridge {settings['ridge']:g}",
        settings.get("penalty", "lasso") != "lasso" and f"{settings['penalty']} penalty",
        settings.get("prior") and "prior knowledge",
    ]
    return f"{name} ({', '.join(filter(None, details))})" if any(details) else name


def describe_penalty(network: Network) -> str:
    """Return a clause with ``alpha`` and how it was selected. A network from a path records no reason."""
    run = network.run
    is_given = "alpha_reason" not in run or run.get("settings", {}).get("alpha") is not None
    return f"alpha = {run['alpha']:g}, {'as given' if is_given else run['alpha_reason']}"


def get_selection_fdr(network: Network) -> float | None:
    """Return the FDR that selected the edges, or None. Older results have it only in their settings."""
    return network.run.get("edge_tests", network.run.get("settings", {})).get("fdr")


def describe_significance(network: Network) -> str:
    """Return the number of significant edges, and the expected number of false edges in the network."""
    edges, fdr = network.edges, get_selection_fdr(network)
    if edges.empty:
        return "No edges."
    if "q_value" not in edges:
        return f"{format_count(len(edges), 'edge')}, not tested."
    significant_count = int((edges["q_value"] <= (fdr or DEFAULT_FDR)).sum())
    if fdr:
        required_count = len(edges) - significant_count
        text = f"{format_count(significant_count, 'edge')} at FDR {fdr:g}"
        text += f", and {required_count:,} more that the prior requires." if required_count else "."
    else:
        text = f"{format_count(len(edges), 'edge')}, {significant_count:,} of them significant at FDR {DEFAULT_FDR:g}."
    if "evidence" not in network.run:
        return text
    false_count = network.run["evidence"]["expected_false"]
    amount = f"about {false_count:,.0f} ({false_count / len(edges):.1%})" if false_count >= 1 else "fewer than 1"
    return f"{text} Expect {amount} to be false."


def describe_edge_counts(network: Network) -> str:
    """Return the numbers of positive and negative edges, and of connected and isolated nodes."""
    if (edges := network.edges).empty:
        return ""
    positive_count = int((edges["partial_correlation"] > 0).sum())
    connected_count = int((network.nodes["degree"] > 0).sum())
    negative_count, isolated_count = len(edges) - positive_count, len(network.nodes) - connected_count
    text = f"{positive_count:,} positive and {negative_count:,} negative edges join {connected_count:,} variables"
    return text + (f"; {isolated_count:,} more have none." if isolated_count else ".")


def describe_conditioning(network: Network) -> str:
    """Return the conditioning set of the edge tests, as a clause that starts with "given"."""
    exact_weight = network.run["edge_tests"]["exact_weight"] if "edge_tests" in network.run else 0
    if exact_weight in (0, 1):
        return "given all other variables" if exact_weight else "given its neighbours"
    return f"given all other variables (weight {exact_weight:.2f}) and given its neighbours"


def describe_selection(network: Network) -> str:
    """Return how the edges were selected, and whether ``partial_correlation`` is shrunk."""
    if get_selection_fdr(network):
        return f"Each pair was tested {describe_conditioning(network)}. The estimates are not shrunk."
    if "evidence" not in network.run:
        return ""
    evidence = network.run["evidence"]
    if evidence["chosen_by"] == "tests":  # The default of older results.
        return (
            f"The edges are the significant pairs, and those of the penalised fit's {evidence['n_fitted']:,} that "
            "the tests did not reject. The estimates are not shrunk."
        )
    text = "The penalty selected the edges, and shrinks their estimates."
    omitted_count = evidence["n_trusted"] - int((network.edges["q_value"] <= DEFAULT_FDR).sum())
    return f"{text} It omits {format_count(omitted_count, 'significant pair')}." if omitted_count > 0 else text


def is_penalty_used(network: Network) -> bool:
    """Return False if exact tests selected the edges, since they do not use the penalised fit."""
    record = network.run.get("edge_tests")
    return not (record and record["fdr"] and record["exact_weight"] == 1)


def is_polychoric(network: Network) -> bool:
    return network.run.get("settings", {}).get("correlation") == "polychoric"


def _summarize_fit(network: Network) -> list[str]:
    if not is_penalty_used(network):
        kind = "latent" if is_polychoric(network) else "sample"
        return [f"Method: {kind} partial correlations, with the Benjamini-Hochberg procedure."]
    role = ", for the neighbours" if get_selection_fdr(network) else ""
    lines = [f"Method: {describe_estimator(network)}{role}.", f"Penalty: {describe_penalty(network)}."]
    if "n_one_sided" in (details := network.run.get("details", {})):
        one_sided, opposite = details["n_one_sided"], details["n_opposite_signs"]
        lines.append(
            f"Contradictions: {one_sided:,} pairs chosen by one regression only, {opposite:,} opposite in sign."
        )
    return lines


def _summarize_hubs(network: Network) -> Iterator[str]:
    all_labels = scene.get_labels(network)
    for title, entries in list_hubs(network):
        yield f"{title}{':' if len(entries) else '.'}"
        labels = all_labels[entries.index]
        width = min(max(map(len, labels), default=0), _MAX_LABEL_WIDTH)
        yield from (f"  {label:<{width}}  {text}" for label, text in zip(labels, entries, strict=True))


def describe_centrality_stability(network: Network) -> str:
    """Return a clause with the CS coefficients, or "" if the run has none."""
    coefficients = network.run.get("centrality_stability", {})
    return " and ".join(f"{value:.2f} for {name.replace('_', ' ')}" for name, value in coefficients.items())


def _summarize_centralities(network: Network) -> list[str]:
    if not (clause := describe_centrality_stability(network)):
        return []
    q_values = network.centrality_differences.query("measure == 'strength'")["q_value"]
    return [
        f"Centrality: the CS coefficient is {clause}. Under 0.25, do not interpret the nodes' order.",
        f"  {(q_values <= DEFAULT_FDR).sum():,} of {format_count(len(q_values), 'pair')} of nodes "
        f"differ in strength at FDR {DEFAULT_FDR:g}.",
    ]


def _summarize_factors(network: Network) -> list[str]:
    lines = []
    for factor in scene.get_factors(network)[:_MAX_FACTORS]:
        variables = ", ".join(factor["variables"][:_MAX_FACTOR_VARIABLES])
        annotations = [f"{name} ({fraction:.0%})" for name, fraction in factor["follows"].items()]
        suffix = f"; follows {', '.join(annotations[:_MAX_FACTOR_ANNOTATIONS])}" if annotations else ""
        lines.append(f"  {factor['name']}: {factor['share']:.0%}, led by {variables}{suffix}.")
    return ["Largest broad factors, with their shares of the variance:", *lines] if lines else []


def format_steps(steps: Iterable[Step]) -> list[str]:
    """Return a line for each step. These name samples, so they are for the terminal only."""
    return [f"Note: {step['text']}" if step["caution"] else step["text"] for step in steps]


def get_fit_notes(run: Run) -> list[str]:
    """Return the notes that do not duplicate a step. Those that do may name samples."""
    step_texts = {step["text"] for step in run.get("steps", ())}
    return [note for note in run.get("notes", ()) if note not in step_texts]


def summarize_network(network: Network, first_step: int = 0) -> list[str]:
    """Return the terminal's lines. The command prints the steps before index ``first_step`` ahead of the fit."""
    return [
        *format_steps(network.run.get("steps", [])[first_step:]),
        f"Network: {describe_significance(network)}",
        *(f"  {sentence}" for sentence in (describe_edge_counts(network), describe_selection(network)) if sentence),
        *_summarize_fit(network),
        *_summarize_hubs(network),
        *_summarize_centralities(network),
        *_summarize_factors(network),
        *(f"Note: {note}" for note in get_fit_notes(network.run)),
    ]


def format_constructor(run: Run, elided_types: tuple[type, ...] = (list, dict)) -> str:
    """Return the Python expression that creates the estimator, with "..." for settings of ``elided_types``."""
    method, settings = run.get("method", "space"), run.get("settings", {})
    arguments = (
        f"{name}=..." if isinstance(settings[name], elided_types) else f"{name}={settings[name]!r}"
        for name in run.get("changed_settings", ())
    )
    return f"parcornet.{'GraphicalLasso' if method == 'glasso' else method.title()}({', '.join(arguments)})"


def format_invocation(network: Network) -> str:
    """Return the command line, or else the Python call, that repeats the run."""
    run = network.run
    if command := run.get("command"):
        return str(command)
    if (record := run.get("data", {})).get("covariance"):
        return f"{format_constructor(run)}.fit_covariance(S, {record['n_samples']})"
    details = {step["name"]: step["details"] for step in run.get("steps", ())}
    is_given = {
        "covariates": "covariates" in details,
        "subjects": details.get("subjects", {}).get("source") == "declared",
        "time": "time" in details,
    }
    arguments = ["X", *(f"{name}=..." for name in is_given if is_given[name])]
    return f"{format_constructor(run)}.fit({', '.join(arguments)})"
