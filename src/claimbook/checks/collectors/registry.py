"""The `Collector` protocol, and the collectors of every type of check."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from claimbook.checks.collectors import script_paths
from claimbook.evidence.definition import CheckDefinition, CheckFile
from claimbook.utils import files


class Collector(Protocol):
    """Finds the checks of one type without running any code. Paths are relative to the record's root.

    Every command scans, so a collector imports its parser only in `collect_checks`.
    """

    def scan_files(self, root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Yield the path and directory entry of each file that may declare a check."""

    def collect_checks(self, root: Path, path: str, source: bytes) -> CheckFile:
        """Return the checks that `source` declares, or none if `path` is not a file of this collector's."""


class FunctionCollector:
    """Collects the functions under `checks/` that are decorated with `@check`."""

    def scan_files(self, root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
        return files.walk_files(root, "checks", ".py", skip="checks/data")

    def collect_checks(self, root: Path, path: str, source: bytes) -> CheckFile:
        if not (path.startswith("checks/") and path.endswith(".py")):
            return CheckFile()
        from claimbook.checks.collectors.python import collect_checks

        return collect_checks(path, source)


class PytestCollector:
    """Collects the tests under `tests/` and `checks/` that have the marker `pytest.mark.claim`."""

    def scan_files(self, root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
        yield from files.walk_files(root, "tests", ".py")
        yield from files.walk_files(root, "checks", ".py", skip="checks/data")

    def collect_checks(self, root: Path, path: str, source: bytes) -> CheckFile:
        if not (path.startswith(("tests/", "checks/")) and path.endswith(".py") and b"mark.claim" in source):
            return CheckFile()
        from claimbook.checks.collectors.pytest_tests import collect_tests

        return collect_tests(path, source)


class DirectiveCollector:
    """Collects the scripts and notebooks under `checks/` and `check_paths` that have a `# claimbook:` comment."""

    def scan_files(self, root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
        return script_paths.scan_source_files(root)

    def collect_checks(self, root: Path, path: str, source: bytes) -> CheckFile:
        if b"claimbook:" not in source or not (check_id := script_paths.derive_check_id(root, path)):
            return CheckFile()
        from claimbook.checks.collectors.scripts import collect_notebook, collect_script

        collect = collect_notebook if path.endswith(script_paths.NOTEBOOK_SUFFIX) else collect_script
        return collect(check_id, path, source)


COLLECTORS: tuple[Collector, ...] = (FunctionCollector(), PytestCollector(), DirectiveCollector())


def scan_check_files(root: Path) -> dict[str, os.DirEntry[str]]:
    """Return the directory entry of each file that may declare a check, by its path relative to `root`."""
    return {path: entry for collector in COLLECTORS for path, entry in collector.scan_files(root)}


def collect_check_file(root: Path, path: str, source: bytes) -> CheckFile:
    """Return the checks of every type in one file.

    Args:
        root: The record's root.
        path: A path that `scan_check_files` returned.
        source: The file's content.
    """
    results = [collector.collect_checks(root, path, source) for collector in COLLECTORS]
    checks: dict[str, CheckDefinition] = {}
    for check in (check for result in results for check in result.checks):
        # Several collectors can represent an unparsable file by a check with the id of the file.
        if other := checks.get(check.id):
            claims = tuple(dict.fromkeys(other.claims + check.claims))
            check = replace(check, claims=claims, broken=other.broken or "it is declared as two types of check.")
        checks[check.id] = check
    problems = dict.fromkeys(problem for result in results for problem in result.problems)
    return CheckFile(tuple(checks.values()), tuple(problems))
