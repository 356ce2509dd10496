"""The inputs of a run, as its check's page lists them."""

from collections import defaultdict
from typing import NamedTuple

from claimbook.evidence.store import EVIDENCE_DIRECTORY
from claimbook.fingerprints.keys import ABSENT, ALL_MEMBERS, VERSION_KINDS, InputKey, InputKind, parse_key
from claimbook.site import urls
from claimbook.site.context import RenderContext

_HASH_LENGTH, _MAX_VERSION_LENGTH = 10, 24


class InputRow(NamedTuple):
    label: str
    url: str = ""
    version: str = ""
    functions: tuple[str, ...] = ()
    """For a source file, the functions that ran."""


class RunInputs(NamedTuple):
    read: dict[str, list[InputRow]]
    """What the run read, by heading."""
    conditions: dict[str, list[str]]
    """By heading, what the run did not read but can still make it stale."""
    definitions: list[tuple[str, str]]
    """The qualified name and URL of each public class and function of the models that ran."""


def group_inputs(context: RenderContext, inputs: dict[str, str]) -> RunInputs:
    """Sort every key of `inputs`, a run's fingerprints, into one group. A variable's value is never shown."""
    read: dict[str, list[InputRow]] = {name: [] for name in ("Versions", "Code", "Data", "Environment", "Other")}
    conditions: dict[str, list[str]] = defaultdict(list)
    fingerprints = {parse_key(text): inputs[text] for text in sorted(inputs, key=lambda text: (text != "python", text))}
    functions: dict[InputKey, list[str]] = defaultdict(list)
    for key in fingerprints:
        if key.kind is InputKind.FUNCTION and key.source and key.member != ALL_MEMBERS:
            functions[key.source].append(key.member)
    for key, fingerprint in fingerprints.items():
        if key.source and key.source != key and key.source in fingerprints:
            continue
        if heading := _get_condition_heading(key, fingerprint):
            conditions[heading].append(key.label.removeprefix("import "))
        elif key.kind in VERSION_KINDS or key.kind is InputKind.CLAIMBOOK:
            read["Versions"].append(InputRow(key.label, "", fingerprint[:_MAX_VERSION_LENGTH]))
        elif key.source:
            module = context.site.sources.by_key.get(key.source)
            url = urls.UP + urls.get_module_url(module.name) if module else ""
            read["Code"].append(InputRow(key.label, url, fingerprint[:_HASH_LENGTH], tuple(functions.get(key, ()))))
        elif key.kind in (InputKind.FILE, InputKind.TREE):
            read["Data"].append(InputRow(key.label, "", fingerprint[:_HASH_LENGTH]))
        elif key.kind is InputKind.VARIABLE:
            read["Environment"].append(InputRow(key.name or key.label))
        else:
            read["Other"].append(InputRow(key.label))
    return RunInputs(
        {heading: rows for heading, rows in read.items() if rows},
        {heading: list(dict.fromkeys(labels)) for heading, labels in sorted(conditions.items())},
        _list_definitions(context, functions),
    )


def _get_condition_heading(key: InputKey, fingerprint: str) -> str:
    """Return the event that makes the run stale, if `key` is something that the run did not read. Else return ""."""
    if key.kind is InputKind.VARIABLE:
        return ""
    if key.kind is InputKind.IMPORT:
        return "One of these becomes importable" if fingerprint == ABSENT else "One of these imports finds other code"
    if fingerprint == ABSENT:
        return "One of these is installed" if key.kind in VERSION_KINDS else "One of these is created"
    if key.kind is InputKind.EXISTS:
        return "One of these is removed"
    if key.kind is InputKind.ROOT:
        return "Its reads could not be traced, and this changes"
    if key.kind is InputKind.FILE and key.name.startswith(f"{EVIDENCE_DIRECTORY}/") and key.name.endswith(".svg"):
        return "One of its figures is removed or edited"
    return ""


def _list_definitions(context: RenderContext, functions: dict[InputKey, list[str]]) -> list[tuple[str, str]]:
    """Return the public definitions of models among `functions`, classes first."""
    definitions = []
    for key, members in functions.items():
        module = context.site.sources.by_key.get(key)
        if module and not module.is_check_file:
            names = {member.partition(".")[0] for member in members}
            url = urls.UP + urls.get_module_url(module.name)
            definitions += [
                (definition["kind"], f"{module.name}.{definition['name']}", f"{url}#def.{definition['name']}")
                for definition in module.outline["definitions"]
                if definition["name"] in names
            ]
    return [(name, url) for _, name, url in sorted(definitions)]
