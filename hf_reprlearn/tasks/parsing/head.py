"""The mixin that puts a dependency parser on any encoder (Dozat & Manning 2017)."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedConfig
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.modeling.auto import OwnAutoModel
from hf_reprlearn.modeling.head_inputs import refuse_withheld_labels
from hf_reprlearn.modeling.word_heads import WordFeaturesMixin
from hf_reprlearn.nn.biaffine import Biaffine
from hf_reprlearn.nn.dropout import VariationalDropout
from hf_reprlearn.ops.masking import reorder
from hf_reprlearn.runtime.word_features import LEAK

TASK = "dependency-parsing"

_IMPOSSIBLE = -3e4  # which float16 can hold
_REACH = 32  # arcs of this length and more share their bias


class AutoModelForDependencyParsing(OwnAutoModel):
    """Loads or builds a dependency parser, which gives each word a head, a relation and a part of speech."""


class ParserSettings(NamedTuple):
    """A config's `parser_settings`. The sizes and the dropout are the paper's.

    Attributes:
        arc_size: The width of a word's vectors as the dependent and as the head of an arc.
        relation_size: The same for relations, which are the config's labels.
        parser_dropout: Dropout on those four vectors.
        decoding: "mst" for the maximum spanning tree, or "eisner" for the best tree without crossing arcs.
        split_into: A rule that finds the sentences of raw text, in place of the segmenter.
        tags: The parts of speech.
        segmenter: The settings of the `Segmenter` that splits raw text. With None, the tokenizer's rules do.
        segmenter_size: The number of its weights.
        multiwords: How multiword tokens are expanded.
    """

    arc_size: int = 500
    relation_size: int = 100
    parser_dropout: float = 0.33
    decoding: str = "mst"
    split_into: str | None = None
    tags: list[str] = []
    segmenter: dict[str, Any] | None = None
    segmenter_size: int = 0
    multiwords: dict[str, Any] = {}


@dataclass
class ParserOutput(ModelOutput):
    """What a parser returns. The pipeline makes trees of these scores.

    Attributes:
        loss: The cross-entropy of each head, relation and part of speech, if `labels` were given.
        logits: `(batch, length, relations)`, at each word's first token: its relation to the head that `labels` give,
            or without them to the one that scores best.
        tag_logits: `(batch, length, tags)`, at each word's first token.
        arc_logits: `(batch, length, 1 + length)`, at each word's first token: the scores of the root, the first word,
            the second, and so on as its head.
        hidden_states: With `output_hidden_states`, the encoder's states at each layer.
        attentions: With `output_attentions`, the attention weights of each layer, if the encoder has any.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    tag_logits: Tensor | None = None
    arc_logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class BiaffineParser(nn.Module):
    """The head's layers. `runtime.parsing.trees.TreeScorer` computes the same in NumPy.

    The paper reads given parts of speech, and a token for the root. Here the parts of speech are predicted, the root
    is a learnt vector, and an arc has a bias for its length and direction.
    """

    def __init__(self, hidden_size: int, num_relations: int, settings: ParserSettings) -> None:
        super().__init__()
        self.sizes = [settings.arc_size] * 2 + [settings.relation_size] * 2
        self.features = nn.Linear(hidden_size, sum(self.sizes) + len(settings.tags))
        self.dropout = VariationalDropout(settings.parser_dropout)
        self.arcs, self.relations = Biaffine(settings.arc_size), Biaffine(settings.relation_size, num_relations)
        self.root = nn.Parameter(torch.zeros(settings.arc_size + settings.relation_size))
        self.distances = nn.Parameter(torch.zeros(2 * _REACH + 1))

    def reset_parameters(self) -> None:
        nn.init.normal_(self.root, std=0.1)
        nn.init.zeros_(self.distances)

    def forward(self, vectors: Tensor, mask: Tensor, heads: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """Score arcs, relations and tags for `(batch, words, hidden)`. Relations are to `heads`, or the best ones."""
        features, end = self.features(vectors), sum(self.sizes)
        parts = self.dropout(functional.leaky_relu(features[..., :end], LEAK)).split(self.sizes, 2)
        roots = self.root.to(features.dtype).expand(len(vectors), 1, -1).split(self.sizes[1:3], 2)
        arc_heads, relation_heads = (torch.cat(pair, 1) for pair in zip(roots, parts[1::2], strict=True))
        steps = torch.arange(mask.size(1), device=mask.device)
        distances = steps - steps[:, None]
        arcs = self.arcs.all_pairs(parts[0], arc_heads)[:, :, 0]
        arcs = arcs + functional.pad(self.distances[distances.clamp(-_REACH, _REACH) + _REACH], (1, 0))
        is_possible = functional.pad(mask[:, None] & (distances != 0), (1, 0), value=True)
        arcs = arcs.masked_fill(~is_possible, _IMPOSSIBLE)
        relations = self.relations(parts[2], reorder(relation_heads, arcs.argmax(2) if heads is None else heads))
        return arcs, relations, features[..., end:]


class DependencyParsingMixin(WordFeaturesMixin):
    """Each word chooses its head, its relation and its part of speech, by a softmax each."""

    auto_class = AutoModelForDependencyParsing
    task = TASK
    settings_field = "parser_settings"
    settings_class = ParserSettings
    shaping_settings = ("arc_size", "relation_size")
    fixed_fields = WordFeaturesMixin.fixed_fields | {
        "keys_to_ignore_at_inference": ["arc_logits", "emissions", "tags", "hidden_states", "attentions"]
    }

    segmenter_weights: Tensor | None

    def build_head(self) -> None:
        config, size = self.config, self.settings.segmenter_size
        self.dropout = nn.Dropout(config.classifier_dropout)
        self.parser = BiaffineParser(config.hidden_size, config.num_labels, self.settings)
        self.register_buffer("segmenter_weights", torch.zeros(size) if size else None)

    @classmethod
    def continued_settings(
        cls, saved: PreTrainedConfig, settings: dict[str, Any], defaults: Collection[str], grow: bool
    ) -> dict[str, Any]:
        """Keep a saved parser's parts of speech, for `set_tags` to grow. From any other model, take no segmenter."""
        settings = super().continued_settings(saved, settings, defaults, grow)
        if saved.task != TASK:
            settings["parser_settings"] |= {"segmenter": None, "segmenter_size": 0, "multiwords": {}}
        elif grow:
            settings["parser_settings"]["tags"] = saved.parser_settings["tags"]
        return settings

    @classmethod
    def head_shape(cls, config: Mapping[str, Any]) -> Any:
        return super().head_shape(config), (config.get("parser_settings") or {}).get("tags")

    def copy_fitting_heads(self, saved: Mapping[str, Any], load: Callable[[], Any]) -> list[str]:
        """A new head keeps the segmenter."""
        if self.segmenter_weights is not None:
            self.segmenter_weights.copy_(load().segmenter_weights)
        return []

    @torch.no_grad()
    def set_tags(self, tags: list[str]) -> None:
        """Predict these parts of speech. A known one keeps its weights, and a new one starts as the mean of those."""
        known, old, first = self.settings.tags, self.parser.features, sum(self.parser.sizes)
        new = nn.Linear(old.in_features, first + len(tags), device=old.weight.device, dtype=old.weight.dtype)
        for before, after in zip(old.parameters(), new.parameters(), strict=True):
            after[:first] = before[:first]
            for row, tag in enumerate(tags if known else (), first):
                after[row] = before[first + known.index(tag)] if tag in known else before[first:].mean(0)
        self.parser.features = new
        self.config.parser_settings = self.settings._replace(tags=tags)._asdict()

    def set_segmentation(
        self, weights: NDArray[np.float32] | None, segmenter: dict[str, Any] | None, multiwords: dict[str, Any]
    ) -> None:
        """Record how raw text becomes words: by a `Segmenter` with these weights, or with None by rules."""
        self.segmenter_weights = None if weights is None else torch.tensor(weights, device=self.parser.root.device)
        size = 0 if weights is None else len(weights)
        settings = self.settings._replace(segmenter=segmenter, segmenter_size=size, multiwords=multiwords)
        self.config.parser_settings = settings._asdict()

    def feature_layer(self) -> nn.Linear:
        return self.parser.features

    def head_weights(self) -> dict[str, Tensor]:
        parser = self.parser
        tensors = {"arcs": parser.arcs.weight, "relations": parser.relations.weight, "root": parser.root}
        segmenter = {} if self.segmenter_weights is None else {"segmenter": self.segmenter_weights}
        return {**tensors, "distances": parser.distances, **segmenter}

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        char_ids: Tensor | None = None,
        word_ids: Tensor | None = None,
        piece_ids: Tensor | None = None,
        labels: Tensor | None = None,
        teacher_choices: Tensor | None = None,
        teacher_weights: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> ParserOutput:
        """Score the heads, relations and parts of speech in a batch of sentences. The pipeline decodes trees.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            token_type_ids: The segment of each token, `(batch, length)`, if the tokenizer gives them.
            char_ids: The spelling of each token's word, `(batch, length, word_width)`, for an encoder that reads
                characters.
            word_ids: The index of each token's word, `(batch, length)`, and -1 at special tokens and padding.
            piece_ids: Each word's token ids for a frozen contextual model, `(batch, length, pieces)`, if there is one.
            labels: `(batch, length, 3)`, and -100 except at each word's first token. There they are the number of its
                head, counted from 1 with 0 for the root, and the ids of its relation and its part of speech. Any other
                negative value is unknown.
            teacher_choices: For distillation, a teacher's likeliest values of those three,
                `(batch, length, 3, choices)`. They replace `labels` in the loss.
            teacher_weights: The weight of each choice in the loss, in the same shape.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`.
            **kwargs: Passed to the encoder, such as `output_hidden_states`. An argument that it has no use for is
                refused.

        Returns:
            `arc_logits`, `(batch, length, 1 + length)`, the relations' `logits`, `(batch, length, relations)`,
                `tag_logits`, `(batch, length, tags)`, and with `labels` the `loss`.
        """
        refuse_withheld_labels(self, labels, num_items_in_batch, "the arcs and the parts of speech")
        inputs = {"token_type_ids": token_type_ids, "char_ids": char_ids, "piece_ids": piece_ids}
        encoded, words = self.read(input_ids, attention_mask, word_ids, inputs_embeds=inputs_embeds, **inputs, **kwargs)
        heads = None if labels is None else words.gather(labels)[..., 0].clamp(min=0)
        scores = self.parser(self.dropout(words.vectors(encoded.last_hidden_state)), words.mask, heads)
        loss = None
        if labels is not None:
            ids = words.gather(labels[..., None] if teacher_choices is None else teacher_choices)
            weights = (ids >= 0) * words.mask[..., None, None]
            weights = weights if teacher_weights is None else weights * words.gather(teacher_weights)
            terms = {
                name: -(own.float().log_softmax(2).gather(2, ids[:, :, at].clamp(min=0)) * weights[:, :, at]).sum()
                for at, (name, own) in enumerate(zip(("arcs", "relations", "tags"), scores, strict=True))
                if own.size(2)
            }
            loss = self.per_label(labels, num_items_in_batch, **terms)
        more = words.starts.size(1) - words.mask.size(1)  # so that the replicas of `DataParallel` agree on the shape
        arcs, relations, tags = map(
            words.spread, (functional.pad(scores[0], (0, more), value=_IMPOSSIBLE), *scores[1:])
        )
        return ParserOutput(loss, relations, tags, arcs, encoded.hidden_states, encoded.get("attentions"))
