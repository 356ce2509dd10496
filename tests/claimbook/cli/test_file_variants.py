import os
import subprocess
import sys

import pytest

from claimbook.entries.reader import read_entry
from record_files import format_entry
from scratch import TABLE

ROW = "| C1 | p(x|y) is proper | weak | §3 |\n"
CLEAN = format_entry(
    "date: 2026-10-27\ntags: [priors]\nrests_on: CASE-1\n", f"{TABLE}{ROW}\n## Note of 2026-10-28: later\n"
)


def summarize_entry(text):
    parsed = read_entry("record/NOTE-001.md", text.encode())
    claims = [(claim.row, claim.text, claim.strength, claim.support, claim.wording) for claim in parsed.claims]
    links, notes = [link[:3] for link in parsed.links], [note[:2] for note in parsed.notes]
    return parsed.title, parsed.date, parsed.tags, links, claims, notes, list(map(str, parsed.problems))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("---\ntitle", "\ufeff---\ntitle"),
        ("| id | claim", "| ID | **Claim**"),
        (TABLE + ROW, "support|page|claim|id|strength\n-|-|-|-|-\n§3 | 4 | p(x|y) is proper | C1 | weak\n"),
        ("| C1", "| **C1**"),
        ("| C1", "| c1"),
        ("|---|---|---|---|\n", ""),
        ("[priors]", "priors"),
        *(("2026-10-27", date) for date in ("27 October 2026", "Oct 27, 2026 10:00", "27.10.2026", "20261027")),
        ("rests_on", "formerly:\naccepts: null\ngrounds:\nrests_on"),
        ("## Note of 2026-10-28:", "##\xa0Note\xa0of 28 Oct 2026 —"),
    ],
)
def test_an_entry_reads_as_the_clean_one_does(old, new):
    assert old in CLEAN
    assert summarize_entry(CLEAN.replace(old, new)) == summarize_entry(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("2026-10-27", "01/02/2026", ":3: warning: `01/02/2026` is not one clear date"),
        ("2026-10-27", "2026-13-45", "not one clear date"),
        ("2026-10-28", "01/02/2026", "has no clear date"),
        ("rests_on", "Rests-on", ":5: warning: the key `Rests-on` has no effect"),
    ],
)
def test_ambiguous_input_is_reported(old, new, cause):
    (problem,) = summarize_entry(CLEAN.replace(old, new))[-1]
    assert cause in problem


@pytest.mark.parametrize(
    "table", ["ID\tClaim\tStrength\tSupport\nC1\tp(x|y) is proper\tweak\t§3\n", TABLE.partition("\n")[0] + "\n" + ROW]
)
def test_a_table_pasted_without_its_delimiter_row_keeps_its_claims(record, table):
    shown = record.show(record.add_reading(record.add_paper("P"), f"Claims\n{table}Limitations\nFew.\n"))
    assert [(claim.text, claim.support) for claim in shown.claims] == [("p(x|y) is proper", "§3")]
    assert shown.sections == ["Claims", "Limitations"]


def test_nothing_depends_on_the_locale(tmp_path):
    def run_command(*arguments):
        environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
        command = [sys.executable, "-m", "claimbook", *arguments]
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, check=True).stdout.decode()

    (tmp_path / "bücher.bib").write_bytes("@misc{k, title={Erdős}}".encode())
    run_command("init", "café")
    assert "Erdős" in run_command("-C", "café", "import", "bücher.bib")
    assert "Erdős" in run_command("-C", "café", "search", "érdos")
