"""The base classes of every model."""

import copy
from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any, ClassVar, Self

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedModel

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.modeling.heads import (
    HeadTraits,
)
from hf_reprlearn.modeling.offloading import keep_crfs_loaded
from hf_reprlearn.modeling.pickled_weights import explaining_pickled_weights
from hf_reprlearn.nn.classification import per_label
from hf_reprlearn.nn.negative_sampling import NegativeSampling
from hf_reprlearn.nn.ngram_embedding import NgramEmbedding
from hf_reprlearn.sharing.private_repos import PrivateByDefault
from hf_reprlearn.sharing.shim import LoadedThroughShim


class ReprlearnPreTrainedModel(LoadedThroughShim, PrivateByDefault, HeadTraits, PreTrainedModel):
    """The base of every model in this package, and of an encoder of your own.

    An encoder sets `config_class`, ends its constructor with `self.post_init()`, and has a `forward` that maps
    `input_ids` and `attention_mask` to a `last_hidden_state` of shape `(batch, length, config.hidden_size)`. A model
    with a head is a `HeadMixin`, and keeps its encoder as `self.encoder`.
    """

    base_model_prefix = "encoder"
    accepts_loss_kwargs = False
    model_tags = ["hf_reprlearn"]
    on_term: Callable[[str, Tensor], None] | None = None  # called with each term of a loss that has several

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: Any, *args: Any, output_loading_info: bool = False, **kwargs: Any
    ) -> Any:
        """Load a model, and refuse weights that are damaged or do not fit the config.

        transformers would only warn, and initialise the missing weights at random. Pass `ignore_mismatched_sizes=True`
        for that behaviour. Only safetensors are read, unless `use_safetensors=False`.

        Args:
            pretrained_model_name_or_path: The model's folder or Hub id.
            *args: Passed to the model's constructor.
            output_loading_info: Whether to also return transformers' report of missing and unexpected weights.
            **kwargs: Loading options of transformers, such as `revision` and `dtype`, and config fields to override.

        Returns:
            The model in evaluation mode, or with `output_loading_info` the model and the report.
        """
        name_or_path, lenient = pretrained_model_name_or_path, kwargs.pop("ignore_mismatched_sizes", False)
        kwargs.setdefault("use_safetensors", True)
        kwargs.setdefault("use_kernels", False)  # or on a GPU transformers fetches code from the Hub, and fails offline
        try:
            with explaining_pickled_weights(name_or_path, kwargs.get("subfolder", "")):
                model, report = super().from_pretrained(
                    name_or_path, *args, output_loading_info=True, ignore_mismatched_sizes=True, **kwargs
                )
        except SafetensorError as error:
            raise UserError(f"{name_or_path} is damaged: its weights are cut short or corrupt ({error}).") from error
        prefix = f"{cls.base_model_prefix}."
        own = tuple(f"{start}{name}." for name, _ in model.base_model.named_children() for start in ("", prefix))
        if model.config.architectures == [cls.__name__]:  # then the head was saved too
            own = ("",)
        unfit = [key for key in (*report["missing_keys"], *report["unexpected_keys"]) if key.startswith(own)]
        unfit += [key for key, *_ in report["mismatched_keys"]]
        if not lenient and (saved := model.config.architectures) and any(not key.startswith(own) for key in unfit):
            raise UserError(
                f"{name_or_path} is a {saved[0]}, whose head does not fit a {cls.__name__}. Load it as that, or pass "
                "ignore_mismatched_sizes=True for a new head."
            )
        if unfit and not lenient:
            raise UserError(
                f"The weights of {name_or_path} do not fit its config at {', '.join(sorted(unfit)[:3])}. It is "
                "damaged, unless you changed its shape on purpose; then pass ignore_mismatched_sizes=True."
            )
        keep_crfs_loaded(model)
        model._align_weights()
        return (model, report) if output_loading_info else model

    def _align_weights(self) -> None:
        """Copy memory-mapped weights to aligned memory, because MKL rounds products of unaligned ones differently.

        An embedding table that is only looked up stays mapped, so that its unused rows are never read.
        """
        for layer in self.modules():
            if self.predicts_words or not isinstance(layer, nn.Embedding | NgramEmbedding | NegativeSampling):
                for weights in layer.parameters(recurse=False):
                    if weights.is_cpu and weights.data_ptr() % 64:
                        weights.data = weights.data.clone()

    def post_init(self) -> None:
        """Record whether this model has a decoder, since its config may come from a model with another head."""
        if self.base_model is not self:
            self.config.is_encoder_decoder = hasattr(self, "decoder")
        super().post_init()
        present = {type(module).__name__ for module in self.modules()}  # accelerate 1.15 refuses any other name
        self._no_split_modules: Any = present.intersection(self._no_split_modules)

    def _init_weights(self, module: nn.Module) -> None:
        """Let blocks initialise themselves. transformers calls this only for those that a checkpoint did not fill."""
        if callable(reset := getattr(module, "reset_parameters", None)):
            reset()

    def wants_hidden_states(self, asked: bool | None) -> bool:
        """A call's `output_hidden_states`, or else the config's."""
        return self.config.output_hidden_states if asked is None else asked

    def wants_attentions(self, asked: bool | None) -> bool:
        """A call's `output_attentions`, or else the config's."""
        return self.config.output_attentions if asked is None else asked

    def with_penalty(self, loss: Tensor, labels: Tensor, count: Tensor | int | None) -> Tensor:
        """Add the L2 penalty of any contextual features, scaled so that it counts once in each optimizer step."""
        penalty = getattr(getattr(self.base_model, "features", None), "penalty", None)
        return loss if penalty is None else self.sum_terms(data=loss, l2=per_label(penalty(), labels, count))

    def sum_terms(self, /, **terms: Tensor) -> Tensor:
        """Add up the terms of a loss, and report each by its name."""
        if self.on_term is not None:
            for name, term in terms.items():
                self.on_term(name, term.detach())
        return reduce(add, terms.values())

    def with_words(self, added: int) -> Self:
        """Return a copy of the model with a larger vocabulary and the same predictions.

        Args:
            added: The number of new token ids. Each starts with the vector of the unknown word.

        Returns:
            The new model.
        """
        table, config = self.get_input_embeddings().weight, copy.deepcopy(self.config)
        rows = torch.cat([table, table[config.unk_token_id].expand(added, -1)])
        config.vocab_size += added
        grown, saved = type(self)(config), self.state_dict(keep_vars=True)
        grown.load_state_dict({name: rows if weights is table else weights for name, weights in saved.items()})
        return grown

    def freeze_encoder(self) -> None:
        """Train only the head from now on. This is not saved with the model."""
        self.base_model.requires_grad_(False)


