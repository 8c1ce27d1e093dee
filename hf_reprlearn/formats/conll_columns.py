"""Which columns of a CoNLL file hold the words and the tags.

A flag, a header or a well-known layout decides. Where several columns remain, the user is shown a row and asked.
"""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.sentences import column_index
from hf_reprlearn.formats.table import Hints
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG, spans_from_tags, split_tag

logger = logging.getLogger(__name__)

WORD_HEADING = re.compile(r"(word|token|form|text)s?", re.IGNORECASE)
TAG_HEADING = re.compile(r"(\w+[ _-])?(tag|label|class|entity|ner?|[ux]?pos|chunk|bio|iob)s?", re.IGNORECASE)

_SYNTAX_HEADING = re.compile("pos|chunk", re.IGNORECASE)
_PHRASE_TYPES = {"NP", "VP", "PP", "NC"}  # of the chunks in CoNLL-2003, English and German
_CHUNK_TYPES = _PHRASE_TYPES | {"ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP", "VC", "PC"}
_FILLERS = {"", "_", "-"}


@dataclass(frozen=True)
class Sample:
    """The first rows of a file. Columns are counted from 0.

    Attributes:
        source: What messages call the file.
        names: The name of each column: its heading, or else its number from 1.
        rows: The rows that have all the columns, by their line numbers.
        has_source_lines: Whether GermEval's comments name the source of each sentence.
    """

    source: str
    names: list[str]
    rows: dict[int, list[str]]
    has_source_lines: bool

    @cached_property
    def columns(self) -> list[list[str]]:
        return [[row[index] for row in self.rows.values()] for index in range(len(self.names))]

    @cached_property
    def span_columns(self) -> list[int]:
        """The columns in which most cells are "O", span tags or unknown."""
        counts = (sum(is_span_tag(cell.upper()) or cell == UNKNOWN_TAG for cell in column) for column in self.columns)
        return [index for index, count in enumerate(counts) if 2 * count > len(self.rows)]

    @property
    def is_numbered(self) -> bool:
        """Whether the first of three or more columns holds only numbers."""
        return len(self.names) > 2 and bool(self.rows) and all(map(str.isdigit, self.columns[0]))

    @property
    def is_germeval(self) -> bool:
        """Whether the columns are a number, the word, its outer tag and its inner tag."""
        return self.has_source_lines and self.is_numbered and len(self.names) == 4

    @property
    def is_universal_ner(self) -> bool:
        """Whether the columns are a number, the word, its tag, the tag of an older annotation, and the annotator."""
        is_like = self.is_numbered and len(self.names) == 5 and self.span_columns == [2]
        return is_like and all(cell == "-" or is_span_tag(cell) for cell in self.columns[3]) and "-" in self.columns[3]

    def holds_ids(self, index: int) -> bool:
        """Say whether every cell of a column has a digit, as numbers, offsets and most ids do. A title may not."""
        return len(self.rows) > 1 and all(re.search(r"\d", cell) for cell in self.columns[index][len(self.rows) > 2 :])

    def types_in(self, index: int) -> set[str]:
        """Return the types of a column's span tags."""
        return {split_tag(tag)[1] for tag in self.columns[index]} - {""}

    def question(self, problem: str, advice: str, indices: Sequence[int] = ()) -> UserError:
        """Return an error that shows the row on which the columns `indices` differ most."""
        shown = ""
        if self.rows:
            number = max(self.rows, key=lambda at: len({self.rows[at][index] for index in indices} - {OUTSIDE}))
            cells = ", ".join(f"{name}: {cell!r:.30}" for name, cell in zip(self.names, self.rows[number], strict=True))
            shown = f" Line {number} has {cells:.400}."
        return UserError(f"{self.source}: {problem}.{shown} {advice}.")

    def flags(self, flag: str, indices: Sequence[int]) -> str:
        names = (self.names[index] for index in indices[:10])
        return " or ".join(f"--{flag} {name!r}" if " " in name else f"--{flag} {name}" for name in names)


def choose_columns(sample: Sample, hints: Hints) -> tuple[int, int]:
    """Return the indices of the words and of the tags. A caller that keeps no annotations is not asked about tags."""
    words, tags = (
        None if column is None else column_index(column, sample.names, flag, sample.source)
        for column, flag in ((hints.word_column, "text_column_name"), (hints.tag_column, "label_column_name"))
    )
    if sample.is_germeval and tags is None and hints.keep_annotations:
        logger.warning("%s: reading GermEval's outer entities. --label_column_name 4 reads the inner.", sample.source)
    if sample.is_germeval or sample.is_universal_ner:
        words, tags = 1 if words is None else words, 2 if tags is None else tags
    words = _word_column(sample, tags) if words is None else words
    if tags is None:
        *others, tags = _tag_columns(sample, words)
        if others and hints.keep_annotations:
            raise _which_tags(sample, words, [*others, tags])
    if words == tags:
        raise UserError(
            f"{sample.source}: column {words + 1} cannot hold both the words and the tags. "
            "Set --text_column_name and --label_column_name to different columns."
        )
    return words, tags


