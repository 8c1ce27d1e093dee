"""The layers of a frozen model as inputs of a task's own (Peters et al. 2017 and 2018; McCann et al. 2017)."""

import copy
import hashlib
import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModel, PreTrainedModel

from hf_reprlearn.modeling.embedder import EmbedderConfig, required
from hf_reprlearn.modeling.feature_cache import FeatureCache, checksum_of
from hf_reprlearn.modeling.stock_layout import built_with
from hf_reprlearn.nn.scalar_mix import ScalarMix
from hf_reprlearn.ops.packing import Packing
from hf_reprlearn.text.windows import batches_by_length, cut_windows

CONTEXTUAL_KEYS = {"contextual_layers", "contextual_dropout", "contextual_l2_penalty", "contextual_output"}
LAYERS = ("all", "top")
_PIECES_AT_ONCE = 2048


@strict
class ContextualConfig(EmbedderConfig):
    """The fields of a model that can take contextual features, beside those of `EmbedderConfig`.

    Args:
        contextual_source: The `Source` of the features as a dictionary, or None for no features.
        contextual_layers: "all" learns a mix of its layers, as for ELMo. "top" takes the last, as TagLM and CoVe do.
        contextual_dropout: Dropout on the mix.
        contextual_l2_penalty: The weight of the squares of the mix's weights in the loss. It pulls towards the mean.
        contextual_output: Whether a second mix also joins the output of the first recurrent encoder.
    """

    not_in_recipes = EmbedderConfig.not_in_recipes | {"contextual_source"}
    minimums = EmbedderConfig.minimums | {"contextual_l2_penalty": 0}

    contextual_source: dict | None = None
    contextual_layers: str = "all"
    contextual_dropout: float | int = 0.5
    contextual_l2_penalty: float | int = 0.001
    contextual_output: bool = False

    def validate_layers(self) -> None:
        self.check_choices(contextual_layers=LAYERS)

    def unread_fields(self) -> set[str]:
        return super().unread_fields() | (set() if self.contextual_source else {"contextual_source", *CONTEXTUAL_KEYS})


class Source(NamedTuple):
    """How to build and to run a frozen encoder.

    Args:
        config: Its config as a dictionary.
        layers: Which of its `hidden_states` are as wide as the last.
        opening: The special ids before a text.
        closing: Those after it.
        window: The most ids that it reads at once.
    """

    config: dict[str, Any]
    layers: list[int]
    opening: list[int]
    closing: list[int]
    window: int


class Text(NamedTuple):
    """Some words: their `piece_ids`, and their `char_ids` if the frozen encoder reads those."""

    pieces: Tensor
    characters: Tensor | None

    def checksum(self) -> bytes:
        return hashlib.sha256(b"".join(ids.cpu().numpy().tobytes() for ids in self if ids is not None)).digest()

    def part(self, start: int, end: int) -> "Text":
        return Text(self.pieces[start:end], None if self.characters is None else self.characters[start:end])


