"""Turn documents into postings, by sorting.

A record of 10,000 entries has ten million words. A dictionary look-up for each takes seconds, so each word is hashed
into one integer with its document, and NumPy sorts those.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from claimbook.site.search.layout import BASE, LEVELS, RANKS

_MAX_TERM_BYTES = 64
_TITLE_WEIGHT = LEVELS - 2
# Small enough for the processor's cache.
_BATCH_BYTES = 1 << 19
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_KEYS_PER_TERM = np.uint64(1 << (RANKS * LEVELS).bit_length())


class PostingsBuilder:
    """Collects the postings of documents. A sort key is `hash * _KEYS_PER_TERM + rank * LEVELS + weight`."""

    def __init__(self) -> None:
        self._keys = [np.empty(0, np.uint64)]
        self._hashes = np.empty(0, np.uint64)
        self._terms: dict[int, str] = {}
        self._pending: list[tuple[bytes, int, int]] = []
        self._size = 0

    def add_document(self, rank: int, heading: bytes, heading_weight: int, text: bytes) -> None:
        """Add the document at `rank`, with its tokenised `text` and `heading`, whose terms get `heading_weight`."""
        self._pending += (heading, rank, heading_weight), (text, rank, 0)
        # Each text has a minimum cost, so that a batch's text indices fit in a key.
        self._size += len(text) + 100
        if self._size > _BATCH_BYTES:
            self._flush_pending()

    def get_postings(self) -> dict[str, str]:
        """Return, for each term, one character for each document that contains it, in order of rank."""
        self._flush_pending()
        keys = np.concatenate(self._keys)
        keys.sort()
        # A term in both the title and the text keeps the greater weight, which sorts last.
        keys = keys[np.roll(_mark_run_starts(keys // LEVELS), -1)]
        postings = (keys % _KEYS_PER_TERM + BASE).astype("<u2").tobytes().decode("utf-16-le")
        starts = np.flatnonzero(_mark_run_starts(keys // _KEYS_PER_TERM)).tolist()
        spans = map(slice, starts, [*starts[1:], len(keys)])
        names = map(self._terms.__getitem__, self._hashes.tolist())
        return dict(zip(names, map(postings.__getitem__, spans), strict=True))

    def _flush_pending(self) -> None:
        if not self._pending:
            return
        texts, ranks, min_weights = zip(*self._pending, strict=True)
        self._pending, self._size = [], 0
        data, sizes = b" ".join([b"", *texts, b" " * 8]), np.array(list(map(len, texts)))
        starts, lengths = _find_words(data)
        text_indices = np.repeat(np.arange(len(texts)), np.diff(starts.searchsorted((sizes + 1).cumsum()), prepend=0))
        keys = _hash_words(data, starts, lengths) // _KEYS_PER_TERM * _KEYS_PER_TERM + text_indices.astype(np.uint64)
        order = keys.argsort()
        run_starts = np.flatnonzero(_mark_run_starts(keys[order]))
        counts, word_indices = np.diff(run_starts, append=len(keys)), order[run_starts]
        hashes, text = keys[word_indices] // _KEYS_PER_TERM, text_indices[word_indices]
        weights = np.maximum(_compute_weights(counts, sizes, text), np.array(min_weights)[text])
        self._keys.append(hashes * _KEYS_PER_TERM + (np.array(ranks)[text] * LEVELS + weights).astype(np.uint64))
        distinct = _mark_run_starts(hashes)
        self._store_new_terms(data, hashes[distinct], starts[word_indices[distinct]], lengths[word_indices[distinct]])

    def _store_new_terms(self, data: bytes, hashes: NDArray[Any], starts: NDArray[Any], lengths: NDArray[Any]) -> None:
        """Store the text of each term whose hash is new."""
        indices = self._hashes.searchsorted(hashes)
        is_new = np.append(self._hashes, ~np.uint64(0))[indices] != hashes
        spans = map(slice, starts[is_new].tolist(), (starts + lengths)[is_new].tolist())
        self._terms.update(zip(hashes[is_new].tolist(), map(bytes.decode, map(data.__getitem__, spans)), strict=True))
        self._hashes = np.insert(self._hashes, indices[is_new], hashes[is_new])


def _mark_run_starts(ordered: NDArray[Any]) -> NDArray[np.bool_]:
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return is_first


def _find_words(data: bytes) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the start and length of each word in `data`, which begins and ends with a space."""
    is_letter = np.frombuffer(data, np.uint8) != 32
    edges = np.flatnonzero(is_letter[1:] != is_letter[:-1]) + 1
    starts, lengths = edges[::2], edges[1::2] - edges[::2]
    return starts[lengths <= _MAX_TERM_BYTES], lengths[lengths <= _MAX_TERM_BYTES]


def _hash_words(data: bytes, starts: NDArray[Any], lengths: NDArray[Any]) -> NDArray[np.uint64]:
    """Hash each word eight bytes at a time, through a view that has an integer at every byte."""
    windows = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    hashes: NDArray[np.uint64] = np.zeros(len(starts), np.uint64)
    remaining: Any = slice(None)
    for offset in range(0, lengths.max(initial=0), 8):
        mixed = (
            hashes[remaining] ^ windows[starts[remaining] + offset] & _MASKS[np.minimum(lengths[remaining] - offset, 8)]
        ) * _HASH_MULTIPLIER
        hashes[remaining] = (mixed ^ mixed >> 32) * _HASH_MULTIPLIER
        remaining = np.flatnonzero(lengths > offset + 8)
    return hashes


def _compute_weights(counts: NDArray[Any], sizes: NDArray[Any], texts: NDArray[Any]) -> NDArray[Any]:
    """Return BM25 scores quantised below a title's weight. `sizes` are rounded to powers of two for stability."""
    damping = 1.2 * (0.25 + 0.75 * np.minimum(2.0 ** np.frexp(sizes)[1] / 8192, 4))
    weights: NDArray[Any] = (_TITLE_WEIGHT * counts / (counts + damping[texts])).astype(np.int64)
    return weights
