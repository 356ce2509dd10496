"""Compare the inputs of a run on a worker with this machine's."""

import os
from collections.abc import Collection, Iterable, Mapping

from claimbook.evidence.definition import CheckDefinition
from claimbook.fingerprints import environment, path_keys
from claimbook.fingerprints.contents import DIRECTORY
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import ABSENT, PATH_KINDS, UNSTABLE, InputKey, InputKind, parse_key, split_import_name
from claimbook.runner.cluster.bundle import Bundle
from claimbook.runner.cluster.remote import TaskReply
from claimbook.runner.task import Report, replace_prefix

_ALWAYS_COMPARED = (
    "python",
    "claimbook",
    "statistics",
    *(f"package:{name}" for name in ("numpy", "scipy", "numba", "matplotlib")),
)
_SOFTWARE_KINDS = (InputKind.PACKAGE, InputKind.MODULE, InputKind.IMPORT, InputKind.PROGRAM, InputKind.R_PACKAGE)


class InputComparison:
    """This machine's inputs are those of `fingerprints`, and a worker has received `bundle`."""

    def __init__(self, fingerprints: Fingerprints, bundle: Bundle) -> None:
        self._fingerprints, self._bundle = fingerprints, bundle

    def get_expected_versions(self, check: CheckDefinition) -> dict[str, str]:
        """Return the versions that can be compared before `check` runs. The others are compared afterwards."""
        fingerprints = self._fingerprints
        paths = (fingerprints.find_module_file(name.partition(".")[0]) for name in check.names)
        keys = [
            str(InputKey(InputKind.PACKAGE, owner.name))
            for owner in map(fingerprints.packages.find_owner, paths)
            if owner
        ]
        return {key: fingerprints.get_fingerprint(key) for key in [*_ALWAYS_COMPARED, *keys]}

    def select_variables(self, patterns: Iterable[str]) -> dict[str, dict[str, str]]:
        """Return this machine's variables for each name of a VARIABLE key in `patterns`."""
        return {pattern: environment.select_variables(self._fingerprints.variables, pattern) for pattern in patterns}

    def localize_report(self, reply: TaskReply) -> Report:
        """Return the report of `reply` with the worker's paths replaced by this machine's."""

        def localize_path(path: str) -> str:
            moved = replace_prefix(path, reply.session_directory, self._bundle.base_directory)
            is_setting = path.startswith(f"{reply.home_directory}/.") and moved == path
            moved = replace_prefix(path, reply.home_directory, os.path.expanduser("~")) if is_setting else moved
            return path_keys.get_relative_path(self._fingerprints.root, moved) or moved

        assert reply.report
        report = reply.report.map_paths(localize_path)
        for key, fingerprint in report.inputs.items():
            # A symbolic link arrives as the file or directory that it points to.
            is_link = key.kind in PATH_KINDS and os.path.islink(path := os.path.join(self._fingerprints.root, key.name))
            if (
                is_link
                and self._bundle.covers_path(path)
                and (key.kind is InputKind.EXISTS or fingerprint == DIRECTORY)
            ):
                report.inputs[key] = self._fingerprints.get_fingerprint(key)
        return report

    def find_software_differences(self, report: Report) -> dict[str, str]:
        """Return the worker's fingerprint of each piece of installed software that differs from this machine's."""
        keys = (key for key in report.inputs if (key.source or key).kind in _SOFTWARE_KINDS)
        differing = (
            key for key in keys if self._has_different_input(key, report) and not self._find_imported_path(key)
        )
        return {str(key): report.inputs[key] for key in differing}

    def find_variable_differences(self, report: Report) -> set[str]:
        """Return the names of the VARIABLE keys whose values differ on the worker."""
        return {
            key.name
            for key in report.inputs
            if key.kind is InputKind.VARIABLE and key.name and self._has_different_input(key, report)
        }

    def describe_differences(self, differences: Mapping[str, str]) -> str:
        """Return a sentence about the result of `find_software_differences`."""
        descriptions = []
        for key, remote in zip(map(parse_key, differences), differences.values(), strict=True):
            local = self._fingerprints.get_fingerprint(key)
            if (key.source or key.kind is InputKind.STATISTICS) and ABSENT not in (remote, local):
                descriptions.append(f"{(key.source or key).label} differs from the one here")
            else:
                descriptions.append(f"{key.label} is {remote} there and {local} here")
        return ", ".join(dict.fromkeys(descriptions))

    def find_missing_input(self, report: Report, output_paths: Collection[str]) -> str:
        """Return why the run does not count, if the check needed something that was not sent; otherwise "".

        Args:
            output_paths: The absolute paths that other tasks have changed since the files were sent. The scheduler
                runs a check that read one of them again.
        """
        for key, remote in report.inputs.items():
            if key == InputKey(InputKind.VARIABLE) and self._has_different_input(key, report):
                return "it reads the whole environment, which is not sent to a worker. Read variables by name"
            path = (
                os.path.join(self._fingerprints.root, key.name)
                if key.kind in PATH_KINDS
                else self._find_imported_path(key)
            )
            is_unsent = path and not self._bundle.covers_path(path) and remote != UNSTABLE
            is_unsent = is_unsent and os.path.normpath(path) not in output_paths
            if is_unsent and self._fingerprints.get_fingerprint(key) not in (remote, ABSENT):
                name = path_keys.get_relative_path(self._fingerprints.root, path) or "a path outside the record"
                return f"it uses {name}, which was not sent to the worker. Name it in inputs=, from the root"
        return ""

    def _has_different_input(self, key: InputKey, report: Report) -> bool:
        return report.inputs[key] != self._fingerprints.get_fingerprint(key)

    def _find_imported_path(self, key: InputKey) -> str:
        """Return the file or directory of the record to which an IMPORT `key` resolves here, or ""."""
        if key.kind is not InputKind.IMPORT:
            return ""
        target = self._fingerprints.get_fingerprint(key)
        relative_path = split_import_name(key.name)[0].replace(".", "/") if target == "namespace" else target
        return path if os.path.exists(path := f"{self._fingerprints.root}/{relative_path}") else ""
