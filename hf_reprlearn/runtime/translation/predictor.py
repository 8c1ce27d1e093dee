"""From a translator's inputs and parameters to its results, with or without torch."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import PreferredColumns
from hf_reprlearn.formats.registry import is_table
from hf_reprlearn.options import option
from hf_reprlearn.runtime.classes import example_of
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.runtime.parameters import python_only
from hf_reprlearn.runtime.predictor import Predictor
from hf_reprlearn.runtime.search import SearchParameters, check_ranges
from hf_reprlearn.runtime.texts import check_text, in_groups
from hf_reprlearn.runtime.translation.aligned import read_side, read_two_files
from hf_reprlearn.runtime.translation.documents import DocumentTranslator
from hf_reprlearn.runtime.translation.language_pair import Direction, direction_of, saved_split_rule
from hf_reprlearn.runtime.translation.languages import Languages
from hf_reprlearn.runtime.translation.sentences import TEXTS_AT_ONCE, SentenceTranslator
from hf_reprlearn.text.sentences import SPLIT_RULES, check_split_rule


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


class TranslationPredictor(Predictor):
    """Translates texts, and scores pairs of a source and its translation.

    Attributes:
        directions: Those that calls have asked for. They are kept so that a guess is reported once.
    """

    parameters_class = TranslationParameters
    directions: dict[Any, Direction]

    @property
    @abstractmethod
    def config(self) -> object:
        """The model's config, whose attributes say which languages it translates."""

    @abstractmethod
    def sentence_translator(self, direction: Direction) -> SentenceTranslator:
        """Return what runs the model between these languages."""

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
            self.directions[asked] = direction_of(self.config, *asked)
        rule = parameters.split_into or saved_split_rule(self.config) or "sentences"
        sentences = self.sentence_translator(self.directions[asked])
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
        del each["translation_text" if parameters.return_tensors else "translation_token_ids"]
    return found if is_nbest else flat
