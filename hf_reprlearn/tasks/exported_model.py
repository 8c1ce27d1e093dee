"""An exported folder in the place of a model, so that the pipelines and `evaluate` take it."""

import os
from pathlib import Path

import torch
from transformers import PreTrainedConfig, PreTrainedModel

from hf_reprlearn.runtime.exported import Exported


class ExportedModel(PreTrainedModel):
    """A model without weights that wraps an export. `Tagger` and `TextRunner` run its graph with onnxruntime."""

    config_class = PreTrainedConfig

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        exported = Exported(folder)
        super().__init__(PreTrainedConfig(id2label=dict(enumerate(exported.labels)), **exported.config))
        self.exported = exported
        self.name_or_path = str(Path(folder))
        self.placeholder = torch.nn.Parameter(torch.empty(0), requires_grad=False)  # `device` asks a parameter
