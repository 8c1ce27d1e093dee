"""What `reprlearn predict` needs for an exported translator. Nothing here imports torch."""

from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.runtime.search import one_line
from hf_reprlearn.runtime.translation.engine import TranslationEngine
from hf_reprlearn.runtime.translation.exported import ExportedTranslationPredictor
from hf_reprlearn.tasks.writers import JSON, PLAIN, line_writer, write_json


def _plain(found: Any) -> str:
    if isinstance(found, list):
        raise UserError("--plain prints one translation a line. Leave it out, or --num_return_sequences.")
    text = one_line(found["translation_text"]).replace("\t", " ")
    if "alignment" in found:
        return f"{text}\t{found['alignment']['pharaoh']}"
    return f"{text}\t{found['score']:.4f}" if "score" in found else text


WRITERS = {JSON: write_json, PLAIN: line_writer(_plain)}


class _Predictor(ExportedTranslationPredictor):
    writers = WRITERS

    def __init__(self, folder: str) -> None:
        super().__init__(TranslationEngine(folder))


PREDICTORS = {"translation": _Predictor}
