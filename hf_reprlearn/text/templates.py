"""The hand-made features of a traditional CRF (Lafferty et al. 2001; Sha & Pereira 2003, table 1).

An attribute is something that can be said of one word, such as `suffix3`. A template joins attributes of words near the
one to be tagged, as `lower[-1]|suffix3[0]` does. A feature is a template with its values.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.text.words import find_matches

COLUMN_MARK = "/"
DEFAULT, BIAS = "default", "bias"
BEFORE, AFTER = "<start>", "<end>"
MAX_OFFSET = 16

_PART = re.compile(r"\s*(\w+)\s*(?:\[\s*([-+]?\d{1,9})\s*\])?\s*")
_NUMBERED = re.compile(r"(prefix|suffix|column)([1-9][0-9]?)")
_OF_WORDS = (
    *(BIAS, "word[0]", "shape[0]", "lower[-1]|lower[0]", "lower[0]|lower[1]"),
    *(f"lower[{offset}]" for offset in range(-2, 3)),
    *(f"short_shape[{offset}]" for offset in range(-1, 2)),
    *(f"{affix}{length}[0]" for affix in ("prefix", "suffix") for length in range(1, 5)),
    *("suffix3[-1]", "suffix3[1]", "short_shape[-1]|short_shape[0]|short_shape[1]"),
)


def shape(word: str) -> str:
    """The shape of "Covid-19" is "Xxxxx-00"."""
    return "".join("X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in word)


_SPELLINGS: dict[str, Callable[[str], str]] = {
    "word": str,
    "lower": str.lower,
    "shape": shape,
    "short_shape": lambda word: "".join(kind for kind, _ in groupby(shape(word))),
}


def with_columns(word: str, values: Sequence[str]) -> str:
    """Write a word and its extra columns as one token, such as "runs/VBZ"."""
    return COLUMN_MARK.join([word, *(value.replace(COLUMN_MARK, "|") for value in values)])


def code_of(text: str) -> int:
    """A hash of 62 bits that is never 0, which stands for no value."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 2 or 1


def joined(key: Any, code: Any) -> Any:
    """Mix one more code into a key: two numbers, or two tensors. Nothing overflows 64 bits."""
    return (((key & (2**41 - 1)) << 21) | (key >> 41)) ^ code


class Feature(NamedTuple):
    template: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.template}={'|'.join(self.values)}" if self.values else self.template

    def key(self, code: Callable[[str], int] = code_of) -> int:
        """The number by which a model finds this feature's weights."""
        key = code(self.template)
        for value in self.values:
            key = joined(key, code(value))
        return key


