"""ELMo (Peters et al. 2018): a forward and a backward language model over one character CNN."""

from dataclasses import dataclass
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForPreTraining
from transformers.modeling_outputs import MaskedLMOutput
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.coreference import CoreferenceMixin
from hf_reprlearn.modeling.embedder import required
from hf_reprlearn.modeling.head_inputs import refuse_withheld_labels
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.language_modeling import BIDIRECTIONAL, WordPredictionMixin
from hf_reprlearn.modeling.multi_task import MultiTaskMixin
from hf_reprlearn.modeling.placement import OneDeviceMixin
from hf_reprlearn.modeling.private_api import CheckpointingMixin
from hf_reprlearn.modeling.question_answering import QuestionAnsweringMixin
from hf_reprlearn.modeling.semantic_roles import SemanticRolesMixin
from hf_reprlearn.modeling.sequence_classification import MultipleChoiceMixin, SequenceClassificationMixin
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.modeling.withheld_logits import LogitsOnRequest
from hf_reprlearn.models.elmo.configuration_elmo import ElmoConfig
from hf_reprlearn.nn.char_encoder import CharacterEncoder
from hf_reprlearn.nn.dropout import FastDropout
from hf_reprlearn.nn.projected_lstm import TwoTowers
from hf_reprlearn.nn.vocabulary import VocabularySoftmax
from hf_reprlearn.ops.masking import invert, left_align, reorder, right_to_left
from hf_reprlearn.ops.packing import Packing
from hf_reprlearn.text.characters import sentence_marks


@dataclass
class ElmoOutput(ModelOutput):
    """What ELMo returns. Each vector joins the forward and the backward direction, and is zero at padding.

    Attributes:
        last_hidden_state: The top layer, `(batch, length, hidden_size)`.
        hidden_states: With `output_hidden_states`, the token layer, repeated to have that width, and then each LSTM
            layer.
        state: With `output_state`, the final state of the LSTMs, `(batch, layers, 2, state_size)`.
    """

    last_hidden_state: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    state: Tensor | None = None


@dataclass
class ElmoPreTrainingOutput(LogitsOnRequest, MaskedLMOutput):
    """A `Trainer`'s step has `logits` only with `output_logits`."""


class ElmoPreTrainedModel(CheckpointingMixin, OneDeviceMixin, ReprlearnPreTrainedModel):
    """What the ELMo models share."""

    config_class = ElmoConfig

    def enable_input_require_grads(self) -> None:
        """Do nothing, without a warning. No checkpoint here is reentrant, so none needs an input with a gradient."""


class ElmoModel(ElmoPreTrainedModel):
    """The biLM without its softmax. It puts <S> and </S> around each text, and leaves them out of its results.

    Args:
        config: The model's config.
    """

    def __init__(self, config: ElmoConfig) -> None:
        super().__init__(config)
        size = config.hidden_size // 2
        self.token_layer = CharacterEncoder(
            config.char_embedding_size,
            config.char_kernel_sizes,
            config.char_filter_counts,
            config.char_activation,
            config.num_highway_layers,
            size,
        )
        self.towers = TwoTowers(
            size,
            config.intermediate_size,
            config.num_hidden_layers,
            config.cell_clip,
            config.projection_clip,
            config.residual,
            config.dropout,
        )
        self.post_init()

    def get_input_embeddings(self) -> NoReturn:
        raise NotImplementedError("ELMo reads only characters. It has no word vectors, and a new word needs none.")

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        char_ids: Tensor | None = None,
        state: Tensor | None = None,
        output_state: bool = False,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> ElmoOutput:
        """Encode a batch from the characters of its words.

        Args:
            input_ids: Ignored, so that a tokenizer's output can be passed whole.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            char_ids: The spelling of each word, `(batch, length, word_width)`. Required.
            state: The `state` of an earlier output for the LSTMs to start from, `(batch, layers, 2, state_size)`. By
                default zeros.
            output_state: Whether to return the final `state`.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            **kwargs: Other outputs of a tokenizer, and requests for optional outputs. Any other argument is refused.

        Returns:
            The top layer as `last_hidden_state`, `(batch, length, hidden_size)`, which is zero at padding.
        """
        refuse_unused(self, kwargs)
        layers, _, state = self.read(char_ids, attention_mask, state)
        wanted = self.wants_hidden_states(output_hidden_states)
        return ElmoOutput(layers[-1], tuple(layers) if wanted else None, state if output_state else None)

    def read(
        self, char_ids: Tensor | None, attention_mask: Tensor | None, state: Tensor | None = None
    ) -> tuple[list[Tensor], Tensor, Tensor]:
        """Return every layer, the top layer as each tower had it just before each word, and the last state."""
        char_ids = required("char_ids", char_ids)
        mask = char_ids[..., 0] != 0 if attention_mask is None else attention_mask.bool()
        packing, lengths = Packing(len(mask), mask.size(1), mask), mask.sum(1)
        marks = torch.from_numpy(sentence_marks(char_ids.size(2)))  # <S> and </S>
        marks = marks.to(char_ids.device, non_blocking=char_ids.is_cuda)
        words = packing.pack(char_ids)
        words = torch.where(words[:, :1] == 0, marks[1], words)  # a separator has no spelling
        vectors = self.token_layer(torch.cat([marks, words]))
        marks, tokens = vectors[:2], packing.unpack(vectors[2:])

        orders = left_align(mask), right_to_left(mask)
        inputs = functional.pad(torch.stack([reorder(tokens, order) for order in orders], dim=2), (0, 0, 0, 0, 1, 1))
        steps = torch.arange(inputs.size(1), device=mask.device)[:, None, None]
        inputs = torch.where(steps == 0, marks, inputs)  # (batch, 1 + length + 1, 2, size)
        inputs = torch.where(steps == lengths[:, None, None, None] + 1, marks.flip(0), inputs)
        outputs, state = self.towers(inputs, lengths + 2, state)

        def in_place(towers: Tensor) -> Tensor:
            halves = [reorder(half, invert(order)) for half, order in zip(towers.unbind(2), orders, strict=True)]
            return torch.cat(halves, dim=2) * mask[..., None]

        layers = [torch.cat([tokens, tokens], dim=2), *(in_place(each[:, 1:-1]) for each in outputs)]
        return layers, in_place(outputs[-1][:, :-2]), state


