"""What `reprlearn predict` runs for an exported model of entities and relations."""

from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.extraction.predictor import ExportedExtractionPredictor
from hf_reprlearn.tasks.extraction.annotation import ExtractionAnnotator
from hf_reprlearn.tasks.writers import ANNOTATION_WRITERS


class ExportedExtractionPipeline(ExtractionAnnotator, ExportedExtractionPredictor):
    """`ExtractionPipeline` over onnxruntime alone."""

    writers = ANNOTATION_WRITERS

    def __init__(self, folder: str) -> None:
        super().__init__(Exported(folder))


PREDICTORS = {"entity-extraction": ExportedExtractionPipeline}
