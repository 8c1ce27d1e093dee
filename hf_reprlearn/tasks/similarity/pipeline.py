"""The pipeline of sentence encoders."""

from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.modeling.sequence_classification import SIMILARITY
from hf_reprlearn.runtime.classes import CosinePredictor
from hf_reprlearn.runtime.exported_texts import ExportedCosinePredictor
from hf_reprlearn.tasks.classification.export_plan import text_plan
from hf_reprlearn.tasks.classification.pipeline import ExamplePipeline
from hf_reprlearn.tasks.export_plan import ExportPlan
from hf_reprlearn.tasks.loading import load_model
from hf_reprlearn.tasks.registry import task_named
from hf_reprlearn.tasks.similarity.predictor import SentenceEncoder, encoder_for
from hf_reprlearn.tasks.similarity.static import StaticConversion


def _load_encoder(source: Any, tokenizer: Any, pooling: str | None, **options: Any) -> SentenceEncoder:
    loaded = load_model(source, tokenizer, task=task_named(SIMILARITY), **options)
    return encoder_for(loaded.model, loaded.tokenizer, pooling)


def _export_plan(model: PreTrainedModel, tokenizer: Any, texts: list[str], pooling: str | None) -> ExportPlan:
    encoder = SentenceEncoder(model, tokenizer, pooling)
    return text_plan(encoder.runner, texts, False, "vectors", ExportedCosinePredictor, {"vector_size": encoder.size})


class SimilarityPipeline(ExamplePipeline, CosinePredictor):
    """Scores how similar two texts are.

    A pair, `{"text", "text_pair"}`, gives the cosine of the two texts' vectors as `{"score"}`.

    Keyword Args:
        truncation (bool): Cut a long text to the model's window, instead of reading all of it. Its result then has
            `"truncated": True`.
    """

    takes_any_encoder = True
    load_embedder = staticmethod(_load_encoder)
    conversion_class = StaticConversion
    export_plan = staticmethod(_export_plan)

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, **options: Any) -> None:
        super().__init__(model, tokenizer, **options)
        self.runner = SentenceEncoder(model, tokenizer).runner
