"""The tokenizer of every model. It overrides two private methods of transformers, `_encode_plus` and `_pad`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from tokenizers import normalizers
from transformers import AutoTokenizer, BatchEncoding, PreTrainedTokenizerBase, TokenizersBackend
from transformers.tokenization_utils_base import LARGE_INTEGER

from hf_reprlearn.errors import UserError
from hf_reprlearn.sharing.credentials import refuse_misnamed_token, remove_credentials
from hf_reprlearn.sharing.private_repos import PrivateByDefault
from hf_reprlearn.sharing.shim import TOKENIZER_SHIM, LoadedThroughShim, write_shim
from hf_reprlearn.text.characters import WORD_WIDTH
from hf_reprlearn.text.name_list import NAME_LIST
from hf_reprlearn.text.ngrams import NgramRule
from hf_reprlearn.text.splitting import Splitting
from hf_reprlearn.text.templates import Templates
from hf_reprlearn.text.typography import plain_spelling
from hf_reprlearn.text.words import SPACE_PATTERN, WORD_PATTERN, count_words
from hf_reprlearn.tokenization.pieces import PIECE_WIDTH
from hf_reprlearn.tokenization.raw_text_encoding import RawTextEncoding
from hf_reprlearn.tokenization.spaces import space_words
from hf_reprlearn.tokenization.vocabulary import (
    SPECIAL_TOKENS,
    frequent_words,
    respelled,
    word_level_backend,
    word_level_model,
    word_normalizer,
)
from hf_reprlearn.tokenization.word_rules import NO_WORD, WordRules

DEFAULT_WINDOW = 512


class WordTokenizer(LoadedThroughShim, PrivateByDefault, WordRules, TokenizersBackend):
    """A tokenizer that knows where words are, over a vocabulary of whole words (`train`) or a Hub one (`from_hub`).

    Raw text is split into words by the saved `splitting`, and from there on is encoded exactly like words that
    arrive split, which are never split again. Beside the stock outputs it emits and pads:

    - `word_ids`: the index of each token's word, and -1 at special tokens and padding.
    - `char_ids`, if asked for: the bytes of each token's word as they were written, whatever the vocabulary knows.
    - `ngram_ids`, if asked for: the hashed character n-grams of each word that the vocabulary lacks.
    - `piece_ids`, after `add_pieces`: the tokens of each token's word in another vocabulary.
    - `attribute_ids`, after `add_attributes`: the codes of what feature templates read of each word.
    - `word_numbers`, with `special_tokens_mask`: `word_ids` counted from 1. The stock tagging pipeline, which asks for
      that mask, withholds `word_ids` from the model and pads every other input with zeros.
    """

    # There is no __init__ on purpose: with one, transformers rebuilds the saved backend wrongly on loading.

    @classmethod
    def train(
        cls,
        texts: Iterable[str | Sequence[str]] | Mapping[str, int],
        *,
        characters: bool = True,
        ngrams: NgramRule | None = None,
        lowercase: bool = True,
        normalize_digits: bool = True,
        normalize_typography: bool = True,
        min_count: int = 1,
        max_vocab_size: int | None = None,
        word_pattern: str = WORD_PATTERN,
        model_max_length: int = DEFAULT_WINDOW,
    ) -> Self:
        """Learn a vocabulary of whole words.

        Args:
            texts: Raw texts, lists of words, or each word's count.
            characters: Whether to emit `char_ids`. They keep the case and digits that the options below hide.
            ngrams: The rule of `ngram_ids`, which fastText needs.
            lowercase: Whether words that differ in case share an id.
            normalize_digits: Whether every digit counts as 0.
            normalize_typography: Whether curly quotes, dashes and ligatures are learnt as their plain forms. Otherwise
                only a word that the vocabulary lacks is read so.
            min_count: Words seen fewer times are unknown.
            max_vocab_size: How many of the most frequent words are kept.
            word_pattern: A regular expression that matches each word of raw text.
            model_max_length: The tokens in one window of a long text.

        Returns:
            The tokenizer.

        Examples:
            >>> tokenizer = hf_reprlearn.WordTokenizer.train(["Ada visited Lisbon.", "Ada left."])
            >>> tokenizer.tokenize("Ada visited Paris.")
            ['ada', 'visited', '[UNK]', '.']
        """
        counts = texts if isinstance(texts, Mapping) else count_words(texts, word_pattern)
        normalizer = word_normalizer(lowercase, normalize_digits)
        kept = frequent_words(
            respelled(counts, plain_spelling) if normalize_typography else counts, normalizer, min_count, max_vocab_size
        )
        common = sum(count > 1 for count in kept.values())
        return cls.from_words(
            list(kept),
            normalizer=normalizer,
            normalize_typography=normalize_typography,
            characters=characters,
            ngrams=ngrams,
            first_rare_id=len(SPECIAL_TOKENS) + common if common < len(kept) else None,
            word_pattern=word_pattern,
            model_max_length=model_max_length,
        )

    @classmethod
    def from_words(
        cls,
        words: Sequence[str],
        *,
        normalizer: normalizers.Normalizer | None = None,
        normalize_typography: bool = False,
        case_fallback: bool = False,
        characters: bool = False,
        ngrams: NgramRule | None = None,
        first_rare_id: int | None = None,
        word_pattern: str = WORD_PATTERN,
        model_max_length: int = DEFAULT_WINDOW,
    ) -> Self:
        """Build a tokenizer from a list of words.

        Args:
            words: The vocabulary, in order and without repeats.
            normalizer: Applied to a word before it is looked up, such as `normalizers.Lowercase()`.
            normalize_typography: Whether the vocabulary has curly quotes, dashes and ligatures in their plain forms.
            case_fallback: Whether a word that the vocabulary lacks is tried in lower case, and then with a capital.
            characters: Whether to emit `char_ids`.
            ngrams: The rule of `ngram_ids`, which fastText needs.
            first_rare_id: The id from which words are rare, for a model's `rare_word_dropout`.
            word_pattern: A regular expression that matches each word of raw text.
            model_max_length: The tokens in one window of a long text.

        Returns:
            The tokenizer.
        """
        backend, special_tokens = word_level_backend(words, normalizer)
        optional = ["char_ids"] if characters else []
        if ngrams is not None:
            optional.append("ngram_ids")
        return cls(
            tokenizer_object=backend,
            model_input_names=["input_ids", "attention_mask", "word_ids", *optional],
            model_max_length=model_max_length,
            word_pattern=word_pattern,
            word_width=WORD_WIDTH,
            first_rare_id=first_rare_id,
            normalize_typography=normalize_typography,
            case_fallback=case_fallback,
            ngrams=ngrams and ngrams._asdict(),
            split_special_tokens=True,
            **special_tokens,
        )

    @classmethod
    def from_hub(
        cls,
        source: str | os.PathLike[str] | PreTrainedTokenizerBase,
        *,
        characters: bool = False,
        word_pattern: str = WORD_PATTERN,
        as_stock: bool = False,
        **kwargs: Any,
    ) -> Self:
        """Take over a stock tokenizer's vocabulary.

        Args:
            source: The tokenizer, its folder or its Hub id.
            characters: Whether to emit `char_ids`.
            word_pattern: A regular expression that matches each word of raw text.
            as_stock: Whether it is for a model that was trained with the stock tokenizer. Such a tagger reads text
                without spaces in the stock pieces, and gets a space before every word that arrives split.
            **kwargs: Options for loading it, such as `revision`.

        Returns:
            A tokenizer with the stock one's vocabulary, which also emits `word_ids`. A `WordTokenizer` is returned
                unchanged.
        """
        refuse_misnamed_token(kwargs)
        stock = AutoTokenizer.from_pretrained(source, **kwargs) if isinstance(source, str | os.PathLike) else source
        if isinstance(stock, cls):
            return stock
        if not isinstance(stock, TokenizersBackend):
            raise UserError(f"{type(stock).__name__} cannot tell words apart; use a model that has a tokenizer.json.")
        special_tokens = stock.special_tokens_map
        special_tokens.setdefault("pad_token", stock.eos_token)  # GPT-2 has none
        added = ["word_ids", "char_ids"] if characters else ["word_ids"]
        tokenizer = cls(
            tokenizer_object=stock.backend_tokenizer,
            model_input_names=[*stock.model_input_names, *added],
            model_max_length=stock.model_max_length if stock.model_max_length < LARGE_INTEGER else DEFAULT_WINDOW,
            word_pattern=word_pattern,
            word_width=WORD_WIDTH,
            as_stock=as_stock,
            **special_tokens,
        )
        if names := stock.init_kwargs.get(NAME_LIST):
            tokenizer.init_kwargs[NAME_LIST] = names
        space_words(tokenizer.backend_tokenizer, in_every_script=as_stock)
        return tokenizer

    def add_words(self, counts: Mapping[str, int], min_count: int = 1, max_size: int | None = None) -> int:
        """Append the frequent words of a text that a vocabulary of whole words lacks, and return how many they are.

        `add_tokens` would also find them inside other words.
        """
        if not self.is_word_level:
            raise UserError("This tokenizer has subwords, with which it can spell any word. Leave it as it is.")
        backend, tokens = self.backend_tokenizer, self.tokens()
        frequent = frequent_words(respelled(counts, self._to_learn), backend.normalizer, min_count, max_size)
        new = [word for word in frequent if backend.token_to_id(self.listed_as(word)) is None]
        backend.model = word_level_model({word: at for at, word in enumerate(tokens + new)}, str(self.unk_token))
        return len(new)

    def _to_learn(self, word: str) -> str:
        return plain_spelling(word) if self.init_kwargs.get("normalize_typography") else word

    def save_splitting(self, splitting: Splitting) -> None:
        """Split raw text by these rules from now on."""
        pattern, cuts, split_into = splitting
        self.init_kwargs |= {"word_pattern": pattern, "word_cuts": cuts.settings(), "split_into": split_into}

    def add_pieces(self, other: "WordTokenizer") -> None:
        """Also emit what the model of another tokenizer reads. That vocabulary is saved with this one."""
        self.init_kwargs["pieces"] = {
            "tokenizer": other.backend_tokenizer.to_str(),
            "unknown_id": other.pad_token_id if other.unk_token_id is None else other.unk_token_id,
            "case_fallback": bool(other.init_kwargs.get("case_fallback")),
            "width": 1 if other.is_word_level else PIECE_WIDTH,
        }
        self._add_input("piece_ids")
        if "char_ids" in other.model_input_names:
            self.init_kwargs["word_width"] = other.init_kwargs["word_width"]
            self._add_input("char_ids")

    def add_attributes(self, templates: Templates) -> None:
        """Also emit what a traditional CRF reads. Words that come with extra columns are split only at spaces."""
        if not self.is_word_level:
            raise UserError("Feature templates read whole words, and this tokenizer splits them. Leave it out.")
        self.init_kwargs["attributes"] = templates.settings()
        if templates.num_columns:
            self.init_kwargs["word_pattern"] = SPACE_PATTERN
        self._add_input("attribute_ids")

    def _add_input(self, name: str) -> None:
        names = list(dict.fromkeys([*self.model_input_names, name]))
        self.model_input_names = self.init_kwargs["model_input_names"] = names

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Self:
        """Load a saved tokenizer.

        Args:
            pretrained_model_name_or_path: Its folder or Hub id.
            *args: Passed to the stock `from_pretrained`.
            **kwargs: Loading options, such as `revision`. An access token goes in `token`, and is refused under any
                other name.

        Returns:
            The tokenizer.
        """
        refuse_misnamed_token(kwargs)
        return super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        """Save the tokenizer, with the shim that its `auto_map` names."""
        remove_credentials(self.init_kwargs)
        self.init_kwargs["auto_map"] = {"AutoTokenizer": [None, f"{TOKENIZER_SHIM}.{type(self).__name__}"]}
        write_shim(save_directory, TOKENIZER_SHIM, [type(self)])
        return super().save_pretrained(save_directory, *args, **kwargs)

    def tokens(self) -> list[str]:
        """List the vocabulary by id, special tokens included."""
        return [self.backend_tokenizer.id_to_token(index) or "" for index in range(len(self))]

    def count_tokens(self, texts: Sequence[Sequence[str]]) -> list[list[int]]:
        """Count the tokens of every word of every text."""
        if self.is_word_level:
            return [[1] * len(words) for words in texts]
        distinct = list({word for words in texts for word in words})
        encoded = self([distinct], is_split_into_words=True, add_special_tokens=False, verbose=False)
        counts = dict(zip(distinct, np.bincount(encoded["word_ids"][0], minlength=len(distinct)).tolist(), strict=True))
        return [[counts[word] for word in words] for words in texts]

    def _encode_plus(
        self,
        text: Any,
        text_pair: Any = None,
        is_split_into_words: bool = False,
        return_tensors: str | None = None,
        **kwargs: Any,
    ) -> BatchEncoding:
        is_batch = not isinstance(text, str) and not (is_split_into_words and (not text or isinstance(text[0], str)))
        examples = _examples(text, text_pair, is_batch, is_split_into_words)  # each holds one text or a pair
        offsets = None
        if not is_split_into_words:
            split = [[self.split(part) for part in example] for example in examples]
            examples = [[part.words for part in example] for example in split]
            offsets = [[part.offsets for part in example] for example in split]

        sides = [[self.visible(words) for words in side] for side in zip(*examples, strict=True)]
        stock = super()._encode_plus(*sides, is_split_into_words=True, **kwargs)
        data, encodings = stock.data, stock.encodings
        sources = data.get("overflow_to_sample_mapping", range(len(examples)))
        data["word_ids"] = [[NO_WORD if word is None else word for word in row.word_ids] for row in encodings]
        if "special_tokens_mask" in data:
            data["word_numbers"] = [[word + 1 for word in row] for row in data["word_ids"]]
        if offsets is not None:
            encodings = [
                RawTextEncoding(row, offsets[source], [side[source] for side in sides])
                for row, source in zip(encodings, sources, strict=True)
            ]
            if "offset_mapping" in data:
                data["offset_mapping"] = [row.offsets for row in encodings]
        places, tables = self.spell(encodings, [examples[source] for source in sources])
        for name, table in tables.items():
            data[name] = [table[row] if return_tensors else table[row].tolist() for row in places]

        if return_tensors == "pt" and len({len(row) for row in encodings}) == 1:  # through numpy, for speed
            data = {name: torch.from_numpy(np.array(rows, dtype=np.int64)) for name, rows in data.items()}
        elif not is_batch and return_tensors is None and "overflow_to_sample_mapping" not in data:
            data = {name: rows[0] if isinstance(rows[0], list) else rows for name, rows in data.items()}
        return BatchEncoding(data, encodings, tensor_type=return_tensors)

    def pad(self, encoded_inputs: Any, *args: Any, **kwargs: Any) -> BatchEncoding:
        """Pad a batch. Examples that were encoded apart also get `ngram_ids` of one width."""
        if self.ngram_rule is not None and len(encoded_inputs):
            if not isinstance(encoded_inputs, Mapping):
                encoded_inputs = {name: [row[name] for row in encoded_inputs] for name in encoded_inputs[0]}
            if len(examples := encoded_inputs.get("ngram_ids", ())) and np.ndim(examples[0]) != 1:
                encoded_inputs = {**encoded_inputs, "ngram_ids": _widened(examples)}
        return super().pad(encoded_inputs, *args, **kwargs)

    def _pad(self, encoded_inputs: dict[str, Any], padding_side: str | None = None, **kwargs: Any) -> dict[str, Any]:
        padded = super()._pad(encoded_inputs, padding_side=padding_side, **kwargs)
        fillers = {"word_ids": NO_WORD, "word_numbers": 0, "char_ids": [0] * self.init_kwargs["word_width"]}
        fillers["ngram_ids"] = [0] * len(next(iter(padded.get("ngram_ids", ())), [0]))
        fillers["piece_ids"] = [0] * self.init_kwargs.get("pieces", {}).get("width", 0)
        if "attribute_ids" in padded:
            fillers["attribute_ids"] = self.spelling_tables([])["attribute_ids"][0].tolist()
        for name, filler in fillers.items():
            if name in padded:
                values = list(padded[name])
                padding = [filler] * (len(padded["input_ids"]) - len(values))
                padded[name] = values + padding if (padding_side or self.padding_side) == "right" else padding + values
        return padded


def _widened(examples: Sequence[Any]) -> list[list[list[int]]]:
    width = max((len(ids) for example in examples for ids in example), default=1)
    return [[[*map(int, ids), *[0] * (width - len(ids))] for ids in example] for example in examples]


def _examples(text: Any, text_pair: Any, is_batch: bool, is_split_into_words: bool) -> list[list[Any]]:
    """Bring every form of input that transformers allows to a list of examples, each a list of one or two texts."""
    if not is_batch:
        return [[text] if text_pair is None else [text, text_pair]]
    if len(text) == 0:
        raise UserError("The tokenizer got an empty batch; give it at least one text.")
    if text_pair is not None:
        if isinstance(text_pair, str) or len(text) != len(text_pair):
            raise UserError("`text` and `text_pair` must be lists of the same length.")
        return [list(pair) for pair in zip(text, text_pair, strict=True)]
    if is_split_into_words:
        return [list(item) if len(item) and not isinstance(item[0], str) else [item] for item in text]
    if any(not isinstance(item, str) and len(item) != 2 for item in text):
        raise UserError("The tokenizer got lists of words; pass is_split_into_words=True.")
    return [[item] if isinstance(item, str) else list(item) for item in text]
