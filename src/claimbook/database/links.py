"""Find dangling links, contested former ids and dependency cycles."""

from collections.abc import Iterator

from claimbook.database.connection import Database
from claimbook.database.names import list_kinds
from claimbook.entries.ids import Address
from claimbook.entries.model import CITES
from claimbook.errors import Problem
from claimbook.settings import RecordRules
from claimbook.verdicts.dependence import DependencyGraph

_DANGLING_LINKS = """
    SELECT path, kind, line, field, target, '' FROM links CROSS JOIN entries ON id = source
    WHERE target IN (SELECT DISTINCT target FROM links EXCEPT SELECT id FROM entries)
    UNION ALL
    SELECT path, kind, line, field, target, row
    FROM links INDEXED BY links_to_rows CROSS JOIN entries ON id = source
    WHERE row != '' AND target IN (SELECT id FROM entries) AND target || '#' || row NOT IN (SELECT id FROM claims)"""
_CONTESTED_ALIASES = """
    SELECT path, name, (SELECT min(entry) FROM aliases AS other WHERE other.name = aliases.name) AS first
    FROM aliases JOIN entries ON id = entry
    WHERE name IN (SELECT name FROM aliases GROUP BY name HAVING count(*) > 1) AND entry != first"""
_MAX_LISTED_MEMBERS = 8


def find_link_problems(db: Database, graph: DependencyGraph, rules: RecordRules) -> Iterator[Problem]:
    """Yield a problem for each dangling link, each former id that two entries list, and each cycle in `graph`.

    A dangling link is an error if its field is a dependency, or a link that `rules` declare for the entry's kind.
    """
    kinds = list_kinds(db) | rules.kinds.keys()
    dependency_fields = {name for (name,) in db.execute("SELECT name FROM dependency_fields")}
    for path, kind, line, field, target, row in db.execute(_DANGLING_LINKS):
        if row:
            detail = f"{target}#{row}, which is not a claim. `claimbook show {target}` lists its claims."
        else:
            detail = f"{target}, which is not in the record. Correct the id, or add the entry."
        message = f"this cites {detail}" if field == CITES else f"`{field}` names {detail}"
        if field in dependency_fields or (kind in rules.kinds and field in rules.kinds[kind].links):
            yield Problem(path, line, "error", message)
        elif Address(target).kind in kinds:
            yield Problem(path, line, "warning", message)
    for path, name, first in db.execute(_CONTESTED_ALIASES):
        yield Problem(path, 1, "warning", f"{first} also has {name} under `formerly`. Keep it in only one of them.")
    for members in graph.find_cycles():
        yield _describe_cycle(db, members)


def _describe_cycle(db: Database, members: list[str]) -> Problem:
    query = "SELECT path, line, target FROM dependencies JOIN entries ON id = source WHERE entry = ? ORDER BY 1, 2"
    member_set = set(members)
    path, line = next(row[:2] for row in db.execute(query, members[:1]).fetchall() if row[2] in member_set)
    extra_count = len(members) - _MAX_LISTED_MEMBERS
    names = ", ".join(members[:_MAX_LISTED_MEMBERS]) + (f" and {extra_count} more" if extra_count > 0 else "")
    return Problem(path, line, "warning", f"a dependency cycle runs through {names}. Remove one of its links.")
