"""Files that checks write: for themselves, and for each other."""

import shutil

import pytest

CACHING_BODY = """
    import m
    if not os.path.exists('fit.txt'): Path('fit.txt').write_text(str(m.fit()))
    run.value('x', int(Path('fit.txt').read_text()), equals=1)
"""
SHELL_CACHING_BODY = """
    os.system('test -e fit.txt || cut -c 19 models/m.py > fit.txt')
    run.expect('x', os.system('grep -q 1 fit.txt') == 0)
"""


def write_model(lab, value):
    lab.write("models/m.py", f"def fit(): return {value}")


def test_what_a_check_writes_is_listed_and_is_not_an_input(lab, is_traced):
    body = """
        import ctypes, tempfile
        os.makedirs('out/deep', exist_ok=True)
        Path('out/deep/x.txt').write_text(str(os.getpid())); Path('out/deep/x.txt').read_text()
        ctypes.CDLL(None).creat(b'native.h5', 0o600)
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, 'y').write_text('1'); os.listdir(directory)
        run.expect('x', True)
    """
    lab.check("a", body)
    lab.verify_all_hold()
    assert lab.list_runs("a")[0].outputs.keys() == {"file:out/deep/x.txt", "file:native.h5"}
    shutil.rmtree(lab.root / "out")
    assert not lab.verify()
    lab.edit("checks/a.py", "'x', True", "'y', True")
    lab.verify_all_hold()


@pytest.mark.parametrize("body", [CACHING_BODY, SHELL_CACHING_BODY], ids=["python", "shell"])
def test_an_outdated_cache_is_an_error_that_names_it_until_it_is_deleted(lab, is_traced, body):
    write_model(lab, 1)
    lab.check("a", body, "replicates=1")
    lab.verify_all_hold()
    assert lab.verify(rerun=True) and lab.get_verdicts() == {"a": "holds"}
    write_model(lab, 2)
    for _ in range(2):
        assert lab.verify() and lab.get_verdicts() == {"a": "error"} and "fit.txt is out of date" in lab.get_error("a")
    (lab.root / "fit.txt").unlink()
    assert lab.verify() and lab.get_verdicts() == {"a": "fails"}


def test_a_clone_knows_from_the_evidence_that_a_cache_is_outdated(lab, tmp_path):
    write_model(lab, 1)
    lab.check("a", CACHING_BODY)
    lab.verify_all_hold()
    lab.root = shutil.copytree(lab.root, tmp_path / "clone", ignore=shutil.ignore_patterns(".claimbook"))
    write_model(lab, 2)
    assert lab.verify() and "fit in models/m.py changed" in lab.get_error("a")


def test_a_written_file_that_is_declared_or_edited_is_data(lab):
    write_model(lab, 1)
    lab.check("a", CACHING_BODY)
    lab.verify_all_hold()
    lab.check("a", CACHING_BODY, "inputs='fit.txt'")
    lab.verify_all_hold()
    lab.check("a", CACHING_BODY + "    pass")
    lab.write("fit.txt", "01")
    lab.verify_all_hold()


def test_a_reader_runs_after_the_check_that_writes_its_input(lab, is_traced):
    write_model(lab, 1)
    lab.check("a_reader", "run.value('x', int(open('second.txt').read()), equals=1)")
    lab.check("b_middle", "Path('second.txt').write_text(open('first.txt').read()); run.expect('x', True)")
    lab.check("c_writer", "import m; Path('first.txt').write_text(str(m.fit())); run.expect('x', True)")
    lab.verify(jobs=1)
    assert set(lab.get_verdicts().values()) == {"holds"} and len(lab.list_runs("a_reader")) == 1
    write_model(lab, 2)
    assert lab.get_stale_checks() == set(lab.claims)
    assert lab.verify("a_reader.it").keys() == set(lab.claims)
    assert lab.get_verdicts() == {"a_reader": "fails", "b_middle": "holds", "c_writer": "holds"}
    (lab.root / "second.txt").unlink()
    assert lab.verify().keys() == {"a_reader", "b_middle"} and lab.get_verdicts()["a_reader"] == "fails"


def test_a_result_that_comes_from_a_random_file_is_not_exact(lab):
    lab.check(
        "a_writer", "import random; Path('x').write_text(str(random.random())); run.expect('x', True)", "replicates=1"
    )
    lab.check("b_reader", "run.value('x', float(open('x').read()), below=1)")
    lab.verify_all_hold()
    assert lab.get_findings("b_reader")["x"].basis == "single-run"


def test_replicates_do_not_reuse_the_cache_of_the_first_seed(lab, is_traced):
    body = """
        import random
        if not os.path.exists('x'): Path('x').write_text(str(random.random()))
        run.value('x', float(open('x').read()), below=1)
    """
    lab.check("a", body, "replicates=3")
    for options in ({}, {"rerun": True}):
        lab.verify(**options)
        finding = lab.get_findings("a")["x"]
        assert finding.basis == "replicated" and finding.range_low < finding.range_high
        assert finding.estimate == float((lab.root / "x").read_text())
