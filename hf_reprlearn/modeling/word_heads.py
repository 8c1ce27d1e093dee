"""The base of heads that read an encoder's vectors word by word."""

from typing import Any

from torch import Tensor, nn
from transformers.utils import ModelOutput

from hf_reprlearn.modeling.base import HeadMixin
from hf_reprlearn.modeling.head_inputs import real_tokens, refuse_flattened
from hf_reprlearn.ops.masking import label_count
from hf_reprlearn.ops.word_places import WordPlaces, at_last_tokens


class WordHeadMixin(HeadMixin):
    """The base of a head that reads one vector for each word.

    A subclass sets `task` and `auto_class`, creates its layers in `build_head`, and defines `forward`, usually with
    `read` and `per_label`. To put the head on an encoder, also set `config_class`, and decorate the class with
    `register_head`. For several encoders, subclass the head once for each. `HeadTraits` lists what else a head can
    declare, such as settings of its own.
    """

    head_fields = {"classifier_dropout", "tags_last_token"}
    fixed_fields = {"is_pair": False, "problem_type": None}

    def read(
        self, input_ids: Tensor | None, attention_mask: Tensor | None, word_ids: Tensor | None, **inputs: Any
    ) -> tuple[ModelOutput, WordPlaces]:
        """Run the encoder, and find the words among its tokens.

        Args:
            input_ids: `(batch, length)` token ids, or None if `inputs` has `inputs_embeds`.
            attention_mask: `(batch, length)`, nonzero on real tokens.
            word_ids: `(batch, length)`, the word of each token. With None, every real token is a word.
            **inputs: The tokenizer's other outputs, such as `char_ids`, for the encoder.

        Returns:
            The encoder's output, and the words' places. `places.vectors(output.last_hidden_state)` has the shape
                `(batch, words, hidden)`, and `places.mask` is `(batch, words)` and true on real words.
        """
        mask = real_tokens(input_ids, inputs.get("inputs_embeds"), attention_mask)
        refuse_flattened(self, mask, inputs)
        encoded = self.encoder(input_ids=input_ids, attention_mask=attention_mask, **inputs, return_dict=True)
        return encoded, WordPlaces(mask, word_ids, self.config.tags_last_token)

    def per_label(self, labels: Tensor, count: Tensor | int | None, **totals: Tensor) -> Tensor:
        """Turn summed loss terms into a mean over labels that stays correct under gradient accumulation.

        Args:
            labels: The batch's labels. Those of -100 do not count.
            count: The `num_items_in_batch` that `forward` was given. With None, this batch's labels are counted.
            **totals: Each term of the loss, summed over the batch, under the name by which it is to be logged.

        Returns:
            The scalar loss, including the L2 penalty of any contextual features.
        """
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
