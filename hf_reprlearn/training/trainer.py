"""The `Trainer` of recipes, and its arguments. It overrides one private method, `_get_train_sampler`."""

from collections.abc import Sequence
from typing import Any

import torch
from datasets import Dataset
from torch.utils.data import Sampler
from transformers import PreTrainedModel, Trainer, TrainingArguments

from hf_reprlearn.data.samplers import LengthBucketSampler
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.training.arguments import require_at_least
from hf_reprlearn.training.parameters import parameter_groups
from hf_reprlearn.training.recipe import Recipe

_FIXED = {
    "label_smoothing_factor": (0, "it would replace the model's own loss"),
    "remove_unused_columns": (False, "the collator reads the text columns"),
    "push_to_hub": (False, "publish the finished model with `model.push_to_hub` and `tokenizer.push_to_hub`"),
}
_SAMPLING = ("group_by_length", "random", "sequential")


class RecipeTrainer(Trainer):
    """A `Trainer` with a learning rate for the head, and with tighter length buckets than the stock ones."""

    def __init__(self, *args: Any, head_learning_rate: float | None = None, **kwargs: Any) -> None:
        self.head_learning_rate = head_learning_rate
        super().__init__(*args, **kwargs)

    def get_optimizer_cls_and_kwargs(self, args: TrainingArguments, model: PreTrainedModel) -> tuple[Any, Any]:
        optimizer_class, options = Trainer.get_optimizer_cls_and_kwargs(args, model)
        groups = parameter_groups(self.model, self.head_learning_rate, args.weight_decay)
        return optimizer_class, {"params": groups} | options

    def _get_train_sampler(self, train_dataset: Dataset | None = None) -> Sampler[int] | None:
        dataset, args = self.train_dataset if train_dataset is None else train_dataset, self.args
        has_lengths = args.length_column_name in getattr(dataset, "column_names", ())
        if args.train_sampling_strategy != "group_by_length" or not has_lengths:
            return super()._get_train_sampler(train_dataset)
        # One bucket is one optimizer step, however that is divided among processes and accumulation steps.
        bucket = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
        seed = args.seed if args.data_seed is None else args.data_seed
        return LengthBucketSampler(dataset.with_format("numpy")[args.length_column_name][:], bucket, seed)


def training_arguments(recipe: Recipe) -> TrainingArguments:
    """Fill in our defaults: evaluate and save together, once an epoch or as often as asked, and keep the best."""
    values = dict(recipe.training)
    for key, (value, reason) in _FIXED.items():
        if values.setdefault(key, value) != value:
            raise UserError(f"--{key} cannot be used in a recipe: {reason}.")
    if (sampling := values.setdefault("train_sampling_strategy", _SAMPLING[0])) not in _SAMPLING:
        raise UserError(f"--train_sampling_strategy {sampling} is not one of {', '.join(_SAMPLING)}.")
    if interval := values.get("eval_steps") or values.get("save_steps"):
        values = {"eval_strategy": "steps", "eval_steps": interval, "save_steps": interval} | values
    evaluation = values.setdefault("eval_strategy", values.get("save_strategy", "epoch"))
    if "eval_strategy" not in recipe.training and evaluation in ("no", "best"):
        evaluation = values["eval_strategy"] = "epoch"
    saving = values.setdefault("save_strategy", "epoch" if evaluation == "no" else evaluation)
    defaults = {
        "load_best_model_at_end": "no" not in (evaluation, saving),
        "save_total_limit": 1,
        "logging_strategy": "steps" if "logging_steps" in values or evaluation == "steps" else "epoch",
        "per_device_eval_batch_size": 64,
        "restore_callback_states_from_checkpoint": True,
        "dataloader_pin_memory": torch.cuda.is_available(),
    }
    try:
        arguments = TrainingArguments(**(defaults | values | {"output_dir": str(recipe.output_dir)}))
    except (ValueError, ImportError) as error:
        raise UserError(" ".join(str(error).split())) from error
    require_at_least(
        arguments,
        learning_rate=0,
        weight_decay=0,
        per_device_train_batch_size=1,
        per_device_eval_batch_size=1,
        gradient_accumulation_steps=1,
        seed=0,
        data_seed=0,
    )
    if arguments.num_train_epochs <= 0 and arguments.max_steps <= 0:
        raise UserError(f"--num_train_epochs {arguments.num_train_epochs} trains nothing. Give more than 0.")
    return arguments


def choose_metric(arguments: TrainingArguments, recipe: Recipe, names: Sequence[str]) -> None:
    """Set the score that picks the best checkpoint. Which scores exist is known only once the data is read."""
    name = (recipe.training.get("metric_for_best_model") or names[0]).removeprefix("eval_")
    if name not in (*names, "loss"):
        raise UserError(
            f"--metric_for_best_model {name} is not one of {', '.join(names)} or loss.{suggestion(name, names)}"
        )
    arguments.metric_for_best_model = name
    if recipe.training.get("greater_is_better") is None:
        arguments.greater_is_better = name != "loss"
