import base64
import html
import re
import shutil
from xml.etree import ElementTree

import networkx as nx
import pytest

from abm_bandits import InputError, run_study

ODD = ["<script>alert(1)</script>", r"$\frac$ & 5$", "_50% {off}#"]
LABEL = "=1+1 $x^$"


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    graph, folder = nx.cycle_graph(9), tmp_path_factory.mktemp("odd")
    nx.set_node_attributes(graph, {unit: ODD[unit // 3] for unit in graph}, "ward")
    settings = {"learners": {LABEL: {"use": "ts-cm"}}}
    scenario = {"description": ODD[0], "world": {"kind": "policing", "arm_names": ODD}, **settings}
    keys = {"runs": 3, "days": 5, "learners": [LABEL, "ts-g1"], "workers": 1}
    return run_study(scenario, network=graph, clusters="ward", out=folder, **keys), folder


def texts_in_figures(page):
    images = re.findall(r"base64,([^\"]+)", page)
    roots = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
    return {text.strip() for root in roots for text in root.itertext()}


def test_names_stay_text(odd):
    page = (odd[1] / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert all(name in html.unescape(page) for name in ODD)
    assert {*ODD, LABEL} <= texts_in_figures(page)
    assert f"\n'{LABEL}," in (odd[1] / "summary.csv").read_text("utf-8")


def test_the_page_needs_nothing_else(odd):
    page = (odd[1] / "report.html").read_text("utf-8")
    sources = re.findall(r"(?:src|href)=\"(.{5})", page)
    assert sources == ["data:"] * len(odd[0].figures())


def test_export(odd, tmp_path):
    files = {path.name: path.read_bytes() for path in odd[0].export(tmp_path)}
    for name in ("regret-g1", "regret-c1", "regret-full", "boxes", "shares", "map"):
        assert files[f"{name}.pdf"].startswith(b"%PDF")
    assert files["summary.tex"].count(rb"$\pm$") == 2 * 4 + 1
    assert rb"\_50\% \{off\}\#" in files["settled.tex"]
    assert rb"\$\textbackslash{}frac\$ \& 5\$" in files["settled.tex"]
    with pytest.raises(InputError, match="did you mean 'summary'"):
        odd[0].to_latex("sumary")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("hawker", {"prices": [10], "runs": 1, "days": 1}),
        ("hawker", {"regret": False, "runs": 1, "learners": "ts-cm"}),
        ("bernoulli", {"means": [0.5] * 60}),
        ("bernoulli", {"means": [0.9, 0.1], "learners": "fixed"}),
        ("bayesian-policing", {"redraw_network": True, "network": {"kind": "city", "size": 30}}),
    ],
)
def test_edge_cases_have_a_report(name, keys, tmp_path):
    keys = {"runs": 2, "days": 3, "learners": "ts-g1,ts-cm", "workers": 1} | keys
    run_study(name, out=tmp_path, **keys)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Day" in texts_in_figures(page)
    assert not re.search(r"\bnan\b", re.sub(r"base64,[^\"]+", "", page), re.IGNORECASE)


@pytest.mark.browser
def test_a_browser_shows_every_figure(odd):
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 400, "height": 800})
        page.goto((odd[1] / "report.html").as_uri())
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == 6 and min(widths) > 300
        assert page.evaluate("document.documentElement.scrollWidth") == 400
        assert page.locator("p.muted").inner_text() == ODD[0]
