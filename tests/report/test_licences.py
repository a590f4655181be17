import re
from importlib.resources import files

from bs4 import BeautifulSoup

from parcornet import Space

VENDOR = files("parcornet.report") / "assets/vendor"


def test_page_includes_the_licence_of_each_bundled_library(hub, tmp_path):
    Space(n_edges=5).fit(hub.data).network_.save(tmp_path)
    paragraphs = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser").select("#licences p")
    included = {
        name: paragraph.contents[-1].split() for paragraph in paragraphs for name in paragraph.b.text.split(", ")
    }
    licences = [part.split() for part in re.split(r"\n== ", (VENDOR / "LICENSES.txt").read_text("utf-8"))[1:]]
    assert included == {name: text for name, *text in licences}
    assert {"chart.js", "@kurkle/color"} <= set(included)
    assert set(re.findall(r"d3js.org/(d3-\w+)/", (VENDOR / "d3-zoom.min.js").read_text("utf-8"))) <= set(included)
    assert len(paragraphs) < len(included)
