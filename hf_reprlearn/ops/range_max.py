"""Max pooling over many ranges of rows, in time that does not grow with their summed lengths."""

from types import ModuleType
from typing import Any


def range_max(values: Any, starts: Any, stops: Any, library: ModuleType) -> Any:
    """Return `values[start:stop].max(0)` for each range, `(ranges, size)`, or zeros for an empty one.

    Two runs of the same power of two cover any range, and the maxima of such runs are found by doubling.

    Args:
        values: `(rows, size)`.
        starts: `(ranges,)`.
        stops: `(ranges,)`.
        library: numpy or torch, whichever the arrays belong to.
    """
    lengths, width = stops - starts, 1
    pooled, longest = library.zeros_like(values[0 * starts]), int(lengths.max()) if len(lengths) else 0
    while width <= longest:
        (own,) = library.where((width <= lengths) & (lengths < 2 * width))
        pooled[own] = library.maximum(values[starts[own]], values[stops[own] - width])
        values, width = library.maximum(values[:-width], values[width:]), 2 * width
    return pooled
