"""The data keys of documents with fields, and their reader."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from datasets import Dataset, Features, List, Value

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.arrow import iter_column
from hf_reprlearn.data.benchmark import Benchmark, by_name
from hf_reprlearn.data.finder import Origin
from hf_reprlearn.data.locations import data_folder
from hf_reprlearn.data.reader import LoadedSplit, Reader
from hf_reprlearn.data.seen import ExampleColumns
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.table import Hints, Table
from hf_reprlearn.options import option, require_at_least
from hf_reprlearn.tasks.field_generation.bbc import BBC_FIELDS, BBC_NEWS, open_bbc
from hf_reprlearn.tasks.field_generation.columns import field_columns, likely_columns, parse_fields, read_documents
from hf_reprlearn.text.messages import listed


@dataclass(kw_only=True)
class FieldArguments(SourceArguments):
    """Where the documents come from, which fields they have, and how a long one is divided."""

    dataset_name: str | None = option(f"A benchmark ({BBC_NEWS.name}) or the id of a Hub data set.")
    field_names: list[str] | None = option("The columns that are fields, the body last: topic headline=title body.")
    block_size: int | None = option("The most tokens in one example. By default as the model was trained, or 256.")
    truncation: bool | None = option("Read only the first block of a long document. `evaluate` does if training did.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self, block_size=1)
        if self.field_names:
            parse_fields(self.field_names, "field_names")


class FieldReader(Reader[FieldArguments]):
    """Reads `fields`, a text for each, which is empty if it is missing. `text`, the body, identifies a document.

    Args:
        arguments: The data keys.
        saved: The settings of a trained model, whose fields are then read. By default those that the keys name.
    """

    arguments_class = FieldArguments
    benchmarks = by_name(BBC_NEWS)
    features = Features(fields=List(Value("string")), text=Value("string"))
    columns = ExampleColumns(inputs=["text"])

    def __init__(self, arguments: FieldArguments, saved: Mapping[str, Any] | None = None) -> None:
        super().__init__(arguments)
        self.named = parse_fields(arguments.field_names, "field_names") if arguments.field_names else {}
        published = {name: name for name in BBC_FIELDS if self.named_benchmark()}
        self.fields = field_columns(saved or {}) or self.named or published
        self.names = list(self.fields)

    @classmethod
    def for_training(cls, arguments: FieldArguments, saved: Mapping[str, Any]) -> Self:
        """Read the fields that the keys name, or else those in the `saved` settings of the model to start from."""
        reader = cls(arguments)
        return reader if reader.names else cls(arguments, saved)

    def hints(self) -> Hints:
        return Hints(encoding=self.arguments.encoding, columns=likely_columns(self.fields, self.named))

    def find_in_folder(self, folder: str, split: str, benchmark: Benchmark | None) -> Origin | None:
        if benchmark is None:
            return super().find_in_folder(folder, split, benchmark)
        return Origin(split=split, name=f"{benchmark.name} ({split})", source=folder, path=data_folder(folder, split))

    def open(self, origin: Origin, hints: Hints | None = None) -> Table:
        if origin.benchmark is None:
            return super().open(origin, hints)
        return open_bbc(origin.path, origin.split, self.arguments.encoding)

    def examples(self, table: Table) -> Iterator[dict[str, Any]]:
        """A row whose fields are all missing is no example."""
        if len(self.names) < 2:
            raise UserError(
                f"Name two or more columns of {table.source} with --field_names, the body last. It has "
                f"{listed(table.columns, 30)}."
            )
        for document in read_documents(table, self.fields, self.named, "field_names"):
            if any(fields := [document.get(name, "") for name in self.names]):
                yield {"fields": fields, "text": fields[-1] or "\n".join(fields)}

    def read_training(self, origin: Origin) -> LoadedSplit:
        """A field that no document has cannot be learnt."""
        split = self.read(origin)
        for at, (name, column) in enumerate(self.fields.items()):
            if not any(fields[at] for fields in iter_column(split.data, "fields")):
                raise UserError(
                    f"{origin.source} has no text for the field {name!r}: its column {column!r} is empty or missing. "
                    f"In --field_names, give it another as {name}=COLUMN, or list the fields without it."
                )
        return split

    def count_words(self, dataset: Dataset) -> int:
        return sum(len(text.split()) for fields in iter_column(dataset, "fields") for text in fields)
