"""The translation pipeline, which transformers 5 no longer has."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import torch

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import PreferredColumns
from hf_reprlearn.formats.registry import is_table
from hf_reprlearn.options import field_types, option
from hf_reprlearn.runtime.classes import example_of
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.runtime.parameters import build_parameters, check_names, python_only
from hf_reprlearn.runtime.texts import check_text, in_groups
from hf_reprlearn.tasks.generation import GENERATE_ARGUMENTS, SearchParameters, check_ranges, one_line
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.translation.aligned import read_side, read_two_files
from hf_reprlearn.tasks.translation.documents import DocumentTranslator
from hf_reprlearn.tasks.translation.language_pair import Direction, direction_of, saved_split_rule
from hf_reprlearn.tasks.translation.languages import Languages
from hf_reprlearn.tasks.translation.predictor import TEXTS_AT_ONCE, Translator
from hf_reprlearn.tasks.writers import PLAIN, line_writer
from hf_reprlearn.text.sentences import SPLIT_RULES, check_split_rule

_RENAMED = {"src_lang": "source_lang", "tgt_lang": "target_lang", "prefix": "source_prefix"}
_STRATEGIES = {"longest_first": True, "only_first": True, "do_not_truncate": False}  # of stock tokenizers


@dataclass(frozen=True, kw_only=True)
class SourceParameters:
    """The languages to translate between, and how a source is read."""

    source_lang: str | None = option("The language to translate from, for a model that has several.")
    target_lang: str | None = option("The language to translate into.")
    source_prefix: str | None = option("Text before every source. T5 gets its instruction without this.")
    split_into: str | Callable | None = option(
        f"What a text is split into: {', '.join(SPLIT_RULES)}. By default the model's choice, or sentences."
    )
    truncation: bool = option("Read only as much of a text as one window holds, and mark its result.", False)


@dataclass(frozen=True, kw_only=True)
class TranslationParameters(SearchParameters, SourceParameters):
    """Translating. With --plain, a tab sets off a score or an alignment."""

    num_return_sequences: int | None = option("Give an n-best list, with scores.")
    max_length: int | None = python_only()
    return_scores: bool | None = option("Add each translation's log-probability.")
    return_alignment: bool = option("Add which source word each word comes from.", False)
    target_file: str | None = option("Score these translations of --input_file. For one TEXT use --text_pair.")
    return_tensors: bool = python_only(False)
    clean_up_tokenization_spaces: bool = python_only(False)
    generate_kwargs: dict | None = python_only()  # noqa: RUF009 - it returns a field

    def __post_init__(self) -> None:
        check_split_rule(self.split_into)
        if self.do_sample:  # `search_options` checks the others, against the model
            check_ranges(vars(self))


def _plain(found: Any) -> str:
    if isinstance(found, list):
        raise UserError("--plain prints one translation a line. Leave it out, or --num_return_sequences.")
    text = one_line(found["translation_text"]).replace("\t", " ")
    if "alignment" in found:
        return f"{text}\t{found['alignment']['pharaoh']}"
    return f"{text}\t{found['score']:.4f}" if "score" in found else text


class TranslationPipeline(TaskPipeline):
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

    parameters_class = TranslationParameters
    writers = {**TaskPipeline.writers, PLAIN: line_writer(_plain)}
    ignored_parameters = (
        *("batch_size", "num_workers", "framework", "use_fast", "return_text"),
        *("transformers_version", "_from_model_config"),  # of a `GenerationConfig`
    )
    task_pattern = r"translation_(?P<src_lang>\w+)_to_(?P<tgt_lang>\w+)"
    default_model = "google-t5/t5-base"  # as in transformers 4

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.directions: dict[Any, Direction] = {}  # kept, so that a guess is reported once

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

    def read(self, inputs: Inputs) -> Groups:
        if (target_file := self.parameters().target_file) is None:
            return inputs.read(PreferredColumns(["source"]), read_lines=read_side)
        if inputs.input_file is None:
            raise UserError("--target_file has the translations of an --input_file. Name that too, and give no TEXT.")
        if inputs.text_column_names or is_table(inputs.input_file, inputs.encoding):
            raise UserError("With --target_file, --input_file has one text a line, and no table. Save the texts alone.")
        pairs = read_two_files(Path(inputs.input_file), Path(target_file), inputs.encoding)
        return [[{"text": source, "text_pair": target} for source, target in pairs]]

    def check_input(self, item: Any, parameters: Any) -> Any:
        return example_of(item, True) if isinstance(item, Mapping) and "text_pair" in item else check_text(item)

    def run(self, items: Iterator[Any], parameters: TranslationParameters) -> Iterator[Any]:
        asked = Languages(parameters.source_lang, parameters.target_lang), parameters.source_prefix
        if asked not in self.directions:
            self.directions[asked] = direction_of(self.model.config, *asked)
        rule = parameters.split_into or saved_split_rule(self.model.config) or "sentences"
        sentences = Translator(self.model, self.tokenizer, self.directions[asked])
        translator = DocumentTranslator(sentences, rule, parameters.truncation)
        for is_text, alike in groupby(items, lambda item: isinstance(item, str)):
            for group in in_groups(alike, TEXTS_AT_ONCE):
                yield from (_translate if is_text else _score)(translator, group, parameters)
        translator.warn()


def _score(translator: DocumentTranslator, pairs: list[Any], parameters: TranslationParameters) -> Iterable[Any]:
    return translator.score([(pair["text"], pair["text_pair"]) for pair in pairs], parameters.return_alignment)


def _translate(translator: DocumentTranslator, texts: list[Any], parameters: TranslationParameters) -> Iterable[Any]:
    """Return each text's translation, or its n-best list."""
    found = translator.translate(
        texts,
        parameters.search | (parameters.generate_kwargs or {}),
        scores=parameters.return_scores,
        align=parameters.return_alignment,
        clean_up=parameters.clean_up_tokenization_spaces,
    )
    flat, is_nbest = [each for of_text in found for each in of_text], len(found[0]) > 1
    for each in flat:
        ids = each.pop("translation_token_ids")
        if parameters.return_tensors:
            del each["translation_text"]
            each["translation_token_ids"] = torch.tensor(ids, dtype=torch.long)
    return found if is_nbest else flat
