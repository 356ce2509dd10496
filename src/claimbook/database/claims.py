"""Load claims and the dependency graph, and store verdicts and risks."""

from collections import defaultdict
from collections.abc import Mapping

from claimbook.database.checks import RESULT_COLUMNS, build_result_rows
from claimbook.database.connection import Database, insert_rows, to_json
from claimbook.database.names import load_address_resolver, resolve_address
from claimbook.database.rows import UNCHECKED_VALUES
from claimbook.database.wording_upgrades import get_wording_upgrades
from claimbook.entries import confirmed
from claimbook.verdicts.dependence import DependencyGraph
from claimbook.verdicts.evaluation import ClaimStatus


def load_dependency_graph(db: Database) -> DependencyGraph:
    """Return the graph of what rests on what."""
    edges = db.execute("SELECT entry, target || iif(row = '', '', '#' || row) FROM dependencies").fetchall()
    return DependencyGraph(
        edges, db.execute("SELECT source, target FROM links WHERE field != 'cites' AND field = 'paper'")
    )


def get_present_wordings(db: Database) -> dict[str, str]:
    """Return the hash of the present wording of every claim, by address."""
    return dict(db.execute("SELECT id, wording FROM claims"))


def get_confirmed_wordings(db: Database) -> dict[str, set[str]]:
    """Return the wordings in confirmed.tsv, by the present address of each claim."""
    wordings, resolve_claim, upgrades = defaultdict(set), load_address_resolver(db), get_wording_upgrades(db)
    for claim, wording in confirmed.merge_confirmations(db.execute("SELECT path, claim, wording FROM confirmations")):
        wordings[resolve_claim(claim)].add(upgrades.get((claim, wording), wording))
    return wordings


def is_confirmed_file_readable(db: Database) -> bool:
    """Return whether each file of confirmed wordings was parsed without a problem."""
    query = "SELECT 1 FROM problems WHERE path = ? OR path GLOB ?"
    return not db.execute(query, (confirmed.PATH, f"{confirmed.UPDATE_DIRECTORY}/*")).fetchone()


def store_claim_statuses(db: Database, statuses: Mapping[str, ClaimStatus]) -> None:
    """Store each claim's verdict and results. A claim that is not in `statuses` becomes unchecked."""
    assignments = "verdict = ?, reason = ?, regimes = ?, explanation = ?, basis = ?, confirmed_wording = ?"
    db.execute(f"UPDATE claims SET {assignments} WHERE confirmed_wording IS NOT NULL", (*UNCHECKED_VALUES, None, None))
    db.executemany(
        f"UPDATE claims SET {assignments} WHERE id = ?",
        [
            (
                claim.verdict,
                claim.reason,
                to_json(claim.regimes),
                claim.explanation,
                claim.basis,
                claim.confirmed_wording,
                address,
            )
            for address, claim in statuses.items()
        ],
    )
    db.execute("DELETE FROM claim_checks")
    db.execute("DELETE FROM claim_results")
    pairs = [(address, check_id) for address, claim in statuses.items() for check_id in claim.results]
    insert_rows(db, "claim_checks (claim, check_id)", pairs)
    rows = [
        (address, *row)
        for address, check_id in pairs
        for row in build_result_rows(check_id, statuses[address].results[check_id])
    ]
    insert_rows(db, f"claim_results (claim, {RESULT_COLUMNS})", rows)


def store_risks(db: Database, graph: DependencyGraph, statuses: Mapping[str, ClaimStatus]) -> None:
    """Store the nearest cause of risk for each entry that rests on a refuted or reworded claim or a retired entry."""
    causes = {address: claim.risk_cause for address, claim in statuses.items() if claim.risk_cause}
    causes.update(db.execute("SELECT id, retired FROM entries WHERE retired != ''"))
    accepts: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for entry, address, cause in db.execute("SELECT entry, address, cause FROM acceptances").fetchall():
        accepts[entry][resolve_address(db, address)] = cause
    db.execute("DELETE FROM risks")
    rows = [(entry, risk.step, risk.root, risk.cause) for entry, risk in graph.compute_risks(causes, accepts).items()]
    insert_rows(db, "risks (entry, step, root, cause)", rows)
