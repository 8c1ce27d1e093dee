"""The record of a run, as kept in `results.json`."""

import hashlib
import json
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from transformers import Trainer

from hf_reprlearn.data.splits import Splits
from hf_reprlearn.hub.model_index import data_settings
from hf_reprlearn.training.recipe.plan import ONE_RUN_ONLY, Recipe

_PACKAGES = ("hf_reprlearn", "torch", "transformers", "tokenizers", "datasets", "accelerate", "numba")


def describe_run(
    recipe: Recipe, trainer: Trainer, metrics: dict[str, Any], splits: Splits, seconds: float
) -> dict[str, Any]:
    """Gather what a reader needs to judge and repeat a run."""
    if_used = {"ema_decay": recipe.run.ema_decay, "averaging": trainer.averaging, "head_fit": trainer.head_fit}
    if_used["caveat"] = recipe.run.caveat
    return {
        "recipe": recipe.name,
        "task": recipe.task.name,
        "overrides": portable(recipe.overrides),
        "metrics": metrics,
        "train_seconds": round(seconds, 1),
        "seed": trainer.args.seed,
        "data": splits.description,
        "data_settings": portable(data_settings(recipe.values)),
        "provenance": trainer.provenance,
        "hardware": _hardware(trainer),
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
        "base_model": portable(recipe.model.model_name_or_path),
        "parameters": trainer.model.num_parameters(),
        "epochs": round(trainer.state.epoch, 2),
        "steps": trainer.state.global_step,
        "best_step": trainer.state.best_global_step if trainer.args.load_best_model_at_end else None,
        "peak_memory_mb": _peak_memory_mb(),
        "checksum": run_checksum(recipe, splits),
    } | {name: value for name, value in if_used.items() if value}


def run_checksum(recipe: Recipe, splits: Splits) -> str:
    """Return a checksum of a run's settings and training data."""
    settings = {key: value for key, value in recipe.values.items() if key not in ONE_RUN_ONLY}
    return hashlib.sha256(json.dumps([portable(settings), splits.digest], sort_keys=True).encode()).hexdigest()[:12]


def portable(value: Any) -> Any:
    """Make a setting fit for a file that may be published: plain data, and no absolute path.

    A path inside the working folder becomes relative to it. Of any other, only the last name is kept.
    """
    if isinstance(value, dict):
        return {key: portable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [portable(item) for item in value]
    if isinstance(value, str) and (path := Path(value)).is_absolute():
        inside = path.is_relative_to(Path.cwd()) and Path.cwd().name
        return path.relative_to(Path.cwd()).as_posix() if inside else path.name
    return value if value is None or isinstance(value, str | int | float) else type(value).__name__


def _hardware(trainer: Trainer) -> dict[str, Any]:
    device = trainer.args.device
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "processes": trainer.args.world_size,
        "cpu": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "cpu_cores": os.cpu_count(),
        "threads": torch.get_num_threads() if trainer.setup.update is None else trainer.setup.update.threads,
    }


def _peak_memory_mb() -> int | None:
    """The most main memory that this process has held, imports included."""
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes on macOS, else KiB
    return round(peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
