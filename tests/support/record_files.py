"""Small records on disk, and commands run on them in other processes."""

import os
import traceback

PASSING = 'from claimbook import check\n\n\n@check({})\ndef it(run):\n    run.expect("sum", 1 + 1 == 2)\n'


def format_entry(front="", body=""):
    return f"---\ntitle: A title\n{front}---\n{body}"


def write_record_file(record, path, content):
    (record.root / path).parent.mkdir(parents=True, exist_ok=True)
    (record.root / path).write_bytes(content if isinstance(content, bytes) else content.encode())


def read_record_file(record, path):
    return (record.root / path).read_bytes().decode()


def read_snapshot(root, *directories):
    """Return the bytes of each file in these directories; by default, in those that users keep."""
    paths = (path for directory in directories or ("record", "checks") for path in (root / directory).rglob("*"))
    return {str(path.relative_to(root)): path.read_bytes() for path in paths if path.is_file()}


def start_forked(work):
    """Start `work` in a child process, and return a function that waits for its exit code."""
    if pid := os.fork():
        return lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
