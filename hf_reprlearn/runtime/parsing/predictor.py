"""From a pipeline's inputs to parsed sentences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, ClassVar, NamedTuple

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats import blocks
from hf_reprlearn.formats.dependency_trees import read_trees
from hf_reprlearn.formats.files import DataFile, has_tagged_columns
from hf_reprlearn.formats.table import Hints
from hf_reprlearn.options import option
from hf_reprlearn.runtime.exported import Exported
from hf_reprlearn.runtime.inputs import Groups, Inputs
from hf_reprlearn.runtime.parsing.parser import SETTINGS_FIELD, Parse, Parser
from hf_reprlearn.runtime.parsing.trees import DECODERS
from hf_reprlearn.runtime.parsing.words import Sentence
from hf_reprlearn.runtime.predictor import Predictor
from hf_reprlearn.runtime.texts import check_text, in_buffers
from hf_reprlearn.runtime.word_features import ExportedFeatures
from hf_reprlearn.runtime.words import WordParameters, split_text
from hf_reprlearn.text.parsed import ParsedSentence
from hf_reprlearn.text.schemes import UNKNOWN_TAG

Result = list[dict[str, Any]]


def check_decoding(decoding: str | None) -> None:
    if decoding not in (None, *DECODERS):
        raise UserError(f"--decoding {decoding!s:.40} is unknown. Choose from {', '.join(DECODERS)}.")


@dataclass(frozen=True, kw_only=True)
class ParsingParameters(WordParameters):
    """Splitting a text, and decoding its trees."""

    decoding: str | None = option(
        "mst, or eisner for trees without crossing arcs. By default as the model was trained."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_decoding(self.decoding)


class Text(NamedTuple):
    """A checked input, with its sentences if it came split into words."""

    text: str
    sentences: list[Sentence] | None = None


class ParsingPredictor(Predictor):
    """Gives each text the list of its parsed sentences. A subclass sets `parser`."""

    parameters_class: ClassVar[type] = ParsingParameters
    parser: Parser

    def read(self, inputs: Inputs) -> Groups:
        """Of a CoNLL-U or CoNLL-X file, the sentences and their words are taken as given."""
        if not has_tagged_columns(inputs.path):
            return inputs.read(keep_spaces=True)
        table = blocks.FORMAT.open(DataFile(inputs.path, inputs.encoding), Hints())
        return [(tree.sentence for tree in read_trees(table))]

    def check_input(self, item: Any, parameters: ParsingParameters) -> Text:
        if isinstance(item, ParsedSentence):
            return Text(item.text, [Sentence(item.words, item.offsets)])
        if isinstance(item, str) and not parameters.is_split_into_words:
            return Text(check_text(item))
        by_lines = replace(parameters, split_into=parameters.split_into or "lines")
        split = split_text(item, self.parser.tokenizer, by_lines)
        if not all(word.strip() for words, _ in split.sentences for word in words):
            raise UserError(f"The words {item!r:.60} have an empty one. Leave it out.")
        return Text(split.text, [Sentence(*each) for each in split.sentences])

    def run(self, items: Iterator[Text], parameters: ParsingParameters) -> Iterator[Result]:
        for texts in in_buffers(items, lambda each: len(each.text)):
            raw = [text for text, given in texts if given is None]
            found = iter(self.parser.find_words(raw, parameters.split_into))
            split = [next(found) if given is None else given for _, given in texts]
            parses = self.parser((each.words for sentences in split for each in sentences), parameters.decoding)
            for (text, _), sentences in zip(texts, split, strict=True):
                yield [_described(text, sentence, next(parses)) for sentence in sentences]


class ExportedParsingPredictor(ParsingPredictor):
    """What the `predict.py` of an exported parser runs."""

    def __init__(self, exported: Exported) -> None:
        self.parser = Parser(ExportedFeatures(exported, SETTINGS_FIELD))


def _described(text: str, sentence: Sentence, parse: Parse) -> dict[str, Any]:
    offsets = sentence.offsets
    tags = [None if tag == UNKNOWN_TAG else tag for tag in parse.tags]
    columns = zip(sentence.words, offsets, tags, *parse[1:], strict=True)
    words = [
        {"id": at, "word": word, "start": a, "end": b, "upos": tag, "head": head, "relation": relation, "score": score}
        for at, (word, (a, b), tag, head, relation, score) in enumerate(columns, 1)
    ]
    start, end = offsets[0][0], offsets[-1][1]
    tokens = _multiword_tokens(text, words) if len(set(offsets)) < len(offsets) else []
    return {"text": text[start:end], "start": start, "end": end, "words": words, "multiword_tokens": tokens}


def _multiword_tokens(text: str, words: Sequence[dict[str, Any]]) -> list[dict[str, int]]:
    """List the tokens that several words share. Words that spell their token get their own offsets."""
    tokens = []
    for (start, end), group in groupby(words, lambda word: (word["start"], word["end"])):
        if len(own := list(group)) > 1:
            tokens.append({"first": own[0]["id"], "last": own[-1]["id"], "start": start, "end": end})
            for word in own if "".join(each["word"] for each in own) == text[start:end] else ():
                word["start"], word["end"] = start, (start := start + len(word["word"]))
    return tokens


def as_parsed(sentence: Mapping[str, Any]) -> ParsedSentence:
    """Convert a sentence of a pipeline's result, for scoring or for writing CoNLL-U."""
    words, first = sentence["words"], sentence["start"]
    places = list(words)
    for token in sentence["multiword_tokens"]:
        places[token["first"] - 1 : token["last"]] = [token] * (token["last"] - token["first"] + 1)
    forms, tags, heads, relations = ([word[key] for word in words] for key in ("word", "upos", "head", "relation"))
    offsets = [(place["start"] - first, place["end"] - first) for place in places]
    return ParsedSentence(sentence["text"], forms, offsets, [tag or UNKNOWN_TAG for tag in tags], heads, relations)
