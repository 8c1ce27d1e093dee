"""The linear-chain CRF over hand-made features (Lafferty et al. 2001; Sha & Pereira 2003)."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any, Self

from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import can_return_tuple

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.modeling.base import ReprlearnPreTrainedModel
from hf_reprlearn.modeling.embedder import required
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.token_classification import TokenClassificationMixin
from hf_reprlearn.models.feature_crf.configuration_feature_crf import FeatureCrfConfig
from hf_reprlearn.nn.sparse_features import SparseFeatures
from hf_reprlearn.ops.masking import token_mask
from hf_reprlearn.text.schemes import UNKNOWN_TAG
from hf_reprlearn.text.templates import Feature
from hf_reprlearn.tokenization import WordTokenizer


class FeatureCrfPreTrainedModel(ReprlearnPreTrainedModel):
    """What the models over features share."""

    config_class = FeatureCrfConfig

    @classmethod
    def for_corpus(
        cls, tokenizer: WordTokenizer, rows: Iterable[Mapping[str, Any]], labels: Sequence[str], **settings: Any
    ) -> Self:
        """Build an untrained model with the features that occur in a corpus.

        As in CRFsuite, a feature gets a weight for each tag that it is seen with. Without an `l2_penalty` among the
        settings, the weights get a Gaussian prior of variance 1.

        Args:
            tokenizer: A tokenizer of whole words. It is changed in place, to emit `attribute_ids`.
            rows: The training sentences, each with `tokens` and `tags`.
            labels: The tags, in the order of their ids.
            **settings: Config fields, such as `feature_templates`.

        Returns:
            The model.
        """
        FeatureCrfConfig.check_fields(settings)
        config = FeatureCrfConfig(id2label=dict(enumerate(labels)), pad_token_id=tokenizer.pad_token_id, **settings)
        templates, seen, words = config.templates, {label: Counter[Feature]() for label in labels}, 0
        for row in rows:
            words += len(row["tokens"])
            for features, tag in zip(templates.features(row["tokens"]), row["tags"], strict=True):
                if tag != UNKNOWN_TAG:
                    seen[tag].update(features)
        kept = defaultdict(list)
        for tag, counts in enumerate(seen.values()):
            for feature in (feature for feature, count in counts.items() if count >= config.min_feature_count):
                kept[feature].append(tag)
        if not kept:
            raise UserError(f"No feature has one tag {config.min_feature_count} times. Lower --min_feature_count.")
        buffers = SparseFeatures.buffers_for(kept)
        config.update({"feature_templates": list(templates.parts), "l2_penalty": settings.get("l2_penalty", 1 / words)})
        config.update({"num_feature_weights": len(buffers["keys"]), "feature_name_bytes": len(buffers["names"])})
        tokenizer.add_attributes(templates)
        model = cls(config)
        model.base_model.features.load_state_dict(buffers, strict=False)
        return model


class FeatureCrfModel(FeatureCrfPreTrainedModel):
    """Gives each word the sum of its features' weights, for each tag.

    Args:
        config: The model's config.
    """

    def __init__(self, config: FeatureCrfConfig) -> None:
        super().__init__(config)
        sizes = (config.num_feature_weights, config.feature_name_bytes, config.num_labels)
        self.features = SparseFeatures(config.templates, *sizes, config.l2_penalty)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        attribute_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> BaseModelOutput:
        """Sum the weights of each word's features.

        Args:
            input_ids: `(batch, length)`. Only their shape is used.
            attention_mask: 1 at real tokens and 0 at padding, `(batch, length)`.
            attribute_ids: The hashed features of each word, `(batch, length, attributes)`. Required.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            **kwargs: Other outputs of a tokenizer, and requests for optional outputs. Any other argument is refused.

        Returns:
            The score of each tag as `last_hidden_state`, `(batch, length, tags)`.
        """
        refuse_unused(self, kwargs)
        mask = token_mask(input_ids, attention_mask)
        scores = self.features(required("attribute_ids", attribute_ids), mask)
        wanted = self.wants_hidden_states(output_hidden_states)
        return BaseModelOutput(last_hidden_state=scores, hidden_states=(scores,) if wanted else None)


class FeatureCrfForTokenClassification(FeatureCrfPreTrainedModel, TokenClassificationMixin):
    """A tagger whose emissions are the encoder's sums of feature weights, with no dense layer between.

    Args:
        config: The model's config.
        encoder: An encoder to put the head on. By default a new one is built from the config.
    """

    def __init__(self, config: FeatureCrfConfig, encoder: FeatureCrfModel | None = None) -> None:
        super().__init__(config, encoder)
        self.tagger.register_module("classifier", nn.Identity())

    def heaviest_features(self, count: int = 20, label: str | None = None) -> list[tuple[str, str, float]]:
        """List the feature weights with the largest absolute values.

        Args:
            count: The number of weights.
            label: List only the weights of this tag.

        Returns:
            `(feature, tag, weight)` for each, the largest first.
        """
        labels, features = self.config.labels, self.encoder.features
        if label is not None and label not in labels:
            raise UserError(f"The model has no tag {label!r:.60}.{suggestion(label, labels)}")
        rows = zip(features.feature_names(), features.tags.tolist(), features.weight.tolist(), strict=True)
        return _heaviest(((name, labels[tag], each) for name, tag, each in rows if label in (None, labels[tag])), count)

    def heaviest_transitions(self, count: int = 20) -> list[tuple[str, str, float]]:
        """List the allowed transitions whose weights have the largest absolute values.

        Args:
            count: The number of transitions.

        Returns:
            `(tag, next tag, weight)` for each, the largest first.
        """
        if (crf := self.tagger.crf) is None:
            raise UserError("This model has the head softmax, which has no transitions.")
        labels, weights = self.config.labels, crf.transitions.tolist()
        pairs = (pair for pair in product(range(len(labels)), repeat=2) if crf.allowed is None or crf.allowed[pair])
        return _heaviest(((labels[before], labels[after], weights[before][after]) for before, after in pairs), count)


def _heaviest(rows: Iterable[tuple[str, str, float]], count: int) -> list[tuple[str, str, float]]:
    return heapq.nlargest(count, rows, key=lambda row: abs(row[2]))
