"""Opening an exported translator, and running CTranslate2 on token ids."""

import ctypes
import json
import os
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import fsum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_reprlearn.errors import UserError, needing_extra
from hf_reprlearn.runtime.exported import TOKENIZER, ExportFolder
from hf_reprlearn.runtime.translation.subwords import FileSubwords, PieceSubwords
from hf_reprlearn.text.windows import batches_by_length

MODEL_FOLDER = "model"
PROBE = "The U.S. envoy, Zoë O'Neil, didn't pay $3.50 in 北京 \N{GRINNING FACE}"

_MOST_WORKERS = 4  # further cores work inside each batch, so that a lone sentence gains from them too
# Source tokens times beams in a batch. T5-small is faster in the large ones, and Multi30k's Transformer is not.
_SMALL_BATCH, _LARGE_BATCH, _SMALL_MODEL_BYTES = 512, 2048, 20 * 10**6
_SCORED_TOKENS = 1024

Rows = Sequence[Sequence[int]]

_ENGINES: "weakref.WeakSet[TranslationEngine]" = weakref.WeakSet()


def _abandon_translators() -> None:
    """A fork has none of a translator's threads. To use it or to free it would wait for them forever."""
    for engine in _ENGINES:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine._model))
        engine._model = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_translators)


def _thread_count() -> int:
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(asked):  # as torch does
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class TranslationEngine(ExportFolder):
    """A model for CTranslate2, with its tokenizer. Several batches run at once, each on cores of its own.

    A target, given or returned, opens with the decoder's start token.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        super().__init__(folder)
        with self._reading(f"{MODEL_FOLDER}/shared_vocabulary.json") as path:
            self.tokens: list[str] = json.loads(path.read_bytes())
            self.id_of = {token: at for at, token in enumerate(self.tokens)}
        with self._reading(f"{MODEL_FOLDER}/config.json") as path:
            self.implied = int(json.loads(path.read_bytes())["decoder_start_token"] is not None)  # tokens that it adds
            self.end_id: int = self.settings["search"]["eos_token_id"]
        settings, files = self.tokenizer_settings, self.tokenizer_settings.get("piece_files")
        with self._reading(files[0] if files else TOKENIZER) as path:
            self.subwords = PieceSubwords(self.folder, settings, self.tokens) if files else FileSubwords(path, settings)
            self._check_tokens(path, [self.subwords.ids(PROBE, is_target) for is_target in (False, True)])
        threads = _thread_count()
        self.workers = max(count for count in range(1, _MOST_WORKERS + 1) if threads % count == 0)
        self._threads = {"inter_threads": self.workers, "intra_threads": threads // self.workers}
        self._model: Any = self._load()
        size = (self.folder / MODEL_FOLDER / "model.bin").stat().st_size
        self.searched_tokens = _SMALL_BATCH if size < _SMALL_MODEL_BYTES else _LARGE_BATCH
        _ENGINES.add(self)

    def __reduce__(self) -> tuple[type, tuple[Any]]:
        return type(self), (self.folder,)

    @property
    def model(self) -> Any:
        """CTranslate2's translator. A forked process loads one of its own."""
        if self._model is None:
            self._model = self._load()
        return self._model

    def _load(self) -> Any:
        with needing_extra("ctranslate2", "An exported translator"):
            import ctranslate2
        # Loading sets OpenMP's number of threads for the thread that loads, and torch would follow that.
        with self._reading(f"{MODEL_FOLDER}/model.bin") as path, ThreadPoolExecutor(1) as loader:
            return loader.submit(ctranslate2.Translator, str(path.parent), **self._threads).result()

    def search(
        self, sources: Rows, opening: Sequence[int], limits: Sequence[int], options: Mapping[str, Any]
    ) -> list[list[list[int]]]:
        """Return each source's translations, best first.

        Args:
            sources: None is empty.
            opening: The start token, and any that is forced after it.
            limits: The most tokens of each translation, after its start token.
            options: Arguments of `translate_batch`.
        """
        slots = self.searched_tokens // options["beam_size"]
        found = self._searched(sources, opening, limits, options, self._batches(list(map(len, sources)), slots))
        if options["beam_size"] > 1:
            # A batch has one limit. A search that passed its own has a longer translation to show, and is repeated.
            again: dict[int, list[int]] = {}
            for index, rows in found.items():
                if max(map(len, rows)) > limits[index]:
                    again.setdefault(limits[index], []).append(index)
            found |= self._searched(sources, opening, limits, options, again.values())
        return [[[opening[0], *row[:limit]] for row in found[index]] for index, limit in enumerate(limits)]

    def log_probabilities(self, sources: Rows, targets: Rows) -> list[float]:
        """Return log p(target | source) of each pair."""
        waiting: dict[int, Any] = {}
        for batch, inputs in self._pairs(sources, targets):
            # CTranslate2 puts the end token after every target, and its score does not count unless the target has it.
            given = [
                targets[index][self.implied : -1 if targets[index][-1] == self.end_id else None] for index in batch
            ]
            results = self.model.score_batch(inputs, self._spelled(given), max_input_length=0, asynchronous=True)
            waiting.update(zip(batch, results, strict=True))
        scores = [fsum(waiting[at].result().log_probs[: len(target) - 1]) for at, target in enumerate(targets)]
        if np.isnan(scores).any():
            raise UserError("The model gives NaN scores. Its training diverged.")
        return scores

    def attention(self, sources: Rows, targets: Rows) -> list[NDArray[np.float32]]:
        """Return each pair's weights of attention, `(target tokens after the start token, source tokens)`."""
        found = [
            np.zeros((len(row) - 1, len(source)), np.float32) for source, row in zip(sources, targets, strict=True)
        ]
        options = {"beam_size": 1, "max_input_length": 0, "return_attention": True, "return_end_token": True}
        for batch, inputs in self._pairs(sources, targets):
            forced = self._spelled(targets[index][self.implied : -1] for index in batch)
            limit = max(len(found[index]) for index in batch)
            results = self.model.translate_batch(inputs, forced, max_decoding_length=limit, **options)
            for index, result in zip(batch, results, strict=True):
                if rows := result.attention[0][: len(found[index])]:
                    found[index][: len(rows)] = rows
        return found

    def _searched(
        self,
        sources: Rows,
        opening: Sequence[int],
        limits: Sequence[int],
        options: Mapping[str, Any],
        batches: Iterable[list[int]],
    ) -> dict[int, list[list[int]]]:
        fixed = {"max_input_length": 0, "return_end_token": True, "asynchronous": True}
        waiting: dict[int, Any] = {}
        forced = self._spelled([opening[self.implied :]])
        for batch in batches:
            limit = max(1, *(limits[index] for index in batch))
            lengths = {"max_decoding_length": limit, "min_decoding_length": min(options["min_decoding_length"], limit)}
            inputs = self._spelled(sources[index] for index in batch)
            results = self.model.translate_batch(inputs, forced * len(batch), **{**options, **fixed, **lengths})
            waiting.update(zip(batch, results, strict=True))
        return {
            index: [[self.id_of[token] for token in row] for row in result.result().hypotheses]
            for index, result in waiting.items()
        }

    def _pairs(self, sources: Rows, targets: Rows) -> Iterator[tuple[list[int], list[list[str]]]]:
        lengths = [max(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]
        for batch in self._batches(lengths, _SCORED_TOKENS):
            yield batch, self._spelled(sources[index] for index in batch)

    def _batches(self, lengths: Sequence[int], slots: int) -> Iterator[list[int]]:
        """Group by length. Few texts go into smaller batches, so that every worker has one."""
        return batches_by_length(lengths, min(slots, sum(lengths) // self.workers + max(lengths, default=0) // 2))

    def _spelled(self, rows: Iterable[Sequence[int]]) -> list[list[str]]:
        return [[self.tokens[each] for each in row] for row in rows]
