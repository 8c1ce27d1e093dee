"""What the models that give each word one vector share."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from huggingface_hub.dataclasses import strict
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase
from transformers.utils import ModelOutput

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.modeling.embedder import required
from hf_reprlearn.modeling.head_inputs import refuse_withheld_labels
from hf_reprlearn.modeling.heads import HEAD_KEYS
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.placement import OneDeviceMixin
from hf_reprlearn.nn.ngram_embedding import NgramEmbedding
from hf_reprlearn.ops.masking import label_count

TASK = "word-vectors"

_CONTEXT_KEYS = {"window", "subsample", "num_negatives", "noise_power", "x_max", "alpha", "random_pairs"}


@strict
class VectorsConfig(ReprlearnConfig):
    """A table of word vectors. `for_tokenizer` fills in the ids. No context window crosses `sep_token_id`.

    Args:
        vocab_size: The number of token ids.
        pad_token_id: The id of padding.
        unk_token_id: The id of unknown words, which have no vector and are skipped in training.
        embedding_size: The width of a vector, which is also `hidden_size`.
    """

    is_word_vectors, is_contextual = True, False
    attribute_map = {"hidden_size": "embedding_size"}
    not_in_recipes = ReprlearnConfig.not_in_recipes | HEAD_KEYS
    keys_to_ignore_at_inference = ["last_hidden_state", "hidden_states"]
    minimums = {"vocab_size": 1, "embedding_size": 1}

    task: str | None = TASK
    vocab_size: int = 30000
    pad_token_id: int | None = 0
    unk_token_id: int | None = None
    embedding_size: int = 100

    @classmethod
    def tokenizer_settings(cls, tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
        return super().tokenizer_settings(tokenizer) | {"sep_token_id": tokenizer.sep_token_id}

    def adjustable_keys(self, values: Mapping[str, Any], flags: Collection[str]) -> set[str]:
        """Only a flag changes a trained model's window or sampling. Converted vectors also take the recipe's values."""
        return _CONTEXT_KEYS.intersection(flags if self.trains_as is None else values)

    @property
    def special_ids(self) -> list[int]:
        return [index for index in (self.pad_token_id, self.unk_token_id, self.sep_token_id) if index is not None]


@dataclass
class VectorsOutput(ModelOutput):
    """What a model of word vectors returns.

    Attributes:
        loss: The paper's loss per labelled token, if `labels` were given.
        last_hidden_state: `(batch, length, embedding_size)`: each word's vector, and zeros where there is none.
        hidden_states: With `output_hidden_states`, a tuple of `last_hidden_state` alone.
    """

    loss: Tensor | None = None
    last_hidden_state: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class InputVectors(nn.Embedding):
    """A table that starts near zero, as in gensim and fastText."""

    def reset_parameters(self) -> None:
        nn.init.uniform_(self.weight, -1 / self.embedding_dim, 1 / self.embedding_dim)


class VectorsPreTrainedModel(OneDeviceMixin, ReprlearnPreTrainedModel):
    """The base of the models of word vectors.

    `words` is the table of the vocabulary. `ngrams`, if it is not None, is a table of character n-grams, from which
    unknown words get vectors.

    Args:
        config: The model's config.
    """

    accepts_loss_kwargs = True

    def __init__(self, config: VectorsConfig) -> None:
        super().__init__(config)
        self.words = InputVectors(config.vocab_size, config.embedding_size)
        self.ngrams: NgramEmbedding | None = None
        self.build_tables(config)
        self.post_init()

    def build_tables(self, config: Any) -> None:
        """Create the model's other weights."""
        raise NotImplementedError

    def get_input_embeddings(self) -> nn.Module:
        return self.words

    def set_input_embeddings(self, value: InputVectors) -> None:
        self.words = value

    def resize_token_embeddings(self, *args: Any, **kwargs: Any) -> Any:
        """Resize vectors that have no objective. Those that have one need the counts of their new words."""
        if self.task is not None:
            raise UserError(
                f"{type(self).__name__} keeps more for each word than its vector. For a larger vocabulary, build a "
                "model with `for_tokenizer`, and call its `inherit_vectors` with this one's `state_dict()`."
            )
        return super().resize_token_embeddings(*args, **kwargs)

    def checked(self, input_ids: Tensor | None, labels: Tensor | None, options: dict[str, Any]) -> Tensor:
        """Check the arguments of `forward`, whose `**kwargs` are `options`, and return the ids."""
        if options.get("inputs_embeds") is not None:
            raise UserError("This model is the table that would give `inputs_embeds`. Pass `input_ids`.")
        refuse_unused(self, options)
        lost = None if self.task is None else "the vectors of contexts, and there are no logits"
        refuse_withheld_labels(self, labels, options.get("num_items_in_batch"), lost)
        return required("input_ids", input_ids)

    @torch.no_grad()
    def inherit_vectors(self, saved: Mapping[str, Tensor]) -> None:
        """Copy the weights of a model whose vocabulary is the beginning of this model's.

        The two models' word counts are added, as in gensim.

        Args:
            saved: The other model's `state_dict()`.
        """
        weights = self.state_dict()
        for name, old in saved.items():
            if name == "ngrams.weight":
                weights[name][torch.searchsorted(weights["ngrams.buckets"], saved["ngrams.buckets"])] = old
            elif name == "sampling.counts":
                weights[name][: len(old)] += old
            elif not name.startswith("ngrams."):
                weights[name][: len(old)] = old

    def word_vectors(self, ids: Tensor) -> Tensor:
        """Map the `(words,)` ids of known words to `(words, embedding_size)`."""
        return self.words(ids)

    def is_word(self, input_ids: Tensor, attention_mask: Tensor | None) -> Tensor:
        """Mark the tokens that are known words."""
        known = ~torch.isin(input_ids, input_ids.new_tensor(self.config.special_ids))
        return known if attention_mask is None else known & attention_mask.bool()

    def embed(self, input_ids: Tensor, attention_mask: Tensor | None, ngram_ids: Tensor | None = None) -> Tensor:
        """Map `(batch, length)` ids to `(batch, length, embedding_size)`."""
        distinct, places = input_ids.unique(return_inverse=True)
        vectors = nn.functional.embedding(places, self.word_vectors(distinct))
        vectors = vectors * self.is_word(input_ids, attention_mask)[..., None]
        if self.ngrams is not None and ngram_ids is not None:
            spelt = ngram_ids[..., 0] > 0 if attention_mask is None else ngram_ids[..., 0] * attention_mask > 0
            vectors = vectors.index_put((spelt,), self.ngrams(ngram_ids[spelt]).to(vectors))
        return vectors

    def output(
        self, vectors: Tensor, total_loss: Tensor | None, labels: Tensor | None, options: dict[str, Any]
    ) -> VectorsOutput:
        """Divide a summed loss by the labels of the whole step, and add the hidden states if `options` ask."""
        loss = None
        if labels is not None:
            if total_loss is None:
                raise UserError("Converted vectors have no loss. Leave `labels` out, or train with vectors/skipgram.")
            loss = total_loss / label_count(labels, options.get("num_items_in_batch"))
        wanted = self.wants_hidden_states(options.get("output_hidden_states"))
        return VectorsOutput(loss=loss, last_hidden_state=vectors, hidden_states=(vectors,) if wanted else None)
