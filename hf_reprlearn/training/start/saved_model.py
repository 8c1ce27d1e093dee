"""Starting a run from a saved model, ours or stock: its head is kept, grown by new labels, or replaced."""

import copy
import json
import logging
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel, PreTrainedModel

from hf_reprlearn.data.labels.renaming import RENAME_ADVICE
from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.configuration import ReprlearnConfig, label_names, what_it_reads
from hf_reprlearn.modeling.growing import grown_labels, inherit_labels, label_settings, linear_head, report_labels
from hf_reprlearn.modeling.heads import HEAD_KEYS, TRAINING_ONLY, merged_settings
from hf_reprlearn.modeling.keywords import config_fields
from hf_reprlearn.modeling.registry import PREFIX, composite_models
from hf_reprlearn.tasks.loading import loading, quiet_loading
from hf_reprlearn.text.heads import CALIBRATION
from hf_reprlearn.training.recipe.model_keys import adjustable_keys, checked_config, new_model_class, usable_settings
from hf_reprlearn.training.recipe.plan import Recipe, attention_dropout_field

logger = logging.getLogger(__name__)


class Head(Enum):
    """What becomes of a saved model's head."""

    KEEP = "keep"
    GROW = "grow"  # its weights are copied into a head with more labels, or of a related kind
    REPLACE = "replace"


