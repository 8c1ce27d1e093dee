"""The input layer of recurrent models."""

import torch
from torch import Tensor, nn

from hf_reprlearn.errors import UserError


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
