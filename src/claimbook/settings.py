"""A record's settings: the optional `[tool.claimbook]` table of its pyproject.toml, over defaults from luria.yaml."""

import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from claimbook.errors import FormatError, SettingsError
from claimbook.luria import LURIA_CONFIG, LuriaRules, read_luria_defaults
from claimbook.utils.files import decode_text

SETTINGS_FILES = ("pyproject.toml", LURIA_CONFIG)
RETIRED_STATUSES = ("rejected", "superseded")
"""The statuses, in lower case, that put the dependents of an entry of any kind at risk."""
DEPENDENCY_FIELDS = ("rests_on", "draws_on", "grounds", "presupposes")
"""The front-matter keys that are dependencies in every record."""


@dataclass(frozen=True)
class KindSettings:
    """The rules for entries of one kind, from `[tool.claimbook.kinds.KIND]`."""

    directory: str = ""
    """The directory under `record/` in which `add` creates entries."""
    statuses: tuple[str, ...] = ()
    """The valid statuses, of which `add` writes the first. If empty, any status is valid."""
    retired_statuses: tuple[str, ...] = ()
    """Statuses that put dependents at risk, in addition to Rejected and Superseded."""
    required: tuple[str, ...] = ()
    """The front-matter keys that every entry must have."""
    links: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The kinds that each link field may name."""
    is_claim: bool | None = None
    """Whether each entry is a claim itself. By default, only THEORY and CLAIM entries are."""


@dataclass(frozen=True)
class RecordRules:
    """The settings that decide how entries are read. The database is rebuilt when they change."""

    dependency_fields: tuple[str, ...] = ()
    """Front-matter keys that are dependencies, in addition to DEPENDENCY_FIELDS."""
    kinds: dict[str, KindSettings] = field(default_factory=dict)
    check_paths: tuple[str, ...] = ()
    """Directories besides `checks/` that are searched for scripts and notebooks."""
    manuscripts: tuple[str, ...] = ()
    """Glob patterns, from the record's root, of the manuscripts that are linted."""
    decimal_separator: Literal[".", ","] = "."
    luria: LuriaRules = field(default_factory=LuriaRules)
    """The rules of luria.yaml that no setting covers. pyproject.toml cannot set them."""

    def list_dependency_fields(self) -> tuple[str, ...]:
        """Return every front-matter key that is a dependency."""
        return tuple(dict.fromkeys(DEPENDENCY_FIELDS + self.dependency_fields))

    def is_retired(self, kind: str, status: str) -> bool:
        """Return whether `status`, in any case, puts the dependents of an entry of `kind` at risk."""
        own_statuses = self.kinds[kind].retired_statuses if kind in self.kinds else ()
        return status.lower() in (*RETIRED_STATUSES, *map(str.lower, own_statuses))


@dataclass(frozen=True)
class Settings(RecordRules):
    """All settings."""

    title: str = "Research record"
    """The name of the site."""
    description: str = ""
    """A sentence or two for the site's front page."""
    site: str = "site"
    """The output directory of `build`, from the record's root."""
    doi_url: str = "https://doi.org"
    """The resolver that `add paper --doi` queries."""
    arxiv_url: str = "https://export.arxiv.org/api/query"
    """The endpoint that `add paper --arxiv` queries."""
    lookup_timeout: float = 10
    """The timeout for either, in seconds."""

    def get_rules(self) -> RecordRules:
        """Return only the settings that decide how entries are read."""
        return RecordRules(**{rule.name: getattr(self, rule.name) for rule in fields(RecordRules)})


def read_settings(root: Path) -> Settings:
    """Read the settings of the record at `root`.

    Raises:
        SettingsError: If a settings file cannot be parsed, or has an unknown key or an invalid value.
    """
    return parse_settings(*read_settings_files(root))


def read_settings_files(root: Path) -> list[bytes]:
    """Return the content of each of SETTINGS_FILES under `root`. A missing file is empty."""
    return [(root / name).read_bytes() if (root / name).is_file() else b"" for name in SETTINGS_FILES]


def parse_settings(pyproject: bytes, luria_config: bytes = b"") -> Settings:
    """Parse settings from the content of pyproject.toml and of luria.yaml.

    Raises:
        SettingsError: If either cannot be parsed, or has an unknown key or an invalid value.
    """
    import msgspec

    table = _parse_table(pyproject)
    _reject_unknown_keys(table, Settings, "")
    kinds = table.get("kinds", {})
    if not isinstance(kinds, dict) or not all(isinstance(rules, dict) for rules in kinds.values()):
        raise SettingsError("pyproject.toml: `kinds` must hold tables, such as [tool.claimbook.kinds.EXP].")
    defaults = read_luria_defaults(luria_config) if luria_config else {}
    merged_kinds = dict(defaults.get("kinds", {}))
    for kind, rules in kinds.items():
        if not re.fullmatch("[A-Z]+", kind):
            raise SettingsError(f"pyproject.toml: the name of a kind must be capital letters, got {kind!r}.")
        _reject_unknown_keys(rules, KindSettings, f"kinds.{kind}.")
        merged_kinds[kind] = merged_kinds.get(kind, {}) | rules
    try:
        settings = msgspec.convert(defaults | table | {"kinds": merged_kinds}, Settings)
    except msgspec.ValidationError as error:
        raise SettingsError(f"pyproject.toml: a setting is invalid: {str(error).replace('$.', '')}.") from None
    for kind, rules in settings.kinds.items():
        if rules.directory.startswith("/") or ".." in rules.directory.split("/"):
            raise SettingsError(f"`kinds.{kind}.directory` must lie under record/, got {rules.directory!r}.")
    return settings


def _parse_table(pyproject: bytes) -> dict[str, Any]:
    import tomllib

    try:
        tools = tomllib.loads(decode_text(pyproject)).get("tool", {})
    except (tomllib.TOMLDecodeError, FormatError) as error:
        raise SettingsError(f"pyproject.toml is not valid TOML: {error}") from None
    table = tools.get("claimbook", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise SettingsError("pyproject.toml: `tool.claimbook` must be a table, with the header [tool.claimbook].")
    return table


def _reject_unknown_keys(table: dict[str, Any], schema: type[Settings | KindSettings], prefix: str) -> None:
    names = sorted(setting.name for setting in fields(schema) if setting.name != "luria")
    for key in table:
        if key not in names:
            raise SettingsError(f"pyproject.toml: `{prefix}{key}` is not a setting. Choose from {', '.join(names)}.")
