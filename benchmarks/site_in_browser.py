"""How much a search loads and how long it takes, and how long the claims' filter takes, in Chromium from disk."""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from playwright.sync_api import Page, sync_playwright

from claimbook import Record
from synthetic import TextGenerator, write_record
from timing import show_target

# From the input event until the page has been drawn with the answer.
_TIMING_SCRIPT = """([input, answer, text]) => new Promise((resolve) => {
  const startTime = performance.now(), target = document.querySelector(answer);
  const finish = () => requestAnimationFrame(() => resolve(performance.now() - startTime));
  new MutationObserver(() => /^Loading/.test(target.textContent) || finish()).observe(target, { childList: true });
  Object.assign(document.querySelector(input), { value: text }).dispatchEvent(new Event("input", { bubbles: true }));
})"""


def time_query(tab: Page, page: Path, selectors: tuple[str, str], text: str) -> tuple[float, float]:
    """Return the milliseconds that the query `text` takes on a newly opened `page`, and the kilobytes that it loads."""
    requested_urls: list[str] = []
    tab.on("request", record_request := lambda request: requested_urls.append(request.url))
    tab.goto(page.as_uri())
    tab.focus(selectors[0])
    tab.wait_for_timeout(300)  # As long as it takes to begin typing.
    milliseconds = tab.evaluate(_TIMING_SCRIPT, [*selectors, text])
    tab.remove_listener("request", record_request)
    files = [Path(unquote(urlsplit(url).path)) for url in requested_urls]
    return milliseconds, sum(file.stat().st_size for file in files if file.parent.name == "search") / 1000


def measure_site(site: Path) -> None:
    writer = TextGenerator(10, 1)
    queries = [writer.draw_words(size, size) for size in (1, 2, 3, 4) for _ in range(8)]
    queries += [word[:3] for word in writer.vocabulary[300:306]] + ["NOTE-17"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab, filters = browser.new_page(), ("[name=q]", ".filters output")
        searches = [
            time_query(tab, site / "lists/index.html", (".search input", ".results > p"), query) for query in queries
        ]
        tab.goto(f"{(site / 'claims/index.html').as_uri()}?q={queries[0]}")
        load_time_handle = tab.wait_for_function(
            "/ of /.test(document.querySelector('output').value) && performance.now()"
        )
        load_time = load_time_handle.json_value()
        filter_time = statistics.median(tab.evaluate(_TIMING_SCRIPT, [*filters, query]) for query in queries[8:15])
    times, sizes = zip(*searches, strict=True)
    print(f"median of {len(queries)} searches: {statistics.median(times):.0f} ms, {statistics.median(sizes):.0f} kB")
    show_target("slowest search, ms", max(times), at_most=200)
    show_target("largest search, kB", max(sizes), at_most=1000)
    print(f"claims: {load_time:.0f} ms to open with a filter, and {filter_time:.0f} ms for each filter after that")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=10_000)
    parser.add_argument("--site", type=Path, help="a site that is already built from the synthetic record")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if not options.site:
            write_record(Path(directory), options.entries)
        measure_site(options.site.resolve() if options.site else Record(directory).build().index.parent)


if __name__ == "__main__":
    main()
