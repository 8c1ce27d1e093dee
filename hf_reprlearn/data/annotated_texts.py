"""What tagging and extraction share: the keys for data with spans, and how such texts are split into words."""

import json
import logging
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from operator import itemgetter
from typing import ClassVar

from datasets import Features, Value

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.arrow import iter_column, write_dataset
from hf_reprlearn.errors import UserError, suggestion
from hf_reprlearn.formats.annotations.offsets import UNITS
from hf_reprlearn.formats.annotations.placing import AnnotatedText, Relation
from hf_reprlearn.formats.annotations.repairs import Repairs
from hf_reprlearn.formats.annotations.spans import SpanOptions
from hf_reprlearn.formats.table import Table
from hf_reprlearn.options import option
from hf_reprlearn.text.cuts import NO_CUTS, Cut, edges_inside, learn_cuts, needed_cuts
from hf_reprlearn.text.schemes import Span, without_overlaps
from hf_reprlearn.text.sentences import SPLIT_RULES, check_split_rule, sentence_offsets
from hf_reprlearn.text.splitting import SplitText, Splitting
from hf_reprlearn.text.typography import Offsets
from hf_reprlearn.text.words import CHARACTER_PATTERN, SPACE_PATTERN, Words
from hf_reprlearn.tokenization import WordTokenizer

logger = logging.getLogger(__name__)

_COARSER = ("sentences", "blocks", "paragraphs")
_MOST_CROSSING = 0.02  # the share of spans, or of relations, that a model may lose because they cross a sentence's end


@dataclass(kw_only=True)
class SpanArguments(SourceArguments):
    """The keys that say how texts with spans are read and split. Each field is a recipe key and a flag."""

    is_flat: ClassVar[bool] = True
    """Whether the model gives each word one tag, and so learns neither overlapping spans nor relations."""

    text_column_name: str | None = option("The column of words: its name, or in a CoNLL file its number from 1.")
    label_column_name: str | None = option("The column of tags: its name, or in a CoNLL file its number from 1.")
    split_characters: bool | None = option("Tag each character, as in Chinese. Position digits are dropped.")
    split_at_spaces: bool | None = option("Texts with spans are tokenised already: split them only at spaces.")
    split_into: str | None = option(
        f"What the model splits raw text into: {', '.join(SPLIT_RULES)}. By default sentences, unless spans cross them."
    )
    offset_unit: str | None = option(
        f"What the offsets of spans count: {', '.join(UNITS)}. By default as the format does."
    )
    inclusive_ends: bool | None = option("A span's end is its last character or word, and not the next one.")
    skip_empty: bool = option("Leave out texts without a span, as not yet annotated.", False)
    list_repairs: bool = option("Name each span or text of an export that is mended or left out.", False)

    def __post_init__(self) -> None:
        check_split_rule(self.split_into)
        if self.offset_unit is not None and self.offset_unit not in UNITS:
            hint = suggestion(str(self.offset_unit).lower(), UNITS)
            raise UserError(f"--offset_unit {self.offset_unit} is not one of {', '.join(UNITS)}.{hint}")
        super().__post_init__()

    @property
    def is_tokenised(self) -> bool:
        """Whether the words of texts with spans are given, by their spaces."""
        return bool(self.split_at_spaces and not self.split_characters)

    def span_options(self) -> SpanOptions:
        columns, counting = (self.text_column_name, self.label_column_name), (self.offset_unit, self.inclusive_ends)
        return SpanOptions(*columns, *counting, self.skip_empty, self.is_flat)

    def fit(self, splitting: Splitting, texts: Iterable[AnnotatedText]) -> Splitting:
        """Apply these keys to a way of splitting, and adapt it to annotated texts as `fitted` does."""
        if self.split_into is not None:
            splitting = splitting._replace(split_into=self.split_into)
        if self.split_characters:
            splitting = splitting._replace(pattern=CHARACTER_PATTERN)
        if self.is_tokenised:
            return Splitting(SPACE_PATTERN, split_into=self.split_into or "none")
        return fitted(splitting, texts, self.split_into is not None, self.is_flat)

    def fit_for_model(self, start: Splitting, texts: Iterable[AnnotatedText]) -> Splitting:
        """Return how a model that is trained on these texts is to split raw text, given how it does so at the start.

        `split_at_spaces` describes the data alone. The model keeps its own rules, and tokenised texts teach it none.
        """
        return replace(self, split_at_spaces=None).fit(start, () if self.is_tokenised else texts)

    def save_splitting(self, tokenizer: WordTokenizer, splitting: Splitting) -> None:
        """Put the result of `fit_for_model` into a tokenizer. Warn if the data has changed its `split_into`."""
        if splitting.split_into not in (tokenizer.splitting.split_into, self.split_into):
            what = "Spans" if self.is_flat else "Entities or relations"
            logger.warning(
                "%s cross sentences, so the model will read with --split_into %s.", what, splitting.split_into
            )
        tokenizer.save_splitting(splitting)


