"""The mixin that puts semantic role labelling on any encoder (He et al. 2017)."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.modeling.auto import AutoModelForSemanticRoles
from hf_reprlearn.modeling.head_inputs import refuse_withheld_labels
from hf_reprlearn.modeling.word_heads import WordHeadMixin
from hf_reprlearn.nn.crf import CRF
from hf_reprlearn.nn.highway_lstm import AlternatingLstm
from hf_reprlearn.nn.tagging import TaggingHead
from hf_reprlearn.nn.unique_tags import decode_unique
from hf_reprlearn.ops.chain import IGNORE_INDEX

TASK = "semantic-role-labeling"

_CORE_ROLE = re.compile(r"B-(A|ARG)[0-5A]")
_FLAG_SIZE = 32


class RoleSettings(NamedTuple):
    """A config's `role_settings`. The defaults are the paper's.

    Attributes:
        role_hidden_size: The width of the highway LSTM layers, which alternate in direction.
        num_role_layers: The number of those layers. Two make one BiLSTM.
        role_dropout: Dropout on each layer's output.
        unique_core_roles: Whether decoding gives a predicate each of ARG0 to ARG5 at most once.
        role_pair_size: The width of an extra input, the element-wise product of projections of each word and of the
            predicate (after Marcheggiani et al. 2017). With 0 the predicate is marked only by a flag.
    """

    role_hidden_size: int = 300
    num_role_layers: int = 8
    role_dropout: float = 0.1
    unique_core_roles: bool = True
    role_pair_size: int = 0


@dataclass
class RolesOutput(ModelOutput):
    """What a role labeller returns. A proposition is one predicate in its sentence.

    Attributes:
        loss: The negative log-likelihood per label, if `labels` were given.
        logits: `(batch, length, 2)`, at each word's first token: the scores of "not a predicate" and "predicate".
        predicates: `(propositions, 2)`: each predicate's row in the batch, and the index of its word.
        emissions: `(propositions, length, tags)`: the scores of the role tags, at each word's first token.
        tags: `(propositions, length)`, in evaluation mode: the best tag there, and -100 elsewhere.
        hidden_states: With `output_hidden_states`, the encoder's states at each layer.
        attentions: With `output_attentions`, the attention weights of each layer, if the encoder has any.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    predicates: Tensor | None = None
    emissions: Tensor | None = None
    tags: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class SemanticRolesMixin(WordHeadMixin):
    """Alternating highway LSTMs read each word's vector and a flag for the predicate, and give BIO tags of roles.

    In the paper those vectors are embeddings, and a second model finds the predicates. Here they are the encoder's, so
    it reads a sentence once for all its predicates, and finds them too. The paper's softmax is a CRF here.
    """

    auto_class = AutoModelForSemanticRoles
    task = TASK
    settings_field = "role_settings"
    settings_class = RoleSettings
    shaping_settings = ("role_hidden_size", "num_role_layers", "role_pair_size")

    def build_head(self) -> None:
        config, size, settings = self.config, self.config.hidden_size, self.settings
        self.dropout = nn.Dropout(config.classifier_dropout)
        self.finder = TaggingHead(size, ["other", "predicate"], "softmax")
        self.flag = nn.Embedding(2, _FLAG_SIZE)
        self.pairs = nn.Linear(size, 2 * settings.role_pair_size) if settings.role_pair_size else None
        width = size + _FLAG_SIZE + settings.role_pair_size
        self.reader = AlternatingLstm(width, settings.role_hidden_size, settings.num_role_layers, settings.role_dropout)
        self.tagger = TaggingHead(settings.role_hidden_size, config.labels, "crf")

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        char_ids: Tensor | None = None,
        word_ids: Tensor | None = None,
        piece_ids: Tensor | None = None,
        labels: Tensor | None = None,
        is_predicate: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> RolesOutput:
        """Find the predicates of a batch of sentences, and tag the arguments of each.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            token_type_ids: The segment of each token, `(batch, length)`, if the tokenizer gives them.
            char_ids: The spelling of each token's word, `(batch, length, word_width)`, for an encoder that reads
                characters.
            word_ids: The index of each token's word, `(batch, length)`, and -1 at special tokens and padding.
            piece_ids: Each word's token ids for a frozen contextual model, `(batch, length, pieces)`, if there is one.
            labels: `(batch, length, 1 + most predicates)`, and -100 except at each word's first token. As in a CoNLL
                file, the first column is 1 at a predicate and 0 elsewhere, and each predicate then has a column of tag
                ids.
            is_predicate: 1 at the first token of each predicate, `(batch, length)`. It is read only without `labels`.
                Without either, the model finds the predicates.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`.
            **kwargs: Passed to the encoder, such as `output_hidden_states`. An argument that it has no use for is
                refused.

        Returns:
            The predicate `logits`, `(batch, length, 2)`, the `predicates`, `(propositions, 2)`, their `emissions`,
                `(propositions, length, tags)`, in evaluation mode their best `tags`, and with `labels` the `loss`.
        """
        refuse_withheld_labels(self, labels, num_items_in_batch, "the roles of the labelled predicates")
        inputs = {"token_type_ids": token_type_ids, "char_ids": char_ids, "piece_ids": piece_ids}
        encoded, words = self.read(input_ids, attention_mask, word_ids, inputs_embeds=inputs_embeds, **inputs, **kwargs)
        vectors = self.dropout(words.vectors(encoded.last_hidden_state))  # (batch, words, hidden)
        logits = self.finder(vectors)
        given = is_predicate if labels is None else labels[..., 0]
        chosen = words.mask & ((logits.argmax(2) if given is None else words.gather(given)) > 0)
        predicates = chosen.nonzero()
        # A batch without any gets one to no effect, so that every weight has a gradient in every process.
        rows, places = (predicates if len(predicates) else predicates.new_zeros(1, 2)).unbind(1)

        mask = words.mask[rows]  # (propositions, words)
        flags = self.flag((torch.arange(mask.size(1), device=mask.device) == places[:, None]).long())
        parts = [vectors.index_select(0, rows), flags]
        if self.pairs is not None:
            as_argument, as_predicate = self.pairs(functional.layer_norm(vectors, vectors.shape[2:])).chunk(2, dim=2)
            parts.append(as_argument.index_select(0, rows) * as_predicate[rows, places, None])
        states = self.reader(torch.cat([part.to(vectors.dtype) for part in parts], dim=2), mask)
        emissions, loss, tags = self.tagger(states), None, None
        if labels is not None:
            columns = words.gather(labels)
            roles = columns[rows, :, chosen.cumsum(1)[rows, places]].masked_fill(~chosen.any(), IGNORE_INDEX)
            found = self.finder.loss(logits, columns[..., 0], words.mask)
            loss = self.per_label(
                labels, num_items_in_batch, predicates=found, roles=self.tagger.loss(emissions, roles, mask)
            )
        if not self.training:
            tags = words.spread(self._decode(emissions, mask), IGNORE_INDEX, rows)[: len(predicates)]
        emissions = words.spread(emissions, rows=rows)[: len(predicates)]
        hidden_states, attentions = encoded.hidden_states, encoded.get("attentions")
        return RolesOutput(loss, words.spread(logits), predicates, emissions, tags, hidden_states, attentions)

    def _decode(self, emissions: Tensor, mask: Tensor) -> Tensor:
        core = [index for index, label in enumerate(self.config.labels) if _CORE_ROLE.fullmatch(label)]
        unique = core if self.settings.unique_core_roles else []
        return decode_unique(cast(CRF, self.tagger.decoder), emissions.detach(), mask, unique)
