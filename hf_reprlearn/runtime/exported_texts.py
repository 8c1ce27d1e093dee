"""Running an exported classifier or sentence encoder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.formats.columns import PreferredColumns
from hf_reprlearn.options import option
from hf_reprlearn.runtime.classes import CosinePredictor, LabelPredictor, TruncationCount
from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.output import short_floats
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.text.windows import batches_by_length
from hf_reprlearn.tokenization.encoded_texts import EncodedTexts, Example


class ExportedRunner(TruncationCount):
    """Gives each text or pair its logits or its vector, as `TextRunner` does with a torch model."""

    def __init__(self, exported: Exported) -> None:
        self.exported, self.window = exported, exported.tokenizer.model_max_length
        self.columns = PreferredColumns(
            exported.config.get("text_column_names"), exported.config.get("label_column_name")
        )

    def __call__(self, examples: Sequence[Example]) -> NDArray[np.float32]:
        encoded = EncodedTexts(self.exported.tokenizer, examples)
        self.count(len(examples), encoded.cut)
        batches = list(batches_by_length([max(length, 1) for length in encoded.lengths], BATCH_TOKENS))
        rows = np.concatenate([self.exported.run(None, encoded.batch(batch))[0] for batch in batches])
        return rows[np.argsort(np.concatenate(batches))]


class ExportedLabelPredictor(LabelPredictor):
    """What the `predict.py` of an exported classifier runs."""

    def __init__(self, exported: Exported) -> None:
        self.runner, self.labels = ExportedRunner(exported), exported.labels
        self.columns = self.runner.columns
        self.is_pair, self.problem_type = exported.config.get("is_pair"), exported.config["problem_type"]


@dataclass(frozen=True, kw_only=True)
class VectorParameters:
    """Choosing between cosines and vectors."""

    embed: bool = option("Print the vector of each text, and not the cosines of pairs.", False)


class ExportedCosinePredictor(CosinePredictor):
    """What the `predict.py` of an exported sentence encoder runs. With `embed` it also stands for `reprlearn embed`."""

    parameters_class = VectorParameters

    def __init__(self, exported: Exported) -> None:
        self.runner = ExportedRunner(exported)
        self.columns = self.runner.columns

    @property
    def is_pair(self) -> bool:  # type: ignore[override]
        return not self.defaults.get("embed")

    def run(self, items: Iterator[Example], parameters: VectorParameters) -> Iterator[Any]:
        if parameters.embed:
            return (short_floats(vector) for batch in self.batches(items) for vector in self.runner(batch))
        return super().run(items, parameters)
