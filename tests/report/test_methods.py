import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from parcornet import Prior, Space, load
from parcornet.report import methods, summary


def get_methods_text(network):
    return " ".join(methods.build_methods_text(network)[0])


def test_methods_list_steps_in_order_with_table_size(hub):
    table = np.exp(hub.data.iloc[:, :40]).assign(flat=1.0)
    table.iloc[0, 0] = np.nan
    age = pd.DataFrame({"age": np.arange(len(table))}, table.index)
    with pytest.warns(UserWarning):
        network = (
            Space(transformation="log", skip=["detection-limit"], n_subsamples=3).fit(table, covariates=age).network_
        )
    steps, text = network.run["steps"], get_methods_text(network)
    assert {"transform", "impute", "covariates"} <= {step["name"] for step in steps}
    offsets = [text.index(step["text"]) for step in steps]
    assert offsets == sorted(offsets)
    assert all(fragment in text for fragment in ("n = 120 samples", "p = 41 variables", "3 random subsamples"))


def test_each_setting_that_can_change_the_result_changes_the_text(hub):
    settings = [{}, {"fdr": 0.05}, {"fdr": 0.1}, {"criterion": "ebic"}, {"criterion": "ebic", "gamma": 0.51},
                {"penalty": "mcp"}, {"tol": 1e-5}, {"adjust": "none"}, {"skip": ["ties"]}, {"random_state": 1},
                {"prior": Prior(hubs=["g1"])}, {"prior": Prior(forbidden=[("g7", "g9")])}]  # fmt: skip
    texts = [get_methods_text(Space(**setting).fit(hub.data.iloc[:, :30]).network_) for setting in settings]
    assert len(set(texts)) == len(texts)
    assert get_methods_text(Space(n_jobs=1).fit(hub.data.iloc[:, :30]).network_) == texts[0]


def test_references_are_numbered_in_citation_order(hub):
    paragraphs, references = methods.build_methods_text(Space(criterion="ebic", penalty="scad").fit(hub.data).network_)
    first_citations = dict.fromkeys(map(int, re.findall(r"\[(\d+)\]", " ".join(paragraphs))))
    assert list(first_citations) == list(range(1, len(references) + 1))
    assert [reference.split()[0] for reference in references[:3]] == ["Peng,", "Fan", "Foygel"]


def test_subnetwork_methods_state_the_edge_selection(hub):
    text = get_methods_text(Space(fdr=0.1).fit(hub.data).network_.around("g2"))
    assert all(fragment in text for fragment in ("the pairs with q ≤ 0.1", "Hubs were ranked", "part of a larger"))


def test_format_1_methods_describe_the_original_run():
    text = get_methods_text(load(Path(__file__).parents[1] / "io/saved-by-0.1.0"))
    assert all(
        fragment in text for fragment in ("parcornet 0.1.0", "logarithms", "36 of 40", "batch", "4 random subsamples")
    )


@pytest.mark.parametrize(
    ("details", "is_cited"),
    [
        (
            {"method": "normal-scores", "n_variables": 3, "all_variables": False, "weight": 1.0, "automatic": False},
            True,
        ),
        ({"method": "named-transform", "transformation": "rank"}, True),
        ({"automatic": True}, True),
        ({"transformation": "rank"}, True),
        ({"transformation": "log"}, False),
    ],
)
def test_normal_scores_are_cited_by_typed_details(details, is_cited):
    step = {"name": "transform", "text": "Transformed." if is_cited else "normal scores.", "details": details}
    references = methods.References()
    text = " ".join(methods.describe_preprocessing({"steps": [step]}, references))
    assert text.endswith(" [1].") == is_cited
    assert [reference.split()[:2] for reference in references] == [["Liu,", "Lafferty"]] * is_cited


def test_penalty_is_described_as_given_only_if_alpha_was_set(hub):
    table = hub.data.iloc[:, :30]
    assert summary.describe_penalty(Space(alpha=0.5).fit(table).network_) == "alpha = 0.5, as given"
    assert summary.describe_penalty(Space().path(table, 3)[1]).endswith("as given")
    assert summary.describe_penalty(Space(n_edges=5).fit(table).network_).endswith("5 edges")


def test_invocation_lists_the_declared_design(hub):
    table, index = hub.data.iloc[:, :30], np.arange(len(hub.data))
    network = Space(skip=["ties"]).fit(table, subjects=index // 30, time=index % 30).network_
    assert summary.format_invocation(network) == "parcornet.Space(skip=...).fit(X, subjects=..., time=...)"
    (step,) = [step for step in network.run["steps"] if step["name"] == "subjects"]
    step["details"]["source"] = "row names"  # The text still says "as given".
    assert summary.format_invocation(network).endswith(".fit(X, time=...)")
