"""Running an export for `reprlearn predict` without torch.

A task's folder offers that by a module `exported.py`, whose `PREDICTORS` has a class for the task's name. It is built
from the export's folder, and has the `parameters_class` and the `writers` of the task's pipeline.
"""

import importlib
from pathlib import Path
from typing import Any

from hf_reprlearn.runtime.exported import SETTINGS, is_exported
from hf_reprlearn.storage.contents import json_object
from hf_reprlearn.tasks.index import read_index
from hf_reprlearn.tasks.registry import task_modules


def exported_predictor(model: str, task: str | None = None, device: str = "cpu", **options: Any) -> Any:
    """Return the `Predictor` of an export, given the flags of `predict`.

    Return None if it takes `pipeline` to run the model, or to say why these flags do not fit it.
    """
    if not is_exported(model) or device != "cpu" or "head_name" in options:
        return None
    config = json_object(Path(model, SETTINGS)).get("config")
    own = str(config.get("task")) if isinstance(config, dict) else ""
    tables = (getattr(importlib.import_module(name), "PREDICTORS", {}) for name in task_modules("exported"))
    found = next((table[own] for table in tables if own in table), None)
    if found is None or task not in (None, own, *read_index()["tasks"][own]["aliases"]):
        return None
    predictor = found(model)
    predictor.task, predictor.name_or_path = own, model
    predictor.defaults = {name: options[name] for name in options.keys() - {"revision", "trust_remote_code"}}
    predictor.parameters()
    return predictor
