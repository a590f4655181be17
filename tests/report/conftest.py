import shutil

import numpy as np
import pandas as pd
import pytest

from parcornet import DataWarning, Space, read_dataset


@pytest.fixture(scope="session")
def batch_network(hub, tmp_path_factory):
    """The network of a table with a batch effect and the sample annotation ``batch``."""
    batch = np.arange(len(hub.data)) % 2
    table = hub.data + np.outer(batch, np.random.default_rng(0).normal(size=hub.data.shape[1]))
    file = tmp_path_factory.mktemp("batch_network") / "study.csv"
    pd.concat([table, pd.Series(np.where(batch, "a", "b"), table.index, name="batch")], axis=1).to_csv(file)
    with pytest.warns(DataWarning, match="batch"):
        return Space().fit(read_dataset(file)).network_


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not executable:
        pytest.skip("no Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_report(browser, tmp_path):
    """Return a function that opens a result's page. Teardown asserts no logged error and no other request."""
    pages, errors = [], []

    def open_report(result, **device):
        pages.append(page := browser.new_page(**device))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: request.url.endswith("report.html") or errors.append(request.url))
        result.save(tmp_path)
        page.goto((tmp_path / "report.html").as_uri())
        assert errors == []
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    for page in pages:
        page.close()
    assert errors == []
