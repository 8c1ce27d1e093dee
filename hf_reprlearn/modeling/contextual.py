"""The layers of a frozen model as inputs of a task's own (Peters et al. 2017 and 2018; McCann et al. 2017)."""

import copy
import hashlib
import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from huggingface_hub.dataclasses import strict
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from transformers import CONFIG_MAPPING, AutoModel, PreTrainedModel

from hf_reprlearn.modeling.embedder import EmbedderConfig, required
from hf_reprlearn.modeling.feature_cache import FeatureCache, checksum_of
from hf_reprlearn.modeling.private_api import attention_implementation
from hf_reprlearn.nn.private_api import ReplicatedModule
from hf_reprlearn.nn.scalar_mix import ScalarMix
from hf_reprlearn.text.windows import batches_by_length, cut_windows

CONTEXTUAL_KEYS = {"contextual_layers", "contextual_dropout", "contextual_l2_penalty", "contextual_output"}
LAYERS = ("all", "top")
_PIECES_AT_ONCE = 2048


@strict
class ContextualConfig(EmbedderConfig):
    """The fields of a model that can take contextual features, beside those of `EmbedderConfig`.

    Args:
        contextual_source: The frozen contextual model's config, layers, special ids and window, as a dictionary that a
            recipe's `contextual_model` fills in. None means no contextual features.
        contextual_layers: "all" learns a mix of its layers, as for ELMo. "top" takes the last, as TagLM and CoVe do.
        contextual_dropout: Dropout on the mix.
        contextual_l2_penalty: The coefficient of an L2 penalty on the mix's weights, which pulls the mix towards the
            mean of the layers.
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
    """Some words: their `piece_ids`, and their `char_ids` if the frozen encoder reads those.

    They are on the host, so that cutting and batching them never waits for a GPU.
    """

    pieces: NDArray[np.int64]
    characters: NDArray[np.int64] | None

    def checksum(self) -> bytes:
        return hashlib.sha256(b"".join(ids.tobytes() for ids in self if ids is not None)).digest()

    def part(self, start: int, end: int) -> "Text":
        return Text(self.pieces[start:end], None if self.characters is None else self.characters[start:end])


def _precision(device: torch.device) -> bytes:
    """Name any type of autocast, so that the cache never gives its rounded features to a run at another precision."""
    is_mixed = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    return str(torch.get_autocast_dtype(device.type)).encode() if is_mixed else b""


class FrozenEncoder(ReplicatedModule):
    """Gives each word the mean of its pieces in each layer. It never trains, and has no dropout.

    Every vector is normalised, as the paper suggests (section 3.2): a Hub model's layers differ a hundredfold in size.
    """

    export_obstacle = "a frozen contextual model"

    def __init__(self, source: Source, only_top: bool, attention: str | None = None) -> None:
        super().__init__()
        self.source = source
        self.layers = source.layers[-1:] if only_top else source.layers
        config = CONFIG_MAPPING[source.config["model_type"]].from_dict(copy.deepcopy(source.config))
        self.model: PreTrainedModel = AutoModel.from_config(config, attn_implementation=attention)
        self.size = self.model.config.hidden_size
        self.cache: FeatureCache | None = None
        self._has_hooks = False
        self.eval()

    @torch.no_grad()
    def before_replication(self) -> None:
        """Read one token, at which a stock model installs the hooks that collect its hidden states.

        The replicas of `DataParallel` share their hooks. Each would add them again, and layers would then repeat.
        """
        if not self._has_hooks and not self.model.config.uses_characters:  # no stock model does
            self._run([Text(np.ones((1, 1), np.int64), None)], self.model.device)
        self._has_hooks = True

    def __getstate__(self) -> dict[str, Any]:
        self._has_hooks = False  # they are taken off to be pickled
        return super().__getstate__()

    def train(self, mode: bool = True) -> Self:
        """Stay frozen and in evaluation mode. `from_pretrained` unfreezes all weights, and then calls this."""
        return super().train(False).requires_grad_(False)

    def cache_in(self, folder: str | os.PathLike[str], max_bytes: int) -> None:
        """Cache each distinct text's features in this folder, in float16. This is not saved with the model."""
        source = checksum_of(self.model, json.dumps([self.source, self.layers], sort_keys=True))
        self.cache = FeatureCache(folder, source, max_bytes)

    @torch.no_grad()
    def forward(self, texts: Sequence[Text], device: torch.device) -> Tensor:
        """Return `(words, layers, size)` for the words of all the texts, on the device that the model reads from."""
        keys = [text.checksum() + _precision(device) for text in texts]
        distinct = dict(zip(keys, texts, strict=True))
        if self.cache is None:
            read = dict(zip(distinct, self._read(list(distinct.values()), device), strict=True))
            return torch.cat([read[key] for key in keys])
        stored = self.cache.get(list(distinct))
        if missing := [key for key in distinct if key not in stored]:
            vectors = self._read([distinct[key] for key in missing], device)
            parts = np.split(torch.cat(vectors).half().cpu().numpy(), np.cumsum(list(map(len, vectors)))[:-1])
            self.cache.put(new := {key: part.tobytes() for key, part in zip(missing, parts, strict=True)})
            stored |= new  # so that a hit and a miss train alike
        joined = torch.frombuffer(bytearray().join(stored[key] for key in keys), dtype=torch.float16)
        return joined.view(-1, len(self.layers), self.size).to(device)

    def _read(self, texts: Sequence[Text], device: torch.device) -> list[Tensor]:
        """Return `(words, layers, size)` for each text. A long text is read in overlapping windows."""
        room = self.source.window - len(self.source.opening) - len(self.source.closing)
        windows = [cut_windows((text.pieces > 0).sum(1).tolist(), room, room // 4) for text in texts]
        parts = [text.part(each.start, each.end) for text, own in zip(texts, windows, strict=True) for each in own]
        read: dict[int, Tensor] = {}
        for batch in batches_by_length([int(np.count_nonzero(part.pieces)) for part in parts], _PIECES_AT_ONCE):
            read.update(zip(batch, self._run([parts[index] for index in batch], device), strict=True))
        results = (read.pop(index) for index in range(len(parts)))
        return [
            torch.cat([next(results)[each.keep_start - each.start : each.keep_end - each.start] for each in own])
            for own in windows
        ]

    def _run(self, parts: Sequence[Text], device: torch.device) -> Sequence[Tensor]:
        table, lengths = torch.from_numpy(self._table(parts)).to(device), [len(part.pieces) for part in parts]
        input_ids, mask, words = (table[..., column].contiguous() for column in range(3))
        inputs = {} if parts[0].characters is None else {"char_ids": table[..., 3:].contiguous()}
        states = self.model(input_ids, mask, **inputs, output_hidden_states=True, return_dict=True).hidden_states
        layers = torch.stack([states[layer].to(device).float() for layer in self.layers], dim=2).flatten(0, 1)
        words = words.flatten()
        sums = layers.new_zeros(1 + sum(lengths), *layers.shape[1:]).index_add_(0, words, layers)[1:]
        counts = layers.new_zeros(1 + sum(lengths)).index_add_(0, words, layers.new_ones(len(words)))[1:]
        return functional.layer_norm(sums / counts[:, None, None], (self.size,)).split(lengths)

    def _table(self, parts: Sequence[Text]) -> NDArray[np.int64]:
        """Lay a batch out as one array, `(parts, length, 3 + word_width)`, which moves to a device at once.

        Each piece has its id, its mask, its word's number in the batch (0 for none), and any `char_ids`.
        """
        opening, closing = self.source.opening, self.source.closing
        length = len(opening) + max(np.count_nonzero(part.pieces) for part in parts) + len(closing)
        width = 0 if parts[0].characters is None else parts[0].characters.shape[1]
        table, first_word = np.zeros((len(parts), length, 3 + width), np.int64), 1
        for row, (pieces, characters) in zip(table, parts, strict=True):
            words = pieces.nonzero()[0]
            ids, inner = [*opening, *(pieces[pieces > 0] - 1), *closing], slice(len(opening), len(opening) + len(words))
            row[: len(ids), 0], row[: len(ids), 1], row[inner, 2] = ids, 1, first_word + words
            if characters is not None:
                row[inner, 3:] = characters[words]
            first_word += len(pieces)
        return table


class ContextualMixin:
    """For a model whose config is a `ContextualConfig`. It comes before the base."""

    config: Any

    def get_correct_attn_implementation(self, requested_attention: str | None, *args: Any, **kwargs: Any) -> Any:
        """Leave `attn_implementation` for the frozen model to choose, accept or refuse, if there is one."""
        if self.config.contextual_source:
            return requested_attention
        return super().get_correct_attn_implementation(requested_attention, *args, **kwargs)  # type: ignore[misc]


class ContextualFeatures(nn.Module):
    """A mix of a frozen encoder's layers for a model's input, and perhaps another for its output (section 3.3).

    The paper joins the second to the output. Here it is projected and added, so that the output keeps its width.
    """

    def __init__(self, owner: PreTrainedModel) -> None:
        super().__init__()
        config = owner.config
        source, only_top = Source(**config.contextual_source), config.contextual_layers == "top"
        self.frozen = FrozenEncoder(source, only_top, attention_implementation(owner))
        self.output_size = self.frozen.size
        self.l2_penalty = config.contextual_l2_penalty
        self.mixes = nn.ModuleList(
            ScalarMix(len(self.frozen.layers), config.contextual_dropout) for _ in range(1 + config.contextual_output)
        )
        self.projection = nn.Linear(self.output_size, config.hidden_size, False) if config.contextual_output else None

    def penalty(self) -> Tensor:
        weights = torch.stack([cast(ScalarMix, mix).weights for mix in self.mixes])
        return self.l2_penalty * weights.float().square().sum()

    def forward(self, piece_ids: Tensor | None, char_ids: Tensor | None, mask: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return `(batch, length, output_size)`, and any `(batch, length, hidden_size)`. Both are zero outside words.

        A token without pieces separates two texts, each of which is read alone.
        """
        piece_ids = required("piece_ids", piece_ids)
        is_word = mask & (piece_ids[..., 0] > 0)
        texts = self._texts(piece_ids, char_ids, mask)
        layers = torch.zeros(0, len(self.frozen.layers), self.output_size, device=mask.device)
        if texts:
            layers = self.frozen(texts, mask.device)
        numbers = is_word.flatten().cumsum(0).view_as(is_word) * is_word  # of each word, from 1

        def in_place(vectors: Tensor) -> Tensor:
            return functional.embedding(numbers, functional.pad(vectors, (0, 0, 1, 0)), padding_idx=0)

        at_input = in_place(self.mixes[0](layers))
        return at_input, None if self.projection is None else in_place(self.projection(self.mixes[1](layers)))

    def _texts(self, piece_ids: Tensor, char_ids: Tensor | None, mask: Tensor) -> list[Text]:
        """Bring a batch's ids to the host, all at once, and cut them into texts."""
        reads_characters, width = self.frozen.model.config.uses_characters, piece_ids.size(2)
        columns = [mask[..., None].long(), piece_ids, *([required("char_ids", char_ids)] if reads_characters else [])]
        table = torch.cat(columns, dim=2).cpu().numpy()
        is_real, has_pieces = table[..., 0] > 0, table[..., 1] > 0
        is_word, rows = is_real & has_pieces, np.arange(len(table))[:, None]
        numbers = (rows * (mask.size(1) + 1) + (is_real & ~has_pieces).cumsum(1))[is_word]  # equal within a text
        texts = np.split(table[is_word][:, 1:], np.flatnonzero(np.diff(numbers)) + 1) if len(numbers) else []
        return [Text(words[:, :width], words[:, width:] if reads_characters else None) for words in texts]
