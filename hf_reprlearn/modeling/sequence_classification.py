"""The mixins that put a head for whole texts, pairs or multiple choice on any encoder."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForMultipleChoice, AutoModelForSequenceClassification, PreTrainedConfig
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.adapters import AdaptableHeadMixin
from hf_reprlearn.modeling.configuration import ReprlearnConfig, weights_of_classes
from hf_reprlearn.modeling.embedder import given_tokens
from hf_reprlearn.modeling.head_inputs import penalty_of, refuse_flattened, refuse_withheld_labels, take_per_token
from hf_reprlearn.modeling.heads import ATTENDING_HEADS, LABELLED_TEXT_FIELDS, TEXT_HEAD_KEYS
from hf_reprlearn.nn.bcn import BiattentiveSummary
from hf_reprlearn.nn.classification import (
    MULTI_LABEL,
    REGRESSION,
    SINGLE_LABEL,
    ClassificationHead,
    Siamese,
    classification_loss,
    in_batch_losses,
    per_label,
)
from hf_reprlearn.nn.esim import EsimComposition
from hf_reprlearn.nn.pooling import Pooling
from hf_reprlearn.ops.pairs import pair_masks, stack_texts

TASK, MULTIPLE_CHOICE, SIMILARITY = "text-classification", "multiple-choice", "sentence-similarity"


def problem_type_of(config: PreTrainedConfig, labels: Tensor | None = None) -> str:
    """Return a config's problem type, or without one infer it as the stock heads do."""
    if config.problem_type is not None:
        return config.problem_type
    if config.num_labels == 1:
        return REGRESSION
    return MULTI_LABEL if labels is not None and labels.is_floating_point() else SINGLE_LABEL


def token_inputs(input_ids: Tensor | None, attention_mask: Tensor | None, **others: Tensor | None) -> dict[str, Tensor]:
    """Gather the inputs that have a value for each token. A batch of empty texts gets one place of padding."""
    tokens = given_tokens(input_ids, others.get("inputs_embeds"))
    mask = torch.ones_like(tokens, dtype=torch.long) if attention_mask is None else attention_mask
    given = {"input_ids": input_ids, "attention_mask": mask} | others
    inputs = {name: values for name, values in given.items() if values is not None}
    if tokens.size(1) == 0:
        return {name: values.new_zeros(len(values), 1, *values.shape[2:]) for name, values in inputs.items()}
    return inputs


