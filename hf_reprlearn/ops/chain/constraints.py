"""Which transitions a set of span labels allows."""

from collections.abc import Sequence

import numpy as np

from hf_reprlearn.text.schemes import OUTSIDE, may_follow, scheme_of, split_tag


def allowed_transitions(labels: Sequence[str]) -> np.ndarray | None:
    """Return a boolean table (tags + 1, tags + 1), indexed (from, to), or None if the labels mark no spans.

    The last row stands for the start of the sentence and the last column for its end.

    A type must stay usable when the label set lacks some of its prefixes, as IOB1 and IOE sets do. So without B-X any
    tag of type X may open a span, and without E-X any may close one.
    """
    scheme = scheme_of(labels)
    if scheme is None:
        return None
    tags = [*labels, OUTSIDE]
    parts = [split_tag(tag) for tag in tags]
    present = set(parts)
    # Each tag is read as itself and, where its type lacks a closing or an opening tag, as one that does that job too.
    as_previous, as_following = [], []
    for tag, (_, name) in zip(tags, parts, strict=True):
        as_previous.append([tag, f"S-{name}"] if name and ("E", name) not in present else [tag])
        as_following.append([tag, f"S-{name}"] if name and ("B", name) not in present else [tag])
    return np.array(
        [
            [any(may_follow(a, b, scheme) for a in previous for b in following) for following in as_following]
            for previous in as_previous
        ]
    )
