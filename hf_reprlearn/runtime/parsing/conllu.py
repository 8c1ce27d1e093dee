"""Writing a parsed sentence as CoNLL-U (universaldependencies.org/format.html)."""

import re
import unicodedata
from itertools import groupby, pairwise

from hf_reprlearn.text.parsed import ParsedSentence
from hf_reprlearn.text.schemes import UNKNOWN_TAG

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffd]")
_SPACES = re.compile(r"\s{2,}")


def conllu_block(sentence: ParsedSentence, sentence_id: str, space_after: bool) -> str:
    """Return a sentence's lines, with the empty line that ends it.

    The text is written in NFC and on one line. A tab or a line break becomes a space. Any other control character
    becomes "?", as does U+FFFD, which the format forbids. Lemmas, features and enhanced dependencies are left open.

    Args:
        sentence: It has at least one word.
        sentence_id: Its `sent_id`, which no other sentence of the file may have.
        space_after: Whether white space follows it in the running text.
    """
    text, words, offsets, tags, heads, relations = sentence
    tokens = [(span, len([*same])) for span, same in groupby(offsets)]
    forms = [_cell(text[start:end]) for (start, end), _ in tokens]
    gaps = [
        _gap(text[before[1] : after[0]], *pair)
        for ((before, _), (after, _)), pair in zip(pairwise(tokens), pairwise(forms), strict=True)
    ]
    lines = [f"# sent_id = {_name(sentence_id)}"]
    lines.append("# text = " + "".join(form + gap for form, gap in zip(forms, [*gaps, ""], strict=True)))
    first = 0
    for (_, size), form, is_spaced in zip(tokens, forms, [*map(bool, gaps), space_after], strict=True):
        misc = "_" if is_spaced else "SpaceAfter=No"
        if size > 1:
            lines.append(f"{first + 1}-{first + size}\t{form}\t_\t_\t_\t_\t_\t_\t_\t{misc}")
        for at in range(first, first + size):
            word, own_misc = (form, misc) if size == 1 else (_cell(words[at]), "_")
            arc = f"{heads[at] if heads[at] >= 0 else '_'}\t{_label(relations[at])}"
            lines.append(f"{at + 1}\t{word}\t_\t{_label(tags[at])}\t_\t_\t{arc}\t_\t{own_misc}")
        first += size
    return "\n".join(lines) + "\n\n"


def _one_line(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    return unicodedata.normalize("NFC", _CONTROL.sub(lambda match: " " if match[0].isspace() else "?", text))


def _cell(text: str) -> str:
    return _SPACES.sub(" ", _one_line(text)).strip() or "_"


def _name(text: str) -> str:
    return "_".join(_one_line(text).split()) or "_"


def _label(name: str) -> str:
    return "_" if name == UNKNOWN_TAG else _name(name)


def _gap(between: str, before: str, after: str) -> str:
    """Keep the white space between two tokens. Add some if they would merge under NFC, as a stray accent does."""
    spaces = _one_line("".join(filter(str.isspace, between)))
    return spaces or ("" if unicodedata.is_normalized("NFC", before + after) else " ")
