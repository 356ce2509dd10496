import re
import shlex
import sys
from pathlib import Path

import pytest

from claimbook.cli import main
from scratch import Scratch

PAGE = Path(__file__).parents[3] / "docs/how-to/check-a-manuscript.md"
PATHS = {"latex": "paper/main.tex", "toml": "pyproject.toml", "python": "checks/fit.py", "markdown": "paper/main.qmd"}


def test_each_command_prints_what_the_page_shows(tmp_path, monkeypatch, capsys):
    book = Scratch(tmp_path)
    monkeypatch.chdir(tmp_path)
    command_count = 0
    for language, block in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL):
        if language != "console":
            book.write(PATHS[language], block)
        for command, expected in re.findall(r"^\$ (.*)\n((?:[^$\n].*\n)*)", block, re.MULTILINE):
            monkeypatch.setattr(sys, "argv", shlex.split(command))
            with pytest.raises(SystemExit) as exit_info:
                main()
            assert expected in capsys.readouterr().out
            assert bool(exit_info.value.code) == ("error" in expected)
            command_count += 1
    assert command_count == 9
    book.write("pyproject.toml", '[tool.claimbook]\nmanuscripts = ["paper/main.qmd"]\n')
    assert [number.status for number in book.record.numbers()] == ["agrees", "generated"]
    assert book.list_problems() == []
