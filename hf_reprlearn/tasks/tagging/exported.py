"""What `reprlearn predict` runs for an exported tagger."""

from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.exported_tagger import ExportedTagger
from hf_reprlearn.tasks.tagging.annotation import EntityAnnotator
from hf_reprlearn.tasks.writers import ANNOTATION_WRITERS


class ExportedEntityAnnotator(EntityAnnotator):
    """`TaggingPipeline` over onnxruntime alone."""

    writers = ANNOTATION_WRITERS

    def __init__(self, folder: str) -> None:
        self.tagger = ExportedTagger(Exported(folder))


PREDICTORS = {"token-classification": ExportedEntityAnnotator}
