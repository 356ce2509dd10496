"""The manual says what the code does."""

import re
import runpy
from pathlib import Path

import pytest

from claimbook.entries.reader import read_entry
from claimbook.entries.references import make_slug

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def read_page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def list_code_blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", read_page(name), re.DOTALL)


@pytest.mark.parametrize(
    ("name", "function"),
    [("commands", "render_commands_page"), ("python-api", "render_api_page")],
)
def test_the_reference_has_every_command_option_and_public_name(name, function):
    def find_names(page):
        return set(re.findall(r"^## .*|--[a-z-]+|^\w+\.\w+(?=\()", page, re.MULTILINE))

    expected = runpy.run_path(str(ROOT / "docs/make_reference.py"))[function]()
    assert find_names(read_page(f"reference/{name}.md")) == find_names(expected), "Run docs/make_reference.py."


def test_the_python_and_sql_examples_run_and_the_columns_exist(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    exec("\n".join(list_code_blocks("reference/database.md", "python")), scope)
    assert scope["record"].sql(*list_code_blocks("reference/database.md", "sql")).columns == [
        "claim",
        "check_id",
        "code",
    ]
    tables = re.findall(r"^\| `(\w+)` \|.*\| (`.*) \|$", read_page("reference/database.md"), re.MULTILINE)
    assert len(tables) > 15
    for table, columns in tables:
        assert set(re.findall(r"`(\w+)`", columns)) <= set(scope["record"].sql(f"SELECT * FROM {table}").columns)


def test_the_example_entry_reads_cleanly():
    entry = read_entry("record/NOTE-001.md", list_code_blocks("reference/record.md", "markdown")[0].encode())
    assert (len(entry.claims), len(entry.quotes), len(entry.notes), entry.problems) == (1, 1, 1, [])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\(([^:)#]*)(?:#([^)]*))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in map(make_slug, re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE))
