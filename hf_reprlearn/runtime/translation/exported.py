"""Translating and scoring with an export for CTranslate2."""

import functools
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from hf_reprlearn.runtime.translation.engine import TranslationEngine
from hf_reprlearn.runtime.translation.language_pair import Direction
from hf_reprlearn.runtime.translation.language_tokens import chosen_codes, opening_options
from hf_reprlearn.runtime.translation.languages import Languages
from hf_reprlearn.runtime.translation.predictor import TranslationPredictor
from hf_reprlearn.runtime.translation.search_arguments import check_followed, search_arguments
from hf_reprlearn.runtime.translation.sentences import TEXTS_AT_ONCE, SentenceTranslator
from hf_reprlearn.text.alignment import word_alignment

ANY_LANGUAGE = ""
"""The only key of `frames`, the special tokens before and after a text, if those do not depend on its language."""


class ExportedTranslator(SentenceTranslator):
    """Gives the results that the torch model's `Translator` does.

    Args:
        engine: The export.
        direction: The languages and the prefix.
        tidy_text: Decodes ids under `clean_up_tokenization_spaces`, for which transformers has the rules.
    """

    def __init__(
        self, engine: TranslationEngine, direction: Direction, tidy_text: Callable[[list[int]], str] | None = None
    ) -> None:
        settings, search = engine.tokenizer_settings, engine.settings["search"]
        frames, codes = settings["frames"], (ANY_LANGUAGE, ANY_LANGUAGE)
        if ANY_LANGUAGE not in frames:
            codes = chosen_codes(direction.languages, Languages(*settings["languages"]), list(frames))
        self.frames: list[list[list[int]]] = [frames[code.strip("_")][side] for side, code in enumerate(codes)]
        if ANY_LANGUAGE not in frames:
            search = search | opening_options([each for part in self.frames[1] for each in part], engine.end_id)
        super().__init__(search, engine.settings["positions"], settings["model_max_length"])
        self.engine, self.prefix, self.tidy_text = engine, direction.source_prefix, tidy_text
        self.own_ids = functools.lru_cache(2 * TEXTS_AT_ONCE)(engine.subwords.ids)

    def encoded(self, text: str, is_target: bool) -> tuple[list[int], bool]:
        """Return the ids of a source with its prefix, or of a target, and whether they were cut to the window."""
        own = self.own_ids(text if is_target else self.prefix + text, is_target)
        return self._framed(own, is_target, *self.frames[is_target]), len(own) > self._room(is_target)

    def fits(self, source: str) -> bool:
        return not self.encoded(source, False)[1]

    def fits_pair(self, source: str, target: str) -> bool:
        return not self.encoded(target, True)[1] and self.fits(source)

    def translate(
        self, texts: Sequence[str], options: Mapping[str, Any], clean_up: bool = False
    ) -> list[list[dict[str, Any]]]:
        check_followed(options, self.saved_search)
        options = {**self.saved_search, **self.search_options(options)}
        arguments = search_arguments(options, self.engine.tokens)
        sources = {at: self.encoded(text.strip(), False)[0] for at, text in enumerate(texts) if text.strip()}
        given_limit = options.get("max_new_tokens") or options.get("max_length", 1) - 1
        forced_end = [options[name] for name in ["forced_eos_token_id"] if name in options]  # takes the last place
        limits = [(given_limit or self.usual_limit(len(row))) - len(forced_end) for row in sources.values()]
        opening = [options[name] for name in ("decoder_start_token_id", "forced_bos_token_id") if name in options]
        found = self.engine.search(list(sources.values()), opening, limits, arguments)
        text_of = self.tidy_text if clean_up and self.tidy_text else self.engine.subwords.text
        count = options["num_return_sequences"]
        results: list[list[dict[str, Any]]] = [[] for _ in texts]
        for at, rows, limit in zip(sources, found, limits, strict=True):
            for ids in rows[:count]:
                is_unfinished = len(ids) > limit and self.engine.end_id not in ids[1:]
                ids += forced_end * is_unfinished
                result = {"translation_text": text_of(ids).strip(), "translation_token_ids": ids}
                results[at].append(result | ({"unfinished": True} if is_unfinished else {}))
        return [own or [{"translation_text": "", "translation_token_ids": []} for _ in range(count)] for own in results]

    def score(self, sources: Sequence[str], targets: Sequence[str], align: bool = False) -> list[dict[str, Any]]:
        sources, targets = ([text.strip() for text in side] for side in (sources, targets))
        of_sources = [self.encoded(text, False) for text in sources]
        of_targets = [self.encoded(text, True) for text in targets]
        inputs = [ids for ids, _ in of_sources]
        labels = [[self.saved_search["decoder_start_token_id"], *ids] for ids, _ in of_targets]
        results: list[dict[str, Any]] = [
            {"score": score, "tokens": len(row) - 1}
            for score, row in zip(self.engine.log_probabilities(inputs, labels), labels, strict=True)
        ]
        for at, weights in enumerate(self.engine.attention(inputs, labels) if align else ()):
            offsets = self._offsets(sources[at], False), self._offsets(targets[at], True)
            results[at]["alignment"] = word_alignment(sources[at], targets[at], *offsets, weights)
        for result, (_, is_cut), (_, is_target_cut) in zip(results, of_sources, of_targets, strict=True):
            result |= {"truncated": True} if is_cut or is_target_cut else {}
        return results

    def _room(self, is_target: bool) -> int:
        """How many of a text's own tokens fit."""
        return (self.target_window if is_target else self.window) - sum(map(len, self.frames[is_target]))

    def _framed(self, own: list[Any], is_target: bool, before: list[Any], after: list[Any]) -> list[Any]:
        excess = max(len(own) - self._room(is_target), 0)
        is_left = self.engine.tokenizer_settings["truncation_side"] == "left"
        return [*before, *(own[excess:] if is_left else own[: len(own) - excess]), *after]

    def _offsets(self, text: str, is_target: bool) -> list[tuple[int, int]]:
        prefix = "" if is_target else self.prefix
        own = [(start - len(prefix), end - len(prefix)) for start, end in self.engine.subwords.offsets(prefix + text)]
        return self._framed(own, is_target, *([(0, 0)] * len(part) for part in self.frames[is_target]))


class ExportedTranslationPredictor(TranslationPredictor):
    """What the `predict.py` of an exported translator runs."""

    def __init__(self, engine: TranslationEngine) -> None:
        self.engine, self.directions = engine, {}

    @property
    def config(self) -> object:
        return SimpleNamespace(**self.engine.config)

    def sentence_translator(self, direction: Direction) -> SentenceTranslator:
        return ExportedTranslator(self.engine, direction)
