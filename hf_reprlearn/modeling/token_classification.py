"""The mixin that puts a tagging head on any encoder."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForTokenClassification
from transformers.utils import ModelOutput, can_return_tuple, logging

from hf_reprlearn.modeling.base import HeadMixin
from hf_reprlearn.modeling.heads import TAGGER_FIELDS
from hf_reprlearn.nn.tagging import HEADS, TaggingHead
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.masking import label_count, reorder, token_mask, word_starts
from hf_reprlearn.text.schemes import continuations

TASK = "token-classification"

logger = logging.get_logger(__name__)


@dataclass
class TaggerOutput(ModelOutput):
    """What a tagger returns.

    Args:
        loss: The negative log-likelihood for each labelled word, if `labels` were given.
        logits: `(batch, length, tags)`. For a CRF in evaluation mode, log marginal probabilities, with the tag on the
            Viterbi path raised to the top wherever it is not there already; the later tokens of a word continue its
            first token's tag. So tools that take an argmax get the Viterbi path. Otherwise the emissions.
        emissions: `(batch, length, tags)`, the scores before any transition is added.
        tags: `(batch, length)`, in evaluation mode: the best tag at each word's first token, and -100 elsewhere.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    emissions: Tensor | None = None
    tags: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


def _is_labelled(labels: Tensor) -> Tensor:
    return (labels[..., 0] if labels.ndim == 3 else labels) != IGNORE_INDEX


class TokenClassificationMixin(HeadMixin):
    """One tag for each word, which stands at its first token."""

    auto_class = AutoModelForTokenClassification
    task = TASK
    head_fields = {"head", "classifier_dropout", *TAGGER_FIELDS}
    head_choices = HEADS
    convertible_fields = {"head"}  # a softmax and a CRF have the same emissions
    stock_head_target = "tagger"

    def build_head(self) -> None:
        config = self.config
        self.tagger = TaggingHead(config.hidden_size, config.labels, config.head, config.classifier_dropout)

    def emissions(self, word_ids: Tensor | None = None, **inputs: Any) -> Tensor:
        """Score every tag at every token, `(batch, length, tags)`, and decode nothing."""
        return self._emit(self.encoder(**inputs, return_dict=True).last_hidden_state, word_ids)

    def _emit(self, vectors: Tensor, word_ids: Tensor | None) -> Tensor:
        emissions = self.tagger(vectors)
        if word_ids is None or not self.config.tags_last_token:
            return emissions
        runs = (word_starts(word_ids) | (word_ids < 0)).cumsum(1) - 1  # equal for the tokens of one word
        steps = torch.arange(word_ids.size(1), device=word_ids.device).expand_as(runs)
        last_tokens = torch.zeros_like(runs).scatter_reduce(1, runs, steps, "amax")
        return reorder(emissions, last_tokens.gather(1, runs))

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        char_ids: Tensor | None = None,
        word_ids: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        word_numbers: Tensor | None = None,
        piece_ids: Tensor | None = None,
        attribute_ids: Tensor | None = None,
        **kwargs: Any,
    ) -> TaggerOutput:
        """Tag a batch. The ids of characters, pieces and attributes are `(batch, length, width)`.

        The chain runs over the first token of each word in `word_ids`; without them, over the labelled tokens; without
        those, over all real tokens. A label of -100 leaves the chain, and -1 is an unknown tag that is summed over.
        Labels may also be probabilities, `(batch, length, tags)`, which are all -100 where a token has none.
        `word_numbers` are `word_ids` + 1, the form in which they pass through the stock pipeline.
        """
        if word_numbers is not None:
            word_ids = word_numbers - 1
        encoded = self.encoder(
            input_ids=input_ids,
            attention_mask=attention_mask,
            token_type_ids=token_type_ids,
            char_ids=char_ids,
            piece_ids=piece_ids,
            attribute_ids=attribute_ids,
            return_dict=True,
            **kwargs,
        )
        emissions = self._emit(encoded.last_hidden_state, word_ids)

        chain = token_mask(input_ids, attention_mask)
        if word_ids is not None:
            chain = chain & word_starts(word_ids)
        elif labels is not None:
            chain = chain & _is_labelled(labels)
        elif self.tagger.crf is not None:
            logger.warning_once(
                "The CRF got no `word_ids`, so it treats every token as a word. If words are split into pieces, or "
                "there are special tokens, use the tokenizer saved with the model, or `WordTokenizer.from_hub`."
            )

        loss = None
        if labels is not None:
            count = label_count(labels, num_items_in_batch)
            if labels.ndim == 3:  # of which `count` has counted every number
                total = self.tagger.soft_loss(emissions, labels, chain & _is_labelled(labels)) * labels.size(2)
            else:
                total = self.tagger.loss(emissions, labels, chain)
            loss = self.with_penalty(total / count, labels, count)

        logits, tags = emissions, None
        if not self.training:
            tags = self.tagger.decoder.decode(emissions, chain)
            if self.tagger.crf is not None:
                logits = self._viterbi_logits(emissions, tags, chain, word_ids)
        return TaggerOutput(loss, logits, emissions, tags, encoded.hidden_states, encoded.get("attentions"))

    def _viterbi_logits(self, emissions: Tensor, tags: Tensor, chain: Tensor, word_ids: Tensor | None) -> Tensor:
        """Build the `logits` that `TaggerOutput` describes. Tokens outside every word keep their emissions."""
        probabilities = self.tagger.decoder.marginals(emissions, chain)
        tags, covered = tags.clamp(min=0), chain
        if word_ids is not None:
            positions = torch.arange(chain.size(1), device=chain.device)
            first_token = (positions * chain).cummax(1).values
            continued = tags.new_tensor(continuations(self.config.labels))  # B-X -> I-X
            inherited = torch.zeros_like(probabilities).index_add(2, continued, reorder(probabilities, first_token))
            probabilities = torch.where(chain[..., None], probabilities, inherited)
            tags = torch.where(chain, tags, continued[reorder(tags, first_token)])
            covered = word_ids >= 0
        logits = probabilities.clamp(min=torch.finfo(probabilities.dtype).tiny).log()
        rival = logits.scatter(2, tags[..., None], -torch.inf).amax(2, keepdim=True)
        logits = logits.scatter_reduce(2, tags[..., None], rival + 1e-3, reduce="amax")
        return torch.where(covered[..., None], logits, emissions)
