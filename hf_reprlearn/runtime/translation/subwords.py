"""A translator's tokenizer without transformers. It adds no special tokens, since those depend on the language."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from tokenizers import Tokenizer

from hf_reprlearn.errors import UserError


class FileSubwords:
    """A tokenizer.json, under tokenizers 0.x or 1."""

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        self.backend = cast(Any, Tokenizer.from_file(str(path)))
        self.options: dict[str, Any] = {"add_special_tokens": False}
        self.is_compiled = hasattr(self.backend, "compile")
        if self.is_compiled:
            self.backend = self.backend.compile()
            self.options |= {"encode_special_tokens": settings["split_special_tokens"]}
            self.options |= {"padding": None, "truncation": None}
        else:
            self.backend.encode_special_tokens = settings["split_special_tokens"]
            self.backend.no_padding()
            self.backend.no_truncation()

    def ids(self, text: str, is_target: bool) -> list[int]:
        return list(self.backend.encode(text, **self.options).ids)

    def offsets(self, text: str) -> list[tuple[int, int]]:
        if self.is_compiled:
            raise UserError("An alignment needs the places of tokens. Install a release of tokenizers before 1.0.")
        return self.backend.encode(text, **self.options).offsets

    def text(self, ids: Sequence[int]) -> str:
        return self.backend.decode(ids, skip_special_tokens=True)


class PieceSubwords:
    """SentencePiece under a vocabulary with other ids, as Marian and M2M-100 have it.

    Args:
        folder: Holds the `piece_files` of the settings: the source's model and the target's.
        settings: The `tokenizer` of export.json.
        tokens: The vocabulary, by id.
    """

    def __init__(self, folder: Path, settings: Mapping[str, Any], tokens: Sequence[str]) -> None:
        try:
            from sentencepiece import SentencePieceProcessor
        except ImportError as error:
            raise UserError("This model's tokenizer needs sentencepiece: pip install sentencepiece") from error
        self.models = [SentencePieceProcessor(model_file=str(folder / name)) for name in settings["piece_files"]]
        self.tokens, self.id_of = tokens, {token: at for at, token in enumerate(tokens)}
        self.unknown_id, self.special_ids = settings["unknown_id"], set(settings["special_ids"])
        added = [] if settings["split_special_tokens"] else sorted(settings["added_tokens"], key=len, reverse=True)
        self.added = re.compile(f"({'|'.join(map(re.escape, added)) or '(?!)'})")
        self.opening = re.compile(r"(>>.*?<<)?(.*)" if settings["has_target_marks"] else r"()(.*)", re.DOTALL)

    def ids(self, text: str, is_target: bool) -> list[int]:
        pieces = []
        for at, part in enumerate(self.added.split(text)):
            mark, rest = (part, "") if at % 2 else self.opening.findall(part)[0]
            pieces += [mark] * bool(mark) + self.models[is_target].encode(rest, out_type=str)
        return [self.id_of.get(piece, self.unknown_id) for piece in pieces]

    def offsets(self, text: str) -> list[tuple[int, int]]:
        raise UserError("An alignment needs the places of tokens, which this model's tokenizer does not give.")

    def text(self, ids: Sequence[int]) -> str:
        pieces = [self.tokens[each] for each in ids if each not in self.special_ids]
        return self.models[0].decode_pieces(pieces).replace("▁", " ")  # a piece that this model lacks keeps its mark
