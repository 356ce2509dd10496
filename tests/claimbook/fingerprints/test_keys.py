import pytest

from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.imports import path_to_module_name, resolve_relative_import
from claimbook.fingerprints.keys import UNKNOWN, InputKey, InputKind, parse_key


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("python", "Python"),
        ("env", "the environment"),
        ("file:data/a:b.csv", "data/a:b.csv"),
        ("size:../0123456789abcdef/x.csv", "the size of x.csv (outside the record)"),
        ("function:code:models/m.py::Model.fit", "Model.fit in models/m.py"),
        ("import:helper@checks/sub", "import helper"),
        ("future:thing", "future:thing"),
    ],
)
def test_a_key_round_trips_and_has_a_label(text, label):
    assert (str(parse_key(text)), parse_key(text).label) == (text, label)


def test_a_function_key_names_its_file_and_member():
    key = parse_key("function:module:bnpkit.ibp::IBP.fit")
    assert (key.source, key.member) == (InputKey(InputKind.MODULE, "bnpkit.ibp"), "IBP.fit")


def test_a_key_from_evidence_cannot_name_an_arbitrary_path(tmp_path):
    (tmp_path / "outside.txt").write_text("1")
    fingerprints = Fingerprints(tmp_path / "record")
    assert {fingerprints.get_fingerprint(f"file:{name}") for name in ("../outside.txt", tmp_path / "outside.txt")} == {
        UNKNOWN
    }


def test_paths_and_relative_imports_become_module_names():
    assert [path_to_module_name(path) for path in ("fit/slope.R", "fit/__init__.py")] == ["fit.slope", "fit"]
    assert resolve_relative_import("c", 1, "a.b", is_package=False) == "a.c"
    assert resolve_relative_import("", 2, "a.b", is_package=True) == "a"
