"""The two languages of a corpus, and the names under which a table may list them."""

from typing import NamedTuple

from hf_reprlearn.data.labelled.columns import folded

# The languages of WMT's news tasks and their neighbours: the three-letter code, the English name, and their own.
_NAMES = {
    "ar": "ara Arabic",
    "cs": "ces Czech čeština",
    "da": "dan Danish dansk",
    "de": "deu German Deutsch",
    "en": "eng English",
    "es": "spa Spanish español",
    "et": "est Estonian eesti",
    "fi": "fin Finnish suomi",
    "fr": "fra French français",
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


class Languages(NamedTuple):
    """Either is None if it was not named."""

    source: str | None = None
    target: str | None = None


def language_code(name: str) -> str | None:
    """Return "de" for "DE", "deu", "German" or "de_DE", and None for what is no language's name."""
    region = name.replace("-", "_").split("_")
    return _CODES.get(folded(name)) or (_CODES.get(region[0].lower()) if len(region) == 2 else None)


def is_language(name: str, language: str | None) -> bool:
    """Whether a column's name is that of this language."""
    if language is None:
        return False
    return folded(name) == folded(language) or (language_code(name) or "") == language_code(language)


def english_name(language: str) -> str | None:
    code = language_code(language)
    return code and _NAMES[code].split()[1]
