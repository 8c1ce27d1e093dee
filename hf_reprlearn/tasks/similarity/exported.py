"""What `reprlearn predict` runs for an exported sentence encoder."""

from hf_reprlearn.runtime.classes import CosinePredictor
from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.exported_texts import ExportedRunner
from hf_reprlearn.tasks.writers import JSON, write_json


class ExportedSimilarity(CosinePredictor):
    """`SimilarityPipeline` over onnxruntime alone."""

    writers = {JSON: write_json}

    def __init__(self, folder: str) -> None:
        self.runner = runner = ExportedRunner(Exported(folder))
        self.columns = runner.columns


PREDICTORS = {"sentence-similarity": ExportedSimilarity}
