"""Recursive networks over given trees, or over the brackets that they find themselves.

`ops.brackets` explains how a tree is given as `tree_depths`, and the two slots that each token has for its nodes.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from transformers.utils import ModelOutput, can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.configuration import weights_of_classes
from hf_reprlearn.modeling.embedder import Embedder, EmbedderMixin, word_embedding
from hf_reprlearn.modeling.head_inputs import refuse_flattened, refuse_withheld_labels
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.placement import OneDeviceMixin
from hf_reprlearn.modeling.private_api import CheckpointingMixin
from hf_reprlearn.modeling.sequence_classification import SequenceClassificationMixin, problem_type_of, token_inputs
from hf_reprlearn.models.recursive.configuration_recursive import RecursiveConfig
from hf_reprlearn.nn.bracketer import Bracketer, bracket_losses
from hf_reprlearn.nn.classification import SINGLE_LABEL, classification_loss
from hf_reprlearn.nn.dropout import FastDropout
from hf_reprlearn.nn.recursive import RecursiveNetwork
from hf_reprlearn.ops.chain import IGNORE_INDEX
from hf_reprlearn.ops.masking import label_count

if TYPE_CHECKING:
    from hf_reprlearn.ops.brackets.cky import Sentences


@dataclass
class RecursiveOutput(ModelOutput):
    """The states of all the nodes of a batch of trees.

    Each token has two slots for nodes: slot 0 is the token itself, and slot 1 the phrase whose first part ends with it.
    Padding and empty slots are zero.

    Attributes:
        last_hidden_state: For each token, the state of the largest phrase that ends with it, so that the last token has
            the root's, `(batch, length, hidden_size)`.
        phrase_states: The state in each slot, `(batch, length, 2, hidden_size)`.
        phrase_spans: The position of each slot's first token, and the one after its last, `(batch, length, 2, 2)`.
        bracket_loss: The bracketer's loss on each given tree, divided by its tokens, `(batch,)`.
        hidden_states: The word vectors, and `last_hidden_state`.
    """

    last_hidden_state: Tensor | None = None
    phrase_states: Tensor | None = None
    phrase_spans: Tensor | None = None
    bracket_loss: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


@dataclass
class PhraseClassifierOutput(ModelOutput):
    """What a recursive classifier returns for given trees, or with `output_phrases`.

    Attributes:
        loss: The loss, if `labels` were given.
        logits: The logits of the whole texts, `(batch, labels)`.
        phrase_logits: The logits of the node in each slot, `(batch, length, 2, labels)`. `RecursiveOutput` explains the
            slots.
        phrase_spans: The position of each slot's first token, and the one after its last, `(batch, length, 2, 2)`.
        hidden_states: With `output_hidden_states`, the encoder's states at each layer.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    phrase_logits: Tensor | None = None
    phrase_spans: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class RecursivePreTrainedModel(CheckpointingMixin, OneDeviceMixin, ReprlearnPreTrainedModel):
    """What the recursive models share."""

    config_class = RecursiveConfig
    _no_split_modules = [*OneDeviceMixin._no_split_modules, "RecursiveNetwork", "Bracketer"]


