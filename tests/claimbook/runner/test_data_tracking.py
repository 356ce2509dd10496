"""Which changes to files, variables and programs make a check run again, with the tracer and without."""

import os
import shutil
import socket
import sqlite3
import time
from threading import Thread
from xml.etree import ElementTree

import pytest

from lab import wait_until

LIBC = "import ctypes; ctypes.CDLL(None)"
READERS = {
    "opened": "open('checks/data/x.bin').read()",
    "thread": "import threading; threading.Timer(0.05, open, ['checks/data/x.bin']).start()",
    "descriptor": "os.open('x.bin', os.O_RDONLY, dir_fd=os.open('checks/data', os.O_RDONLY))",
    "relative": "os.chdir('checks'); open('../checks/./data/x.bin')",
    "native": f"{LIBC}.open(b'checks/data/x.bin', 0)",
    "library": "import reader; reader.read('checks/data/x.bin')",
    "pipeline": "os.system('cd checks; cat data/*.bin | wc -c')",
    "after_scratch": "import tempfile; tempfile.NamedTemporaryFile(dir='checks'); open('checks/data/x.bin')",
    "linked": "import tempfile\nwith tempfile.TemporaryDirectory() as t:\n"
    "    os.symlink(Path('checks', 'data').absolute(), t + '/d'); open(t + '/d/x.bin')",
}
CONSERVATIVE_READERS = {"native", "library", "pipeline"}


@pytest.fixture
def native_reader(site_packages):
    site_packages.install_package("reader", "1", f"import os\ndef read(path):\n    {LIBC}.open(os.fsencode(path), 0)")


def add_checks(lab, bodies):
    for name, body in bodies.items():
        lab.check(name, f"{body}\nrun.expect('x', True)", "replicates=1")


def test_a_change_to_data_is_noticed_however_it_was_read(lab, native_reader, is_traced):
    lab.write("checks/data/x.bin", "1")
    add_checks(lab, {**READERS, "bystander": "pass"})
    lab.check("declared", "run.expect('x', True)", "inputs=['checks/data/*']")
    lab.verify_all_hold()
    unrelated = lab.write("unrelated.txt", "")
    assert lab.get_stale_checks() == (set() if is_traced else CONSERVATIVE_READERS)
    unrelated.unlink()
    lab.write("checks/data/x.bin", "2")
    assert lab.get_stale_checks() == {*READERS, "declared"}


def test_a_file_that_appears_is_noticed_by_checks_that_listed_or_probed(lab, native_reader, is_traced):
    lab.write("checks/data/old", "")
    bodies = {
        "listed": "os.listdir('checks/data')",
        "globbed": "list(Path('checks').glob('data/n*'))",
        "globbed_by_name": "list(Path('checks', 'data').glob('new'))",
        "exists": "Path('checks', 'data', 'new').exists()",
        "is_file": "os.path.isfile('checks/data/new')",
        "tried": "try: open('checks/data/new')\nexcept OSError: pass",
        "tried_natively": "import reader; reader.read('checks/data/new')",
        "shell": "os.system('test -e checks/data/new')",
    }
    add_checks(lab, {**bodies, "bystander": "open('checks/data/old')"})
    lab.verify_all_hold()
    lab.write("checks/data/new", "")
    assert lab.get_stale_checks() == set(bodies)


def test_a_size_or_a_time_counts_only_when_the_code_uses_it(lab, is_traced):
    data = lab.write("data/x", "1")
    sizes = {"size": "os.path.getsize('data/x')", "entries": "[entry.stat().st_size for entry in os.scandir('data')]"}
    add_checks(lab, {**sizes, "time": "Path('data/x').stat().st_mtime", "exists": "os.path.exists('data/x')"})
    lab.verify_all_hold()
    os.utime(data, (0, 0))
    assert lab.get_stale_checks() == {"time"}
    lab.write("data/x", "22")
    assert lab.get_stale_checks() == {*sizes, "time"}


def test_the_permission_to_run_a_file_counts_only_when_the_code_uses_it(lab, is_traced):
    data = lab.write("data/x", "1")
    modes = {"access": "os.access('data/x', os.X_OK)", "mode": "os.stat('data/x').st_mode"}
    add_checks(lab, {**modes, "exists": "os.path.exists('data/x')"})
    lab.verify_all_hold()
    data.chmod(0o755)
    assert lab.get_stale_checks() == set(modes)


