import json
from dataclasses import replace

import pytest

from claimbook.errors import FormatError
from claimbook.evidence import store
from claimbook.evidence.model import FORMAT, Evidence, Finding, Outcome

FIGURE = f"record/evidence/a.b/{'0' * 32}.svg"
FINDINGS = (
    Finding("m", "mean", "holds", 0.0, -0.1, 0.1, None, 1.0, 1024, 1e-6, "normal", True),
    Finding("t", "table", data={"columns": ["α"], "rows": [[1], [None], ["x"], [True]]}),
    Finding("f", "figure", data=FIGURE),
)
OUTCOMES = (Outcome("r", FINDINGS, seconds=0.5), Outcome("s", error="no", line=3))
RUN = Evidence("a.b", ("NOTE-1#C1",), 0, "2026-01-02T03:04:05.000006+00:00", OUTCOMES, {"python": "3.12.1"})


def serialize_run(root, evidence=RUN):
    return (root / store.save_evidence(root, evidence)).read_bytes()


def test_a_run_comes_back_as_it_was_saved_whatever_its_line_endings(tmp_path):
    assert (
        store.load_evidence(serialize_run(tmp_path))
        == store.load_evidence(serialize_run(tmp_path).replace(b"\n", b"\r\n"))
        == RUN
    )


def test_different_runs_in_the_same_instant_get_different_names(tmp_path):
    assert store.save_evidence(tmp_path, RUN) != store.save_evidence(tmp_path, replace(RUN, seed=1))


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda data: data[:100],
        lambda data: b"",
        lambda data: b"[]",
        lambda data: b"[" * 100_000,
        lambda data: b"\xff" + data,
        lambda data: data.replace(b'"holds"', b'"fails"'),
        lambda data: data.replace(b'"seed": 0,', b""),
    ],
)
def test_a_corrupt_file_is_refused(tmp_path, corrupt):
    with pytest.raises(FormatError):
        store.load_evidence(corrupt(serialize_run(tmp_path)))


@pytest.mark.parametrize(
    "finding",
    [
        Finding("f", "figure", data="../../secret.svg"),
        Finding("f", "figure", data=FIGURE.replace("a.b", "..")),
        Finding("f", "figure"),
        Finding("t", "table", data={"columns": ["a"], "rows": [[1, 2]]}),
        Finding("t", "table", data={"columns": ["a"], "rows": [[{}]]}),
        Finding("x", "value", estimate="1"),
        Finding("x", "value", estimate=True),
        Finding("x", "value", verdict="proved"),
        Finding("x", "mean", draws=2**70),
        Finding("\ud800", "expect"),
    ],
)
def test_a_wrong_type_is_refused_even_with_a_right_checksum(tmp_path, finding):
    with pytest.raises(FormatError, match=r"corrupt (?!.*checksum)"):
        store.load_evidence(serialize_run(tmp_path, replace(RUN, outcomes=(Outcome("", (finding,)),))))


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(FormatError, match="Upgrade"):
        store.load_evidence(json.dumps({"format": FORMAT + 1}).encode())
