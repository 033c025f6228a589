"""The built book, read as files and then driven in Chromium."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect, sync_playwright

from tools import book, project, reference
from tools.project import NOTEBOOKS, ROOT, SITE

PAGES = project.chapters()
DESKTOP = {"width": 1366, "height": 900}
PHONE = {"width": 375, "height": 750}
NO_NETWORK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
MAX_PAGE_BYTES = 2_000_000
# TeX, a reference, a fence or a cell option that nothing has rendered.
RAW_MARKUP = re.compile(
    r"\\[A-Za-z]{2,}|\$\$|\$[^\s\d$][^$\n]*\$|@(?:eq|fig|tbl|sec)-|\{#|:::|#\|"
)
# KaTeX shows a command that it does not know in this red.
BAD_FORMULAS = ".math:not(:has(.katex)), .katex [mathcolor='#cc0000']"
SCROLLING_CODE_AND_FORMULAS = """
[...document.querySelectorAll("div.sourceCode, pre.sourceCode, .math.display")]
    .filter(box => box.scrollWidth > box.clientWidth + 1)
    .map(box => box.textContent.slice(0, 100))
"""
PAGE_OVERFLOW = "document.documentElement.scrollWidth - window.innerWidth"
UNFOLD = """
document.querySelectorAll("details").forEach(fold => fold.open = true);
document.querySelectorAll(".callout-collapse")
    .forEach(fold => fold.classList.add("show"));
