"""An incremental build equals a clean one, and does little more than it must."""

import shutil
from functools import partial
from itertools import count

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from claimbook import Record
from claimbook.errors import SiteError
from claimbook.evidence.model import Outcome
from claimbook.site import build, jobs, output, publisher
from claimbook.site.pages import claims, graph
from claimbook.site.search import layout
from claimbook.utils import files
from scratch import TABLE, Scratch
from showcase import PLOT, create_showcase, make_mean_finding, read_files, save_run

NAMES = ["LIT-001", "LIT-003", "NOTE-001", "NOTE-003", "THEORY-001", "CASE-001", "CASE-002", "QUESTION-001", "ADR-001"]
TARGETS = [*NAMES, "NOTE-001#C2", "NOTE-003#C1", "THEORY-tmpab12c", "CASE-009"]
FIELDS = ["rests_on", "paper", "answers", "extends", "formerly"]
PIECES = [
    "alpha beta",
    "beta gamma délta",
    "![](../figures/trend.svg) ![](../figures/new.svg) [code](../../models/extra.py)",
    '[0.7](value:tosses.fair/heads "±0.02")',
    "## Scope",
    "## Note of 2026-11-01: later",
    "[there](THEORY-001.md#scope)",
    f"{TABLE}| C1 | One, after CASE-002 | strong | none |",
    f"{TABLE}| C2 | Two | weak | none |\n| C3 | [0.5](value:tosses.fair/heads) | weak | none |",
]
sequence_numbers = count()


def write_entry(name, title, status, tags, links, body, scratch):
    front = [f"title: {title}", f"status: {status}", f"tags: {tags}", *(f"{key}: {to}" for key, to in links.items())]
    delete_entry(name, scratch)
    scratch.write(f"record/any/{name}.md", "\n".join(["---", *front, "---", "\n\n".join(body)]))


def delete_entry(name, scratch):
    for file in scratch.root.glob(f"record/*/{name}.md"):
        file.unlink()


def replace_in_entry(name, old, new, scratch):
    for file in scratch.root.glob(f"record/*/{name}.md"):
        file.write_text(file.read_text().replace(old, new))


def rename_entry(old, new, scratch):
    known = {entry.id for entry in scratch.record.entries()}
    if old in known and not list(scratch.root.glob(f"record/*/{new}.md")):
        file = next(scratch.root.glob(f"record/*/{old}.md"))
        file.with_name(f"{new}.md").write_text(file.read_text().replace("---\n", f"---\nformerly: {old}\n", 1))
        file.unlink()


def replace_evidence(check, claim, verdict, scratch):
    for file in scratch.root.glob(f"record/evidence/{check}/*.json"):
        file.unlink()
    finding = make_mean_finding("heads", verdict, 0.5 if verdict == "holds" else 0.7, 0.01, 0.45, 0.55)
    started = f"2026-11-01T00:00:00.{next(sequence_numbers):06}+00:00"
    save_run(scratch.root, check, (claim,), Outcome("", (finding,)), started=started)


def toggle_file(path, text, scratch):
    file = scratch.root / path
    file.unlink() if file.exists() else scratch.write(path, text)


def append_text(path, text, scratch):
    if (scratch.root / path).exists():
        scratch.write(path, (scratch.root / path).read_bytes() + text.encode())


def make_partials(function, *strategies):
    return st.builds(partial, st.just(function), *strategies)


names, pick = st.sampled_from(NAMES), st.sampled_from
links = st.dictionaries(pick(FIELDS), pick(TARGETS), max_size=3)
bodies = st.lists(pick(PIECES + TARGETS), max_size=4)
EDITS = st.one_of(
    make_partials(
        write_entry,
        names,
        pick(["Ash", "Elm"]),
        pick(["Open", "Rejected", "Draft"]),
        pick(["a", "a, b"]),
        links,
        bodies,
    ),
    make_partials(delete_entry, names),
    make_partials(
        replace_in_entry, names, pick(["About", "coin", "Scope", "2012", "strong", "0.50"]), pick(["0.6", "yew"])
    ),
    make_partials(rename_entry, names, names),
    make_partials(replace_evidence, st.just("tosses.fair"), st.just("NOTE-001#C1"), pick(["holds", "fails"])),
    make_partials(replace_evidence, st.just("tosses.variance"), st.just("THEORY-001"), pick(["holds", "fails"])),
    pick(
        [
            partial(toggle_file, "record/figures/trend.svg", PLOT),
            partial(toggle_file, "record/figures/new.svg", PLOT.replace(b"80", b"70")),
            partial(toggle_file, "models/extra.py", '"""On CASE-002."""\ndef more(): pass\n'),
            partial(
                toggle_file, "checks/more.py", 'from claimbook import check\n@check("NOTE-3#C1")\ndef one(run): pass'
            ),
            partial(toggle_file, "templates/parts.html", "{% macro verdict(word) %}[{{ word }}]{% endmacro %}"),
            partial(toggle_file, "templates/assets/extra.css", "p {}"),
            partial(toggle_file, "pyproject.toml", "[tool.claimbook]\ntitle = 'Other'\n"),
            partial(append_text, "record/figures/trend.svg", " "),
            partial(toggle_file, "record/.gitignore", "CASE-001.md\ntrend.svg\n"),
            partial(append_text, "models/coins.py", "# A remark changes no verdict.\n"),
            partial(append_text, "models/coins.py", "CHANGED = True\n"),
            partial(append_text, "checks/tosses.py", "# A remark.\n"),
        ]
    ),
)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return create_showcase(tmp_path_factory.mktemp("original"))


@pytest.fixture
def scratch(tmp_path):
    scratch = create_showcase(tmp_path / "record")
    scratch.record.build(verify=False)
    return scratch


