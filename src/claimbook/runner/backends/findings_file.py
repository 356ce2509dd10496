"""Read the JSON lines that a script or a kernel appends to the file `$CLAIMBOOK_FINDINGS`."""

import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from claimbook.checks.run import Run
from claimbook.evidence.model import Finding
from claimbook.runner.backends.figure_files import load_figure

if TYPE_CHECKING:
    from claimbook.runner.backends.context import TaskContext

LANGUAGES_DIRECTORY = Path(__file__).parent / "languages"

_MAX_QUOTED_LENGTH = 200
_MAX_ASSERTION_LENGTH = 200
# The keys that each type of line takes besides "name" and "claim". Only claimbook's own code writes "assertion".
_KEYS_BY_TYPE = {
    "value": ("equals", "within", "above", "below", "printed"),
    "expect": (),
    "example": (),
    "table": ("columns",),
    "figure": (),
    "assertion": (),
}


class FindingsFile:
    """The findings file of a task whose code runs in `working_directory`, which relative figure paths start from."""

    def __init__(self, context: "TaskContext", working_directory: Path) -> None:
        self.path = context.scratch_directory / "findings.jsonl"
        self.path.touch()
        self._context, self._working_directory = context, working_directory
        self._run = Run(claims=context.task.check.claims, render_figures=False)
        self._assertions: dict[str, bool] = {}

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables through which the check's code finds this file and the R functions."""
        return {"CLAIMBOOK_FINDINGS": str(self.path), "CLAIMBOOK_R": str(LANGUAGES_DIRECTORY / "findings.R")}

    def has_failed_assertion(self) -> bool:
        """Return whether an assertion of the check's file has failed."""
        lines = self.path.read_bytes().splitlines()
        return any(line.startswith(b'{"assertion": false') for line in lines)

    def report_findings(self, randomness: Collection[str] = ()) -> None:
        """Report the finding of each line, or an error for the first invalid line.

        Args:
            randomness: The sources that the check had consumed when it ended. A line that R's functions wrote has
                its own.
        """
        context = self._context
        for number, line in enumerate(self.path.read_bytes().splitlines(), 1):
            try:
                if line.strip():
                    self._report_line(line, randomness)
            except (TypeError, ValueError, OSError, RecursionError) as error:
                summary = f"line {number} of $CLAIMBOOK_FINDINGS is invalid"
                cause = f"it is not JSON ({error.msg})" if isinstance(error, json.JSONDecodeError) else error
                text = line.decode(errors="replace")[:_MAX_QUOTED_LENGTH]
                context.report_error(summary, message=f"{summary}: {cause}. The line is: {text}")
                return
        for text, has_passed in self._assertions.items():
            finding = Finding(text, "expect", "holds" if has_passed else "fails", method="assertion")
            context.report_finding(replace(finding, randomness=tuple(randomness)))

    def _report_line(self, line: bytes, randomness: Collection[str]) -> None:
        fields = json.loads(line, object_pairs_hook=_reject_duplicate_keys)
        if not isinstance(fields, dict) or len(types := _KEYS_BY_TYPE.keys() & fields.keys()) != 1:
            raise ValueError('it must be an object with one of "value", "expect", "example", "table" and "figure"')
        line_type = types.pop()
        name, content, sources = fields.pop("name", None), fields.pop(line_type), fields.pop("_randomness", randomness)
        if not isinstance(name, str):
            raise ValueError('"name" must be a string')
        if unknown_keys := fields.keys() - {"claim", *_KEYS_BY_TYPE[line_type]}:
            raise ValueError(f'a line with "{line_type}" cannot have the key "{min(unknown_keys)}"')
        if line_type == "assertion":
            text = " ".join(name.split())
            text = text if len(text) <= _MAX_ASSERTION_LENGTH else f"{text[:_MAX_ASSERTION_LENGTH]}…"
            self._assertions[text] = self._assertions.get(text, True) and content is True
            return
        method = getattr(self._run, "expect_example" if line_type == "example" else line_type)
        finding: Finding = method(name, content, **fields)
        if line_type == "figure":
            if not isinstance(content, str):
                raise TypeError('"figure" must be the path of an SVG, PNG or JPEG file')
            if self._context.task.render_figures:
                finding = replace(finding, data=load_figure(self._working_directory / content))
        elif line_type != "table":
            finding = replace(finding, randomness=tuple(sources))
        self._context.report_finding(finding)


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return fields
