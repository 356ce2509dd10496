"""The output directory, and its manifest of the files that claimbook wrote there."""

import os
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from claimbook.errors import SiteError, UsageError
from claimbook.utils import files

MANIFEST = ".claimbook-site"
_MANIFEST_HEADER = "The files that `claimbook build` wrote here. It replaces and removes no others.\n"
_SOURCE_DIRECTORIES = ("record", "checks", "models", "templates", files.STATE_DIRECTORY)
_HINT = "Give --out a new or empty directory."


def validate_output_directory(root: Path, output_directory: Path) -> None:
    """Check that a site in `output_directory` cannot be mixed up with other files.

    Raises:
        UsageError: It contains `root`, overlaps a source directory, or has other files and no manifest.
    """
    real_root, target = root.resolve(), output_directory.resolve()
    prefix = f"cannot write the site to {output_directory}"
    if real_root.is_relative_to(target):
        raise UsageError(f"{prefix}: it contains the record. {_HINT}")
    for name in _SOURCE_DIRECTORIES:
        if target.is_relative_to(source := (real_root / name).resolve()) or source.is_relative_to(target):
            raise UsageError(f"{prefix}: it overlaps the record's {name}/. {_HINT}")
    try:
        names = os.listdir(target)
    except FileNotFoundError:
        return
    except OSError as error:
        raise UsageError(f"{prefix}: {error.strerror}. {_HINT}") from None
    if MANIFEST not in names and (example := min((name for name in names if name[0] != "."), default="")):
        raise UsageError(f"{prefix}: it contains other files, such as {example}, and no previous build. {_HINT}")


def _compute_checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}{len(data):x}"


class OutputDirectory:
    """The directory at `path`, as it is at the start of a build.

    A file is added to the manifest before it is written. An interrupted build therefore leaves no unlisted file, and
    leaves a manifest whose checksums the next build does not trust.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            manifest = (path / MANIFEST).read_bytes()
        except FileNotFoundError:
            manifest = b""
        self.version = _compute_checksum(manifest)
        self._had_files = path.is_dir() and any(not name.startswith(".") for name in os.listdir(path))
        self._was_interrupted = manifest.startswith(b"- ") or b"\n- " in manifest
        tokens = manifest.decode(errors="replace").removeprefix(_MANIFEST_HEADER).split()
        self.checksums = dict(zip(tokens[1::2], tokens[::2], strict=False))
        self._existing_paths = self._list_files({name.rpartition("/")[0] for name in self.checksums})
        self.missing_paths = self.checksums.keys() - self._existing_paths

    def _list_files(self, directories: Iterable[str]) -> set[str]:
        """Return the files in those of `directories` that resolve to a location inside the output directory."""
        paths: set[str] = set()
        real_path = os.path.realpath(self.path)
        for directory in directories:
            if not directory or os.path.realpath(f"{real_path}/{directory}") == f"{real_path}/{directory}":
                with suppress(OSError):
                    prefix = f"{directory}/" if directory else ""
                    paths.update(map(prefix.__add__, os.listdir(f"{real_path}/{directory}")))
        return paths

    def invalidate_checksums(self) -> None:
        """Treat every listed file as modified since it was written."""
        self.checksums = dict.fromkeys(self.checksums, "")

    def read_file(self, path: str) -> bytes | None:
        """Return the content that the previous build wrote to `path`, or None if it is missing or modified."""
        try:
            with open(f"{self.path}/{path}", "rb", buffering=0) as stream:
                data = stream.readall()
        except OSError:
            return None
        return data if _compute_checksum(data) == self.checksums.get(path) else None

    def write_files(self, contents: Mapping[str, bytes]) -> dict[str, str]:
        """Write the files of `contents` that differ from the previous build, and return their checksums.

        Several workers may call this concurrently.

        Raises:
            SiteError: A path is taken by a file that claimbook did not write, or its directory is a symlink.
        """
        checksums = {
            path: checksum
            for path, data in contents.items()
            if (checksum := _compute_checksum(data)) != self.checksums.get(path) or path in self.missing_paths
        }
        if checksums:
            self._reserve_paths(checksums)
        for path in checksums:
            if path in self.checksums or not self._try_create_file(path, contents[path]):
                files.write_file(self.path / path, contents[path], durable=False)
        return checksums

    def _try_create_file(self, path: str, content: bytes) -> bool:
        """Create the new file `path` directly, at half the cost of a temporary file. Return whether that succeeded.

        The manifest lists it without a checksum until the build ends, so a partial file is written again.
        """
        try:
            with open(f"{self.path}/{path}", "xb", buffering=0) as stream:
                return stream.write(content) == len(content)
        except OSError:
            return False

    def _reserve_paths(self, paths: Iterable[str]) -> None:
        for directory in {path.rpartition("/")[0] for path in paths} - {""}:
            if (self.path / directory).is_symlink():
                raise SiteError(f"cannot write to {self.path / directory}: it is a symlink, not a directory. Move it.")
        for path in paths:
            if path not in self.checksums and self._is_taken(path) and not self._is_reserved(path):
                raise SiteError(f"{self.path / path} was not written by claimbook, which needs that path. Move it.")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with open(self.path / MANIFEST, "ab", buffering=0) as manifest:
                manifest.write("".join(f"- {path}\n" for path in paths).encode())
        except OSError as error:
            raise SiteError(f"cannot write the site to {self.path}: {error.strerror}.") from None

    def _is_taken(self, path: str) -> bool:
        return self._had_files and os.path.lexists(f"{self.path}/{path}")

    def _is_reserved(self, path: str) -> bool:
        """Return whether this build has already written `path`, as it does an image that two pages show."""
        return (self.path / MANIFEST).exists() and f"- {path}\n".encode() in (self.path / MANIFEST).read_bytes()

    def finalize_files(self, expected_paths: set[str], new_checksums: Mapping[str, str]) -> int:
        """Remove obsolete files, rewrite the manifest, and return the number of files removed.

        Args:
            expected_paths: Every file of the site.
            new_checksums: The checksum of each file that this build wrote.
        """
        obsolete_paths = self.checksums.keys() - expected_paths
        removed = [file for path in obsolete_paths & self._existing_paths if not (file := self.path / path).is_dir()]
        for file in removed:
            file.unlink(missing_ok=True)
        for directory in {file.parent for file in removed} - {self.path}:
            with suppress(OSError):
                directory.rmdir()
        if self._was_interrupted:
            for directory in {(self.path / path).parent for path in self._existing_paths}:
                files.remove_temporary_files(directory)
        if new_checksums or obsolete_paths:
            checksums = {**self.checksums, **new_checksums}
            lines = [f"{checksums[path]} {path}\n" for path in sorted(checksums) if path in expected_paths]
            manifest = "".join([_MANIFEST_HEADER, *lines]).encode()
            files.write_file(self.path / MANIFEST, manifest, durable=False)
            self.version = _compute_checksum(manifest)
        return len(removed)
