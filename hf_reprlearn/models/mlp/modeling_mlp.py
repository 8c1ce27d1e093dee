"""The feed-forward network (Rumelhart et al. 1986), alone and under each head."""

import math
from collections.abc import Collection
from typing import Any, NoReturn

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForSequenceClassification, PreTrainedConfig
from transformers.modeling_outputs import BaseModelOutput, SequenceClassifierOutput
from transformers.utils import can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.autoencoding import NUMERIC_AUTOENCODING, AutoencoderOutput, AutoencodingMixin, has_labels
from hf_reprlearn.modeling.base import HeadMixin, ReprlearnPreTrainedModel
from hf_reprlearn.modeling.configuration import weights_of_classes
from hf_reprlearn.modeling.head_inputs import penalty_of, refuse_withheld_labels
from hf_reprlearn.modeling.heads import AUTOENCODER_KEYS
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.placement import OneDeviceMixin
from hf_reprlearn.modeling.replicas import weights_of
from hf_reprlearn.models.mlp.configuration_mlp import (
    CROSS_ENTROPY,
    HEADS,
    NUMERIC_CLASSIFICATION,
    ONE_VS_ALL,
    MlpConfig,
)
from hf_reprlearn.nn.classification import SINGLE_LABEL, classification_loss, per_label
from hf_reprlearn.nn.feed_forward import FeatureScaling, FeedForward
from hf_reprlearn.nn.multi_head import XavierLinear
from hf_reprlearn.ops.variational import Losses

_LOWEST_LOG_STD = -6.0  # or data that can be copied exactly would have a likelihood without bound


class MlpPreTrainedModel(OneDeviceMixin, ReprlearnPreTrainedModel):
    """What the feed-forward models share. They take features in the data's own unit, and scale them themselves."""

    config_class = MlpConfig
    main_input_name = "features"

    @classmethod
    def continued_settings(
        cls, saved: PreTrainedConfig, settings: dict[str, Any], defaults: Collection[str], grow: bool
    ) -> dict[str, Any]:
        """A saved model keeps its description of the features, which its scaling was fitted to."""
        continued = super().continued_settings(saved, settings, defaults, grow)
        continued["class_weights"] = settings.get("class_weights")
        return {key: continued[key] for key in continued.keys() - {"num_features", "feature_names", "image_shape"}}

    @property
    def scaling(self) -> FeatureScaling:
        return self.base_model.scaler

    def fit_scaling(self, features: ArrayLike) -> None:
        """Fit the scaling of the inputs, of the kind that the config's `feature_scaling` names.

        Args:
            features: The training data, `(examples, num_features)`.
        """
        self.scaling.fit(features, self.config.feature_scaling)

    def with_penalty(self, loss: Tensor, labels: Tensor, count: Tensor | int | None) -> Tensor:
        if not (self.training and self.config.l2_penalty):
            return loss
        squares = sum(weights.float().square().sum() for weights in weights_of(self, nn.Linear))
        return self.sum_terms(data=loss, l2=per_label(self.config.l2_penalty / 2 * squares, labels, count))


class MlpModel(MlpPreTrainedModel):
    """The hidden layers of a feed-forward network, after the scaling of its inputs.

    Args:
        config: The model's config.
    """

    def __init__(self, config: MlpConfig) -> None:
        super().__init__(config)
        self.scaler = FeatureScaling(config.num_features)
        self.layers = FeedForward([config.num_features, *config.hidden_sizes], config.hidden_act, config.dropout)
        self.post_init()

    def get_input_embeddings(self) -> NoReturn:
        raise NotImplementedError("This model reads numbers, as `features`. It has no vocabulary.")

    @can_return_tuple
    def forward(self, features: Tensor, output_hidden_states: bool | None = None, **kwargs: Any) -> BaseModelOutput:
        """Scale a batch, and pass it through the hidden layers.

        Args:
            features: The inputs in the data's own unit, `(batch, num_features)`, or images with that many numbers each.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            **kwargs: Requests for optional outputs. An argument that the model has no use for is refused.

        Returns:
            `last_hidden_state`, `(batch, hidden_size)`.
        """
        refuse_unused(self, kwargs)
        if features.ndim < 2 or features.shape[1:].numel() != self.config.num_features:
            raise UserError(f"This model reads (batch, {self.config.num_features}), but got {tuple(features.shape)}.")
        states = self.layers(self.scaler(features.flatten(1)).to(self.scaler.scale.dtype))
        wanted = self.wants_hidden_states(output_hidden_states)
        return BaseModelOutput(states[-1], tuple(states) if wanted else None)


