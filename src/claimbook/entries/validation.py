"""Check one entry against the rules of its kind, from the settings and from luria.yaml."""

import re

from claimbook.entries import fields, ids, placeholders
from claimbook.entries.frontmatter import FrontMatter
from claimbook.entries.model import CITES, Entry
from claimbook.luria import FieldRule, GroupRule, SchemeRules
from claimbook.settings import KindSettings

_COUNT_RANGES = {"at-least-one": range(1, 1 << 30), "exactly-one": range(1, 2), "at-most-one": range(2)}
_MAX_LISTED_VALUES = 12


def check_kind_rules(entry: Entry, front: FrontMatter, settings: KindSettings) -> None:
    """Add an error to `entry` for each way in which `front` breaks the `settings` of its kind."""
    for key in settings.required:
        if not _has_value(front, key):
            entry.add_error(front.get_line(key), f"`{key}` is required in {entry.kind} entries. Add it.")
    valid_statuses = {"draft", *map(str.lower, settings.statuses + settings.retired_statuses)}
    if settings.statuses and _has_value(front, "status") and entry.status.lower() not in valid_statuses:
        status = entry.status or ", ".join(front.get_texts("status"))
        message = f"`status` must be one of {_format_values(settings.statuses)}, got `{status[:60]}`."
        entry.add_error(front.get_line("status"), message)
    for key, kinds in settings.links.items():
        for text in front.get_texts(key):
            addresses = fields.parse_address_list(text)
            is_valid = all(address.kind in kinds for address in addresses) if addresses else False
            if not is_valid and not fields.OTHER_RECORD_ID.fullmatch(text):
                message = f"`{key}` must name {' or '.join(kinds)} entries, got `{text[:60]}`."
                entry.add_error(front.get_line(key, text), message)


def check_scheme_rules(entry: Entry, front: FrontMatter, scheme: SchemeRules, heading_title: str) -> None:
    """Add a problem to `entry` for each way in which `front` breaks the rules of its luria `scheme`.

    Args:
        heading_title: The body's title heading without its id, or "" if there is none.
    """
    title = front.get_text("title")
    if title and heading_title and _strip_markup(title) != _strip_markup(heading_title):
        message = f"`title` and the first heading differ: `{title[:80]}` and `{heading_title[:80]}`. Make them equal."
        entry.add_error(front.get_line("title"), message)
    if entry.status != front.get_text("status"):
        message = "`status` has a note, which luria expects under `status_note`. `luria repair` moves it."
        entry.add_warning(front.get_line("status"), message)
    _check_number(entry, front)
    _check_version(entry, front)
    for key, rule in scheme.fields.items():
        _check_field(entry, front, key, rule)
    for group in scheme.groups:
        _check_group(entry, front, group)


def check_journal_entry(entry: Entry, front: FrontMatter) -> None:
    """Add an error to the journal `entry` if `front` lacks a title, or a `created` timestamp equal to its path's."""
    if not front.get_text("title"):
        entry.add_error(1, "`title` is required in journal entries. Add it.")
    created = front.get_text("created")
    timestamp = re.sub("[^0-9]", "", created)[:14].ljust(14, "0")
    if not created:
        entry.add_error(1, "`created` is required in journal entries. `luria repair` derives it from the path.")
    elif ids.format_entry_id(entry.kind, timestamp) != entry.id:
        message = f"`created` is `{created[:40]}`, which is not the time in the file's path. Correct one of them."
        entry.add_error(front.get_line("created"), message)


def check_unlinked_ids(entry: Entry, kinds: dict[str, SchemeRules], has_wiki_links: bool) -> None:
    """Add one warning to `entry` if its body cites one of `kinds` by a bare id or a wiki link, which luria rejects."""
    mentions = [
        ids.Address.from_string(payload.partition(" ")[0]).entry
        for payload in placeholders.list_payloads(entry.html, placeholders.MENTION)
    ]
    targets = {target for target in mentions if target != entry.id and ids.Address(target).kind in kinds}
    if targets or has_wiki_links:
        line = next((link.line for link in entry.links if link.field == CITES and link.target in targets), 1)
        subject = _format_values(tuple(sorted(targets))) or "each `[[id]]`"
        entry.add_warning(line, f"luria expects {subject} to be a Markdown link. Run `luria link --fix`.")


