"""Running and exporting a torch model whose head is a `WordFeaturesMixin`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from hf_reprlearn.modeling.cpu_backend import CpuBackend
from hf_reprlearn.modeling.positions import fit_window
from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.runtime.windows import Sentences
from hf_reprlearn.runtime.word_features import ExportedFeatures, Floats, Integers, WordFeatures
from hf_reprlearn.tasks.export_plan import ExportPlan, difference_report
from hf_reprlearn.tasks.exported_model import ExportedModel
from hf_reprlearn.tasks.text_runner import evaluating, refuse_nan
from hf_reprlearn.tasks.word_scores import word_scores
from hf_reprlearn.text.word_types import TypedSentences
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.tokenization.texts import words_batch


class TorchFeatures(WordFeatures):
    """Runs the encoder on the model's device, or on the CPU kernels if they can."""

    def __init__(self, model: Any, tokenizer: WordTokenizer) -> None:
        fit_window(tokenizer, model)
        super().__init__(tokenizer, model.config.labels, model.settings._asdict())
        self.model, self.backend = model, CpuBackend()

    def arrays(self) -> Mapping[str, Floats]:
        return {name: each.detach().float().cpu().numpy() for name, each in self.model.head_weights().items()}

    def __call__(self, sentences: Sentences) -> Floats:
        features = None
        if (weights := self.backend.weights(self.model.encoder, self.model.feature_layer())) is not None:
            features = word_scores(self.backend, weights, self.tokenizer, TypedSentences.of(sentences), BATCH_TOKENS)
        if features is None:
            with evaluating(self.model):
                features = self.in_windows(sentences, self._run)
        refuse_nan(features)
        return features

    def _run(self, batch: dict[str, Integers]) -> Floats:
        inputs = {name: torch.from_numpy(values).to(self.model.device) for name, values in batch.items()}
        return self.model.word_features(**inputs).float().cpu().numpy()


def features_of(model: Any, tokenizer: WordTokenizer, settings_field: str) -> WordFeatures:
    """Return the `WordFeatures` of a torch model, or of an export that was loaded in place of one."""
    if isinstance(model, ExportedModel):
        return ExportedFeatures(model.exported, settings_field)
    return TorchFeatures(model, tokenizer)


def features_plan(predictor_class: type, model: Any, tokenizer: Any, texts: list[str], pooling: None) -> ExportPlan:
    """The graph gives the words' features. The rest of the head is arrays beside it."""
    features, sentences = TorchFeatures(model, tokenizer), [words for text in texts if (words := text.split())]

    def compare(exported: Exported) -> dict[str, Any]:
        expected, run = features(sentences), ExportedFeatures(exported, model.settings_field)
        found = np.concatenate([run(sentences[:-1]), run(sentences[-1:])])
        return difference_report(len(texts), np.abs(found - expected) / np.abs(expected).max())

    return ExportPlan(
        lambda inputs: model.word_features(**inputs),
        words_batch(tokenizer, sentences[:4]),
        ["features"],
        compare,
        predictor_class,
        {model.settings_field: dict(features.settings)},
        features.labels,
        arrays=features.arrays(),
    )
