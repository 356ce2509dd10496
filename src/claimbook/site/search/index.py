"""Update the search index incrementally, one segment at a time. `layout` describes its files."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from claimbook.site.change_detection import compute_signature
from claimbook.site.context import CHECK_PREFIX, RenderContext, Site
from claimbook.site.jobs import Job, decode_data_script, encode_data_script
from claimbook.site.search import layout
from claimbook.site.search.documents import MODULE_PREFIX, load_documents
from claimbook.site.search.layout import BASE, LEVELS, encode_posting, hash_letters, hash_term_prefix
from claimbook.site.search.words import tokenize_text

Shard = dict[str, str]
SegmentVersions = dict[str, str]
"""For each entry, check or module of a segment: a version, followed by the id of each claim row after a space."""
# Searching a shard's text for more terms than this is slower than parsing it.
_MAX_SUBSTRING_TESTS = 50


class _Segment(NamedTuple):
    number: int
    shard_count: int
    versions: SegmentVersions
    previous_versions: SegmentVersions


class _IndexedDocuments(NamedTuple):
    shards: list[Shard]
    chunk_values: dict[str, dict[str, Any]]
    """The card, and the tokenised text, of each document by name."""


class _CorruptFileError(Exception):
    """A file of the previous index is missing or modified."""


def get_segments(site: Site) -> list[SegmentVersions]:
    """Return the versions of everything in `site` that can be found, by segment."""
    signatures = site.changes.signatures
    versions = {
        entry_id: f"{state[0][:12]}{signatures.get(entry_id, '')}{signatures.get(f'claims {entry_id}', '')}{state[4]}"
        for entry_id, state in site.changes.entries.items()
    }
    versions |= {key: signature for key, signature in signatures.items() if key.startswith(CHECK_PREFIX)}
    modules = site.sources.by_name.values()
    versions |= {MODULE_PREFIX + module.name: module.digest for module in modules if module.data.strip()}
    counts = {name: 1 + min(version.count(" "), layout.MAX_ROWS_PER_ENTRY) for name, version in versions.items()}
    return [{name: versions[name] for name in names} for names in layout.assign_segments(counts)]


def plan_jobs(segments: list[SegmentVersions], previous_segments: list[SegmentVersions]) -> Iterator[Job]:
    """Yield a job for the index's parameters, and one that updates each of `previous_segments` to `segments`."""
    shape = _get_shape(segments)
    yield Job("search", str(shape), _render_parameters, shape)
    is_same_shape = _get_shape(previous_segments) == shape
    for number, versions in enumerate(segments):
        segment = _Segment(number, shape[1], versions, previous_segments[number] if is_same_shape else {})
        weight = min(len(versions), 100)
        yield Job(f"search {number}", compute_signature(shape, versions), _update_segment, (segment,), weight)


def _get_shape(segments: list[SegmentVersions]) -> tuple[int, int]:
    return len(segments), layout.get_shard_count(sum(map(len, segments)))


def _render_parameters(context: RenderContext, segment_count: int, shard_count: int) -> None:
    parameters = {"segmentCount": segment_count, "shardCount": shard_count, "chunkSize": layout.CHUNK_SIZE}
    context.files["search/index.js"] = encode_data_script(
        parameters | {"base": BASE, "levels": LEVELS, "ranks": layout.RANKS}
    )


def _list_document_names(versions: SegmentVersions) -> list[str]:
    names = []
    for owner, version in versions.items():
        names.append(owner)
        names += [f"{owner}#{row}" for row in version.split(" ")[1 : layout.MAX_ROWS_PER_ENTRY + 1]]
    return names


def _update_segment(context: RenderContext, segment: _Segment) -> None:
    try:
        _patch_segment(context, segment)
    except _CorruptFileError:
        context.retained_paths.clear()
        _patch_segment(context, segment._replace(previous_versions={}))
    # The segment's signature covers everything that was read.
    context.dependencies.clear()


def _patch_segment(context: RenderContext, segment: _Segment) -> None:
    """Remove the changed documents from the previous files of `segment`, and add their current versions."""
    previous = segment.previous_versions
    changed = {owner: version for owner, version in segment.versions.items() if previous.get(owner) != version}
    names, previous_names = _list_document_names(segment.versions), _list_document_names(previous)
    ranks = {name: rank for rank, name in enumerate(names)}
    indexed = _index_documents(context, list(changed), ranks, segment.shard_count)
    changed_names = indexed.chunk_values["cards"]
    remapper = PostingsRemapper([None if name in changed_names else ranks.get(name) for name in previous_names])
    for number, new_shard in enumerate(indexed.shards):
        path = f"search/{segment.number}-{number}.js"
        data = _read_previous_file(context, path) if previous else b""
        if data and remapper.is_unchanged(data, new_shard):
            context.retained_paths.append(path)
            continue
        old_shard = remapper.remap_shard(decode_data_script(data)) if data else {}
        for term in old_shard.keys() & new_shard.keys():
            new_shard[term] = "".join(sorted(old_shard[term] + new_shard[term]))
        context.files[path] = encode_data_script(old_shard | new_shard if old_shard else new_shard)
    for chunk_type, values in indexed.chunk_values.items():
        _write_chunks(context, f"search/{segment.number}-{chunk_type}", names, previous_names, values)


