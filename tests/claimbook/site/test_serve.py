"""`serve`, as a process and through the API."""

import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from queue import Queue
from threading import Event, Thread

import httpx
import pytest
from playwright.sync_api import expect

from claimbook.errors import UsageError
from claimbook.services.serve import Watcher
from claimbook.site.server import run_server
from claimbook.utils import files
from lab import wait_until
from scratch import Scratch
from showcase import read_files

BANNER = "[id='serve.banner']"
PASSING_CHECK = '@check("NOTE-1#C1")\ndef one(run):\n    run.expect("so", True)\n'


class RecordingWatcher(Watcher):
    def __init__(self):
        self.urls, self.runs, self.errors, self.cancellations = Queue(), Queue(), Queue(), Queue()
        self.on_ready, self.on_failed, self.on_cancelled = self.urls.put, self.errors.put, self.cancellations.put

    def on_verified(self, verification):
        self.runs.put(verification.ran)


@pytest.fixture
def scratch(tmp_path):
    scratch = Scratch(tmp_path)
    scratch.write_reading(rows=2)
    return scratch


@contextmanager
def start_serving(scratch):
    watcher, stop = RecordingWatcher(), Event()
    thread = Thread(target=scratch.record.serve, kwargs={"port": 0, "watcher": watcher, "stop": stop})
    thread.start()
    try:
        watcher.url = watcher.urls.get(timeout=60)
        yield watcher
    finally:
        stop.set()
        thread.join()


@pytest.fixture
def watcher(scratch):
    with start_serving(scratch) as watcher:
        assert watcher.runs.get(timeout=60) == []
        yield watcher


def fetch_url(url, **options):
    return httpx.get(url, trust_env=False, **options)


def test_saving_reruns_the_affected_check_and_reloads_the_page(scratch, watcher, tab):
    tab.goto(watcher.url + "entries/NOTE-001.html")
    scratch.write_checks("first", '@check("NOTE-1#C1")\ndef one(run):\n    run.expect("so", True)\n')
    tab.wait_for_selector("#C1 .verdict.holds")
    assert watcher.runs.get(timeout=60) == ["first.one"]
    scratch.write_checks("second", '@check("NOTE-1#C2")\ndef two(run):\n    raise ValueError(str(6 * 7) + "nd row")\n')
    tab.wait_for_selector("#C2 .verdict.error")
    assert watcher.runs.get(timeout=60) == ["second.two"]
    wait_until(lambda: "42nd row" in fetch_url(watcher.url + "checks/second.two.html").text)
    assert "42nd row" not in (scratch.root / "site/checks/second.two.html").read_text()
    scratch.write_reading(rows=2, body="A new sentence.")
    tab.wait_for_selector("text=A new sentence.")
    assert watcher.runs.empty()


def test_saving_a_hanging_check_cancels_its_run(scratch, watcher, tab):
    tab.goto(watcher.url + "entries/NOTE-001.html")
    scratch.write_checks("slow", 'import time\n@check("NOTE-1#C1")\ndef one(run):\n    time.sleep(500)\n')
    expect(tab.locator(BANNER)).to_have_text("Running slow.one.", timeout=30_000)
    scratch.write_reading(rows=2, body="Saved meanwhile.")
    tab.wait_for_selector("text=Saved meanwhile.")
    assert watcher.cancellations.empty()
    scratch.write_checks("slow", PASSING_CHECK)
    tab.wait_for_selector("#C1 .verdict.holds")
    assert watcher.cancellations.get_nowait() == ["slow.one"]
    expect(tab.locator(BANNER)).to_be_hidden()


@pytest.mark.parametrize(("path", "text"), [("templates/entry.html", "{% if %}"), ("pyproject.toml", "[tool")])
def test_a_broken_file_shows_a_banner_until_it_is_fixed(scratch, open_tab, path, text):
    open_tab.ignored_errors.extend(["404", "net::ERR"])
    tab = open_tab()
    scratch.write(path, text)
    with start_serving(scratch) as watcher:
        tab.goto(watcher.url + "entries/NOTE-001.html")
        for _ in ("at start-up", "later"):
            expect(tab.locator(BANNER)).to_contain_text(path, timeout=30_000)
            (scratch.root / path).unlink()
            expect(tab.locator(BANNER)).to_be_hidden(timeout=30_000)
            tab.wait_for_selector("text=Claim number 1")
            scratch.write(path, text)
        assert path in str(watcher.errors.get_nowait())