class RecursiveModel(EmbedderMixin, RecursivePreTrainedModel):
    """A recursive network, which gives each phrase of a text a vector.

    Its bracketer finds the trees of texts that come without one. It reads the word vectors but does not train them, so
    it has no effect on the result for a given tree.

    Args:
        config: The model's config.
    """

    def __init__(self, config: RecursiveConfig) -> None:
        super().__init__(config)
        self.embedder = Embedder({"input_ids": word_embedding(config)})
        self.dropout = FastDropout(config.dropout)
        self.recursive = RecursiveNetwork(config.composition, config.embedding_size, config.hidden_size)
        shape = config.bracket_hidden_size, config.num_bracket_layers, config.max_sentence_length
        self.bracketer = Bracketer(config.embedding_size, *shape, config.bracket_dropout)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        tree_depths: Tensor | None = None,
        output_bracket_loss: bool | None = None,
        output_hidden_states: bool | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> RecursiveOutput:
        """Compute the state of every node in a batch of trees.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            tree_depths: The trees, `(batch, length)`: the depth at which each token is joined to the next one. So "(a
                (fine film))" is `0 1 _`, where the last value is not read. Without them each sentence gets the
                bracketer's best binary tree, and the sentences of a text are joined in a balanced one.
            output_bracket_loss: Whether to score the bracketer against the given trees. By default only in training.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`. The ends of
                sentences are then not found.
            **kwargs: Other outputs of a tokenizer, and requests for optional outputs. Any other argument is refused.

        Returns:
            `phrase_states`, `(batch, length, 2, hidden_size)`, their `phrase_spans`, and `last_hidden_state`,
                `(batch, length, hidden_size)`, in which a text's last token has the root's state.
        """
        from hf_reprlearn.ops.brackets import cky, forest  # numba is slow to import.

        refuse_unused(self, kwargs)
        inputs = token_inputs(input_ids, attention_mask, inputs_embeds=inputs_embeds, tree_depths=tree_depths)
        mask = inputs["attention_mask"].bool().cpu().numpy()
        if tree_depths is not None and inputs["tree_depths"].shape != mask.shape:
            raise UserError(f"tree_depths has the shape {tuple(tree_depths.shape)}. It must be that of the tokens.")
        embedded = self.embedder(input_ids=inputs.get("input_ids"), inputs_embeds=inputs.get("inputs_embeds"))
        places, lengths = np.flatnonzero(mask), mask.sum(1)
        vectors = embedded.flatten(0, 1).index_select(0, _like(places, embedded))  # (tokens, embedding_size)

        depths = np.zeros(0, np.int64)
        if tree_depths is not None:
            depths = inputs["tree_depths"].cpu().numpy()[mask]
        elif len(vectors):
            with torch.no_grad():
                scores, sentences = self._span_scores(vectors, inputs.get("input_ids"), mask)
            depths = cky.best_depths(scores.cpu().numpy(), sentences)
        plan = forest.plan_forest(depths, lengths, self.recursive.composition.is_binary)
        states = functional.pad(self.recursive(self.dropout(vectors), plan), (0, 0, 0, 1))  # and a row of zeros

        loss = None
        if tree_depths is not None and (self.training if output_bracket_loss is None else output_bracket_loss):
            loss = states.new_zeros(len(mask), dtype=torch.float32)
            if len(vectors):
                scores, sentences = self._span_scores(vectors.detach(), inputs.get("input_ids"), mask)
                texts = _like(places[sentences.starts] // mask.shape[1], loss)
                loss = loss.index_add(0, texts, bracket_losses(scores, sentences, plan.spans))
                loss = loss / _like(lengths, loss).clamp(min=1)

        nodes = np.full(
            (mask.size, 3), len(plan.slots)
        )  # those of a token's two slots, and the largest that ends there
        slots = places[plan.slots // 2], plan.slots % 2
        nodes[slots], nodes[places, 2] = np.arange(len(plan.slots)), plan.largest
        spans = np.zeros((mask.size, 2, 2), np.int64)
        spans[slots] = places[plan.spans - np.arange(2)] % mask.shape[1] + np.arange(2)  # by the first and last token
        last = states.index_select(0, _like(nodes[:, 2], states)).unflatten(0, mask.shape)
        return RecursiveOutput(
            last_hidden_state=last,
            phrase_states=states.index_select(0, _like(nodes[:, :2].ravel(), states)).unflatten(0, (*mask.shape, 2)),
            phrase_spans=_like(spans, states).unflatten(0, mask.shape),
            bracket_loss=loss,
            hidden_states=(embedded, last) if self.wants_hidden_states(output_hidden_states) else None,
        )

    def _span_scores(self, vectors: Tensor, ids: Tensor | None, mask: NDArray[np.bool_]) -> tuple[Tensor, "Sentences"]:
        from hf_reprlearn.ops.brackets.cky import find_sentences

        is_stop = np.zeros_like(mask) if ids is None else np.isin(ids.cpu().numpy(), self.config.stop_token_ids)
        sentences = find_sentences(is_stop[mask], mask.sum(1), self.config.max_sentence_length)
        return self.bracketer(vectors, sentences), sentences


def _like(indices: NDArray[np.int64], other: Tensor) -> Tensor:
    return torch.from_numpy(indices).to(other.device)


class RecursiveForSequenceClassification(RecursivePreTrainedModel, SequenceClassificationMixin):
    """One classifier at every node. A text's logits are its root's. On pairs it is siamese, with its own brackets."""

    head_choices: ClassVar[Any] = ("pooled",)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        tree_depths: Tensor | None = None,
        phrase_classes: Tensor | None = None,
        output_phrases: bool = False,
        num_items_in_batch: Tensor | int | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> ModelOutput:
        """Classify a batch of texts and their phrases. `TreeCollator` makes a batch from bracketed trees.

        A text's loss is that of its root, plus `phrase_loss_weight` times the sum over its phrases, plus the
        bracketer's loss. A text whose label is -100 adds none of them.

        Args:
            input_ids: The token ids, `(batch, length)`.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            labels: The labels of the whole texts, as for any classifier, such as class ids, `(batch,)`.
            tree_depths: The trees, `(batch, length)`, as for `RecursiveModel`. Without them the model brackets the
                texts itself.
            phrase_classes: The class of the node in each slot, or -100, `(batch, length, 2)`. Roots take `labels`.
            output_phrases: Whether to return `phrase_logits` and `phrase_spans` for the model's own brackets. For given
                trees they are always returned.
            num_items_in_batch: The number of texts in the optimizer step.
            inputs_embeds: Token vectors in place of `input_ids`, `(batch, length, embedding_size)`.
            **kwargs: The other arguments of any classifier.

        Returns:
            `logits`, `(batch, labels)`, and with `labels` the `loss`. With `tree_depths` or `output_phrases` also
                `phrase_logits`, `(batch, length, 2, labels)`, and `phrase_spans`.
        """
        if phrase_classes is not None and tree_depths is None:
            raise UserError("`phrase_classes` label the nodes of given trees. Pass their `tree_depths` too.")
        if tree_depths is None and not output_phrases:
            given = {"labels": labels, "num_items_in_batch": num_items_in_batch, "inputs_embeds": inputs_embeds}
            return super().forward(input_ids, attention_mask, **given, **kwargs, return_dict=True)
        if self.config.is_pair:
            raise UserError("This model reads pairs of texts, which it brackets itself, and has no labels for phrases.")
        if tree_depths is not None:
            refuse_withheld_labels(self, labels, num_items_in_batch, "the losses of the phrases and the brackets")
        inputs = token_inputs(input_ids, attention_mask, inputs_embeds=inputs_embeds, tree_depths=tree_depths)
        refuse_flattened(self, inputs["attention_mask"], inputs | kwargs)
        logits, _, encoded = self.classify(inputs, output_bracket_loss=labels is not None, **kwargs)
        nodes = encoded.phrase_states.flatten(0, 2)[:, None]  # each as a text of one token
        phrase_logits = self.classifier(nodes, torch.ones_like(nodes[..., 0], dtype=torch.bool))
        phrase_logits = phrase_logits.unflatten(0, encoded.phrase_states.shape[:3])
        loss = None
        if labels is not None:
            self.config.problem_type = problem_type_of(self.config, labels)
            terms = {"roots": self.loss(logits, labels, self.config.problem_type, num_items_in_batch)}
            counts = (labels != IGNORE_INDEX).view(len(labels), -1).any(1)
            total = label_count(labels, num_items_in_batch)
            if phrase_classes is not None:
                terms["phrases"] = self._phrase_loss(phrase_logits, phrase_classes, counts, total)
            if tree_depths is not None:
                terms["brackets"] = (encoded.bracket_loss * counts).sum() / total
            loss = self.sum_terms(**terms)
        return PhraseClassifierOutput(loss, logits, phrase_logits, encoded.phrase_spans, encoded.hidden_states)

    def _phrase_loss(self, logits: Tensor, classes: Tensor, counts: Tensor, total: Tensor) -> Tensor:
        config = self.config
        if config.problem_type != SINGLE_LABEL:
            raise UserError(f"Each phrase has one class, and this model is for {config.problem_type}.")
        if classes.shape != logits.shape[:3]:
            raise UserError(f"phrase_classes has the shape {tuple(classes.shape)}. It must be (batch, length, 2).")
        classes = classes.masked_fill(~counts[:, None, None], IGNORE_INDEX).flatten()
        weights = weights_of_classes(config.class_weights, config.labels)
        return config.phrase_loss_weight * classification_loss(
            logits.flatten(0, 2), classes, SINGLE_LABEL, total, weights
        )