def test_rows_that_are_still_in_a_write_ahead_log_are_noticed(lab, is_traced):
    database = sqlite3.connect(lab.write("checks/data/rows", ""), isolation_level=None)
    database.executescript("PRAGMA journal_mode = wal; CREATE TABLE t (x); PRAGMA wal_checkpoint(truncate)")
    query = "sqlite3.connect('checks/data/rows').execute('SELECT * FROM t').fetchall()"
    lab.check("a", f"import sqlite3; run.expect('empty', not {query})")
    lab.verify_all_hold()
    database.execute("INSERT INTO t VALUES (1)")
    assert lab.verify() and lab.get_verdicts() == {"a": "fails"}
    database.close()


def test_data_outside_the_record_is_tracked_without_its_path_in_the_evidence(lab, tmp_path, is_traced):
    (outside := tmp_path / "far.csv").write_text("1")
    lab.check("a", "run.expect('x', open('../far.csv').read() == '1')")
    lab.verify_all_hold()
    assert tmp_path.name not in str(lab.list_runs("a"))
    outside.write_text("2")
    assert lab.verify() == {"a": "far.csv (outside the record) changed"}
    lab.root = shutil.copytree(lab.root, tmp_path / "elsewhere" / "lab")
    (tmp_path / "elsewhere" / "far.csv").write_text("1")
    assert lab.get_verdicts() == {"a": "stale"}


def test_a_repointed_link_is_noticed(lab, is_traced):
    for name in "12":
        lab.write(f"v{name}/x", name)
    (link := lab.root / "current").symlink_to("v1")
    lab.check("a", "run.expect('x', Path('current', 'x').resolve().read_text() == '1')")
    lab.verify_all_hold()
    link.unlink()
    link.symlink_to("v2")
    assert lab.get_verdicts() == {"a": "stale"}


def test_a_variable_counts_however_it_is_read(lab, site_packages, monkeypatch, is_traced):
    site_packages.install_package("tool", "1", "import os\ndef get_size(): return os.getenv('SIZE')")
    lab.write("run.sh", "echo ${SIZE:-0}")
    bodies = {
        "direct": "os.environ.get('SIZE')",
        "computed": "'size'.upper() in os.environ",
        "copied": "os.environ.copy().get('size'.upper())",
        "expanded": "os.path.expandvars('$SIZE')",
        "library": "import tool; tool.get_size()",
        "native": f"{LIBC}.getenv(b'SIZE')",
        "command": "os.system('echo $SIZE')",
        "script": "os.system('sh run.sh')",
    }
    forwarding = "import subprocess; subprocess.run(['true'], env={**os.environ, 'MODE': '1'})"
    add_checks(lab, {**bodies, "forwarding": forwarding, "bystander": "import tempfile; tempfile.gettempdir()"})
    lab.verify_all_hold()
    monkeypatch.setenv("TERM", "another")
    assert lab.get_stale_checks() == set()
    monkeypatch.setenv("SIZE", "small")
    assert lab.get_stale_checks() - (set() if is_traced else {"forwarding"}) == set(bodies)
    assert lab.verify("direct.it") == {"direct": "the environment variable SIZE is now set"}


def test_a_program_counts_by_name_and_version_and_evidence_is_valid_in_a_clone(lab, tmp_path, monkeypatch, is_traced):
    (program := tmp_path / "bin" / "measure").parent.mkdir()
    program.write_text("#!/bin/sh\necho 1 2>/dev/null\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    lab.check(
        "a", "import subprocess; run.value('x', int(subprocess.check_output('measure')), equals=1)", "replicates=1"
    )
    lab.verify_all_hold()
    assert {"program:measure", "program:sh"} <= lab.list_runs("a")[0].inputs.keys()
    assert [key for key in lab.list_runs("a")[0].inputs if ":/" in key or ":../" in key] == []
    lab.root = shutil.copytree(lab.root, tmp_path / "clone", ignore=shutil.ignore_patterns(".claimbook"))
    assert lab.get_stale_checks() == set()
    program.write_text("#!/bin/sh\necho 2\n")
    assert lab.get_stale_checks() == {"a"}


