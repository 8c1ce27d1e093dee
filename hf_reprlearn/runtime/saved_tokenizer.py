"""An exported model's tokenizer without transformers. It runs on both tokenizers 0.x and tokenizers 1."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models

from hf_reprlearn.tokenization.word_rules import WordRules

_WORD_SETTINGS = (
    *("word_pattern", "word_cuts", "split_into", "as_stock", "normalize_typography"),
    *("word_width", "case_fallback", "ngrams", "attributes", "name_list"),
)


def saved_attributes(tokenizer: Any) -> dict[str, Any]:
    """Gather what `SavedTokenizer` needs of any tokenizer of transformers that has a tokenizer.json."""
    names = WordRules.__annotations__.keys() - {"backend_tokenizer", "init_kwargs"}
    rules = {key: value for key, value in tokenizer.init_kwargs.items() if key in _WORD_SETTINGS}
    return {name: getattr(tokenizer, name) for name in sorted(names)} | {"init_kwargs": rules}


def open_tokenizer(path: Path, attributes: dict[str, Any]) -> WordRules:
    """Load a tokenizer.json with the `saved_attributes` of its export."""
    backend = Tokenizer.from_file(str(path))
    if hasattr(backend, "compile"):
        is_word_level = isinstance(backend.model, models.WordPiece) and backend.pre_tokenizer is None
        return CompiledTokenizer(backend.compile(), attributes | {"_is_word_level": is_word_level})
    return SavedTokenizer(backend, attributes)


class SavedTokenizer(WordRules):
    """A tokenizer without transformers. `attributes` are those that `WordRules` names."""

    def __init__(self, backend: Any, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, backend_tokenizer=backend)


@dataclass
class _Encoding:
    """The fields of a `tokenizers.Encoding` that prediction uses."""

    overflowing: bool
    ids: list[int] = field(default_factory=list)
    type_ids: list[int] = field(default_factory=list)
    word_ids: list[int | None] = field(default_factory=list)
    sequence_ids: list[int | None] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.ids)


class CompiledTokenizer(SavedTokenizer):
    """For tokenizers 1, which has no pre-split input and no word ids: encodes each word alone, and joins them."""

    _is_word_level: bool

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        options = {"add_special_tokens": False, "encode_special_tokens": self.split_special_tokens}
        return [
            each.ids for each in self.backend_tokenizer.encode_batch(texts, padding=None, truncation=None, **options)
        ]

    def _template(self, count: int) -> list[tuple[int | None, int]]:
        """Return the id and the type of each special token around one text or two, with None in a text's place."""
        (own,) = self._ids(["a"])
        found = self.backend_tokenizer.encode(["a", "a"] if count > 1 else "a", padding=None, truncation=None)
        slots = [(None if token in own else token, kind) for token, kind in zip(found.ids, found.type_ids, strict=True)]
        return [slot for key, run in groupby(slots) for slot in list(run)[:: len(own) if key[0] is None else 1]]

    @property
    def word_capacity(self) -> int:
        return self.model_max_length - len(self._template(1)) + 1

    @property
    def is_word_level(self) -> bool:
        return self._is_word_level

    def _knows(self, word: str) -> bool:
        return self._ids([word]) != [[self.backend_tokenizer.token_to_id(self.unk_token)]]

    def visible(self, words: Sequence[str]) -> list[str]:
        return [self._in_known_case(self.spelling(word)) for word in words]

    def encodings(self, inputs: Sequence[Any], is_split: bool, truncate: bool) -> list[Any]:
        examples = [each if isinstance(each, tuple) else (each,) for each in inputs]
        examples = examples if is_split else [tuple([text] for text in example) for example in examples]
        distinct = list({word: None for example in examples for words in example for word in words})
        unknown = [self.backend_tokenizer.token_to_id(self.unk_token or self.pad_token)] if is_split else []
        ids = {word: own or unknown for word, own in zip(distinct, self._ids(distinct), strict=True)}
        template, encodings = self._template(len(examples[0])), []
        room = self.model_max_length - len(template) + len(examples[0])
        for example in examples:
            texts = [[(token, at) for at, word in enumerate(words) for token in ids[word]] for words in example]
            encodings.append(encoding := _Encoding(truncate and sum(map(len, texts)) > room))
            remaining = enumerate(self._cut(texts, room) if encoding.overflowing else texts)
            for special, kind in template:
                number, tokens = next(remaining) if special is None else (None, [(special, None)])
                encoding.ids += [token for token, _ in tokens]
                encoding.word_ids += [word for _, word in tokens]
                encoding.type_ids += [kind] * len(tokens)
                encoding.sequence_ids += [number] * len(tokens)
        return encodings

    def _cut(self, texts: list[list[Any]], room: int) -> list[list[Any]]:
        """Truncate to `room` tokens, the longer text first. An odd token goes to the longer, or else to the second."""
        sizes = [room]
        if len(texts) > 1:
            first, second = map(len, texts)
            shorter = min(first, second, room // 2)
            sizes = [shorter, room - shorter] if first <= second else [room - shorter, shorter]
        is_left = self.truncation_side == "left"
        return [
            text[max(len(text) - size, 0) :] if is_left else text[:size]
            for text, size in zip(texts, sizes, strict=True)
        ]
