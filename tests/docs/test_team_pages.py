"""The examples in the pages on teamwork and continuous integration run as written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from git_repository import GIT_VARIABLES, GitRecord
from record_files import PASSING

DIRECTORY = Path(__file__).parents[2] / "docs/how-to"
ENVIRONMENT = os.environ | GIT_VARIABLES | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def list_blocks(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (DIRECTORY / "continuous-integration.md").read_text("utf-8"))


def run_shell(script, directory, **variables):
    command, environment = ["sh", "-ec", script], ENVIRONMENT | variables
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, encoding="utf-8", check=False)


def test_the_team_page_runs_as_written(tmp_path):
    page = (DIRECTORY / "work-as-a-team.md").read_text("utf-8")
    steps = re.findall(r"(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", page)
    process = run_shell("".join(f"{commands}echo NEXT STEP\n" for commands, _ in steps), tmp_path)
    assert process.returncode == 0, process.stderr
    for (_, expected_output), output in zip(steps, process.stdout.split("NEXT STEP\n")[:-1], strict=True):
        assert expected_output in output


def test_the_workflow_reports_a_refuting_pull_request_and_still_builds_the_site(tmp_path):
    origin = GitRecord(tmp_path / "origin")
    origin.write_reading()
    origin.write_entry("CASE-001", "rests_on: NOTE-1#C1")
    origin.write("checks/a.py", PASSING.format('"NOTE-1#C1"'))
    origin.record.verify()
    origin.commit_all()
    origin.run_git("switch", "--create", "topic")
    origin.write("checks/a.py", PASSING.format('"NOTE-1#C1"').replace("== 2", "== 3"))
    origin.commit_all()
    origin.run_git("switch", "main")
    origin.run_git("merge", "--no-ff", "--no-edit", "topic")
    origin.run_git("clone", "--depth=2", origin.root.as_uri(), str(tmp_path / "job"))
    steps = yaml.safe_load(list_blocks("yaml")[0])["jobs"]["verify"]["steps"]
    variables = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    scripts = [step["run"] for step in steps if step.get("run", "").startswith("claimbook")]
    assert [run_shell(script, tmp_path / "job", **variables).returncode for script in scripts] == [1, 0, 0]
    assert "| `NOTE-001#C1` | `holds` | `fails` |" in (tmp_path / "summary.md").read_text("utf-8")
    assert 'name="CASE-001 at risk"' in (tmp_path / "claims.xml").read_text("utf-8")
    assert (tmp_path / "job/site/index.html").exists()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_actionlint_accepts_the_workflow(tmp_path):
    (tmp_path / "claimbook.yml").write_text(list_blocks("yaml")[0])
    process = run_shell("actionlint claimbook.yml", tmp_path)
    assert process.returncode == 0, process.stdout


@pytest.mark.parametrize(
    "tool",
    [
        "git",
        pytest.param("pre-commit", marks=pytest.mark.skipif(not shutil.which("pre-commit"), reason="needs pre-commit")),
    ],
)
def test_the_hook_rejects_a_commit_with_a_lint_error(tmp_path, tool):
    book = GitRecord(tmp_path / "book")
    book.write(".pre-commit-config.yaml", list_blocks("yaml")[1])
    assert run_shell(list_blocks("sh")[-1] if tool == "git" else "pre-commit install", book.root).returncode == 0
    for target, expected_code in ("CLAIM-404", 1), ("", 0):
        book.write_entry("CASE-001", f"rests_on: {target}")
        process = run_shell(
            "git add --all; git commit --message Change", book.root, PRE_COMMIT_HOME=str(tmp_path / "home")
        )
        assert (process.returncode, "CLAIM-404" in process.stderr) == (expected_code, bool(target))
