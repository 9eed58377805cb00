"""The page in a real browser, which opens nothing but the local file."""

import os
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

import nechain as nc

SECTIONS = ["size", "surprise", "atypical", "laws", "goodness", "bits", "forecast", "reading"]
LABELS = ["<script>f()</script>", "$x^$", "</text>&amp;  李", "{{ 7*7 }}"]
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("svg text")]
    .filter(text => text.getBoundingClientRect().width > 0)
    .map(text => parseFloat(getComputedStyle(text).fontSize)
        * text.ownerSVGElement.getScreenCTM().a))"""


@pytest.fixture(scope="module")
def page(example, tmp_path_factory):
    """The example's report, with awkward labels on the nodes that it names."""
    chromium = shutil.which("chromium")
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("chromium is not on PATH")
    assert chromium, "CI needs chromium"
    leaders = [node for stretch in example.atypical[:2] for node in stretch.nodes[:2]]
    history = example.history.rename(dict(zip(leaders, LABELS, strict=True))).noted(LABELS[0])
    found = nc.analyze(history, name=LABELS[0])
    path = tmp_path_factory.mktemp("page") / "report.html"
    replace(found, options={"sheet": LABELS[0]}).save(path)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(offline=True)
        page.requested, page.complaints = [], []
        page.on("request", lambda request: page.requested.append(request.url))
        page.on("console", lambda message: page.complaints.append(message.text))
        page.goto(path.as_uri())
        yield page
        browser.close()


def test_the_page_is_whole_and_fetches_nothing(page):
    assert page.requested == [page.url]
    assert page.complaints == []
    assert (
        page.eval_on_selector_all("section, footer", "all => all.map(each => each.id)") == SECTIONS
    )
    assert page.locator(".missing").all_inner_texts() == []
    for section in ("size", "surprise", "atypical", "goodness", "bits", "forecast"):
        assert page.locator(f"#{section} svg:visible").count() > 0
    ids = page.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
    assert len(ids) == len(set(ids))
    assert {"Mar", "Sep"} <= set(page.locator("#surprise svg:visible text").all_text_contents())


def test_no_markup_of_ours_shows_as_text(page, example):
    assert page.locator(".summary").inner_text().split() == example.summary.split()
    assert "<" not in page.locator("#laws").inner_text()
    assert page.locator("#laws sup").count() > 0


def test_labels_show_as_typed(page):
    assert page.locator("script").count() == 0
    assert page.locator("h1").inner_text() == LABELS[0]
    assert set(LABELS) <= set(page.locator(".label").all_inner_texts())
    assert set(LABELS) <= set(page.locator("article svg text").all_text_contents())
    assert page.locator("footer").inner_text().count(LABELS[0]) == 2


@pytest.mark.parametrize("width", [360, 768, 1280])
def test_the_page_fits_the_screen_and_can_be_read(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("#surprise svg:visible").count() == 2
    assert page.evaluate(SMALLEST_TEXT) >= 8


def test_the_page_prints_on_a_few_sheets(page):
    assert 2 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 8
