"""An encoder from outside the package: gated convolutions (Dauphin et al. 2017), here looking both ways."""

from typing import Any

from huggingface_hub.dataclasses import strict
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.embedder import EmbedderConfig, EmbedderMixin, words_and_characters
from hf_reprlearn.modeling.question_answering import QuestionAnsweringMixin
from hf_reprlearn.modeling.registry import register
from hf_reprlearn.modeling.sequence_classification import SequenceClassificationMixin
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin


@strict
class GatedConfig(EmbedderConfig):
    model_type = "reprlearn-gated"

    hidden_size: int = 128
    num_hidden_layers: int = 3
    kernel_size: int = 3


class GatedModel(EmbedderMixin, ReprlearnPreTrainedModel):
    config_class = GatedConfig

    def __init__(self, config: GatedConfig) -> None:
        super().__init__(config)
        self.embedder, width = words_and_characters(config), config.hidden_size
        self.projection = nn.Linear(self.embedder.output_size, width)
        shape = width, 2 * width, config.kernel_size
        self.layers = nn.ModuleList(nn.Conv1d(*shape, padding="same") for _ in range(config.num_hidden_layers))
        self.post_init()

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None, **inputs: Any) -> BaseModelOutput:
        states = self.projection(self.embedder(input_ids=input_ids, **inputs)).mT  # (batch, hidden, length)
        mask = 1 if attention_mask is None else attention_mask[:, None]
        for layer in self.layers:
            states = states + nn.functional.glu(layer(states * mask), dim=1)
        return BaseModelOutput(last_hidden_state=(states * mask).mT)


class GatedForTokenClassification(TokenClassificationMixin):
    config_class = GatedConfig


class GatedForSequenceClassification(SequenceClassificationMixin):
    config_class = GatedConfig


class GatedForQuestionAnswering(QuestionAnsweringMixin):
    config_class = GatedConfig


register(GatedModel, GatedForTokenClassification, GatedForSequenceClassification, GatedForQuestionAnswering)
