"""The input layer of models that read whole words."""

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig

from hf_reprlearn.errors import UserError
from hf_reprlearn.nn import WordEmbedding


class Embedder(nn.ModuleDict):
    """Joins named sources that each give one vector for each token.

    A source is a module with an `output_size`, and is named after the tokenizer output that it reads.
    """

    @property
    def output_size(self) -> int:
        """The width of the joined vector."""
        return sum(source.output_size for source in self.values())  # type: ignore[misc]

    def forward(self, **inputs: Tensor | None) -> Tensor:
        """Map each source's `(batch, length, ...)` ids to `(batch, length, output_size)`."""
        vectors = []
        for name, source in self.items():
            if inputs.get(name) is None:
                raise UserError(
                    f"This model needs `{name}`, and got none. Pass it everything that its own tokenizer returns, "
                    "and `import hf_reprlearn` before loading that tokenizer."
                )
            vectors.append(source(inputs[name]))
        return torch.cat(vectors, dim=-1) if len(vectors) > 1 else vectors[0]


def word_embedding(config: PreTrainedConfig) -> WordEmbedding:
    """Build the source for `input_ids` that a config describes."""
    return WordEmbedding(
        config.vocab_size,
        config.embedding_size,
        unknown_id=config.unk_token_id,
        word_dropout=config.word_dropout,
        first_rare_id=config.first_rare_token_id,
        rare_word_dropout=config.rare_word_dropout,
    )