"""
PROSE = """() => {
    const copy = document.querySelector("main").cloneNode(true);
    copy.querySelectorAll("pre, code, .katex, style")
        .forEach(part => part.remove());
    return copy.textContent;
}"""


@pytest.fixture(scope="module", autouse=True)
def site():
    try:
        book.build([])
    except project.BuildError as error:
        cause = str(error).splitlines()[-1]
        raise pytest.fail.Exception(cause, pytrace=False) from None


@cache
def parse(file):
    return BeautifulSoup(file.read_text("utf-8"), "html.parser")


@cache
def anchors(file):
    return {tag["id"] for tag in parse(file).find_all(id=True)}


def html(page):
    return parse(SITE / f"{page}.html")


def resolve(page, address):
    """The file that `address`, found on `page`, points to."""
    file = SITE / f"{page}.html"
    path = unquote(urlsplit(address).path)
    return (file.parent / path).resolve() if path else file


def leads_somewhere(page, address):
    target, anchor = resolve(page, address), unquote(urlsplit(address).fragment)
    if target.is_dir():
        target /= "index.html"
    if not (target.is_file() and target.is_relative_to(SITE)):
        return False
    return not anchor or anchor in anchors(target)


def test_links_and_references_lead_somewhere():
    broken = [
        (page, link["href"])
        for page in PAGES
        for link in html(page).select("a[href]")
        if not urlsplit(link["href"]).scheme
        and not leads_somewhere(page, link["href"])
    ]
    broken += [
        (page, mark.text)
        for page in PAGES
        for mark in html(page).select(".quarto-unresolved-ref")
    ]
    assert not broken


def test_no_label_is_used_twice_in_the_book():
    numbered = "span[id^=eq-], div.quarto-float[id]"
    labels = [tag["id"] for p in PAGES for tag in html(p).select(numbered)]
    assert not {label for label in labels if labels.count(label) > 1}


def test_every_picture_has_alt_text_and_a_caption():
    bare = [
        (page, image["src"][:80])
        for page in PAGES
        for image in html(page).select("main img")
        if not (image.get("alt") and image.find_parent("figure"))
    ]
    assert not bare


def test_the_book_has_eight_sliders_or_more():
    chapters = [page for page in PAGES if not page.startswith("appendix/")]
    assert sum(len(html(page).select(".slider")) for page in chapters) >= 8


def test_each_chapter_offers_its_notebook():
    for page in set(PAGES) - {"index"}:
        offered = resolve(page, html(page).select_one("a[download]")["href"])
        source = NOTEBOOKS / f"{page}.ipynb"
        assert offered.read_bytes() == source.read_bytes(), page


def test_pages_are_light():
    sizes = {page: (SITE / f"{page}.html").stat().st_size for page in PAGES}
    assert not {p: size for p, size in sizes.items() if size > MAX_PAGE_BYTES}


def test_no_page_shows_where_it_was_built():
    paths = re.compile(rf"{re.escape(str(ROOT))}/|ipykernel_\d+")
    assert not [page for page in PAGES if paths.search(html(page).text)]


def test_the_reference_covers_the_public_api():
    page = html("appendix/api")
    for module in ["mlnotes", "mlnotes.plot"]:
        for name, thing in reference.public_names(module).items():
            entry = page.find(id=name.lower())
            assert entry and entry.select(".origin a"), name
            terms = {code.text for code in entry.select("dt code")}
            listed = set(re.findall(r"\w+", " ".join(terms)))
            assert listed >= {p.name for p in reference.parameters(thing)}, name


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """The book, served from a subfolder as GitHub Pages would serve it."""
    root = tmp_path_factory.mktemp("server")
    (root / "book").symlink_to(SITE)
    handler = partial(QuietHandler, directory=root)
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    with server, ThreadPoolExecutor() as thread:
        thread.submit(server.serve_forever)
        yield f"http://127.0.0.1:{server.server_port}/book"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("CHROMIUM", "chromium"), "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("install chromium, or set CHROMIUM to a Chrome-like browser")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=program, args=[NO_NETWORK]
        )
        yield chromium.new_context(viewport=DESKTOP)


@pytest.fixture
def tab(browser, address):
    """A tab that fails the test if anything goes wrong in it."""
    tab, faults = browser.new_page(), []

    def note_request(request):
        if not request.url.startswith((f"{address}/", "data:")):
            faults.append(f"outside request: {request.url}")

    def note_error(message):
        if message.type == "error":
            faults.append(f"{message.text} {message.location['url']}")

    tab.on("request", note_request)
    tab.on("console", note_error)
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("requestfailed", lambda request: faults.append(request.url))
    yield tab
    seen = faults.copy()
    tab.close()
    assert not seen


def check_slider(slider):
    shown, control = slider.locator("img:visible"), slider.locator("input")
    control.press("Home")
    first = shown.get_attribute("src")
    control.press("ArrowRight")
    value = slider.locator("img").nth(1).get_attribute("data-value")
    assert shown.get_attribute("data-value") == value
    assert slider.locator("output").text_content() == value
    second = shown.get_attribute("src")
    control.press("End")
    assert len({first, second, shown.get_attribute("src")}) > 1
    assert shown.evaluate("image => image.decode().then(() => image.width)")


@pytest.mark.parametrize("page", PAGES)
def test_page_in_the_browser(page, tab, address):
    tab.goto(f"{address}/{page}.html")
    tab.evaluate(UNFOLD)
    tab.evaluate("document.fonts.ready")

    assert not tab.locator(BAD_FORMULAS).all_text_contents()
    assert not RAW_MARKUP.findall(tab.evaluate(PROSE))
    assert not tab.evaluate(SCROLLING_CODE_AND_FORMULAS)
    assert tab.evaluate(PAGE_OVERFLOW) <= 0
    for slider in tab.locator(".slider").all():
        check_slider(slider)

    tab.set_viewport_size(PHONE)
    assert tab.evaluate(PAGE_OVERFLOW) <= 0


def test_a_solution_is_folded_until_it_is_asked_for(tab, address):
    tab.goto(f"{address}/linear/line.html")
    solution = tab.locator(".callout[title=Solution]").first
    expect(solution.locator(".callout-body")).to_be_hidden()
    solution.locator(".callout-header").click()
    expect(solution.locator(".callout-body")).to_be_visible()


def test_search_finds_the_structure_score(tab, address):
    tab.goto(f"{address}/index.html")
    tab.locator("#quarto-search input").fill("structure score")
    results = tab.locator(".aa-Panel a[href*='boosting/gain.html']")
    expect(results.first).to_be_visible()
