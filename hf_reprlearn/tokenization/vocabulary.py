"""Vocabularies of whole words: learning one, and building the tokenizer of one."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from tokenizers import Regex, Tokenizer, models, normalizers, processors

SPECIAL_TOKENS = {"pad_token": "[PAD]", "unk_token": "[UNK]", "sep_token": "[SEP]"}

_NEVER_IN_A_WORD = "\0"
_LONGEST_WORD = 100  # in characters; a longer word is not learnt


def word_normalizer(lowercase: bool, normalize_digits: bool) -> normalizers.Normalizer:
    steps: list[normalizers.Normalizer] = [normalizers.NFC()]
    if lowercase:
        steps.append(normalizers.Lowercase())
    if normalize_digits:
        steps.append(normalizers.Replace(Regex(r"\d"), "0"))
    return normalizers.Sequence(steps)


def respelled(word_counts: Mapping[str, int], spelling: Callable[[str], str]) -> Counter[str]:
    """Add up the counts of the words that a function spells alike."""
    counts: Counter[str] = Counter()
    for word, count in word_counts.items():
        counts[spelling(word)] += count
    return counts


def frequent_words(
    word_counts: Mapping[str, int], normalizer: normalizers.Normalizer | None, min_count: int, max_size: int | None
) -> dict[str, int]:
    """Count normalised words, by falling frequency and then by spelling, so that the corpus's order does not matter."""
    counts = word_counts if normalizer is None else respelled(word_counts, normalizer.normalize_str)
    specials = list(SPECIAL_TOKENS.values())
    kept = [word for word, count in counts.items() if count >= min_count and word not in specials]
    kept = [word for word in kept if len(word) <= _LONGEST_WORD and _NEVER_IN_A_WORD not in word]
    return {word: counts[word] for word in sorted(kept, key=lambda word: (-counts[word], word))[:max_size]}


def word_level_model(ids: dict[str, int], unknown: str) -> models.WordPiece:
    """WordPiece with no pieces to continue a word gives the ids of `WordLevel`.

    With that model the stock pipeline would take a comma for the rest of the word before it.
    """
    longest = max(_LONGEST_WORD, max(map(len, ids)))
    options = {"continuing_subword_prefix": _NEVER_IN_A_WORD, "max_input_chars_per_word": longest}
    return models.WordPiece(ids, unk_token=unknown, **options)


def word_level_backend(
    words: Sequence[str], normalizer: normalizers.Normalizer | None = None
) -> tuple[Tokenizer, dict[str, str]]:
    """Build a tokenizer whose ids are the special tokens and then `words`. Also return those tokens' names."""
    specials, taken = dict(SPECIAL_TOKENS), set(words)
    for role in specials:
        while specials[role] in taken:  # a file of vectors may have a word "[UNK]"
            specials[role] += "_"
    ids = {word: index for index, word in enumerate([*specials.values(), *words])}
    backend = Tokenizer(word_level_model(ids, specials["unk_token"]))
    backend.normalizer = normalizer
    separator = specials["sep_token"]
    backend.post_processor = processors.TemplateProcessing(
        single="$A", pair=f"$A {separator} $B:1", special_tokens=[(separator, ids[separator])]
    )
    return backend, specials
