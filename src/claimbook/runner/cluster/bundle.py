"""The files that are sent to a worker: `checks/`, `models/`, the checks' own directories and their declared inputs."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from claimbook.errors import ClusterError
from claimbook.evidence.definition import CheckDefinition
from claimbook.fingerprints.contents import expand_pattern
from claimbook.fingerprints.current import Fingerprints

MAX_BATCH_BYTES = 16 << 20
_PYTEST_ROOT_FILES = ("conftest.py", "pyproject.toml", "pytest.ini", "pytest.toml", "setup.cfg", "tox.ini")
_NAMED_VARIABLE = re.compile(rb"""(?:environ(?:\.get)?|getenv)\s*[\[(]\s*["'](\w+)["']""")


class BundledFile(NamedTuple):
    """What a worker needs to recreate a file from its stored content."""

    digest: str
    is_executable: bool
    mtime_ns: int


class Bundle:
    """Paths are relative to `base_directory`, which is above the root if an input is.

    Args:
        extra_paths: Further files, relative to the root.
    """

    def __init__(
        self, fingerprints: Fingerprints, checks: Sequence[CheckDefinition], extra_paths: Iterable[str]
    ) -> None:
        root = fingerprints.root
        declared = {name for check in checks for name in _list_check_paths(check) if not name.startswith(("/", "~"))}
        self._patterns = [os.path.normpath(root / name) for name in {"checks", "models", *declared}]
        paths = {path for pattern in self._patterns for path in expand_pattern(pattern, root)}
        paths = set(
            filter(
                os.path.isfile, paths | {f"{root}/{path}" for path in extra_paths if not path.startswith(("../", "~/"))}
            )
        )
        self.base_directory = os.path.commonpath([root, *paths])
        self.root = os.path.relpath(root, self.base_directory)
        self._digests = {path: fingerprints.hasher.hash_file(path) for path in sorted(paths)}
        self.files = {
            os.path.relpath(path, self.base_directory): BundledFile(
                digest, os.access(path, os.X_OK), os.stat(path).st_mtime_ns
            )
            for path, digest in self._digests.items()
        }
        directories = (directory for pattern in self._patterns for directory, _, _ in os.walk(pattern))
        self.directories = [
            os.path.relpath(directory, self.base_directory)
            for directory in directories
            if "__pycache__" not in directory and Path(directory).is_relative_to(self.base_directory)
        ]

    def covers_path(self, path: str) -> bool:
        """Whether the worker's copy of the absolute `path`, or its absence there, mirrors this machine's."""
        return path in self._digests or any(f"{path}/".startswith(f"{pattern}/") for pattern in self._patterns)

    def list_named_variables(self) -> set[str]:
        """Return the environment variables that the code reads by a literal name."""
        sources = (Path(path).read_bytes() for path in self._digests if path.endswith(".py"))
        return {name.decode() for source in sources for name in _NAMED_VARIABLE.findall(source)}

    def iter_upload_batches(self, digests: Iterable[str]) -> Iterator[list[tuple[str, int, bytes]]]:
        """Yield the contents with `digests` as (digest, offset, bytes), in batches of a bounded size.

        Raises:
            ClusterError: If a file cannot be read.
        """
        paths = {digest: path for path, digest in self._digests.items()}
        batch, batch_size = [], 0
        for digest in digests:
            for offset, chunk in _iter_chunks(paths[digest]):
                batch.append((digest, offset, chunk))
                if (batch_size := batch_size + len(chunk)) >= MAX_BATCH_BYTES:
                    yield batch
                    batch, batch_size = [], 0
        if batch:
            yield batch


def _list_check_paths(check: CheckDefinition) -> list[str]:
    """Return the top-level directory that holds `check`, its declared inputs, and any configuration that it reads."""
    directory = check.path.split("/")[0]
    pytest_files = _PYTEST_ROOT_FILES if check.kind == "pytest" else ()
    return [check.path if directory == ".." else directory, *check.inputs, *pytest_files]


def _iter_chunks(path: str) -> Iterator[tuple[int, bytes]]:
    try:
        with open(path, "rb") as stream:
            for offset in range(0, os.path.getsize(path) or 1, MAX_BATCH_BYTES):
                yield offset, stream.read(MAX_BATCH_BYTES)
    except OSError as error:
        raise ClusterError(f"cannot send {path} to the cluster: {error.strerror}.") from None