class FrozenEncoder(nn.Module):
    """Gives each word the mean of its pieces in each layer. It never trains, and has no dropout.

    Every vector is normalised, as the paper suggests (section 3.2): a Hub model's layers differ a hundredfold in size.
    """

    def __init__(self, source: Source, only_top: bool) -> None:
        super().__init__()
        self.source = source
        self.layers = source.layers[-1:] if only_top else source.layers
        self.model = self._build()
        self.size = self.model.config.hidden_size
        self.cache: FeatureCache | None = None
        self.eval()

    def _build(self) -> PreTrainedModel:
        return AutoModel.from_config(AutoConfig.for_model(**copy.deepcopy(self.source.config)))

    def __getstate__(self) -> dict[str, Any]:
        """Pickle a copy of the stock model, which keeps unpicklable hooks once it has returned hidden states."""
        twin = built_with(self._build, self.model.state_dict()).to(self.model.device, self.model.dtype)
        return super().__getstate__() | {"_modules": {"model": twin.requires_grad_(False)}}

    def train(self, mode: bool = True) -> Self:
        """Stay frozen and in evaluation mode. `from_pretrained` unfreezes all weights, and then calls this."""
        return super().train(False).requires_grad_(False)

    def cache_in(self, folder: str | os.PathLike[str], max_bytes: int) -> None:
        """Cache each distinct text's features in this folder, in float16. This is not saved with the model."""
        source = checksum_of(self.model, json.dumps([self.source, self.layers], sort_keys=True))
        self.cache = FeatureCache(folder, source, max_bytes)

    @torch.no_grad()
    def forward(self, texts: Sequence[Text]) -> Tensor:
        """Return `(words, layers, size)` for the words of all the texts."""
        keys, device = [text.checksum() for text in texts], texts[0].pieces.device
        distinct, found = dict(zip(keys, texts, strict=True)), {}
        for key, stored in self.cache.get(list(distinct)).items() if self.cache else ():
            vectors = torch.frombuffer(bytearray(stored), dtype=torch.float16)
            found[key] = vectors.view(-1, len(self.layers), self.size).to(device)
        missing = [key for key in distinct if key not in found]
        new = dict(zip(missing, self._read([distinct[key] for key in missing]), strict=True))
        if self.cache and new:
            new = {key: vectors.half() for key, vectors in new.items()}  # so that a hit and a miss train alike
            self.cache.put({key: vectors.cpu().numpy().tobytes() for key, vectors in new.items()})
        found |= new
        return torch.cat([found[key] for key in keys])

    def _read(self, texts: Sequence[Text]) -> list[Tensor]:
        """Return `(words, layers, size)` for each text. A long text is read in overlapping windows."""
        room = self.source.window - len(self.source.opening) - len(self.source.closing)
        windows = [cut_windows((text.pieces > 0).sum(1).tolist(), room, room // 4) for text in texts]
        parts = [text.part(each.start, each.end) for text, own in zip(texts, windows, strict=True) for each in own]
        read: dict[int, Tensor] = {}
        for batch in batches_by_length([int((part.pieces > 0).sum()) for part in parts], _PIECES_AT_ONCE):
            read.update(zip(batch, self._run([parts[index] for index in batch]), strict=True))
        results = (read.pop(index) for index in range(len(parts)))
        return [
            torch.cat([next(results)[each.keep_start - each.start : each.keep_end - each.start] for each in own])
            for own in windows
        ]

    def _run(self, parts: Sequence[Text]) -> Sequence[Tensor]:
        rows: dict[str, list[Tensor]] = {"input_ids": [], "attention_mask": [], "char_ids": [], "words": []}
        ends, total = (len(self.source.opening), len(self.source.closing)), 0
        for pieces, characters in parts:
            words = (pieces > 0).nonzero()[:, 0]  # each piece's
            opening, closing = pieces.new_tensor(self.source.opening), pieces.new_tensor(self.source.closing)
            rows["input_ids"].append(ids := torch.cat([opening, pieces[pieces > 0] - 1, closing]))
            rows["attention_mask"].append(torch.ones_like(ids))
            rows["words"].append(functional.pad(1 + total + words, ends))  # 0 gathers what belongs to no word
            if characters is not None:
                rows["char_ids"].append(functional.pad(characters[words], (0, 0, *ends)))
            total += len(pieces)
        inputs = {name: pad_sequence(values, batch_first=True) for name, values in rows.items() if values}
        words = inputs.pop("words").flatten()
        states = self.model(**inputs, output_hidden_states=True, return_dict=True).hidden_states
        layers = torch.stack([states[layer].float() for layer in self.layers], dim=2).flatten(0, 1)
        sums = layers.new_zeros(1 + total, *layers.shape[1:]).index_add_(0, words, layers)[1:]
        means = sums / words.bincount()[1:, None, None]
        return functional.layer_norm(means, (self.size,)).split([len(part.pieces) for part in parts])


class ContextualFeatures(nn.Module):
    """A mix of a frozen encoder's layers for a model's input, and perhaps another for its output (section 3.3).

    The paper joins the second to the output. Here it is projected and added, so that the output keeps its width.
    """

    def __init__(self, config: ContextualConfig) -> None:
        super().__init__()
        self.frozen = FrozenEncoder(Source(**config.contextual_source or {}), config.contextual_layers == "top")
        self.output_size = self.frozen.size
        self.l2_penalty = config.contextual_l2_penalty
        self.mixes = nn.ModuleList(
            ScalarMix(len(self.frozen.layers), config.contextual_dropout) for _ in range(1 + config.contextual_output)
        )
        self.projection = nn.Linear(self.output_size, config.hidden_size, False) if config.contextual_output else None

    def penalty(self) -> Tensor:
        weights = torch.stack([mix.get_parameter("weights") for mix in self.mixes])
        return self.l2_penalty * weights.float().square().sum()

    def forward(self, piece_ids: Tensor | None, char_ids: Tensor | None, mask: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return `(batch, length, output_size)`, and any `(batch, length, hidden_size)`. Both are zero outside words.

        A token without pieces separates two texts, each of which is read alone.
        """
        piece_ids = required("piece_ids", piece_ids)
        is_word = mask & (piece_ids[..., 0] > 0)
        packing, rows = Packing(len(mask), mask.size(1), is_word), torch.arange(len(mask), device=mask.device)[:, None]
        numbers = packing.pack(rows * (mask.size(1) + 1) + (mask & ~is_word).cumsum(1))  # equal within a text
        lengths = numbers.unique_consecutive(return_counts=True)[1].tolist()
        layers = torch.zeros(0, len(self.frozen.layers), self.output_size, device=mask.device)
        if lengths:
            characters: Sequence[Tensor | None] = [None] * len(lengths)
            if self.frozen.model.config.uses_characters:
                characters = packing.pack(required("char_ids", char_ids)).split(lengths)
            layers = self.frozen(list(map(Text, packing.pack(piece_ids).split(lengths), characters)))
        at_input = packing.unpack(self.mixes[0](layers))
        return at_input, None if self.projection is None else packing.unpack(self.projection(self.mixes[1](layers)))
