"""Resolve the name of a value, a table or a figure, such as `fit.slope/small/beta:low`, to its current finding."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import orjson

from claimbook.database.connection import Database
from claimbook.manuscripts.formats import is_number
from claimbook.verdicts.evaluation import CheckStatus

_MAX_LISTED_NAMES = 12


class CheckState(NamedTuple):
    """Whether a check is `current`, `stale` or in `error`, and the run of each of its regimes."""

    state: str
    reason: str
    runs: list[tuple[str, str]]


class Target(NamedTuple):
    """A number, with its interval, or a table or a figure, with its `data`. `name` is that of the finding."""

    run: str
    regime: str
    name: str
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    data: Any = None
    kind: str = ""


class TargetIndex:
    """The findings of each check by name. A check's findings are loaded on first use."""

    def __init__(self, db: Database, statuses: Mapping[str, CheckStatus] | None = None) -> None:
        """Index the runs that `statuses` selects or, by default, those of the stored results."""
        self._db = db
        self._targets: dict[tuple[str, str], dict[str, Target]] = {}
        self.states = _load_check_states(db) if statuses is None else _convert_check_statuses(statuses)

    def get_check_id(self, target: str) -> str:
        """Return the id of the check that `target` starts with.

        Raises:
            ValueError: If there is no such check.
        """
        if (check_id := target.partition("/")[0]) not in self.states:
            advice = "Write value:FILE.FUNCTION/NAME, with any regime before NAME"
            raise ValueError(f"there is no check `{check_id[:100]}`. {advice}")
        return check_id

    def find_target(self, kind: str, target: str) -> Target:
        """Return the `value`, `table` or `figure` (`kind`) named `target`, whose check must be current.

        Raises:
            ValueError: If the check has no such finding, or the finding has no such end or cell.
        """
        check_id, _, name = target.partition("/")
        targets = self._get_targets(check_id, kind)
        if name in targets:
            return targets[name]
        names = list(targets)
        if kind == "value":
            base_name, _, end = name.rpartition(":")
            if end in ("low", "high") and base_name in targets:
                if (bound := getattr(targets[base_name], end)) is None:
                    raise ValueError(f"the {end} end of its interval is unbounded")
                return targets[base_name]._replace(estimate=bound, low=bound, high=bound)
            if cell := self._get_targets(check_id, "cell").get(name):
                return cell
            for table_name, table in self._get_targets(check_id, "table").items():
                if name.startswith(f"{table_name}/"):
                    rows, columns = _list_row_names(table.data["rows"]), table.data["columns"]
                    listing = f"Rows: {_join_names(rows)}. Columns: {_join_names(columns)}"
                    raise ValueError(f"the table {table_name} has no number in that cell. {listing}")
                names.append(f"{table_name}/ROW/COLUMN")
        raise ValueError(f"{check_id} records no such {kind}. It has: {_join_names(names)}")

    def iter_values(self, *, include_cells: bool) -> Iterator[tuple[str, float]]:
        """Yield the name and value of each current number and interval end and, with `include_cells`, table cell."""
        for check_id, check in self.states.items():
            if check.state != "current":
                continue
            for name, target in self._get_targets(check_id, "value").items():
                if target.estimate is not None and target.kind not in ("expect", "example"):
                    yield f"{check_id}/{name}", target.estimate
                    for end, bound in ("low", target.low), ("high", target.high):
                        if bound is not None and target.low != target.high:
                            yield f"{check_id}/{name}:{end}", bound
            for table_name, table in self._get_targets(check_id, "table").items() if include_cells else ():
                for cell_name, value in _iter_cells(table.data, _list_row_names(table.data["rows"])):
                    yield f"{check_id}/{table_name}/{cell_name}", value

    def _get_targets(self, check_id: str, kind: str) -> dict[str, Target]:
        if (check_id, kind) not in self._targets:
            items = self._load_cells(check_id) if kind == "cell" else self._load_findings(check_id, kind)
            targets = self._targets[check_id, kind] = {}
            for name, target in items:
                targets.setdefault(name, target)
        return self._targets[check_id, kind]

    def _load_findings(self, check_id: str, kind: str) -> Iterator[tuple[str, Target]]:
        query = """SELECT name, estimate, low, high, data, kind FROM findings
            WHERE run = ?1 AND regime = ?2 AND iif(?3 = 'value', estimate IS NOT NULL, kind = ?3) ORDER BY number"""
        for regime, run in self.states[check_id].runs:
            for name, estimate, low, high, data, finding_kind in self._db.execute(query, (run, regime, kind)):
                target = Target(run, regime, name, estimate, low, high, orjson.loads(data), finding_kind)
                yield f"{regime}/{name}" if regime else name, target

    def _load_cells(self, check_id: str) -> Iterator[tuple[str, Target]]:
        for table_name, table in self._get_targets(check_id, "table").items():
            rows = table.data["rows"]
            for row_names in _list_row_names(rows), [f"row{index + 1}" for index in range(len(rows))]:
                for cell_name, value in _iter_cells(table.data, row_names):
                    yield f"{table_name}/{cell_name}", Target(table.run, table.regime, table.name, value, value, value)


def _list_row_names(rows: list[list[Any]]) -> list[str]:
    """Return the first cell of each row if no other row has it, or else `row` and the row's number."""
    labels = [" ".join(str(row[0]).split()) if row else "" for row in rows]
    counts = Counter(labels)
    return [label if label and counts[label] == 1 else f"row{index + 1}" for index, label in enumerate(labels)]


def _iter_cells(data: dict[str, Any], row_names: list[str]) -> Iterator[tuple[str, float]]:
    for row_name, row in zip(row_names, data["rows"], strict=True):
        for column, cell in zip(data["columns"], row, strict=True):
            if is_number(cell):
                yield f"{row_name}/{column}", cell


def _join_names(names: list[str]) -> str:
    return ", ".join(names[:_MAX_LISTED_NAMES]) + ", …" * (len(names) > _MAX_LISTED_NAMES) or "none"


def _load_check_states(db: Database) -> dict[str, CheckState]:
    rows = db.execute("SELECT id, state, reason FROM checks ORDER BY id")
    states = {check_id: CheckState(state, reason or "", []) for check_id, state, reason in rows}
    for check_id, regime, run in db.execute("SELECT check_id, regime, run FROM results ORDER BY number"):
        states[check_id].runs.append((regime, run))
    return states


def _convert_check_statuses(statuses: Mapping[str, CheckStatus]) -> dict[str, CheckState]:
    return {
        check_id: CheckState(
            status.state,
            status.blocking_result.reason if status.blocking_result else "",
            [(result.regime, result.run) for result in status.results],
        )
        for check_id, status in statuses.items()
    }
