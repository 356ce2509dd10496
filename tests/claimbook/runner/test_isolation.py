"""Isolated tasks, which leave the user's files as they were, and what forked checks share."""

import os

import pytest

from claimbook.checks.collectors.python import collect_checks
from claimbook.runner.executors import open_executor
from claimbook.runner.task import Task

FILE_OPERATIONS = """
    import shutil, sqlite3, tempfile
    Path('data/old.txt').write_text('new')
    with open('data/log.txt', 'a') as log: log.write('2')
    os.makedirs('out/deep'); shutil.copy2('data/log.txt', 'out/deep/copy.txt')
    os.rename('data/moved.txt', 'out/moved.txt'); os.remove('data/removed.txt'); shutil.rmtree('tree')
    os.symlink('../data/kept.txt', 'out/link'); Path('out/link').write_text('linked'); os.chmod('data/log.txt', 0o600)
    with tempfile.NamedTemporaryFile(dir='data', delete=False) as f: f.write(b'replaced')
    os.replace(f.name, 'data/replaced.txt')
    sqlite3.connect('out/rows.db').executescript('CREATE TABLE t (x); INSERT INTO t VALUES (1)')
    os.system('sed s/new/shell/ data/old.txt > out/deep/shell.txt; cd out/deep && mv shell.txt renamed.txt')
    Path('../beside.txt').write_text('beside')
    Path('out/run').write_text('#!/bin/sh'); os.chmod('out/run', 0o700); assert os.system('out/run') == 0
    files = sorted(path for top in ('data', 'out', 'tree') for path in Path(top).rglob('*.txt'))
    run.table('t', [{str(path): path.read_text() for path in [*files, Path('../beside.txt')]}])
"""


def run_task(lab, name, **options):
    (check,) = collect_checks(path := f"checks/{name}.py", (lab.root / path).read_bytes()).checks
    with open_executor(lab.root, [check]) as executor:
        return executor.run_task(Task(check, **options), lambda: False)


def snapshot_files(directory):
    paths = (path for path in directory.rglob("*") if ".claimbook" not in path.parts)
    return {
        path: path.is_file() and (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns) for path in paths
    }


def test_an_isolated_task_sees_its_own_changes_and_leaves_none(lab, tmp_path, is_traced):
    for name in ("old", "log", "moved", "removed", "kept", "replaced"):
        lab.write(f"data/{name}.txt", "1")
    lab.write("tree/branch/leaf.txt", "1")
    (tmp_path / "beside.txt").write_text("1")
    lab.check("a", FILE_OPERATIONS)
    before = snapshot_files(tmp_path)
    isolated = run_task(lab, "a", isolated=True)
    assert isolated.details == ("", "") and snapshot_files(tmp_path) == before
    plain = run_task(lab, "a")
    assert isolated.outcome.findings == plain.outcome.findings and len(plain.outcome.findings[0].data["columns"]) == 8


def test_a_substituted_file_is_seen_by_python_and_by_child_processes(lab, is_traced):
    lab.write("models/m.py", "def fit(): return 1")
    lab.write("data/x", "1")
    lab.write("data/hidden", "1")
    body = "import m, subprocess; run.value('x', m.fit() + int(subprocess.check_output(['cat', 'data/x'])))"
    lab.check("a", f"{body}\nrun.value('count', len(os.listdir('data')))")
    substitutions = {"models/m.py": b"def fit(): return 20", "data/x": b"300", "data/hidden": None}
    assert [finding.estimate for finding in run_task(lab, "a", substitutions=substitutions).outcome.findings] == [
        320,
        1,
    ]
    assert [finding.estimate for finding in run_task(lab, "a").outcome.findings] == [2, 2]


@pytest.mark.parametrize("seeding", ["np.random.default_rng(0)", "np.random.RandomState(0)", "random.Random(0)"])
def test_a_seed_offset_varies_a_fixed_seed(lab, seeding):
    lab.check("a", f"import random, numpy as np; run.value('x', {seeding}.random())")
    plain, varied = (run_task(lab, "a", seed_offset=offset).outcome.findings[0].estimate for offset in (0, 1))
    assert plain == eval(seeding, {"np": __import__("numpy"), "random": __import__("random")}).random() != varied


def test_a_library_is_imported_once_and_no_state_passes_between_checks(lab, site_packages):
    site_packages.install_package("heavy", "1", "import os\nIMPORTER = os.getpid()\nCALLS = []")
    body = "heavy.CALLS.append(1); run.value('calls', len(heavy.CALLS), equals=1); run.value('pid', heavy.IMPORTER)"
    for name in "abc":
        lab.check(name, body, top="import heavy")
    lab.check("other", "run.expect('x', 'heavy' not in sys.modules)")
    lab.verify_all_hold()
    assert len({lab.get_values(name)["pid"] for name in "abc"}) == (1 if os.uname().sysname == "Linux" else 3)
    assert ["package:heavy-dist" in lab.list_runs(name)[0].inputs for name in ("a", "c", "other")] == [
        True,
        True,
        False,
    ]


def test_an_import_that_a_fork_would_break_is_made_by_the_check_itself(lab, site_packages):
    threaded = (
        "import threading, time\nTHREAD = threading.Thread(target=time.sleep, args=[60], daemon=True); THREAD.start()"
    )
    site_packages.install_package("threaded", "1", threaded)
    site_packages.install_package(
        "configured", "1", "import os\nMODE = os.getenv('MODE')\nTEXT = open('settings.txt').read()"
    )
    lab.write("settings.txt", "1")
    lab.check("thread", "run.expect('x', threaded.THREAD.is_alive())", top="import threaded")
    lab.check("variable", "run.expect('x', configured.MODE == 'a')", top="os.environ['MODE'] = 'a'\nimport configured")
    lab.check("preloaded", "run.expect('x', configured.MODE is None)", top="import configured")
    lab.verify_all_hold()
    lab.write("settings.txt", "2")
    assert lab.get_stale_checks() == {"variable", "preloaded"}
