"""The mixin that puts several named heads on one encoder (Caruana 1997; Collobert & Weston 2008)."""

import copy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    PreTrainedConfig,
    PreTrainedModel,
)
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.modeling.auto import AutoModelForMultiTask
from hf_reprlearn.modeling.configuration import weights_of_classes
from hf_reprlearn.modeling.growing import grown_labels, inherit_labels, label_settings
from hf_reprlearn.modeling.head_inputs import real_tokens, refuse_withheld_labels
from hf_reprlearn.modeling.registry import ARCHITECTURES
from hf_reprlearn.modeling.word_heads import WordHeadMixin
from hf_reprlearn.nn.classification import MULTI_LABEL, SINGLE_LABEL, classification_loss
from hf_reprlearn.nn.tagging import TaggingHead
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.masking import label_count
from hf_reprlearn.text.heads import CALIBRATION, CLASSIFICATION, KINDS, TAGGING, Head, label_columns, problem_type

TASK = "multi-task"

_NO_SHAPE = (
    *("weight", "class_weights", "classifier_dropout", CALIBRATION),
    *("text_column_names", "label_column_name", "label_separator", "document_context"),
)
_ALONE = {
    TAGGING: (AutoModelForTokenClassification, "tagger"),
    CLASSIFICATION: (AutoModelForSequenceClassification, "classifier"),
}


