import os
import resource
import shutil
import signal
import sys
import tempfile
import time
from itertools import chain, count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claimbook import Record
from claimbook.entries import confirmed
from claimbook.errors import ClaimbookError
from claimbook.site.output import MANIFEST
from claimbook.utils import atomic_rename
from record_files import PASSING, format_entry, read_record_file, read_snapshot, start_forked, write_record_file
from scratch import TABLE

BIBLIOGRAPHY = "@misc{a, title={One}}\n@misc{b, title={Two}}\n"
COMMANDS = {
    "add": lambda record: record.add_case("New"),
    "set": lambda record: record.set("NOTE-1", "status", "Read"),
    "import": lambda record: record.import_bibliography(BIBLIOGRAPHY),
    "rename": lambda record: record.rename("NOTE-1", "CASE-5"),
    "rename a path": lambda record: record.rename("record/notes.d/NOTE-001.md", "NOTE-5"),
    "build": lambda record: record.build(verify=False),
}


@pytest.fixture
def small_record(record):
    write_record_file(
        record,
        "record/notes.d/NOTE-001.md",
        format_entry(body=TABLE + "| C1 | As [it](THEORY-001.md) says of NOTE-1 | | |\n"),
    )
    write_record_file(record, "record/notes.d/THEORY-001.md", format_entry("statement: NOTE-1 is right\n"))
    write_record_file(record, "checks/a.py", PASSING.format('"NOTE-1#C1", "THEORY-1"'))
    for name in "NOTE-1", "THEORY-1":
        record.confirm(name)
    return record


def kill_at_write(step):
    """Kill this process at `step`, counting the instants before and after each rename."""
    steps = count(1)

    def kill_if_at_step():
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def wrap_rename(rename):
        def rename_or_kill(*arguments):
            kill_if_at_step()
            result = rename(*arguments)
            kill_if_at_step()
            return result

        return rename_or_kill

    os.replace = wrap_rename(os.replace)
    atomic_rename._rename_with_flag = wrap_rename(atomic_rename._rename_with_flag)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_killed_at_any_write_is_finished_by_running_it_again(small_record, tmp_path, name):
    def copy_record(label):
        return Record(shutil.copytree(small_record.root, tmp_path / str(label)))

    def get_state(record):
        return read_snapshot(record.root, "record", "checks", "site")

    command, finished = COMMANDS[name], copy_record("finished")
    command(finished)
    before, after = get_state(small_record), get_state(finished)
    # A build writes dozens of pages in the same way. An odd stride alternates between before and after a rename.
    for step in chain(range(1, 9), count(9, 7 if name == "build" else 1)):
        record = copy_record(step)
        code = start_forked(lambda: (kill_at_write(step), command(record)))()  # noqa: B023
        if code == 0:
            break
        assert code == -signal.SIGKILL
        for path, content in get_state(record).items():
            if path == confirmed.PATH:
                assert len(confirmed.parse_confirmed(content)) == 2
            elif not path.endswith((".tmp", MANIFEST)):
                assert content in (*before.values(), *after.values()), path
        if name != "add" or get_state(record) != after:
            command(record)
        assert get_state(record) == after, f"killed at step {step}"
    assert step > 2


def test_a_killed_first_sync_leaves_no_partial_database(small_record):
    def kill_during_sync():
        sys.modules["claimbook.database.sync"].resolve_links = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        small_record.claims()

    expected = small_record.claims()
    shutil.rmtree(small_record.root / ".claimbook")
    assert start_forked(kill_during_sync)() == -signal.SIGKILL
    assert small_record.claims() == expected


def test_a_write_that_exceeds_the_file_size_limit_changes_nothing(small_record):
    def add_oversized_note():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))
        with pytest.raises(ClaimbookError, match=r"cannot write .*NOTE-001.md: File too large. The file is unchanged"):
            small_record.add_note("NOTE-1", "a" * 3_000_000)

    before = read_snapshot(small_record.root)
    assert start_forked(add_oversized_note)() == 0
    assert read_snapshot(small_record.root) == before


