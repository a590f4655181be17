"""The page of a replication, in a browser."""

import pytest

from parcornet import Space, assess_replication, simulate


@pytest.mark.filterwarnings("ignore::parcornet.DataWarning")
def test_page_shows_the_tables_as_text_and_names_no_sample(open_report):
    X = simulate("hub", p=100, n=500).data.rename(columns={"g1": "<img src=x>"}, index="patient {}".format)
    second = X[250:].copy()
    second.iloc[0] = float("nan")
    result = assess_replication(Space().fit(X[:250]).network_, second)
    assert second.index[0] in " ".join(result.notes)
    page = open_report(result)
    assert "patient" not in page.content()
    assert f"{(result.edges['q_value'] <= 0.05).sum()} of {len(result.edges)} tested" in page.inner_text("#summary")
    assert "<img src=x>" in page.inner_text("#hubs")
    assert page.locator("#modules tbody td").nth(3).inner_text() == f"{result.modules['z_score'][0]:.1f}"
