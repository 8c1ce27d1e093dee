"""What the heads that work on whole words share."""

from typing import Any, ClassVar

from torch import Tensor
from transformers.utils import ModelOutput

from hf_reprlearn.modeling.base import ReprlearnConfig, ReprlearnPreTrainedModel
from hf_reprlearn.ops.masking import label_count, token_mask
from hf_reprlearn.ops.word_places import WordPlaces


class WordHeadMixin(ReprlearnPreTrainedModel):
    """The class that uses this names its `encoder_class`, and has a `task` and `build_head`."""

    accepts_loss_kwargs = True
    task: ClassVar[str]

    def __init__(self, config: ReprlearnConfig, encoder: ReprlearnPreTrainedModel | None = None) -> None:
        config.update({"task": self.task, "head": None, "is_pair": False, "problem_type": None})
        super().__init__(config)
        self.encoder = self.encoder_class(config) if encoder is None else encoder
        self.build_head()
        self.post_init()

    def build_head(self) -> None:
        raise NotImplementedError

    def read(
        self, input_ids: Tensor, attention_mask: Tensor | None, word_ids: Tensor | None, **inputs: Any
    ) -> tuple[ModelOutput, WordPlaces]:
        """Run the encoder, and find the words among its tokens."""
        encoded = self.encoder(input_ids=input_ids, attention_mask=attention_mask, **inputs, return_dict=True)
        return encoded, WordPlaces(token_mask(input_ids, attention_mask), word_ids, self.config.tags_last_token)

    def per_label(self, labels: Tensor, count: Tensor | int | None, **totals: Tensor) -> Tensor:
        """Turn the summed terms of a loss into the loss for each label of the step, with any penalty."""
        count = label_count(labels, count)
        loss = self.sum_terms(**{name: total / count for name, total in totals.items()})
        return self.with_penalty(loss, labels, count)
