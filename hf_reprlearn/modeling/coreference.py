"""The mixin that puts coreference resolution on any encoder (Lee et al. 2017)."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.auto import AutoModelForCoreference
from hf_reprlearn.modeling.head_inputs import refuse_withheld_labels
from hf_reprlearn.modeling.replicas import is_replica
from hf_reprlearn.modeling.word_heads import WordHeadMixin
from hf_reprlearn.nn.coreference import AntecedentScorer, Mentions, Scorer, SpanEncoder, antecedents_of
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.hashing import extended
from hf_reprlearn.ops.mentions import marginal_losses, prune, windows

TASK = "coreference"

_PRIOR = -3.0  # the score that a span starts with, since few are mentions


class CoreferenceSettings(NamedTuple):
    """A config's `coreference_settings`. The defaults are the paper's, which has no `span_size`.

    Attributes:
        max_span_width: The most words in a mention.
        span_size: The width of a span's vector.
        scorer_size: The width of the hidden layers that score spans and pairs.
        mentions_per_word: How many spans are kept for each word of a segment.
        max_antecedents: How many of the preceding kept spans are candidate antecedents of a mention.
        singletons: Whether a mention that is linked to no other is a cluster.
        keep_likely_spans: Whether a segment also keeps every span that is more likely a mention than not, up to one for
            each word. Otherwise a short text that is full of mentions loses some.
    """

    max_span_width: int = 10
    span_size: int = 256
    scorer_size: int = 150
    mentions_per_word: float = 0.4
    max_antecedents: int = 250
    singletons: bool = False
    keep_likely_spans: bool = False


@dataclass
class CoreferenceOutput(ModelOutput):
    """What a coreference model returns.

    Attributes:
        loss: The loss per candidate span, if `labels` were given.
        logits: `(batch, length, max_span_width)`, at each word's first token: the mention scores of the spans of 1, 2,
            ... words that start there.
        mentions: `(mentions, 3)`: each kept span's row, first word and last word.
        mention_scores: `(mentions,)`: the kept spans' mention scores.
        antecedent_scores: `(mentions, 1 + max_antecedents)`: column 0 is for no antecedent, and column d for the kept
            span d places earlier.
        cache: With `use_cache`, the last kept spans. Pass it with the next segments of the same document.
        hidden_states: With `output_hidden_states`, the encoder's states at each layer.
        attentions: With `output_attentions`, the attention weights of each layer, if the encoder has any.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    mentions: Tensor | None = None
    mention_scores: Tensor | None = None
    antecedent_scores: Tensor | None = None
    cache: Mentions | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class CoreferenceMixin(WordHeadMixin):
    """Scores every span, keeps the best, and gives each a distribution over the ones before it.

    A row is a segment of a document, which the encoder reads alone (Joshi et al. 2019). Spans are pruned in each
    segment, so a document of any length can be read a few rows at a time, to the same result. Beside the paper's
    marginal likelihood, each span has a loss for being a mention. That teaches singletons, and helps on little data.
    """

    auto_class = AutoModelForCoreference
    task = TASK
    settings_field = "coreference_settings"
    settings_class = CoreferenceSettings
    shaping_settings = ("max_span_width", "span_size", "scorer_size")

    def build_head(self) -> None:
        settings, dropout = self.settings, self.config.classifier_dropout
        self.dropout = nn.Dropout(dropout)
        self.spans = SpanEncoder(self.config.hidden_size, settings.span_size, settings.max_span_width)
        self.finder = nn.Sequential(
            nn.Linear(settings.span_size, settings.scorer_size), Scorer(settings.scorer_size, dropout)
        )
        self.linker = AntecedentScorer(settings.span_size, settings.scorer_size, dropout)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        char_ids: Tensor | None = None,
        word_ids: Tensor | None = None,
        piece_ids: Tensor | None = None,
        sentence_ids: Tensor | None = None,
        spelling_ids: Tensor | None = None,
        continues: Tensor | None = None,
        labels: Tensor | None = None,
        cache: Mentions | None = None,
        use_cache: bool = False,
        num_items_in_batch: Tensor | int | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> CoreferenceOutput:
        """Score the mentions and their antecedents in a batch of segments, as `CoreferenceCollator` makes it.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            token_type_ids: The segment of each token, `(batch, length)`, if the tokenizer gives them.
            char_ids: The spelling of each token's word, `(batch, length, word_width)`, for an encoder that reads
                characters.
            word_ids: The index of each token's word, `(batch, length)`, and -1 at special tokens and padding.
            piece_ids: Each word's token ids for a frozen contextual model, `(batch, length, pieces)`, if there is one.
            sentence_ids: The sentence of each word, at its first token, `(batch, length)`. No mention crosses
                sentences.
            spelling_ids: Numbers that are equal for words with the same spelling, `(batch, length)`. By default
                `input_ids`.
            continues: `(batch,)`, true for a row that belongs to the same document as the row before it, or for the
                first row as the `cache`. By default each row is a document.
            labels: `(batch, length, max_span_width)`, laid out like `logits`: a mention's cluster number, from 1, or 0
                for a span that is no mention, or -100.
            cache: The `cache` of the output for the preceding segments.
            use_cache: Whether to return a `cache`.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`.
            **kwargs: Passed to the encoder, such as `output_hidden_states`. An argument that it has no use for is
                refused.

        Returns:
            The mention `logits`, `(batch, length, max_span_width)`, the kept `mentions`, `(mentions, 3)`, with their
                `mention_scores` and `antecedent_scores`, and with `labels` the `loss`.
        """
        refuse_withheld_labels(self, labels, num_items_in_batch, "the links between mentions")
        if continues is not None and is_replica(self) and continues[0]:
            raise UserError(
                "DataParallel has cut a document in two, and the links across the cut would be lost. Start one "
                "process for each GPU, with `accelerate launch` or `torchrun`."
            )
        if (spelling_ids := input_ids if spelling_ids is None else spelling_ids) is None:
            raise UserError("Mentions are compared by their spelling, so `inputs_embeds` need `spelling_ids` too.")
        inputs = {"token_type_ids": token_type_ids, "char_ids": char_ids, "piece_ids": piece_ids}
        encoded, words = self.read(input_ids, attention_mask, word_ids, inputs_embeds=inputs_embeds, **inputs, **kwargs)
        settings, widths = self.settings, self.settings.max_span_width
        if labels is not None and labels.size(2) != widths:
            raise UserError(
                f"The labels are of spans up to {labels.size(2)} words. Collate with max_span_width={widths}."
            )
        is_span = windows(words.mask, widths)  # (batch, words, widths)
        if sentence_ids is not None:
            sentences = words.gather(sentence_ids)
            is_span = is_span & (windows(sentences, widths) == sentences[..., None])
        vectors = self.spans(self.dropout(words.vectors(encoded.last_hidden_state)))
        logits = self.finder(vectors)[..., 0].float() + _PRIOR

        counts = [math.ceil(settings.mentions_per_word * size) for size in words.mask.sum(1).tolist()]
        if settings.keep_likely_spans:
            likely = (is_span & (logits > 0)).sum((1, 2)).minimum(words.mask.sum(1))
            counts = list(map(max, counts, likely.tolist()))
        kept = prune(logits.detach(), is_span, counts)
        at = (kept[:, 0], kept[:, 1], kept[:, 2] - kept[:, 1])
        opens = torch.ones_like(words.mask[:, 0]) if continues is None else ~continues.bool()
        spellings = _spellings(words.gather(spelling_ids), widths)
        mentions = Mentions(vectors[at], logits[at], spellings[at], opens.cumsum(0)[at[0]])
        if cache is not None:
            mentions = Mentions(*map(torch.cat, zip(cache, mentions, strict=True)))
        known = len(mentions.scores) - len(kept)
        scores = self.linker(mentions, known, settings.max_antecedents)

        loss = None
        if labels is not None:
            clusters = words.gather(labels).masked_fill(~is_span, IGNORE_INDEX)
            found = functional.binary_cross_entropy_with_logits(logits, (clusters > 0).float(), reduction="none")
            of_spans, of_links = found[clusters != IGNORE_INDEX].sum(), _link_losses(scores, clusters[at]).sum()
            loss = self.per_label(labels, num_items_in_batch, mentions=of_spans, links=of_links)
        after = None
        if use_cache:
            recent = (mentions.documents == opens.sum()).nonzero()[-settings.max_antecedents :, 0]
            after = Mentions(*(each[recent] for each in mentions))._replace(documents=torch.zeros_like(recent))
        of_tokens = words.spread(logits.masked_fill(~is_span, 0))
        states = (encoded.hidden_states, encoded.get("attentions"))
        return CoreferenceOutput(loss, of_tokens, kept, logits[at], scores, after, *states)


def _spellings(ids: Tensor, widths: int) -> Tensor:
    """Return the `spellings` of every span, `(batch, words, widths, 3)`."""
    last = windows(ids, widths)
    whole = [ids]
    for width in range(1, widths):
        whole.append(extended(whole[-1], last[..., width]))
    return torch.stack([ids[..., None].expand_as(last), last, torch.stack(whole, dim=2)], dim=3)


def _link_losses(scores: Tensor, clusters: Tensor) -> Tensor:
    """Return the losses of the kept spans that have a label."""
    earlier = antecedents_of(len(clusters), scores.size(1) - 1, scores.device)
    is_right = (clusters[earlier.clamp(min=0)] == clusters[:, None]) & (clusters[:, None] > 0) & (earlier >= 0)
    return marginal_losses(scores, is_right & scores[:, 1:].isfinite())[clusters != IGNORE_INDEX]
