"""Tiny files of word vectors, built byte by byte."""

import struct

import numpy as np

WORDS = ["the", "Zoë", "1984", "#", "a\xa0b", "слово"]
VECTORS = np.random.default_rng(0).normal(size=(6, 3)).round(4).astype(np.float32)
BUCKETS = np.random.default_rng(1).normal(size=(5, 3)).astype(np.float32)


def glove(words=WORDS, vectors=VECTORS, encoding="utf-8"):
    rows = (" ".join(f"{value:.4f}" for value in vector) for vector in vectors)
    return "".join(f"{word} {row}\n" for word, row in zip(words, rows, strict=True)).encode(encoding)


def text(words=WORDS, vectors=VECTORS, encoding="utf-8"):
    return b"%d %d\n" % vectors.shape + glove(words, vectors, encoding)


def binary(words=WORDS, vectors=VECTORS, encoding="utf-8", end=b"\n"):
    records = (word.encode(encoding) + b" " + row.tobytes() + end for word, row in zip(words, vectors, strict=True))
    return b"%d %d\n" % vectors.shape + b"".join(records)


def fasttext(words=WORDS, vectors=VECTORS, encoding="utf-8", version=12, labels=(), maxn=6, quantised=0, buckets=5):
    """A model's bytes. Version 0 is the one without a magic number, and `buckets` is only what the file claims."""
    size, flag = vectors.shape[1], bytes([quantised]) * bool(version)
    parts = [
        struct.pack("<2i", 793712314, version) * bool(version),
        struct.pack("<12id", size, 5, 5, 1, 5, 1, 2, 3 if labels else 2, buckets, 3, maxn, 100, 1e-4),
        struct.pack("<3iq", len(words) + len(labels), len(words), len(labels), 99),
        struct.pack("<q", -1) * bool(version),
        *(word.encode(encoding) + struct.pack("<xqb", 7, word in labels) for word in [*words, *labels]),
        flag + struct.pack("<2q", len(words) + buckets, size) + vectors.tobytes() + BUCKETS.tobytes(),
        flag + struct.pack("<2q", len(words), size) + np.ones_like(vectors).tobytes(),
    ]
    return b"".join(parts)


def assert_holds(file, words=WORDS, vectors=VECTORS):
    assert file.words == words
    np.testing.assert_array_equal(file.vectors, vectors, strict=True)