def _read_previous_file(context: RenderContext, path: str) -> bytes:
    if (data := context.site.output.read_file(path)) is None:
        raise _CorruptFileError(path)
    return data


class PostingsRemapper:
    """Removes and renumbers postings. `new_ranks` has the new rank for each old one, or None to remove it."""

    def __init__(self, new_ranks: list[int | None]) -> None:
        moves = [(old, new) for old, new in enumerate(new_ranks) if new != old]
        ranges = (f"{encode_posting(old, 0)}-{encode_posting(old, LEVELS - 1)}" for old, new in moves if new is None)
        self._removed = re.compile(f"[{characters}]") if (characters := "".join(ranges)) else None
        self._translation = {
            ord(encode_posting(old, weight)): ord(encode_posting(new, weight))
            for old, new in moves
            if new is not None
            for weight in range(LEVELS)
        }

    def is_unchanged(self, data: bytes, new_shard: Shard) -> bool:
        """Return whether the postings to remove from the shard `data` equal `new_shard`, without parsing `data`."""
        if self._translation or not self._removed or len(new_shard) > _MAX_SUBSTRING_TESTS:
            return False
        text = data.decode()
        if len(self._removed.findall(text)) != sum(map(len, new_shard.values())):
            return False
        for term, postings in new_shard.items():
            if (start := text.find(key := f'"{term}":"')) < 0:
                return False
            old_postings = text[start + len(key) : text.find('"', start + len(key))]
            if not all(posting in old_postings and self._removed.match(posting) for posting in postings):
                return False
        return True

    def remap_shard(self, shard: Shard) -> Shard:
        """Return `shard` with its postings removed or renumbered, and without terms that have none left."""
        # No posting is a line break, so one call can process the whole shard.
        postings = "\n".join(shard.values())
        if self._removed:
            postings = self._removed.sub("", postings)
        if self._translation:
            postings = postings.translate(self._translation)
        return {term: remaining for term, remaining in zip(shard, postings.split("\n"), strict=False) if remaining}


def _index_documents(
    context: RenderContext, owners: list[str], ranks: dict[str, int], shard_count: int
) -> _IndexedDocuments:
    from claimbook.site.search.postings import PostingsBuilder

    builder, cards, texts = PostingsBuilder(), {}, {}
    shards: list[Shard] = [{} for _ in range(shard_count)]
    for owner in owners:
        for document in load_documents(context, owner):
            if (rank := ranks.get(document.name)) is None:
                break  # The remaining rows exceed MAX_ROWS_PER_ENTRY.
            heading, text = tokenize_text(document.heading), tokenize_text(document.text)
            builder.add_document(rank, heading, document.heading_weight, text)
            cards[document.name], texts[document.name] = document.card, b"|".join((heading, text)).decode()
            for index, document_id in enumerate(document.ids):
                shard = shards[hash_letters(term := f"={document_id.lower()}") % shard_count]
                # A former id weighs less, in case another entry now has it.
                shard[term] = "".join(sorted(shard.get(term, "") + encode_posting(rank, 0 if index else LEVELS - 1)))
    for term, postings in builder.get_postings().items():
        shards[hash_term_prefix(term[:4]) % shard_count][term] = postings
    return _IndexedDocuments(shards, {"cards": cards, "text": texts})


def _write_chunks(
    context: RenderContext, stem: str, names: list[str], previous_names: list[str], new_values: dict[str, Any]
) -> None:
    """Write the value of each of `names` to files named after `stem`, from `new_values` or the previous files."""
    size = layout.CHUNK_SIZE
    previous_ranks = {name: rank for rank, name in enumerate(previous_names)}

    @cache
    def read_chunk(number: int) -> Any:
        return decode_data_script(_read_previous_file(context, f"{stem}-{number}.js"))

    def get_value(name: str) -> Any:
        if name in new_values:
            return new_values[name]
        number, offset = divmod(previous_ranks[name], size)
        return read_chunk(number)[offset]

    for start in range(0, len(names), size):
        path, chunk = f"{stem}-{start // size}.js", names[start : start + size]
        is_unchanged = chunk == previous_names[start : start + size] and new_values.keys().isdisjoint(chunk)
        if is_unchanged and path not in context.site.output.missing_paths:
            context.retained_paths.append(path)
        else:
            context.files[path] = encode_data_script(list(map(get_value, chunk)))
