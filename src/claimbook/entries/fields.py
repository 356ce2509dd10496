"""Interpret an entry's front matter: status, date, tags, typed links, and the HTML of each published key."""

import re
from collections.abc import Sequence

from claimbook.entries import comments, frontmatter, ids, inline, paths, placeholders, references
from claimbook.entries.dates import parse_iso_date
from claimbook.entries.formulas import Formula
from claimbook.entries.frontmatter import FrontMatter, Value
from claimbook.entries.markup import Document
from claimbook.entries.model import IMPORTED_PREFIXES, Entry, Link
from claimbook.entries.scanner import HIDDEN_NEWLINE
from claimbook.settings import RETIRED_STATUSES, RecordRules

OTHER_RECORD_ID = re.compile(r"[A-Z]+-[A-Z]+-\w+(#\w+)?")
SUCCESSOR_KEY = "superseded_by"

_PLAIN_TEXT_KEYS = ("id", "title", "formerly", "tags", "keywords", "citekey")
_RESERVED_KEYS = ("title", "status", "date", "tags", "formerly", "accepts", "answers", "paper", "statement")
_RISK_CAUSES = ("fails", "partial", "reworded", "retracted", *RETIRED_STATUSES)
_STATUS_SEPARATOR = re.compile(r"(?P<dash> [—–] )| ?(?:[—–:;,(]|--)| - | (?=by )")


def remove_field_comments(entry: Entry, front: FrontMatter) -> None:
    """Remove the comments from each scalar in `front`. Warnings go to `entry`."""

    def clean_value(key: str, value: Value) -> Value:
        if isinstance(value, list):
            return [clean_value(key, item) for item in value]
        if isinstance(value, dict):
            return {name: clean_value(key, item) for name, item in value.items()}
        line = front.get_line(key, value)
        if (text := comments.remove_comments(entry, value, line)) != value:
            text = text.replace(HIDDEN_NEWLINE, "").strip()
            front.lines.setdefault((key, text), line)
        return text

    front.fields = {
        key: value if key.startswith(IMPORTED_PREFIXES) else clean_value(key, value)
        for key, value in front.fields.items()
    }


def split_status(text: str, known_statuses: Sequence[str]) -> tuple[str, str]:
    """Split `Superseded — by ADR-4` into the status and its note.

    Args:
        text: The value of the key `status`.
        known_statuses: The kind's declared statuses. After these, Rejected or Superseded, any punctuation starts a
            note; after another word, only a dash between spaces does.
    """
    statuses = (*RETIRED_STATUSES, *map(str.lower, known_statuses))
    separator = None if text.lower() in statuses else _STATUS_SEPARATOR.search(text, 1)
    if not separator or not (separator["dash"] or text[: separator.start()].lower() in statuses):
        return text, ""
    note = text[separator.end() :].strip()
    return text[: separator.start()], note.removesuffix(")") if "(" in separator[0] else note


