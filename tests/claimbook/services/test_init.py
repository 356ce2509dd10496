import pytest

from claimbook import Record
from claimbook.errors import UsageError
from record_files import read_snapshot


def test_an_existing_project_gets_only_the_directories_of_a_record(tmp_path):
    (tmp_path / "setup.py").write_text("from setuptools import setup\n")
    (tmp_path / "checks/data").mkdir(parents=True)
    before = read_snapshot(tmp_path, ".")
    Record.init(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["checks", "record", "setup.py", "site"]
    assert read_snapshot(tmp_path, ".").items() >= before.items()
    assert not list((tmp_path / "checks/data").iterdir())
    assert Record(tmp_path).add_case("First") == "CASE-001"


def test_a_new_repository_gets_the_whole_layout(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "README.md").touch()
    Record.init(tmp_path)
    assert {"pyproject.toml", ".gitignore", "models", "tests"} <= {path.name for path in tmp_path.iterdir()}


def test_a_file_named_record_stops_it_before_any_write(tmp_path):
    (tmp_path / "record").touch()
    with pytest.raises(UsageError, match="record is a file"):
        Record.init(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["record"]