class HeadMixin(ReprlearnPreTrainedModel):
    """An encoder with a head on it.

    A subclass sets `task` and `auto_class`, and defines `build_head` and `forward`.

    Args:
        config: The model's config. The head records its `task` and `head` in it.
        encoder: An encoder to put the head on. By default a new one is built from the config.

    Attributes:
        fixed_fields: Config values that this head always has, even if the config was saved with another head.
    """

    accepts_loss_kwargs = True
    fixed_fields: ClassVar[dict[str, Any]] = {}

    def __init__(self, config: ReprlearnConfig, encoder: ReprlearnPreTrainedModel | None = None) -> None:
        self.adapt_config(config)
        super().__init__(config)
        if self.settings_field:
            setattr(config, self.settings_field, self.settings._asdict())
        self.encoder = self.encoder_class(config) if encoder is None else encoder
        self.build_head()
        self.post_init()

    @property
    def encoder_class(self) -> type[ReprlearnPreTrainedModel]:
        """The encoder that is registered for `config_class`."""
        return self.config_class.models[AutoModel]

    @classmethod
    def adapt_config(cls, config: ReprlearnConfig) -> None:
        """Record this task and head in a config. A `head` that was saved for another task becomes the default one."""
        if not cls.head_choices:
            config.head = None
        elif config.head not in cls.head_choices:
            if config.head is not None and config.task in (None, cls.task):
                choices = ", ".join(cls.head_choices)
                raise UserError(
                    f"This architecture, {cls.__name__}, has no head={config.head!r}; choose from {choices}. "
                    "Another --model_type may have other heads."
                )
            config.head = cls.default_head(config)
        config.update({"task": cls.task, **copy.deepcopy(cls.fixed_fields)})

    @classmethod
    def default_head(cls, config: ReprlearnConfig) -> str:
        return cls.head_choices[0]

    def build_head(self) -> None:
        """Create the head's layers, whose input has the width `config.hidden_size`."""
        raise NotImplementedError
