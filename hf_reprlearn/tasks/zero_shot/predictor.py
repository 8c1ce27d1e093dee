"""The probabilities of classes that a model was never trained on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.errors import UserError
from hf_reprlearn.modeling.sequence_classification import SIMILARITY
from hf_reprlearn.options import given_values, option
from hf_reprlearn.runtime.exported_texts import ExportedRunner
from hf_reprlearn.runtime.texts import in_buffers
from hf_reprlearn.runtime.whole_texts import Rows, unit_rows
from hf_reprlearn.tasks.exported_model import ExportedModel
from hf_reprlearn.tasks.similarity.predictor import SentenceEncoder
from hf_reprlearn.tasks.text_runner import TextRunner
from hf_reprlearn.tasks.zero_shot.candidates import Classes, ZeroShotOptions, check_template, classes_of
from hf_reprlearn.tasks.zero_shot.model_kinds import entailment_and_opposites, task_of_loaded
from hf_reprlearn.tokenization.encoded_texts import Example
from hf_reprlearn.tokenization.text_windows import text_windows

SCALE, MIDPOINT = 20.0, 0.2

Logits = tuple[Rows, NDArray[np.bool_]]
"""A row of logits for each example, and which examples were cut."""


@dataclass(kw_only=True)
class ZeroShotParameters(ZeroShotOptions):
    """Classes without examples, by a sentence encoder or an NLI model. Add --task zero-shot-classification."""

    multi_label: bool = option("Score each class independently, so that a text may have several or none.", False)
    truncation: bool = option("Cut a long text to the model's window, and mark its result as truncated.", False)

    def __post_init__(self) -> None:
        self._classes = None if self.candidate_labels is None else classes_of(self.candidate_labels)
        if self.hypothesis_template is not None:
            check_template(self.hypothesis_template)
        if self.similarity_scale is not None and self.similarity_scale <= 0:
            raise UserError(f"--similarity_scale {self.similarity_scale} must be above 0, such as {SCALE:g}.")
        if not -1 <= (self.similarity_midpoint or 0) <= 1:
            raise UserError(f"--similarity_midpoint {self.similarity_midpoint} is no cosine. Give one from -1 to 1.")

    @property
    def classes(self) -> Classes:
        """The candidates. A pipeline may be built without them, but not called."""
        if self._classes is None:
            raise UserError("Name the classes to choose from, with candidate_labels or a labels_file.")
        return self._classes

    @property
    def are_independent(self) -> bool:
        """Whether each class is scored alone. A softmax over a single class would always give 1."""
        return self.multi_label or len(self.classes) == 1


class ZeroShotClassifier(ABC):
    """Compares texts with a hypothesis for each class.

    Attributes:
        template: The default `hypothesis_template`.
    """

    template: ClassVar[str]

    @abstractmethod
    def check(self, parameters: ZeroShotParameters) -> None:
        """Refuse parameters that do not fit the model."""

    @abstractmethod
    def logits(self, texts: Sequence[str], hypotheses: list[str], parameters: ZeroShotParameters) -> Logits:
        """Return `(texts, classes)` logits for a softmax, or if the classes are independent, each one's log odds."""

    def readings(self, classes: int) -> int:
        """Return how many times the model reads each text, given the number of classes."""
        return 1

    def stream(
        self, texts: Iterable[str], parameters: ZeroShotParameters
    ) -> Iterator[tuple[str, NDArray[np.float64], bool]]:
        """Yield each text with the probabilities of the classes, and whether it was cut."""
        self.check(parameters)
        hypotheses = list(map((parameters.hypothesis_template or self.template).format, parameters.classes.values()))
        readings, are_independent = self.readings(len(hypotheses)), parameters.are_independent
        # A buffer is measured in the characters to read. Each text also has a score per class, so many classes count.
        for held in in_buffers(texts, lambda text: readings * len(text) + len(hypotheses) // 10):
            found, are_cut = self.logits(held, hypotheses, parameters)
            logits = found.astype(np.float64)
            total = np.logaddexp(0, logits) if are_independent else np.logaddexp.reduce(logits, 1, keepdims=True)
            yield from zip(held, np.exp(logits - total), are_cut.tolist(), strict=True)


class ByEntailment(ZeroShotClassifier):
    """The text is the premise, and the class is the hypothesis, as in transformers' pipeline."""

    template = "This example is {}."

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        self.config, self.runner = model.config, TextRunner(model, tokenizer)

    def check(self, parameters: ZeroShotParameters) -> None:
        for key in given_values(parameters, ["similarity_scale", "similarity_midpoint"]):
            raise UserError(f"--{key} is for a sentence encoder, and this is an NLI model. Leave it out.")
        entailment_and_opposites(self.config, parameters.entailment_label)

    def readings(self, classes: int) -> int:
        return classes

    def logits(self, texts: Sequence[str], hypotheses: list[str], parameters: ZeroShotParameters) -> Logits:
        entailment, opposites = entailment_and_opposites(self.config, parameters.entailment_label)

        def entailed(rows: Rows) -> Rows:
            against = np.logaddexp.reduce(rows[:, opposites], 1, keepdims=True) if parameters.are_independent else 0
            return rows[:, [entailment]] - against

        pairs = ({"text": text, "text_pair": hypothesis} for text in texts for hypothesis in hypotheses)
        buffers = in_buffers(pairs, lambda pair: len(pair["text"]) + len(pair["text_pair"]))
        parts = zip(*(_logits_over_windows(self.runner, held, entailed, parameters) for held in buffers), strict=True)
        logits, are_cut = (np.concatenate(each).reshape(len(texts), -1) for each in parts)  # (texts, classes)
        return logits, np.asarray(are_cut.any(1))


class BySimilarity(ZeroShotClassifier):
    """logit = scale * (cosine(text, hypothesis) - midpoint). The vectors of the latest hypotheses are kept."""

    template = "{}"

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        self.encoder = SentenceEncoder(model, tokenizer)
        self._latest: tuple[list[str], Rows] | None = None

    def check(self, parameters: ZeroShotParameters) -> None:
        if parameters.entailment_label is not None:
            raise UserError("--entailment_label is for an NLI model, and this is a sentence encoder. Leave it out.")

    def logits(self, texts: Sequence[str], hypotheses: list[str], parameters: ZeroShotParameters) -> Logits:
        classes, scale = self._vectors_of(hypotheses), parameters.similarity_scale or SCALE
        midpoint = MIDPOINT if parameters.similarity_midpoint is None else parameters.similarity_midpoint

        def scaled_cosines(vectors: Rows) -> Rows:
            return np.asarray(scale * (unit_rows(vectors) @ classes.T - midpoint), np.float32)

        return _logits_over_windows(self.encoder.runner, [{"text": text} for text in texts], scaled_cosines, parameters)

    def _vectors_of(self, hypotheses: list[str]) -> Rows:
        if (latest := self._latest) is None or latest[0] != hypotheses:
            vectors, are_known = self.encoder.embed(hypotheses)
            if not are_known.all():
                unknown = hypotheses[are_known.argmin()]
                raise UserError(f"The model knows no word of {unknown!r:.60}. Describe that class in other words.")
            latest = self._latest = hypotheses, unit_rows(vectors)
        return latest[1]


def _logits_over_windows(
    runner: TextRunner, examples: Sequence[Example], logits_of: Callable[[Rows], Rows], parameters: ZeroShotParameters
) -> Logits:
    """Run a model, and turn its rows into logits. A long text has an independent class if any of its windows has."""
    splitter = ExportedRunner(runner.model.exported) if isinstance(runner.model, ExportedModel) else runner
    window, prompt = splitter.tokenizer.model_max_length, splitter.reading.prompt
    if parameters.truncation or not (parameters.are_independent and splitter.reading.has_window):
        rows, are_cut = runner.read(examples, parameters.truncation)
        return logits_of(rows), are_cut
    sizes = splitter.count([{**example, "text": prompt + example["text"]} for example in examples])
    parts = [[example] for example in examples]
    for at in (at for at, size in enumerate(sizes) if size > window):
        windows = (each.example for each in text_windows(examples[at], splitter.count, window, prompt))
        parts[at] = [{**each, "text": each["text"].removeprefix(prompt)} for each in windows]  # `read` adds it again
    logits = logits_of(runner.read(list(chain.from_iterable(parts)))[0])
    return np.maximum.reduceat(logits, np.cumsum([0, *map(len, parts[:-1])])), np.zeros(len(examples), bool)


def classifier_of(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> ZeroShotClassifier:
    """Return the method that fits a model, or refuse a model that fits neither."""
    return BySimilarity(model, tokenizer) if task_of_loaded(model) == SIMILARITY else ByEntailment(model, tokenizer)
