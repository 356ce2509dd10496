"""A real Dask scheduler and real workers on loopback, each in a directory of its own."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
from threading import Thread

import psutil
import pytest

from claimbook import Record
from claimbook.errors import ClaimbookError, UsageError
from claimbook.evidence import store
from claimbook.runner.cluster import bundle, client
from claimbook.services.verify import Progress
from lab import Lab, wait_until

distributed = pytest.importorskip("distributed")


class Cluster:
    def __init__(self, directory):
        self.directory, self.processes = directory, {}

    def start(self, name, *arguments, **variables):
        (home := self.directory / name).mkdir()
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        with open(home / "log", "w") as log:
            environ = {**os.environ, "TMPDIR": str(home), **variables}
            self.processes[name] = subprocess.Popen(command, cwd=home, env=environ, stdout=log, stderr=log)

    def start_scheduler(self):
        file = self.directory / "scheduler.json"
        self.start("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False)

    def start_worker(self, name, **variables):
        self.start(name, "worker", self.address, "--no-nanny", "--nthreads", "1", "--name", name, **variables)

    def wait_for_workers(self, count):
        wait_until(lambda: len(self.client.nthreads()) == count)

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def find_worker_of(self, pid):
        """Return the name of the worker that has the process `pid` among its descendants."""
        ancestors = {process.pid for process in psutil.Process(pid).parents()}
        return next(name for name, process in self.processes.items() if process.pid in ancestors)


def is_alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def read_pid(directory):
    """Wait until a check has named a file in `directory` after its process id, and return that."""
    wait_until(lambda: list(directory.glob("*")))
    return int(next(directory.iterdir()).name)


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: [cluster.kill(name) for name in cluster.processes])
        cluster.start_scheduler()
        stack.enter_context(cluster.client)
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """With two workers."""
    while sum(process.poll() is None for process in shared_cluster.processes.values()) < 3:
        # A nanny would set this hash seed.
        shared_cluster.start_worker(f"worker{len(shared_cluster.processes)}", PYTHONHASHSEED="6640")
    shared_cluster.wait_for_workers(2)
    return shared_cluster


def test_findings_equal_a_local_runs_and_files_travel_once(lab, cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("SHIFT", "2")
    monkeypatch.setenv("SCALE", "3")
    monkeypatch.setattr(bundle, "MAX_BATCH_BYTES", 1000)
    lab.write("models/m.py", "def draw(rng, n): return rng.normal(size=n)")
    lab.write("checks/data/x.txt", "1" * 2500)
    (tmp_path / "beside.txt").write_text("22")
    body = """
        import m
        run.mean("m", m.draw, below=value)
        run.value("data", len(open("checks/data/x.txt").read()) + int(open("../beside.txt").read()))
        run.value("hash", hash("text") % 1000)
        run.value("variables", int(os.environ["SHIFT"]) * int(os.environ["scale".upper()]))
    """
    lab.check("a", body, "regimes={'p': 1, 'q': -1, 'r': 2}, inputs=['../beside.txt']")
    lab.check("where", f"run.expect('elsewhere', os.getcwd().startswith({str(cluster.directory)!r}))")
    sent, iter_batches = [], bundle.Bundle.iter_upload_batches
    monkeypatch.setattr(
        bundle.Bundle, "iter_upload_batches", lambda self, digests: sent.extend(digests) or iter_batches(self, digests)
    )

    lab.verify(scheduler=cluster.address)
    assert lab.get_verdicts() == {"a": "partial", "where": "holds"} and not lab.verify()
    lab.verify("a.it", rerun=True, scheduler=cluster.address)
    assert max(map(sent.count, sent)) <= 2
    lab.verify("a.it", rerun=True)
    remote, _, local = lab.list_runs("a")
    assert [outcome.findings for outcome in remote.outcomes] == [outcome.findings for outcome in local.outcomes]
    assert remote.inputs == local.inputs


def test_a_reader_that_ends_after_the_writer_runs_again_with_the_written_file(lab, cluster):
    lab.check("a", "Path('copy.txt').write_text('1'); run.expect('x', True)")
    lab.check("b", "run.expect('x', os.path.exists('copy.txt'))")

    # With one job, the writer's file arrives here after the files were sent, and before the reader ends.
    lab.verify(scheduler=cluster.address, jobs=1)
    assert lab.get_verdicts() == {"a": "holds", "b": "holds"}


def test_tracing_replicates_cached_results_and_written_files_work_on_a_worker(lab, cluster):
    model = "import random\nfrom claimbook import cache_result\n@cache_result\ndef draw(): return random.random()"
    lab.write("models/m.py", model)
    lab.write("checks/data/x.txt", "1")
    lab.check(
        "a", "import m; os.system('cp checks/data/x.txt copy.txt'); run.value('x', m.draw(), below=1)", "replicates=2"
    )
    lab.check("b", "run.expect('x', open('copy.txt').read() == '1')", "replicates=1")
    lab.verify(scheduler=cluster.address)
    assert lab.get_verdicts() == {"a": "holds", "b": "holds"} and (lab.root / "copy.txt").read_text() == "1"
    lab.verify("a.it", rerun=True)
    remote, local = lab.list_runs("a")
    assert (remote.outcomes[0].findings, remote.inputs) == (local.outcomes[0].findings, local.inputs)


@pytest.mark.parametrize(
    ("error", "is_version_mismatch"),
    [(ModuleNotFoundError("No module named 'claimbook'"), True), (MemoryError("full"), False)],
)
def test_only_an_import_failure_is_blamed_on_versions(error, is_version_mismatch):
    with pytest.raises(ClaimbookError, match=type(error).__name__) as raised, client.translate_errors():
        raise error
    assert ("this version" in str(raised.value)) == is_version_mismatch


def test_a_crash_or_a_file_that_was_not_sent_is_an_error_and_no_worker_is_lost(lab, cluster):
    lab.write("loose.txt", "1")
    lab.write("loose_module.py", "")
    lab.check("crash", "import ctypes; ctypes.string_at(0)")
    lab.check("looks", "run.expect('x', not os.path.exists('loose.txt'))")
    lab.check("imports", "import loose_module")
    lab.verify(scheduler=cluster.address)
    assert set(lab.get_verdicts().values()) == {"error"} and len(cluster.client.nthreads()) == 2
    assert "SIGSEGV" in lab.get_error("crash")
    assert "loose.txt" in lab.get_error("looks") and "inputs=" in lab.get_error("imports")


def test_the_task_of_a_worker_killed_mid_run_is_run_again(lab, cluster):
    # The first attempt hangs until its worker is killed.
    body = f"""
        import time
        try: os.mkdir({str(cluster.directory / "first")!r})
        except FileExistsError: run.mean("m", lambda rng, n: rng.normal(size=n), below=1)
        else: Path({str(cluster.directory / "first")!r}, str(os.getpid())).touch(); time.sleep(600)
    """
    lab.check("a", body)

    def kill_worker():
        cluster.kill(cluster.find_worker_of(read_pid(cluster.directory / "first")))

    Thread(target=kill_worker, daemon=True).start()
    lab.verify(scheduler=cluster.address)
    assert lab.get_verdicts() == {"a": "holds"} and len(cluster.client.nthreads()) == 1
    wait_until(lambda: not is_alive(read_pid(cluster.directory / "first")))
    lab.verify(rerun=True)
    remote, local = lab.list_runs("a")
    assert remote.outcomes[0].findings == local.outcomes[0].findings


def test_an_interrupted_command_leaves_no_check_running_on_a_worker(lab, cluster):
    (pid_directory := cluster.directory / "interrupted").mkdir()

    class Interrupt(Progress):
        def on_finished(self, run):
            read_pid(pid_directory)
            raise KeyboardInterrupt

    lab.check("a", "run.expect('x', True)")
    lab.check(
        "b", f"import ctypes; Path({str(pid_directory)!r}, str(os.getpid())).touch(); ctypes.PyDLL(None).sleep(600)"
    )
    with pytest.raises(KeyboardInterrupt):
        Record(lab.root).verify(scheduler=cluster.address, progress=Interrupt())
    wait_until(lambda: not is_alive(read_pid(pid_directory)))
    assert lab.get_verdicts() == {"a": "holds", "b": "stale"}


@pytest.mark.parametrize("importer", ["tool; tool.X", "importlib; importlib.import_module('tool')"])
def test_a_worker_with_another_version_is_refused_with_the_difference(lab, cluster, tmp_path, monkeypatch, importer):
    def install_tool(name, version):
        directory = Lab(tmp_path / name)
        directory.write("tool.py", "X = 1")
        directory.write(f"tool-{version}.dist-info/RECORD", "tool.py,,\n")
        return str(directory.root)

    def add_to_path(directory, workers=None):
        cluster.client.run(exec, f"import sys; sys.path.insert(1, {directory!r})", {}, workers=workers)

    monkeypatch.syspath_prepend(install_tool("here", "2.0"))
    add_to_path(install_tool("there", "1.0"))
    lab.check("a", f"import {importer}; run.expect('x', True)", "regimes={'p': 1, 'q': 2}")
    with pytest.raises(ClaimbookError, match=r"refused: tool is 1\.0 there and 2\.0 here"):
        lab.verify(scheduler=cluster.address)
    assert not (lab.root / store.EVIDENCE_DIRECTORY).exists()
    add_to_path(install_tool("fixed", "2.0"), list(cluster.client.nthreads())[:1])
    lab.verify(scheduler=cluster.address)
    assert lab.get_verdicts() == {"a": "holds"}
    for name in ("there", "fixed"):
        shutil.rmtree(tmp_path / name)


@pytest.mark.parametrize("address", ["", "tcp://127.0.0.1:port", "foo://127.0.0.1:1", "127.0.0.1:99999"])
def test_a_malformed_address_is_a_usage_error(lab, address):
    lab.check("a", "run.expect('x', True)")
    with pytest.raises(UsageError, match="not a scheduler's address"):
        lab.verify(scheduler=address)


def test_an_address_that_does_not_answer_is_one_clear_error(lab, monkeypatch):
    monkeypatch.setattr(client, "CONNECT_TIMEOUT_SECONDS", 0.3)
    lab.check("a", "run.expect('x', True)")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ClaimbookError, match="no Dask scheduler answers"):
            lab.verify(scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


def test_a_pytest_test_gets_its_configuration_fixtures_and_data(lab, cluster):
    lab.write("record/CLAIM-001.md", "---\ntitle: The value is 3\n---\n")
    lab.write("pyproject.toml", "[tool.pytest.ini_options]\nxfail_strict = true\n")
    lab.write("tests/value.txt", "3")
    lab.write("tests/conftest.py", "import pytest\n@pytest.fixture\ndef x(): return open('tests/value.txt').read()")
    lab.write("tests/test_x.py", "import pytest\n@pytest.mark.claim('CLAIM-1')\ndef test_x(x): assert x == '3'")
    (claim,) = Record(lab.root).verify(scheduler=cluster.address).claims
    assert (claim.verdict, claim.reason, lab.verify()) == ("holds", "", {})
