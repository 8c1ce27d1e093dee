"""Logistic regression on binary features of words and n-grams (Wang & Manning 2012)."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, Self

import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.growing import inherit_labels, label_settings
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.placement import OneDeviceMixin
from hf_reprlearn.modeling.replicas import weights_of
from hf_reprlearn.modeling.sequence_classification import (
    MultipleChoiceMixin,
    ScoringMixin,
    SequenceClassificationMixin,
    split_pairs,
    token_inputs,
)
from hf_reprlearn.models.bow.configuration_bow import BowConfig
from hf_reprlearn.models.bow.layout import Layout, Tally, choose_layout
from hf_reprlearn.nn.classification import per_label
from hf_reprlearn.nn.embedding import ZeroEmbedding
from hf_reprlearn.nn.keyed_weights import SortedKeys, SparseWeights
from hf_reprlearn.ops.hashing import extended
from hf_reprlearn.ops.masking import invert, left_align, reorder
from hf_reprlearn.ops.tracing import is_exporting

_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


class Biases(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(size))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.bias)

    def forward(self, scores: Tensor) -> Tensor:
        return scores + self.bias


class BowPreTrainedModel(OneDeviceMixin, ReprlearnPreTrainedModel):
    """What the bag-of-words models share."""

    config_class = BowConfig

    def resize_token_embeddings(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UserError(
            "A bag of words has weights for features, whose numbers follow from the size of the vocabulary. For more "
            "words, take the model that a classifier's `with_words(added)` returns."
        )


class BowModel(BowPreTrainedModel):
    """Gives each token the weights of the features that end at it, so a prediction can be read word by word.

    A feature counts once in a text, where it first occurs. For pairs it has three weights: for being in the first text,
    in the second, and in both. With binary features those span concatenation, difference, product and maximum.

    `weights` has a full row, a weight for every label, for each feature in `rows`. `sparse` has the weights of other
    features, for some labels each. A model built from a bare config knows no data, so it has neither of those, and a
    full row for every word and bucket.

    Args:
        config: The model's config.
    """

    def __init__(self, config: BowConfig) -> None:
        super().__init__(config)
        num_rows = config.num_full_rows or config.num_features * (3 if config.is_pair else 1)
        self.weights = ZeroEmbedding(num_rows, config.num_labels)
        self.rows = SortedKeys(num_rows) if config.num_full_rows else None
        self.sparse = SparseWeights(config.num_sparse_weights, config.num_labels) if config.num_sparse_weights else None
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

    def feature_keys(self, inputs: dict[str, Tensor]) -> Tensor:
        """Return the keys of the features that count at each token, `(batch, length, features)`, or -1."""
        ids, size = inputs["input_ids"], self.config.num_features
        masks = split_pairs(self.config, inputs) if self.config.is_pair else [inputs["attention_mask"].bool()]
        texts = [self.features(ids, mask) for mask in masks]
        rows = size * torch.arange(ids.size(0), device=ids.device)[:, None, None]
        apart = [torch.where(features >= 0, features + rows, -1) for features in texts]  # distinct from row to row
        counted = [_first_occurrences(each) & (each >= 0) for each in apart]
        if self.config.is_pair:
            is_in_second = ~_first_occurrences(torch.stack([apart[1], apart[0]]))[1]
            texts, counted = [*texts, texts[0]], [*counted, counted[0] & is_in_second]
        keys = torch.cat([features + block * size for block, features in enumerate(texts)], dim=-1)
        return torch.where(torch.cat(counted, dim=-1), keys, -1)

    def summed_weights(self, keys: Tensor) -> Tensor:
        """Map `(..., features)` keys to the sums of their weights, `(..., labels)`."""
        rows, found = (keys.clamp(min=0), keys >= 0) if self.rows is None else self.rows(keys)
        table, found = self.weights.weight, found.to(self.weights.weight.dtype)
        if is_exporting():  # ONNX would loop over the bags
            sums = (self.weights(rows) * found[..., None]).sum(-2)
        else:
            sums = nn.functional.embedding_bag(
                rows.flatten(0, -2), table, mode="sum", per_sample_weights=found.flatten(0, -2)
            ).unflatten(0, keys.shape[:-1])
        return sums if self.sparse is None else sums + self.sparse(keys)

    @torch.no_grad()
    def nonzero_weights(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the feature's key, the label and the value of every weight that is not zero."""
        rows, labels = self.weights.weight.nonzero(as_tuple=True)
        keys, values = rows if self.rows is None else self.rows.keys[rows], self.weights.weight[rows, labels]
        if self.sparse is not None:
            others = self.sparse.weights.weight[:, 0]
            keys = torch.cat([keys, self.sparse.index.keys[others != 0]])
            labels = torch.cat([labels, self.sparse.labels[others != 0]])
            values = torch.cat([values, others[others != 0]])
        return keys, labels, values

    @torch.no_grad()
    def fill(self, layout: Layout, keys: Tensor, labels: Tensor, values: Tensor) -> None:
        """Give a new model the layout that its config has room for, and these `nonzero_weights`."""
        self.get_buffer("rows.keys").copy_(layout.full_keys)
        is_full, num_labels = torch.isin(keys, layout.full_keys), self.config.num_labels
        self.weights.weight[torch.searchsorted(layout.full_keys, keys[is_full]), labels[is_full]] = values[is_full]
        if self.sparse is not None:
            self.sparse.index.keys.copy_(layout.sparse_codes // num_labels)
            self.sparse.labels.copy_(layout.sparse_codes % num_labels)
            places = torch.searchsorted(layout.sparse_codes, (keys * num_labels + labels)[~is_full])
            self.sparse.weights.weight[places, 0] = values[~is_full]

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> BaseModelOutput:
        """Score each token by the features that end at it.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            token_type_ids: The segment of each token, `(batch, length)`, if the tokenizer gives them.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            **kwargs: Other outputs of a tokenizer, and requests for optional outputs. Any other argument is refused.

        Returns:
            What each token adds to each label's score, as `last_hidden_state`, `(batch, length, labels)`.
        """
        refuse_unused(self, kwargs)
        inputs = token_inputs(input_ids, attention_mask, token_type_ids=token_type_ids)
        scores = self.summed_weights(self.feature_keys(inputs))
        wanted = self.wants_hidden_states(output_hidden_states)
        return BaseModelOutput(last_hidden_state=scores, hidden_states=(scores,) if wanted else None)


def _first_occurrences(keys: Tensor) -> Tensor:
    ordered, order = keys.flatten().sort(stable=True)
    is_new = ordered.diff(prepend=ordered.new_full([1], -2)) != 0
    return torch.empty_like(is_new).scatter(0, order, is_new).view_as(keys)


class BowScoring(BowPreTrainedModel, ScoringMixin):
    """The tokens' scores and a bias are added up, and the loss has an L2 term."""

    def build_head(self) -> None:
        self.classifier = Biases(self.config.num_labels)

    def classify(self, inputs: dict[str, Tensor], **kwargs: Any) -> tuple[Tensor, Tensor, ModelOutput]:
        """The scores of single tokens, `(batch, length, labels)`, are computed only if they are asked for."""
        refuse_unused(self, {name: value for name, value in (inputs | kwargs).items() if name not in _INPUTS})
        wanted = self.wants_hidden_states(kwargs.get("output_hidden_states"))
        encoded = self.encoder(**inputs, **kwargs, return_dict=True) if wanted else BaseModelOutput()
        scores = self.encoder.summed_weights(self.encoder.feature_keys(inputs).flatten(1))
        return self.classifier(scores), inputs["attention_mask"].bool(), encoded

    def loss(self, logits: Tensor, labels: Tensor, problem_type: str, count: Tensor | int | None) -> Tensor:
        squares = sum(weights.float().square().sum() for weights in weights_of(self.encoder, nn.Embedding))
        penalty = self.config.l2_penalty / 2 * squares
        loss = super().loss(logits, labels, problem_type, count)
        return self.sum_terms(data=loss, l2=per_label(penalty, labels, count))

    @classmethod
    def without_features(cls, config: BowConfig) -> Self:
        """Build a model with almost no weights. `with_features` then adds those that the data needs.

        Args:
            config: The model's config.

        Returns:
            The model.
        """
        config = copy.deepcopy(config)
        config.update({"num_full_rows": 1, "num_sparse_weights": 0})
        return cls(config)

    def with_features(self, batches: Iterable[Mapping[str, Tensor]]) -> Self:
        """Return a model that predicts the same, and has the weights that it needs to learn from these batches.

        Each feature gets a weight for every label, or if `max_full_weights` is too few for that, the rarer ones for the
        labels that they are seen with, as in CRFsuite. Weights that are zero and not needed are dropped.

        Args:
            batches: The training data as `forward` takes it, with `labels`.

        Returns:
            The new model.
        """
        features, pairs, num_labels = Tally(), Tally(), self.config.num_labels
        for batch in batches:
            given = {name: batch[name].flatten(0, -2).to(self.device) for name in _INPUTS if name in batch}
            inputs = token_inputs(given.pop("input_ids"), given.pop("attention_mask", None), **given)
            keys = self.encoder.feature_keys(inputs).flatten(1).cpu()
            features.add(keys[keys >= 0])
            texts, labels = self._seen_labels(batch["labels"].cpu(), len(keys))
            pairs.add((keys[texts] * num_labels + labels[:, None])[keys[texts] >= 0])
        return self._rebuilt(self.config, self._weights(), features, pairs)

    def _seen_labels(self, labels: Tensor, num_texts: int) -> tuple[Tensor, Tensor]:
        """Return the place of a text and a label, for each label that a text has. A lone output is every text's."""
        if self.config.num_labels == 1:
            return torch.arange(num_texts), torch.zeros(num_texts, dtype=torch.int64)
        if labels.numel() == num_texts:
            texts = (labels.flatten() >= 0).nonzero()[:, 0]
            return texts, labels.flatten()[texts]
        texts, seen = (labels != 0).nonzero().unbind(1)
        return texts, seen

    def with_words(self, added: int) -> Self:
        """Return a copy of the model with a larger vocabulary and the same predictions.

        Args:
            added: The number of new token ids.

        Returns:
            The new model.
        """
        config, (keys, labels, values) = copy.deepcopy(self.config), self._weights()
        blocks, is_ngram = keys // config.num_features, keys % config.num_features >= config.vocab_size
        config.vocab_size += added  # each block of keys has the words, and then the n-grams
        return self._rebuilt(config, (keys + added * (blocks + is_ngram), labels, values), Tally(), Tally())

    def with_labels(self, labels: Sequence[str]) -> Self:
        """Return a model with these labels, of which its own are the first, and keep their scores.

        A new label's bias and its weights in the full rows start as `inherit_labels` says. It has no others.
        """
        config, known = copy.deepcopy(self.config), self.config.labels
        config.update(label_settings(labels))
        grown = self._rebuilt(config, self._weights(), Tally(), Tally())
        saved = {"encoder.weights.weight": grown.encoder.weights.weight[:, : len(known)].cpu()}
        saved["classifier.bias"] = self.get_parameter("classifier.bias").cpu()
        inherit_labels(grown, saved, known, labels, config.problem_type)
        return grown

    def _weights(self) -> tuple[Tensor, ...]:
        return tuple(each.cpu() for each in self.encoder.nonzero_weights())

    def _rebuilt(self, config: BowConfig, weights: tuple[Tensor, ...], features: Tally, pairs: Tally) -> Self:
        """Build a model with room for these weights, features and pairs. A weight counts as a use of its feature."""
        keys, labels, values = weights
        features.add(keys)
        pairs.add(keys * config.num_labels + labels)
        layout = choose_layout(*features.totals(), pairs.totals()[0], config.num_labels, config.max_full_weights)
        config = copy.deepcopy(config)
        config.update({"num_full_rows": len(layout.full_keys), "num_sparse_weights": len(layout.sparse_codes)})
        model, bias = type(self)(config), self.get_parameter("classifier.bias")
        model.encoder.fill(layout, keys, labels, values.to(model.dtype))
        with torch.no_grad():
            model.get_parameter("classifier.bias")[: len(bias)] = bias
        return model.to(self.device, self.dtype).train(self.training)


class BowForSequenceClassification(BowScoring, SequenceClassificationMixin):
    """Logistic regression, or for numbers ridge regression."""


class BowForMultipleChoice(BowScoring, MultipleChoiceMixin):
    """A linear score for each choice."""
