"""Read the rules of a record that is kept with luria, as defaults for claimbook's settings."""

from dataclasses import dataclass, field
from typing import Any

from claimbook.errors import FormatError, SettingsError
from claimbook.utils.files import decode_text

LURIA_CONFIG = "luria.yaml"
_DEFAULT_JOURNALS = {"devlog": {"dir": "record/devlog.d"}}


@dataclass(frozen=True)
class FieldRule:
    """The constraints on one front-matter key. A condition maps another key to the values that trigger it."""

    is_single: bool = False
    is_unique: bool = False
    is_derived: bool = False
    values: tuple[str, ...] = ()
    """The valid values. If empty, any value is valid."""
    required_when: dict[str, tuple[str, ...]] = field(default_factory=dict)
    forbidden_when: dict[str, tuple[str, ...]] = field(default_factory=dict)
    converse: str = ""
    """For a link, the key under which its target must link back."""


@dataclass(frozen=True)
class GroupRule:
    """A constraint on how many `members` an entry has. They are values of `key` or, with `key` empty, keys."""

    name: str
    key: str
    members: tuple[str, ...]
    requirement: str
    """`at-least-one`, `exactly-one`, `at-most-one` or `any`."""
    excluded_by: tuple[str, ...] = ()


@dataclass(frozen=True)
class SchemeRules:
    """The rules of a luria scheme for which claimbook has no setting."""

    directory: str = ""
    successor_key: str = ""
    fields: dict[str, FieldRule] = field(default_factory=dict)
    groups: tuple[GroupRule, ...] = ()


@dataclass(frozen=True)
class LuriaRules:
    """The rules of luria.yaml by kind, and its journal directories. Paths are relative to the record's root."""

    schemes: dict[str, SchemeRules] = field(default_factory=dict)
    journal_directories: tuple[str, ...] = ()


def read_luria_defaults(data: bytes) -> dict[str, Any]:
    """Return the `[tool.claimbook]` table that `data`, the content of luria.yaml, implies, with `luria` added.

    Raises:
        SettingsError: If `data` is not YAML, or a section has the wrong type.
    """
    import yaml

    try:
        config = _require_mapping(yaml.load(decode_text(data), yaml.CSafeLoader), "the file")
    except (yaml.YAMLError, FormatError) as error:
        raise SettingsError(f"{LURIA_CONFIG} is not valid YAML: {' '.join(str(error).split())}") from None
    vocabularies = {
        name: _to_strings(table["terms"] if isinstance(table.get("terms"), dict) else table)
        for name, table in _get_tables(config, "vocabularies").items()
    }
    schemes = _get_tables(config, "schemes")
    journals = _get_tables(config, "journals") or _DEFAULT_JOURNALS
    return {
        "dependency_fields": _to_strings(config.get("reliance")),
        "kinds": {kind: _convert_kind(scheme, vocabularies) for kind, scheme in schemes.items()},
        "luria": LuriaRules(
            {kind: _convert_scheme(scheme, vocabularies) for kind, scheme in schemes.items()},
            tuple(str(journal.get("dir", f"record/{name}.d")).rstrip("/") for name, journal in journals.items()),
        ),
    }


def _require_mapping(value: Any, name: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise SettingsError(f"{LURIA_CONFIG}: {name} must be a mapping of `key: value`, got {str(value)[:40]!r}.")
    return {str(key): item for key, item in (value or {}).items()}


def _get_tables(table: dict[str, Any], key: str) -> dict[str, dict[str, Any]]:
    """Return the mappings that are nested under `key` of `table`, by name."""
    tables = _require_mapping(table.get(key), f"`{key}`")
    return {name: _require_mapping(item, f"`{key}.{name}`") for name, item in tables.items()}


def _to_strings(value: Any) -> tuple[str, ...]:
    """Return a scalar, the items of a list or the keys of a mapping as strings."""
    return tuple(map(str, value)) if isinstance(value, list | dict) else () if value is None else (str(value),)


def _get_valid_values(rule: dict[str, Any], vocabularies: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    return vocabularies.get(str(rule.get("vocabulary")), ()) if rule.get("closed", True) else ()


def _convert_kind(scheme: dict[str, Any], vocabularies: dict[str, tuple[str, ...]]) -> dict[str, Any]:
    fields, references = _get_tables(scheme, "fields"), _get_tables(scheme, "references")
    statuses = _get_valid_values(fields.get("status", {}), vocabularies)
    required_keys = ["title", "status", *_to_strings(scheme.get("requires"))]
    required_keys += [key for key, rule in fields.items() if rule.get("required")]
    required_keys += [key for key, rule in references.items() if rule.get("required", True)]
    return {
        "directory": str(scheme.get("dir", "")).removeprefix("record/"),
        "statuses": sorted(statuses, key=lambda status: status != scheme.get("active", "Active")),
        "retired_statuses": _to_strings(scheme.get("retires_on") or None),
        "required": list(dict.fromkeys(required_keys)),
        "links": {key: _to_strings(rule["scheme"]) for key, rule in references.items() if rule.get("scheme")},
    }


def _convert_scheme(scheme: dict[str, Any], vocabularies: dict[str, tuple[str, ...]]) -> SchemeRules:
    rules = _get_tables(scheme, "fields") | _get_tables(scheme, "references")
    field_groups = _get_tables(scheme, "field_groups")
    unique_keys = {
        key for group in field_groups.values() if group.get("unique") for key in _to_strings(group.get("fields"))
    }
    fields = {key: FieldRule(is_unique=True) for key in sorted(unique_keys)}
    groups = [
        GroupRule(name, "", _to_strings(group.get("fields")), str(group.get("require", "at-least-one")))
        for name, group in field_groups.items()
    ]
    for key, rule in rules.items():
        fields[key] = FieldRule(
            is_single=not rule.get("many") and ("scheme" in rule or "vocabulary" in rule),
            is_unique=bool(rule.get("unique")) or key in unique_keys,
            is_derived=rule.get("derive") is not None,
            values=() if key == "status" else _get_valid_values(rule, vocabularies),
            required_when=_convert_condition(rule, "required_when"),
            forbidden_when=_convert_condition(rule, "forbidden_when"),
            converse=str(rule.get("converse") or ""),
        )
        for name, group in _get_tables(rule, "groups").items():
            members, excluded_by = _to_strings(group.get("tags")), _to_strings(group.get("excluded_by"))
            if members:
                groups.append(GroupRule(name, key, members, str(group.get("require", "any")), excluded_by))
    directory = str(scheme.get("dir", "")).rstrip("/")
    return SchemeRules(directory, str(scheme.get("successor") or ""), fields, tuple(groups))


def _convert_condition(rule: dict[str, Any], name: str) -> dict[str, tuple[str, ...]]:
    return {key: _to_strings(values) for key, values in _require_mapping(rule.get(name), f"`{name}`").items()}