class SavedModel:
    """The model that `model_name_or_path` names. Building this refuses a model that the task cannot train.

    Args:
        recipe: The run's settings.
        labels: The labels of the run's data.

    Attributes:
        config: The saved config. `load` updates it for the run.
        model_class: Our class that the run trains, or None if a stock model is trained under its stock head.
        head: After `load`, what became of the saved head.
    """

    def __init__(self, recipe: Recipe, labels: list[str]) -> None:
        self.recipe, self.task, self.source = recipe, recipe.task, str(recipe.model.model_name_or_path)
        self.config = copy.deepcopy(recipe.saved_config)
        vars(self.config).pop(CALIBRATION, None)  # which holds only for the saved weights
        self.is_ours = isinstance(self.config, ReprlearnConfig)
        self.saved_labels, self.labels = label_names(self.config), labels
        self.model_class = self._class_to_train()
        self.head = Head.REPLACE

    def load(self, settings: dict[str, Any], tokenizer: Any) -> PreTrainedModel:
        """Return the model to train. `settings` are the config fields that follow from the task and its data."""
        if tokenizer is not None and self.model_class is not None:
            settings = settings | ReprlearnConfig.pair_settings(tokenizer)
        with loading(self.source):
            if self.is_ours:
                return self._load_ours(settings)
            settings = merged_settings(self.config, settings)
            if self.model_class is None:
                return self._load_with_stock_head(settings, tokenizer.pad_token_id)
            return self._load_under_our_head(settings)

    def _decide(self, fits: bool, is_same_kind: bool = True) -> None:
        """Set `head`, and the `labels` of the model to train.

        Args:
            fits: Whether the saved head's weights are usable, if its labels allow.
            is_same_kind: Whether the saved head is built as the run's is.
        """
        grown = grown_labels(self.saved_labels, self.labels, self.recipe.grows) if fits else None
        if grown is not None:
            if self.labels:
                report_labels(self.source, self.saved_labels, self.labels)
            self.head = Head.KEEP if grown == self.saved_labels and is_same_kind else Head.GROW
            self.labels = grown

    def _class_to_train(self) -> Any:
        source, config, task = self.source, self.config, self.task
        if (reads := what_it_reads(config)) != (wanted := what_it_reads(task)):
            raise UserError(f"{source} reads {reads}, and {task.name} {wanted}. Name another model, or another recipe.")
        if not self.is_ours and task.has_stock_head(config) and self.recipe.config.get("head") is None:
            return None
        is_vectors = self.is_ours and config.is_word_vectors
        if is_vectors and config.task == task.name:
            return self._class_for_vectors()
        if (model_class := task.model_class(config.models if self.is_ours else composite_models())) is None:
            advice = " To start an encoder from it, use --word_vectors." if is_vectors else ""
            raise UserError(
                f"{source} is a {config.model_type} model, which cannot be trained for {task.name}.{advice}"
            )
        return model_class

    def _class_for_vectors(self) -> Any:
        """Return the recipe's class, if it can train these word vectors. Each kind needs its own optimizer and rate."""
        model_class, kind, trains_as = new_model_class(self.recipe), self.config.model_type, self.config.trains_as
        wanted = model_class.config_class.model_type
        if trains_as is None and wanted != kind:
            raise UserError(f"{self.source} is a {kind} model. Use the recipe vectors/{kind.removeprefix(PREFIX)}.")
        if trains_as is not None and not (wanted in trains_as and self.recipe.run.grow):
            raise UserError(
                f"{self.source} has converted vectors. Those without n-grams go on training under "
                "vectors/skipgram or vectors/cbow, with --grow true."
            )
        return model_class

    def _load_ours(self, data_settings: dict[str, Any]) -> PreTrainedModel:
        recipe, config, model_class = self.recipe, self.config, self.model_class
        saved, saved_class = json.loads(config.to_json_string(use_diff=False)), config.model_class
        adjustable = {*adjustable_keys(recipe, type(config)), *config.adjustable_keys(recipe.config, recipe.overrides)}
        settings = usable_settings(recipe, adjustable, config.to_dict()) | data_settings
        settings = model_class.continued_settings(config, settings, recipe.default_keys, recipe.grows)
        checked_config(type(config), settings)

        is_same_task = config.task == self.task.name
        had_head = is_same_task or (config.task and not getattr(saved_class, "is_pretraining", False))
        changed = {key for key in settings if _shapes_head(key) and settings[key] != saved[key]}
        has_same_shape = model_class.head_shape(saved | settings) == model_class.head_shape(saved)
        convertible = model_class.convertible_fields if recipe.grows else set()
        self._decide(is_same_task and has_same_shape and changed <= convertible, is_same_kind=not changed)

        config.update(settings)
        options = {"use_safetensors": True} | recipe.model_options
        load = partial(self.task.auto_class.from_pretrained, self.source, **options)
        if self.head is Head.KEEP:
            return load(config=config)
        if self.head is Head.GROW and hasattr(model_class, "with_labels"):
            return load(config=config).with_labels(self.labels)
        if config.is_linear:
            raise UserError(
                f"{self.source} is all head, and its labels are not this run's. Leave --model_name_or_path out. "
                f"{RENAME_ADVICE}"
            )
        config.update(label_settings(self.labels))
        if self.head is Head.GROW:
            model = model_class(config)
            inherit_labels(model, load().state_dict(), self.saved_labels, self.labels, config.problem_type)
            return model
        with quiet_loading():
            encoder = AutoModel.from_pretrained(self.source, config=config, **options)
        model = model_class(encoder.config, encoder)
        if kept := model.copy_fitting_heads(saved, load):
            logger.info("Of the heads of %s, %s go on. Any other starts anew.", self.source, ", ".join(kept))
        elif had_head:
            self._warn_of_new_head("head and labels")
        return model

    def _load_under_our_head(self, data_settings: dict[str, Any]) -> PreTrainedModel:
        """Put our head on a stock encoder. A head that can do so starts from the weights of the stock one."""
        model_class, options = self.model_class, self.recipe.model_options
        settings, encoder_settings = self._stock_settings(self.recipe.config_keys(model_class.config_class))
        settings |= data_settings
        target = model_class.stock_head_target
        self._decide(bool(target) and self._has_stock_head and self.recipe.grows, is_same_kind=False)
        no_fields = sorted(settings.keys() - config_fields(model_class.config_class))
        task_settings = {key: settings.pop(key) for key in no_fields}
        model = model_class.from_encoder_pretrained(self.source, self.labels, options | encoder_settings, **settings)
        model.config.update(task_settings)
        if self.head is Head.GROW:
            stock = self.task.auto_class.from_pretrained(self.source, use_safetensors=True, **options)
            inherit_labels(model.get_submodule(target), linear_head(stock), self.saved_labels, self.labels)
        return model

    def _load_with_stock_head(self, settings: dict[str, Any], pad_token_id: int) -> PreTrainedModel:
        """Load a stock model with its stock head. A head for other labels is replaced even if its shape would fit."""
        config, auto_class, options = self.config, self.task.auto_class, self.recipe.model_options
        ours = self.task.model_class(composite_models())
        settings |= self._stock_settings(["head"], ours and ours.head_choices[0])[1]
        self._decide(self._has_stock_head and config.problem_type in (None, settings.get("problem_type")))
        vars(config).pop("task", None)  # which an earlier run may have recorded, and would outrank the new head
        config.update(settings | {"pad_token_id": pad_token_id})
        if self.head is Head.REPLACE:
            config.update(label_settings(self.labels))
        lenient = {"dtype": torch.float32, "use_safetensors": True, "ignore_mismatched_sizes": True}
        lenient["use_kernels"] = False  # or on a GPU transformers fetches code from the Hub, and fails offline
        with quiet_loading():
            model, report = auto_class.from_pretrained(
                self.source, config=config, output_loading_info=True, **lenient, **options
            )
        self._check_stock_weights(model, report)
        build = partial(auto_class.from_config, trust_remote_code=options["trust_remote_code"])
        if self.head is Head.GROW:
            model.config.update(label_settings(self.labels))
            weights, model = model.state_dict(), build(model.config)
            inherit_labels(model, weights, self.saved_labels, self.labels, config.problem_type)
        elif self.head is Head.REPLACE and self._has_stock_head:
            self._warn_of_new_head("labels")
            weights, model = model.base_model.state_dict(), build(config)
            model.base_model.load_state_dict(weights)
        if Path(self.source).is_dir():
            model.config.name_or_path = ""
        return model

    @property
    def _has_stock_head(self) -> bool:
        """Whether a stock model was saved with the head of the task's Auto class."""
        ending = self.task.auto_class.__name__.removeprefix("AutoModel")
        return any(name.endswith(ending) for name in self.config.architectures or ())

    def _stock_settings(self, keys: list[str], own_head: str | None = None) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the recipe's settings among `keys`, and its `attention_dropout` under the stock config's name."""
        field = attention_dropout_field(self.config)
        settings = usable_settings(self.recipe, [*keys, "attention_dropout"] if field else keys, own_head=own_head)
        if field is None or (rate := settings.pop("attention_dropout", None)) is None:
            return settings, {}
        if not 0 <= rate < 1:
            raise UserError(f"--attention_dropout {rate} must be at least 0 and below 1.")
        return settings, {field: float(rate)}

    def _check_stock_weights(self, model: PreTrainedModel, report: dict[str, Any]) -> None:
        prefix = f"{model.base_model_prefix}."
        unfit = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
        if unfit := sorted(key for key in unfit if key.startswith(prefix) and "pooler" not in key):
            raise ValueError(f"its weights do not fit its config at {', '.join(unfit[:3])}.")
        if report["missing_keys"] and model.get_output_embeddings() is not None and not model.config.is_encoder_decoder:
            logger.warning(
                "%s was saved without the head that predicts words, so that starts from scratch.", self.source
            )

    def _warn_of_new_head(self, what: str) -> None:
        logger.warning(
            "The head of %s does not fit this run's %s, so a new one is trained. %s", self.source, what, RENAME_ADVICE
        )


def _shapes_head(key: str) -> bool:
    return key in {*HEAD_KEYS, "is_pair", "problem_type"} and not key.endswith(TRAINING_ONLY)