class MlpForClassification(MlpPreTrainedModel, HeadMixin):
    """A softmax over the classes, or a logistic unit for each class against all the others."""

    auto_class = AutoModelForSequenceClassification
    task = NUMERIC_CLASSIFICATION
    head_fields = {"head", "class_weights", "label_column_name"}
    head_choices = HEADS

    def build_head(self) -> None:
        self.classifier = XavierLinear(self.config.hidden_size, self.config.num_labels)

    @can_return_tuple
    def forward(
        self,
        features: Tensor,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **kwargs: Any,
    ) -> SequenceClassifierOutput:
        """Classify a batch.

        Args:
            features: The inputs in the data's own unit, `(batch, num_features)`, or images with that many numbers each.
            labels: The class ids, `(batch,)`.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            **kwargs: Passed to the encoder, such as `output_hidden_states`. An argument that it has no use for is
                refused.

        Returns:
            `logits`, `(batch, labels)`, and with `labels` the `loss`.
        """
        lost = "a logistic unit for each class" if self.config.head == ONE_VS_ALL else penalty_of(self)
        refuse_withheld_labels(
            self, labels, num_items_in_batch, "the class weights" if self.config.class_weights else lost
        )
        encoded = self.encoder(features, output_hidden_states, **kwargs, return_dict=True)
        logits, loss = self.classifier(encoded.last_hidden_state), None
        if labels is not None:
            weights = weights_of_classes(self.config.class_weights, self.config.labels)
            if self.config.head == ONE_VS_ALL:
                is_class = labels[:, None] == torch.arange(logits.size(1), device=labels.device)
                losses = functional.binary_cross_entropy_with_logits(logits.float(), is_class.float(), reduction="none")
                losses = losses.sum(1) * (1 if weights is None else losses.new_tensor(weights)[labels.clamp(min=0)])
                loss = per_label(losses, labels, num_items_in_batch)
            else:
                loss = classification_loss(logits, labels, SINGLE_LABEL, num_items_in_batch, weights)
            loss = self.with_penalty(loss, labels, num_items_in_batch)
        return SequenceClassifierOutput(loss, logits, encoded.hidden_states)

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() if self.config.head == ONE_VS_ALL else logits.softmax(-1)


