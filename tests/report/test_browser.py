"""The page in a real browser, which opens nothing but the local file."""

import os
import re
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import nechain as nc

DRAWN = [
    "mechanisms",
    "groups",
    "rhythm",
    "changes",
    "atypical",
    "twin",
    "forecast",
    "size",
    "bits",
]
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
    """The example's report, with awkward labels as a node, an attribute and its values."""
    chromium = shutil.which("chromium")
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("chromium is not on PATH")
    assert chromium, "CI needs chromium"
    history = example.history.rename({example.atypical[0].nodes[0]: LABELS[0]}).noted(LABELS[0])
    teams = pl.Series(LABELS[0], np.repeat(LABELS, 15))
    people = example.history.labels.sort().replace(example.atypical[0].nodes[0], LABELS[0])
    history = history.with_node_attributes(pl.DataFrame([people, teams]))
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
    assert page.eval_on_selector_all("section, footer", "all => all.map(each => each.id)") == [
        *DRAWN,
        "laws",
        "reading",
    ]
    assert page.locator(".missing").all_inner_texts() == []
    for section in DRAWN:
        assert page.locator(f"#{section} svg:visible").count() > 0
    ids = page.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
    assert len(ids) == len(set(ids))
    assert {"Apr"} <= set(page.locator("#atypical svg:visible text").all_text_contents())


def test_no_markup_of_ours_shows_as_text(page):
    text = page.locator("body").inner_text()
    assert not re.search(r"</?(span|sup|bdi|svg|div|p)\b|&lt;|&#|{%", text)


def test_labels_show_as_typed(page):
    assert page.locator("script").count() == 0
    assert page.locator("h1").inner_text() == LABELS[0]
    assert LABELS[0] in page.locator(".summary").inner_text()
    assert LABELS[0] in page.locator(".label").all_inner_texts()
    assert LABELS[0] in page.locator("article svg text").all_text_contents()
    assert {"$x^$", "{{ 7*7 }}"} <= set(page.locator("#groups svg text").all_text_contents())
    assert page.locator("footer").inner_text().count(LABELS[0]) == 2


@pytest.mark.parametrize("width", [360, 768, 1280])
def test_the_page_fits_the_screen_and_can_be_read(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("#changes svg:visible").count() == 1
    assert page.evaluate(SMALLEST_TEXT) >= 8


def test_the_first_screen_has_the_summary_and_the_picture(page):
    page.set_viewport_size({"width": 1280, "height": 900})
    box = page.locator("#mechanisms svg").bounding_box()
    assert box["y"] + box["height"] < 900


def test_the_page_prints_on_a_few_sheets(page):
    assert 2 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 8
