import json

import pytest

from claimbook.checks.collectors.directives import DirectiveOptions
from claimbook.checks.collectors.registry import collect_check_file, scan_check_files
from claimbook.errors import SettingsError


@pytest.mark.parametrize("prefix", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_directive_gives_claims_and_options(tmp_path, prefix, newline):
    lines = [
        b"# claimbook: CLAIM-003, NOTE-001#C2 --cwd ./a --timeout=5 # why",
        b"println(1) # caf\xe9",
        b'#claimbook: --replicates 3 --inputs "a b/*" --inputs c --run "julia --project"',
    ]
    (check,) = collect_check_file(tmp_path, "checks/fit/slope.jl", prefix + newline.join(lines)).checks
    assert (check.id, check.claims, check.broken) == ("fit.slope", ("CLAIM-003", "NOTE-001#C2"), "")
    assert (check.timeout, check.replicates, check.inputs) == (5, 3, ("a b/*", "c"))
    assert DirectiveOptions(*check.options) == DirectiveOptions("julia", "a", "julia --project")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--timout=5", "not --timout"),
        ("--timeout nan", "--timeout must be"),
        ("--replicates 0", "--replicates must be"),
        ("--cwd ../a", "inside the record"),
        ("--run", "requires a value"),
        ('--run "bash', "quotation mark"),
        ("--assertions", "requires R"),
    ],
)
def test_invalid_directive_keeps_its_claims(tmp_path, options, cause):
    (check,), (problem,) = vars(
        collect_check_file(tmp_path, "checks/a.sh", f"# claimbook: A-1 {options}".encode())
    ).values()
    assert check.claims == ("A-1",) and cause in check.broken == problem.message


def test_declarations_in_strings_markdown_and_outputs_are_ignored(tmp_path):
    source = b'TEXT = """\n# claimbook: A-1\n@pytest.mark.claim("A-1")\ndef test_a(): pass\n"""'
    cells = [
        {"cell_type": "markdown", "source": "# claimbook: A-1"},
        {"cell_type": "code", "source": [], "outputs": [{"text": "# claimbook: A-1"}]},
    ]
    assert not collect_check_file(tmp_path, "checks/a.py", source).checks
    assert not collect_check_file(tmp_path, "checks/a.ipynb", json.dumps({"cells": cells}).encode()).checks


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("checks/a.py", b"# claimbook: A-1\ndef ("),
        ("checks/test_a.py", b'@pytest.mark.claim("A-1")\ndef ('),
        ("tests/test_a.py", b'@pytest.mark.claim("A-1")\ndef ('),
        ("checks/a.ipynb", b'<<<<<<< HEAD\n"# claimbook: A-1\\n", "SECRET"'),
    ],
)
def test_unparsable_file_is_one_broken_check_of_its_claims(tmp_path, path, source):
    (check,) = collect_check_file(tmp_path, path, source).checks
    assert check.claims == ("A-1",) and check.broken


def test_markers_are_inherited_and_combined(tmp_path):
    source = b"""
import pytest as pt
pytestmark = [pt.mark.slow, pt.mark.claim("A-1", timeout=5)]
second = pt.mark.claim("A-2", timeout=9)
@pt.fixture
def test_data(): pass
def helper(): pass
def test_plain(): pass
class TestOuter:
    @second
    def test_method(self): pass
"""
    result = collect_check_file(tmp_path, "tests/test_a.py", source)
    assert not result.problems
    assert [(check.id, check.claims, check.timeout) for check in result.checks] == [
        ("tests.test_a.test_plain", ("A-1",), 5),
        ("tests.test_a.TestOuter.test_method", ("A-1", "A-2"), 9),
    ]


def test_scan_finds_sources_and_shebangs_under_check_paths(tmp_path):
    expected_paths = {"checks/a.R", "checks/tool", "top.sh", "analysis/b.pl", "tests/test_a.py"}
    for path in [*expected_paths, "checks/data/a.R", "checks/a.R~", "venv/a.py", "venv/pyvenv.cfg", "site/a.py"]:
        (tmp_path / path).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / path).write_text("#!/bin/sh")
    (tmp_path / "checks/notes").write_text("text")
    (tmp_path / "pyproject.toml").write_text('[tool.claimbook]\ncheck_paths = [".", "analysis/"]')
    assert scan_check_files(tmp_path).keys() == expected_paths
    assert collect_check_file(tmp_path, "analysis/b.pl", b"#!/bin/perl\n# claimbook: A-1").checks[0].id == "b"
    (tmp_path / "pyproject.toml").write_text('[tool.claimbook]\ncheck_paths = ["../other"]')
    with pytest.raises(SettingsError, match="inside the record"):
        scan_check_files(tmp_path)
