"""From annotated texts to training examples that fit a model, and what those show about the data."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from datasets import Dataset, Features, List, Value

from hf_reprlearn.data.annotated_texts import covered, split_annotated
from hf_reprlearn.data.arrow import iter_rows, write_dataset
from hf_reprlearn.formats.annotations.placing import AnnotatedText
from hf_reprlearn.ops.span_choice import disjoint, uncrossed
from hf_reprlearn.runtime.extraction.spans import ANY, FLAT, NESTED
from hf_reprlearn.runtime.texts import in_buffers
from hf_reprlearn.runtime.windows import CONTEXT_SHARE
from hf_reprlearn.tasks.extraction.rows import FEATURES
from hf_reprlearn.text.schemes import word_ranges
from hf_reprlearn.text.splitting import SplitText, Splitting
from hf_reprlearn.text.windows import cut_windows
from hf_reprlearn.tokenization import WordTokenizer

logger = logging.getLogger(__name__)

_FEATURES = Features(
    tokens=List(Value("string")),
    entities=FEATURES["entities"],  # here counted in words
    relations=FEATURES["relations"],
    unknown=List(Value("int64")),
    length=Value("int64"),
)


def fitting_examples(texts: Iterable[AnnotatedText], splitting: Splitting, tokenizer: WordTokenizer) -> Dataset:
    """Return the rows of `ExtractionCollator`: each sentence, or overlapping windows of one that is too long.

    A warning counts the entities and relations that lie in no row.
    """
    lost = Counter[str]()

    def rows() -> Iterator[dict[str, Any]]:
        for held in in_buffers(texts, lambda each: len(each.text)):
            splits = [split_annotated(each, splitting) for each in held]
            sizes = iter(tokenizer.count_tokens([words for each in splits for words, _ in each.sentences]))
            for annotated, own in zip(held, splits, strict=True):
                yield from _rows(annotated, own, [next(sizes) for _ in own.sentences], tokenizer.word_capacity, lost)

    examples = write_dataset(rows(), _FEATURES)
    if lost.total():
        logger.warning(
            "%d entities and %d relations of the training data cross the end of a sentence or of a window, and cannot "
            "be learnt. --split_into and --max_seq_length decide how much is read together.",
            lost["entities"],
            lost["relations"],
        )
    return examples


def _rows(
    annotated: AnnotatedText, split: SplitText, sizes: Sequence[Sequence[int]], capacity: int, lost: Counter[str]
) -> Iterator[dict[str, Any]]:
    offsets, is_unknown = split.offsets, covered(len(annotated.text), annotated.unknown)
    places, words = word_ranges(offsets, annotated.spans), [word for own, _ in split.sentences for word in own]
    at_word: list[list[int]] = [[] for _ in words]
    for index, (first, last) in enumerate(places):
        for word in range(first, last + 1):
            at_word[word].append(index)
    from_entity: list[list[Any]] = [[] for _ in places]
    for relation in annotated.relations:
        from_entity[relation.head].append(relation)

    seen_entities, seen_relations = set[int](), set[Any]()
    for before, own in zip(accumulate(map(len, sizes), initial=0), sizes, strict=False):
        for window in cut_windows(own, capacity, capacity // CONTEXT_SHARE):
            start, end = before + window.start, before + window.end
            near = sorted({index for indices in at_word[start:end] for index in indices})
            inside = [index for index in near if start <= places[index][0] and places[index][1] < end]
            numbers = {index: number for number, index in enumerate(inside)}
            links = [each for index in inside for each in from_entity[index] if each.tail in numbers]
            seen_entities.update(inside)
            seen_relations.update(links)
            yield {
                "tokens": words[start:end],
                "entities": [
                    {"start": places[at][0] - start, "end": places[at][1] + 1 - start, "type": annotated.spans[at].type}
                    for at in inside
                ],
                "relations": [{"head": numbers[a], "tail": numbers[b], "type": name} for a, b, name in links],
                "unknown": [
                    word - start
                    for word in range(start, end)
                    if is_unknown.find(1, *offsets[word]) >= 0 or any(at not in numbers for at in at_word[word])
                ],
                "length": min(sum(own[window.start : window.end]), capacity),
            }
    lost.update(entities=len(places) - len(seen_entities), relations=len(annotated.relations) - len(seen_relations))


class DataStatistics:
    """What training examples show about their entities and relations.

    Attributes:
        widths: How many entities have each number of words.
        gaps: How many relations have each number of words between their entities.
        overlap: The strictest way of decoding that loses no entity.
        relation_types: Each (relation, the head's type, the tail's type) that occurs.
        one_relation_per_pair: Whether no two entities have more than one relation, in whichever direction.
    """

    def __init__(self, examples: Dataset) -> None:
        self.widths, self.gaps, self.relation_types = Counter[int](), Counter[int](), set[tuple[str, str, str]]()
        self.overlap, self.one_relation_per_pair = FLAT, True
        for row in iter_rows(examples):
            self._add(row)

    def _add(self, row: Mapping[str, Any]) -> None:
        entities, relations, words = row["entities"], row["relations"], len(row["tokens"])
        places = [(each["start"], each["end"] - 1) for each in entities]
        self.widths.update(last + 1 - first for first, last in places)
        if self.overlap != ANY and len(list(disjoint(places, words))) < len(places):
            self.overlap = ANY if len(list(uncrossed(places, words))) < len(places) else NESTED
        for relation in relations:
            head, tail = entities[relation["head"]], entities[relation["tail"]]
            self.relation_types.add((relation["type"], head["type"], tail["type"]))
            self.gaps[max(head["start"] - tail["end"], tail["start"] - head["end"], 0)] += 1
        if len({frozenset((each["head"], each["tail"])) for each in relations}) < len(relations):
            self.one_relation_per_pair = False