def test_another_verification_is_named_and_does_not_freeze_updates(scratch, watcher, tab):
    tab.goto(watcher.url + "entries/NOTE-001.html")
    with files.acquire_lock(scratch.root, "verify"):
        scratch.write_checks("first", PASSING_CHECK)
        expect(tab.locator(BANNER)).to_contain_text("Waiting for another claimbook verify", timeout=30_000)
        scratch.write_reading(rows=2, body="Saved meanwhile.")
        tab.wait_for_selector("text=Saved meanwhile.")
    tab.wait_for_selector("#C1 .verdict.holds")


def test_deleted_evidence_and_a_deleted_site_are_made_again(scratch, watcher):
    scratch.write_checks("first", PASSING_CHECK)
    assert watcher.runs.get(timeout=60) == ["first.one"]
    shutil.rmtree(scratch.root / "record/evidence")
    assert watcher.runs.get(timeout=60) == ["first.one"]
    wait_until(lambda: '"holds"' in (scratch.root / "site/claims.json").read_text())
    (scratch.root / "site").rename(scratch.root / ".trash")
    wait_until((scratch.root / "site/entries/NOTE-001.html").exists)


def test_a_reload_keeps_the_scroll_position_and_the_search(scratch, watcher, tab):
    scratch.write_reading(rows=2, body="Paragraph.\n\n" * 200)
    tab.goto(watcher.url + "entries/NOTE-001.html")
    tab.wait_for_selector("text=Paragraph.")
    tab.fill(".search input", "claim numb")
    tab.wait_for_selector(".results a")
    tab.evaluate("scrollTo(0, 3000)")
    scratch.write_reading(rows=2, body="Paragraph.\n\n" * 200 + "The end.")
    tab.wait_for_selector("text=The end.")
    expect(tab.locator(".results a").first).to_be_visible()
    expect(tab.locator(".search input")).to_be_focused()
    assert (tab.input_value(".search input"), tab.evaluate("scrollY")) == ("claim numb", 3000)


def test_a_draft_is_served_but_never_written_to_the_site(scratch, watcher):
    scratch.write_entry("CASE-001", "draft: true", "Unfinished.")
    wait_until(lambda: "not published" in fetch_url(watcher.url + "entries/CASE-001.html").text)
    assert not any(b"Unfinished" in data for data in read_files(scratch.root / "site").values())
    response = fetch_url(watcher.url + "entries/a/b.html")
    assert response.status_code == 404 and '<base href="/">' in response.text and 'type="search"' in response.text


def test_only_the_site_is_served_and_only_on_loopback(scratch, watcher):
    (scratch.root / "site/link.md").symlink_to(scratch.root / "record/notes.d/NOTE-001.md")
    assert watcher.url.startswith("http://127.0.0.1:") and fetch_url(watcher.url).status_code == 200
    for path in ("entries/", ".claimbook-site", "%2e%2e/record/notes.d/NOTE-001.md", "link.md", "%00"):
        assert fetch_url(watcher.url + path).status_code == 404
    assert fetch_url(watcher.url, headers={"Host": "elsewhere.invalid"}).status_code == 403


def test_a_port_in_use_is_refused(scratch):
    with run_server(scratch.root / "site", 0) as other, pytest.raises(UsageError, match="Choose another with --port"):
        scratch.record.serve(port=other.server_port)


def test_the_command_prints_its_address_and_ends_on_an_interrupt(scratch):
    command = [sys.executable, "-m", "claimbook", "-C", str(scratch.root), "serve", "--port", "0"]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=restore
    ) as run:
        try:
            assert "Claim number 1" in fetch_url(run.stdout.readline().removeprefix("Site: ").strip()).text
        finally:
            run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == 0