def assert_equals_clean_build(scratch):
    scratch.record.build(verify=False)
    clean = scratch.root.parent / f"clean-{next(sequence_numbers)}"
    scratch.record.build(clean, verify=False)
    assert sorted({path for path, _ in read_files(scratch.root / "site").items() ^ read_files(clean).items()}) == []
    shutil.rmtree(clean)


# Shrinking a failure would take minutes of builds.
@settings(max_examples=6, phases=[Phase.generate])
@given(steps=st.lists(st.lists(EDITS, min_size=1, max_size=3), min_size=4, max_size=4), is_large=st.booleans())
def test_an_incremental_build_equals_a_clean_one(tmp_path_factory, original, steps, is_large):
    scratch = Scratch(shutil.copytree(original.root, tmp_path_factory.mktemp("edited") / "record"))
    with pytest.MonkeyPatch.context() as patch:
        # Every file's stamp is trusted at once, as it would be after a pause, so that none is reread by luck.
        patch.setattr(files, "_TIMESTAMP_RESOLUTION_NS", 0)
        if is_large:  # The same small record then takes the paths of a large one.
            for module, name, value in [
                *((layout, "SEGMENT_SIZE", 8), (layout, "CHUNK_SIZE", 3), (jobs, "PAGE_SIZE", 2)),
                *((claims, "MAX_PAGE_SIZE", 2), (graph, "MAX_NODES", 0)),
            ]:
                patch.setattr(module, name, value)
        scratch.record.build(verify=False)
        for edits in steps:
            for edit in edits:
                edit(scratch)
            assert_equals_clean_build(scratch)


def test_the_same_record_gives_the_same_bytes_wherever_it_lies(scratch, tmp_path):
    moved = shutil.copytree(scratch.root, tmp_path / "elsewhere", ignore=shutil.ignore_patterns("site", ".claimbook"))
    assert Scratch(moved).run("build", "--no-verify").stdout.endswith("index.html\n")
    assert read_files(moved / "site") == read_files(scratch.root / "site")


def test_a_second_build_writes_nothing(scratch):
    built = scratch.record.build(verify=False)
    assert (built.written, built.removed) == (0, 0)


def test_an_edit_rewrites_its_page_and_its_search_files_alone(scratch):
    before = read_files(scratch.root / "site")
    append_text("record/notes.d/NOTE-001.md", "\nXylophone.\n", scratch)
    scratch.record.build(verify=False)
    changed = {path for path, data in read_files(scratch.root / "site").items() if data != before[path]}
    assert {path for path in changed if not path.startswith("search/")} == {"entries/NOTE-001.html", output.MANIFEST}
    assert len(changed) == 4


@pytest.mark.parametrize(
    "deleted_path",
    ["entries/NOTE-001.html", "search/0-0.js", "search/0-cards-0.js", "search/0-text-0.js", "assets/site.css"],
)
def test_a_deleted_file_is_written_again(scratch, deleted_path):
    (scratch.root / "site" / deleted_path).unlink()
    assert_equals_clean_build(scratch)


def test_a_corrupt_shard_or_cache_is_rebuilt(scratch):
    (scratch.root / "site/search/0-0.js").write_text("damaged")
    append_text("record/notes.d/NOTE-001.md", "\nXylophone.\n", scratch)
    assert_equals_clean_build(scratch)
    for file in scratch.root.glob(".claimbook/sites/*"):
        file.write_bytes(file.read_bytes()[:-100])
    delete_entry("CASE-001", scratch)
    assert_equals_clean_build(scratch)


def test_an_interrupted_build_leaves_no_obsolete_file(scratch, monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    scratch.write_entry("CASE-007", "rests_on: CASE-001")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(output.OutputDirectory, "finalize_files", raise_interrupt)
        scratch.record.build(verify=False)
    assert (scratch.root / "site/entries/CASE-007.html").exists()
    delete_entry("CASE-007", scratch)
    assert_equals_clean_build(scratch)


def test_a_build_concurrent_with_another_command_shows_one_revision(scratch, monkeypatch):
    run_batch, interruptions = build.SiteBuilder.run_batch, [partial(delete_entry, "CASE-001", scratch)]

    def interrupted(self, number):
        while interruptions:
            interruptions.pop()()
            Record(scratch.root).lint()
        return run_batch(self, number)

    monkeypatch.setattr(build.SiteBuilder, "run_batch", interrupted)
    append_text("record/cases.d/CASE-001.md", "More.", scratch)
    scratch.record.build(verify=False)
    assert not (scratch.root / "site/entries/CASE-001.html").exists()
    assert_equals_clean_build(scratch)


def test_workers_make_the_same_site_as_one_process(scratch, monkeypatch):
    monkeypatch.setattr(build, "_BATCH_WEIGHT", 30)
    assert_equals_clean_build(scratch)


@pytest.mark.parametrize("path", ["site/filters.py", "database/site_queries/links.py", "verdicts/rules.py"])
def test_an_edit_to_claimbooks_code_rebuilds_every_page(scratch, tmp_path, monkeypatch, path):
    package = shutil.copytree(publisher._PACKAGE_DIRECTORY, tmp_path / "claimbook")
    monkeypatch.setattr(publisher, "_PACKAGE_DIRECTORY", package)
    assert scratch.record.build(verify=False).written == 0
    (package / path).write_text((package / path).read_text() + "EDITED = True\n")
    assert scratch.record.build(verify=False).written == len(read_files(scratch.root / "site")) - 1


def test_a_package_directory_without_source_is_an_error(scratch, tmp_path, monkeypatch):
    monkeypatch.setattr(publisher, "_PACKAGE_DIRECTORY", tmp_path / "moved")
    with pytest.raises(SiteError, match="source is missing"):
        scratch.record.build(verify=False)
