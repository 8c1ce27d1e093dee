"""The continuous bag of words."""

from torch import Tensor

from hf_reprlearn.modeling.word2vec import Word2VecPreTrainedModel
from hf_reprlearn.models.cbow.configuration_cbow import CbowConfig


class CbowModel(Word2VecPreTrainedModel):
    """The mean of the context's vectors predicts the word (Mikolov et al. 2013a, section 3.1)."""

    config_class = CbowConfig

    def predictors(self, contexts: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        count = mask.sum(1, keepdim=True)
        mean = (contexts * mask[..., None]).sum(1) / count.clamp(min=1)
        return mean[:, None], count > 0
