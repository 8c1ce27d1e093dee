"""Running the folder that `reprlearn export` writes, with onnxruntime."""

import json
import os
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UPGRADE, UserError, needing_extra
from hf_reprlearn.runtime.entities import Tagged
from hf_reprlearn.runtime.saved_tokenizer import open_tokenizer
from hf_reprlearn.runtime.texts import BATCH_TOKENS
from hf_reprlearn.runtime.windows import Sentences, Windows, by_sentence, passages_of, sentence_batches
from hf_reprlearn.text.windows import batches_by_length
from hf_reprlearn.tokenization.encoded_texts import EncodedTexts, Example
from hf_reprlearn.tokenization.word_rules import WordRules

FORMAT_VERSION = 1
SETTINGS, MODEL, DECODER, TOKENIZER = "export.json", "model.onnx", "decoder.onnx", "tokenizer.json"
TAGGING, CLASSIFICATION, SIMILARITY = TASKS = ("token-classification", "text-classification", "sentence-similarity")


def is_exported(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isfile(Path(source, SETTINGS))  # noqa: PTH113 - never raises


def token_probes(tokenizer: WordRules) -> list[list[int]]:
    """Encode a fixed text and a pair, by which another release of tokenizers can be told to read alike."""
    text = "The U.S. envoy, Zoë O'Neil, didn't pay $3.50 in 北京 \N{GRINNING FACE}"
    examples = [{"text": text}, {"text": "Why?", "text_pair": text}]
    return [EncodedTexts(tokenizer, [example]).batch([0])["input_ids"][0].tolist() for example in examples]


class Exported:
    """A tagger, classifier or sentence encoder. `config` has what prediction needs of the original's."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        with self._reading(SETTINGS) as path:
            self.settings = json.loads(path.read_bytes())
            if self.settings["format_version"] > FORMAT_VERSION:
                raise UserError(f"{folder} was exported by a later release. Use its predict.py. {UPGRADE}.")
            self.config, attributes = self.settings["config"], self.settings["tokenizer"]
            self.task, self.labels = self.config["task"], self.settings["labels"]
        with self._reading(TOKENIZER) as path:
            self.tokenizer = open_tokenizer(path, attributes)
            if token_probes(self.tokenizer) != self.settings["token_probes"]:
                release = self.settings["versions"]["tokenizers"]
                raise UserError(
                    f"{path} gives other tokens than at its export. Restore it, or install tokenizers=={release}."
                )
        self.session = self._open(MODEL)
        self.input_names = [each.name for each in self.session.get_inputs()]

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.folder / name
        except UserError:
            raise
        except Exception as error:  # tokenizers and onnxruntime raise nothing narrower
            reason = " ".join(str(error).split())[:200]
            raise UserError(
                f"{self.folder / name} is missing or damaged ({reason}). Export the model again."
            ) from error

    def _open(self, name: str) -> Any:
        with needing_extra("onnx", "An exported model", only="onnxruntime"):
            import onnxruntime
        options = onnxruntime.SessionOptions()
        if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():  # as torch does
            options.intra_op_num_threads = int(threads)
        with self._reading(name) as path:
            return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])

    @cached_property
    def decoder(self) -> Any:
        return self._open(DECODER)

    def _run(self, outputs: list[str] | None, inputs: dict[str, NDArray[np.int64]]) -> list[NDArray[Any]]:
        results = self.session.run(outputs, {name: inputs[name] for name in self.input_names})
        if np.isnan(results[0]).any():
            raise UserError("The model gives NaN scores. Its training diverged.")
        return results

    def tag(self, sentences: Sentences, document_ids: Sequence[Hashable] | None = None) -> list[Tagged]:
        """The graph decodes what it reads. A sentence that was not a window of its own is decoded again, whole."""
        lengths, windows = list(map(len, sentences)), Windows(self.tokenizer, passages_of(sentences, document_ids))
        emissions = np.empty((sum(lengths), len(self.labels)), np.float32)
        tags, probabilities = np.empty(len(emissions), np.int64), np.empty(len(emissions), np.float32)
        for inputs, kept, places in windows.batches(BATCH_TOKENS):
            found = self._run(["emissions", "tags", "probabilities"], inputs)
            emissions[places], tags[places], probabilities[places] = (each[kept] for each in found)
        again = windows.is_cut if document_ids is None else None
        for places, mask in sentence_batches(lengths, BATCH_TOKENS, again):
            found = self.decoder.run(["tags", "probabilities"], {"emissions": emissions[places], "chain": mask})
            tags[places[mask]], probabilities[places[mask]] = (each[mask] for each in found)
        return by_sentence(lengths, self.labels, tags.tolist(), probabilities.tolist())

    def rows(self, examples: Sequence[Example]) -> tuple[NDArray[np.float32], int]:
        """Return the logits or the vector of each text or pair, and how many of them were cut."""
        encoded = EncodedTexts(self.tokenizer, examples)
        batches = list(batches_by_length([max(length, 1) for length in encoded.lengths], BATCH_TOKENS))
        rows = np.concatenate([self._run(None, encoded.batch(batch))[0] for batch in batches])
        return rows[np.argsort(np.concatenate(batches))], encoded.cut
