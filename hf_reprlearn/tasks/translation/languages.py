"""The two languages of a corpus, and the names under which a table may list them."""

import re
from typing import NamedTuple

from hf_reprlearn.formats.columns import folded

# The languages of WMT's news tasks and their neighbours: the three-letter code, the English name, and their own.
_NAMES = {
    "ar": "ara Arabic",
    "cs": "ces Czech čeština",
    "da": "dan Danish dansk",
    "de": "deu German Deutsch ger",
    "en": "eng English",
    "es": "spa Spanish español",
    "et": "est Estonian eesti",
    "fi": "fin Finnish suomi",
    "fr": "fra French français fre",
    "hi": "hin Hindi",
    "it": "ita Italian italiano",
    "ja": "jpn Japanese",
    "ko": "kor Korean",
    "nl": "nld Dutch Nederlands",
    "pl": "pol Polish polski",
    "pt": "por Portuguese português",
    "ro": "ron Romanian română",
    "ru": "rus Russian русский",
    "sv": "swe Swedish svenska",
    "tr": "tur Turkish Türkçe",
    "uk": "ukr Ukrainian українська",
    "zh": "zho Chinese",
}
_CODES = {folded(name): code for code, names in _NAMES.items() for name in (code, *names.split())}
_SIDES = {"src", "source", "in", "input", "tgt", "trg", "target", "ref", "out", "output"}


class Languages(NamedTuple):
    """The source and the target language. Either is None if the user has not named it."""

    source: str | None = None
    target: str | None = None


def language_code(name: str) -> str | None:
    """Return "de" for "DE", "deu", "German" or "de_DE", and None for what is no language's name."""
    region = name.replace("-", "_").split("_")
    return _CODES.get(folded(name)) or (_CODES.get(region[0].lower()) if len(region) == 2 else None)


def is_language(name: str, language: str | None) -> bool:
    """Say whether a column's name is a name of this language."""
    if language is None:
        return False
    return folded(name) == folded(language) or (language_code(name) or "") == language_code(language)


def language_in(heading: str) -> str | None:
    """Return "de" for a heading such as "German sentence" or "text_de". Between spaces, "de" and "it" do not count."""
    words = re.findall(r"[^\W_]+", heading)
    if len(words) > 4 or heading.endswith((".", "!", "?")):
        return None
    codes = {language_code(word) for word in words if len(word) > 3 or " " not in heading} - {None}
    return codes.pop() if len(codes) == 1 else None


def canonical_language(name: str | None) -> str | None:
    """Return one spelling for all the names of a language, or None for a name such as "src" that is no language."""
    if name is None or folded(name) in _SIDES:
        return None
    return language_code(name) or folded(name)


def english_name(language: str) -> str | None:
    code = language_code(language)
    return code and _NAMES[code].split()[1]
