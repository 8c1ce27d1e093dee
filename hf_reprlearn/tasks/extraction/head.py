"""The mixin that puts the extraction of entities and relations on any encoder."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedConfig
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.auto import OwnAutoModel
from hf_reprlearn.modeling.growing import label_settings
from hf_reprlearn.modeling.head_inputs import refuse_withheld_labels
from hf_reprlearn.modeling.word_heads import WordFeaturesMixin
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.mentions import windows
from hf_reprlearn.runtime.extraction.relations import allowed_relations
from hf_reprlearn.runtime.extraction.spans import FLAT, NESTED, SETTINGS_FIELD
from hf_reprlearn.tasks.extraction.layers import Extractor

TASK = "entity-extraction"

NARROWEST = {"overlap": FLAT, "one_relation_per_pair": True, "relation_types": []}
"""The settings with which a recipe starts a new head. Its training data then widens them."""

_IMPOSSIBLE = -3e4  # which float16 can hold


class AutoModelForExtraction(OwnAutoModel):
    """Loads or builds a model that finds entities, which may overlap, and the relations between them."""


class ExtractionSettings(NamedTuple):
    """A config's `extraction_settings`. The entity types are its labels.

    Attributes:
        span_size: The width of a word's vectors as the start and as the end of a span.
        relation_size: The width of an entity's vector, and of the hidden layer that scores a pair.
        given_entities: Whether the model only relates the entities that it is given, and finds none.
        relations: The names of the relations. Without any, the model only finds entities.
        relation_types: The allowed combinations, each `[relation, the head's type, the tail's type]`. Without any, all.
        one_relation_per_pair: Whether two entities keep only their best relation, in whichever direction.
        max_span_width: The most words in an entity that the model finds.
        max_relation_distance: The most words between two related entities.
        overlap: "flat" if entities never overlap, "nested" if one may lie within another, or "any".
        threshold: The probability that an entity must exceed.
        relation_threshold: The same for a relation.
    """

    span_size: int = 150
    relation_size: int = 128
    given_entities: bool = False
    relations: list[str] = []
    relation_types: list[list[str]] = []
    one_relation_per_pair: bool = False
    max_span_width: int = 16
    max_relation_distance: int = 50
    overlap: str = NESTED
    threshold: float = 0.5
    relation_threshold: float = 0.5


@dataclass
class ExtractionOutput(ModelOutput):
    """What an extraction model returns. The pipeline makes entities and relations of these scores.

    Attributes:
        loss: The binary cross-entropy of the spans and of the pairs, per word, if `labels` were given.
        logits: `(batch, length, types, max_span_width)`, at each word's first token: the scores for each type of the
            spans of 1, 2, ... words that start there. With `given_entities`, the last axis is empty.
        relation_logits: `(batch, entities, entities, relations)`, for each head and tail, if `entities` were given.
        hidden_states: With `output_hidden_states`, the encoder's states at each layer.
        attentions: With `output_attentions`, the attention weights of each layer, if the encoder has any.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    relation_logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class ExtractionMixin(WordFeaturesMixin):
    """Scores every span for every type, and every pair of entities for every relation, each with a sigmoid."""

    auto_class = AutoModelForExtraction
    task = TASK
    settings_field = SETTINGS_FIELD
    settings_class = ExtractionSettings
    shaping_settings = ("span_size", "relation_size")
    fixed_fields = WordFeaturesMixin.fixed_fields | {
        "keys_to_ignore_at_inference": ["relation_logits", "emissions", "tags", "hidden_states", "attentions"]
    }

    def build_head(self) -> None:
        config, settings = self.config, self.settings
        if settings.given_entities and not settings.relations:
            raise UserError("With given_entities and no relations there is nothing to predict. Name the `relations`.")
        span_size = 0 if settings.given_entities else settings.span_size
        sizes = config.hidden_size, config.num_labels, span_size, len(settings.relations), settings.relation_size
        self.dropout = nn.Dropout(config.classifier_dropout)
        self.extractor = Extractor(*sizes, config.classifier_dropout)

    def feature_layer(self) -> nn.Linear:
        return self.extractor.features

    def head_weights(self) -> dict[str, Tensor]:
        return {name: each for name, each in self.extractor.named_parameters() if not name.startswith("features.")}

    @classmethod
    def head_shape(cls, config: Mapping[str, Any]) -> Any:
        settings = ExtractionSettings(**config.get(SETTINGS_FIELD) or {})
        return settings.span_size, settings.relation_size, settings.given_entities, settings.relations

    @classmethod
    def continued_settings(
        cls, saved: PreTrainedConfig, settings: dict[str, Any], defaults: Collection[str], grow: bool
    ) -> dict[str, Any]:
        """Keep a saved model's relations, for `add_relations` to grow, and all that it allows."""
        settings = super().continued_settings(saved, settings, defaults, grow)
        own, before = settings[SETTINGS_FIELD], getattr(saved, SETTINGS_FIELD, None) or {}
        if grow and saved.task == TASK and before["given_entities"] == own["given_entities"]:
            own |= {key: before[key] for key in ("relations", *NARROWEST)}
        return settings

    def update_settings(self, **changes: Any) -> None:
        self.config.extraction_settings = self.settings._replace(**changes)._asdict()

    def with_labels(self, labels: Sequence[str]) -> Self:
        """Predict these entity types, of which the model's own are the first."""
        self.config.update(label_settings(labels))
        self._grow()
        return self

    def add_relations(self, names: Sequence[str]) -> None:
        """Predict these relations too."""
        self.update_settings(relations=[*self.settings.relations, *names])
        self._grow()

    @torch.no_grad()
    def _grow(self) -> None:
        """Build the head again for the config. New types and relations come last, so old weights keep their places."""
        old, like = self.extractor.state_dict(), self.extractor.features.weight
        self.build_head()
        self.extractor.apply(self._init_weights).to(like)
        for name, weights in self.extractor.named_parameters():
            if name in old:
                weights[tuple(map(slice, old[name].shape))] = old[name]
        self.train(self.training)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        char_ids: Tensor | None = None,
        word_ids: Tensor | None = None,
        piece_ids: Tensor | None = None,
        entities: Tensor | None = None,
        relations: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> ExtractionOutput:
        """Score the spans and the pairs of entities in a batch of sentences, as `ExtractionCollator` makes it.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            token_type_ids: The segment of each token, `(batch, length)`, if the tokenizer gives them.
            char_ids: The spelling of each token's word, `(batch, length, word_width)`, for an encoder that reads
                characters.
            word_ids: The index of each token's word, `(batch, length)`, and -1 at special tokens and padding.
            piece_ids: Each word's token ids for a frozen contextual model, `(batch, length, pieces)`, if there is one.
            entities: `(batch, entities, 3)`: the first word, the last word and the type of each, or -100 as padding.
            relations: `(batch, relations, 3)`: the indices of the head and the tail among `entities`, and the type.
            labels: Which words are fully annotated, `(batch, length)`, and -100 except at each word's first token.
                There 0 says that `entities` lists every entity with this word, and -1 that some may be missing.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`.
            **kwargs: Passed to the encoder, such as `output_hidden_states`. An argument that it has no use for is
                refused.

        Returns:
            The spans' `logits`, `(batch, length, types, max_span_width)`, and with `labels` the `loss`. A model with
                relations that is given `entities` also returns `relation_logits`,
                `(batch, entities, entities, relations)`.
        """
        refuse_withheld_labels(self, labels, num_items_in_batch, "the entities and their relations")
        if labels is not None and entities is None:
            raise UserError("`labels` only say which words are annotated. Pass the `entities` too.")
        inputs = {"token_type_ids": token_type_ids, "char_ids": char_ids, "piece_ids": piece_ids}
        encoded, words = self.read(input_ids, attention_mask, word_ids, inputs_embeds=inputs_embeds, **inputs, **kwargs)
        extractor, terms, relation_logits = self.extractor, {}, None
        if labels is not None and entities is not None:  # a row without labels only fills a batch
            entities = entities.masked_fill((labels == IGNORE_INDEX).all(1)[:, None, None], IGNORE_INDEX)
        features = extractor.features(self.dropout(words.vectors(encoded.last_hidden_state)))
        of_spans, of_relations = features.split(extractor.sizes, dim=2)

        logits = features.new_zeros(*words.mask.shape, self.config.num_labels, 0)
        if extractor.spans is not None:
            width = min(self.settings.max_span_width, words.mask.size(1))
            logits = extractor.spans(of_spans, width)
            if labels is not None and entities is not None:
                terms["entities"] = _span_loss(logits, words.mask & (words.gather(labels) >= 0), entities)
            logits = logits.masked_fill(~windows(words.mask, width)[:, :, None], _IMPOSSIBLE)
            logits = functional.pad(logits, (0, self.settings.max_span_width - width), value=_IMPOSSIBLE)
        if extractor.relations is not None and entities is not None:
            relation_logits, is_scored = self._relation_logits(of_relations, entities)
            if labels is not None:
                targets = torch.zeros_like(relation_logits)
                if relations is not None:
                    is_real = relations[..., 2] >= 0
                    targets[is_real.nonzero()[:, 0], *relations[is_real].T] = 1
                terms["relations"] = _summed_loss(relation_logits, targets, is_scored)
        loss = None if labels is None else self.per_label(labels, num_items_in_batch, **terms)
        states = encoded.hidden_states, encoded.get("attentions")
        return ExtractionOutput(loss, words.spread(logits, _IMPOSSIBLE), relation_logits, *states)

    def _relation_logits(self, features: Tensor, entities: Tensor) -> tuple[Tensor, Tensor]:
        """Return `(batch, entities, entities, relations)` logits, and the mask of those that the settings allow."""
        assert self.extractor.relations is not None
        (batch, count, _), device = entities.shape, entities.device
        is_real, (firsts, lasts, types) = entities[..., 2] >= 0, entities.clamp(min=0).unbind(2)
        ranks = ((firsts * features.size(1) - lasts) * self.config.num_labels + types).argsort(stable=True).argsort()
        is_pair = (ranks[:, :, None] < ranks[:, None]) & is_real[:, :, None] & is_real[:, None]
        is_pair &= firsts[:, None] - lasts[:, :, None] - 1 <= self.settings.max_relation_distance
        allowed = torch.from_numpy(allowed_relations(self.config.labels, self.settings._asdict())).to(device)
        is_scored = allowed[types[:, :, None], types[:, None]] & (is_pair | is_pair.mT)[..., None]
        rows, earlier, later = (is_pair & (is_scored.any(3) | is_scored.any(3).mT)).nonzero().T

        before = torch.arange(batch, device=device)[:, None] * features.size(1)
        joined = torch.stack([firsts + before, lasts + before, types], dim=2).flatten(0, 1)
        scores = self.extractor.relations(features.flatten(0, 1), joined, rows * count + earlier, rows * count + later)
        places = rows[:, None], torch.stack([earlier, later], dim=1), torch.stack([later, earlier], dim=1)
        logits = scores.new_zeros(is_scored.shape).index_put(places, scores)
        return logits.masked_fill(~is_scored, _IMPOSSIBLE), is_scored


def _span_loss(logits: Tensor, is_known: Tensor, entities: Tensor) -> Tensor:
    """Every span is a negative example of the types that it lacks, unless one of its words is not known."""
    firsts, lasts, types = entities.unbind(2)
    fits = (types >= 0) & (lasts - firsts < logits.size(3))
    targets = torch.zeros_like(logits)
    targets[fits.nonzero()[:, 0], firsts[fits], types[fits], (lasts - firsts)[fits]] = 1
    is_judged = (~windows(is_known, logits.size(3))).cumsum(2) == 0
    return _summed_loss(logits, targets, is_judged[:, :, None] | targets.bool().any(2, keepdim=True))


def _summed_loss(logits: Tensor, targets: Tensor, mask: Tensor) -> Tensor:
    return (functional.binary_cross_entropy_with_logits(logits, targets, reduction="none") * mask).sum()
