"""Which edits to code make a check run again."""

import os
import py_compile
import shutil
from pathlib import Path

import pytest

from claimbook.fingerprints import current
from lab import Lab

LOAD_BY_PATH = (
    "import importlib.util as u; spec = u.spec_from_file_location('m', 'lib/by_path.py'); "
    "spec.loader.exec_module(m := u.module_from_spec(spec)); LIMIT = m.LIMIT"
)
IMPORTERS = {
    "models/deep/limit.py": "from deep.top import LIMIT",
    "checks/helper.py": "from helper import LIMIT",
    "checks/sibling.py": "from .sibling import LIMIT",
    "lib/extra.py": "sys.path.insert(0, 'lib'); from extra import LIMIT",
    "lib/script.py": "import runpy; LIMIT = runpy.run_path('lib/script.py')['LIMIT']",
    "lib/by_path.py": LOAD_BY_PATH,
}
MODEL = """
    def fit(): return 1
    def plot(): return 1
    def by_name(): return 1
    def inspected(scale=1): return 1
    class Model:
        def predict(self): return 1
        def unused(self): return 1
"""


def test_a_same_size_edit_to_imported_code_is_used_and_undoing_it_reuses_the_run(lab, is_traced):
    lab.write("models/deep/top.py", "from .limit import LIMIT")
    for index, (path, body) in enumerate(IMPORTERS.items()):
        lab.write(path, "LIMIT = 1")
        lab.check(f"c{index}", f"{body}\nrun.value('x', LIMIT, below=2)")
    lab.verify_all_hold()
    for path in IMPORTERS:
        status = (lab.root / path).stat()
        py_compile.compile(lab.root / path)
        os.utime(lab.write(path, "LIMIT = 3"), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert lab.verify() == {f"c{index}": f"{path} changed" for index, path in enumerate(IMPORTERS)}
    assert set(lab.get_verdicts().values()) == {"fails"}
    for path in IMPORTERS:
        lab.write(path, "LIMIT = 1")
    assert not lab.verify() and set(lab.get_verdicts().values()) == {"holds"}


def test_only_the_functions_that_a_check_reached_are_its_inputs(lab, is_traced):
    lab.write("models/m.py", MODEL)
    lab.check("call", "run.expect('x', fit() == 1)", top="from m import fit, plot\ndef spare(): return 1")
    lab.check("dynamic", "import m; run.expect('x', getattr(m, 'by' + '_name')() == 1)")
    lab.check("method", "import m; run.expect('x', m.Model().predict() == 1)")
    lab.check("signature", "import inspect, m; run.expect('x', 'scale=1' in str(inspect.signature(m.inspected)))")
    lab.verify_all_hold()
    lab.edit("models/m.py", "plot(): return 1", "plot(): return 2")
    lab.edit("models/m.py", "unused(self): return 1", "unused(self): return 2")
    lab.edit("checks/call.py", "spare(): return 1", "spare(): return 2")
    assert lab.get_stale_checks() == set()
    for name, old in {
        "call": "fit(): return 1",
        "dynamic": "name(): return 1",
        "method": "predict(self): return 1",
        "signature": "scale=1",
    }.items():
        lab.edit("models/m.py", old, new := old.replace("1", "2"))
        assert lab.get_stale_checks() == {name}
        lab.edit("models/m.py", new, old)


def test_adding_or_removing_a_function_counts_only_for_code_that_could_notice(lab):
    lab.write("models/m.py", MODEL)
    lab.check("plain", "import m; run.expect('x', m.fit() == 1)")
    lab.check("imports", "from m import plot; run.expect('x', True)")
    lab.check("probes", "import m; run.expect('x', not hasattr(m, 'fast'))")
    lab.verify_all_hold()
    lab.edit("models/m.py", "def fit", "def fast(): pass\ndef fit")
    assert lab.get_stale_checks() == {"probes"}
    lab.edit("models/m.py", "def plot", "def draw")
    assert lab.get_stale_checks() == {"probes", "imports"}


def test_a_crashed_check_depends_on_all_of_each_module_that_it_loaded(lab):
    lab.write("models/m.py", "import os\ndef fit(): os._exit(3)")
    lab.check("a", "import m; m.fit()")
    lab.verify()
    assert lab.get_verdicts() == {"a": "error"}
    lab.edit("models/m.py", "os._exit(3)", "pass")
    assert lab.get_verdicts() == {"a": "stale"}


def test_comments_touching_prose_moving_and_unloaded_code_rerun_nothing(lab, tmp_path, is_traced):
    for path in ("models/used.py", "models/unused.py"):
        lab.write(path, "X = 1\n")
    for path in ("checks/data/x.csv", "checks/data/other.csv"):
        lab.write(path, "1")
    body = """
        import importlib.metadata, used, warnings
        warnings.warn('shows source'); importlib.metadata.entry_points()
        run.expect('x', (Path(__file__).resolve().parent / 'data' / 'x.csv').read_text() == '1')
    """
    lab.check("a", body)
    lab.verify_all_hold()
    (lab.root / "models/used.py").write_bytes(b'"""Words."""\r\n# more words\r\nX = 1\r\n')
    lab.edit("checks/a.py", "=None):\n", '=None):\n    """Words."""  # more\n')
    for path in ("models/unused.py", "models/new.py", "checks/data/other.csv", "notes.txt"):
        lab.write(path, "X = 2\n")
    lab.write("record/cases.d/CASE-001.md", "---\ntitle: Prose\n---\nWords.\n")
    (lab.root / "checks/data/x.csv").touch()
    assert not lab.verify()
    lab.root = lab.root.rename(tmp_path / "moved [1]")
    assert not lab.verify()
    lab.root = shutil.copytree(lab.root, tmp_path / "clone", ignore=shutil.ignore_patterns(".claimbook"))
    assert not lab.verify() and lab.get_verdicts() == {"a": "holds"}


def test_a_docstring_counts_when_code_reads_it(lab):
    lab.write("models/m.py", '"""yes"""')
    lab.check("a", "import m; run.expect('x', m.__doc__ == 'yes')")
    lab.verify_all_hold()
    lab.write("models/m.py", '"""no"""')
    assert lab.verify() and lab.get_verdicts() == {"a": "fails"}


def test_a_new_file_that_would_win_an_import_is_noticed(lab, site_packages, is_traced):
    site_packages.install_package("tool", "1", "X = 1")
    lab.write("checks/helper.py", "X = 1")
    lab.write("models/pack/part.py", "X = 1")
    lab.check("package", "import tool; run.expect('x', True)")
    lab.check("sub/near", "import helper; run.expect('x', True)")
    lab.check("part", "import pack.part; run.expect('x', True)")
    lab.check("optional", "try: import fast\nexcept ImportError: run.expect('x', True)")
    lab.check("random", "import random; run.expect('x', bool(random.Random))")
    lab.verify_all_hold()
    for path in ("models/tool.py", "checks/sub/helper.py", "models/pack/part/__init__.py", "models/fast.py"):
        lab.write(path, "X = 2")
    assert lab.get_stale_checks() == {"package", "sub/near", "part", "optional"}


def test_another_version_of_a_package_or_an_edit_inside_it_is_noticed(lab, site_packages):
    site_packages.install_package("used", "2.3", "X = 1")
    site_packages.install_package("unused", "1", "")
    lab.check("a", "import used; run.expect('x', used.X == 1)")
    lab.verify_all_hold()
    site_packages.install_package("unused", "2", "")
    assert not lab.verify()
    site_packages.install_package("used", "2.4", "X = 1")
    assert lab.verify() == {"a": "used-dist 2.3 → 2.4"}
    site_packages.write("used/__init__.py", "X = 22")
    assert lab.verify() and lab.get_verdicts() == {"a": "fails"}


def test_an_editable_package_and_an_installed_bnpkit_count_by_function(lab, site_packages, tmp_path, monkeypatch):
    source = "def used(): return 1\ndef unused(): return 1"
    checkout = Lab(tmp_path / "checkout")
    checkout.write("mine/__init__.py", source)
    monkeypatch.syspath_prepend(checkout.root)
    site_packages.install_package("bnpkit", "1", source)
    lab.check("editable", "import mine; run.expect('x', mine.used() == 1)")
    lab.check("installed", "import bnpkit; run.expect('x', bnpkit.used() == 1)")
    lab.verify_all_hold()
    checkout.write("mine/__init__.py", source + "0")
    site_packages.install_package("bnpkit", "2", source + "0")
    assert not lab.verify()
    checkout.write("mine/__init__.py", source.replace("1", "2"))
    site_packages.install_package("bnpkit", "2", source.replace("1", "2"))
    assert lab.verify() == {"editable": "used in mine changed", "installed": "used in bnpkit changed"}
    assert set(lab.get_verdicts().values()) == {"fails"}


def test_another_python_or_other_statistical_code_is_noticed(lab, monkeypatch, tmp_path):
    lab.check("a", "run.expect('x', True)")
    lab.verify_all_hold()
    with monkeypatch.context() as patch:
        patch.setattr("sys.version", "3.99.0 (main)")
        assert lab.get_verdicts() == {"a": "stale"}
    copy = tmp_path / "claimbook"
    shutil.copytree(Path(current.__file__).parents[1] / "checks", copy / "checks")
    monkeypatch.setattr(current, "__file__", str(copy / "fingerprints" / "current.py"))
    (copy / "settings.py").write_text("X = 1")
    assert lab.get_verdicts() == {"a": "holds"}
    with open(copy / "checks" / "intervals.py", "a") as stream:
        stream.write("def extra(): pass")
    assert lab.get_verdicts() == {"a": "stale"}


@pytest.mark.parametrize("flag", ["-B", "-S"])
def test_a_python_child_loads_new_code_and_what_it_loaded_is_an_input(lab, is_traced, flag):
    status = (module := lab.write("models/m.py", "X = 0")).stat()
    py_compile.compile(module)
    lab.write("models/job.py", "import m; raise SystemExit(m.X)")
    body = f"import subprocess; run.expect('x', subprocess.call([sys.executable, '{flag}', 'models/job.py']) == 0)"
    lab.check("a", body, "replicates=1")
    lab.verify_all_hold()
    os.utime(lab.write("models/m.py", "X = 1"), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert lab.verify() and lab.list_runs("a")[-1].outcomes[0].findings[0].verdict == "fails"


def test_numba_never_serves_old_code_and_counts_what_it_compiled_or_loaded(lab, monkeypatch):
    lab.write("models/settings.py", "import os\nA = 1\nB = int(os.getenv('B', 0))")
    inner = "import numba, settings\n@numba.njit(cache=True)\ndef g(): return settings.A + settings.B\n"
    lab.write("models/inner.py", inner + "@numba.njit(cache=True)\ndef unused(): return 7")
    lab.write("models/outer.py", "import numba\nfrom inner import g\n@numba.njit(cache=True)\ndef f(): return g()")
    lab.check(
        "a", "run.value('f', outer.f(), above=0); run.value('hits', len(outer.f.stats.cache_hits))", top="import outer"
    )

    def rerun_check():
        assert lab.verify()
        return lab.get_values("a")

    assert rerun_check() == {"f": 1, "hits": 0}
    lab.edit("checks/a.py", "above=0", "above=-1")
    assert rerun_check() == {"f": 1, "hits": 1}
    lab.edit("models/inner.py", "return 7", "return 8")
    assert lab.get_stale_checks() == set()
    lab.edit("models/inner.py", "return settings.A", "return 2 * settings.A")
    assert lab.get_stale_checks() == {"a"}
    lab.edit("models/inner.py", "2 * ", "")
    lab.edit("models/settings.py", "A = 1", "A = 2")
    assert rerun_check() == {"f": 2, "hits": 0}
    monkeypatch.setenv("B", "5")
    assert rerun_check() == {"f": 7, "hits": 0}


def test_numba_does_not_serve_an_old_method_that_it_reached_through_an_overload(lab):
    engine = """
        from numba import njit, types
        from numba.extending import overload_method
        overload_method(types.BaseNamedTuple, "score")(lambda self: self.instance_class.score)
        @njit(cache=True)
        def f(model): return model.score()
    """
    lab.write("models/engine.py", engine)
    lab.write("checks/mine.py", "import typing\nclass M(typing.NamedTuple):\n x: int\n def score(self): return 1")
    lab.check("a", "import engine, mine; run.value('f', engine.f(mine.M(0)), below=2)", "regimes={'p': 1, 'q': 2}")
    lab.verify(jobs=1)
    assert "function:code:checks/mine.py::M.score" in lab.list_runs("a")[0].inputs
    lab.edit("checks/mine.py", "return 1", "return 2")
    assert lab.verify() and lab.get_verdicts() == {"a": "fails"}
