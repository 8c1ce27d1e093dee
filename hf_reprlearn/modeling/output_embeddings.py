"""The layer that scores the vocabulary, under the names by which transformers reads, replaces and resizes it."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import HeadMixin
from hf_reprlearn.nn.embedding import WordEmbedding
from hf_reprlearn.nn.vocabulary import VocabularySoftmax


@torch.no_grad()
def _resize(weights: Tensor, kept: int, size: int, from_mean: bool) -> None:
    """Keep at most `kept` rows, and fill up to `size` with their mean, or with random rows of their spread."""
    old = weights[: min(kept, size)]
    new = old.float().mean(0).expand(size - len(old), *old.shape[1:])
    if not from_mean:
        new = torch.randn_like(new) * old.float().std() if old.ndim > 1 else torch.zeros_like(new)
    weights.data, weights.grad = torch.cat([old, new.to(old.dtype)]), None


class OutputEmbeddingsMixin(HeadMixin):
    """A head that ends in a `VocabularySoftmax`.

    Attributes:
        output_layer: The name of that layer.
    """

    output_layer: ClassVar[str] = "softmax"

    def tied_vectors(self) -> Tensor | None:
        """Return the word vectors, if they are also the output projection."""
        if not getattr(self, self.output_layer).is_tied:
            return None
        table = self.get_input_embeddings()
        if table.weight.is_meta:  # offloaded by a `device_map`, which loads a module only while it is called
            return table(torch.arange(len(table.weight)))
        return table.all_vectors if isinstance(table, WordEmbedding) else table.weight

    def get_output_embeddings(self) -> VocabularySoftmax:
        """Return the layer that maps hidden states to logits. If it is tied, its `weight` is the word vectors."""
        layer = getattr(self, self.output_layer)
        if layer.is_tied:
            layer.tie_to(self.get_input_embeddings())
        return layer

    def set_output_embeddings(self, new_embeddings: Any) -> None:
        """Take over the `weight` and `bias` of a layer such as `nn.Linear`. A weight of its own unties the model."""
        layer, weight, bias = self.get_output_embeddings(), new_embeddings.weight, getattr(new_embeddings, "bias", None)
        if weight.shape != layer.weight.shape:
            raise UserError(
                f"The new weight has the shape {tuple(weight.shape)}, and the model's {tuple(layer.weight.shape)}. For "
                "another vocabulary, call `resize_token_embeddings` first."
            )
        if bias is not None and layer.bias is None:
            raise UserError(f"{type(self).__name__} has no bias on its logits. Give a layer with bias=False.")
        if weight is not layer.weight:
            if layer.is_tied and isinstance(layer.transform, nn.Linear):
                raise UserError("Only a tied model has this projection. Build it with tie_word_embeddings=False.")
            if self.config.reads_word_ids and weight is self.get_input_embeddings().weight:
                raise UserError("To predict with the word vectors, build the model with tie_word_embeddings=True.")
            layer.is_tied = self.config.tie_word_embeddings = False
            layer.weight = weight
        if layer.bias is not None:
            layer.bias = nn.Parameter(torch.zeros_like(layer.bias)) if bias is None else bias

    def resize_token_embeddings(
        self, new_num_tokens: int | None = None, pad_to_multiple_of: int | None = None, mean_resizing: bool = True
    ) -> Any:
        """Resize the word vectors and the softmax, and return the former, or the softmax if the encoder has none.

        A new token starts from the mean of the others, or without `mean_resizing` from a random vector.
        """
        layer = self.get_output_embeddings()
        before = len(layer.weight)
        size = before if new_num_tokens is None else new_num_tokens
        size += -size % (pad_to_multiple_of or 1)
        table = layer
        if self.config.reads_word_ids:
            table = self.encoder.resize_token_embeddings(size, pad_to_multiple_of, mean_resizing)
            if not mean_resizing:  # transformers draws at the scale of a plain `nn.Embedding`
                _resize(table.weight, before, size, False)
        for weights in layer.parameters(recurse=False):
            _resize(weights, before, size, mean_resizing)
        self.vocab_size = self.config.get_text_config().vocab_size = size
        return table
