"""Find and rewrite the files that refer to entries, for `rename` and `renumber`."""

import posixpath
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from claimbook.checks.collectors.registry import scan_check_files
from claimbook.entries import edits, frontmatter, ids
from claimbook.entries.reader import read_entry
from claimbook.entries.retarget import ReferenceRewriter
from claimbook.evidence.store import EVIDENCE_DIRECTORY
from claimbook.manuscripts.sources import load_manuscripts
from claimbook.services.authoring.entry_files import add_path_to_errors, preserve_bom
from claimbook.settings import RecordRules, read_settings
from claimbook.utils import files
from claimbook.utils.parallel import map_batches

_FIRST_HEADING = re.compile(r"(?m)^# +([A-Z]+-\w+)")


class Rewrite(NamedTuple):
    """The old and the new content of the file at the root-relative `path`."""

    path: str
    before: bytes
    after: bytes


def list_referring_files(root: Path) -> list[str]:
    """Return the root-relative paths of the Markdown files under `record/`, the check files and the manuscripts."""
    items = [*files.walk_files(root, "record", ".md", skip=EVIDENCE_DIRECTORY), *scan_check_files(root).items()]
    manuscripts = load_manuscripts(root, read_settings(root).manuscripts).tree.paths
    paths = [path for path, item in items if item.is_file()]
    return list(dict.fromkeys(paths + manuscripts))


def rewrite_references(path: str, data: bytes, rewriter: ReferenceRewriter) -> bytes:
    """Return `data`, the content of the file at the root-relative `path`, with its references rewritten.

    Raises:
        InvalidFileError: The file has a reference, but is not UTF-8 or has invalid front matter.
    """
    if not rewriter.may_contain_reference(data):
        return data
    with add_path_to_errors(path):
        text = files.decode_text(data)
        if path.startswith("record/") and path.endswith(".md"):
            text = rewriter.rewrite_markdown(text, posixpath.dirname(path))
        elif path.startswith("checks/") and path.endswith(".py"):
            text = rewriter.rewrite_declarations(rewriter.rewrite_python(text))
        else:
            text = rewriter.rewrite_declarations(text)
    return preserve_bom(data, text.encode())


def replace_own_id(text: str, old_id: str, new_id: str) -> str:
    """Change `old_id` to `new_id` where an entry's `text` states its own id: in `id`, `number` and its first heading.

    Raises:
        FormatError: The front matter is invalid.
    """
    fields = edits.read_fields(text)
    if isinstance(own_id := fields.get("id"), str) and str(ids.parse_address(own_id)) == old_id:
        text = edits.set_field(text, "id", new_id)
    if ids.get_id_number(new_id) is not None and fields.get("number") == str(ids.get_id_number(old_id)):
        text = edits.set_field(text, "number", str(ids.get_id_number(new_id)))
    heading = _FIRST_HEADING.search(text, frontmatter.locate_front_matter(text)[2])
    if heading and str(ids.parse_address(heading[1])) == old_id:
        text = text[: heading.start(1)] + new_id + text[heading.end(1) :]
    return text


def map_wordings(rewrites: Sequence[Rewrite], rules: RecordRules) -> dict[tuple[str, str], str]:
    """Return the new wording hash of each claim whose text `rewrites` change, by its address and its old hash.

    A confirmation of the old hash carries over, since only a reference changed. A reworded claim has no such
    confirmation, and stays unconfirmed.
    """
    candidates = [rewrite for rewrite in rewrites if _may_change_wording(rewrite, rules)]
    batches = map_batches(partial(_compare_wordings, rules), candidates, 20)
    return {key: wording for batch in batches for key, wording in batch.items()}


def _may_change_wording(rewrite: Rewrite, rules: RecordRules) -> bool:
    """Return False if the file is no entry, or if its claims are table rows and no row changed."""
    if not (entry_id := ids.parse_path_id(rewrite.path)):
        return False
    kind = ids.Address(entry_id).kind
    if kind in ids.CLAIM_KINDS or (kind in rules.kinds and rules.kinds[kind].is_claim):
        return True
    return any(b"|" in line for line in set(rewrite.before.splitlines()) - set(rewrite.after.splitlines()))


def _compare_wordings(rules: RecordRules, rewrites: Sequence[Rewrite]) -> dict[tuple[str, str], str]:
    new_wordings = {}
    for path, before, after in rewrites:
        old_entry, new_entry = read_entry(path, before, rules), read_entry(path, after, rules)
        wordings = {claim.row: claim.wording for claim in new_entry.claims}
        for claim in old_entry.claims:
            for entry_id in old_entry.id, *old_entry.formerly:
                address = str(ids.Address(entry_id, claim.row))
                new_wordings[address, claim.wording] = wordings.get(claim.row, claim.wording)
    return new_wordings
