"""The translation pipeline, which transformers 5 no longer has."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch

from hf_reprlearn.options import field_types
from hf_reprlearn.runtime.parameters import build_parameters, check_names
from hf_reprlearn.runtime.translation.language_pair import Direction
from hf_reprlearn.runtime.translation.predictor import TranslationParameters, TranslationPredictor
from hf_reprlearn.runtime.translation.sentences import SentenceTranslator
from hf_reprlearn.tasks.generation import GENERATE_ARGUMENTS
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.translation.backends import translator_for
from hf_reprlearn.tasks.translation.export_plan import translation_plan
from hf_reprlearn.tasks.translation.exported import WRITERS

_RENAMED = {"src_lang": "source_lang", "tgt_lang": "target_lang", "prefix": "source_prefix"}
_STRATEGIES = {"longest_first": True, "only_first": True, "do_not_truncate": False}  # of stock tokenizers


class TranslationPipeline(TranslationPredictor, TaskPipeline):
    """Gives `{"translation_text"}`, as in transformers 4.

    One text gives a list of its translations. A list of texts gives a translation for each, or with
    `num_return_sequences` above 1 a list for each. An iterable that is no list is streamed, a list for each text. An
    empty text has an empty translation. For `{"text", "text_pair"}`, the second is scored as the first's translation.

    A text is translated sentence by sentence, and keeps its paragraphs and line breaks. A translation that stops at its
    length limit has `"unfinished": True`.

    Args:
        src_lang: The language of the texts, for a model that has several.
        tgt_lang: The language of the translations.
        source_prefix: Text before each source. T5 gets its instruction without this.
        split_into: "sentences", "blocks", "lines", "paragraphs", "none", or a function that returns sentences.
        truncation: Read only as much of a text as one window holds. Its result then has `"truncated": True`.
        return_scores: Add `score`, the log-probability, and the number of `tokens`. An n-best list always has them.
        return_alignment: Add the `alignment` of the words.
        return_tensors: Give `translation_token_ids` in place of the text.
        others: Those of `generate`, such as `num_beams`, `length_penalty`, `do_sample` and `max_new_tokens`.
    """

    writers = WRITERS
    ctranslate2_plan = staticmethod(translation_plan)
    ignored_parameters = (
        *("batch_size", "num_workers", "framework", "use_fast", "return_text"),
        *("transformers_version", "_from_model_config"),  # of a `GenerationConfig`
    )
    task_pattern = r"translation_(?P<src_lang>\w+)_to_(?P<tgt_lang>\w+)"
    default_model = "google-t5/t5-base"  # as in transformers 4

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.directions = {}

    def __call__(self, inputs: Any, **parameters: Any) -> Any:
        results = super().__call__(inputs, **parameters)
        if isinstance(results, Iterator):
            return (found if isinstance(found, list) else [found] for found in results)
        return results if isinstance(results, list) else [results]

    def score(self, pairs: Iterable[tuple[str, str]], **parameters: Any) -> Iterator[dict[str, Any]]:
        """Stream the `score`, log p(target | source), and the `tokens` of each (source, target)."""
        return self.stream(({"text": source, "text_pair": target} for source, target in pairs), **parameters)

    def normalize_parameters(self, given: dict[str, Any]) -> dict[str, Any]:
        """Also unpack `generate_kwargs` and `generation_config`, and take the names of transformers 4."""
        given = (given.pop("generate_kwargs", None) or {}) | given
        if (config := given.pop("generation_config", None)) is not None:
            given = {name: getattr(config, name) for name in config.to_diff_dict().keys() & GENERATE_ARGUMENTS} | given
        if isinstance(strategy := given.get("truncation"), str):
            given["truncation"] = _STRATEGIES.get(strategy, strategy)
        return super().normalize_parameters({_RENAMED.get(name, name): value for name, value in given.items()})

    def parameters(self, **given: Any) -> TranslationParameters:
        """The arguments of `generate` that are not fields are collected in `generate_kwargs`."""
        given, own = {**self.defaults, **self.normalize_parameters(given)}, field_types(TranslationParameters)
        check_names(given, own, GENERATE_ARGUMENTS)
        others = {name: given.pop(name) for name in given.keys() - own}
        return build_parameters(TranslationParameters, given | {"generate_kwargs": others})

    @property
    def config(self) -> object:
        return self.model.config

    def sentence_translator(self, direction: Direction) -> SentenceTranslator:
        return translator_for(self.model, self.tokenizer, direction)

    def run(self, items: Iterator[Any], parameters: TranslationParameters) -> Iterator[Any]:
        for found in super().run(items, parameters):
            for each in found if isinstance(found, list) else [found]:
                if "translation_token_ids" in each:
                    each["translation_token_ids"] = torch.tensor(each["translation_token_ids"], dtype=torch.long)
            yield found