class ElmoForPreTraining(ElmoPreTrainedModel, WordPredictionMixin):
    """Predicts each word from the left and from the right, with one softmax for both (section 3.1)."""

    auto_class = AutoModelForPreTraining
    task = BIDIRECTIONAL

    def build_head(self) -> None:
        config = self.config
        size, sampled = config.hidden_size // 2, config.num_sampled
        self.softmax = VocabularySoftmax(FastDropout(config.dropout), config.vocab_size, size, num_sampled=sampled)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        char_ids: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_logits: bool | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **kwargs: Any,
    ) -> ElmoPreTrainingOutput:
        """Predict each word from its left context, and from its right context.

        Args:
            input_ids: Ignored, so that a tokenizer's output can be passed whole.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            char_ids: The spelling of each word, `(batch, length, word_width)`. Required.
            labels: The words' own ids, or -100, `(batch, length)`.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            output_logits: Whether a call with `labels` also returns `logits`. By default it does, except in a
                `Trainer`'s training step and in training with a sampled softmax.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            **kwargs: Other outputs of a tokenizer, and requests for optional outputs. Any other argument is refused.

        Returns:
            `logits` for the two directions, `(batch, length, 2, vocab_size)`, and with `labels` the `loss`, which is
                the mean over both.
        """
        refuse_unused(self, kwargs)
        refuse_withheld_labels(self, labels, num_items_in_batch, "a label for each of its two directions")
        layers, before, _ = self.encoder.read(char_ids, attention_mask)
        targets = None if labels is None else labels.repeat_interleave(2, dim=1)
        count = None if num_items_in_batch is None else 2 * num_items_in_batch
        loss, logits = self.predict_words(before.unflatten(2, (2, -1)).flatten(1, 2), targets, output_logits, count)
        wanted = self.wants_hidden_states(output_hidden_states)
        logits = None if logits is None else logits.unflatten(1, (-1, 2))
        return ElmoPreTrainingOutput(loss, logits, tuple(layers) if wanted else None)


class ElmoForTokenClassification(ElmoPreTrainedModel, TokenClassificationMixin):
    """A tagger that fine-tunes ELMo, on its top layer. The paper's way is `contextual_model`."""


class ElmoForSequenceClassification(ElmoPreTrainedModel, SequenceClassificationMixin):
    """A classifier that fine-tunes ELMo."""


class ElmoForMultipleChoice(ElmoPreTrainedModel, MultipleChoiceMixin):
    """ELMo as a scorer of each choice of a question."""


class ElmoForQuestionAnswering(ElmoPreTrainedModel, QuestionAnsweringMixin):
    """A model for question answering that fine-tunes ELMo."""


class ElmoForMultiTask(ElmoPreTrainedModel, MultiTaskMixin):
    """ELMo under several named heads."""


class ElmoForSemanticRoles(ElmoPreTrainedModel, SemanticRolesMixin):
    """ELMo under a labeller of semantic roles."""


class ElmoForCoreference(ElmoPreTrainedModel, CoreferenceMixin):
    """ELMo under a resolver of coreference."""
