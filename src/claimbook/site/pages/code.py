"""The page of a Python file, and the list of these pages."""

from collections.abc import Iterable, Iterator
from typing import Any

from claimbook.database.connection import Database
from claimbook.database.site_queries import checks as check_queries
from claimbook.site import filters, highlight, urls
from claimbook.site.change_detection import compute_signature
from claimbook.site.context import CHECK_PREFIX, RenderContext, Site
from claimbook.site.docstrings import render_cells, render_docstring
from claimbook.site.jobs import Job
from claimbook.site.pages.check import list_check_claims


def plan_jobs(site: Site, db: Database) -> Iterator[Job]:
    """Yield a job for each module's page, and one for the list of modules."""
    sources = site.sources
    checks_by_path: dict[str, list[str]] = {}
    for check_id, path in check_queries.get_check_paths(db).items():
        checks_by_path.setdefault(path, []).append(check_id)
    rows = []
    for name, module in sorted(sources.by_name.items()):
        callers = sources.callers.get(name, {})
        defined_checks = checks_by_path.get(module.path, []) if module.is_check_file else []
        check_ids = defined_checks or sorted(set().union(*callers.values()))
        arguments = name, callers, check_ids, bool(defined_checks), sources.importers.get(name, [])
        signature = compute_signature(module.digest, module.is_installed, sorted(callers.items()), arguments[2:])
        yield Job(f"module {name}", signature, _render_module, arguments, 10)
        if module.data.strip():
            public_names = [definition["name"] for definition in module.outline["definitions"]]
            summary = filters.get_first_paragraph(module.outline["doc"])
            package = name if module.path.endswith("__init__.py") else name.rpartition(".")[0]
            rows.append((module.is_check_file, package, name, summary, public_names, len(check_ids)))
    yield Job("models", compute_signature(rows), _render_list, (rows,), 5)


def _render_list(context: RenderContext, rows: list[tuple[bool, str, str, str, list[str], int]]) -> None:
    packages: dict[str, list[dict[str, Any]]] = {}
    for _, package, name, summary, public_names, check_count in sorted(rows):
        module = {"name": name, "url": urls.UP + urls.get_module_url(name), "summary": summary}
        packages.setdefault(package, []).append(module | {"public_names": public_names, "check_count": check_count})
    context.render_page(urls.get_list_url("models"), "models.html", packages=packages)


def _render_module(
    context: RenderContext,
    name: str,
    callers: dict[str, list[str]],
    check_ids: list[str],
    defines_checks: bool,
    importer_ids: list[str],
) -> None:
    module = context.site.sources.by_name[name]
    definitions = []
    for definition in module.outline["definitions"]:
        check_id = f"{name.removeprefix('checks.')}.{definition['name']}"
        caller_ids = [check_id] if defines_checks and check_id in check_ids else callers.get(definition["name"], [])
        definitions.append(_render_docstrings(context, definition) | _get_usage(context, caller_ids))
    context.render_page(
        urls.get_module_url(name),
        "model.html",
        module=module,
        doc=render_docstring(context, module.outline["doc"]),
        definitions=definitions,
        usage=_get_usage(context, check_ids),
        defines_checks=defines_checks,
        importers=_get_usage(context, [key for key in importer_ids if key not in check_ids]),
        source=[] if module.cells else highlight.get_highlighted_lines(context.site.root, module),
        cells=render_cells(context, module),
    )


def _render_docstrings(context: RenderContext, definition: dict[str, Any]) -> dict[str, Any]:
    members = [_render_docstrings(context, member) for member in definition["members"]]
    return definition | {"doc": render_docstring(context, definition["doc"]), "members": members}


def _get_usage(context: RenderContext, check_ids: Iterable[str]) -> dict[str, list[str]]:
    """Return the addresses of `check_ids`, and of the claims that they test."""
    claims = {claim for check_id in check_ids for claim in context.get_cached(list_check_claims, check_id)}
    return {"checks": [CHECK_PREFIX + key for key in check_ids], "claims": sorted(claims, key=urls.get_sort_key)}
