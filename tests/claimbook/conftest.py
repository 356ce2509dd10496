import sys
from types import SimpleNamespace

import pytest

from claimbook import Record
from claimbook.cli import main
from scratch import Scratch


@pytest.fixture
def book(tmp_path):
    return Scratch(tmp_path / "book")


@pytest.fixture
def record(tmp_path):
    return Record.init(tmp_path / "notes")


@pytest.fixture
def cli(record, monkeypatch, capsys):
    """Run a command on the record, in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["claimbook", "-C", str(record.root), *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=end.value.code or 0, out=out, err=err)

    return run