def split_pairs(config: ReprlearnConfig, inputs: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Return the masks of the two texts of each pair."""
    if "input_ids" not in inputs:
        raise UserError(
            "This model finds the two texts of a pair by their ids, so it needs `input_ids` and not `inputs_embeds`."
        )
    types = inputs.get("token_type_ids")
    if config.sep_token_id is None and types is None:
        raise UserError("A pair cannot be split without a separator token. Set the config's sep_token_id.")
    ids, mask = inputs["input_ids"], inputs["attention_mask"].bool()
    return pair_masks(ids, mask, config.sep_token_id, config.cls_token_id, types)


class ScoringMixin(AdaptableHeadMixin):
    """Scores for a text or a pair.

    The encoder reads each text of a pair alone. The head "pooled" then compares their pooled vectors, while "esim" and
    "bcn" let each attend to the other, and a single text to itself. Under "joint" the encoder reads a pair as one text,
    as BERT and GPT do. If a pair is split, `hidden_states` have all the first texts and then the second ones.
    """

    task = TASK
    head_fields = {"head", "classifier_dropout", *TEXT_HEAD_KEYS, *LABELLED_TEXT_FIELDS}
    head_choices = ("pooled", "esim", "bcn", "joint")
    head_name = "classifier"
    classifier: nn.Module

    @classmethod
    def adapt_config(cls, config: ReprlearnConfig) -> None:
        """A similarity model is built as a classifier, and keeps its task."""
        task = SIMILARITY if (config.task, cls.task) == (SIMILARITY, TASK) else cls.task
        super().adapt_config(config)
        config.task = task

    @classmethod
    def default_head(cls, config: ReprlearnConfig) -> str:
        has_pairs = cls.task == MULTIPLE_CHOICE or (config.is_pair and config.task != SIMILARITY)
        return config.pair_head if has_pairs else super().default_head(config)

    @classmethod
    def embedding_class(cls, config: PreTrainedConfig) -> Any:
        return AutoModelForSequenceClassification if config.head == "pooled" else None

    @property
    def splits_pairs(self) -> bool:
        return self.config.is_pair and self.config.head != "joint"

    def build_head(self) -> None:
        config, size = self.config, self.config.hidden_size
        hidden_sizes = config.classifier_hidden_sizes
        summary: Pooling | Siamese | EsimComposition | BiattentiveSummary
        if config.head == "bcn":
            summary = BiattentiveSummary(size, config.integration_size, hidden_sizes, config.classifier_dropout)
            hidden_sizes = ()  # they are its maxout layers
        elif config.head == "esim":
            summary = EsimComposition(size, config.classifier_dropout)
        else:
            summary = Pooling(config.pooling, size, getattr(config, "bidirectional", False))
            summary = Siamese(summary, summary.output_size, config.pair_features) if self.splits_pairs else summary
        sizes = [summary.output_size, *hidden_sizes, config.num_labels]
        self.classifier = ClassificationHead(
            summary, sizes, config.classifier_activation, config.classifier_dropout, config.unit_vectors
        )

    def classify(self, inputs: dict[str, Tensor], **kwargs: Any) -> tuple[Tensor, Tensor, ModelOutput]:
        """Return the logits, the mask of what the encoder read, and its output."""
        if self.splits_pairs:
            masks = split_pairs(self.config, inputs)
            inputs = stack_texts({name: inputs[name] for name in inputs if name != "token_type_ids"}, *masks)
        encoded = self.encoder(**inputs, **kwargs, return_dict=True)
        vectors, mask = encoded.last_hidden_state, inputs["attention_mask"].bool()
        if self.config.head in ATTENDING_HEADS and not self.config.is_pair:
            vectors, mask = vectors.repeat(2, 1, 1), mask.repeat(2, 1)
        return self.classifier(vectors, mask).to(mask.device), mask, encoded

    def loss(self, logits: Tensor, labels: Tensor, problem_type: str, count: Tensor | int | None) -> Tensor:
        weights = weights_of_classes(self.config.class_weights, self.config.labels) if self.task == TASK else None
        return self.with_penalty(classification_loss(logits, labels, problem_type, count, weights), labels, count)


class SequenceClassificationMixin(ScoringMixin):
    """The head that predicts classes or a number for a text, or with `config.is_pair` for a pair of texts."""

    auto_class = AutoModelForSequenceClassification

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        char_ids: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        word_ids: Tensor | None = None,
        together: Tensor | None = None,
        piece_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> SequenceClassifierOutput:
        """Classify a batch of texts or pairs, or predict a number for each.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            token_type_ids: The segment of each token, `(batch, length)`, if the tokenizer gives them.
            char_ids: The spelling of each token's word, `(batch, length, word_width)`, for an encoder that reads
                characters.
            labels: Class ids or numbers, `(batch,)`, or for several labels per text zeros and ones, `(batch, labels)`.
                -100, and a class id of -1, add nothing to the loss.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            word_ids: Ignored, so that a tokenizer's output can be passed whole.
            together: Marks the pairs whose texts belong together, `(batch,)`. If the config has an `in_batch_weight`,
                they also get the in-batch negatives loss.
            piece_ids: Each word's token ids for a frozen contextual model, `(batch, length, pieces)`, if there is one.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`.
            **kwargs: Passed to the encoder, such as `output_hidden_states`. An argument that it has no use for is
                refused.

        Returns:
            `logits`, `(batch, labels)`, and with `labels` the `loss`.
        """
        in_batch = together is not None and self.config.in_batch_weight
        lost = "the class weights" if self.config.class_weights else "the in-batch negatives" if in_batch else None
        refuse_withheld_labels(self, labels, num_items_in_batch, lost or penalty_of(self))
        given = {"token_type_ids": token_type_ids, "char_ids": char_ids, "piece_ids": piece_ids}
        given |= take_per_token(kwargs, given_tokens(input_ids, inputs_embeds).shape)
        inputs = token_inputs(input_ids, attention_mask, inputs_embeds=inputs_embeds, **given)
        refuse_flattened(self, inputs["attention_mask"], inputs | kwargs)
        logits, mask, encoded = self.classify(inputs, **kwargs)
        loss = None
        if labels is not None:
            self.config.problem_type = problem_type_of(self.config, labels)  # as the stock heads record it
            loss = self.loss(logits, labels, self.config.problem_type, num_items_in_batch)
            if together is not None and in_batch:
                pooling = self.get_submodule("classifier.summary.pooling")
                first, second = pooling(encoded.last_hidden_state, mask).chunk(2)
                losses = in_batch_losses(first, second, self.config.in_batch_scale) * together
                of_mates = self.config.in_batch_weight * per_label(losses, labels, num_items_in_batch)
                loss = self.sum_terms(classes=loss, in_batch=of_mates)
        return SequenceClassifierOutput(loss, logits, encoded.hidden_states, encoded.get("attentions"))


class MultipleChoiceMixin(ScoringMixin):
    """A softmax over the scores of a question paired with each of its choices."""

    auto_class = AutoModelForMultipleChoice
    task = MULTIPLE_CHOICE
    fixed_fields = {"is_pair": True, "id2label": {0: "score"}, "label2id": {"score": 0}, "problem_type": None}

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        char_ids: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        word_ids: Tensor | None = None,
        piece_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> SequenceClassifierOutput:
        """Score each choice of a batch of questions. A question and one choice are encoded as a pair.

        Args:
            input_ids: The token ids, `(batch, choices, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, choices, length)`.
            token_type_ids: The segment of each token, `(batch, choices, length)`, if the tokenizer gives them.
            char_ids: The spelling of each token's word, `(batch, choices, length, word_width)`, for an encoder that
                reads characters.
            labels: The index of the right choice, `(batch,)`.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            word_ids: Ignored, so that a tokenizer's output can be passed whole.
            piece_ids: Each word's token ids for a frozen contextual model, `(batch, choices, length, pieces)`, if there
                is one.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, choices, length, embedding_size)`. Only the
                head "joint" takes them.
            **kwargs: Passed to the encoder, such as `output_hidden_states`. An argument that it has no use for is
                refused.

        Returns:
            `logits`, `(batch, choices)`, and with `labels` the `loss`.
        """
        refuse_withheld_labels(self, labels, num_items_in_batch, penalty_of(self))
        shape = given_tokens(input_ids, None).shape if inputs_embeds is None else inputs_embeds.shape[:3]
        given = {"input_ids": input_ids, "attention_mask": attention_mask, "token_type_ids": token_type_ids}
        given |= {"inputs_embeds": inputs_embeds} | take_per_token(kwargs, shape)
        for name, ids in (("char_ids", char_ids), ("piece_ids", piece_ids)):
            given[name] = None if ids is None else ids.view(*shape, -1)  # the stock collator flattens them
        inputs = token_inputs(**{name: each if each is None else each.flatten(0, 1) for name, each in given.items()})
        refuse_flattened(self, inputs["attention_mask"], inputs | kwargs)
        logits, _, encoded = self.classify(inputs, **kwargs)
        logits = logits.view(shape[:2])
        loss = None if labels is None else self.loss(logits, labels, SINGLE_LABEL, num_items_in_batch)
        return SequenceClassifierOutput(loss, logits, encoded.hidden_states, encoded.get("attentions"))
