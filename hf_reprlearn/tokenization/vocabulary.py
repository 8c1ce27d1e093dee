"""Learning a vocabulary of whole words."""

from collections import Counter
from collections.abc import Mapping

from tokenizers import Regex, Tokenizer, models, normalizers, processors

SPECIAL_TOKENS = {"pad_token": "[PAD]", "unk_token": "[UNK]", "sep_token": "[SEP]"}

_NEVER_IN_A_WORD = "\0"
_LONGEST_WORD = 100  # in characters; a longer word is unknown


def word_level_backend(
    word_counts: Mapping[str, int], lowercase: bool, normalize_digits: bool, min_count: int, max_size: int | None
) -> tuple[Tokenizer, int]:
    """Build a tokenizer with one id for each word, and return it with the first id of the words seen only once.

    Ids go by falling frequency, then by spelling, so the same corpus gives the same ids in any order.
    """
    steps: list[normalizers.Normalizer] = [normalizers.NFC()]
    if lowercase:
        steps.append(normalizers.Lowercase())
    if normalize_digits:
        steps.append(normalizers.Replace(Regex(r"\d"), "0"))
    normalizer = normalizers.Sequence(steps)

    counts: Counter[str] = Counter()
    for word, count in word_counts.items():
        counts[normalizer.normalize_str(word)] += count
    specials = list(SPECIAL_TOKENS.values())
    kept = [word for word, count in counts.items() if count >= min_count and word not in specials]
    kept = [word for word in kept if len(word) <= _LONGEST_WORD and _NEVER_IN_A_WORD not in word]
    kept = sorted(kept, key=lambda word: (-counts[word], word))[:max_size]
    ids = {word: index for index, word in enumerate(specials + kept)}

    # WordPiece with no pieces to continue a word gives the ids of `WordLevel`. With that model the stock pipeline would
    # take a comma for the rest of the word before it.
    options = {"continuing_subword_prefix": _NEVER_IN_A_WORD, "max_input_chars_per_word": _LONGEST_WORD}
    backend = Tokenizer(models.WordPiece(ids, unk_token=SPECIAL_TOKENS["unk_token"], **options))
    backend.normalizer = normalizer
    separator = SPECIAL_TOKENS["sep_token"]
    backend.post_processor = processors.TemplateProcessing(
        single="$A", pair=f"$A {separator} $B:1", special_tokens=[(separator, ids[separator])]
    )
    return backend, len(specials) + sum(counts[word] > 1 for word in kept)
