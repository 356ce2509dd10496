"""The page of a check, and the list of checks."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cache
from itertools import groupby, islice
from typing import Any

import orjson

from claimbook.database.audit_queries import get_audit
from claimbook.database.connection import Database
from claimbook.database.runner_queries import find_error_details
from claimbook.database.site_queries import checks as check_queries
from claimbook.database.site_queries import claims as claim_queries
from claimbook.database.site_queries.snapshot import Row
from claimbook.fingerprints.keys import parse_key
from claimbook.site import filters, highlight, intervals, urls
from claimbook.site.artifacts import MAX_TABLE_ROWS
from claimbook.site.change_detection import compute_signature
from claimbook.site.context import CHECK_PREFIX, RenderContext, Site
from claimbook.site.docstrings import render_cells, render_docstring
from claimbook.site.entry_renderer import get_regime_descriptions, load_claims
from claimbook.site.images import publish_image
from claimbook.site.jobs import Job, Pager, split_into_pages
from claimbook.site.pages.check_inputs import group_inputs
from claimbook.verdicts.rules import Result, Verdict, combine_results, select_weakest_basis

MAX_HISTORY_GROUPS = 20


def plan_jobs(site: Site, db: Database) -> Iterator[Job]:
    """Yield a job for each check's page, and for each page of the list of checks."""
    sources = site.sources
    # The name of an evidence file contains a hash of its content.
    run_paths, check_paths = check_queries.get_run_paths(db), check_queries.get_check_paths(db)
    executed_modules: dict[str, list[str]] = {}
    for name, callers in sources.callers.items():
        for check_id in set().union(*callers.values()):
            executed_modules.setdefault(check_id, []).append(sources.by_name[name].digest)
    for check_id, path in check_paths.items():
        module = sources.by_path.get(path)
        signature = compute_signature(module and module.digest, run_paths.get(check_id), executed_modules.get(check_id))
        yield Job(CHECK_PREFIX + check_id, signature, _render_check, (check_id,), 10)
    for pager, check_ids in split_into_pages("checks", list(check_paths)):
        signature = compute_signature(pager, check_ids, len(check_paths))
        yield Job(pager.path, signature, _render_list, (pager, check_ids, len(check_paths)), 5)


def _render_list(context: RenderContext, pager: Pager, check_ids: Sequence[str], total: int) -> None:
    checks = [(context.get_item(CHECK_PREFIX + key), list_check_claims(context, key)) for key in check_ids]
    context.render_page(pager.path, "checks.html", pager=pager, checks=checks, total=total)


def list_check_claims(context: RenderContext, check_id: str) -> list[str]:
    """Return the addresses of the claims that `check_id` names, in record order."""
    context.dependencies.add(CHECK_PREFIX + check_id)
    return sorted(check_queries.list_check_claim_ids(context.db, check_id), key=urls.get_sort_key)


def _render_check(context: RenderContext, check_id: str) -> None:
    db, sources = context.db, context.site.sources
    check = check_queries.get_check(db, check_id)
    assert check
    run, module = check_queries.get_run(db, check["run"]), sources.by_path.get(check["path"])
    module = None if check_id in sources.hidden_check_ids else module
    summary, _, description = check["doc"].partition("\n\n")
    regimes = [_load_regime(context, result) for result in check_queries.list_results(db, check_id)]
    context.dependencies.update(("modules", f"quotes of {check_id}"))
    quotes = claim_queries.list_check_quotes(db, check_id)
    quoting_ids = sorted({quote["entry"] for quote in quotes}, key=urls.get_sort_key)
    context.dependencies.update(f"claims {entry_id}" for entry_id in quoting_ids)
    quotes_by_finding = defaultdict(list)
    for quote in quotes:
        quotes_by_finding[quote["regime"], quote["name"]].append(quote)
    for regime in regimes:
        for finding in regime["findings"]:
            finding["quotes"] = quotes_by_finding[finding["regime"], finding["name"]]
    lines = highlight.get_highlighted_lines(context.site.root, module) if module and not module.cells else []
    context.render_page(
        urls.get_check_url(check_id),
        "check.html",
        check=context.get_item(CHECK_PREFIX + check_id),
        state=check["state"],
        reason=check["reason"],
        summary=render_docstring(context, summary),
        doc=render_docstring(context, description),
        claims=load_claims(context, list_check_claims(context, check_id)),
        quoted_in=quoting_ids,
        regimes=regimes,
        has_plot=any(finding.get("plot") for regime in regimes for finding in regime["findings"]),
        path=check["path"],
        file_url=urls.UP + urls.get_module_url(module.name) if module else "",
        first_line=check["line"],
        source=lines[check["line"] - 1 : check["end_line"]],
        basis=select_weakest_basis(regime["basis"] for regime in regimes),
        audit=_load_audit(context, check_id),
        cells=render_cells(context, module) if module else [],
        run=run,
        inputs=group_inputs(context, orjson.loads(run["inputs"])) if run else None,
        history=_load_history(db, check_id),
        command=f"claimbook verify {shlex.quote(check_id)} --rerun"
        + (f" --seed {run['seed']}" if run and run["seed"] != "0" else ""),
    )


