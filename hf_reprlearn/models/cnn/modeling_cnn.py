"""A small convolutional network on images (LeCun et al. 1998), alone and under each head."""

from itertools import pairwise
from typing import Any, NoReturn

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForImageClassification, AutoModelForPreTraining
from transformers.modeling_outputs import (
    BaseModelOutputWithPoolingAndNoAttention,
    ImageClassifierOutputWithNoAttention,
)
from transformers.utils import can_return_tuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.base import HeadMixin, ReprlearnPreTrainedModel
from hf_reprlearn.modeling.growing import label_settings
from hf_reprlearn.modeling.keywords import refuse_unused
from hf_reprlearn.modeling.placement import OneDeviceMixin
from hf_reprlearn.modeling.private_api import CheckpointingMixin
from hf_reprlearn.models.cnn.configuration_cnn import (
    COLOR_CELL,
    COLORIZATION,
    IMAGE_CLASSIFICATION,
    IMAGE_PRETRAINING,
    PRETEXT_LABELS,
    RELATIVE_POSITION,
    CnnConfig,
)
from hf_reprlearn.nn.classification import SINGLE_LABEL, classification_loss
from hf_reprlearn.nn.convolutions import ConvolutionBlock


class CnnPreTrainedModel(CheckpointingMixin, OneDeviceMixin, ReprlearnPreTrainedModel):
    """What the convolutional models share. Their `pixel_values` are RGB from -1 to 1."""

    config_class = CnnConfig
    main_input_name = "pixel_values"
    input_modalities = ("image",)


class CnnModel(CnnPreTrainedModel):
    """The encoder: blocks of convolutions, each of which halves the sides of its input.

    Args:
        config: The model's config.
    """

    def __init__(self, config: CnnConfig) -> None:
        super().__init__(config)
        sizes, norm = config.hidden_sizes, config.normalization
        deeper = (ConvolutionBlock(before, size, config.block_depth, norm) for before, size in pairwise(sizes))
        self.blocks = nn.ModuleList([ConvolutionBlock(3, sizes[0], 1, norm), *deeper])
        self.post_init()

    def get_input_embeddings(self) -> NoReturn:
        raise NotImplementedError("This model reads images, as `pixel_values`. It has no vocabulary.")

    def pool(self, maps: Tensor) -> Tensor:
        """Average `(batch, channels, height, width)` in each grid cell, as `(batch, channels * pooled_size²)`."""
        return functional.adaptive_avg_pool2d(maps, self.config.pooled_size).flatten(1)

    @can_return_tuple
    def forward(
        self, pixel_values: Tensor, output_hidden_states: bool | None = None, **kwargs: Any
    ) -> BaseModelOutputWithPoolingAndNoAttention:
        """Encode images of any one size.

        Args:
            pixel_values: `(batch, 3, height, width)`.
            output_hidden_states: Also return the input, and the maps of every block.
            **kwargs: Requests for optional outputs. An argument that the model has no use for is refused.

        Returns:
            The last block's maps, `(batch, hidden_size, rows, columns)`, and as `pooler_output` each image's vector,
                `(batch, vector_size)`.
        """
        refuse_unused(self, kwargs)
        if pixel_values.ndim != 4 or pixel_values.size(1) != 3 or not pixel_values.is_floating_point():
            raise UserError(
                f"This model reads (batch, 3, height, width) from -1 to 1, but got {pixel_values.dtype} in the shape "
                f"{tuple(pixel_values.shape)}. Its image processor makes `pixel_values`."
            )
        dtype = self.get_submodule("blocks.0.convolutions.0").weight.dtype  # `self.dtype` fails under DataParallel
        states = [pixel_values.to(dtype).contiguous(memory_format=torch.channels_last)]  # which is faster
        for block in self.blocks:
            states.append(block(states[-1]))
        wanted = self.wants_hidden_states(output_hidden_states)
        return BaseModelOutputWithPoolingAndNoAttention(
            states[-1], self.pool(states[-1]), tuple(states) if wanted else None
        )


