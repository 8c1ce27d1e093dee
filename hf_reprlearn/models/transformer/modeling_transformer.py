"""The Transformer (Vaswani et al. 2017), whole and as an encoder under each head."""

from hf_reprlearn.modeling.coreference import CoreferenceMixin
from hf_reprlearn.modeling.multi_task import MultiTaskMixin
from hf_reprlearn.modeling.question_answering import QuestionAnsweringMixin
from hf_reprlearn.modeling.semantic_roles import SemanticRolesMixin
from hf_reprlearn.modeling.sequence_classification import MultipleChoiceMixin, SequenceClassificationMixin
from hf_reprlearn.modeling.stack import StackEncoder, StackPreTrainedModel
from hf_reprlearn.modeling.text_autoencoding import TextAutoencodingMixin
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.modeling.translation import TranslationMixin
from hf_reprlearn.models.transformer.configuration_transformer import TransformerConfig
from hf_reprlearn.nn.code_decoders import TransformerCodeDecoder
from hf_reprlearn.nn.transformer import TransformerStack


class TransformerPreTrainedModel(StackPreTrainedModel):
    """What the Transformer's models share."""

    config_class = TransformerConfig


class TransformerModel(TransformerPreTrainedModel, StackEncoder):
    """The encoder of the Transformer (Vaswani et al. 2017)."""


class TransformerForTranslation(TransformerPreTrainedModel, TranslationMixin):
    """The Transformer of Vaswani et al. 2017: an encoder and a decoder."""

    def build_decoder(self) -> TransformerStack:
        return TransformerStack(self.config.shape, self.config.num_decoder_layers, causal=True, reads_source=True)


class TransformerForAutoencoding(TransformerPreTrainedModel, TextAutoencodingMixin):
    """An autoencoder or a VAE, whose decoder sees the text only through its code."""

    def build_decoder(self) -> TransformerCodeDecoder:
        return TransformerCodeDecoder(self.config.shape, self.config.num_decoder_layers, self.code_size)


class TransformerForTokenClassification(TransformerPreTrainedModel, TokenClassificationMixin):
    """The encoder as a tagger."""


class TransformerForSequenceClassification(TransformerPreTrainedModel, SequenceClassificationMixin):
    """The encoder as a classifier. It reads each text of a pair alone."""


class TransformerForMultipleChoice(TransformerPreTrainedModel, MultipleChoiceMixin):
    """The encoder as a scorer of each choice of a question."""


class TransformerForQuestionAnswering(TransformerPreTrainedModel, QuestionAnsweringMixin):
    """The encoder as a model for question answering. It reads a question and its passage together."""


class TransformerForMultiTask(TransformerPreTrainedModel, MultiTaskMixin):
    """The encoder under several named heads."""


class TransformerForSemanticRoles(TransformerPreTrainedModel, SemanticRolesMixin):
    """The encoder under a labeller of semantic roles."""


class TransformerForCoreference(TransformerPreTrainedModel, CoreferenceMixin):
    """The encoder under a resolver of coreference."""
