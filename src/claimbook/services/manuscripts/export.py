"""Export the values, tables and figures that the manuscripts use, or the manuscripts with literal numbers."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from claimbook.database.access import run_query
from claimbook.database.connection import Database
from claimbook.database.quotes import QuoteEvaluator
from claimbook.errors import InvalidFileError, Problem, SettingsError, UsageError
from claimbook.manuscripts.flatten import Flattener
from claimbook.manuscripts.formats import FormattedTable, format_table
from claimbook.manuscripts.model import Tie, hash_generated_content
from claimbook.manuscripts.packages import GeneratedItem, build_latex_package, build_pandoc_filter
from claimbook.manuscripts.sources import Manuscripts, is_markdown_path, load_manuscripts
from claimbook.services.manuscripts.output_directory import Export, OutputFile, sync_output_directory
from claimbook.services.manuscripts.update import require_current_checks
from claimbook.settings import read_settings
from claimbook.utils import files

FORMATS = ("latex", "quarto")
_GENERATED_KINDS = ("value", "table", "figure")


@dataclass
class _Content:
    """What the ties of the manuscripts stand for."""

    items: list[GeneratedItem] = field(default_factory=list)
    texts: list[tuple[str, str, str]] = field(default_factory=list)
    """The argument of `hash_generated_content`."""
    figure_paths: dict[str, str] = field(default_factory=dict)
    """The stored SVG file of each figure, by its exported name."""
    problems: list[Problem] = field(default_factory=list)
    has_unresolved_item: bool = False


def export_manuscripts(
    root: Path, format_name: str, output_directory: Path, *, check: bool, flatten: bool, notify: Callable[[str], None]
) -> Export:
    """Write what the manuscripts need to compile without claimbook. Files that are up to date are not written.

    Args:
        root: The record's root.
        format_name: `latex` or `quarto`.
        output_directory: The destination. Only files from an earlier export are replaced or removed in it.
        check: Whether to change nothing, and only report what is out of date.
        flatten: Whether to write each manuscript as one file with literal numbers, instead of a package or filter.
        notify: Receives each problem in the manuscripts.

    Raises:
        UsageError: If `format_name` is invalid, or `output_directory` has a conflicting file.
        SettingsError: If there is no manuscript of that format.
        StaleEvidenceError: If a check that is needed is stale or in error.
        InvalidFileError: If a figure cannot be converted, or a manuscript to flatten has an error.
    """
    if (format_name := format_name.lower()) not in FORMATS:
        raise UsageError(f"only the formats latex and quarto are written to a directory, got `{format_name}`.")
    settings, is_latex = read_settings(root), format_name == "latex"
    manuscripts = load_manuscripts(root, settings.manuscripts)
    paths = [path for path in manuscripts.tree.paths if is_markdown_path(path) != is_latex]
    if not paths:
        example = f'manuscripts = ["paper/*.{"tex" if is_latex else "qmd"}"]'
        raise SettingsError(f"there is no manuscript for {format_name}. Set {example} under [tool.claimbook].")
    content = run_query(root, lambda db: _resolve_content(db, manuscripts, paths, flatten))
    syntax_problems = [problem for problem in manuscripts.list_problems() if problem.path in paths]
    for problem in sorted([*syntax_problems, *content.problems]):
        notify(str(problem))
    content_hash = hash_generated_content(content.texts)
    if flatten:
        if content.has_unresolved_item or any(problem.severity == "error" for problem in syntax_problems):
            raise InvalidFileError("a manuscript has errors, so it was not flattened. `claimbook lint` lists them.")
        texts = dict(_flatten_manuscripts(manuscripts, paths, content, settings.decimal_separator))
    elif is_latex:
        texts = {"claimbook.sty": build_latex_package(content.items, content_hash, settings.decimal_separator)}
    else:
        texts = {"claimbook.lua": build_pandoc_filter(content.items, content_hash)}
    outputs = [OutputFile(name, text.encode()) for name, text in texts.items()]
    suffixes = [".pdf"] if is_latex else [".png"] if flatten else [".pdf", ".png", ".svg"]
    for name, path in content.figure_paths.items():
        outputs += (OutputFile(name + suffix, _read_figure(root, path), is_figure=True) for suffix in suffixes)
    with files.acquire_lock(root, "export"):
        return sync_output_directory(output_directory, format_name + "-flat" * flatten, outputs, dry_run=check)


def _resolve_content(db: Database, manuscripts: Manuscripts, paths: list[str], includes_quotes: bool) -> _Content:
    evaluator, content = QuoteEvaluator(db), _Content()
    ties = [
        (path, tie) for path in paths for tie in manuscripts.scans[path].ties if tie.kind not in ("claim", "ignore")
    ]
    required_ties = [tie for _, tie in ties if includes_quotes or tie.kind in _GENERATED_KINDS]
    require_current_checks(evaluator, required_ties, "nothing can be exported")
    for path, tie in ties:
        resolution = evaluator.evaluate_tie(tie.kind, tie.target, tie.text, tie.option)
        if resolution.error:
            content.problems.append(Problem(path, tie.line, "warning", resolution.error))
        if tie.kind == "quote":
            continue
        item: str | FormattedTable = resolution.text
        if not resolution.target:
            content.has_unresolved_item = True
            continue
        if tie.kind == "table":
            item = format_table(resolution.target.data, tie.option, evaluator.decimal_separator)
        elif tie.kind == "figure":
            item = _get_figure_name(tie)
            content.figure_paths[item] = resolution.target.data
        content.texts.append((tie.kind, tie.target, resolution.text))
        content.items.append(GeneratedItem(tie, item))
    return content


def _get_figure_name(tie: Tie) -> str:
    """Return a file name without a suffix that is valid for TeX, and differs for each target on any file system."""
    slug = re.sub("[^a-z0-9]+", "-", tie.target.lower()).strip("-")[:80]
    return f"{slug}-{files.hash_bytes(tie.target.encode())[:6]}"


def _read_figure(root: Path, path: str) -> bytes:
    advice = f"Run `claimbook verify {Path(path).parent.name} --rerun`."
    try:
        return (root / path).read_bytes()
    except OSError as error:
        raise InvalidFileError(f"cannot read the figure {path}: {error.strerror}. {advice}") from None


def _flatten_manuscripts(
    manuscripts: Manuscripts, paths: list[str], content: _Content, decimal_separator: str
) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each manuscript that no other includes."""
    tree = manuscripts.tree
    flattener = Flattener(
        manuscripts.sources, manuscripts.scans, tree.included_paths, dict(content.items), decimal_separator
    )
    main_paths = [path for path in tree.list_main_paths() if path in paths]
    names = list(map(posixpath.basename, main_paths))
    for path, name in zip(main_paths, names, strict=True):
        try:
            yield name if names.count(name) == 1 else path.lstrip("./").replace("/", "-"), flattener.flatten_file(path)
        except ValueError as error:
            raise InvalidFileError(f"cannot flatten the manuscript: {error}.") from None
