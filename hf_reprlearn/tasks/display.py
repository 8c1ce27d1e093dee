"""Entities and answers that a notebook shows highlighted. To any other code they are lists and dictionaries."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import yaml

from hf_reprlearn.errors import UserError
from hf_reprlearn.text.quoting import shortened

_MOST_RESULTS = 20
_MOST_CHARACTERS = 20_000
_AROUND_AN_ANSWER = 300
_MOST_LEVELS = 8
_MOST_LISTED_CHARACTERS = 80
_BLOCK = (  # the classes keep a notebook from reading $...$ as mathematics
    '<div class="tex2jax_ignore mathjax_ignore" dir="auto" style="white-space:pre-wrap;line-height:2;margin:.4em 0">'
    "{}</div>"
)
_OPENING = (
    '<mark title="{title}" style="background:hsl({hue},80%,85%);color:#111;border:1px solid hsl({hue},45%,60%);'
    'padding:{padding:.2f}em .3em;line-height:{height};border-radius:.3em">'
)
_CLOSING = '<small style="unicode-bidi:isolate;font-weight:600;margin-inline-start:.4em">{label}</small></mark>'
_LINE = '<div dir="ltr" style="font-size:.9em;margin-inline-start:1em">{}</div>'
_ARROW = ' — <bdi title="{title}">{label}</bdi> → '

SpanLike = Mapping[str, Any]


class Html(str):
    """A piece of HTML, which a notebook shows as such."""

    def _repr_html_(self) -> str:
        return str(self)


def highlight(text: str, spans: Mapping[str, Any] | Iterable[Mapping[str, Any]]) -> Html:
    """Mark the spans of a text in HTML, which a notebook displays.

    Nested spans are marked inside each other. A span that crosses another is listed under the text, and so are the
    spans' relations.

    Args:
        text: The text.
        spans: What a pipeline returns for entities or answers, or any dictionaries with `start` and `end`, in
            characters, and a `label`.

    Returns:
        The HTML, as a string.

    Examples:
        >>> html = hf_reprlearn.highlight("Ada left.", [{"start": 0, "end": 3, "label": "PER"}])
        >>> html.count("<mark")
        1
    """
    spans = [spans] if isinstance(spans, Mapping) else list(spans)
    for span in spans:
        edges = [span.get(edge) if isinstance(span, Mapping) else None for edge in ("start", "end")]
        if not all(hasattr(edge, "__index__") for edge in edges) or not 0 <= span["start"] <= span["end"] <= len(text):
            raise UserError(f"{span!r:.80} is no span of this text. Give it a `start` and an `end` within it.")
    return Html(_shown(text, spans, len(text)))


def _shown(text: str, spans: Sequence[SpanLike], end: int) -> str:
    """Return `text[:end]` with its spans marked, and under it a line for each relation that starts there."""
    lines = [_marked(text, spans, 0, end)]
    for head in (span for span in spans if span["start"] < end):
        for relation in head.get("relations") or ():
            if not isinstance(relation, Mapping) or "tail" not in relation:
                continue
            if not hasattr(tail := relation["tail"], "__index__") or not 0 <= tail < len(spans):
                raise UserError(f"The `tail` of {relation!r:.80} is no index of these spans. Give all of a text's.")
            arrow = _ARROW.format(title=_score(relation), label=_text(str(relation.get("relation", ""))))
            lines.append(_LINE.format(_alone(text, head) + arrow + _alone(text, spans[tail])))
    return _BLOCK.format("".join(lines))


@dataclass
class _Open:
    """A span whose mark is being written: where its tag goes among the parts, and the levels of marks inside it."""

    span: SpanLike
    place: int
    levels: int = 0


def _marked(text: str, spans: Iterable[SpanLike], start: int, end: int) -> str:
    """Return `text[start:end]` as HTML with its spans marked, and with an ellipsis where text is left out.

    HTML can only nest. So a span that crosses an earlier one, or lies too deep, is listed under the text.
    """
    parts, opened, listed, done = ["…"] if start > 0 else [], list[_Open](), list[str](), start

    def write_up_to(position: int) -> None:
        nonlocal done
        while opened and (stop := min(opened[-1].span["end"], end)) <= position:
            closed = opened.pop()
            parts[closed.place], closing = _tags(closed.span, closed.levels)
            parts.append(_text(text[done:stop]) + closing)
            done = stop
            if opened:
                opened[-1].levels = max(opened[-1].levels, closed.levels + 1)
        parts.append(_text(text[done:position]))
        done = position

    for span in sorted(spans, key=lambda span: (span["start"], -span["end"])):
        if start <= span["start"] < min(span["end"], end):
            write_up_to(span["start"])
            if opened and (span["end"] > opened[-1].span["end"] or len(opened) == _MOST_LEVELS):
                listed.append(_alone(text, span))
            else:
                opened.append(_Open(span, len(parts)))
                parts.append("")
    write_up_to(end)
    overlapping = _LINE.format(f"Overlapping: {' '.join(listed)}") if listed else ""
    return "".join([*parts, "…" if end < len(text) else "", overlapping])


def _alone(text: str, span: SpanLike) -> str:
    """Return a span's mark for a list. Its words are cut, or many long spans would take quadratic space."""
    words = text[span["start"] : min(span["end"], span["start"] + _MOST_LISTED_CHARACTERS + 1)]
    opening, closing = _tags(span, 0)
    return f"<bdi>{opening}{_text(shortened(' '.join(words.splitlines()), _MOST_LISTED_CHARACTERS))}{closing}</bdi>"


