"""The ids of words in a vocabulary of whole words, without encoding them as a text, which takes ten times as long."""

from collections.abc import Iterator, Sequence
from itertools import compress, product

from hf_reprlearn.text.words import case_variants
from hf_reprlearn.tokenization.vocabulary import word_level_model, word_normalizer
from hf_reprlearn.tokenization.word_rules import WordRules

_NO_PIECES = word_level_model({"": 0}, "").continuing_subword_prefix
_DIGITS = str.maketrans("123456789", "0" * 9)
# For the saved form of each normalizer that we build, whether it lowers case and whether it turns digits into 0.
_NORMALIZERS: dict[bytes | None, tuple[bool, ...]] = {None: (False, False)}
_NORMALIZERS |= {word_normalizer(*steps).__getstate__(): steps for steps in product((False, True), repeat=2)}


def reads_whole_words(tokenizer: WordRules) -> bool:
    """Whether every word is one token, and a text has no others. An added token would be found inside words too."""
    backend = tokenizer.backend_tokenizer
    is_whole = tokenizer.is_word_level and backend.model.continuing_subword_prefix == _NO_PIECES
    if not (is_whole and tokenizer.split_special_tokens) or backend.num_special_tokens_to_add(False):
        return False
    if tokenizer.init_kwargs.get("as_stock"):  # a `Piece` brings its own tokens along
        return False
    added = backend.get_added_tokens_decoder().items()
    return all(token.special and backend.model.token_to_id(token.content) == index for index, token in added)


def id_rules(tokenizer: WordRules) -> object:
    """Return a value that changes when the ids of a word or its characters may have, as they do if words are added."""
    backend = tokenizer.backend_tokenizer
    settings = [tokenizer.init_kwargs.get(name) for name in ("case_fallback", "normalize_typography", "word_width")]
    return backend, backend.get_vocab_size(with_added_tokens=False), _normalizer(tokenizer), settings


def whole_word_ids(tokenizer: WordRules, words: Sequence[str]) -> list[int]:
    """Return each word's id, for a tokenizer that `reads_whole_words`."""
    model, steps = tokenizer.backend_tokenizer.model, _NORMALIZERS.get(_normalizer(tokenizer))
    is_simple = [steps is not None and word.isascii() and word.isprintable() and bool(word.strip()) for word in words]
    others = tokenizer.visible([word for word, simple in zip(words, is_simple, strict=True) if not simple])
    found: list[Iterator[int | None]] = [map(model.token_to_id, map(tokenizer.normalize, others))]
    if steps is not None and any(is_simple):
        found.append(iter(_ascii_ids(tokenizer, list(compress(words, is_simple)), *steps)))
    unknown = model.token_to_id(model.unk_token)
    return [unknown if (index := next(found[simple])) is None else index for simple in is_simple]


def _normalizer(tokenizer: WordRules) -> bytes | None:
    normalizer = tokenizer.backend_tokenizer.normalizer
    return None if normalizer is None else normalizer.__getstate__()


def _ascii_ids(tokenizer: WordRules, words: list[str], lowers: bool, hides_digits: bool) -> list[int | None]:
    """Normalise printable ASCII words all at once, in Python, and look them up."""
    find, text = tokenizer.backend_tokenizer.model.token_to_id, "\n".join(words)
    text = text.lower() if lowers else text
    words = (text.translate(_DIGITS) if hides_digits else text).split("\n")
    ids = list(map(find, words))
    if tokenizer.init_kwargs.get("case_fallback") and not lowers:
        for at in [at for at, index in enumerate(ids) if index is None]:
            ids[at] = next((index for index in map(find, case_variants(words[at])) if index is not None), None)
    return ids
