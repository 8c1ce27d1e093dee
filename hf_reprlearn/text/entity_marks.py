"""Texts in which two entities are marked as in SemEval-2010 task 8: "The <e1>fire</e1> caused <e2>smoke</e2>."."""

import re

from hf_reprlearn.errors import UserError
from hf_reprlearn.text.schemes import Span

MARKED_TYPE = "entity"
"""The type of a marked entity."""

MARK = re.compile(r"<(/?e[12])>", re.IGNORECASE)


def read_marks(text: str) -> tuple[str, list[Span]] | None:
    """Return a text without its marks, and the spans [e1, e2] in that. Return None if it has no marks.

    The spans leave out white space at their edges. `UserError` is raised unless each entity is marked exactly once.

    Example:
        >>> read_marks("<e2>Smoke</e2> of <e1>fire</e1>")
        ('Smoke of fire', [Span(start=9, end=13, type='entity'), Span(start=0, end=5, type='entity')])
    """
    if len(parts := MARK.split(text)) == 1:
        return None
    plain, places, at = "".join(parts[::2]), {}, 0
    for before, mark in zip(parts[::2], parts[1::2], strict=False):
        places[mark.lower()] = at = at + len(before)
    spans = []
    for name in ("e1", "e2") if len(parts[1::2]) == len(places) == 4 else ():
        if (content := plain[places[name] : places[f"/{name}"]]).strip():
            start = places[name] + len(content) - len(content.lstrip())
            spans.append(Span(start, start + len(content.strip()), MARKED_TYPE))
    if len(spans) != 2:
        raise UserError(
            f"The text {text!r:.100} does not mark two entities. Put one between <e1> and </e1>, and the other between "
            "<e2> and </e2>, once each."
        )
    return plain, spans
