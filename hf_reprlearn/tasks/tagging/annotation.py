"""A tagger's predictions for people to correct."""

from collections.abc import Iterable, Iterator
from itertools import tee

from hf_reprlearn.formats.annotations.writing import LABELS, Prediction
from hf_reprlearn.formats.texts import TextRow
from hf_reprlearn.runtime.entities import EntityPredictor
from hf_reprlearn.runtime.texts import is_words


class EntityAnnotator(EntityPredictor):
    """Has what `write_annotations` asks of a pipeline."""

    annotation_kind = LABELS

    def annotate(self, rows: Iterable[tuple[int, TextRow]]) -> Iterator[Prediction]:
        """Tag numbered rows for `write_annotations`. A text's confidence is the lowest probability of its tags."""
        parameters, (rows, copies) = self.parameters(), tee(rows)
        texts = (" ".join(row.example) if is_words(row.example) else row.example for _, row in rows)
        found = self.in_detail((self.check_input(text, parameters) for text in texts), parameters)
        for (split, tagged, entities), (number, row) in zip(found, copies, strict=True):
            sentences = zip(split.sentences, tagged, strict=True)
            yield Prediction(
                number,
                row if row.cells else TextRow(split.text, {"text": split.text}),
                entities,
                min([1.0, *(chance for _, chances in tagged for chance in chances or ())]),
                [list(zip(words, self.in_bio(tags), strict=True)) for (words, _), (tags, _) in sentences],
            )
