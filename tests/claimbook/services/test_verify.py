"""What `verify` reports, and which run a verdict comes from."""

import json
import re
import shutil
import socket
import subprocess

import pytest

from claimbook import Record
from claimbook.cli.progress import TimeEstimator
from claimbook.errors import UsageError
from claimbook.evidence import store
from claimbook.services.verify import Progress
from lab import Lab


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path / "lab")


def test_verify_says_why_a_check_runs_and_what_moved(lab):
    lab.write("models/m.py", "X = 1.25")
    lab.check("a", "import m; run.value('x', m.X, below=2)")
    lab.check("b", "run.expect('x', True)")
    lab.verify()
    lab.write("models/m.py", "X = 3.75")
    result = lab.run("verify")
    output = result.stdout + result.stderr
    assert result.returncode == 1 and "models/m.py changed" in output
    assert "holds → fails" in output and "1.25 → 3.75" in output
    report = json.loads(lab.run("verify", "--json").stdout)
    assert (report["ran"], report["reused"]) == ([], ["a.it", "b.it"])


def test_with_everything_current_verify_starts_no_process(lab, monkeypatch):
    lab.check("a", "run.expect('x', True)")
    lab.verify()
    monkeypatch.setattr(subprocess, "Popen", None)
    monkeypatch.setattr("os.fork", None)
    assert not lab.verify()


def test_a_reworded_claim_is_stale_until_confirmed_whatever_is_rerun(lab):
    lab.check("a", "run.expect('x', True)")
    lab.verify()
    lab.edit("record/claims.d/CLAIM-001.md", "What a", "What   a")
    assert lab.get_verdicts() == {"a": "holds"}
    lab.edit("record/claims.d/CLAIM-001.md", "tests", "does not test")
    assert lab.run("verify", "--rerun").returncode == 1 and lab.get_verdicts() == {"a": "stale"}
    assert lab.run("confirm", "CLAIM-001").returncode == 0
    assert not lab.verify() and lab.get_verdicts() == {"a": "holds"}


def test_precedence_between_runs_on_the_same_inputs(lab):
    body = """
        if run.seed == 2: raise RuntimeError
        if run.seed == 0: run.mean('x', lambda rng, n: rng.random(n), above=0.5, budget=2)
        else: run.expect('x', run.seed != 3)
    """
    lab.check("a", body, "replicates=1")

    def verify_and_get_verdict(**options):
        assert lab.verify(**options)
        return lab.get_verdicts()["a"]

    assert verify_and_get_verdict() == "inconclusive"
    assert verify_and_get_verdict(seed=1) == "holds"
    assert verify_and_get_verdict(seed=0, rerun=True) == "holds"
    assert verify_and_get_verdict(seed=2) == "error"
    assert verify_and_get_verdict() == "holds"
    assert verify_and_get_verdict(seed=3) == "inconclusive"
    assert "disagree" in lab.run("show", "CLAIM-001").stdout


def test_a_rerun_that_differs_under_the_same_seed_replaces_the_old_run_and_is_reported(lab):
    lab.check("clock", "import time; run.value('x', time.time() % 1e6); run.expect('y', True)")
    lab.check("steady", "run.value('x', 1, equals=1)")
    lab.verify()
    (problem,) = Record(lab.root).verify(rerun=True).problems
    assert problem.path == "checks/clock.py" and "another result for x under the same seed" in problem.message
    assert lab.get_verdicts() == {"clock": "holds", "steady": "holds"}


def test_an_exception_from_the_listener_cancels_a_hanging_check_and_saves_nothing(lab):
    class CancellingProgress(Progress):
        def on_waiting(self):
            if (lab.root / "started").exists():
                raise InterruptedError

    lab.check("a", "import time; Path('started').touch(); time.sleep(600)")
    with pytest.raises(InterruptedError):
        Record(lab.root).verify(progress=CancellingProgress())
    assert lab.list_runs("a") == []


def test_the_time_left_follows_from_earlier_and_finished_runs():
    estimator = TimeEstimator(["a", "b", "new"], {"a": 10, "b": 30})
    estimator.mark_started("a", now=0)
    assert estimator.estimate_seconds(now=4) == 6 + 30 + 20
    estimator.mark_finished("a", 12)
    assert estimator.estimate_seconds(now=12) == 30 + 12
    assert TimeEstimator(["new"], {}).estimate_seconds(now=0) is None


def test_a_check_that_cannot_be_reused_shows_its_newest_run_with_the_date(lab):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        lab.check("a", f"import socket; run.expect('x', socket.socket().connect_ex({server.getsockname()}) == 0)")
        lab.verify()
        server.listen()
        lab.verify()
    assert lab.get_verdicts() == {"a": "holds"}
    assert lab.list_runs("a")[-1].started[:10] in lab.run("show", "a.it").stdout


def test_corrupt_evidence_is_reported_and_its_check_runs_again(lab):
    lab.check("a", "run.expect('x', False)")
    lab.verify()
    (file,) = (lab.root / store.EVIDENCE_DIRECTORY).rglob("*.json")
    lab.edit(file, '"fails"', '"holds"')
    assert lab.get_verdicts() == {"a": "stale"}
    result = lab.run("verify")
    assert file.name in result.stdout + result.stderr and lab.get_verdicts() == {"a": "fails"}


def test_the_same_seed_gives_the_same_findings_for_any_jobs_and_order(lab):
    body = """
        import numpy as np, random
        run.mean('m', lambda rng, n: rng.normal(size=n), below=1)
        run.value('all', run.rng.random() + np.random.random() + random.random() + hash('text') % 1000)
        run.value('unseeded', np.random.default_rng().random())
    """
    lab.check("a", body, "regimes={'p': 1, 'q': 2}, replicates=2")
    lab.check("b", body, "replicates=2")

    def compute_findings(*calls, **options):
        shutil.rmtree(lab.root / store.EVIDENCE_DIRECTORY, ignore_errors=True)
        for targets in calls:
            lab.verify(*targets, **options)
        return [outcome.findings for name in "ab" for outcome in lab.list_runs(name)[0].outcomes]

    first = compute_findings([], jobs=3)
    assert len(set(first)) == 3
    assert compute_findings(["b.it"], ["a.it"], jobs=1) == first
    assert not set(compute_findings([], seed=1)) & set(first)


def test_regimes_run_at_once_each_in_a_process_of_its_own(lab):
    body = "Path(value).touch()\nwhile not (Path('p').exists() and Path('q').exists()): __import__('time').sleep(0.01)"
    lab.check("a", f"{body}\nrun.expect('x', value == 'p')", "regimes={'p': 'p', 'q': 'q'}, timeout=30")
    lab.verify(jobs=2)
    assert [outcome.findings[0].verdict for outcome in lab.list_runs("a")[0].outcomes] == ["holds", "fails"]


@pytest.mark.parametrize("options", [{"jobs": 0}, {"seed": 2**70}])
def test_a_bad_option_is_refused(lab, options):
    lab.check("a", "run.expect('x', True)")
    with pytest.raises(UsageError):
        Record(lab.root).verify(**options)


def test_the_checks_in_the_manual_hold(lab, request):
    text = (request.config.rootpath / "docs/reference/checks.md").read_text()
    for number, source in enumerate(re.findall(r"```python\n(.*?)```", text, re.DOTALL)):
        lab.check(f"example{number}", "pass")
        lab.write(f"checks/example{number}.py", re.sub(r'"[A-Z]+-001[#C1]*"', f'"CLAIM-00{number + 1}"', source))
    lab.verify()
    assert list(lab.get_verdicts().values()) == ["holds"] * 5
