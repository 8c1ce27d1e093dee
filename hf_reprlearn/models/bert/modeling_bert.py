"""BERT (Devlin et al. 2019). It is "packed": on a CPU only attention sees the padding of a batch."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForMaskedLM
from transformers.utils import can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.coreference import CoreferenceMixin
from hf_reprlearn.modeling.flattening import find_texts
from hf_reprlearn.modeling.language_modeling import MASKED, WordPredictionMixin
from hf_reprlearn.modeling.multi_task import MultiTaskMixin
from hf_reprlearn.modeling.question_answering import QuestionAnsweringMixin
from hf_reprlearn.modeling.semantic_roles import SemanticRolesMixin
from hf_reprlearn.modeling.sequence_classification import MultipleChoiceMixin, SequenceClassificationMixin
from hf_reprlearn.modeling.stack import SmallWeights, StackEncoder
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.modeling.withheld_logits import LogitsOnRequest
from hf_reprlearn.models.bert.configuration_bert import PackedBertConfig
from hf_reprlearn.nn.classification import ACTIVATIONS, ClassificationHead, per_label
from hf_reprlearn.nn.multi_head import XavierLinear
from hf_reprlearn.nn.pooling import Pooling
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.masking import token_mask


@dataclass
class PackedBertOutput(LogitsOnRequest):
    """What the masked language model returns.

    Attributes:
        loss: The cross-entropy per label, plus that of the next sentence if `is_random_next` was given.
        logits: `(batch, length, vocabulary)`. A `Trainer`'s step has them only with `output_logits`.
        seq_relationship_logits: `(texts, 2)`: the scores of "the second text follows the first" and "it is random".
        hidden_states: With `output_hidden_states`, the encoder's states at each layer.
        attentions: With `output_attentions`, the attention weights of each layer, if the encoder has any.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    seq_relationship_logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class PackedBertPreTrainedModel(SmallWeights):
    """What the BERT models share."""

    config_class = PackedBertConfig


class PackedBertModel(PackedBertPreTrainedModel, StackEncoder):
    """The encoder, over the sum of each token's word, segment and position (fig. 2)."""


class PackedBertForMaskedLM(PackedBertPreTrainedModel, WordPredictionMixin):
    """BERT's pretraining model: masked language modelling and, optionally, next sentence prediction (section 3.1)."""

    auto_class = AutoModelForMaskedLM
    task = MASKED

    def build_head(self) -> None:
        config, size = self.config, self.config.hidden_size
        dense = [XavierLinear(size, size), ACTIVATIONS[config.hidden_act](), nn.LayerNorm(size, config.layer_norm_eps)]
        self.softmax = self.new_softmax(nn.Sequential(*dense))
        self.next_sentence = None
        if config.next_sentence_head:
            self.next_sentence = ClassificationHead(Pooling("first", size), [size, size, 2], "tanh", dropout=0)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        is_random_next: Tensor | None = None,
        output_logits: bool | None = None,
        num_items_in_batch: Tensor | int | None = None,
        position_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> PackedBertOutput:
        """Predict the masked tokens of a batch, as `MaskingCollator` makes it.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            token_type_ids: The segment of each token, `(batch, length)`, if the tokenizer gives them.
            labels: The true ids of the tokens to predict, and -100 elsewhere, `(batch, length)`.
            is_random_next: For a model with a `next_sentence_head`, `(texts,)`: 1 if the second text is random, 0 if it
                follows the first, or -100. Its loss counts once for each label of its text, so that the sum does not
                depend on how a step is divided into batches.
            output_logits: Whether a call with `labels` also returns `logits`. By default it does, except in a
                `Trainer`'s training step and in training with a sampled softmax.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            position_ids: The position of each token, `(batch, length)`. By default a row's real tokens are counted from
                0.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, hidden_size)`.
            **kwargs: Passed to the encoder, such as `output_hidden_states`. An argument that it has no use for is
                refused.

        Returns:
            `logits`, `(batch, length, vocab_size)`, with a `next_sentence_head` the `seq_relationship_logits`,
                `(texts, 2)`, and with `labels` the `loss`.
        """
        if is_random_next is not None and self.next_sentence is None:
            raise UserError("This model has no use for `is_random_next`. Build it with next_sentence_head=True.")
        if is_random_next is not None and labels is None and self.training:
            raise UserError(
                "`is_random_next` came without `labels`, so the next-sentence head would learn nothing. Trainer "
                "withholds them under label_smoothing_factor and compute_loss_func: train without those, or leave "
                "`is_random_next` out."
            )
        kwargs |= {"token_type_ids": token_type_ids, "position_ids": position_ids, "inputs_embeds": inputs_embeds}
        encoded = self.encoder(input_ids, attention_mask, **kwargs, return_dict=True)
        states, relation = encoded.last_hidden_state, None
        loss, logits = self.predict_words(states, labels, output_logits, num_items_in_batch)
        if self.next_sentence is not None:
            mask = token_mask(states[..., 0], attention_mask)
            if (texts := find_texts(mask, mask, position_ids, kwargs)) is not None:
                states, mask = texts.split(states), texts.mask
                labels = None if labels is None else texts.split(labels, IGNORE_INDEX)
                if is_random_next is not None and len(is_random_next) != len(states):
                    raise UserError(f"This flattened batch has {len(states)} texts. Give each its `is_random_next`.")
            relation = self.next_sentence(states, mask)
            if loss is not None and labels is not None and is_random_next is not None:
                losses = functional.cross_entropy(relation.float(), is_random_next, reduction="none")
                loss = self.sum_terms(words=loss, next_sentence=per_label(losses[:, None], labels, num_items_in_batch))
        return PackedBertOutput(loss, logits, relation, encoded.hidden_states, encoded.attentions)


class PackedBertForTokenClassification(PackedBertPreTrainedModel, TokenClassificationMixin):
    """BERT as a tagger."""


class PackedBertForSequenceClassification(PackedBertPreTrainedModel, SequenceClassificationMixin):
    """BERT as a classifier. By default it reads a pair as one text."""


class PackedBertForMultipleChoice(PackedBertPreTrainedModel, MultipleChoiceMixin):
    """BERT as a scorer of each choice of a question."""


class PackedBertForQuestionAnswering(PackedBertPreTrainedModel, QuestionAnsweringMixin):
    """BERT as a model for question answering."""


class PackedBertForMultiTask(PackedBertPreTrainedModel, MultiTaskMixin):
    """BERT under several named heads."""


class PackedBertForSemanticRoles(PackedBertPreTrainedModel, SemanticRolesMixin):
    """BERT under a labeller of semantic roles."""


class PackedBertForCoreference(PackedBertPreTrainedModel, CoreferenceMixin):
    """BERT under a resolver of coreference."""