def choose_layers(sample: Sample, hints: Hints) -> tuple[int, list[int]]:
    """Return the index of the words, and those of the layers of entities."""
    if hints.tag_column is not None:
        names = column_names(hints.tag_column, sample.names)
        chosen = [choose_columns(sample, replace(hints, tag_column=name)) for name in names]
        return chosen[0][0], list(dict.fromkeys(tags for _, tags in chosen))
    words, tags = choose_columns(sample, replace(hints, keep_annotations=False))
    if sample.is_germeval or sample.is_universal_ner:
        return words, [tags, tags + 1] if sample.is_germeval else [tags]
    candidates = {*sample.span_columns, *_tag_columns(sample, words)} - {words}
    if not (layers := sorted(index for index in candidates if not _holds_syntax(sample, index))):
        advice = f"If they are entities, pass {sample.flags('label_column_name', [tags])}"
        raise sample.question(f"column {tags + 1} seems to hold chunks or parts of speech", advice, [tags])
    if not all(_are_layers(sample, *pair, hints.is_benchmark) for pair in combinations(layers, 2)):
        raise _which_tags(sample, words, layers)
    return words, layers


def _holds_syntax(sample: Sample, index: int) -> bool:
    types = sample.types_in(index)
    return bool(_SYNTAX_HEADING.search(sample.names[index]) or (types & {"NP", "NC"} and types <= _CHUNK_TYPES))


def _are_layers(sample: Sample, first: int, second: int, is_benchmark: bool) -> bool:
    """Tell layers from a system's output beside the gold tags, and from chunks, which cover nearly all the words."""
    if not all(at in sample.span_columns and not _CHUNK_TYPES & sample.types_in(at) for at in (first, second)):
        return False
    if is_benchmark:
        return True
    one, other = (set(spans_from_tags(sample.columns[index])) for index in (first, second))
    if 2 * len(one & other) > max(len(one), len(other)):
        return False
    are_unlike = bool(one and other) and not sample.types_in(first) & sample.types_in(second)
    return not (are_unlike and any(3 * sample.columns[at].count(OUTSIDE) < len(sample.rows) for at in (first, second)))


def column_names(given: object, columns: Collection[str] = ()) -> list[str]:
    """Split a flag's value at its commas, unless it is the name of one of the `columns`."""
    names = [name.strip() for name in str(given).split(",") if name.strip()]
    return [str(given)] if str(given) in columns or not names else names


def _word_column(sample: Sample, tags: int | None) -> int:
    """Return the one column that is headed as words, or else the first, unless another is more like words."""
    named = [index for index in matching(WORD_HEADING, sample.names) if index != tags]
    if len(named) > 1:
        raise sample.question("several columns could hold the words", _choose_words(sample, named))
    if named or not sample.rows or tags == 0:
        return [*named, 0][0]
    width, variety = len(sample.names), [len(set(column)) for column in sample.columns]
    others = [index for index in range(1, width) if index not in (tags, *sample.span_columns)]
    others = sorted((index for index in others if not sample.holds_ids(index)), key=lambda index: -variety[index])
    if width > 2 and sample.holds_ids(0):
        raise sample.question("column 1 holds numbers or ids, not words", _choose_words(sample, others or [1]))
    if width > 2 and others and variety[others[0]] > variety[0]:
        problem = f"column {others[0] + 1} has more distinct values than the first, so it may hold the words"
        raise sample.question(problem, _choose_words(sample, [others[0], 0]))
    if width == 2 and tags is None and sample.span_columns == [0]:
        advice = "Name the columns, as in --text_column_name 2 --label_column_name 1"
        raise sample.question("column 1 holds span tags and the last column does not", advice)
    if width == 2 and tags is None and variety[1] > max(10, 1.3 * variety[0]):
        raise sample.question(
            "the last column has more distinct values than the first, so it may hold the words, not the tags",
            "Name both columns with --text_column_name and --label_column_name",
        )
    return 0


def _tag_columns(sample: Sample, words: int) -> list[int]:
    """Return the columns that could hold the tags. Parts of speech and chunks give way to other span tags."""
    others = [index for index in range(len(sample.names)) if index != words]
    spans = [index for index in others if index in sample.span_columns]
    if named := [index for index in matching(TAG_HEADING, sample.names) if index != words]:
        return [index for index in named if not _SYNTAX_HEADING.search(sample.names[index])] or sorted({*named, *spans})
    filled = [index for index in others if not _FILLERS.issuperset(sample.columns[index])]
    filled = [index for index in filled if index > words or not sample.holds_ids(index)] or others[-1:]
    if not spans:
        return filled
    entities = [index for index in spans if not _PHRASE_TYPES & sample.types_in(index)]
    return sorted({*(entities or spans), filled[-1]})


def _which_tags(sample: Sample, words: int, indices: list[int]) -> UserError:
    spans = [index for index in indices if index in sample.span_columns]
    if len(spans) == 1:
        problem = f"column {spans[0] + 1} holds span tags, but another could be the tags too"
        flags = f"{sample.flags('text_column_name', [words])} {sample.flags('label_column_name', spans)}"
        return sample.question(problem, f"Name the columns, as in {flags}", spans)
    advice = f"Choose with {sample.flags('label_column_name', indices)}"
    if spans == indices:
        advice += f". If they are layers of entities, name them all: {','.join(sample.names[at] for at in spans)}"
    return sample.question("several columns could hold the tags", advice, indices)


def _choose_words(sample: Sample, indices: list[int]) -> str:
    return f"Name the words' column, as in {sample.flags('text_column_name', indices[:2])}"


def matching(heading: re.Pattern[str], header: list[str]) -> list[int]:
    """Return the indices of the headings that match."""
    return [index for index, name in enumerate(header) if heading.fullmatch(name)]


def is_span_tag(cell: str) -> bool:
    """Say whether a cell is "O" or a tag such as "B-PER"."""
    return cell == OUTSIDE or bool(split_tag(cell)[1])
