"""An end-to-end test in Firefox. It uses Selenium, since Playwright cannot drive the release builds."""

import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from matplotlib.image import imread

from parcornet import Space


@pytest.fixture
def firefox(tmp_path):
    executable, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (executable and driver):
        pytest.skip("no Firefox and geckodriver on PATH")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.FirefoxOptions()
    options.binary_location = executable
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)  # Use browser.download.dir.
    options.set_preference("browser.download.dir", str(tmp_path))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        yield browser


def test_filter_search_go_back_copy_and_save(firefox, hub, tmp_path):
    from selenium.webdriver.support.wait import WebDriverWait

    def find_element(selector):
        return firefox.find_element("css selector", selector)

    def download_file(button, name):
        find_element(button).click()
        file = tmp_path / name
        wait.until(lambda _: file.exists() and file.stat().st_size and not any(tmp_path.glob("*.part")))
        return file

    network, wait = Space().fit(hub.data).network_, WebDriverWait(firefox, 30, 0.05)
    network.save(tmp_path / "result")
    firefox.get((tmp_path / "result/report.html").as_uri())
    find_element("#search").send_keys("g2")
    neighbour = find_element("#neighbours td button").text
    find_element("#neighbours td button").click()
    assert find_element("#details-title").text == neighbour

    find_element("#min-strength").send_keys(".15")
    find_element("#q option[value='0.01']").click()
    expected_edges = network.edges.query("abs(partial_correlation) >= 0.15 and q_value <= 0.01")
    assert f"Showing {len(expected_edges)} of" in find_element("#graph-caption").text
    table = pd.read_csv(download_file("#edges .actions button", "edges-shown.csv"))
    pd.testing.assert_frame_equal(table, expected_edges.reset_index(drop=True))
    assert neighbour in ElementTree.parse(download_file("#save-svg", "network.svg")).getroot().itertext()
    assert imread(download_file("#save-png", "network.png")).shape[1] == 3600
    find_element("#copy").click()
    assert wait.until(lambda _: find_element("#copied").text) == "Copied."

    for reload_page in (lambda: (firefox.get("about:blank"), firefox.back()), firefox.refresh):
        reload_page()
        assert (find_element("#q").get_property("value") == "0.01") == (
            "q ≤ 0.01" in find_element("#graph-caption").text
        )
        assert (find_element("#min-strength").get_property("value") == "0.15") == (
            "≥ 0.15" in find_element("#graph-caption").text
        )