class FieldReader:
    """Reads one entry's front matter into that entry."""

    def __init__(self, entry: Entry, front: FrontMatter, rules: RecordRules, definitions: Sequence[Formula]) -> None:
        """Prepare to read `front` into `entry` under `rules`. The macros in `definitions` apply to its formulas."""
        self._entry, self._front, self._rules, self._definitions = entry, front, rules, definitions
        self._dependency_keys = rules.list_dependency_fields()
        self._texts: list[str] = []

    def read_fields(self) -> list[str]:
        """Set the entry's attributes, and return the plain text of each published value."""
        entry, front = self._entry, self._front
        entry.fields = front.fields
        status_note = self._read_status()
        self._read_date()
        self._read_accepts()
        tags = (
            front.get_text("tags").split(",") if isinstance(front.fields.get("tags"), str) else front.get_texts("tags")
        )
        entry.tags = list(dict.fromkeys(tag for raw_tag in tags if (tag := " ".join(raw_tag.split()))))
        entry.formerly = [former.entry for text in front.get_texts("formerly") for former in parse_address_list(text)]
        for key, value in front.fields.items():
            if not key.islower() or not key.isidentifier():
                self._check_key_spelling(key)
            if self._is_private_field(key, value):
                continue
            if key in _PLAIN_TEXT_KEYS:
                texts = frontmatter.to_string_list(value)
                entry.fields_html[key] = list(map(placeholders.escape_html, texts))
                self._texts += texts if key != "title" else []
            else:
                entry.fields_html[key] = self._render_value(key, value)
        if status_note and "status_note" not in front.fields:
            entry.fields_html["status_note"] = self._render_prose(status_note, front.get_line("status"))
        return self._texts

    def _read_status(self) -> str:
        """Set the entry's status, and return the note that follows it."""
        entry, kind_settings = self._entry, self._rules.kinds.get(self._entry.kind)
        known_statuses = kind_settings.statuses + kind_settings.retired_statuses if kind_settings else ()
        entry.status, note = split_status(self._front.get_text("status"), known_statuses)
        if note.startswith("by ") and entry.status.lower() == "superseded":
            mention = ids.MENTION.match(note.removeprefix("by ").lstrip("["))
            if mention and (successor := ids.parse_address(mention[0])):
                entry.links.append(Link(SUCCESSOR_KEY, *successor, self._front.get_line("status")))
        return note

    def _read_date(self) -> None:
        if text := self._front.get_text("date"):
            self._entry.date = parse_iso_date(text)
            if not self._entry.date:
                message = f"`{text}` is not one clear date. Write it as 2026-10-27."
                self._entry.add_warning(self._front.get_line("date"), message)

    def _read_accepts(self) -> None:
        if not (value := self._front.fields.get("accepts")):
            return
        entry, kinds = self._entry, self._rules.kinds.values()
        causes = {*_RISK_CAUSES, *(status.lower() for settings in kinds for status in settings.retired_statuses)}
        items: Sequence[Value] = frontmatter.to_string_list(value) if isinstance(value, str) else [value]
        for item in value if isinstance(value, list) else items:
            for name, cause in item.items() if isinstance(item, dict) else [("", "")]:
                line = self._front.get_line("accepts", name)
                if (address := ids.parse_address(name)) and isinstance(cause, str) and cause.lower() in causes:
                    entry.accepts[str(address)] = cause.lower()
                    entry.links.append(Link("accepts", *address, line))
                else:
                    entry.add_warning(line, "this accepts nothing. Write it as `accepts: {NOTE-002#C2: partial}`.")

    def _check_key_spelling(self, key: str) -> None:
        """Any key is allowed, so `Status` or `rests-on` would otherwise be ignored silently."""
        expected_key = re.sub("[ -]", "_", key.lower())
        if key not in self._dependency_keys and expected_key in _RESERVED_KEYS + self._dependency_keys:
            message = f"the key `{key}` has no effect as it is spelled. Write `{expected_key}`."
            self._entry.add_warning(self._front.get_line(key), message)

    def _is_private_field(self, key: str, value: Value) -> bool:
        """Return whether `key` holds a reference manager's private data, or the path of a local file."""
        if key.startswith(IMPORTED_PREFIXES) or (key in ("import_key", "note") and "import_key" in self._front.fields):
            return True
        if isinstance(value, list):
            return any(map(paths.is_local_path, frontmatter.to_string_list(value)))
        return isinstance(value, str) and paths.is_local_path(value)

    def _render_value(self, key: str, value: Value) -> Value:
        """Return `value` with each scalar as HTML, and record the typed links and citations in it."""
        if isinstance(value, list):
            return [self._render_value(key, item) for item in value]
        if isinstance(value, dict):
            return {name: self._render_value(key, item) for name, item in value.items()}
        if value.isalnum() and key not in self._dependency_keys:
            self._texts.append(value)
            return value
        entry, line = self._entry, self._front.get_line(key, value)
        if addresses := parse_address_list(value):
            entry.links += [Link(key, *address, line) for address in addresses]
            self._texts.append(value)
            return ", ".join(
                placeholders.make_placeholder(placeholders.MENTION, f"{address} {text.strip().strip('[]')}")
                for address, text in zip(addresses, value.split(","), strict=True)
            )
        if key in self._dependency_keys and frontmatter.to_string_list(value) and not OTHER_RECORD_ID.fullmatch(value):
            report = entry.add_warning if " " in value and not ids.MENTION.search(value) else entry.add_error
            report(line, f"`{key}` holds `{value[:60]}`, which is not an id. List ids alone, such as NOTE-002#C2.")
        return self._render_prose(value, line)

    def _render_prose(self, text: str, line: int) -> str:
        entry = self._entry
        if " " not in text and references.is_web_address(text):
            self._texts.append(text)
            return references.render_link(entry, text, placeholders.escape_html(text), line)
        if not ("[" in text or "*" in text or "`" in text or "$" in text or "<" in text or "\\(" in text):
            self._texts.append(text)
            render_text = inline.render_inline_syntax if inline.has_inline_syntax(text) else references.link_mentions
            return render_text(entry, text, line)
        document = Document(entry, text, line, kinds=self._rules.kinds, definitions=self._definitions)
        self._texts.append(document.text)
        is_one_paragraph = document.html.rfind("<p>") == 0 and document.html.endswith("</p>")
        return document.html[3:-4] if is_one_paragraph else document.html


def parse_address_list(text: str) -> list[ids.Address]:
    """Return the comma-separated addresses in `text`, or an empty list if it contains anything else."""
    if "-" not in text or text[0].isdigit():
        return []
    addresses = []
    for part in text.split(","):
        part = part.strip().removeprefix("[[").removesuffix("]]")
        if " " in part.strip() or not (address := ids.parse_address(part[:300])):
            return []
        addresses.append(address)
    return addresses
