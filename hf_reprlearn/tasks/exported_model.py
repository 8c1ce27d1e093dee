"""An exported folder in the place of a model, so that the pipelines and `evaluate` take it."""

import os
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedConfig, PreTrainedModel

from hf_reprlearn.runtime.exported import CTRANSLATE2, Exported, ExportFolder
from hf_reprlearn.runtime.translation.engine import TranslationEngine


def open_export(folder: str | os.PathLike[str]) -> Any:
    """Load an export of either format, or say which of its files is damaged."""
    return TranslationEngine(folder) if ExportFolder(folder).format == CTRANSLATE2 else Exported(folder)


class ExportedModel(PreTrainedModel):
    """A model without weights that wraps an export. A task's predictor runs `exported` in its place."""

    config_class = PreTrainedConfig

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        exported = open_export(folder)
        super().__init__(PreTrainedConfig(id2label=dict(enumerate(exported.labels)), **exported.config))
        self.exported = exported
        self.name_or_path = str(Path(folder))
        self.placeholder = torch.nn.Parameter(torch.empty(0), requires_grad=False)  # `device` asks a parameter
