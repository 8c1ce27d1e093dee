"""The token patterns of spaCy's `EntityRuler`, as far as they depend on the spelling of words alone."""

import re
from itertools import groupby
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.text.name_list import Entry, plain_name
from hf_reprlearn.text.name_patterns import EDGE, LETTER

_SPELLINGS = {"ORTH": False, "TEXT": False, "LOWER": True}  # and whether each ignores letter case
_CLASSES = {
    "IS_DIGIT": r"\d+",
    "IS_ALPHA": r"\p{L}+",
    "IS_PUNCT": r"\p{P}",
    "IS_UPPER": r"\d*\p{Lu}[\p{Lu}\d]*",
    "IS_LOWER": r"\d*\p{Ll}[\p{Ll}\d]*",
    "IS_TITLE": r"\p{Lu}\p{Ll}*",
}
_SHAPES = {"d": r"\d", "x": r"\p{Ll}", "X": r"\p{Lu}"}
_LONGEST_RUN = 4  # in a shape, which stands for longer ones too
_OPERATOR = re.compile(r"[?*+]?|\{\d*,?\d*\}")
_ANCHOR = re.compile(r"(?<![\\\[])[$^]")


def token_entry(tokens: list[Any], kind: str) -> Entry:
    """Return a pattern of fixed words as a name, and any other as a regular expression."""
    if not tokens or not all(isinstance(token, dict) for token in tokens):
        raise UserError(f'{tokens!r:.60} is not a list of tokens such as {{"LOWER": "paris"}}. Correct it.')
    tokens = [{str(key).upper(): value for key, value in token.items()} for token in tokens]
    fixed = [(key, value) for token in tokens for key, value in token.items()]
    if all(len(token) == 1 for token in tokens) and all(key in _SPELLINGS and isinstance(v, str) for key, v in fixed):
        cases = {_SPELLINGS[key] for key, word in fixed if word.lower() != word.upper()}
        if len(cases) < 2:
            return Entry(plain_name(" ".join(word for _, word in fixed)), kind, ignore_case=any(cases))
    return Entry("".join(map(_token_pattern, tokens)), kind, is_pattern=True)


def _token_pattern(token: dict[str, Any]) -> str:
    conditions, operator = [each for each in token.items() if each[0] != "OP"], str(token.get("OP", ""))
    if len(conditions) != 1 or not _OPERATOR.fullmatch(operator) or (word := _word_pattern(*conditions[0])) is None:
        raise UserError(
            f"The token {token!r:.80} needs spaCy itself. Here a token has one of {', '.join(_SPELLINGS)} (a word, IN "
            f"or REGEX), SHAPE, {', '.join(_CLASSES)} (true), and any OP but '!'. Rewrite it so, or as a \"regex\"."
        )
    return rf"(?:\s*(?:{word}){EDGE}){operator}"


def _word_pattern(key: str, value: Any) -> str | None:
    if key in _CLASSES:
        return _CLASSES[key] if value is True else None
    if key == "SHAPE" and isinstance(value, str):
        runs = [(_SHAPES.get(mark, re.escape(mark)), len(list(run))) for mark, run in groupby(value)]
        return "".join(mark * size + "+" * (size >= _LONGEST_RUN) for mark, size in runs)
    if key not in _SPELLINGS:
        return None
    match {str(name).upper(): own for name, own in value.items()} if isinstance(value, dict) else {"IN": [value]}:
        case {"IN": [*words], **others} if words and not others and all(isinstance(word, str) for word in words):
            pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        case {"REGEX": str(searched), **others} if not others:
            inner = searched.removeprefix("^") if searched.endswith(r"\$") else searched.removeprefix("^").rstrip("$")
            if _ANCHOR.search(inner):
                return None
            before, after = searched.startswith("^"), not searched.endswith(inner)
            inner = re.sub(r"(\\.|\[(?:\\.|[^\]\\])*\])|\.", lambda found: found[1] or r"\S", inner)  # within a word
            pattern = f"{f'{LETTER}*?' * (not before)}(?:{inner}){f'{LETTER}*' * (not after)}"
        case _:
            return None
    return f"(?i:{pattern})" if _SPELLINGS[key] else pattern
