"""The translation pipeline, which transformers 5 no longer has."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import torch
from transformers import GenerationConfig, Pipeline

from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.options import convert_all
from hf_reprlearn.runtime.texts import check_text
from hf_reprlearn.sharing.private_repos import PrivateByDefault
from hf_reprlearn.tasks.pipeline import is_many
from hf_reprlearn.tasks.translation.language_pair import Direction, direction_of
from hf_reprlearn.tasks.translation.languages import Languages
from hf_reprlearn.tasks.translation.predictor import TEXTS_AT_ONCE, Translator

_OF_NO_EFFECT = (
    "batch_size",
    "num_workers",
    "truncation",
    "framework",
    "use_fast",
    "return_text",
    "transformers_version",
    "_from_model_config",
)
_RENAMED = {"src_lang": "source_lang", "tgt_lang": "target_lang", "prefix": "source_prefix"}
_OWN = dict.fromkeys(Direction._fields, str) | dict.fromkeys(
    ("return_tensors", "return_scores", "return_alignment", "clean_up_tokenization_spaces"), bool
)
_COUNTS = dict.fromkeys(("num_beams", "num_return_sequences", "max_length", "max_new_tokens"), int)
_SEARCH = {
    *GenerationConfig().to_dict(),
    "logits_processor",
    "stopping_criteria",
    "prefix_allowed_tokens_fn",
    "streamer",
}


class TranslationPipeline(PrivateByDefault, Pipeline):
    """Gives `{"translation_text"}`, as in transformers 4.

    One text gives a list of its translations. A list of texts gives a translation for each, or with
    `num_return_sequences` above 1 a list for each. An iterable that is no list is streamed, a list for each text. An
    empty text has an empty translation.

    Args:
        src_lang: The language of the texts, for a model that has several.
        tgt_lang: The language of the translations.
        source_prefix: Text before each source. T5 gets its instruction without this.
        return_scores: Add `score`, the log-probability, and the number of `tokens`. An n-best list always has them.
        return_alignment: Add the `alignment` of the words.
        return_tensors: Give `translation_token_ids` in place of the text.
        others: Those of `generate`, such as `num_beams`, `length_penalty`, `do_sample` and `max_new_tokens`.
    """

    _load_tokenizer = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.directions: dict[Any, Direction] = {}  # kept, so that a guess is reported once

    def __call__(self, texts: Any, **parameters: Any) -> Any:
        if isinstance(texts, list | tuple):
            return list(self.each(texts, **parameters))
        if not is_many(texts):
            return list(self._stream([texts], parameters))[0]  # noqa: RUF015 - the stream warns at its end
        return self._stream(texts, parameters)

    def each(self, texts: Iterable[str], **parameters: Any) -> Iterator[Any]:
        """Stream what a list of these texts would give."""
        return (found[0] if len(found) == 1 else found for found in self._stream(texts, parameters))

    def score(self, pairs: Iterable[tuple[str, str]], **parameters: Any) -> Iterator[dict[str, Any]]:
        """Stream the `score`, log p(target | source), and the `tokens` of each (source, target)."""
        translator, own, _ = self._set_up(parameters)
        pairs = iter(pairs)
        while group := list(islice(pairs, TEXTS_AT_ONCE)):
            sources, targets = ([check_text(text) for text in side] for side in zip(*group, strict=True))
            scores = translator.score(sources, targets, own.get("return_alignment", False))
            yield from ({"translation_text": text} | each for text, each in zip(targets, scores, strict=True))
        translator.warn()

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        parameters = (parameters.pop("generate_kwargs", None) or {}) | parameters
        if (config := parameters.pop("generation_config", None)) is not None:
            parameters = {name: getattr(config, name) for name in config.to_diff_dict().keys() & _SEARCH} | parameters
        given = {
            _RENAMED.get(name, name): value
            for name, value in parameters.items()
            if name not in _OF_NO_EFFECT and value is not None
        }
        if unknown := given.keys() - _OWN - _SEARCH:
            name = min(unknown)
            raise UserError(f"This pipeline has no {name!r}.{suggestion(name, [*_OWN, *_SEARCH])}")
        typed = _OWN | _COUNTS | {"length_penalty": float}
        given |= convert_all({name: given[name] for name in given.keys() & typed}, typed, "The pipeline")
        search = {name: value for name, value in given.items() if name not in _OWN}
        return {}, search, {name: value for name, value in given.items() if name in _OWN}

    def preprocess(self, text: Any) -> str:
        return check_text(text)

    def _forward(
        self, texts: list[str], translator: Translator, own: dict[str, Any], search: dict[str, Any]
    ) -> list[list[dict[str, Any]]]:
        found = translator.translate(texts, search, own.get("clean_up_tokenization_spaces", False))
        align = own.get("return_alignment", False)
        if own.get("return_scores", len(found[0]) > 1) or align:
            flat, cut = [each for of_text in found for each in of_text], translator.cut
            sources = [text for text in texts for _ in found[0]]
            scores = translator.score(sources, [each["translation_text"] for each in flat], align)
            translator.cut = cut  # they are the same texts
            for each, more in zip(flat, scores, strict=True):
                each.update(more)
        return found

    def postprocess(self, found: dict[str, Any], return_tensors: bool = False) -> dict[str, Any]:
        ids = found.pop("translation_token_ids")
        if return_tensors:
            del found["translation_text"]
            return {"translation_token_ids": torch.tensor(ids, dtype=torch.long)} | found
        return found

    def _set_up(self, parameters: dict[str, Any]) -> tuple[Translator, dict[str, Any], dict[str, Any]]:
        _, search, own = self._sanitize_parameters(**parameters)
        search, own = self._forward_params | search, self._postprocess_params | own
        asked = Languages(own.get("source_lang"), own.get("target_lang")), own.get("source_prefix")
        if asked not in self.directions:
            self.directions[asked] = direction_of(self.model.config, *asked)
        return Translator(self.model, self.tokenizer, self.directions[asked]), own, search

    def _stream(self, texts: Iterable[Any], parameters: dict[str, Any]) -> Iterator[list[dict[str, Any]]]:
        translator, own, search = self._set_up(parameters)
        checked = map(self.preprocess, texts)
        while group := list(islice(checked, TEXTS_AT_ONCE)):
            for found in self._forward(group, translator, own, search):
                yield [self.postprocess(each, own.get("return_tensors", False)) for each in found]
        translator.warn()
