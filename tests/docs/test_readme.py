"""The README's example runs as written, and prints what it shows."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")


def list_code_blocks(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", README)


def assert_transcript(directory, transcript):
    for command, expected in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", transcript):
        arguments = [sys.executable, "-m", *shlex.split(command)]
        process = subprocess.run(arguments, cwd=directory, capture_output=True, encoding="utf-8", check=False)
        assert expected.strip() in process.stdout + process.stderr


def test_the_example_goes_from_a_script_to_a_review(tmp_path):
    start, verify, review = list_code_blocks("console")
    (tmp_path / "plots.csv").write_text("0,1.1\n1,2.9\n2,5.2\n")
    assert_transcript(tmp_path, start)
    (tmp_path / "checks/fit.py").write_text(*list_code_blocks("python"))
    assert_transcript(tmp_path, verify)
    (tmp_path / "pyproject.toml").write_text('[tool.claimbook]\nmanuscripts = ["paper.tex"]\n')
    (tmp_path / "paper.tex").write_text(*list_code_blocks("latex"))
    assert_transcript(tmp_path, "$ claimbook lint\n0 errors\n")
    for command in "init -qb main", "add .", "-c user.name=test -c user.email=test@example.org commit -qm start":
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    (tmp_path / "plots.csv").write_text("0,5.2\n1,2.9\n2,1.1\n")
    assert_transcript(tmp_path, review)