class MlpForAutoencoding(MlpPreTrainedModel, AutoencodingMixin):
    """An autoencoder of vectors or images (Hinton & Salakhutdinov 2006), or a VAE (Kingma & Welling 2014).

    Losses are those of the scaled features. A VAE's squared error is that of a Gaussian likelihood, with one learnt
    standard deviation for all features. With no hidden layer that is probabilistic PCA.
    """

    task = NUMERIC_AUTOENCODING
    head_fields = AUTOENCODER_KEYS

    def build_head(self) -> None:
        config = self.config
        self.build_bottleneck(config.hidden_size)
        sizes = [self.code_size, *reversed(config.hidden_sizes)]
        self.decoder_layers = FeedForward(sizes, config.hidden_act, config.dropout)
        self.output = XavierLinear(sizes[-1], config.num_features)
        is_gaussian = config.is_variational and config.reconstruction_loss != CROSS_ENTROPY
        self.gaussian = GaussianError() if is_gaussian else None

    def summarize(self, features: Tensor, **inputs: Any) -> tuple[Tensor, tuple[Tensor, ...] | None]:
        encoded = self.encoder(features, **inputs, return_dict=True)
        return encoded.last_hidden_state, encoded.hidden_states

    def labels_of(self, features: Tensor, **inputs: Any) -> Tensor:
        return features.flatten(1).float()

    def _outputs(self, codes: Tensor) -> Tensor:
        return self.output(self.decoder_layers(codes.to(self.output.weight))[-1]).float()

    def losses(self, codes: Tensor, labels: Tensor) -> Losses:
        outputs = self._outputs(codes)
        targets = self.scaling(labels)[:, None].expand_as(outputs)
        if self.config.reconstruction_loss == CROSS_ENTROPY:
            losses = functional.binary_cross_entropy_with_logits(outputs, targets.clamp(0, 1), reduction="none")
        else:
            losses = (outputs - targets).square() if self.gaussian is None else self.gaussian(outputs - targets)
        each = losses.sum(2) * has_labels(labels)[:, None]
        return Losses(each.sum(), each.detach())

    def _expected(self, codes: Tensor) -> Tensor:
        outputs = self._outputs(codes)
        return self.scaling.undo(outputs.sigmoid() if self.config.reconstruction_loss == CROSS_ENTROPY else outputs)

    @torch.no_grad()
    def decode(self, codes: Tensor, **options: Any) -> Tensor:
        """Decode codes into features.

        Args:
            codes: `(batch, code_size)`.
            **options: Refused. Only autoencoders of text have options.

        Returns:
            The expected features in the data's own unit, `(batch, num_features)`.
        """
        if options:
            raise UserError(
                f"--{next(iter(options))} is for writing text, and this model decodes numbers. Leave it out."
            )
        return self._expected(codes)

    @can_return_tuple
    def forward(
        self,
        features: Tensor,
        labels: Tensor | None = None,
        noise: Tensor | None = None,
        output_hidden_states: bool | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **kwargs: Any,
    ) -> AutoencoderOutput:
        """Encode a batch, and score its reconstruction.

        Args:
            features: The inputs in the data's own unit, which may be corrupted, `(batch, num_features)`.
            labels: The clean features, in the same shape. A row that is all -100 adds nothing to the loss.
            noise: Standard normal values for a VAE to use in place of its own draws, `(batch, samples, code_size)`.
            output_hidden_states: Whether to return `hidden_states`. By default as the config says.
            num_items_in_batch: The number of labels in the whole optimizer step, by which the summed loss is divided.
                `Trainer` passes it. By default the number in this batch.
            **kwargs: Passed to the encoder, such as `output_hidden_states`. An argument that it has no use for is
                refused.

        Returns:
            `codes`, `(batch, code_size)`, and their `reconstruction`, `(batch, num_features)`, which training with
                `labels` leaves out. With `labels` also the `loss`, and each example's `reconstruction_loss` and, for a
                VAE, `kl`.
        """
        lost = "the KL term" if self.config.is_variational else penalty_of(self)
        refuse_withheld_labels(self, labels, num_items_in_batch, lost)
        summary, hidden_states = self.summarize(features, output_hidden_states=output_hidden_states, **kwargs)
        if labels is None:
            fields = {"codes": self.mode(self.infer(self.bottleneck(summary).float(), self.labels_of(features)))}
        else:
            labels = labels.flatten(1)
            fields = self.objective(summary, labels, noise, num_items_in_batch)
            fields["loss"] = self.with_penalty(fields["loss"], labels, num_items_in_batch)
        if labels is None or not self.training:
            fields["reconstruction"] = self._expected(fields["codes"])
        return AutoencoderOutput(**fields, hidden_states=hidden_states)


class GaussianError(nn.Module):
    """-log N(error; 0, σ²), with a learnt log σ."""

    def __init__(self) -> None:
        super().__init__()
        self.log_std = nn.Parameter(torch.zeros(1))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.log_std)

    def forward(self, errors: Tensor) -> Tensor:
        log_std = self.log_std.float().clamp(min=_LOWEST_LOG_STD)
        return (errors / log_std.exp()).square() / 2 + log_std + math.log(2 * math.pi) / 2
