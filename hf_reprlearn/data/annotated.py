"""What the readers of semantic roles and coreference share: a split is a file, or a folder of CoNLL files."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_reprlearn.data.arguments import SourceArguments
from hf_reprlearn.data.benchmark import Benchmark
from hf_reprlearn.data.finder import Origin
from hf_reprlearn.data.locations import SPLIT_NAMES
from hf_reprlearn.data.reader import LoadedSplit, Reader
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS, SURROGATE, too_long
from hf_reprlearn.formats.registry import open_table
from hf_reprlearn.formats.table import Hints, Table

_ANNOTATED_FILE = re.compile(r"[^.].*(conllu?|\.jsonl(ines)?|\.bio)(\.gz)?", re.IGNORECASE)


class AnnotatedFolderReader(Reader[SourceArguments]):
    """Reads corpora that are distributed as many files, such as one for each document."""

    hub_source = "{id}"

    def build(self, tables: Iterable[Table], source: str) -> Dataset:
        """Turn the tables of one split into its examples. `source` is what messages call the split."""
        raise NotImplementedError

    def read(self, origin: Origin) -> LoadedSplit:
        return LoadedSplit(self.build(self._tables(origin), origin.source), origin.name)

    def find_in_folder(self, folder: str, split: str, benchmark: Benchmark | None) -> Origin | None:
        """A split may also be a sub-folder with its name."""
        if (origin := super().find_in_folder(folder, split, benchmark)) or benchmark:
            return origin
        folders = (Path(folder, name).expanduser() for name in SPLIT_NAMES[split])
        return next((Origin.of_file(split, path) for path in folders if path.is_dir()), None)

    def _tables(self, origin: Origin) -> Iterator[Table]:
        if origin.path is None:
            return iter([self.open(origin)])
        files, folder = [origin.path], Path(origin.path).expanduser()
        if folder.is_dir() and not (files := list(origin.parts or annotated_files(folder))):
            raise UserError(f"{origin.path} has no file whose name ends in conll, conllu, .bio or .jsonl. Name a file.")
        hints = Hints(encoding=self.arguments.encoding, default_format="blocks", columns=list(self.features))
        return (open_table(file, hints) for file in files)


def annotated_files(folder: Path) -> list[Path]:
    """List the CoNLL and JSON lines files under a folder, in the order of their paths."""
    return sorted(path for path in folder.rglob("*") if path.is_file() and _ANNOTATED_FILE.fullmatch(path.name))


def checked_words(value: Any, place: str, key: str) -> list[str]:
    """Return a record's value if it is a sentence: a list of words that are not empty and are valid Unicode."""
    if not isinstance(value, list):
        raise UserError(f"{place}: {key!r} has {value!r:.60}. Make each sentence a list of words.")
    for word in value:
        if not isinstance(word, str) or not word or SURROGATE.search(word):
            raise UserError(f"{place} has the word {word!r:.60}. Make every word a non-empty string of valid Unicode.")
    if sum(map(len, value)) + len(value) - 1 > MAX_EXAMPLE_CHARACTERS:
        raise too_long(place)
    return value
