import shutil
from dataclasses import replace
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claimbook.evidence import store
from claimbook.evidence.audit import Audit, save_audit
from claimbook.evidence.model import Finding, Outcome
from record_files import PASSING, read_snapshot
from scratch import Scratch


class History:
    """A record with one check, whose runs are written directly. Version 0 of the inputs is current."""

    def __init__(self, root):
        self.book = Scratch(root)
        self.book.write_reading(rows=1)
        self.book.write_entry("CASE-001", "rests_on: NOTE-1#C1")
        self.book.write("checks/a.py", PASSING.format('"NOTE-1#C1"'))
        self.book.record.verify()
        (path,) = (root / store.EVIDENCE_DIRECTORY).rglob("*.json")
        self.template, self.counter = store.load_evidence(path.read_bytes()), count()

    def clear_runs(self):
        shutil.rmtree(self.book.root / store.EVIDENCE_DIRECTORY, ignore_errors=True)
        (self.book.root / ".claimbook/reinstated.json").unlink(missing_ok=True)

    def add_run(self, version, verdict, seed=0, *, figure=None, **changes):
        findings = [Finding("sum", "expect", verdict, basis="replicated")] if verdict != "error" else []
        if figure:
            findings.append(Finding("plot", "figure", data=store.save_figure(self.book.root, "a.it", figure)))
        fields = {
            "inputs": self.template.inputs | ({"code:checks/a.py": str(version)} if version else {}),
            "started": f"2020-01-01T00:00:00.{next(self.counter):06}+00:00",
            "outcomes": (Outcome("", tuple(findings), error="" if findings else "ValueError"),),
        }
        return store.save_evidence(self.book.root, replace(self.template, seed=seed, **fields | changes))

    def get_results(self):
        return [(claim.verdict, claim.basis) for claim in self.book.record.claims()], self.book.record.entries()


@pytest.fixture(scope="module")
def shared_history(tmp_path_factory):
    return History(tmp_path_factory.mktemp("gc"))


@pytest.fixture
def history(shared_history):
    shared_history.clear_runs()
    return shared_history


def test_only_changes_in_the_history_and_the_current_run_stay(history):
    verdicts = ["holds", "holds", "fails", "fails", "holds", "holds"]
    paths = [history.add_run(version, verdict) for version, verdict in enumerate(verdicts, 1)]
    paths += history.add_run(0, "holds"), history.add_run(0, "holds")
    before = read_snapshot(history.book.root)
    assert history.book.record.gc(dry_run=True).evidence == [paths[index] for index in (1, 3, 5, 6)]
    assert read_snapshot(history.book.root) == before
    assert history.book.run_json("gc")["evidence"] == [paths[index] for index in (1, 3, 5, 6)]
    assert [(history.book.root / path).exists() for path in paths] == [True, False] * 3 + [False, True]
    assert history.book.record.gc().evidence == []


@pytest.mark.parametrize("version", [0, 7])
def test_a_failure_that_counts_against_another_seed_stays(history, version):
    history.add_run(1, "fails")
    failure = history.add_run(version, "fails", seed=1)
    history.add_run(version, "holds")
    history.add_run(0, "holds")
    assert failure not in history.book.record.gc().evidence


def test_the_run_of_a_coauthor_with_other_packages_stays(history):
    history.add_run(1, "holds")
    coauthor_run = history.add_run(0, "holds", inputs=history.template.inputs | {"python": "3.0.0"})
    history.add_run(2, "holds")
    assert coauthor_run not in history.book.record.gc().evidence


def test_figures_and_deleted_checks_go_but_unreadable_files_stay(history):
    for version in 1, 2, 0:
        history.add_run(version, "holds", figure=b"<svg>%d</svg>" % version)
    history.add_run(0, "holds", check="deleted.it")
    newer_format = history.book.write("record/evidence/b.it/run.json", '{"format": 99}')
    history.book.record.gc()
    directory = history.book.root / store.EVIDENCE_DIRECTORY
    assert sorted(path.read_text() for path in directory.rglob("*.svg")) == ["<svg>0</svg>", "<svg>1</svg>"]
    assert (newer_format.exists(), (directory / "deleted.it").exists()) == (True, False)


def test_only_the_newest_outdated_audit_stays(history):
    audit = Audit("a.it", 0, "2020-01-01T00:00:00", "sensitive", "", inputs={"code:checks/a.py": "old"})
    paths = [save_audit(history.book.root, replace(audit, started=f"202{n}-01-01T00:00:00")) for n in range(2)]
    assert history.book.record.gc().evidence == paths[:1]


runs = st.tuples(st.integers(0, 2), st.sampled_from(["holds", "fails", "inconclusive", "error"]), st.integers(0, 1))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(runs, min_size=3, max_size=10))
def test_no_verdict_or_risk_changes(shared_history, arguments):
    shared_history.clear_runs()
    for run_arguments in arguments:
        shared_history.add_run(*run_arguments)
    before = shared_history.get_results()
    shared_history.book.record.gc()
    assert shared_history.get_results() == before