def test_a_connection_reruns_every_time_unless_it_stays_inside_the_process_tree(lab, is_traced):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()}).close()"
        internal = (
            "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
        )
        add_checks(lab, {"connects": connect, "internal": internal, "child": "os.system('true')"})
        lab.check("declared", f"{connect}\nrun.expect('x', True)", "inputs='checks/declared.py'")
        lab.verify()
        assert set(lab.get_verdicts().values()) == {"holds"}
        assert lab.verify().keys() == {"connects", "declared"}


def test_io_uring_is_unavailable_so_that_no_read_bypasses_the_tracer(lab, tracer):
    body = "import ctypes, errno\nctypes.CDLL(None, use_errno=True).syscall(425, 1, ctypes.create_string_buffer(120))"
    lab.check("a", f"{body}\nrun.expect('x', ctypes.get_errno() == errno.ENOSYS)")
    lab.verify_all_hold()


def test_a_periodic_signal_does_not_make_a_traced_call_fail(lab, tracer):
    body = """
        import signal
        signal.signal(signal.SIGALRM, lambda *_: None); signal.setitimer(signal.ITIMER_REAL, 1e-3, 1e-3)
        run.expect('x', all(os.path.exists('checks') for _ in range(2000)))
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    lab.check("a", body)
    lab.verify_all_hold()


def test_a_directory_of_many_files_is_one_input(lab):
    for index in range(150):
        lab.write(f"checks/data/many/{index}", "1")
    lab.check("a", "run.expect('x', all(open(f'checks/data/many/{n}').read() == '1' for n in range(150)))")
    lab.verify_all_hold()
    assert len(lab.list_runs("a")[0].inputs) < 10
    lab.write("checks/data/many/77", "2")
    assert lab.verify() and lab.get_verdicts() == {"a": "fails"}


def test_a_declared_input_that_is_missing_is_an_error(lab):
    lab.check("a", "run.expect('x', True)", "inputs=['dta/*.csv']")
    lab.verify()
    assert "dta/*.csv" in lab.get_error("a")


def test_the_font_scan_is_not_counted_and_a_lost_figure_is_drawn_again(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLCONFIGDIR", str(tmp_path / "matplotlib"))
    lab.check("a", "from matplotlib.figure import Figure\nrun.figure('f', Figure().subplots()); run.expect('x', True)")
    lab.verify_all_hold()
    assert list((tmp_path / "matplotlib").glob("fontlist*")) and lab.get_findings("a")["x"].basis == "exact"
    shutil.rmtree(tmp_path / "matplotlib")
    figure = lab.root / lab.get_findings("a")["f"].data
    figure.write_bytes(figure.read_bytes().replace(b"\n", b"\r\n"))
    assert not lab.verify() and ElementTree.parse(figure).getroot().tag.endswith("svg")
    figure.unlink()
    assert lab.get_verdicts() == {"a": "stale"}


@pytest.mark.parametrize(
    ("path", "use", "edits"),
    [
        ("models/m.py", "import m", ["X = 2"]),
        ("checks/data/x.txt", "open('checks/data/x.txt')", ["X = 2", "X = 1"]),
        ("checks/data/x.txt", f"{LIBC}.open(b'checks/data/x.txt', 0)", ["X = 2"]),
    ],
)
def test_an_edit_made_while_a_check_runs_leaves_it_stale(lab, is_traced, path, use, edits):
    def edit_file():
        wait_until((lab.root / "started").exists)
        for text in edits:
            time.sleep(0.01)
            lab.write(path, text)
        (lab.root / "started").unlink()

    lab.write(path, "X = 1")
    wait = "import time\nwith open('started', 'w') as f:\n    while os.fstat(f.fileno()).st_nlink: time.sleep(0.01)"
    lab.check("a", f"{use}\n{wait}\nrun.expect('x', True)", "timeout=60")
    Thread(target=edit_file, daemon=True).start()
    lab.verify()
    assert lab.get_verdicts() == {"a": "stale"} and not lab.get_error("a")
