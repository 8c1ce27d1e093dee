"""The word-level logic of `WordTokenizer`. It does not import transformers, so an exported model can use it.

The module behind each of the `spelled_outputs` is imported only when it is used, since an export has only those.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, models

from hf_reprlearn.text.cuts import NO_CUTS, WordCuts
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.typography import plain_spelling
from hf_reprlearn.text.words import Words, case_variants

if TYPE_CHECKING:
    from hf_reprlearn.text.ngrams import NgramRule

NO_WORD = -1

_LONGEST_HASHED_WORD = 200  # in characters; every token of a batch pays for the longest word's n-grams


class WordRules:
    """A mixin that splits, normalises and spells words. It reads these attributes, named as in transformers."""

    backend_tokenizer: Any  # a `tokenizers.Tokenizer`
    init_kwargs: dict[str, Any]
    model_input_names: list[str]
    model_max_length: int
    pad_token: str
    pad_token_id: int
    unk_token: str | None
    padding_side: str
    truncation_side: str
    split_special_tokens: bool

    @property
    def is_word_level(self) -> bool:
        """Whether the vocabulary lists whole words, each of which is one token."""
        return (
            isinstance(self.backend_tokenizer.model, models.WordPiece) and self.backend_tokenizer.pre_tokenizer is None
        )

    @property
    def ngram_rule(self) -> "NgramRule | None":
        if not (rule := self.init_kwargs.get("ngrams")):
            return None
        from hf_reprlearn.text.ngrams import NgramRule

        return NgramRule(**rule)

    def normalize(self, word: str) -> str:
        """Return the spelling under which the vocabulary would list a word."""
        normalizer = self.backend_tokenizer.normalizer
        return word if normalizer is None else normalizer.normalize_str(word)

    def listed_as(self, word: str) -> str:
        """Return a word's entry in the vocabulary, if it has one, after any fallback to another spelling."""
        return self.normalize(self._in_known_case(self.spelling(word)))

    def spelling(self, word: str) -> str:
        """Return a word as the model reads it: in plain typography, unless it has learnt the word as it is written."""
        if (plain := plain_spelling(word)) == word or self.init_kwargs.get("normalize_typography"):
            return plain
        return word if self.is_word_level and self._knows(word) else plain

    def _in_known_case(self, word: str) -> str:
        if not self.init_kwargs.get("case_fallback") or self._knows(word):
            return word
        return next(filter(self._knows, case_variants(word)), word)

    def _knows(self, word: str) -> bool:
        return self.backend_tokenizer.token_to_id(self.normalize(word)) is not None

    @property
    def word_capacity(self) -> int:
        """How many tokens of words fit in one window, beside the special tokens."""
        return self.model_max_length - self.backend_tokenizer.num_special_tokens_to_add(False)

    @property
    def splitting(self) -> Splitting:
        """The saved rules that split raw text into sentences and words."""
        settings = self.init_kwargs
        cuts = WordCuts.from_settings(settings["word_cuts"]) if settings.get("word_cuts") else NO_CUTS
        return Splitting(settings["word_pattern"], cuts, settings.get("split_into", "sentences"))

    def split(self, text: str) -> Words:
        """Split raw text into words by the saved rules."""
        return self.splitting.words(text)

    def visible(self, words: Sequence[str]) -> list[str]:
        """Return words as the backend is to get them. One that would get no token becomes the unknown token."""
        if not "".join(words).isascii():
            words = list(map(self.spelling, words))
        if self.init_kwargs.get("case_fallback"):
            words = [self._in_known_case(word) for word in words]
        joined = "".join(words)
        if joined.isascii() and joined.isprintable() and " " not in joined and all(words):
            return list(words)
        unknown, whole = self.unk_token or self.pad_token, self.is_word_level
        return [word if self.normalize(word).strip() or (whole and self._knows(word)) else unknown for word in words]

    def encodings(self, inputs: Sequence[Any], is_split: bool, truncate: bool) -> list[Encoding]:
        """Encode texts or pairs without padding. transformers, too, sets the backend's state at each call."""
        backend = self.backend_tokenizer
        backend.no_padding()
        backend.no_truncation()
        if truncate:
            backend.enable_truncation(self.model_max_length, direction=self.truncation_side)
        backend.encode_special_tokens = self.split_special_tokens
        return backend.encode_batch(inputs, is_pretokenized=is_split)

    def spell(
        self, encodings: Sequence[Encoding], examples: Sequence[Sequence[Sequence[str]]]
    ) -> tuple[list[list[int]], dict[str, NDArray[np.int64]]]:
        """Return each token's row in the `spelling_tables` of the examples' words, and those tables."""
        if not self.spelled_outputs:
            return [], {}
        places: dict[str, int] = {}
        rows = [
            [
                NO_WORD if word is None else places.setdefault(example[sequence or 0][word], len(places))
                for word, sequence in zip(encoding.word_ids, encoding.sequence_ids, strict=True)
            ]
            for encoding, example in zip(encodings, examples, strict=True)
        ]
        return rows, self.spelling_tables(list(places))

    @property
    def spelled_outputs(self) -> list[str]:
        """The tokenizer's outputs that are computed from a word's characters, such as `char_ids`."""
        names = [name for name in self.model_input_names if name in ("char_ids", "piece_ids", "attribute_ids")]
        return [*names, "ngram_ids"] if self.ngram_rule else names

    def spelling_tables(self, words: Sequence[str]) -> dict[str, NDArray[np.int64]]:
        """Return a table for each output that is computed from characters: a row a word, and zeros for `NO_WORD`."""
        tables, words = {}, list(map(self.spelling, words))
        if "char_ids" in self.model_input_names:
            from hf_reprlearn.text.characters import character_ids

            tables["char_ids"] = character_ids(words, self.init_kwargs["word_width"])
        if "piece_ids" in self.model_input_names:
            from hf_reprlearn.tokenization.pieces import piece_ids

            tables["piece_ids"] = piece_ids(words, **self.init_kwargs["pieces"])
        if "attribute_ids" in self.model_input_names:
            from hf_reprlearn.text.templates import attribute_ids

            tables["attribute_ids"] = attribute_ids(words, **self.init_kwargs["attributes"])
        if (rule := self.ngram_rule) is not None:
            unknown = [
                at for at, word in enumerate(words) if not self._knows(word) and 0 < len(word) <= _LONGEST_HASHED_WORD
            ]
            ids = rule.ids([self.normalize(words[at]) for at in unknown])
            tables["ngram_ids"] = np.zeros((len(words), ids.shape[1]), dtype=np.int64)
            tables["ngram_ids"][unknown] = ids
        return {
            name: np.concatenate([table, np.zeros((1, table.shape[1]), table.dtype)]) for name, table in tables.items()
        }
