"""Frozen features on the disk, so that training computes each text's only once."""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from hf_reprlearn.errors import UserError

_WAIT_SECONDS = 600
_TABLES = """
CREATE TABLE IF NOT EXISTS features (source TEXT, text BLOB, vectors BLOB, PRIMARY KEY (source, text));
CREATE TABLE IF NOT EXISTS sources (source TEXT PRIMARY KEY, bytes INTEGER);
"""


class FeatureCache:
    """A SQLite file that any number of runs and processes share. It holds checksums of texts, and no text.

    When it is full, the features of other sources go, the oldest first. After that nothing more is stored: epochs go
    round in circles, so putting out a text to take in another would only ever miss.

    Args:
        source: A checksum of the frozen model.
        max_bytes: The most that the vectors of all sources may take.
    """

    def __init__(self, folder: str | os.PathLike[str], source: str, max_bytes: int) -> None:
        self.path = Path(folder).expanduser() / "features.sqlite"
        self.source = source
        self.max_bytes = max_bytes

    def get(self, texts: Sequence[bytes]) -> dict[bytes, bytes]:
        query = "SELECT text, vectors FROM features WHERE source = ? AND text = ?"
        with self._open() as database:
            return dict(row for text in texts for row in database.execute(query, (self.source, text)))

    def put(self, features: Mapping[bytes, bytes]) -> None:
        with self._open() as database:
            database.execute("BEGIN IMMEDIATE")
            sizes = dict(database.execute("SELECT source, bytes FROM sources ORDER BY rowid"))
            own = sizes.pop(self.source, 0)
            for text, vectors in features.items():
                while sizes and own + sum(sizes.values()) + len(vectors) > self.max_bytes:
                    del sizes[oldest := next(iter(sizes))]
                    database.execute("DELETE FROM features WHERE source = ?", (oldest,))
                    database.execute("DELETE FROM sources WHERE source = ?", (oldest,))
                if own + len(vectors) <= self.max_bytes:
                    row = (self.source, text, vectors)
                    own += (
                        len(vectors) * database.execute("INSERT OR IGNORE INTO features VALUES (?, ?, ?)", row).rowcount
                    )
            database.execute("REPLACE INTO sources VALUES (?, ?)", (self.source, own))
            database.execute("COMMIT")

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """Each use connects anew, so the file may be deleted between two."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level=None)) as database:
                database.executescript(_TABLES)
                yield database
        except (sqlite3.Error, OSError) as error:
            raise UserError(
                f"The cache of features, {self.path}, cannot be used ({error}). Delete it, name another folder with "
                "--feature_cache_dir, or do without by --feature_cache_gb 0."
            ) from error
