"""Keep an export directory up to date. A manifest lists the exported files, so that no other file is touched."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from claimbook.errors import InvalidFileError, UsageError
from claimbook.manuscripts.figures import convert_figure
from claimbook.utils import files

MANIFEST_NAME = "claimbook-manifest.json"


class OutputFile(NamedTuple):
    """A file to export. For a figure, `source` is the SVG from which the file is converted."""

    name: str
    source: bytes
    is_figure: bool = False


@dataclass(frozen=True)
class Export:
    """The names of the files in an export directory. In a check, those that would be written and removed."""

    directory: str
    written: list[str]
    removed: list[str]
    unchanged: list[str]
    is_current: bool
    """Whether the directory was up to date before."""


class _Hashes(msgspec.Struct):
    """The hashes of a file's source and content. Converting a figure twice can give different bytes."""

    source: str
    content: str


_Manifest = dict[str, dict[str, _Hashes]]


def sync_output_directory(directory: Path, section: str, outputs: Sequence[OutputFile], *, dry_run: bool) -> Export:
    """Write each of `outputs` that is out of date in `directory`, and remove the files that it no longer has.

    Args:
        directory: The export directory.
        section: The kind of export. Several kinds can share a directory.
        outputs: All files of this export.
        dry_run: Whether to change nothing.

    Raises:
        UsageError: If a file would be replaced that no export wrote, or that is a flattened manuscript with edits.
        InvalidFileError: If a figure cannot be converted.
    """
    if directory.exists() and not directory.is_dir():
        raise UsageError(f"{directory} is a file, but the export needs a directory there.")
    manifest = _read_manifest(directory)
    other_files = {name: item for key, items in manifest.items() if key != section for name, item in items.items()}
    old_files, new_files, outdated = manifest.get(section, {}), {}, []
    for output in outputs:
        hashes = _Hashes(_hash_content(output.name, output.source), _hash_file(directory / output.name))
        known_hashes = old_files.get(output.name), other_files.get(output.name)
        if hashes in known_hashes if output.is_figure else hashes.source == hashes.content:
            new_files[output.name] = hashes
            continue
        outdated.append(output)
        is_replaceable = output.is_figure or _has_generated_header(directory / output.name)
        is_unedited = any(known and known.content == hashes.content for known in known_hashes)
        if hashes.content and not (dry_run or is_replaceable or is_unedited):
            raise UsageError(
                f"{directory / output.name} was not written by an export, or was edited since, so it is not replaced."
                " Move it, or name another directory."
            )
    unchanged_names, output_names = sorted(new_files), {output.name for output in outputs}
    obsolete_names = sorted(
        name
        for name in old_files.keys() - output_names - other_files.keys()
        if Path(name).name == name and _hash_file(directory / name) == old_files[name].content
    )
    if not dry_run:
        contents = [(directory / output.name, _render_output(output)) for output in outdated]
        for output, (_, content) in zip(outdated, contents, strict=True):
            new_files[output.name] = _Hashes(*(_hash_content(output.name, data) for data in (output.source, content)))
        if new_files != old_files:
            encoded = msgspec.json.encode(manifest | {section: new_files}, order="sorted")
            contents.append((directory / MANIFEST_NAME, msgspec.json.format(encoded) + b"\n"))
        files.write_files(contents)
        for name in obsolete_names:
            (directory / name).unlink(missing_ok=True)
    written_names = sorted(output.name for output in outdated)
    return Export(str(directory), written_names, obsolete_names, unchanged_names, not (outdated or obsolete_names))


def _read_manifest(directory: Path) -> _Manifest:
    """Return the manifest of `directory`. One that is missing or corrupt, as after a merge conflict, is empty."""
    try:
        return msgspec.json.decode((directory / MANIFEST_NAME).read_bytes(), type=_Manifest)
    except (FileNotFoundError, msgspec.MsgspecError):
        return {}


def _hash_content(name: str, content: bytes) -> str:
    """Hash `content`. The line endings of text do not count, since git may convert them."""
    return files.hash_bytes(content if name.endswith((".pdf", ".png")) else content.replace(b"\r\n", b"\n"))


def _hash_file(path: Path) -> str:
    return _hash_content(path.name, path.read_bytes()) if path.is_file() else ""


def _has_generated_header(path: Path) -> bool:
    return path.stem == "claimbook" and path.is_file() and b"Generated by `claimbook export" in path.read_bytes()[:200]


def _render_output(output: OutputFile) -> bytes:
    try:
        return convert_figure(output.source, Path(output.name).suffix) if output.is_figure else output.source
    except ValueError as error:
        raise InvalidFileError(f"cannot write the figure {output.name}: {error}.") from None
