"""Running an exported classifier or sentence encoder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hf_reprlearn.formats.columns import PreferredColumns
from hf_reprlearn.options import option
from hf_reprlearn.runtime.calibration import Calibration
from hf_reprlearn.runtime.classes import CosinePredictor, LabelPredictor, TruncationParameters, vector_record
from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.whole_texts import Encoded, Reading, WholeTextRunner, logit_pooling
from hf_reprlearn.tokenization.encoded_texts import EncodedTexts, Example, whole_lengths


class ExportedRunner(WholeTextRunner):
    """Gives each text or pair its logits or its vector, as `TextRunner` does with a torch model."""

    def __init__(self, exported: Exported) -> None:
        self.exported, self.tokenizer, config = exported, exported.tokenizer, exported.config
        self.columns = PreferredColumns(config.get("text_column_names"), config.get("label_column_name"))
        usual = Reading(window_pooling=logit_pooling(config.get("problem_type")))  # for an export that does not say
        self.reading = usual._replace(**{name: config[name] for name in Reading._fields if name in config})

    def count(self, examples: list[Example]) -> list[int]:
        return whole_lengths(self.tokenizer, examples)

    def encode(self, examples: Sequence[Example], truncate: bool) -> Encoded:
        texts = EncodedTexts(self.tokenizer, examples, truncate)
        return Encoded(texts.lengths, texts.is_cut, lambda batch: self.exported.run(None, texts.batch(batch))[0])


class ExportedLabelPredictor(LabelPredictor):
    """What the `predict.py` of an exported classifier runs."""

    def __init__(self, exported: Exported) -> None:
        self.runner = runner = ExportedRunner(exported)
        self.labels, self.columns = exported.labels, runner.columns
        self.is_pair, self.problem_type = exported.config.get("is_pair"), exported.config["problem_type"]
        self.calibration = Calibration.of(exported.config)


@dataclass(frozen=True, kw_only=True)
class VectorParameters(TruncationParameters):
    """Choosing between cosines and vectors."""

    embed: bool = option("Print the vector of each text, and not the cosines of pairs.", False)


class ExportedCosinePredictor(CosinePredictor):
    """What the `predict.py` of an exported sentence encoder runs. With `embed` it also stands for `reprlearn embed`."""

    parameters_class = VectorParameters

    def __init__(self, exported: Exported) -> None:
        self.runner = runner = ExportedRunner(exported)
        self.columns = runner.columns

    @property
    def is_pair(self) -> bool:  # type: ignore[override]
        return not self.defaults.get("embed")

    def run(self, items: Iterator[Example], parameters: VectorParameters) -> Iterator[Any]:
        if not parameters.embed:
            yield from super().run(items, parameters)
            return
        for batch in self.batches(items):
            for vector, is_cut in zip(*self.runner.read(batch, parameters.truncation), strict=True):
                yield vector_record(vector, is_cut, parameters.truncation)
