"""Real browsers, and the showcase's site."""

import os
import shutil

import jinja2
import pytest
from playwright.sync_api import sync_playwright

from showcase import create_showcase


@pytest.fixture(scope="package")
def find_browser():
    def find_program(*names):
        program = next(filter(None, map(shutil.which, names)), None)
        if not program:
            report = pytest.fail if os.environ.get("CLAIMBOOK_REQUIRE_BROWSER") else pytest.skip
            report(f"the site was not tested in {names[0]}, which is not on PATH")
        return program

    return find_program


@pytest.fixture(scope="package")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="package")
def browser(playwright, find_browser):
    return playwright.chromium.launch(executable_path=find_browser("chromium", "chromium-browser", "google-chrome"))


@pytest.fixture
def open_tab(browser):
    """Open tabs that fail the test on any error in the console, other than an expected 404 or a stopped server."""
    errors, tabs = [], []

    def record_message(message):
        if message.type == "error" and not any(text in message.text for text in ignored_errors):
            errors.append(message.text)

    def open_new_tab(**options):
        tab = browser.new_page(**options)
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.on("console", record_message)
        tabs.append(tab)
        return tab

    ignored_errors = open_new_tab.ignored_errors = []
    yield open_new_tab
    for tab in tabs:
        tab.close()
    assert errors == []


@pytest.fixture
def tab(open_tab):
    return open_tab()


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    return create_showcase(tmp_path_factory.mktemp("showcase")).record.build(verify=False).index.parent


@pytest.fixture(scope="package", autouse=True)
def share_compiled_templates(tmp_path_factory):
    """Compile the templates once for all records, since that is most of the time of a small build."""
    cache = jinja2.FileSystemBytecodeCache(str(tmp_path_factory.mktemp("templates")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jinja2, "FileSystemBytecodeCache", lambda *arguments: cache)
        yield
