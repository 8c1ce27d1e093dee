"""BERT (Devlin et al. 2019). It is "packed": only attention sees the padding of a batch."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForMaskedLM
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.modeling.coreference import CoreferenceMixin
from hf_reprlearn.modeling.language_modeling import MASKED, WordPredictionMixin
from hf_reprlearn.modeling.multi_task import MultiTaskMixin
from hf_reprlearn.modeling.question_answering import QuestionAnsweringMixin
from hf_reprlearn.modeling.semantic_roles import SemanticRolesMixin
from hf_reprlearn.modeling.sequence_classification import MultipleChoiceMixin, SequenceClassificationMixin
from hf_reprlearn.modeling.stack import SmallWeights, StackEncoder
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.models.bert.configuration_bert import PackedBertConfig
from hf_reprlearn.nn.classification import ACTIVATIONS, ClassificationHead, per_label
from hf_reprlearn.nn.multi_head import XavierLinear
from hf_reprlearn.nn.pooling import Pooling
from hf_reprlearn.ops.masking import token_mask


@dataclass
class PackedBertOutput(ModelOutput):
    """What the masked language model returns.

    Args:
        loss: The cross-entropy for each label, plus that of the next sentence if `is_random_next` was given.
        logits: `(batch, length, vocabulary)`. Training has none, unless `output_logits` is set.
        seq_relationship_logits: `(batch, 2)`: the second text follows the first, or is random.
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
    """The two tasks of section 3.1. The vocabulary is projected only at the tokens that have a label."""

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
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        is_random_next: Tensor | None = None,
        output_logits: bool | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **kwargs: Any,
    ) -> PackedBertOutput:
        """Read `(batch, length)` ids. `labels` are the true ids of the masked tokens, and -100 elsewhere.

        `is_random_next`, `(batch,)`, is 0, 1 or -100. Its loss counts once for each label of its row, so that the sum
        does not depend on how a step is divided into batches.
        """
        encoded = self.encoder(input_ids, attention_mask, token_type_ids=token_type_ids, **kwargs, return_dict=True)
        loss, logits = self.predict_words(encoded.last_hidden_state, labels, output_logits, num_items_in_batch)
        relation = None
        if self.next_sentence is not None:
            relation = self.next_sentence(encoded.last_hidden_state, token_mask(input_ids, attention_mask))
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