def _has_value(front: FrontMatter, key: str) -> bool:
    value = front.fields.get(key, "")
    return bool(front.get_text(key) if isinstance(value, str) else value)


def _format_values(values: tuple[str, ...]) -> str:
    return ", ".join(values[:_MAX_LISTED_VALUES]) + (", …" if len(values) > _MAX_LISTED_VALUES else "")


def _strip_markup(title: str) -> str:
    return re.sub(r"\]\([^()]*\)|[\s*_`$\\\[\]~]", "", title)


def _check_number(entry: Entry, front: FrontMatter) -> None:
    number = front.get_text("number")
    if number and ids.format_entry_id(entry.kind, number) != entry.id:
        message = f"`number` is `{number[:20]}`, but the file is named {entry.id}. Correct `number`, or delete it."
        entry.add_error(front.get_line("number"), message)


def _check_version(entry: Entry, front: FrontMatter) -> None:
    version, history = front.get_text("version") or "1", front.fields.get("history")
    if isinstance(history, list) and history:
        last_version = history[-1].get("version") if isinstance(history[-1], dict) else None
        if last_version != version:
            message = (
                f"`version` is {version}, but the last item of `history` has the version {last_version or 'none'}."
            )
            entry.add_error(front.get_line("history"), f"{message} Make them equal.")
    elif version not in ("0", "1"):
        message = f"`version` is {version[:20]}, but there is no `history`. Add one that says what changed."
        entry.add_error(front.get_line("version"), message)


def _check_field(entry: Entry, front: FrontMatter, key: str, rule: FieldRule) -> None:
    line, texts = front.get_line(key), front.get_texts(key)
    if not _has_value(front, key):
        is_in_status_note = any(link.field == key for link in entry.links) if key == fields.SUCCESSOR_KEY else False
        if not is_in_status_note and (condition := _find_met_condition(entry, front, rule.required_when)):
            entry.add_error(line, f"`{key}` is required when {condition}. Add it.")
    elif rule.is_derived:
        entry.add_error(line, f"`{key}` is derived from other keys, according to luria.yaml. Delete it.")
    elif condition := _find_met_condition(entry, front, rule.forbidden_when):
        entry.add_error(line, f"`{key}` is not allowed when {condition}. Delete it.")
    elif rule.is_single and len(texts) > 1:
        entry.add_error(line, f"`{key}` must have one value, got {len(texts)}. Keep one.")
    elif rule.values:
        for text in texts:
            if text not in rule.values:
                message = f"`{key}` must be one of {_format_values(rule.values)}, got `{text[:60]}`."
                entry.add_error(front.get_line(key, text), message)


def _find_met_condition(entry: Entry, front: FrontMatter, condition: dict[str, tuple[str, ...]]) -> str:
    """Return a description of the part of `condition` that the entry meets, or "" if it meets none."""
    for key, values in condition.items():
        for text in [entry.status] if key == "status" else front.get_texts(key):
            if text in values:
                return f"`{key}` is {text}"
    return ""


def _check_group(entry: Entry, front: FrontMatter, group: GroupRule) -> None:
    texts = front.get_texts(group.key) if group.key else [key for key in group.members if _has_value(front, key)]
    present = [member for member in group.members if member in texts]
    subject, line = f"`{group.key}`" if group.key else "the front matter", front.get_line(group.key)
    if group.requirement in _COUNT_RANGES and len(present) not in _COUNT_RANGES[group.requirement]:
        expected = f"{group.requirement.replace('-', ' ')} of {_format_values(group.members)}"
        entry.add_error(line, f"{subject} must have {expected}, got {', '.join(present) or 'none'}.")
    if present and (conflicts := [text for text in texts if text in group.excluded_by]):
        entry.add_error(line, f"{subject} cannot have both {conflicts[0]} and {present[0]}. Delete one of them.")