def keeps_given_words(annotated: AnnotatedText, splitting: Splitting) -> bool:
    """Whether a file gave a text's words, and the model reads those and not single characters."""
    return bool(annotated.sentences) and splitting.pattern != CHARACTER_PATTERN


def split_annotated(annotated: AnnotatedText, splitting: Splitting) -> SplitText:
    """Split a text into the words that its file gave, or else by `splitting`. No sentence ends inside a span."""
    if keeps_given_words(annotated, splitting):
        return given_words(annotated)
    return splitting(annotated.text, annotated.spans)


def given_words(annotated: AnnotatedText) -> SplitText:
    """Return the words that a file gave, except blank ones. Its sentences are joined where a span crosses them."""
    text, sentences = annotated.text, list[list[Offsets]]()
    is_inside = covered(len(text), (span[:2] for span in annotated.spans))
    for given in annotated.sentences:
        if offsets := [(start, end) for start, end in given if text[start:end].strip()]:
            if not sentences or not is_inside[offsets[0][0] - 1]:
                sentences.append([])
            sentences[-1] += offsets
    return SplitText(text, [Words([text[start:end] for start, end in each], each) for each in sentences])


def covered(length: int, parts: Iterable[Offsets]) -> bytearray:
    """Mark with 1 each character of a text that lies in one of these parts."""
    marks, done = bytearray(length), 0
    for start, end in sorted(parts):
        if (start := max(start, done)) < (end := min(end, length)):
            marks[start:end], done = b"\1" * (end - start), end
    return marks


def fitted(splitting: Splitting, texts: Iterable[AnnotatedText], keeps_rule: bool, is_flat: bool) -> Splitting:
    """Adapt a way of splitting so that a model can mark these texts' spans.

    Words are cut as finely as the spans need. If spans or relations often cross sentences, texts are split by a coarser
    rule, or not at all, unless `keeps_rule` is set. With `is_flat`, relations and the cuts of inner spans do not count.
    """
    needed, whole_words = Counter[Cut](), splitting._replace(cuts=NO_CUTS)
    rules = () if keeps_rule or splitting.split_into != "sentences" else _COARSER
    totals, crossing = Counter[str](), Counter[tuple[str, str]]()
    for text, spans, *_, relations in (each for each in texts if each.spans and not each.sentences):
        pairs = [(spans[head][:2] + spans[tail][:2]) for head, tail, _ in (() if is_flat else relations)]
        totals.update(spans=len(spans), relations=len(pairs))
        for rule in rules:
            ends = [end for _, end in sentence_offsets(text, rule)]
            crossing[rule, "spans"] += sum(ends[bisect_right(ends, span.start)] < span.end for span in spans)
            crossing[rule, "relations"] += sum(ends[bisect_right(ends, min(edges))] < max(edges) for edges in pairs)
        needed.update(needed_cuts(text, whole_words(text, spans).offsets, _learnt(spans, is_flat)))
    if rules:
        fitting = (rule for rule in rules if all(crossing[rule, of] <= _MOST_CROSSING * totals[of] for of in totals))
        splitting = splitting._replace(split_into=next(fitting, "none"))
    return splitting._replace(cuts=splitting.cuts.union(learn_cuts(needed, totals["spans"])))


def _learnt(spans: list[Span], is_flat: bool) -> list[Span]:
    return without_overlaps(spans) if is_flat else sorted(spans)


def with_splitting(
    texts: Iterable[AnnotatedText], arguments: SpanArguments, table: Table, repairs: Repairs
) -> Iterator[tuple[AnnotatedText, Splitting]]:
    """Stream a table's texts with the splitting that fits them all, and count the words that their spans divide."""
    stored = write_dataset(({"json": json.dumps(each)} for each in texts), Features(json=Value("large_string")))

    def again() -> Iterator[AnnotatedText]:
        for text, spans, *rest, relations in map(json.loads, iter_column(stored, "json")):
            annotated = AnnotatedText(text, [Span(*span) for span in spans], *rest)
            yield annotated._replace(relations=[Relation(*each) for each in relations])

    splitting = arguments.fit(Splitting(), again())
    for annotated in again():
        text, spans, number, _, given, _ = annotated
        if spans and not given:
            place, offsets, learnt = (
                table.place(number),
                splitting(text, spans).offsets,
                _learnt(spans, arguments.is_flat),
            )
            whole = splitting._replace(cuts=NO_CUTS)(text, spans).offsets if any(splitting.cuts) else offsets
            missed = {edge for _, edge, _ in edges_inside(offsets, learnt)}
            for (start, end), found in groupby(sorted(edges_inside(whole, learnt)), itemgetter(0)):
                edges = list(dict.fromkeys(edge for _, edge, _ in found))
                parts = [text[a:b] for a, b in pairwise([start, *edges, end])]
                repairs.add("widened" if missed.intersection(edges) else "split", place, f"{parts!r:.80}")
        yield annotated, splitting
