"""Entities and answers that a notebook shows highlighted. To any other code they are lists and dictionaries."""

import zlib
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import yaml

from hf_reprlearn.errors import UserError

_MOST_RESULTS = 20
_MOST_CHARACTERS = 20_000
_AROUND_AN_ANSWER = 300
_BLOCK = (  # the classes keep a notebook from reading $...$ as mathematics
    '<div class="tex2jax_ignore mathjax_ignore" dir="auto" style="white-space:pre-wrap;line-height:2;margin:.4em 0">'
    "{}</div>"
)
_MARK = (
    '<mark title="{title}" style="background:hsl({hue},80%,85%);color:#111;padding:.15em .3em;border-radius:.3em">'
    '{text}<small style="font-weight:600;margin-inline-start:.4em">{label}</small></mark>'
)


class Html(str):
    """A piece of HTML, which a notebook shows as such."""

    def _repr_html_(self) -> str:
        return str(self)


def highlight(text: str, spans: Mapping[str, Any] | Iterable[Mapping[str, Any]]) -> Html:
    """Return a text as HTML, with its spans marked. Of spans that overlap, the first is shown.

    Args:
        spans: What the tagging or the question-answering pipeline returns, or any with `start`, `end` and a `label`.
    """
    spans = [spans] if isinstance(spans, Mapping) else list(spans)
    for span in spans:
        edges = [span.get(edge) if isinstance(span, Mapping) else None for edge in ("start", "end")]
        if not all(hasattr(edge, "__index__") for edge in edges) or not 0 <= span["start"] <= span["end"] <= len(text):
            raise UserError(f"{span!r:.80} is no span of this text. Give it a `start` and an `end` within it.")
    return Html(_BLOCK.format(_marked(text, spans, 0, len(text))))


def _marked(text: str, spans: Iterable[Mapping[str, Any]], start: int, end: int) -> str:
    """Return `text[start:end]` as HTML with its spans marked, and with an ellipsis where text is left out."""
    parts = ["…"] if start > 0 else []
    for span in sorted(spans, key=lambda span: (span["start"], -span["end"])):
        if start <= span["start"] < span["end"] <= end:
            label = str(span.get("entity_group") or span.get("entity") or span.get("label") or "")
            score = f"{span['score']:.2f}" if isinstance(span.get("score"), float) else ""
            words, hue = _text(text[span["start"] : span["end"]]), zlib.crc32(ascii(label).encode()) % 360
            parts.append(_text(text[start : span["start"]]))
            parts.append(_MARK.format(title=score, hue=hue, text=words, label=_text(label) or score))
            start = span["end"]
    return "".join([*parts, _text(text[start:end]), "…" if end < len(text) else ""])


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
    """The entities of one text."""

    def __init__(self, entities: Iterable[dict[str, Any]] = (), text: str = "") -> None:
        self.extend(entities)
        self.text = text

    def _repr_html_(self) -> str:
        return _BLOCK.format(_marked(self.text, self, 0, min(len(self.text), _MOST_CHARACTERS)))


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
