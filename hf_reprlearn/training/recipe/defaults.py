"""A recipe's `TrainingArguments`, with our defaults."""

import logging
import os
from collections.abc import Sequence
from typing import Any

import torch
from transformers import Seq2SeqTrainingArguments, TrainingArguments
from transformers.integrations import get_available_reporting_integrations

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.metrics.records import SCORES
from hf_reprlearn.ops.dense import emulates_bfloat16
from hf_reprlearn.options import require_at_least
from hf_reprlearn.training.loop.batches import SAMPLING
from hf_reprlearn.training.loop.private_api import use_one_gpu
from hf_reprlearn.training.loop.schedules import SLANTED
from hf_reprlearn.training.recipe.plan import Recipe

logger = logging.getLogger(__name__)

_MINIMIZED = ("loss", "mse", "perplexity")
_FIXED = {
    "label_smoothing_factor": (0, "it would replace the model's own loss"),
    "remove_unused_columns": (False, "the collator reads the text columns"),
    "auto_find_batch_size": (False, "the batch size decides the order of the examples"),
    "do_train": (True, "`reprlearn evaluate` scores a model without training it"),
    "save_on_each_node": (False, "only the first process writes"),
}
_SHARDING = ("fsdp", "deepspeed")


def training_arguments(recipe: Recipe) -> TrainingArguments:
    """Fill in our defaults: evaluate once an epoch or as often as asked, save then, and keep the best."""
    values = dict(recipe.training)
    _refuse_sharding(values)
    for key, (value, reason) in _FIXED.items():
        if values.setdefault(key, value) != value:
            raise UserError(f"--{key} cannot be used in a recipe: {reason}.")
    if (sampling := values.setdefault("train_sampling_strategy", SAMPLING[0])) not in SAMPLING:
        raise UserError(f"--train_sampling_strategy {sampling} is not one of {', '.join(SAMPLING)}.")
    if recipe.run.max_tokens_per_batch and sampling != SAMPLING[0]:
        raise UserError(f"--train_sampling_strategy {sampling} needs --per_device_train_batch_size in place of tokens.")
    evaluation = values.setdefault("eval_strategy", "steps" if values.get("eval_steps") else "epoch")
    by_steps = evaluation == "steps" or values.get("save_steps")
    saving = values.setdefault("save_strategy", "steps" if by_steps else "epoch")
    kept = (recipe.run.average_checkpoints or 1) + 1  # the best one may be earlier
    if kept > 2 and 0 < (values.get("save_total_limit") or 0) < kept:
        raise UserError(f"--average_checkpoints {kept - 1} needs a --save_total_limit of {kept} or more.")
    defaults: dict[str, Any] = {
        "save_total_limit": kept,
        "logging_strategy": "steps" if "logging_steps" in values or evaluation == "steps" else "epoch",
        "per_device_eval_batch_size": 64,
        "label_names": ["labels"],
        "restore_callback_states_from_checkpoint": True,
        "dataloader_pin_memory": torch.cuda.is_available(),
        "ddp_find_unused_parameters": None if recipe.model.model_name_or_path or recipe.run.unfreeze_every else False,
        "use_cpu": torch.accelerator.current_accelerator(check_available=True) is None,
    }
    if evaluation == "steps" and values.get("eval_steps"):
        defaults["logging_steps"] = values["eval_steps"]
    if values.get("lr_scheduler_type") == SLANTED:  # which `RecipeTrainer` builds
        values["lr_scheduler_type"], defaults["warmup_steps"] = "linear", 0.1
    # `train` publishes the finished model itself, and `RecipeTrainer` saves at every evaluation, which lifts the stock
    # rule that the best model can be kept only if the two go in step.
    ours = {"output_dir": str(recipe.output_dir), "push_to_hub": False, "load_best_model_at_end": False}
    arguments = _build(defaults | values | ours)
    arguments.load_best_model_at_end = values.get("load_best_model_at_end", True) and "no" not in (evaluation, saving)
    _check_devices(arguments)
    return arguments


def _refuse_sharding(values: dict[str, Any]) -> None:
    """The first process alone saves and scores, so it must hold all the weights and the optimizer's whole state."""
    for key in _SHARDING:
        is_launched = os.environ.get(f"ACCELERATE_USE_{key.upper()}", "").lower() == "true"
        flags = [f"--{name}" for name in (key, f"{key}_config") if values.get(name)]
        if flags or is_launched:
            what = flags[0] if flags else f"The {key} of accelerate's config"
            raise UserError(
                f"{what} cannot be used with a recipe, whose processes each hold the whole model. Leave it out to "
                "divide the batches among them, or give the model to transformers' own Trainer to shard it."
            )


def _build(values: dict[str, Any]) -> TrainingArguments:
    try:
        arguments = Seq2SeqTrainingArguments(**values)
    except (ValueError, ImportError) as error:
        raise UserError(" ".join(str(error).split())) from error
    for name in set(arguments.report_to) - set(get_available_reporting_integrations()):
        raise UserError(f"--report_to {name} is not an installed logger. Install it, or leave the key out.")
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


def _check_devices(arguments: TrainingArguments) -> None:
    if (launched := int(os.environ.get("WORLD_SIZE", 1))) > arguments.world_size:
        raise UserError(f"{launched} processes were launched, but they did not join up. On CPUs, pass --use_cpu.")
    if arguments.n_gpu > 1:  # the stock answer is DataParallel, which is slow and would multiply the batch size
        logger.warning(
            "Training uses one of the %d GPUs. To use them all: torchrun --nproc_per_node %d -m hf_reprlearn train ...",
            arguments.n_gpu,
            arguments.n_gpu,
        )
        use_one_gpu(arguments)
    if arguments.bf16 and arguments.device.type == "cpu" and emulates_bfloat16():
        logger.warning("This CPU has no instructions for bfloat16, so --bf16 can make training many times slower.")


def choose_metric(arguments: TrainingArguments, recipe: Recipe, names: Sequence[str]) -> None:
    """Set the score that picks the best checkpoint. Which scores exist is known only once the data is read."""
    if not names:
        return
    name = (recipe.training.get("metric_for_best_model") or names[0]).removeprefix("eval_")
    if name not in names:
        known = " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
        raise UserError(f"--metric_for_best_model {name} is not one of {known}.{suggestion(name, names)}")
    arguments.metric_for_best_model = name
    if recipe.training.get("greater_is_better") is None:
        if name not in _MINIMIZED and not name.endswith((*SCORES, "mean")):
            raise UserError(f"Is a higher {name} better? Say so with --greater_is_better true or false.")
        arguments.greater_is_better = name not in _MINIMIZED
