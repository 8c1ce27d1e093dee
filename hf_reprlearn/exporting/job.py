"""One call of `export`, and the files that every format has."""

import json
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from hf_reprlearn.exporting.check import probe_texts
from hf_reprlearn.runtime.exported import FORMAT_VERSIONS, ONNX, SETTINGS
from hf_reprlearn.storage.contents import weights_checksum
from hf_reprlearn.tasks.loading import Loaded
from hf_reprlearn.training.output.results import portable


class Job(NamedTuple):
    """A loaded model with the `name` that the user gave, and the options of `export`."""

    loaded: Loaded
    name: str
    format: str
    int8: bool
    pooling: str | None

    @property
    def called(self) -> str:
        """The model, as the subject of a message."""
        return f"{self.name}, a {self.loaded.model.config.get_text_config().model_type} model,"

    @property
    def texts(self) -> list[str]:
        """The texts of the check."""
        vocabulary = self.loaded.tokenizer.get_vocab()
        return probe_texts(sorted(vocabulary, key=vocabulary.get), self.loaded.tokenizer.model_max_length)

    def describe(self, draft: Path, config: dict[str, Any], own: dict[str, Any], packages: Iterable[str]) -> None:
        """Save the tokenizer, and `export.json` without the check and the list of files.

        Args:
            draft: The folder.
            config: The fields of the model's config that prediction needs.
            own: The format's own fields.
            packages: The format's own packages, whose versions are recorded.
        """
        settings = {
            **({} if self.format == ONNX else {"format": self.format}),
            "format_version": FORMAT_VERSIONS[self.format],
            "source": portable(self.name),
            "source_weights": weights_checksum(Path(self.name)),
            "int8": self.int8,
            "labels": [],
            "config": {"task": self.loaded.task.name} | config,
            **own,
            "versions": {name: version(name) for name in ("hf_reprlearn", "torch", *packages, "tokenizers")},
        }
        self.loaded.tokenizer.save_pretrained(draft)
        (draft / SETTINGS).write_text(json.dumps(settings), encoding="utf-8")
