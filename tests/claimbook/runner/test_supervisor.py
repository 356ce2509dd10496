"""Checks that crash, hang or raise, and what their errors publish."""

import contextlib
import signal
import subprocess
import sys

import psutil
import pytest

from claimbook.evidence import store
from claimbook.evidence.model import Evidence, Outcome
from lab import wait_until

WRITE_PID = "Path(f'pid-{os.getpid()}').touch()"
DAEMON = f"import time\nif not os.fork():\n    os.setsid(); os.fork() and os._exit(0); {WRITE_PID}; time.sleep(600)"
HANG_IN_C = f"import ctypes; {WRITE_PID}; ctypes.PyDLL(None).sleep(600)"
FAILURES = {
    "segfault": ("import ctypes; ctypes.string_at(0)", "SIGSEGV"),
    "hang": (HANG_IN_C, "timed out after 2 s"),
    "daemon": (DAEMON, "left a child process running"),
    "flood": ("for _ in range(1000): print('x' * 10**6)", "printed more than"),
    "exits": ("sys.exit(0)", "sys.exit(0)"),
    "vanishes": ("os._exit(0)", "exited with status 0"),
    "killed": ("os.kill(os.getpid(), 9)", "SIGKILL"),
    "asserts": ("assert 1 > 2", "AssertionError: assert 1 > 2"),
    "nan": ("run.value('v', float('nan'), above=0)", "NaN"),
    "waits_for_input": ("input()", "EOFError"),
    "bad_import": ("import broken", "SyntaxError"),
    "returns": ("return False", "returned a bool"),
}


def list_live_processes(lab):
    processes = []
    for pid_file in lab.root.glob("pid-*"):
        with contextlib.suppress(psutil.NoSuchProcess):
            if (process := psutil.Process(int(pid_file.name[4:]))).status() != psutil.STATUS_ZOMBIE:
                processes.append(process)
    return processes


def test_each_failure_is_an_error_with_its_cause_and_the_other_checks_finish(lab, monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    lab.write("models/broken.py", "def f(:")
    for name, (body, _) in FAILURES.items():
        lab.check(name, f"run.expect('first', True)\n{body}", "timeout=2" if name == "hang" else "")
    lab.check("syntax", "def f(:")
    lab.check("silent", "pass")
    lab.check("healthy", "print('x' * 10**6); run.expect('x', True)")
    lab.verify()
    assert lab.get_verdicts() == {**dict.fromkeys([*FAILURES, "syntax", "silent"], "error"), "healthy": "holds"}
    assert {
        name: lab.get_error(name) for name, (_, cause) in FAILURES.items() if cause not in lab.get_error(name)
    } == {}
    assert {lab.list_runs(name)[0].outcomes[0].line for name in ("segfault", "asserts", "nan")} == {8}
    assert max(path.stat().st_size for path in lab.root.glob("record/evidence/*/*")) < 10_000
    assert list(lab.root.glob("pid-*")) and not list_live_processes(lab)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_an_interrupted_command_and_finished_evidence_is_kept(lab, number):
    lab.check("a", "run.expect('x', True)")
    lab.check("b", f"{DAEMON}\n{HANG_IN_C}")
    arguments = [sys.executable, "-m", "claimbook", "-C", lab.root, "verify", "--jobs", "1"]

    def restore_interrupt():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=restore_interrupt) as command:
        wait_until(lambda: len(list_live_processes(lab)) == 2)
        command.send_signal(number)
        assert "Traceback" not in command.communicate(timeout=60)[1] and command.returncode
    if number == signal.SIGKILL:
        wait_until(lambda: not list_live_processes(lab))
    assert not list_live_processes(lab)
    assert lab.get_verdicts() == {"a": "holds", "b": "stale"}


def test_an_errors_message_and_output_are_shown_to_the_author_and_never_published(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret-t0ken")
    monkeypatch.setenv("LOGNAME", "marguerite")
    (tmp_path / "marguerite").mkdir()
    lab.write("checks/data/patients.csv", "zq7x")
    body = """
        import getpass
        token = os.environ["TOKEN"]
        os.listdir(Path("..", getpass.getuser())); os.path.exists(f"cache/{token}.json")
        run.table("t", [{"file": __file__, "library": os.__file__}])
        print(sys.executable, sys.path, getpass.getuser(), open("checks/data/patients.csv").read())
        raise KeyError(token[:6])
    """
    lab.check("a", body)
    assert "KeyError: 's3cret'" in lab.run("build").stderr and "zq7x" in lab.run("show", "a.it").stdout
    assert lab.list_runs("a")[0].outcomes[0].error == "KeyError at checks/a.py:12" and list(
        lab.root.glob("site/**/*.html")
    )
    private_texts = [str(tmp_path), sys.executable, "/lib/python3", "s3cret", "zq7x", "marguerite"]
    for path in [*lab.root.glob("record/evidence/*/*"), *lab.root.glob("site/**/*.*")]:
        text = path.read_text(errors="replace")
        assert [private for private in private_texts if private in text] == [], path


def test_only_known_paths_are_removed_from_findings(lab):
    body = "run.value('/train/loss', 1, equals=1); run.value('/test/loss', 2); run.table('t', [[{}]], columns=['c'])"
    lab.check("a", body.format("f'GET /data/v2/items {os.getcwd()}/my data/x.csv'"))
    lab.verify_all_hold()
    findings = lab.get_findings("a")
    assert list(findings) == ["/train/loss", "/test/loss", "t"]
    assert findings["t"].data["rows"] == [["GET /data/v2/items my data/x.csv"]]


def test_evidence_of_format_1_loses_its_error_text_when_the_check_runs_again(lab):
    outcome = Outcome("", error="KeyError: 'private'", line=3, output="private")
    store.save_evidence(lab.root, Evidence("a.it", (), 0, "2026-01-01T00:00:00.000000+00:00", (outcome,), format=1))
    lab.check("a", "run.expect('x', True)")
    lab.verify()
    old, _ = lab.list_runs("a")
    assert (old.format, old.outcomes) == (1, (Outcome("", error="KeyError", line=3),))


def test_commands_that_only_read_never_import_a_records_code(lab, tmp_path):
    side_effect = f"open({str(tmp_path / 'imported')!r}, 'w')"
    lab.write("models/pack/__init__.py", side_effect)
    lab.write("models/pack/part.py", "")
    lab.check("a", "run.expect('x', True)", top=f"import pack.part\n{side_effect}")
    lab.verify()
    (tmp_path / "imported").unlink()
    lab.write("models/pack/part.py", "X = 1")
    for arguments in (["lint"], ["list"], ["show", "CLAIM-001"], ["claims"], ["build", "--no-verify"]):
        assert lab.run(*arguments).returncode == 0
    assert not (tmp_path / "imported").exists()
