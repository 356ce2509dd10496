"""Compare the database with the build cache, to find the dependency keys that changed since the last build.

A job records each key that it reads (see `RenderContext`), and runs again when one of them changes.

| key | covers |
|---|---|
| `ID` | whether the entry exists; its header, risk, answers, privacy and own verdict; or a former id's target |
| `body ID` | its whole file |
| `claims ID` | its claims, their verdicts and checks, and its quotes |
| `in ID` | the links to it |
| `typed ID` | the typed links to it and from it |
| `check ID` | the check's definition and results |
| `quotes of ID` | the entries that quote the check |
| `kinds`, `modules` | the set of entry kinds, and of source files |
| `file PATH` | an image or asset, or its absence |
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import orjson

from claimbook.database.audit_queries import get_claim_audit_statuses
from claimbook.database.connection import Database
from claimbook.database.names import list_kinds
from claimbook.database.site_queries import checks as check_queries
from claimbook.database.site_queries import claims as claim_queries
from claimbook.database.site_queries import entries as entry_queries
from claimbook.database.site_queries import links as link_queries
from claimbook.database.site_queries.visibility import Unpublished
from claimbook.entries.ids import Address
from claimbook.site.build_cache import BuildCache

_ABSENT_ENTRY = ["", "", "", "", ""]


def compute_signature(*values: Any) -> str:
    """Return a short checksum of the JSON encoding of `values`."""
    data = orjson.dumps(values, default=list)
    return f"{zlib.crc32(data):x}{zlib.adler32(data):x}"


class ChangeSet:
    """The state of the record in `db`, and the keys in which it differs from `previous`.

    Args:
        db: A snapshot of the database.
        previous: The cache of the previous build.
        unpublished: The entries and checks that `db` hides or, in a preview, that pages mark.
        activity: `running` or `queued`, for each check that is.
    """

    def __init__(
        self, db: Database, previous: BuildCache, unpublished: Unpublished, activity: Mapping[str, str]
    ) -> None:
        self.private_entries, self.private_checks = set(unpublished.entry_ids), set(unpublished.check_ids)
        self._restricted_checks = unpublished.restricted_check_ids
        self.activity = activity
        self.claim_audits = get_claim_audit_statuses(db)
        self.answered_questions = entry_queries.get_answered_questions(db)
        self.changed_keys: set[str] = set()
        former_id_links = link_queries.list_links_to_former_ids(db)
        self.former_ids = {former_id: entry_id for _, former_id, entry_id in former_id_links}
        """The current id for each former id that a link uses."""
        self.entries = self._load_entries(db, previous.entries, former_id_links)
        """As `BuildCache.entries`, in record order."""
        self.kinds = list_kinds(db)
        self.risks = link_queries.get_risks(db)
        self.verdicts: dict[str, str] = {}
        """The verdict of each claim that a check names."""
        self.verdict_counts: dict[str, Counter[str]] = {}
        """For each entry with such a claim, the number of its claims with each verdict except `unchecked`."""
        self.signatures = self._compute_derived_signatures(db) | self.former_ids
        self.changed_keys.update(key for key, _ in self.signatures.items() ^ previous.signatures.items())

    def _load_entries(
        self, db: Database, previous: dict[str, list[str]], former_id_links: list[tuple[str, str, str]]
    ) -> dict[str, list[str]]:
        versions = entry_queries.get_entry_digests(db)
        for source, former_id, target in former_id_links:
            versions[source] += f" {former_id}>{target}"
        changed_ids = [key for key, version in versions.items() if previous.get(key, _ABSENT_ENTRY)[0] != version]
        states = {
            key: [versions[key], compute_signature(header), compute_signature(claims) if claims else "", *rest]
            for key, header, claims, *rest in entry_queries.list_entry_summaries(db, changed_ids)
        }
        for entry_id in (states.keys() | previous.keys() - versions.keys()) if previous else ():
            self._compare_entry(entry_id, previous.get(entry_id, _ABSENT_ENTRY), states.get(entry_id, _ABSENT_ENTRY))
        return {entry_id: states.get(entry_id) or previous[entry_id] for entry_id in versions}

    def _compare_entry(self, entry_id: str, old_state: list[str], new_state: list[str]) -> None:
        keys = f"body {entry_id}", entry_id, f"claims {entry_id}"
        self.changed_keys.update(key for key, old, new in zip(keys, old_state, new_state, strict=False) if old != new)
        for link in set(old_state[3].split(",")) ^ set(new_state[3].split(",")):
            address, _, field = link.partition(" ")
            target = Address.from_string(address).entry
            self.changed_keys.add(f"in {target}")
            if field:
                self.changed_keys.update((f"typed {target}", f"typed {entry_id}"))

    def _compute_derived_signatures(self, db: Database) -> dict[str, str]:
        """Return the signatures of the keys that depend on more than one file. Most entries have none."""
        values: defaultdict[str, list[Any]] = defaultdict(list)
        for entry_id, risk in self.risks.items():
            values[entry_id].append(risk)
        for entry_id, answers in self.answered_questions.items():
            values[entry_id].append(answers)
        for entry_id in self.private_entries:
            values[entry_id].append("private")
        for entry_id, *result in claim_queries.list_all_claim_results(db):
            values[f"claims {entry_id}"].append(result)
        for claim_id, entry_id, verdict, *columns in claim_queries.list_checked_claims(db):
            self.verdicts[claim_id] = verdict
            self.verdict_counts.setdefault(entry_id, Counter())[verdict] += 1
            values[f"claims {entry_id}"].append((claim_id, verdict, columns, self.claim_audits.get(claim_id)))
            if claim_id == entry_id:
                values[entry_id].append(verdict)
        for quote in claim_queries.list_quotes(db):
            values[f"claims {quote['entry']}"].append(quote)
            values[f"quotes of {quote['check_id']}"].append(quote["entry"])
        for check_id, *columns in check_queries.iter_check_state_rows(db):
            values[f"check {check_id}"].append(columns)
        for check_id in check_queries.get_check_paths(db):
            values[f"check {check_id}"].append((check_id in self.private_checks, self.activity.get(check_id)))
        for check_id in self._restricted_checks:
            values[f"check {check_id}"].append("restricted")
        values["kinds"] = sorted(self.kinds)
        return {key: compute_signature(value) for key, value in values.items()}
