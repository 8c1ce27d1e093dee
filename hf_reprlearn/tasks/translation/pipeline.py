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
    """Translates texts of any length, with results in the form of transformers 4: `{"translation_text"}`.

    A text is translated sentence by sentence, and keeps its paragraphs and line breaks. An empty text has an empty
    translation. A translation that stops at its length limit has `"unfinished": True`. For an input
    `{"text", "text_pair"}`, the second text is scored as the translation of the first.

    Arguments of `generate` that are not listed below are accepted too.

    Keyword Args:
        source_lang (str): The language of the texts, for a model that has several. `src_lang` is another name for it.
        target_lang (str): The language of the translations. `tgt_lang` is another name for it.
        source_prefix (str): Text to put before each source. T5 gets its instruction without this.
        split_into (str | Callable): "sentences", "blocks", "lines", "paragraphs", "none", or a function that returns
            sentences.
        truncation (bool): Read only as much of a text as one window holds. Its result then has `"truncated": True`.
        return_scores (bool): Add `score`, the log-probability, and the number of `tokens`. An n-best list always has
            them.
        return_alignment (bool): Add the `alignment` of the words.
        return_tensors (bool): Return `translation_token_ids` in place of the text.
        clean_up_tokenization_spaces (bool): Have the tokenizer remove spaces before punctuation when it decodes.
        target_file (str): With an `input_file` of `predict`, a file of its lines' translations, which are then scored.
        num_return_sequences (int): The length of an n-best list.
        num_beams (int): The width of the beam search.
        length_penalty (float): The power of the length by which a beam's score is divided. Higher favours longer texts.
        max_new_tokens (int): The most tokens to write. By default 3n + 10 for a source of n tokens.
        max_length (int): The limit of `generate` on the whole length, in place of `max_new_tokens`.
        min_new_tokens (int): The fewest tokens to write.
        repetition_penalty (float): Above 1 makes tokens that have occurred less likely.
        no_repeat_ngram_size (int): Never repeat an n-gram of this size.
        do_sample (bool): Draw each token at random.
        temperature (float): What the logits are divided by in sampling.
        top_k (int): Draw only from this many of the likeliest tokens.
        top_p (float): Draw only from the likeliest tokens whose probabilities add up to this.
        generate_kwargs (dict): More arguments of `generate`.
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
        """Translate one text or many.

        Args:
            inputs: One text, a collection of texts, or an iterator of them.
            **parameters: The keyword arguments that the class lists. They override those that the pipeline was built
                with.

        Returns:
            For one text a list of its translations. For a collection a list with one translation of each text, or with
                `num_return_sequences` above 1 a list for each. For an iterator an iterator with a list for each text.
        """
        results = super().__call__(inputs, **parameters)
        if isinstance(results, Iterator):
            return (found if isinstance(found, list) else [found] for found in results)
        return results if isinstance(results, list) else [results]

    def score(self, pairs: Iterable[tuple[str, str]], **parameters: Any) -> Iterator[dict[str, Any]]:
        """Score given translations.

        Args:
            pairs: Each `(source, translation)`.
            **parameters: The keyword arguments that the class lists, such as `return_alignment`.

        Returns:
            An iterator with a dictionary for each pair: the `translation_text`, its `score`, which is log p(translation
                | source), and its number of `tokens`.
        """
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
