"""The mean of a run's last checkpoints, as Vaswani et al. 2017 score their models with."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor
from transformers import PreTrainedModel, Trainer

from hf_reprlearn.training.output.checkpoints import checkpoints
from hf_reprlearn.training.processes import on_first

logger = logging.getLogger(__name__)


def mean_weights(model: PreTrainedModel, folders: Sequence[Path]) -> dict[str, Tensor]:
    """Average saved copies of this model, of which one at a time is in memory."""
    mean: dict[str, Tensor] = {}
    for count, folder in enumerate(folders, 1):
        for name, weights in type(model).from_pretrained(folder, config=model.config).state_dict().items():
            if weights.is_floating_point():
                mean[name] = mean[name].lerp_(weights.float(), 1 / count) if count > 1 else weights.float().clone()
    return mean


def average_last(trainer: Trainer, count: int) -> dict[str, Any] | None:
    """Put the mean into the model, unless it validates worse than the best checkpoint. Return what was done."""
    args, state, model = trainer.args, trainer.state, trainer.model
    folders = on_first(lambda: checkpoints(Path(args.output_dir))[-count:])
    if len(folders) < 2:
        logger.warning("The run saved fewer than two checkpoints, so none are averaged.")
        return None
    best = {name: weights.to("cpu", copy=True) for name, weights in model.state_dict().items()}
    model.load_state_dict(best | on_first(lambda: mean_weights(model, folders)))
    record: dict[str, Any] = {"steps": [int(folder.name.rpartition("-")[2]) for folder in folders], "used": True}
    if args.load_best_model_at_end and state.best_metric is not None:
        score = trainer.evaluate()[f"eval_{args.metric_for_best_model}"]
        used = score >= state.best_metric if args.greater_is_better else score <= state.best_metric
        record |= {"used": bool(used), "validation": score, "best_single": state.best_metric}
    if not record["used"]:
        model.load_state_dict(best)
    logger.info("The mean of the last %d checkpoints is %s.", len(folders), "kept" if record["used"] else "worse")
    return record
