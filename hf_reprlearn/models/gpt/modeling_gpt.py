"""GPT (Radford et al. 2018, 2019). It is "packed": on a CPU only attention sees the padding of a batch."""

from torch import Tensor, nn

from hf_reprlearn.modeling.coreference import CoreferenceMixin
from hf_reprlearn.modeling.language_modeling import CausalLMMixin
from hf_reprlearn.modeling.multi_task import MultiTaskMixin
from hf_reprlearn.modeling.question_answering import QuestionAnsweringMixin
from hf_reprlearn.modeling.semantic_roles import SemanticRolesMixin
from hf_reprlearn.modeling.sequence_classification import MultipleChoiceMixin, SequenceClassificationMixin
from hf_reprlearn.modeling.stack import SmallWeights, StackEncoder
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.models.gpt.configuration_gpt import PackedGptConfig
from hf_reprlearn.nn.decoding import Decoded, DecoderCache


class PackedGptPreTrainedModel(SmallWeights):
    """What the GPT models share."""

    config_class = PackedGptConfig


class PackedGptModel(PackedGptPreTrainedModel, StackEncoder):
    """A Transformer's decoder without a source: each token sees only those before it."""

    causal = True

    def advance(
        self,
        input_ids: Tensor | None,
        mask: Tensor | None,
        cache: DecoderCache | None,
        need_weights: bool,
        need_states: bool,
        inputs_embeds: Tensor | None = None,
        position_ids: Tensor | None = None,
    ) -> Decoded:
        """Read on from a cache of each layer's keys and values. Every row is one text."""
        embedded = self.embedder(input_ids=input_ids, inputs_embeds=inputs_embeds)
        return self.stack(embedded, mask, None, cache, need_weights, need_states, position_ids)


class PackedGptForCausalLM(PackedGptPreTrainedModel, CausalLMMixin):
    """GPT as a language model (Radford et al. 2018, eq. 2)."""

    def build_head(self) -> None:
        self.softmax = self.new_softmax(nn.Identity(), has_bias=False)


class PackedGptForTokenClassification(PackedGptPreTrainedModel, TokenClassificationMixin):
    """GPT as a tagger, which sees no word to the right."""


class PackedGptForSequenceClassification(PackedGptPreTrainedModel, SequenceClassificationMixin):
    """GPT as a classifier of its last token (eq. 3). By default it reads a pair as one text."""


class PackedGptForMultipleChoice(PackedGptPreTrainedModel, MultipleChoiceMixin):
    """GPT as a scorer of each choice of a question."""


class PackedGptForQuestionAnswering(PackedGptPreTrainedModel, QuestionAnsweringMixin):
    """GPT as a model for question answering."""


class PackedGptForMultiTask(PackedGptPreTrainedModel, MultiTaskMixin):
    """GPT under several named heads."""


class PackedGptForSemanticRoles(PackedGptPreTrainedModel, SemanticRolesMixin):
    """GPT under a labeller of semantic roles."""


class PackedGptForCoreference(PackedGptPreTrainedModel, CoreferenceMixin):
    """GPT under a resolver of coreference."""
