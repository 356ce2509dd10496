"""Rewrite the files that the incoming side of a merge changed, as if it had chosen the new ids from the start."""

import posixpath
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from claimbook.entries import confirmed, ids
from claimbook.entries.retarget import NewLocation, ReferenceRewriter
from claimbook.errors import FormatError
from claimbook.evidence import store
from claimbook.evidence.audit import is_audit_path
from claimbook.evidence.model import Evidence, Finding
from claimbook.services.authoring.entry_files import add_path_to_errors, preserve_bom
from claimbook.services.authoring.references import Rewrite, map_wordings, replace_own_id, rewrite_references
from claimbook.settings import RecordRules
from claimbook.utils import files

_GENERATED_CHECK_PATH = re.compile(
    r"(?:checks|tests)/(?P<module>(?P<prefix>test_)?(?P<kind>[a-z]+)_(?P<number>[0-9]+)(?P<suffix>_\w+)?)\.\w+"
)
_TSV_ID = re.compile(rf"(?<!\S){ids.MENTION.pattern}")

Contents = Mapping[str, bytes]
"""File contents by root-relative path."""


class IncomingRewriter:
    """Gives incoming entries new ids, and makes the incoming references, checks and evidence follow.

    Args:
        contents: The incoming version of each entry, check, manuscript and record file that the incoming side changed.
        added_paths: Those of `contents` that the merge base does not have.
        locations: The new location of each entry to renumber, by its old id.
        rules: The record's rules, which say which entries are claims.
    """

    def __init__(
        self, contents: Contents, added_paths: Collection[str], locations: Mapping[str, NewLocation], rules: RecordRules
    ) -> None:
        self._contents = contents
        self._rules = rules
        self._rewriter = ReferenceRewriter(locations)
        self._modules = dict(self._rename_generated_modules(added_paths))
        self._module_pattern = re.compile(rf"(?<![\w-])(?:{'|'.join(self._modules)})(?![\w-])")
        self._wordings: dict[tuple[str, str], str] = {}

    def rewrite_files(self) -> dict[str, bytes | None]:
        """Return the new content of each path that changes. A file that moves leaves None at its old path.

        Raises:
            InvalidFileError: A file with a reference cannot be parsed.
        """
        paths = [path for path in self._contents if not path.startswith(f"{store.EVIDENCE_DIRECTORY}/")]
        results = {path: self._rewrite_source(path) for path in paths if not path.endswith(".tsv")}
        rewrites = [Rewrite(path, self._contents[path], data) for path, (_, data) in results.items()]
        rewrites = [rewrite for rewrite in rewrites if rewrite.before != rewrite.after]
        self._wordings = map_wordings(rewrites, self._rules)
        results |= {path: (path, self._rewrite_table(path)) for path in paths if path.endswith(".tsv")}
        results |= {path: self._rewrite_evidence_file(path) for path in self._contents.keys() - set(paths)}
        changes = {path: result for path, result in results.items() if result != (path, self._contents[path])}
        # An audit names the files that it mutated, so that of a renamed module is dropped.
        return dict.fromkeys(changes) | {path: data for path, data in changes.values() if not is_audit_path(path)}

    def _rename_generated_modules(self, added_paths: Collection[str]) -> Iterator[tuple[str, str]]:
        """`add check` names a module after its claim, so both sides may have added a module of the same name."""
        for match in filter(None, map(_GENERATED_CHECK_PATH.fullmatch, added_paths)):
            if location := self._rewriter.locations.get(ids.format_entry_id(match["kind"], match["number"])):
                stem = location.entry_id.lower().replace("-", "_")
                yield match["module"], f"{match['prefix'] or ''}{stem}{match['suffix'] or ''}"

    def _replace_modules(self, text: str) -> str:
        return self._module_pattern.sub(lambda match: self._modules[match[0]], text) if self._modules else text

    def _rewrite_source(self, path: str) -> tuple[str, bytes]:
        data, new_path = self._contents[path], path if path.startswith("record/") else self._replace_modules(path)
        old_id = ids.parse_file_id(posixpath.basename(path))
        if path.startswith("record/") and (location := self._rewriter.locations.get(old_id)):
            with add_path_to_errors(path):
                text = replace_own_id(files.decode_text(data), old_id, location.entry_id)
            data, new_path = preserve_bom(data, text.encode()), location.path
        text = rewrite_references(path, data, self._rewriter).decode(errors="surrogateescape")
        return new_path, self._replace_modules(text).encode(errors="surrogateescape")

    def _rewrite_table(self, path: str) -> bytes:
        with add_path_to_errors(path):
            if not confirmed.is_confirmed_path(path):
                text = files.decode_text(self._contents[path])
                return _TSV_ID.sub(lambda match: self._rewriter.rewrite_address(match[0]), text).encode()
            pairs = confirmed.parse_confirmed(self._contents[path])
        new_pairs = [self._rewrite_wording(*pair) for pair in pairs]
        return self._contents[path] if new_pairs == pairs else confirmed.format_confirmed(new_pairs).encode()

    def _rewrite_wording(self, claim: str, wording: str) -> tuple[str, str]:
        return self._rewriter.rewrite_address(claim), self._wordings.get((claim, wording), wording)

    def _rewrite_evidence_file(self, path: str) -> tuple[str, bytes]:
        """Relabel a run. Its results and the fingerprints of its inputs stay as they were recorded."""
        data = self._contents[path]
        if is_audit_path(path) or not path.endswith(".json"):
            return self._replace_modules(path), data
        try:
            old_evidence = store.load_evidence(data)
        except FormatError:
            return self._replace_modules(path), data
        if (evidence := self._rewrite_run(old_evidence)) == old_evidence:
            return path, data
        with tempfile.TemporaryDirectory() as directory:
            new_path = store.save_evidence(Path(directory), evidence)
            return new_path, Path(directory, new_path).read_bytes()

    def _rewrite_run(self, run: Evidence) -> Evidence:
        return replace(
            run,
            check=self._replace_modules(run.check),
            claims=tuple(map(self._rewriter.rewrite_address, run.claims)),
            wordings=dict(self._rewrite_wording(*pair) for pair in run.wordings.items()),
            inputs={self._replace_modules(key): self._replace_modules(value) for key, value in run.inputs.items()},
            outcomes=tuple(
                replace(outcome, findings=tuple(map(self._rewrite_finding, outcome.findings)))
                for outcome in run.outcomes
            ),
        )

    def _rewrite_finding(self, finding: Finding) -> Finding:
        data = self._replace_modules(finding.data) if finding.kind == "figure" else finding.data
        return replace(finding, claim=self._rewriter.rewrite_address(finding.claim), data=data)
