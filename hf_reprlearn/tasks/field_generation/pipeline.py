"""The pipeline that writes one field of a document, given any of the others."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import display_name
from hf_reprlearn.formats.json import read_jsonl
from hf_reprlearn.formats.registry import is_table, open_table
from hf_reprlearn.formats.table import Hints
from hf_reprlearn.options import option
from hf_reprlearn.runtime.inputs import Groups, Inputs, Line
from hf_reprlearn.runtime.search import SearchParameters, one_line
from hf_reprlearn.runtime.texts import BATCH_TOKENS, check_text, in_buffers
from hf_reprlearn.tasks.batches import source_inputs
from hf_reprlearn.tasks.field_generation.columns import (
    check_fields,
    field_columns,
    field_text,
    likely_columns,
    parse_fields,
    read_documents,
)
from hf_reprlearn.tasks.field_generation.frames import as_row, as_table
from hf_reprlearn.tasks.field_generation.layout import Layout, saved_settings
from hf_reprlearn.tasks.language_modeling.search_errors import reporting_bad_settings
from hf_reprlearn.tasks.pipeline import TaskPipeline
from hf_reprlearn.tasks.text_runner import evaluating
from hf_reprlearn.tasks.writers import PLAIN, line_writer
from hf_reprlearn.text.windows import batches_by_length


@dataclass(frozen=True, kw_only=True)
class FieldParameters(SearchParameters):
    """Writing a field of a document. By default tokens are drawn from the nucleus, with a top_p of 0.94."""

    field: str | None = option("The field to write. By default the last, the body.")
    given_field: str | None = option("The field that a plain text is. By default the last that is not written.")


class FieldPipeline(TaskPipeline):
    """Writes one field of a document, such as its body or its headline, given any of the others.

    A document is a dictionary of any of the model's fields, the text of one field, or a row of a data frame or a data
    set, whose other columns are left out. Any text that it has for the field to write is not read.

    It gives `{"field", "generated_text", "finished"}`, where `finished` says whether the model ended the field before
    `max_new_tokens`. If the given fields had to be cut, the result has `"truncated": True`.

    Keyword Args:
        field (str): The field to write. By default the last, the body.
        given_field (str): The field that a plain text is. By default the last that is not written.
        max_new_tokens (int): The most tokens to write. By default the `block_size` of training, and at most half of the
            model's window.
        num_beams (int): The width of the beam search.
        length_penalty (float): The power of the length by which a beam's score is divided. Higher favours longer texts.
        min_new_tokens (int): The fewest tokens to write.
        repetition_penalty (float): Above 1 makes tokens that have occurred less likely.
        no_repeat_ngram_size (int): Never repeat an n-gram of this size.
        do_sample (bool): Draw each token at random.
        temperature (float): What the logits are divided by in sampling.
        top_k (int): Draw only from this many of the likeliest tokens.
        top_p (float): Draw only from the likeliest tokens whose probabilities add up to this. By default 0.94.
    """

    parameters_class = FieldParameters
    writers = {**TaskPipeline.writers, PLAIN: line_writer(lambda found: one_line(found["generated_text"]))}

    @property
    def names(self) -> list[str]:
        """The model's fields in their standard order."""
        return saved_settings(self.model.config)["fields"]

    @property
    def _columns(self) -> dict[str, str]:
        return field_columns(saved_settings(self.model.config))

    def is_one(self, inputs: Any) -> bool:
        has_columns = hasattr(inputs, "columns")  # an Arrow table has no `__iter__`
        return not has_columns and (super().is_one(inputs) or as_row(inputs, self._columns) is not None)

    def stream(self, items: Iterable[Any], **parameters: Any) -> Iterator[Any]:
        table = as_table(items)
        return super().stream(items if table is None else read_documents(table, self._columns, {}), **parameters)

    def parameters(self, **given: Any) -> FieldParameters:
        """Fill in the two fields, and as `max_new_tokens` a block, but at most half of the model's window."""
        own = {**self.defaults, **self.normalize_parameters(given)}
        field = own.setdefault("field", self.names[-1])
        own.setdefault("given_field", next(name for name in reversed(self.names) if name != field))
        block_size = saved_settings(self.model.config)["block_size"]
        own.setdefault("max_new_tokens", min(block_size, self.tokenizer.model_max_length // 2))
        checked: FieldParameters = super().parameters(**own)
        check_fields([checked.field, checked.given_field], self.names)
        if checked.field == checked.given_field:
            raise UserError(f"--given_field {checked.field} is also the field to write. Name another with --field.")
        return checked

    def read(self, inputs: Inputs) -> Groups:
        """A table has a column for each field. An argument or a line is a JSON object of fields, or else a text."""
        if inputs.text_pair is not None:
            raise UserError("--text_pair is not for documents. Give a JSON object of the fields.")
        if not (inputs.text_column_names or is_table(inputs.path, inputs.encoding)):
            source = "The arguments" if inputs.texts else display_name(inputs.path)
            return (_from_lines(lines, source) for lines in inputs.lines())
        named = parse_fields(inputs.text_column_names, "text_column_names") if inputs.text_column_names else {}
        hints = Hints(encoding=inputs.encoding, columns=likely_columns(self._columns, named), keep_empty_rows=True)
        return [read_documents(open_table(inputs.path, hints), self._columns, named, "text_column_names")]

    def check_input(self, item: Any, parameters: FieldParameters) -> list[str]:
        if row := as_row(item, self._columns):
            (item,) = read_documents(row, self._columns, {})
        document = item if isinstance(item, Mapping) else {parameters.given_field: check_text(item)}
        if not document.keys() <= set(self.names):  # it may have the columns of the training data
            names: dict[Any, str] = {column: name for name, column in self._columns.items()}
            document = {names.get(key, key): value for key, value in document.items()}
        check_fields(list(document), self.names)
        return ["" if name == parameters.field else field_text(document.get(name)) for name in self.names]

    def layout(self, parameters: FieldParameters) -> Layout:
        """Return the layout of prompts. They are no longer than in training, and leave room for the new tokens."""
        room = self.tokenizer.model_max_length - parameters.search["max_new_tokens"]
        return Layout(self.tokenizer, self.names, min(saved_settings(self.model.config)["block_size"], room))

    def run(self, items: Iterator[list[str]], parameters: FieldParameters) -> Iterator[dict[str, Any]]:
        layout, search = self.layout(parameters), parameters.search
        start = layout.starts[self.names.index(str(parameters.field))]
        for documents in in_buffers(items, lambda fields: sum(map(len, fields))):
            blocks = list(map(layout.first_block, layout.encode(documents)))
            prompts, written = [layout.join(block, []).ids + start for block in blocks], dict[int, list[int]]()
            for batch in batches_by_length([len(ids) + search["max_new_tokens"] for ids in prompts], BATCH_TOKENS):
                written.update(zip(batch, self._continue([prompts[at] for at in batch], layout, search), strict=True))
            for at, block in enumerate(blocks):
                finished = len(written[at]) < search["max_new_tokens"]
                result = {"field": parameters.field, "generated_text": layout.decode(written[at]), "finished": finished}
                yield result if all(piece.ends for piece in block) else result | {"truncated": True}

    def _continue(self, prompts: Sequence[list[int]], layout: Layout, search: dict[str, Any]) -> list[list[int]]:
        """Return the ids that follow each prompt, up to the end of the field."""
        backwards = source_inputs([ids[::-1] for ids in prompts], self.tokenizer.pad_token_id)
        inputs = {name: values.flip(1).to(self.model.device) for name, values in backwards.items()}  # padded left
        ends = [layout.end_id, self.tokenizer.eos_token_id]
        with reporting_bad_settings(), evaluating(self.model):
            rows = self.model.generate(**inputs, **search, eos_token_id=ends)[:, inputs["input_ids"].size(1) :]
        return [list(takewhile(lambda token: token not in ends, row)) for row in rows.tolist()]


def _from_lines(lines: Iterable[Line | str], source: str) -> Iterator[Any]:
    for number, item in enumerate(lines, 1):
        line = item if isinstance(item, Line) else Line(number, item)
        yield next(iter(read_jsonl([line], source)))[1] if line.example.lstrip().startswith("{") else item
