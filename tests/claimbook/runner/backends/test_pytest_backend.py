import subprocess
import sys
import textwrap

CONFTEST = """
    from pathlib import Path
    import pytest

    @pytest.fixture
    def total():
        return sum(map(float, (Path(__file__).parent / "data.txt").read_text().split()))

    @pytest.fixture
    def broken_fixture():
        assert False
"""


def write_tests(project, bodies):
    """Write a marked test for each item of `bodies`, whose key is the test's signature."""
    source = "import random, unittest\nimport pytest\nimport kettle\n"
    for signature, body in bodies.items():
        decorator, _, signature = signature.rpartition("\n")
        claim = project.add_claim(f"tests.test_fit.test_{signature.partition('(')[0]}")
        source += (
            f'{decorator}\n@pytest.mark.claim("{claim}")\ndef test_{signature}:\n{textwrap.indent(body, "    ")}\n'
        )
    project.write("tests/test_fit.py", source + "def test_unmarked():\n    open('unmarked-ran', 'w')\n")
    project.write("tests/conftest.py", CONFTEST)
    project.write("tests/data.txt", "0.1 0.2")
    project.write("models/kettle.py", "def boil(litres):\n    assert litres > 0\n    return 100\n")


def test_outcomes_become_verdicts(project):
    cases = {
        "passes(total)": ("assert total == pytest.approx(0.3)", "holds"),
        "fails()": ("assert kettle.boil(1) == 90, 'SEC' + 'RET'", "fails"),
        "does_not_raise()": ("with pytest.raises(ValueError):\n    pass", "fails"),
        "helper_fails()": ("unittest.TestCase().assertEqual(1, 2)", "fails"),
        "raises()": ("raise KeyError('SEC' + 'RET')", "error"),
        "precondition()": ("kettle.boil(0)", "error"),
        "fixture(broken_fixture)": ("pass", "error"),
        "returns()": ("return 1 == 2", "error"),
        "skips()": ("pytest.skip()", "inconclusive"),
        "@pytest.mark.xfail\nexpected_failure()": ("assert 1 == 2", "fails"),
        "finding(claimbook_run)": ("claimbook_run.value('x', 2, below=1)", "fails"),
        "@pytest.mark.parametrize('n', [1, 2])\nregimes(n)": ("assert n == 1", "partial"),
    }
    write_tests(project, {signature: body for signature, (body, _) in cases.items()})
    project.write("pytest.ini", "[pytest]\naddopts = -n 2 -m slow -x --strict-markers --junitxml=report.xml\n")
    project.verify()
    assert list(project.get_verdicts().values()) == [verdict for _, verdict in cases.values()]
    assert [outcome.regime for outcome in project.list_runs("tests.test_fit.test_regimes")[-1].outcomes] == ["1", "2"]
    assert project.get_findings("tests.test_fit.test_passes")["the test passes"].basis == "exact"
    assert "SECRET" in project.get_error("tests.test_fit.test_raises")
    assert not any("SECRET" in path.read_text() for path in (project.root / "record").rglob("*.json"))
    assert not {"unmarked-ran", "report.xml", ".pytest_cache"} & {path.name for path in project.root.iterdir()}


def test_only_what_a_test_used_reruns_it(project):
    write_tests(project, {"data(total)": "assert total < 1", "model()": "assert kettle.boil(1) == 100"})
    project.verify_all_hold()
    project.write("tests/test_other.py", "def test_other(): pass")
    project.edit("tests/test_fit.py", "unmarked-ran", "other")
    assert not project.get_stale_checks()
    project.write("tests/data.txt", "0.1 0.3")
    assert project.get_stale_checks() == {"tests.test_fit.test_data"}
    project.write("tests/data.txt", "0.1 0.2")
    project.edit("models/kettle.py", "100", "99")
    assert project.get_stale_checks() == {"tests.test_fit.test_model"}
    project.write("conftest.py", "")
    assert len(project.get_stale_checks()) == 2


def test_random_test_is_replicated(project):
    write_tests(project, {"coin()": "assert random.random() < 0.5"})
    project.verify()
    finding = project.get_findings("tests.test_fit.test_coin")["the test passes"]
    assert (finding.verdict, finding.seed_count) == ("inconclusive", 10)


def test_classes_inherit_markers_and_import_errors_are_errors(project):
    source = f"""
        import unittest
        from pytest import mark

        class Shared:
            def test_inherited(self):
                assert self.size == 1

        @mark.claim("{project.add_claim("classes")}")
        class TestFit(Shared):
            size = 1

        @mark.claim("{project.add_claim("coroutine")}")
        async def test_without_event_loop():
            pass

        class Legacy(unittest.TestCase):
            @mark.claim("{project.add_claim("legacy")}")
            def test_sum(self):
                self.assertEqual(1 + 1, 3)
    """
    project.write("checks/test_classes.py", source)
    marker = f"pytestmark = pytest.mark.claim('{project.add_claim('import')}')"
    project.write("tests/test_import.py", f"import pytest, no_such_module\n{marker}\ndef test_it(): pass")
    assert "test_classes.TestFit.test_inherited" in project.verify()
    assert project.get_verdicts() == {"classes": "holds", "coroutine": "error", "legacy": "fails", "import": "error"}
    assert "no_such_module" in project.get_error("tests.test_import.test_it")


def test_plain_pytest_fails_a_test_whose_finding_fails(project):
    bodies = {f"below_{limit}(claimbook_run)": f"claimbook_run.value('x', 2, below={limit})" for limit in (1, 3)}
    write_tests(project, bodies)
    options = ["--strict-markers", "--disable-plugin-autoload", "-p", "claimbook.runner.backends.pytest_plugin"]
    command = [sys.executable, "-m", "pytest", "-o", "pythonpath=models", *options]
    output = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=False).stdout
    assert "1 failed, 2 passed" in output and "x: fails" in output
