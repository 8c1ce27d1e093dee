"""The mixin that puts a tagging head on any encoder."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForTokenClassification
from transformers.utils import ModelOutput, can_return_tuple, logging

from hf_reprlearn.modeling.adapters import AdaptableHeadMixin
from hf_reprlearn.modeling.head_inputs import penalty_of, real_tokens, refuse_flattened, refuse_withheld_labels
from hf_reprlearn.modeling.heads import TAGGER_FIELDS
from hf_reprlearn.nn.crf import CRF
from hf_reprlearn.nn.kernel_weights import is_plain
from hf_reprlearn.nn.private_api import is_intercepted
from hf_reprlearn.nn.tagging import HEADS, TaggingHead, TokenSoftmax
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.masking import label_count, reorder, word_starts
from hf_reprlearn.ops.word_places import at_last_tokens
from hf_reprlearn.text.piece_kinds import unpack

TASK = "token-classification"

logger = logging.get_logger(__name__)


@dataclass
class TaggerOutput(ModelOutput):
    """What a tagger returns.

    Attributes:
        loss: The negative log-likelihood per labelled word, if `labels` were given.
        logits: `(batch, length, tags)`. For a CRF in evaluation mode, log marginal probabilities, with the tag on the
            Viterbi path raised to the top wherever it is not there already; the later tokens of a word continue its
            first token's tag. So tools that take an argmax get the Viterbi path. Without `output_marginals`, each
            word's own softmax stands in for the marginals. For a CRF in training mode, differentiable log marginals
            with `output_marginals`. Otherwise the emissions.
        emissions: `(batch, length, tags)`, the scores before any transition is added.
        tags: `(batch, length)`, in evaluation mode: the best tag at each word's first token, and -100 elsewhere.
        hidden_states: With `output_hidden_states`, the encoder's states at each layer.
        attentions: With `output_attentions`, the attention weights of each layer, if the encoder has any.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    emissions: Tensor | None = None
    tags: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class TokenClassificationMixin(AdaptableHeadMixin):
    """The head that predicts one tag for each word, with a softmax or a CRF. A word's label is at its first token."""

    auto_class = AutoModelForTokenClassification
    task = TASK
    head_fields = {"head", "classifier_dropout", *TAGGER_FIELDS}
    head_choices = HEADS
    convertible_fields = {"head"}  # a softmax and a CRF have the same emissions
    stock_head_target = head_name = "tagger"

    def build_head(self) -> None:
        config, packed = self.config, getattr(self.config, "piece_kinds", None)
        kinds = None if packed is None else unpack(packed)
        self.tagger = TaggingHead(config.hidden_size, config.labels, config.head, config.classifier_dropout, kinds)

    def emissions(self, word_ids: Tensor | None = None, **inputs: Any) -> Tensor:
        """Score every tag at every token, `(batch, length, tags)`, and decode nothing."""
        if word_ids is None and self.config.tags_last_token:
            mask = real_tokens(*map(inputs.get, ("input_ids", "inputs_embeds", "attention_mask")))
            word_ids, _ = self._find_words(inputs.get("input_ids"), mask)
        return self._emit(self.encoder(**inputs, return_dict=True).last_hidden_state, word_ids)

    def kernel_head(self) -> nn.Module | None:
        """Return the dense layer that is all of `emissions` above the encoder, if the CPU kernels may run this head."""
        head, kind = self.tagger, type(self)
        is_inherited = kind.emissions is TokenClassificationMixin.emissions and "emissions" not in vars(self)
        if not is_inherited or kind._emit is not TokenClassificationMixin._emit:
            return None
        if type(head) is not TaggingHead or is_intercepted(head) or is_intercepted(head.dropout):
            return None
        crf = head.crf
        if crf is not None and (type(crf) is not CRF or crf.backend == "torch" or not is_plain(crf.transitions)):
            return None
        return head.classifier if isinstance(head.dropout, nn.Dropout) else None

    def _emit(self, vectors: Tensor, word_ids: Tensor | None) -> Tensor:
        emissions = self.tagger(vectors)
        if word_ids is None or not self.config.tags_last_token:
            return emissions
        return at_last_tokens(emissions, word_ids)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        char_ids: Tensor | None = None,
        word_ids: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        word_numbers: Tensor | None = None,
        piece_ids: Tensor | None = None,
        attribute_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        output_marginals: bool | None = None,
        **kwargs: Any,
    ) -> TaggerOutput:
        """Score the tags of a batch, and in evaluation mode decode them.

        The CRF runs over the first token of each word, whatever the labels are. Words are taken from `word_ids`, or
        else from the config's `piece_kinds`. Without either, every real token is a word.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            token_type_ids: The segment of each token, `(batch, length)`, if the tokenizer gives them.
            char_ids: The spelling of each token's word, `(batch, length, word_width)`, for an encoder that reads
                characters.
            word_ids: The index of each token's word, `(batch, length)`, and -1 at special tokens and padding.
            labels: Tag ids, `(batch, length)`. -1 is an unknown tag, which the loss sums over. With `word_ids`, -100
                leaves a word out of the loss. Without them, it marks a later token of a word or a special token. Labels
                may also be probabilities, `(batch, length, tags)`, which are all -100 at a token without a label.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            word_numbers: `word_ids` + 1, the form in which they pass through the stock pipeline.
            piece_ids: Each word's token ids for a frozen contextual model, `(batch, length, pieces)`, if there is one.
            attribute_ids: The hashed features of each word, `(batch, length, attributes)`, for a feature CRF.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`. They may begin with
                a learnt prompt that `labels` and `word_ids` do not cover. The logits and tags then leave it out too.
            output_marginals: Whether a CRF's `logits` are its log marginals, so that a loss computed from them trains
                the transitions. By default they are, except in a call with both `labels` and `num_items_in_batch`, as a
                `Trainer` makes.
            **kwargs: Passed to the encoder, such as `output_hidden_states`. An argument that it has no use for is
                refused.

        Returns:
            `logits` and `emissions`, each `(batch, length, tags)`, in evaluation mode the best `tags`,
                `(batch, length)`, and with `labels` the `loss`.
        """
        refuse_withheld_labels(self, labels, num_items_in_batch, penalty_of(self))
        mask = real_tokens(input_ids, inputs_embeds, attention_mask)
        refuse_flattened(self, mask, kwargs)
        if word_numbers is not None:
            word_ids = word_numbers - 1
        prompt = 0
        if inputs_embeds is not None and (shown := word_ids if labels is None else labels) is not None:
            prompt = mask.size(1) - shown.size(1)
            word_ids, labels = _after_prompt(word_ids, mask, -1), _after_prompt(labels, mask, IGNORE_INDEX)
        encoded = self.encoder(
            input_ids=input_ids,
            attention_mask=attention_mask,
            token_type_ids=token_type_ids,
            char_ids=char_ids,
            piece_ids=piece_ids,
            attribute_ids=attribute_ids,
            inputs_embeds=inputs_embeds,
            return_dict=True,
            **kwargs,
        )
        device = self.tagger.continued.device  # under a `device_map`, the head's need not be the inputs'
        mask, apart = mask.to(device), None
        input_ids, word_ids, labels = (
            each if each is None else each.to(device) for each in (input_ids, word_ids, labels)
        )
        if word_ids is None:
            word_ids, apart = self._find_words(input_ids, mask)
        emissions = self._emit(encoded.last_hidden_state, word_ids)
        chain = mask if word_ids is None else mask & word_starts(word_ids)

        loss = None
        if labels is not None:
            # Nothing ties the tokens of a plain softmax together, so each one that has a label can learn from it.
            by_token = apart is not None and self.tagger.crf is None and not self.config.tags_last_token
            count = label_count(labels, num_items_in_batch)
            total = self._total_loss(emissions, labels, mask if by_token else chain, apart)
            loss = self.with_penalty(total / count, labels, count)

        if output_marginals is None:
            output_marginals = labels is None or num_items_in_batch is None
        logits, tags = emissions, None
        if not self.training:
            tags = self.tagger.decoder.decode(emissions, chain)
            if self.tagger.crf is not None:
                logits = self._viterbi_logits(emissions, tags, chain, word_ids, output_marginals)
        elif self.tagger.crf is not None and output_marginals:
            of_words = self.tagger.crf.log_marginals(emissions, chain, constrained=False)
            logits = torch.where(chain[..., None], of_words, self._token_logits(of_words.exp(), chain, word_ids))
            logits = torch.where((chain if word_ids is None else word_ids >= 0)[..., None], logits, emissions)
        if prompt:
            logits, emissions = logits[:, prompt:], emissions[:, prompt:]
            tags = None if tags is None else tags[:, prompt:]
        return TaggerOutput(loss, logits, emissions, tags, encoded.hidden_states, encoded.get("attentions"))

    def _find_words(self, input_ids: Tensor | None, mask: Tensor) -> tuple[Tensor | None, Tensor]:
        """Return `word_ids` if the ids show them, and a mask of the tokens that cannot belong to the word before."""
        if input_ids is not None and self.tagger.words is not None:
            return self.tagger.words(input_ids, mask)
        if self.tagger.crf is not None and not self.training and not torch.compiler.is_compiling():
            logger.warning_once(
                "The CRF got no `word_ids`, so it treats every token as a word. If it was trained with them, use the "
                "tokenizer saved with the model, or `WordTokenizer.from_hub`."
            )
        separator = self.config.sep_token_id
        return None, ~mask if input_ids is None or separator is None else ~mask | (input_ids == separator)

    def _total_loss(self, emissions: Tensor, labels: Tensor, chain: Tensor, apart: Tensor | None) -> Tensor:
        if labels.ndim == 3:  # of which the divisor counts every number
            return self.tagger.soft_loss(emissions, labels, chain & (labels[..., 0] != IGNORE_INDEX)) * labels.size(2)
        if apart is not None and self.tagger.crf is not None:
            labels = self.tagger.complete(labels, chain, apart)
        return self.tagger.loss(emissions, labels, chain)

    def _token_logits(self, probabilities: Tensor, chain: Tensor, word_ids: Tensor | None) -> Tensor:
        """Take the logarithms of the words' probabilities, which the later tokens of each word continue."""
        if word_ids is not None:
            of_first = reorder(probabilities, _first_tokens(chain))
            inherited = torch.zeros_like(probabilities).index_add(2, self.tagger.continued, of_first)
            probabilities = torch.where(chain[..., None], probabilities, inherited)
        return probabilities.clamp(min=torch.finfo(probabilities.dtype).tiny).log()

    def _viterbi_logits(
        self, emissions: Tensor, tags: Tensor, chain: Tensor, word_ids: Tensor | None, with_marginals: bool
    ) -> Tensor:
        """Build the `logits` that `TaggerOutput` describes. Tokens outside every word keep their emissions."""
        probabilities = (self.tagger.decoder if with_marginals else TokenSoftmax()).marginals(emissions, chain)
        logits, tags, covered = self._token_logits(probabilities, chain, word_ids), tags.clamp(min=0), chain
        if word_ids is not None:
            tags = torch.where(chain, tags, self.tagger.continued[reorder(tags, _first_tokens(chain))])
            covered = word_ids >= 0
        rival = logits.scatter(2, tags[..., None], -torch.inf).amax(2, keepdim=True)
        logits = logits.scatter_reduce(2, tags[..., None], rival + 1e-3, reduce="amax")
        return torch.where(covered[..., None], logits, emissions)


def _first_tokens(chain: Tensor) -> Tensor:
    """Return the position of the first token of each token's word."""
    return (torch.arange(chain.size(1), device=chain.device) * chain).cummax(1).values


def _after_prompt(values: Tensor | None, mask: Tensor, filler: int) -> Tensor | None:
    """Pad `(batch, length, ...)` values on the left to the length of the mask."""
    if values is None or values.size(1) >= mask.size(1):
        return values
    return functional.pad(values, [0, 0] * (values.ndim - 2) + [mask.size(1) - values.size(1), 0], value=filler)
