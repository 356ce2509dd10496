"""`Record`, the Python API. Each method calls one service, which it imports on demand to keep start-up fast."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from claimbook.database.listing import Filter
from claimbook.services import queries

if TYPE_CHECKING:
    from threading import Event

    from sqlmodel import Session

    from claimbook.bibliography.reference import Reference
    from claimbook.database.audit_queries import AuditView
    from claimbook.database.views import ClaimView, Dependent, Detail, EntryView, QueryResult, SearchHit
    from claimbook.entries.frontmatter import Value
    from claimbook.errors import Problem
    from claimbook.services.audit import AuditProgress
    from claimbook.services.authoring.papers import ImportResult
    from claimbook.services.authoring.rename import Renamed
    from claimbook.services.build import Build
    from claimbook.services.debug import DebugResult
    from claimbook.services.diff.model import Change
    from claimbook.services.gc import Collected
    from claimbook.services.manuscripts.numbers import NumberView
    from claimbook.services.manuscripts.output_directory import Export
    from claimbook.services.manuscripts.update import NumberUpdate
    from claimbook.services.renumber.renumber import Renumbered
    from claimbook.services.serve import Watcher
    from claimbook.services.verify import Progress, Verification


class Record:
    """A record on disk. Every call sees its files as they are at that moment.

    Ids may be given in any case and padding. An invalid argument raises UsageError, and any other failure another
    subclass of ClaimbookError.
    """

    def __init__(self, folder: str | os.PathLike[str] = ".") -> None:
        """Open the record whose root is the nearest directory, at or above `folder`, that holds `record/`."""
        self.root = queries.find_record_root(folder)

    def __repr__(self) -> str:
        return f"Record({str(self.root)!r})"

    @classmethod
    def init(cls, folder: str | os.PathLike[str] = ".", *, example: bool = False) -> Record:
        """Create a record in the directory `folder`, empty or with the worked `example`. No existing file changes."""
        from claimbook.services.init import initialize_record

        initialize_record(Path(folder), example=example)
        return cls(folder)

    # Reading

    def entries(
        self,
        *,
        kind: str | None = None,
        status: str | None = None,
        tag: str | None = None,
        verdict: str | None = None,
        at_risk: bool = False,
    ) -> list[EntryView]:
        """Return the entries that pass every filter given. `verdict` selects those that have such a claim."""
        return queries.list_entries(self.root, Filter(kind, status, tag, verdict, at_risk))

    def claims(
        self,
        *,
        kind: str | None = None,
        status: str | None = None,
        tag: str | None = None,
        verdict: str | None = None,
        at_risk: bool = False,
        unchecked: bool = False,
    ) -> list[ClaimView]:
        """Return the claims that pass every filter. `unchecked` selects those with no check, most dependents first."""
        return queries.list_claims(self.root, Filter(kind, status, tag, verdict, at_risk), unchecked=unchecked)

    def show(self, name: str) -> Detail:
        """Return the entry, claim or check `name`, with its verdicts, findings, code and links."""
        return queries.get_detail(self.root, name)

    def search(self, words: str, *, limit: int = 20) -> list[SearchHit]:
        """Return up to `limit` entries with all the `words`, best first. Quotes make a phrase, and * a prefix."""
        return queries.search_entries(self.root, words, limit)

    def impact(self, name: str) -> list[Dependent]:
        """Return all that rests on the entry or claim `name`, nearest first."""
        return queries.list_dependents(self.root, name)

    def lint(self) -> list[Problem]:
        """Return every problem in the record, without running any check."""
        return queries.list_problems(self.root)

    def sql(self, query: str) -> QueryResult:
        """Run `query`, one SQL statement that may only read."""
        return queries.run_sql(self.root, query)

    def session(self) -> AbstractContextManager[Session]:
        """Open a read-only SQLModel session, for the classes in `claimbook.database.tables`."""
        return queries.open_session(self.root)

    # Adding. Each returns the id of what it added.

    def add_paper(
        self,
        title: str = "",
        *,
        authors: Sequence[str] = (),
        year: int | None = None,
        doi: str = "",
        arxiv: str = "",
        notify: Callable[[str], None] = warnings.warn,
    ) -> str:
        """Add a paper, and return its id. If the record already has the work, return that entry's id.

        With `doi` or `arxiv`, missing details are fetched. `notify` receives each warning.

        Raises:
            MetadataLookupError: If the look-up fails and no `title` is given.
        """
        from claimbook.services.authoring import papers

        reference: Reference = {"title": title, "authors": list(authors), "year": str(year or "")}
        return papers.add_paper(self.root, reference | {"doi": doi, "arxiv": arxiv}, notify)

    def add_reading(self, paper: str, text: str | None = None) -> str:
        """Add a reading of `paper` and return its id. `text` is Markdown or plain text; by default, an outline."""
        from claimbook.services.authoring import add

        return add.add_reading(self.root, paper, text)

    def add_note(self, entry: str, text: str, *, title: str = "") -> str:
        """Append `text` to `entry` as a note with the current date, and return the entry's id."""
        from claimbook.services.authoring import add

        return add.add_note(self.root, entry, text, title)

    def add_claim(self, text: str, *, to: str | None = None, strength: str = "", support: str = "") -> str:
        """Add the claim `text` to the table of the reading `to`, or else as a CLAIM entry, and return its address."""
        from claimbook.services.authoring import add

        if to is None:
            return add.add_entry(self.root, "CLAIM", text, {"strength": strength, "support": support})
        return add.add_row(self.root, to, text, strength, support)

    def add_theory(self, title: str) -> str:
        """Add a result with this `title`, which is a claim itself, and return its id."""
        return self.add_entry("THEORY", title)

    def add_case(self, title: str) -> str:
        """Add a worked example with this `title`, and return its id."""
        return self.add_entry("CASE", title)

    def add_question(self, title: str) -> str:
        """Add an open question with this `title`, and return its id."""
        return self.add_entry("QUESTION", title)

    def add_entry(self, kind: str, title: str, fields: Mapping[str, Value] | None = None) -> str:
        """Add an entry of any `kind` but LIT, with further front-matter `fields`, and return its id."""
        from claimbook.services.authoring import add

        return add.add_entry(self.root, kind, title, fields)

    def add_check(self, claim: str, *, type: str = "function", notify: Callable[[str], None] = lambda _: None) -> str:
        """Write a check for `claim`, whose `type` is function, pytest, notebook or r. `notify` gets its path."""
        from claimbook.services.authoring import add

        check_id, path = add.add_check(self.root, claim, type)
        notify(f"Fill in {path}, then run `claimbook verify`.")
        return check_id

    # Bibliographies

    def import_bibliography(
        self, text: str, *, dry_run: bool = False, notify: Callable[[str], None] = warnings.warn
    ) -> list[ImportResult]:
        """Add the new papers in the bibliography `text`, and return the outcome of each item.

        Args:
            text: BibTeX, BibLaTeX, RIS, CSL-JSON, or the text format of PubMed, EndNote or Web of Science.
            dry_run: Whether to write nothing.
            notify: Receives each warning.
        """
        from claimbook.services.authoring import papers

        return papers.import_bibliography(self.root, text, dry_run=dry_run, notify=notify)

    def export(
        self,
        format: str,
        *,
        status: str | None = None,
        tag: str | None = None,
        verdict: str | None = None,
        at_risk: bool = False,
        private: bool = False,
        notify: Callable[[str], None] = warnings.warn,
    ) -> str:
        """Return the papers in the `format` bibtex or csl-json, or the claims as json, csv or markdown.

        Private and draft entries, notes and the paths of files are included only if `private` is true. `notify`
        receives each warning.
        """
        from claimbook.services.export import export_record

        selection = Filter(None, status, tag, verdict, at_risk)
        return export_record(self.root, format, selection, include_private=private, notify=notify)

    # Manuscripts

    def numbers(
        self, *paths: str, untied: bool = False, notify: Callable[[str], None] = warnings.warn
    ) -> list[NumberView]:
        """Return the numbers in the manuscripts and the entries, each with its status.

        Args:
            paths: Files or directories, from the record's root. By default, all manuscripts and entries.
            untied: Whether to return only the numbers that are tied to nothing.
            notify: Receives each problem that may hide numbers.
        """
        from claimbook.services.manuscripts.numbers import list_numbers

        return list_numbers(self.root, paths, untied=untied, notify=notify)

    def update_numbers(self, *paths: str, notify: Callable[[str], None] = warnings.warn) -> list[NumberUpdate]:
        """Rewrite the tied numbers that are off, and return each. The arguments are those of `numbers`.

        Raises:
            StaleEvidenceError: If the check of a tied number is stale or in error.
        """
        from claimbook.services.manuscripts.update import update_numbers

        return update_numbers(self.root, paths, notify)

    def export_manuscripts(
        self,
        format: str,
        out: str | os.PathLike[str],
        *,
        check: bool = False,
        flatten: bool = False,
        notify: Callable[[str], None] = warnings.warn,
    ) -> Export:
        """Write the values, tables and figures that the manuscripts use.

        Args:
            format: `latex` or `quarto`.
            out: The output directory.
            check: Whether to write nothing, and only report what is out of date.
            flatten: Whether to write each manuscript as one file with literal numbers.
            notify: Receives each problem in the manuscripts.

        Raises:
            StaleEvidenceError: If a check that is needed is stale or in error.
        """
        from claimbook.services.manuscripts.export import export_manuscripts

        return export_manuscripts(self.root, format, Path(out), check=check, flatten=flatten, notify=notify)

    # Changing

    def link(self, entry: str, field: str, target: str) -> str:
        """Add `target` to a field of an entry, such as `rests_on`, and return the entry's id."""
        from claimbook.services.authoring import update

        return update.add_link(self.root, entry, field, target)

    def set(self, entry: str, key: str, value: Value) -> str:
        """Set `key` to `value` in the front matter of `entry`, and return the entry's id."""
        from claimbook.services.authoring import update

        return update.set_field(self.root, entry, key, value)

    def rename(self, old: str, new: str) -> Renamed:
        """Give the entry `old`, named by its id or its path, the id `new`, and rewrite the references to it."""
        from claimbook.services.authoring import rename

        return rename.rename_entry(self.root, old, new)

    def confirm(self, claim: str) -> list[str]:
        """Confirm the present wording of `claim`, or of each claim of an entry, and return their addresses."""
        from claimbook.services.authoring import confirm

        return confirm.confirm_wording(self.root, claim)

    # Working in git

    def diff(self, base: str = "HEAD", head: str | None = None) -> list[Change]:
        """Return what changes in the claims from the git revision `base` to `head`, by default the work tree."""
        from claimbook.services.diff.compare import diff_revisions

        return diff_revisions(self.root, base, head)

    def renumber(self) -> list[Renumbered]:
        """During a git merge, give a free id to each incoming entry whose id this branch also took."""
        from claimbook.services.renumber.renumber import renumber_entries

        return renumber_entries(self.root)

    def gc(self, *, dry_run: bool = False) -> Collected:
        """Remove unused caches and evidence or, with `dry_run`, only list them. No verdict or risk changes."""
        from claimbook.services.gc import collect_garbage

        return collect_garbage(self.root, dry_run=dry_run)

    # Running. Only these run the record's code.

    def verify(
        self,
        *targets: str,
        rerun: bool = False,
        seed: int | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: Progress | None = None,
        fail_on: str | Iterable[str] = (),
        junit: str | os.PathLike[str] | None = None,
    ) -> Verification:
        """Run each check that has no current evidence.

        Args:
            targets: Claims, entries or checks. By default, every check is selected.
            rerun: Run the selected checks even if their evidence is current.
            seed: Run each selected check that has not run with this seed.
            jobs: The number of checks to run at once. By default, one for each core.
            scheduler: The address of a Dask scheduler to run them on.
            progress: A listener that is notified of each step.
            fail_on: Verdicts and `at-risk`. Each claim or entry that matches adds an error to the result's problems.
            junit: The path of a JUnit XML report to write.
        """
        from claimbook.services.gate import verify_with_gate
        from claimbook.services.verify import Progress, verify_record

        progress = progress or Progress()
        verify = partial(
            verify_record, self.root, targets, rerun=rerun, seed=seed, jobs=jobs, scheduler=scheduler, progress=progress
        )
        return verify_with_gate(self.root, targets, verify, fail_on=fail_on, junit=junit)

    def audit(
        self,
        *targets: str,
        budget: int | None = None,
        all_mutants: bool = False,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: AuditProgress | None = None,
    ) -> list[AuditView]:
        """Rerun checks on changed code, data and fixed seeds, to show whether they can fail. No verdict changes.

        Args:
            targets: Claims, entries or checks. By default, every check that names a claim is selected.
            budget: The number of mutants for each check. By default, up to 50.
            all_mutants: Run every mutant.
            jobs: The number of mutants to run at once. By default, one for each core.
            scheduler: The address of a Dask scheduler to run them on.
            progress: A listener that is notified of each step.
        """
        from claimbook.services.audit import AuditProgress, audit_record

        return audit_record(
            self.root,
            targets,
            budget=budget,
            all_mutants=all_mutants,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress or AuditProgress(),
        )

    def debug(
        self, target: str, *, seed: int = 0, pdb: bool = False, notify: Callable[[str], None] = lambda _: None
    ) -> DebugResult:
        """Run `target`, which is CHECK or CHECK/REGIME, in the foreground under `seed`, and save no evidence.

        With `pdb`, an exception opens the debugger. `notify` receives a message if another command is running checks.
        """
        from claimbook.services.debug import debug_check

        return debug_check(self.root, target, seed=seed, pdb=pdb, notify=notify)

    def build(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        verify: bool = True,
        rerun: bool = False,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> Build:
        """Verify, then write the site.

        Args:
            out: The output directory. By default, the one that the settings name.
            verify: If false, run no check and use the existing evidence.
            rerun: Run checks even if their evidence is current.
            jobs: The number of checks to run at once. By default, one for each core.
            progress: A listener that is notified of each step.
        """
        from claimbook.services.build import build_site
        from claimbook.services.verify import Progress

        return build_site(self.root, out, verify=verify, rerun=rerun, jobs=jobs, progress=progress or Progress())

    def serve(
        self,
        out: str | os.PathLike[str] | None = None,
        *,
        port: int = 8000,
        jobs: int | None = None,
        watcher: Watcher | None = None,
        stop: Event | None = None,
    ) -> None:
        """Serve the site on loopback until `stop` is set. A saved file updates it, and reruns the checks affected."""
        from claimbook.services.serve import Watcher, serve_site

        serve_site(self.root, out, port=port, jobs=jobs, watcher=watcher or Watcher(), stop=stop)