def _tags(span: SpanLike, levels: int) -> tuple[str, str]:
    """Return what opens and what closes a span's mark. It is taller for each level of marks inside it."""
    label = str(span.get("entity_group") or span.get("entity") or span.get("label") or "")
    hue, padding = zlib.crc32(ascii(label).encode()) % 360, 0.15 + 0.25 * levels
    opening = _OPENING.format(title=_score(span), hue=hue, padding=padding, height=2 + 0.5 * levels)
    return opening, _CLOSING.format(label=_text(label) or _score(span))


def _score(scored: Mapping[str, Any]) -> str:
    return f"{scored['score']:.2f}" if isinstance(scored.get("score"), float) else ""


def _text(text: str) -> str:
    return escape(text).replace("\n", "&#10;")  # an empty line would end the HTML in a page of Markdown


class Results(list[Any]):
    """What a pipeline returns for several inputs, or several answers."""

    def _repr_html_(self) -> str | None:
        if not self or not all(hasattr(each, "_repr_html_") for each in self[:_MOST_RESULTS]):
            return None
        parts = [each._repr_html_() or "" for each in self[:_MOST_RESULTS]]
        if len(self) > _MOST_RESULTS:
            parts.append(_BLOCK.format(f"… and {len(self) - _MOST_RESULTS:,} more"))
        return "".join(parts)

    def __reduce__(self) -> Any:
        return list, (list(self),)


class TextEntities(Results):
    """The entities of one text, with any relations."""

    def __init__(self, entities: Iterable[dict[str, Any]] = (), text: str = "") -> None:
        self.extend(entities)
        self.text = text

    def _repr_html_(self) -> str:
        return _shown(self.text, self, min(len(self.text), _MOST_CHARACTERS))


class Answer(dict[str, Any]):
    """An answer that remembers, in `asked`, its `question` and `context`, to show them in a notebook."""

    def __init__(self, answer: Any = (), asked: Mapping[str, str] | None = None) -> None:
        super().__init__(answer)
        self.asked = asked

    def _repr_html_(self) -> str | None:
        if self.asked is None:
            return None
        context, (start, end) = self.asked["context"], (self["start"], self["end"])
        edges = max(start - _AROUND_AN_ANSWER, 0), min(end + _AROUND_AN_ANSWER, len(context))
        found = _marked(context, [self], *edges) if end else "<i>No answer.</i>"
        return _BLOCK.format(f"<b>{_text(self.asked['question'])}</b><br>{found}")

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


for _dumper in (yaml.SafeDumper, yaml.Dumper):  # which, unlike json, go by the exact type
    _dumper.add_multi_representer(Results, _dumper.represent_list)
    _dumper.add_representer(Answer, _dumper.represent_dict)
