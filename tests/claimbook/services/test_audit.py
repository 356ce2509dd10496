import json
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from claimbook import Record
from claimbook.evidence.audit import load_audit
from claimbook.services.audit import AuditProgress
from lab import Lab, wait_until

MODEL = """\
RATE = 3

def scale(x):
    return RATE * x

def shift(x):
    return x + 5

def never_called(x):
    return x - 1
"""
CHECKS = {
    "tight": 'model.shift(1)\nrun.value("x", model.scale(2), equals=6)',
    "loose": 'run.value("x", model.scale(2), equals=6, within=1e6)',
    "circular": 'run.value("x", model.scale(2), equals=model.scale(2))',
    "unused": 'model.scale(2)\nrun.expect("x", True)',
    "empty": 'run.value("x", 1 + 1, equals=2)',
    "asserting": 'assert model.scale(2) == 6\nrun.expect("x", True)',
    "failing": 'run.value("x", model.scale(2), equals=7)',
    "data": 'run.value("x", sum(map(float, Path("data.txt").read_text().split())), above=0)',
    "lucky": 'import random\nrun.value("x", model.scale(random.Random(0).random()), above=1.5)',
    "robust": 'import random\nrun.value("x", model.scale(random.Random(0).random()), above=0)',
    "self_contained": 'run.value("x", sum(k * k for k in range(4)), equals=14)',
    "raising": "raise KeyError",
}


class CountingProgress(AuditProgress):
    def __init__(self, interrupt_after=None):
        self.mutant_count, self.interrupt_after = 0, interrupt_after

    def on_mutant_finished(self, check, finished_count, total_count):
        self.mutant_count += 1
        if self.mutant_count == self.interrupt_after:
            raise KeyboardInterrupt


def create_lab(root, *names):
    lab = Lab(root)
    lab.write("models/model.py", MODEL)
    lab.write("data.txt", "1.5\n2\n")
    for name in names:
        lab.check(name, CHECKS[name], top="import model")
    return lab


def read_user_files(root):
    paths = (path for path in root.rglob("*") if path.is_file() and not {".claimbook", "audit"} & {*path.parts})
    return {path: path.read_bytes() for path in paths}


def count_new_mutants(lab, **options):
    progress = CountingProgress()
    Record(lab.root).audit(progress=progress, **options)
    return progress.mutant_count


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    lab = create_lab(tmp_path_factory.mktemp("record"), *CHECKS)
    lab.verify()
    before = read_user_files(lab.root), lab.get_verdicts()
    audits = {audit.check.removesuffix(".it"): audit for audit in Record(lab.root).audit()}
    assert (read_user_files(lab.root), lab.get_verdicts()) == before
    return lab, audits


def test_each_kind_of_check_gets_its_status(audited):
    expected = dict.fromkeys(["tight", "failing", "data", "robust", "self_contained"], "sensitive")
    expected |= dict.fromkeys(["loose", "circular", "unused", "empty", "asserting"], "insensitive")
    expected |= {"lucky": "seed-dependent", "raising": "incomplete"}
    assert {name: audit.status for name, audit in audited[1].items()} == expected


def test_survivors_are_the_mutants_of_what_ran_and_was_not_compared(audited):
    audit = audited[1]["tight"]
    assert {(survivor.path, survivor.line) for survivor in audit.survivors} == {("models/model.py", 7)}
    assert "x + 5 → x - 5" in [survivor.change for survivor in audit.survivors]
    assert (audit.killed_count, audit.mutant_count) == (5, 10)


@pytest.mark.parametrize(("seed", "variation_count"), [("int(run.rng.integers(2**62))", 0), ("0", 10)])
def test_a_seed_is_varied_unless_it_derives_from_the_seed_of_the_run(tmp_path, seed, variation_count):
    lab = create_lab(tmp_path)
    sample = f"run.rng.random() + random.Random({seed}).random()"
    lab.check("random_sum", f'import random\nrun.value("x", model.scale({sample}), above=0)', top="import model")
    Record(lab.root).audit(budget=1)
    (path,) = tmp_path.glob("record/evidence/*/audit/*.json")
    assert load_audit(path.read_bytes()).seed_variation_count == variation_count


def test_a_crash_neither_kills_nor_survives(audited):
    audit = audited[1]["asserting"]
    assert (audit.killed_count, audit.survivors, audit.crashed_count) == (0, [], audit.mutant_count)


def test_the_status_is_shown_with_the_claim_and_by_lint(audited):
    lab, record = audited[0], Record(audited[0].root)
    assert {claim.id: claim.audit for claim in record.claims()}[lab.claims["loose"]] == "insensitive"
    warned_paths = {problem.path for problem in record.lint() if "insensitive" in problem.message}
    assert warned_paths == {f"checks/{name}.py" for name in ("loose", "circular", "unused", "empty", "asserting")}


def test_the_command_prints_json_and_exits_with_1(audited):
    command = [sys.executable, "-m", "claimbook", "-C", audited[0].root, "audit", "loose", "--json"]
    result = subprocess.run(command, capture_output=True, text=True)
    (audit,) = json.loads(result.stdout)
    assert (result.returncode, audit["status"], audit["killed_count"]) == (1, "insensitive", 0)
    assert {*audit["survivors"][0]} == {"path", "line", "change"}


