"""Logistic regression on binary features of words and n-grams (Wang & Manning 2012)."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.sequence_classification import (
    MultipleChoiceMixin,
    ScoringMixin,
    SequenceClassificationMixin,
    split_pairs,
    token_inputs,
)
from hf_reprlearn.models.bow.configuration_bow import BowConfig
from hf_reprlearn.nn.classification import per_label
from hf_reprlearn.nn.embedding import ZeroEmbedding
from hf_reprlearn.ops.hashing import extended
from hf_reprlearn.ops.masking import invert, left_align, reorder


class Biases(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(size))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.bias)

    def forward(self, scores: Tensor) -> Tensor:
        return scores + self.bias


class BowPreTrainedModel(ReprlearnPreTrainedModel):
    """What the bag-of-words models share."""

    config_class = BowConfig


class BowModel(BowPreTrainedModel):
    """Gives each token the weights of the features that end at it, so a prediction can be read word by word.

    A feature counts once in a text, where it first occurs. For pairs it has three weights: for being in the first text,
    in the second, and in both. With binary features those span concatenation, difference, product and maximum.
    """

    def __init__(self, config: BowConfig) -> None:
        super().__init__(config)
        self.weights = ZeroEmbedding(config.num_features * (3 if config.is_pair else 1), config.num_labels)
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        return self.weights

    def features(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        """Return the n-gram of each length that ends at each token, `(batch, length, word_ngrams)`, or -1."""
        config, order = self.config, left_align(mask)
        ids = reorder(input_ids, order)
        known = reorder(mask, order) & (ids != (-1 if config.unk_token_id is None else config.unk_token_id))
        hashes, whole, columns = ids, known, [ids.masked_fill(~known, -1)]
        for _ in range(1, config.word_ngrams):
            hashes = extended(hashes.roll(1, 1), ids)
            whole = nn.functional.pad(whole[:, :-1], (1, 0)) & known
            columns.append((config.vocab_size + hashes % config.num_buckets).masked_fill(~whole, -1))
        return reorder(torch.stack(columns, dim=-1), invert(order))

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> BaseModelOutput:
        """Map `(batch, length)` ids to `(batch, length, labels)`."""
        inputs, size = token_inputs(input_ids, attention_mask, token_type_ids=token_type_ids), self.config.num_features
        masks = split_pairs(self.config, inputs) if self.config.is_pair else [inputs["attention_mask"].bool()]
        texts = [self.features(inputs["input_ids"], mask) for mask in masks]
        rows = size * torch.arange(input_ids.size(0), device=input_ids.device)[:, None, None]
        keys = [torch.where(features >= 0, features + rows, -1) for features in texts]  # distinct from row to row
        counted = [_first_occurrences(each) & (each >= 0) for each in keys]
        if self.config.is_pair:
            is_in_second = ~_first_occurrences(torch.stack([keys[1], keys[0]]))[1]
            texts, counted = [*texts, texts[0]], [*counted, counted[0] & is_in_second]
        ids = torch.cat([features.clamp(min=0) + block * size for block, features in enumerate(texts)], dim=-1)
        scores = (self.weights(ids) * torch.cat(counted, dim=-1)[..., None]).sum(2)
        wanted = self.wants_hidden_states(output_hidden_states)
        return BaseModelOutput(last_hidden_state=scores, hidden_states=(scores,) if wanted else None)


def _first_occurrences(keys: Tensor) -> Tensor:
    ordered, order = keys.flatten().sort(stable=True)
    is_new = ordered.diff(prepend=ordered.new_full([1], -2)) != 0
    return torch.empty_like(is_new).scatter(0, order, is_new).view_as(keys)


class BowScoring(BowPreTrainedModel, ScoringMixin):
    """The tokens' scores and a bias are added up, and the loss has an L2 term."""

    encoder_class = BowModel

    def build_head(self) -> nn.Module:
        return Biases(self.config.num_labels)

    def score(self, inputs: dict[str, Tensor], **kwargs: Any) -> tuple[Tensor, Tensor, ModelOutput]:
        encoded = self.encoder(**inputs, **kwargs, return_dict=True)
        return self.classifier(encoded.last_hidden_state.sum(1)), inputs["attention_mask"].bool(), encoded

    def loss(self, logits: Tensor, labels: Tensor, problem_type: str, count: Tensor | int | None) -> Tensor:
        penalty = self.config.l2_penalty / 2 * self.encoder.weights.weight.float().square().sum()
        loss = super().loss(logits, labels, problem_type, count)
        return self.sum_terms(data=loss, l2=per_label(penalty, labels, count))


class BowForSequenceClassification(BowScoring, SequenceClassificationMixin):
    """Logistic regression, or for numbers ridge regression."""


class BowForMultipleChoice(BowScoring, MultipleChoiceMixin):
    """A linear score for each choice."""
