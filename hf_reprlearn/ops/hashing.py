"""Hashing n-grams of token ids."""

from torch import Tensor

_MULTIPLIER, _MIXER, _MODULUS = 1_000_003, 1_583_458_089, 2**31 - 1


def extended(hashes: Tensor, ids: Tensor) -> Tensor:
    """Return the hashes of n-grams after one more id. That of a single id is the id.

    A linear hash alone would send the small ids of frequent words to few buckets, for some numbers of buckets.
    """
    hashes = ((hashes + 1) * _MULTIPLIER + ids) % _MODULUS * _MIXER % _MODULUS
    return (hashes ^ (hashes >> 15)) * _MIXER % _MODULUS