def test_results_are_reused_and_extended_until_an_input_changes(tmp_path):
    lab = create_lab(tmp_path, "loose")
    assert count_new_mutants(lab, budget=2) == 2
    assert Record(lab.root).claims()[0].audit == "incomplete" and lab.get_verdicts() == {"loose": "stale"}
    assert count_new_mutants(lab) == 3
    lab.edit("models/model.py", "RATE = 3", "# A comment.\nRATE = 3")
    lab.edit("models/model.py", "x - 1", "x - 2")
    assert count_new_mutants(lab) == 0
    assert {survivor.line for survivor in Record(lab.root).audit()[0].survivors} == {2, 5}
    assert len(list(lab.root.glob("record/evidence/*/audit/*"))) == 1
    lab.edit("models/model.py", "RATE * x", "x * RATE")
    assert Record(lab.root).claims()[0].audit is None
    assert count_new_mutants(lab) == 5


def test_an_interrupted_audit_keeps_its_trials(tmp_path):
    lab = create_lab(tmp_path, "loose")
    with pytest.raises(KeyboardInterrupt):
        Record(lab.root).audit(jobs=1, progress=CountingProgress(interrupt_after=2))
    assert count_new_mutants(lab) == 3


def test_the_source_of_an_ignored_file_is_not_stored_and_outputs_are_not_written(tmp_path):
    lab = create_lab(tmp_path)
    lab.write(".gitignore", "models/\n")
    lab.check("writing", f'Path("out.txt").write_text(str(model.scale(1)))\n{CHECKS["loose"]}', top="import model")
    (audit,) = Record(lab.root).audit()
    (path,) = lab.root.glob("record/evidence/*/audit/*")
    assert audit.survivors and "RATE" not in path.read_text()
    assert not (lab.root / "out.txt").exists()


def test_a_compiled_function_is_mutated_and_its_cache_stays_valid(tmp_path):
    lab = Lab(tmp_path)
    lab.write("models/model.py", "import numba\n\n@numba.njit(cache=True)\ndef square(x):\n    return x * x\n")
    lab.check("compiled", 'run.value("x", model.square(3.0), equals=9)', top="import model")
    (audit,) = Record(lab.root).audit(budget=1)
    lab.verify()
    assert (audit.status, lab.get_verdicts()) == ("sensitive", {"compiled": "holds"})


def test_a_corrupt_audit_file_is_reported_and_not_used(tmp_path):
    lab = create_lab(tmp_path, "empty")
    Record(lab.root).audit()
    (path,) = lab.root.glob("record/evidence/*/audit/*")
    path.write_text(path.read_text().replace("insensitive", "sensitive"))
    assert Record(lab.root).claims()[0].audit is None
    assert any("this audit is not used" in problem.message for problem in Record(lab.root).lint())


def test_the_how_to_page_shows_the_real_output(tmp_path):
    page = (Path(__file__).parents[3] / "docs/how-to/audit.md").read_text()
    lab = Lab(tmp_path)
    for path, source in zip(
        ["models/growth.py", "checks/doubling.py"], re.findall(r"```python\n(.*?)```", page, re.S), strict=True
    ):
        lab.write(path, source)
    for claim in ("CLAIM-001", "CLAIM-002"):
        lab.write(f"record/claims.d/{claim}.md", "---\ntitle: Money doubles in ten years at 7%\n---\n")
    result = subprocess.run(
        [sys.executable, "-m", "claimbook", "-C", lab.root, "audit"], capture_output=True, text=True
    )
    assert f"$ claimbook audit\n{result.stdout}```" in page


def test_a_killed_audit_leaves_the_users_files_unchanged(tmp_path):
    lab = create_lab(tmp_path / "record")
    # The niceness marks the process of a mutant that has written to the data file.
    body = f'if model.scale(2) != 6: Path("data.txt").write_text("0"); os.nice(40); time.sleep(60)\n{CHECKS["loose"]}'
    lab.check("hanging", body, top="import model, time")
    before = read_user_files(lab.root)
    command = [sys.executable, "-m", "claimbook", "-C", lab.root, "audit"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        children = psutil.Process(process.pid).children

        def has_started_mutant():
            with suppress(psutil.NoSuchProcess):
                return any(child.nice() == 19 for child in children(recursive=True))

        wait_until(has_started_mutant)
        descendants = children(recursive=True)
        process.kill()
    wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in descendants))
    assert read_user_files(lab.root) == before


def test_a_cluster_gives_the_same_audit(tmp_path, audited):
    distributed = pytest.importorskip("distributed")
    lab = create_lab(tmp_path, "tight", "lucky")
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://", "processes": False}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster:
        lucky, tight = Record(lab.root).audit(scheduler=cluster.scheduler_address)
    assert (lucky.status, tight.survivors) == ("seed-dependent", audited[1]["tight"].survivors)
    assert tight.killed_count == audited[1]["tight"].killed_count
