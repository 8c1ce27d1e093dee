"""The config of the deep averaging network."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.embedder import WordsConfig


@strict
class DanConfig(WordsConfig):
    """Word vectors under a head that averages them, beside the fields of `WordsConfig`.

    Args:
        embedding_size: The width of a word's vector, which is also `hidden_size`.
        word_dropout: The chance that any word is trained as unknown. The paper leaves it out of the average instead.
    """

    model_type = "reprlearn-dan"
    is_contextual = False
    attribute_map = {"hidden_size": "embedding_size"}
    minimums = {"vocab_size": 1, "embedding_size": 1}

    embedding_size: int = 100
    word_dropout: float | int = 0.3
    pooling: str = "mean"
    classifier_hidden_sizes: list[int] | tuple[int, ...] = (100, 100)

    @property
    def has_window(self) -> bool:
        """Only the head "esim", which is quadratic in the length, needs windows."""
        return self.head == "esim"