def test_a_read_only_directory_is_named_in_the_error():
    def add_without_permission():
        if os.getuid() == 0:
            os.setuid(65534)  # Root bypasses permission checks.
        with tempfile.TemporaryDirectory() as directory:
            record = Record.init(directory)
            (record.root / "record/cases.d").chmod(0o555)
            with pytest.raises(ClaimbookError, match=r"cannot write .*cases.d/CASE-001.md: Permission denied"):
                record.add_case("New")

    with tempfile.TemporaryDirectory() as directory:
        Record.init(directory).add_case("This loads the code, which another user may not be able to read.")
    assert start_forked(add_without_permission)() == 0


def run_concurrently(work):
    assert [wait() for wait in [start_forked(lambda n=n: work(n)) for n in range(20)]] == [0] * 20


def test_twenty_concurrent_adds_give_twenty_ids(record):
    run_concurrently(lambda n: record.add_paper(f"Paper {n}"))
    assert len({view.title for view in record.entries()}) == 20


def test_twenty_concurrent_notes_and_claims_are_all_written(small_record):
    run_concurrently(
        lambda n: (small_record.add_note("NOTE-1", "Text", title=str(n)), small_record.add_claim(str(n), to="NOTE-1"))
    )
    detail = small_record.show("NOTE-1")
    assert (len({note.title for note in detail.notes}), len({claim.text for claim in detail.claims})) == (20, 21)


def test_readers_and_writers_work_while_a_build_runs(small_record, tmp_path):
    started, release = tmp_path / "started", tmp_path / "release"
    wait_source = (
        f"    os.mkdir({str(started)!r})\n    while not os.path.exists({str(release)!r}):\n        time.sleep(0.02)\n"
    )
    write_record_file(
        small_record, "checks/a.py", "import os, time\n" + PASSING.format('"THEORY-1", timeout=60') + wait_source
    )
    wait = start_forked(small_record.build)
    try:
        deadline = time.monotonic() + 60
        while not started.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        assert started.exists()
        assert small_record.show("THEORY-1").claims[0].verdict == "stale"
        assert small_record.search(small_record.add_case("Meanwhile"))[0].title == "Meanwhile"
    finally:
        release.touch()
        code = wait()
    assert (code, small_record.build(verify=False).written) == (0, 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (format_entry(body="x" * 10_000_001), "over 10 MB"),
        (format_entry("deep: " + "[" * 100_000 + "]" * 100_000 + "\n"), "beyond 32 levels"),
        (format_entry("a: &a [x, x]\nb: [*a, *a]\n"), "aliases"),
    ],
    ids=["size", "depth", "aliases"],
)
def test_an_entry_past_a_limit_is_refused_by_name(cli, record, content, cause):
    write_record_file(record, "record/CASE-1.md", content)
    for command in ["lint"], ["set", "CASE-1", "status", "Active"], ["rename", "CASE-1", "CASE-2"]:
        result = cli(*command)
        assert (result.code, "record/CASE-1.md:" in result.out + result.err, cause in result.out + result.err) == (
            1,
            True,
            True,
        )
    assert read_record_file(record, "record/CASE-1.md") == content


entry_ids = st.sampled_from(["NOTE-1", "NOTE-001", "NOTE-2", "THEORY-1", "CASE-1", "QUESTION-1"])
front_matter_lines = st.builds(
    "{}: {}\n".format, st.sampled_from(["rests_on", "answers", "formerly", "tags"]), entry_ids
)
front_matters = st.lists(
    front_matter_lines | st.sampled_from(["status: Rejected\n", "grounds: NOTE-1#C1\n", "[\n"]), max_size=2
)
bodies = st.sampled_from(["", "Buffet, as in NOTE-2.\n", TABLE + "| C1 | A buffet | | |\n"])
changes = st.tuples(entry_ids, st.none() | st.builds(format_entry, front_matters.map("".join), bodies))


@settings(max_examples=12)
@given(st.lists(changes, min_size=3, max_size=12))
def test_an_updated_database_equals_a_rebuilt_one(history):
    def query_record():
        hit_ids = sorted(hit.id for hit in record.search("buffet"))
        return hit_ids, record.lint(), record.claims(), [(view, record.show(view.id)) for view in record.entries()]

    with tempfile.TemporaryDirectory() as directory:
        record = Record.init(directory)
        for name, content in history:
            if content is None:
                (record.root / f"record/{name}.md").unlink(missing_ok=True)
            else:
                write_record_file(record, f"record/{name}.md", content)
            record.search("buffet")
        updated = query_record()
        shutil.rmtree(record.root / ".claimbook")
        assert query_record() == updated