class Templates:
    """Feature templates, checked. `parts` has each one's attributes, as a place in `attributes` and an offset.

    Args:
        templates: "default" stands for a usual set, which also covers every column and pattern.
        patterns: Regular expressions by name. Each is an attribute, whose value is its first match in the word.
        num_columns: How many extra columns follow each word, as in "runs/VBZ". They are `column1` and so on.
    """

    def __init__(
        self, templates: Sequence[str] = (DEFAULT,), patterns: Mapping[str, str] | None = None, num_columns: int = 0
    ) -> None:
        self.patterns, self.num_columns = dict(patterns or {}), num_columns
        for name, pattern in self.patterns.items():
            _check_pattern(name, pattern)
        written = [each for name in templates for each in (self._defaults() if name == DEFAULT else [name])]
        parsed = {"|".join(f"{a}[{at}]" for a, at in parts) or BIAS: parts for parts in map(_parse, written)}
        self.attributes = list(dict.fromkeys(name for parts in parsed.values() for name, _ in parts))
        if not self.attributes:
            raise UserError("No feature template reads a word. Name some, such as lower[0], or `default`.")
        for name in self.attributes:
            self._check_attribute(name)
        self.parts = {
            template: [(self.attributes.index(name), offset) for name, offset in parts]
            for template, parts in parsed.items()
        }

    def settings(self) -> dict[str, Any]:
        """The arguments that build the same templates in any release."""
        return {"templates": list(self.parts), "patterns": self.patterns, "num_columns": self.num_columns}

    def values(self, token: str) -> list[str | None]:
        """Return each attribute of a word. A word has no affix that is longer than itself."""
        word, *columns = token.rsplit(COLUMN_MARK, self.num_columns)
        if len(columns) < self.num_columns or not all(columns):
            example = with_columns("runs", ["TAG"] * self.num_columns)
            raise UserError(
                f"This model reads {self.num_columns} more column(s) of each word, which {token!r:.60} lacks. Write "
                f"words as {example}, with spaces between them. In training, name them with --feature_column_names."
            )
        return [self._value(name, word, columns) for name in self.attributes]

    def features(self, tokens: Sequence[str]) -> list[list[Feature]]:
        """List the features of each word of a sentence. A template gives none where an attribute has no value."""
        edge = len(self.attributes)
        table = [[BEFORE] * edge] * MAX_OFFSET + list(map(self.values, tokens)) + [[AFTER] * edge] * MAX_OFFSET
        rows: list[list[Feature]] = [[] for _ in tokens]
        for place, row in enumerate(rows, MAX_OFFSET):
            for template, parts in self.parts.items():
                values: Any = tuple([table[place + offset][attribute] for attribute, offset in parts])
                if None not in values:
                    row.append(Feature(template, values))
        return rows

    def _value(self, name: str, word: str, columns: list[str]) -> str | None:
        if name in _SPELLINGS:
            return _SPELLINGS[name](word)
        if name in self.patterns:
            return next(iter(find_matches(word, self.patterns[name]).words), None)
        kind, number = name[:6], int(name[6:])
        if kind == "column":
            return columns[number - 1]
        return None if len(word) < number else (word[:number] if kind == "prefix" else word[-number:]).lower()

    def _defaults(self) -> Iterator[str]:
        yield from _OF_WORDS
        for column in (f"column{number + 1}" for number in range(self.num_columns)):
            yield f"lower[0]|{column}[0]"
            for length in (1, 2, 3):
                for first in range(-2, 4 - length):
                    yield "|".join(f"{column}[{first + step}]" for step in range(length))
        yield from (f"{name}[{offset}]" for name in self.patterns for offset in range(-1, 2))

    def _check_attribute(self, name: str) -> None:
        numbered = _NUMBERED.fullmatch(name)
        if numbered and numbered[1] == "column" and int(numbered[2]) > self.num_columns:
            raise UserError(f"A feature template reads {name}, but --feature_column_names has {self.num_columns}.")
        if not numbered and name not in (known := [*_SPELLINGS, *self.patterns]):
            known += ["prefix3", "suffix3", "column1"]
            raise UserError(
                f"A feature template reads {name!r:.60}, which is not like {', '.join(known)}."
                + suggestion(name, [*known, DEFAULT, BIAS])
            )


def _check_pattern(name: str, pattern: str) -> None:
    if not str(name).isidentifier() or name in (*_SPELLINGS, DEFAULT, BIAS) or _NUMBERED.fullmatch(name):
        raise UserError(f"{name!r:.60} cannot name a feature pattern. Take a word that is no other attribute's.")
    try:
        find_matches("", pattern)
    except Exception as error:  # `tokenizers` raises nothing narrower
        raise UserError(f"The feature pattern {name} is not a regular expression: {error}.") from error


def _parse(template: str) -> list[tuple[str, int]]:
    if template.strip() == BIAS:
        return []
    matches = [_PART.fullmatch(part) for part in template.split("|")]
    parts = [(match[1], int(match[2] or 0)) for match in matches if match]
    if len(parts) < len(matches) or any(abs(offset) > MAX_OFFSET for _, offset in parts):
        raise UserError(
            f"{template!r:.60} is not a feature template. Write one as lower[-1]|suffix3[0], with offsets up to "
            f"{MAX_OFFSET}."
        )
    return parts


@lru_cache(maxsize=4)
def _encoder(templates: tuple[str, ...], patterns: tuple[tuple[str, str], ...], num_columns: int) -> tuple[Any, int]:
    parsed = Templates(templates, dict(patterns), num_columns)
    return lru_cache(maxsize=2**15)(partial(_codes, parsed)), len(parsed.attributes)


def _codes(templates: Templates, token: str) -> NDArray[np.int64]:
    return np.array([0 if value is None else code_of(value) for value in templates.values(token)], np.int64)


def attribute_ids(
    tokens: Sequence[str], templates: Sequence[str], patterns: Mapping[str, str], num_columns: int
) -> NDArray[np.int64]:
    """Return the code of each attribute of each word, `(words, attributes)`, or 0 where it has no value."""
    encode, width = _encoder(tuple(templates), tuple(patterns.items()), num_columns)
    return np.array(list(map(encode, tokens)), np.int64).reshape(-1, width)
