"""Many tagged files as one corpus, in which each file starts a document."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from hf_reprlearn.formats.sentences import Sentence


def read_files(files: Iterable[Path], read: Callable[[Path], Iterator[Sentence]]) -> Iterator[Sentence]:
    """Stream the sentences of these files. `read` reads one."""
    for file in files:
        for sentence in read(file):
            marker = sentence.document if isinstance(sentence.document, int | str) else None
            sentence.document, sentence.source = (file, marker), str(file)
            yield sentence
