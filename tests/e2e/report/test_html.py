"""The page of trace-report html, in headless Chromium."""

import json
import re
import shutil

import pytest

from harness.analyses import location
from harness import needs_cpu, needs_program, target, wait_until
from harness.tiers import long

webdriver = pytest.importorskip("selenium.webdriver", reason="python3-selenium is not installed")
pytestmark = needs_program("chromedriver")

SCRIPT = "<script>document.title='run'</script>"
ENTER, ESCAPE = webdriver.Keys.ENTER, webdriver.Keys.ESCAPE


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    # Its own sandbox refuses root. No name resolves, so nothing can leave the machine.
    for argument in ("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                     "--window-size=1280,1000", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


@pytest.fixture
def show(browser, scratch):
    """Opens a trace's page. Afterwards it must have logged nothing and asked only for itself."""
    page = scratch / "report.html"

    def open_page(trace, *options):
        trace.report("html", "-o", page, *options)
        browser.get("about:blank")
        browser.get_log("performance")
        browser.get(page.as_uri())
        return page

    yield open_page
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    assert [event["params"]["request"]["url"] for event in events
            if event["method"] == "Network.requestWillBeSent"] == [page.as_uri()]


def report_in(page):
    return json.loads(re.search(r'id="report"[^>]*>(.*?)</script>', page.read_text())[1])


def find(browser, selector):
    return browser.find_element("css selector", selector)


def texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)


def press(browser, within, text):
    path = f".//button[text()='{text}']"
    find(browser, within).find_element("xpath", path).send_keys(ENTER)


def test_sorting_source_and_hostile_names(tracer, browser, show):
    trace = tracer.launch(target("sharing_patterns"), "counters").trace
    show(trace, "--arguments")
    assert any("False sharing in unpadded" in text for text in texts(browser, "#findings .problem"))
    assert SCRIPT in texts(browser, "#sharing td")
    assert browser.title == "sharing_patterns counters: memory report"

    rows = trace.json("cache", "--top", "100")["source_lines"]
    expected = sorted(row["accesses"] for row in rows)
    for order in (expected[::-1], expected):
        press(browser, "#cache", "accesses")
        assert texts(browser, "#cache td:nth-child(3)") == [f"{count:,}" for count in order]

    line = location("sharing_patterns.c", "unpadded")
    press(browser, "#sharing", "Source lines")
    follow(browser, "#sharing", line, by_mouse=False)
    current = find(browser, "#source [aria-current]")
    assert current.is_displayed() and "unpadded[self].misses++" in current.text
    assert "transfers" in texts(browser, "#source th")
    browser.switch_to.active_element.send_keys(ESCAPE)
    assert not current.is_displayed() and browser.switch_to.active_element.text == line


def follow(browser, within, text, by_mouse):
    """Follows a link, and waits until the page has."""
    before = texts(browser, "#source[open] #source-title")
    link = find(browser, within).find_element("xpath", f".//button[text()='{text}']")
    link.click() if by_mouse else link.send_keys(ENTER)
    return title_after(browser, before)


def title_after(browser, before):
    wait_until(lambda: texts(browser, "#source[open] #source-title") != before)
    return texts(browser, "#source[open] #source-title")


@needs_cpu("avx2")
@pytest.mark.parametrize("width, by_mouse", [long(1280, True), (1280, False), (400, True)])
def test_exploring_from_the_summary_and_back(tracer, browser, show, width, by_mouse):
    browser.set_window_size(width, 800)
    show(tracer.launch(target("twins"), "stride", "faulty").trace)
    line = location("twins.c", "stride")
    assert texts(browser, "main h2")[0] == "What to change first"
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")

    assert follow(browser, "#summary", "matrix", by_mouse) == ["matrix"]
    assert follow(browser, "#related table", line, by_mouse) == [f"{line} in stride"]
    assert f"{2 * 1160 * 1160:,}" in texts(browser, "#source [aria-current] td")
    assert follow(browser, "#related table", "stride", by_mouse) == ["stride"]
    titles = ["stride"]
    for expected in ([f"{line} in stride"], ["matrix"], []):
        browser.back()
        titles = title_after(browser, titles)
        assert titles == expected

    find(browser, "#costs input").send_keys("TWINS.C stride")
    assert set(texts(browser, "#costs td:nth-child(2)")) == {"stride"}
    browser.set_window_size(1280, 1000)


def test_the_address_map_zooms_around_the_pointer(tracer, browser, show):
    show(tracer.launch(target("first_touch"), "parallel").trace)
    canvas, cursor = find(browser, "#addresses canvas"), find(browser, "#addresses .cursor")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", canvas)
    webdriver.ActionChains(browser).move_to_element(canvas).perform()
    said, width = find(browser, "#addresses .readout").text, cursor.rect["width"]
    assert ", in array: " in said
    webdriver.ActionChains(browser).double_click().perform()
    canvas.send_keys("+")
    assert find(browser, "#addresses .readout").text == said and cursor.rect["width"] > 3 * width
    canvas.send_keys("--")
    assert cursor.rect["width"] < 1.5 * width


