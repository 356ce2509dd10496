"""The partitioning of the index, which lets a page load only the files that a query needs, even from disk.

An entry with the rows of its claims tables, a check or a module is assigned to a segment by a hash of its name, so an
edit changes one segment. A document's rank is its index in its segment. A segment's terms are assigned to shards by a
hash of their first three letters and one bit of the fourth, so a word and all its completions are in one shard of each
segment (two, if it has three letters). A term's postings are a string with one character for each document that
contains it. `=ID` is a term too. Result cards, and the tokenised text that phrases are matched against, are stored in
chunks of consecutive ranks.
"""

import math
import zlib
from collections.abc import Mapping
from functools import cache

# Every posting must be one UTF-16 code unit below the surrogates.
BASE, LEVELS, RANKS = 256, 8, 6656
SEGMENT_SIZE, MAX_SHARDS, CHUNK_SIZE = 5632, 512, 32
MAX_ROWS_PER_ENTRY = 1000


def assign_segments(document_counts: Mapping[str, int]) -> list[list[str]]:
    """Return the sorted keys of `document_counts` in each segment, using enough segments that every rank fits."""
    hashes = [(name, zlib.crc32(name.encode())) for name in sorted(document_counts)]
    segment_count = math.ceil(max(sum(document_counts.values()), 1) / SEGMENT_SIZE)
    while True:
        segments: list[list[str]] = [[] for _ in range(segment_count)]
        for name, name_hash in hashes:
            segments[name_hash % segment_count].append(name)
        if all(sum(map(document_counts.__getitem__, names)) <= RANKS for names in segments):
            return segments
        segment_count += 1


def get_shard_count(owner_count: int) -> int:
    """Return the shards per segment for `owner_count` entries, checks and modules. A change rebuilds the index."""
    return min(1 << (owner_count // 16).bit_length(), MAX_SHARDS)


def encode_posting(rank: int, weight: int) -> str:
    """Return the character for the document at `rank`, with `weight` from 0 to LEVELS - 1."""
    return chr(BASE + LEVELS * rank + weight)


def hash_letters(letters: str) -> int:
    """Hash all of `letters`, as templates/assets/search-index.js does."""
    value = 0
    for letter in letters:
        value = (value + ord(letter)) * 40503 % 65521
    return value


@cache
def hash_term_prefix(prefix: str) -> int:
    """Return the shard hash for `prefix`, the first four letters of a term."""
    return hash_letters(prefix[:3]) + (ord(prefix[3]) & 1 if prefix[3:] else 0)
