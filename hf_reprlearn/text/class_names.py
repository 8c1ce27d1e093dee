"""Reading the name of a class as text."""

import re

_DOT_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_]{2})\.(?=[^\W\d_]{2})")
_NOT_A_WORD = re.compile(r".|Mc")  # how iPhone and McDonald begin


def as_words(name: str) -> str:
    """Turn an identifier such as card_arrival, AddToPlaylist or rec.sport.hockey into words.

    Letters keep their case, unless the name is in the style of CARD_ARRIVAL. A name that already has a space only
    loses its underscores.

    Example:
        >>> as_words("card_arrival"), as_words("AddToPlaylist"), as_words("iPhone")
        ('card arrival', 'Add To Playlist', 'iPhone')
    """
    words = name.replace("_", " ")
    if len(name.split()) == 1:
        words = _DOT_BETWEEN_WORDS.sub(" ", words.lower() if "_" in name and name.isupper() else words)
        words = " ".join(map(_without_camel_case, words.split()))
    return " ".join(words.split()) or name


def _without_camel_case(word: str) -> str:
    def begins_word(at: int) -> bool:
        lower_after = sum(map(str.islower, word[at + 1 : at + 3]))  # two in ATMSupport, but one in ATMs
        follows_word = word[at - 1].islower() or (word[at - 1].isupper() and lower_after == 2)
        return word[at].isupper() and follows_word and not _NOT_A_WORD.fullmatch(word[:at])

    return "".join(f" {letter}" if at and begins_word(at) else letter for at, letter in enumerate(word))
