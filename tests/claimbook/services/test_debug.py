"""`debug` runs one regime as `verify` does, in the foreground."""

import re
import shlex
from contextlib import ExitStack

import pytest

from claimbook import Record
from claimbook.errors import UsageError
from claimbook.utils import files

CHECK = """
@check("NOTE-1#C1", regimes={"with lid": 1, "open": 0}, replicates=1)
def it(run, lid):
    minutes = run.rng.random()
    print("boiling for", minutes)
    run.value("rate", minutes / lid, above=0)
"""


@pytest.fixture
def kettle(book):
    book.write_reading(rows=1)
    book.write_checks("boil", CHECK)
    return book


def test_debug_shows_output_uses_the_same_seed_and_saves_no_evidence(kettle):
    process = kettle.run("debug", "boil.it/with lid", "--seed", "3")
    assert (process.returncode, "boiling for" in process.stdout, "holds" in process.stdout) == (0, True, True)
    (finding,) = kettle.run_json("debug", "boil.it/with lid", "--seed", "3")["findings"]
    assert not (kettle.root / "record/evidence").exists()
    kettle.record.verify(seed=3)
    assert kettle.record.sql("SELECT estimate FROM findings").rows == [(finding["estimate"],)]


def test_an_error_in_verify_prints_the_command_that_opens_the_debugger(kettle):
    (command,) = re.findall(r"`claimbook (debug .*?)`", kettle.run("verify", "--seed", "2").stderr)
    assert command == "debug boil.it/open --seed 2"
    process = kettle.run(*shlex.split(command), "--pdb", input="p lid + 41\nq\n")
    assert (process.returncode, "(Pdb) 41" in process.stdout, "ZeroDivisionError" in process.stdout) == (1, True, True)


@pytest.mark.parametrize("target", ["boil.it", "boil.it/shut", "NOTE-1#C1"])
def test_a_missing_or_unknown_regime_lists_the_regimes(kettle, target):
    with pytest.raises(UsageError, match="It has with lid, open"):
        kettle.record.debug(target)


def test_debug_says_that_it_waits_for_another_verification(kettle):
    messages = []
    with ExitStack() as stack:
        stack.enter_context(files.acquire_lock(kettle.root, "verify"))

        def release_lock(message):
            messages.append(message)
            stack.close()

        result = Record(kettle.root).debug("boil.it/with lid", notify=release_lock)
    assert result.verdict == "holds" and len(messages) == 1 and messages[0].startswith("Waiting")