def _load_audit(context: RenderContext, check_id: str) -> Row | None:
    """Return the current audit of `check_id`. A survivor in an unpublished file has no `url`, and is not described."""
    if not (audit := get_audit(context.db, check_id)):
        return None
    survivors, sources = [], context.site.sources
    for survivor in audit.survivors:
        module = next((module for module in sources.by_name.values() if module.path == survivor.path), None)
        module = None if sources.is_line_omitted(survivor.path, survivor.line) else module
        url = f"{urls.UP}{urls.get_module_url(module.name)}#L{survivor.line}" if module else ""
        survivors.append(asdict(survivor) | {"url": url} if url else {"url": ""})
    return asdict(audit) | {"survivors": survivors}


def _load_regime(context: RenderContext, result: Row) -> Row:
    check_id, regime = result["check_id"], result["regime"]
    findings = check_queries.list_findings(context.db, result["run"], regime)
    return result | {
        "anchor": urls.get_regime_anchor(regime) if regime else "regime",
        "description": context.get_cached(get_regime_descriptions, check_id).get(regime, ""),
        "error_details": _read_error_details(context, result),
        "findings": [_format_finding(context, finding) for finding in findings],
    }


def _read_error_details(context: RenderContext, result: Row) -> str:
    """Return the message and output of the error in `result` for a preview, and "" for the published site."""
    if not context.site.policy.is_preview or result["verdict"] != "error":
        return ""
    details = find_error_details(context.db, context.site.root, result["run"], result["regime"])
    return "\n\n".join(filter(None, details or ()))


def _format_finding(context: RenderContext, finding: Row) -> Row:
    data = orjson.loads(finding["data"])
    finding["anchor"] = urls.get_finding_anchor(finding["regime"], finding["name"])
    if finding["kind"] == "figure":
        return finding | {"image": publish_image(context, data)}
    if finding["kind"] == "table":
        columns = list(zip(*data["rows"][:MAX_TABLE_ROWS], strict=True))
        return finding | {
            "columns": data["columns"],
            "rows": list(zip(*map(filters.format_column, columns), strict=True)),
            "row_count": len(data["rows"]),
            "numeric": [not any(isinstance(cell, str) for cell in column) for column in columns]
            or [False] * len(data["columns"]),
        }
    has_value = finding["estimate"] is not None and finding["kind"] not in ("expect", "example")
    bounds = finding["low"], finding["high"]
    return finding | {
        "value": intervals.format_estimate(finding["estimate"], *bounds) if has_value else "",
        "interval": intervals.format_interval(*bounds) if has_value else "",
        "target": intervals.format_target(finding),
        "plot": intervals.lay_out_interval(finding),
    }


def group_runs_by_verdict(db: Database, check_id: str, limit: int = -1) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Yield each sequence of runs with the same verdict, newest first: the verdict, and each run's start and path.

    Args:
        db: The database.
        check_id: The check whose runs are grouped.
        limit: The maximum number of runs to read, or -1 for all.
    """
    runs = check_queries.list_run_verdicts(db, check_id, limit)
    for verdict, group in groupby(runs, key=lambda run: _combine_outcomes(run[2])):
        yield verdict, [run[:2] for run in group]


@cache
def _combine_outcomes(outcomes: str) -> str:
    pairs = (outcome.split() for outcome in outcomes.split(","))
    results = (Result(regime if regime[0] == "1" else "", Verdict(verdict)) for verdict, regime in pairs)
    return combine_results(results)[0].value


def _load_history(db: Database, check_id: str) -> list[dict[str, Any]]:
    groups = list(islice(group_runs_by_verdict(db, check_id), MAX_HISTORY_GROUPS + 1))
    history = []
    for index, (verdict, runs) in enumerate(groups[:MAX_HISTORY_GROUPS]):
        changes = _list_changed_inputs(db, groups[index + 1][1][0][1], runs[-1][1]) if groups[index + 1 :] else []
        history.append(
            {"verdict": verdict, "run_count": len(runs), "first": runs[-1][0], "last": runs[0][0], "changes": changes}
        )
    return history


def _list_changed_inputs(db: Database, old_run: str, new_run: str) -> list[str]:
    old, new = check_queries.get_run_inputs(db, old_run), check_queries.get_run_inputs(db, new_run)
    return [parse_key(key).label for key in sorted(old.keys() & new.keys()) if old[key] != new[key]]
