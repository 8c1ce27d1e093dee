"""What the generic workflows may ask of word vectors, which predict nothing."""

from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.vectors.names import is_vector_file
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.word_vectors.conversion import VectorConversion
from hf_reprlearn.tasks.word_vectors.sources import load_vectors
from hf_reprlearn.tasks.word_vectors.space import WordVectors


def _load(source: Any, tokenizer: Any, pooling: str | None, **options: Any) -> WordVectors:
    if pooling not in (None, "mean"):
        raise UserError("Word vectors are averaged, so leave --pooling out.")
    return load_vectors(source, tokenizer, **options)


class WordVectorsPipeline(TaskPipeline):
    """Holds the hooks by which `embed`, `evaluate` and `convert` load word vectors. It is never instantiated."""

    refusal = "Word vectors predict nothing. `reprlearn embed` and `hf_reprlearn.load_vectors` give them."
    load_embedder = staticmethod(_load)
    is_model_file = staticmethod(is_vector_file)
    conversion_class = VectorConversion
