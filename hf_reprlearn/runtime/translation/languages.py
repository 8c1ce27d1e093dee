"""The two languages of a corpus, and the names under which a table may list them."""

import re
from typing import NamedTuple

from hf_reprlearn.formats.columns import folded
from hf_reprlearn.text.iso639 import shortest_codes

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
# NLLB names a macrolanguage by its standard variety, such as Arabic by Modern Standard Arabic.
_MACROLANGUAGES = {
    **{"als": "sq", "arb": "ar", "ayr": "ay", "azj": "az", "cmn": "zh", "fuv": "ff", "gaz": "om", "khk": "mn"},
    **{"knc": "kr", "lvs": "lv", "npi": "ne", "ory": "or", "pbt": "ps", "pes": "fa", "plt": "mg", "quy": "qu"},
    **{"swh": "sw", "uzn": "uz", "ydd": "yi", "zsm": "ms"},
}
_CHINESE_SCRIPTS = {"cn": "hans", "sg": "hans", "tw": "hant", "hk": "hant", "mo": "hant"}
_TAG = re.compile(r"(?P<code>[a-z]{2,3})(?:[-_](?P<script>[a-z]{4}))?(?:[-_](?P<region>[a-z]{2}|\d{3}))?")


class Languages(NamedTuple):
    """The source and the target language. Either is None if the user has not named it."""

    source: str | None = None
    target: str | None = None

    def shortened(self) -> "Languages":
        """Return the `iso_code` of each, unless only the full names tell the two apart."""
        source, target = (name and iso_code(name) for name in self)
        return self if source == target else Languages(source, target)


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


def iso_code(name: str) -> str:
    """Return the shortest code of any language, such as "sw" for "swh_Latn" or "sw_KE". Another name stays as it is."""
    code = tag["code"] if (tag := _TAG.fullmatch(name.lower())) else ""
    return language_code(name) or _MACROLANGUAGES.get(code) or shortest_codes().get(code, name)


def scripts_differ(one: str, other: str) -> bool:
    """Say whether two names each imply a script, and not the same, as "zho_Hant" and "zh_CN" do."""
    return len({_script(one), _script(other)} - {None}) == 2


def _script(name: str) -> str | None:
    if not (tag := _TAG.fullmatch(name.lower())):
        return None
    return tag["script"] or (_CHINESE_SCRIPTS.get(tag["region"]) if iso_code(name) == "zh" else None)


def languages_differ(one: str | None, other: str | None) -> bool:
    """Say whether two names are of different languages or scripts. None and "src" may be any language."""
    if one is None or other is None or {folded(one), folded(other)} & _SIDES:
        return False
    return folded(iso_code(one)) != folded(iso_code(other)) or scripts_differ(one, other)


def english_name(language: str) -> str | None:
    code = language_code(language)
    return code and _NAMES[code].split()[1]
