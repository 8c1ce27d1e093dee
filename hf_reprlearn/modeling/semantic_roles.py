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

    Args:
        role_hidden_size: The width of the alternating layers.
        num_role_layers: How many there are. Two make one BiLSTM.
        role_dropout: Dropout on each one's output.
        unique_core_roles: Whether decoding gives a predicate each of ARG0 to ARG5 at most once.
        role_pair_size: The width of a product of each word's vector with the predicate's, which the layers then also
            read, as Marcheggiani et al. 2017 join the two. With 0 they know the predicate only by its flag.
    """

    role_hidden_size: int = 300
    num_role_layers: int = 8
    role_dropout: float = 0.1
    unique_core_roles: bool = True
    role_pair_size: int = 0


@dataclass
class RolesOutput(ModelOutput):
    """What a role labeller returns. A proposition is one predicate in its sentence.

    Args:
        loss: The negative log-likelihood for each label, if `labels` were given.
        logits: `(batch, length, 2)`: that the word which starts at a token is not a predicate, and that it is.
        predicates: `(propositions, 2)`: each one's row, and the number of its word.
        emissions: `(propositions, length, tags)`, at each word's first token.
        tags: `(propositions, length)`, in evaluation mode: the best tag there, and -100 elsewhere.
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
        """Label a `(batch, length)` batch of sentences.

        `labels` are `(batch, length, 1 + most predicates)`, and -100 but at each word's first token. As in a CoNLL
        file, the first column has 1 at a predicate and else 0, and each predicate then has a column of tags. Without
        labels the predicates are those of `is_predicate`, `(batch, length)`, and without that the model's own.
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
