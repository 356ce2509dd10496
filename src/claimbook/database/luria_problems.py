"""Check the rules of luria.yaml that involve several files. `entries.validation` checks those within one entry."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import orjson

from claimbook.database.connection import Database, to_json
from claimbook.entries import ids
from claimbook.errors import FormatError, Problem
from claimbook.luria import LuriaRules, SchemeRules
from claimbook.utils.files import decode_text

_TEMPLATE_PROSE_KEYS = ("summary", "origin", "status_note")
_ACKNOWLEDGEMENT = re.compile(r"\binactive-ok(?:-block|-file)?:([^—\n]*)")


def read_template_texts(root: Path, rules: LuriaRules) -> list[tuple[str, str, str]]:
    """Return the kind, key and text of each prose key in the `_template.md` of each scheme of `rules` under `root`."""
    texts = []
    for kind, scheme in rules.schemes.items():
        with suppress(OSError, FormatError):
            source = decode_text((root / scheme.directory / "_template.md").read_bytes())
            from claimbook.entries import frontmatter

            start, end, _ = frontmatter.locate_front_matter(source)
            front = frontmatter.parse_front_matter(source[start:end])
            texts += [(kind, key, text) for key in _TEMPLATE_PROSE_KEYS if (text := front.get_text(key))]
    return texts


def find_luria_problems(
    db: Database, root: Path, rules: LuriaRules, template_texts: list[tuple[str, str, str]]
) -> Iterator[Problem]:
    """Yield the problems of the record at `root` under `rules`.

    Args:
        template_texts: The result of `read_template_texts`.
    """
    for kind, key, template_text in template_texts:
        for _, path, text in _iter_field_texts(db, kind, key):
            if " ".join(text.split()) == template_text:
                yield Problem(
                    path, 1, "error", f"`{key}` still has the text of _template.md. Rewrite it, or delete it."
                )
    for kind, scheme in rules.schemes.items():
        for key, rule in scheme.fields.items():
            if rule.is_unique:
                yield from _find_duplicate_values(db, kind, key, scheme)
            if rule.converse:
                yield from _find_one_sided_links(db, kind, key, rule.converse)
    if rules.schemes:
        yield from _find_retired_citations(db, root, list(rules.schemes))


def _iter_field_texts(db: Database, kind: str, key: str) -> Iterator[tuple[str, str, str]]:
    """Yield the id, the path and each scalar under `key` for each entry of `kind`, in record order."""
    query = "SELECT id, path, fields FROM entries JOIN bodies ON entry = id WHERE kind = ? ORDER BY position"
    for entry, path, fields in db.execute(query, (kind,)):
        value = orjson.loads(fields).get(key)
        for text in value if isinstance(value, list) else [value]:
            if isinstance(text, str) and text not in ("", "~", "null"):
                yield entry, path, text


def _find_duplicate_values(db: Database, kind: str, key: str, scheme: SchemeRules) -> Iterator[Problem]:
    paths_by_value: dict[str, dict[str, str]] = defaultdict(dict)
    for entry, path, text in _iter_field_texts(db, kind, key):
        paths_by_value[text.strip().casefold()][entry] = path
    query = "SELECT target FROM links WHERE source = ? AND field = ?"
    for value, paths in paths_by_value.items():
        # An entry that names another holder as its successor is no longer a duplicate of it.
        holders = [
            entry
            for entry in (paths if len(paths) > 1 else ())
            if not any(successor in paths for (successor,) in db.execute(query, (entry, scheme.successor_key)))
        ]
        for entry in holders[1:]:
            message = f"`{key}` must be unique, but {holders[0]} also has `{value[:80]}`. Correct one, or retire one."
            yield Problem(paths[entry], 1, "error", message)


def _find_one_sided_links(db: Database, kind: str, key: str, converse_key: str) -> Iterator[Problem]:
    query = """SELECT path, line, source, target FROM entries CROSS JOIN links ON source = id AND field = ?2
        WHERE kind = ?1 AND target IN (SELECT id FROM entries) AND NOT EXISTS (
            SELECT 1 FROM links AS converse
            WHERE converse.source = links.target AND converse.field = ?3 AND converse.target = links.source
        )"""
    for path, line, source, target in db.execute(query, (kind, key, converse_key)):
        message = f"`{key}` names {target}, whose `{converse_key}` does not name {source}. Run `luria link --fix`."
        yield Problem(path, line, "warning", message)


def _find_retired_citations(db: Database, root: Path, kinds: list[str]) -> Iterator[Problem]:
    @cache
    def read_acknowledged_ids(path: str) -> set[str]:
        with suppress(OSError, FormatError):
            arguments = " ".join(_ACKNOWLEDGEMENT.findall(decode_text((root / path).read_bytes())))
            return {ids.format_entry_id(match[1], match[2]) for match in ids.MENTION.finditer(arguments)}
        return set()

    query = """SELECT citing.path, min(line), cited.id, cited.status FROM entries AS cited
        CROSS JOIN links ON target = cited.id AND field = 'cites' CROSS JOIN entries AS citing ON citing.id = source
        WHERE cited.retired != '' AND citing.retired = '' AND citing.kind IN (SELECT value FROM json_each(?))
        GROUP BY citing.path, cited.id"""
    for path, line, target, status in db.execute(query, (to_json(kinds),)).fetchall():
        if target not in read_acknowledged_ids(path):
            advice = f"If that is intended, add the comment `<!-- inactive-ok: {target} -->`."
            yield Problem(path, line, "warning", f"this cites {target}, which is {status or 'retired'}. {advice}")