@dataclass
class MultiTaskOutput(ModelOutput):
    """What a multi-task model returns. Each dictionary is keyed by the heads' names.

    Attributes:
        loss: The weighted sum of the tasks' losses, if `labels` were given.
        logits: A tagger's emissions, `(batch, length, tags)`, or a classifier's `(batch, labels)`.
        tags: In evaluation mode, each tagger's best tag at each word's first token, and -100 elsewhere.
        hidden_states: With `output_hidden_states`, the encoder's states at each layer.
        attentions: With `output_attentions`, the attention weights of each layer, if the encoder has any.
    """

    loss: Tensor | None = None
    logits: dict[str, Tensor] | None = None
    tags: dict[str, Tensor] | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class MultiTaskMixin(WordHeadMixin):
    """The heads are those of ordinary taggers and classifiers, and are listed in `config.task_heads`.

    With a segmenter and a tagger of names on a BiLSTM this is the model of Peng & Dredze 2016: segmentation trains the
    LSTM, whose states are the features of the second CRF, under the loss λ L_segmentation + L_NER.
    """

    auto_class = AutoModelForMultiTask
    task = TASK
    head_fields = {
        "task_heads",
        "pooling",
        "classifier_hidden_sizes",
        "classifier_activation",
        *WordHeadMixin.head_fields,
    }

    @classmethod
    def head_shape(cls, config: Mapping[str, Any]) -> list[dict[str, Any]]:
        return [{key: head[key] for key in head.keys() - _NO_SHAPE} for head in config.get("task_heads") or ()]

    @classmethod
    def continued_settings(
        cls, saved: PreTrainedConfig, settings: dict[str, Any], defaults: Collection[str], grow: bool
    ) -> dict[str, Any]:
        """Each head keeps the labels of the saved head of its name, and with `grow` gains the data's new ones."""
        known = {head["name"]: head["labels"] for head in saved.task_heads or ()}
        heads = [
            head | {"labels": grown_labels(known.get(head["name"], ()), head["labels"], grow) or head["labels"]}
            for head in settings["task_heads"]
        ]
        return settings | {"task_heads": heads}

    def copy_fitting_heads(self, saved: Mapping[str, Any], load: Callable[[], Any]) -> list[str]:
        copied, load_once = [], cache(load)
        for own, module in zip(self.head_shape(self.config.to_dict()), self.heads, strict=True):
            for index, old in enumerate(self.head_shape(saved)):
                if old == own | {"labels": own["labels"][: len(old["labels"])]}:
                    weights = load_once().heads[index].state_dict()
                    inherit_labels(module, weights, old["labels"], own["labels"], own.get("problem_type"))
                    copied.append(own["name"])
        return copied

    def build_head(self) -> None:
        heads = self.config.task_heads or []
        if not heads or not all(
            head.get("task") in KINDS and head.get("name") and head.get("labels") for head in heads
        ):
            raise UserError(f"task_heads must list a dict for each head: its name, labels and task, one of {KINDS}.")
        if len(set(self.head_names)) < len(heads):
            raise UserError(f"The heads {self.head_names} need a name each.")
        self.heads = nn.ModuleList(self._without_encoder(head).get_submodule(_ALONE[head["task"]][1]) for head in heads)

    @property
    def head_names(self) -> list[str]:
        return [head["name"] for head in self.config.task_heads]

    def single_task(self, name: str) -> PreTrainedModel:
        """Return one head and the encoder as an ordinary model, to run or to save.

        Args:
            name: The head's name, one of `head_names`.

        Returns:
            A tagger or a text classifier that shares its weights with this model.
        """
        if name not in (names := self.head_names):
            raise UserError(f"The model has no head {name!r:.60}, only {', '.join(names)}.{suggestion(name, names)}")
        head = self.config.task_heads[names.index(name)]
        with torch.device("meta"):
            model = self._without_encoder(head)
        model.encoder, model.training = self.encoder, self.training
        model.register_module(_ALONE[head["task"]][1], self.heads[names.index(name)])
        return model

    def _without_encoder(self, head: Head) -> PreTrainedModel:
        config = copy.copy(self.config)
        config.update({"task": None, "task_heads": None, "architectures": None, **label_settings(head["labels"])})
        config.update({key: value for key, value in head.items() if key not in ("name", "task", "labels", "weight")})
        if head["task"] == CLASSIFICATION:
            shared = "joint" if config.is_pair else "pooled"
            if config.head not in (None, shared):
                raise UserError(
                    f"{head['name']}: texts share one reading with the other tasks, so its head is {shared}."
                )
            config.update({"head": shared, "problem_type": problem_type(head)})
        return ARCHITECTURES[config.model_type].models[_ALONE[head["task"]][0]](config, nn.Module())

    def count_labels(self, labels: Tensor) -> Tensor:
        """Return how many labels each task has in a batch, `(tasks,)`."""
        return torch.stack([(labels[..., own] != IGNORE_INDEX).sum() for own in label_columns(self.config.task_heads)])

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
        num_items_in_batch: Tensor | int | None = None,
        task_counts: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> MultiTaskOutput:
        """Encode a batch once, and run every head on it.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            token_type_ids: The segment of each token, `(batch, length)`, if the tokenizer gives them.
            char_ids: The spelling of each token's word, `(batch, length, word_width)`, for an encoder that reads
                characters.
            word_ids: The index of each token's word, `(batch, length)`, and -1 at special tokens and padding.
            piece_ids: Each word's token ids for a frozen contextual model, `(batch, length, pieces)`, if there is one.
            labels: `(batch, length, columns)`, as `MultiTaskCollator` makes them. Each head has one column, and a
                multi-label head one for each label. A tag stands at its word's first token, and a text's label at one
                position of its row. The rest are -100.
            num_items_in_batch: The number of labels of all tasks in the optimizer step. The stock `Trainer` passes it,
                and every task's loss is then divided by it.
            task_counts: The number of each task's labels in the optimizer step, `(tasks,)`, by which that task's loss
                is divided. It overrides `num_items_in_batch`. Without either, the labels of this batch are counted.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`.
            **kwargs: Passed to the encoder, such as `output_hidden_states`. An argument that it has no use for is
                refused.

        Returns:
            The `logits` of each head by name, `(batch, length, tags)` for a tagger and `(batch, labels)` for a
                classifier. In evaluation mode also each tagger's `tags`, and with `labels` the weighted `loss`.
        """
        refuse_withheld_labels(self, labels, num_items_in_batch, "the tasks' own losses and weights")
        inputs = {"token_type_ids": token_type_ids, "char_ids": char_ids, "piece_ids": piece_ids}
        encoded, words = self.read(input_ids, attention_mask, word_ids, inputs_embeds=inputs_embeds, **inputs, **kwargs)
        states, heads = encoded.last_hidden_state, self.config.task_heads
        vectors, logits, tags, losses = words.vectors(states), {}, {}, []
        for head, module, columns in zip(heads, self.heads, label_columns(heads), strict=True):
            name = head["name"]
            if isinstance(module, TaggingHead):
                logits[name] = words.spread(emissions := module(vectors))
                if not self.training:
                    tags[name] = words.spread(module.decoder.decode(emissions, words.mask), IGNORE_INDEX)
                if labels is not None:
                    losses.append(module.loss(emissions, words.gather(labels[..., columns.start]).long(), words.mask))
            else:
                logits[name] = module(states, real_tokens(input_ids, inputs_embeds, attention_mask))
                if labels is not None:
                    losses.append(_text_loss(logits[name], labels[..., columns], head))
        loss = None
        if labels is not None:
            counts = num_items_in_batch if task_counts is None else task_counts
            counts = self.count_labels(labels) if counts is None else counts
            means = torch.stack(losses) / label_count(labels, counts).flatten()  # `DataParallel` adds axes
            terms = {head["name"]: head.get("weight", 1) * mean for head, mean in zip(heads, means, strict=True)}
            loss = self.with_penalty(self.sum_terms(**terms), labels, num_items_in_batch)
        return MultiTaskOutput(loss, logits, tags or None, encoded.hidden_states, encoded.get("attentions"))


def _text_loss(logits: Tensor, labels: Tensor, head: Head) -> Tensor:
    """Sum a classifier's losses. Each row of `labels`, `(batch, length, columns)`, has its label at one position."""
    kind, weights = problem_type(head), weights_of_classes(head.get("class_weights"), head["labels"])
    places = (labels != IGNORE_INDEX).int().argmax(1, keepdim=True)
    targets = labels.take_along_dim(places, dim=1)[:, 0]
    targets = targets if kind == MULTI_LABEL else targets[:, 0]
    return classification_loss(logits, targets.long() if kind == SINGLE_LABEL else targets, kind, 1, weights)
