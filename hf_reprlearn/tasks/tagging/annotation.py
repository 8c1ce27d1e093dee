"""A tagger's predictions for people to correct."""

from collections.abc import Iterable, Iterator
from itertools import tee

from hf_reprlearn.formats.annotations.writing import LABELS, Prediction
from hf_reprlearn.formats.texts import TextRow
from hf_reprlearn.runtime.entities import Entities, EntityPredictor
from hf_reprlearn.runtime.texts import is_words
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG
from hf_reprlearn.text.splitting import SplitText


class EntityAnnotator(EntityPredictor):
    """Has what `write_annotations` asks of a pipeline."""

    annotation_kind = LABELS

    def annotate(self, rows: Iterable[tuple[int, TextRow]]) -> Iterator[Prediction]:
        """Tag numbered rows for `write_annotations`. A text's confidence is the lowest probability of its tags."""
        parameters, (rows, copies) = self.parameters(), tee(rows)
        texts = (" ".join(row.example) if is_words(row.example) else row.example for _, row in rows)
        found = self.in_detail((self.check_input(text, parameters) for text in texts), parameters)
        for (split, tagged, entities), (number, row) in zip(found, copies, strict=True):
            sentences = [self.in_bio(tags) for tags, _ in tagged]
            if parameters.threshold is not None:
                sentences = self._without_unsure(sentences, split, entities)
            yield Prediction(
                number,
                row if row.cells else TextRow(split.text, {"text": split.text}),
                entities,
                min([1.0, *(chance for _, chances in tagged for chance in chances or ())]),
                [list(zip(own.words, tags, strict=True)) for own, tags in zip(split.sentences, sentences, strict=True)],
            )

    def _without_unsure(self, sentences: list[list[str]], split: SplitText, entities: Entities) -> list[list[str]]:
        """Tag the words outside `entities` as "O". A word class that was left out becomes unknown."""
        is_kept, blank = bytearray(len(split.text)), OUTSIDE if self.span_tags else UNKNOWN_TAG
        for entity in entities:
            is_kept[entity["start"] : entity["end"]] = b"\1" * (entity["end"] - entity["start"])
        return [
            [tag if is_kept[start] or tag == OUTSIDE else blank for tag, (start, _) in zip(tags, offsets, strict=True)]
            for tags, (_, offsets) in zip(sentences, split.sentences, strict=True)
        ]
