"""The base of heads that read an encoder's vectors word by word."""

from typing import Any

from torch import Tensor, nn
from transformers.utils import ModelOutput

from hf_reprlearn.modeling.base import HeadMixin
from hf_reprlearn.modeling.head_inputs import real_tokens, refuse_flattened
from hf_reprlearn.ops.masking import label_count
from hf_reprlearn.ops.word_places import WordPlaces, at_last_tokens


class WordHeadMixin(HeadMixin):
    """The base of a new head. A subclass sets `task` and `auto_class`, and defines `build_head` and `forward`.

    To put the head on an encoder, subclass it again, set `config_class`, and pass the class to `register_head`.
    `HeadTraits` lists what else a head can declare, such as settings of its own.
    """

    head_fields = {"classifier_dropout", "tags_last_token"}
    fixed_fields = {"is_pair": False, "problem_type": None}

    def read(
        self, input_ids: Tensor | None, attention_mask: Tensor | None, word_ids: Tensor | None, **inputs: Any
    ) -> tuple[ModelOutput, WordPlaces]:
        """Run the encoder, and find the words among its tokens. `inputs` may have `inputs_embeds` in place of ids."""
        mask = real_tokens(input_ids, inputs.get("inputs_embeds"), attention_mask)
        refuse_flattened(self, mask, inputs)
        encoded = self.encoder(input_ids=input_ids, attention_mask=attention_mask, **inputs, return_dict=True)
        return encoded, WordPlaces(mask, word_ids, self.config.tags_last_token)

    def per_label(self, labels: Tensor, count: Tensor | int | None, **totals: Tensor) -> Tensor:
        """Add up a loss's summed terms, divide by the `count` of labels in the optimizer step, and add any penalty."""
        count = label_count(labels, count)
        loss = self.sum_terms(**{name: total / count for name, total in totals.items()})
        return self.with_penalty(loss, labels, count)


class WordFeaturesMixin(WordHeadMixin):
    """A head whose first layer is dense, and whose other layers predict in NumPy. See `runtime.word_features`."""

    def feature_layer(self) -> nn.Linear:
        """Return that first layer."""
        raise NotImplementedError

    def head_weights(self) -> dict[str, Tensor]:
        """Return the other weights that prediction needs, by name."""
        raise NotImplementedError

    def word_features(self, word_ids: Tensor, **inputs: Tensor) -> Tensor:
        """Return the first layer's output, at each word's first token: `(batch, length, features)`."""
        states = self.encoder(**inputs, return_dict=True).last_hidden_state
        return self.feature_layer()(at_last_tokens(states, word_ids) if self.config.tags_last_token else states)
