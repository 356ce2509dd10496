"""Observing randomness, running replicates, and seeding pools."""

import shutil

import pytest

from claimbook.runner.replicates import list_replicate_seeds

BASES = {
    "exact": {
        "constant": "x = 0",
        "unused": "x = len([run.rng, np.random.default_rng(), np.random.default_rng(0)])",
        "scratch": "import tempfile, uuid; x = len(tempfile.NamedTemporaryFile().name + str(uuid.uuid4()))",
        "python": "import subprocess; x = subprocess.call([sys.executable, '-c', ''])",
        "library_import": "x = 0\nimport noisy",
    },
    "replicated": {
        "own": "x = run.rng.random()",
        "standard": "x = random.random()",
        "instance": "x = random.Random().random()",
        "legacy": "x = np.random.random()",
        "unseeded": "x = np.random.default_rng().random()",
        "state": "x = np.random.RandomState().rand()",
        "derived": "x = np.random.default_rng(run.rng.integers(2**32)).random()",
        "from_seed": "x = np.random.RandomState(run.seed).rand()",
        "child": "import subprocess; x = float(subprocess.check_output([sys.executable, '-c', DRAW]))",
        "system": "x = os.urandom(1)[0]",
        "library_generator": "import noisy; x = noisy.GENERATOR.random()",
    },
    "single-run": {
        "fixed": "x = np.random.default_rng(0).random()",
        "fixed_state": "x = np.random.RandomState(0).rand()",
        "fixed_global": "np.random.seed(0); x = np.random.random()",
        "fixed_standard": "random.seed(0); x = random.random()",
        "mixed": "run.rng.random(); x = np.random.default_rng(0).random()",
        "native": "import ctypes; x = ctypes.CDLL(None).rand() * 0",
        "process": "x = os.system('true')",
        "bare_python": "import subprocess; x = subprocess.call([sys.executable, '-S', '-c', ''])",
    },
}
POOL_TOP = """
    import multiprocessing, random
    from concurrent.futures import ProcessPoolExecutor
    import m
"""
POOL_BODY = """
    context = multiprocessing.get_context(value)
    with context.Pool(2) as pool, ProcessPoolExecutor(1, context) as executor:
        draws = pool.map(m.draw, range(4), 1) + list(executor.map(m.draw, range(2)))
    run.value('sum', sum(draws)); run.expect('distinct', len(set(draws)) == 6)
"""


def test_the_basis_follows_from_the_randomness_that_was_consumed(lab, site_packages):
    site_packages.install_package("noisy", "1", "import random\nTOKEN = random.random()\nGENERATOR = random.Random()")
    top = "import random, numpy.random, numpy as np\nDRAW = 'import random; print(random.random())'"
    for bodies in BASES.values():
        for name, body in bodies.items():
            lab.check(
                name,
                f"{body}\nrun.value('x', x, above=-1)",
                "replicates=3",
                top=top,
            )
    lab.verify_all_hold()
    findings = {name: lab.get_findings(name)["x"] for name in lab.claims}
    assert {name: finding.basis for name, finding in findings.items()} == {
        name: basis for basis, bodies in BASES.items() for name in bodies
    }
    replicated = {name for name, finding in findings.items() if finding.seed_count == 3}
    assert replicated == {*BASES["replicated"], "mixed", "process", "bare_python", "native"}


def test_seeds_that_disagree_are_inconclusive_and_only_the_first_writes(lab, is_traced):
    lab.check("a", "import random; Path('seed').write_text(str(run.seed)); run.expect('x', random.random() < 0.5)")
    lab.verify()
    finding = lab.get_findings("a")["x"]
    assert lab.get_verdicts() == {"a": "inconclusive"} and finding.holds_count + finding.fails_count == 10
    assert (lab.root / "seed").read_text() == "0"


def test_a_file_that_only_a_later_seed_writes_is_discarded(lab, is_traced):
    lab.check("python", "run.seed and Path('a').write_text('1'); run.expect('x', True)", "replicates=2")
    lab.check("shell", "run.seed and os.system('echo 1 > b'); run.expect('x', True)", "replicates=2")
    lab.verify()
    assert (
        lab.get_verdicts() == {"python": "holds", "shell": "holds"} and lab.get_findings("shell")["x"].seed_count == 2
    )
    assert not list(lab.root.glob("[ab]"))


def test_a_replicate_still_sees_a_file_that_the_first_seed_read_and_replaced(lab):
    lab.write("x", "1")
    lab.check("a", "Path('x').write_text(Path('x').read_text()); run.expect('x', run.seed >= 0)", "replicates=2")
    lab.verify()
    assert lab.get_verdicts() == {"a": "holds"}


def test_each_seed_has_its_own_timeout_and_an_error_names_its_seed(lab):
    lab.check("slow", "import time; time.sleep(0.4); run.expect('x', run.seed >= 0)", "timeout=3, replicates=9")
    lab.check("late", "assert run.seed == 0; run.expect('x', True)", "replicates=2")
    lab.verify(jobs=4)
    assert lab.get_verdicts() == {"slow": "holds", "late": "error"}
    assert f"seed {list_replicate_seeds(0, 2)[1]}" in lab.get_error("late")


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_pools_are_seeded_and_tracked_under_each_start_method(lab, tracer, method):
    lab.write("models/m.py", "import random\ndef draw(index): return random.random()\ndef unused(): return 1")
    lab.check("a", POOL_BODY.replace("(value)", f"({method!r})"), "replicates=1", top=POOL_TOP)
    lab.verify_all_hold()
    assert lab.get_findings("a")["distinct"].randomness == ("seeded",)
    lab.edit("models/m.py", "return 1", "return 2")
    assert lab.get_stale_checks() == set()
    lab.edit("models/m.py", "random.random()", "-random.random()")
    assert lab.get_stale_checks() == {"a"}
    total = lab.get_values("a")["sum"]
    lab.edit("checks/a.py", f"({method!r})", "('fork')")
    lab.verify()
    assert lab.get_values("a")["sum"] == -total


def test_joblib_tasks_repeat_and_the_check_stays_current(lab):
    pytest.importorskip("joblib")
    lab.write("models/m.py", "import random\ndef draw(): return random.random()")
    body = (
        "import joblib, m; run.value('x', sum(joblib.Parallel(2)(joblib.delayed(m.draw)() for _ in range(9))), above=0)"
    )
    lab.check("a", body, "replicates=1")
    lab.verify_all_hold()
    values = lab.get_values("a")
    shutil.rmtree(lab.root / "record/evidence")
    lab.verify()
    assert lab.get_values("a") == values and lab.get_findings("a")["x"].randomness == ("seeded",)