def test_source_comes_from_a_containers_root_before_the_hosts(tracer, show, scratch, monkeypatch):
    source = scratch / "app.c"
    source.write_text("volatile int x;\nint main(void) { while (++x < 99999); } /* the host's */\n")
    tracer.native("cc", "-g", "-o", "app", source)
    trace = tracer.launch(scratch / "app").trace
    assert "the host's" in str(report_in(show(trace))["sources"])

    copy = scratch / "root" / source.relative_to("/")
    copy.parent.mkdir(parents=True)
    copy.write_text(source.read_text().replace("host", "image"))
    monkeypatch.setenv("TRACERD_SYMBOL_PATH", f"{scratch}/nothing:{scratch}/root")
    sources = str(report_in(show(trace))["sources"])
    assert "the image's" in sources and "the host's" not in sources


@pytest.mark.long
def test_176_threads_by_keyboard(tracer, browser, show):
    trace = tracer.launch(target("stencil"), "11", "16", "1").trace
    page = show(trace, "--topology", "4x44", "--top", "0", "--no-source")
    assert page.stat().st_size < 10e6 and "residuals[self]" not in page.read_text()
    assert len(browser.find_elements("css selector", "figure canvas")) == 5

    keys = webdriver.Keys
    find(browser, "#communication canvas").send_keys(keys.DOWN, keys.SHIFT, keys.RIGHT)
    count = trace.json("sharing")["matrix"][1][10]
    assert find(browser, "#communication .readout").text == f"T1 and T10: {count:,}"
    find(browser, "#nodes canvas").send_keys(keys.DOWN)
    count = trace.json("numa", "--topology", "4x44")["matrix"][1][0]
    assert find(browser, "#nodes .readout").text == f"From node 1 to node 0: {count:,} accesses"


def test_over_256_threads_are_grouped(forge, browser, show):
    threads = [forge.thread(tid=100 + i) for i in range(301)]
    for i, thread in enumerate(threads):
        thread.stamp(1).store(0x100000 + 64 * i)
    for i, thread in enumerate(threads[1:]):
        thread.stamp(2).load(0x100000 + 64 * i)
    sharing = report_in(show(forge.write(), "--topology", "2x2"))["sharing"]

    # Each thread heard once from the one before, and a row is a pair. The last has no partner.
    expected = [[int(abs(a - b) <= 1) for b in range(151)] for a in range(151)]
    expected[150][150] = 0
    assert (sharing["threads_per_row"], sharing["matrix"]) == (2, expected)
    find(browser, "#communication canvas").send_keys(webdriver.Keys.DOWN)
    assert find(browser, "#communication .readout").text == "T2–T3 and T0–T1: 1"


def test_tables_lose_their_last_rows_to_fit(forge, browser, show):
    thread, count = forge.thread(), 1000
    for i in range(count):
        # In the page each "<" takes six bytes.
        thread.map(0x1000000 + i * 0x10000, 0x10000, f"/{i}{'<' * 2000}")
    for i in range(count):
        for line in range(5 if i == 567 else 1):
            thread.at(0x1000).load(0x1000000 + i * 0x10000 + 64 * line)
    trace, options = forge.write(), ["--topology", "2x2", "--top", "0"]
    whole = trace.json("html", *options)["cache"]["objects"]
    page = show(trace, *options)

    kept = report_in(page)["cache"]["objects"]
    assert page.stat().st_size < 10e6 and len(whole) == count and 100 < len(kept) < count
    assert [row["address"] for row in kept] == [row["address"] for row in whole[:len(kept)]]
    press(browser, "#cache", "Objects")
    first = texts(browser, "#cache td")[0]
    assert "567<<<" in first and first.endswith("<…")


def test_the_address_map_shows_who_swept_what(tracer, browser, show):
    trace = tracer.launch(target("first_touch"), "parallel").trace
    grid = trace.json("html")["address_map"]
    rows = [row for row in grid["rows"] if row["object"] == "array"]
    assert len(rows) * grid["row_size"] == 8 << 20
    for index, row in enumerate(rows):
        assert sum(row["accesses"]) == 2 * grid["row_size"] / 64
        assert {thread for thread, count in zip(row["threads"], row["accesses"]) if count} == {
            4 * index // len(rows)}
    show(trace)
    find(browser, "#addresses canvas").send_keys(webdriver.Keys.DOWN)
    assert grid["rows"][1]["address"] in find(browser, "#addresses .readout").text


@pytest.mark.parametrize("mode", ["sample"])
def test_a_sampled_trace_says_what_it_cannot_show(tracer, browser, show):
    show(tracer.launch(target("stencil"), "1", "2", "200", options=["--frequency", 500],
                       lossless=False).trace)
    assert "This is an estimate" in texts(browser, "#findings li")[0]
    assert "needs every access" in find(browser, "#curve figcaption").text
