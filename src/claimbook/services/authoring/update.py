"""Change one key of an entry's front matter."""

from pathlib import Path

from claimbook.database.access import run_query
from claimbook.database.lookup import find_address
from claimbook.database.sync import SyncLevel
from claimbook.entries import edits, ids
from claimbook.entries.frontmatter import Value
from claimbook.entries.model import CITES, Entry
from claimbook.errors import UsageError
from claimbook.services.authoring.confirm import confirm_new_premises
from claimbook.services.authoring.entry_files import require_text, update_entry

_NON_LINK_FIELDS = ("title", "status", "date", "tags", "formerly", "accepts", "id", CITES)


def set_field(root: Path, requested_id: str, key: str, value: Value) -> str:
    """Set the front-matter `key` of the entry `requested_id` to `value`, and return the entry's id.

    Raises:
        UsageError: `key` is blank, or the entry does not exist.
        InvalidFileError: The front matter cannot be parsed or edited.
    """
    key = require_text("key", key)
    entry_id = update_entry(root, requested_id, lambda text, _: edits.set_field(text, key, value))
    confirm_new_premises(root, entry_id, [key])
    return entry_id


def add_link(root: Path, requested_id: str, field: str, target: str) -> str:
    """Add a link to an entry unless it has that link, and return the entry's id.

    Args:
        root: The record's root.
        requested_id: The id of the entry to edit, in any spelling.
        field: The front-matter key, such as `rests_on`.
        target: The entry or claim to link to, in any spelling.

    Raises:
        UsageError: `field` cannot hold links, an id does not exist, or `target` is the entry itself.
    """
    field = require_text("field", field)
    if field in _NON_LINK_FIELDS:
        raise UsageError(f"`{field}` is not a field for links. Use one such as rests_on, answers or extends.")
    target = run_query(root, lambda db: find_address(db, target), SyncLevel.FILES)

    def append_link(text: str, entry: Entry) -> str:
        if target == entry.id:
            raise UsageError(f"{entry.id} cannot be linked to itself.")
        existing_targets = {str(ids.Address(link.target, link.row)) for link in entry.links if link.field == field}
        return text if target in existing_targets else edits.add_to_field(text, field, target)

    entry_id = update_entry(root, requested_id, append_link)
    confirm_new_premises(root, entry_id, [field])
    return entry_id