class CnnForImageClassification(CnnPreTrainedModel, HeadMixin):
    """A softmax over the classes, on an image's vector."""

    auto_class = AutoModelForImageClassification
    task = IMAGE_CLASSIFICATION
    head_fields = {"classifier_dropout"}

    def build_head(self) -> None:
        self.dropout = nn.Dropout(self.config.classifier_dropout)
        self.classifier = nn.Linear(self.config.vector_size, self.config.num_labels)

    @can_return_tuple
    def forward(
        self,
        pixel_values: Tensor,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **kwargs: Any,
    ) -> ImageClassifierOutputWithNoAttention:
        """Score the classes of images.

        Args:
            pixel_values: `(batch, 3, height, width)`.
            labels: Class ids, `(batch,)`.
            output_hidden_states: Also return the encoder's input, and the maps of every block.
            num_items_in_batch: What the summed loss is divided by. By default the number of labels.
            **kwargs: Passed to the encoder. An argument that it has no use for is refused.

        Returns:
            `logits`, `(batch, num_labels)`, and with `labels` the `loss`.
        """
        encoded = self.encoder(pixel_values, output_hidden_states, **kwargs, return_dict=True)
        logits = self.classifier(self.dropout(encoded.pooler_output))
        loss = None if labels is None else classification_loss(logits, labels, SINGLE_LABEL, num_items_in_batch)
        return ImageClassifierOutputWithNoAttention(loss, logits, encoded.hidden_states)


class CnnForPreTraining(CnnPreTrainedModel, HeadMixin):
    """The encoder under the pretext task that `config.head` names. `ImageCollator` makes its inputs and labels.

    "rotation" tells how an image was turned (Gidaris et al. 2018), "relative_position" where one patch lay beside
    another (Doersch et al. 2015), and "colorization" the colours of a grey image (Zhang et al. 2016).

    Gidaris et al. found that a network's last blocks specialise in the pretext task. So the head has a block of its
    own, which is dropped with it. The maps of two patches meet there, where Doersch et al. have dense layers.
    """

    auto_class = AutoModelForPreTraining
    task = IMAGE_PRETRAINING
    is_pretraining = True
    head_fields = {"head"}
    head_choices = tuple(PRETEXT_LABELS)

    @classmethod
    def adapt_config(cls, config: CnnConfig) -> None:
        """The pretext task decides the labels."""
        super().adapt_config(config)
        config.update(label_settings(list(PRETEXT_LABELS[str(config.head)])))

    def build_head(self) -> None:
        config, size = self.config, self.config.hidden_size
        patches = 2 if config.head == RELATIVE_POSITION else 1
        self.block = ConvolutionBlock(patches * size, size, config.block_depth, config.normalization, halves=False)
        self.classifier = nn.Linear(size, config.num_labels)

    @can_return_tuple
    def forward(
        self,
        pixel_values: Tensor,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **kwargs: Any,
    ) -> ImageClassifierOutputWithNoAttention:
        """Solve the pretext task.

        Args:
            pixel_values: `(batch, 3, height, width)`, or for "relative_position" `(batch, 2, 3, height, width)`.
            labels: Class ids, `(batch,)`, or for "colorization" `(batch, height // 4, width // 4)`.
            output_hidden_states: Also return the encoder's input, and the maps of every block. Patches are in one batch
                there, each before its neighbour.
            num_items_in_batch: What the summed loss is divided by. By default the number of labels.
            **kwargs: Passed to the encoder. An argument that it has no use for is refused.

        Returns:
            `logits`, `(batch, num_labels)`, or for "colorization" `(batch, height // 4, width // 4, num_labels)`, and
                with `labels` the `loss`.
        """
        if is_pair := self.config.head == RELATIVE_POSITION:
            if pixel_values.ndim != 5 or pixel_values.size(1) != 2:
                raise UserError(
                    f"This head reads pairs of patches, (batch, 2, 3, height, width), but got "
                    f"{tuple(pixel_values.shape)}. For the vectors of images, load the model with AutoModel."
                )
            pixel_values = pixel_values.flatten(0, 1)
        encoded = self.encoder(pixel_values, output_hidden_states, **kwargs, return_dict=True)
        maps = encoded.last_hidden_state
        maps = self.block(maps.unflatten(0, (-1, 2)).flatten(1, 2) if is_pair else maps)
        if self.config.head == COLORIZATION:
            cells = [side // COLOR_CELL for side in pixel_values.shape[2:]]
            logits = self.classifier(functional.interpolate(maps, cells, mode="bilinear").movedim(1, -1))
        else:
            logits = self.classifier(maps.mean((2, 3)))
        loss = None
        if labels is not None:
            loss = classification_loss(logits.flatten(0, -2), labels.flatten(), SINGLE_LABEL, num_items_in_batch)
        return ImageClassifierOutputWithNoAttention(loss, logits, encoded.hidden_states)
