"""Telling one input of a pipeline from many."""

from collections.abc import Iterable, Mapping
from typing import Any

from torch.utils.data import Dataset


def is_many(given: Any) -> bool:
    """Whether this is a collection of inputs. A torch `Dataset`, such as a `KeyDataset`, can only be indexed."""
    return isinstance(given, Iterable | Dataset) and not isinstance(given, str | bytes | Mapping)
