"""A frozen model's features or a teacher's answers on the disk, so that each text's are computed only once."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import torch
from huggingface_hub.constants import HF_HOME
from torch import nn

from hf_reprlearn.errors import UserError

_WAIT_SECONDS = 600
_TABLES = """
CREATE TABLE IF NOT EXISTS features (source TEXT, text BLOB, vectors BLOB, PRIMARY KEY (source, text));
CREATE TABLE IF NOT EXISTS sources (source TEXT PRIMARY KEY, bytes INTEGER);
"""


def cache_folder(given: str | os.PathLike[str] | None) -> Path:
    return Path(given or Path(HF_HOME, "reprlearn")).expanduser()


def checksum_of(model: nn.Module, settings: str) -> str:
    """Return a checksum of a model's weights and of these settings."""
    digest = hashlib.sha256(settings.encode())
    for weights in model.state_dict().values():
        digest.update(weights.cpu().flatten().view(torch.uint8).numpy())
    return digest.hexdigest()


class FeatureCache:
    """A SQLite file that any number of one user's runs and processes share.

    It holds checksums of texts, and no text. When it is full, the features of other sources go, the oldest first.
    After that nothing more is stored: every epoch reads all texts, so evicting one for another would gain nothing.

    Args:
        folder: By default reprlearn/ in HF_HOME.
        source: A checksum of the frozen model.
        max_bytes: The most that the vectors of all sources may take.
    """

    def __init__(self, folder: str | os.PathLike[str] | None, source: str, max_bytes: int) -> None:
        self.path = cache_folder(folder) / "features.sqlite"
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
                    inserted = database.execute("INSERT OR IGNORE INTO features VALUES (?, ?, ?)", row).rowcount
                    own += inserted * len(vectors)
            database.execute("REPLACE INTO sources VALUES (?, ?)", (self.source, own))
            database.execute("COMMIT")

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """Connect anew for each use, so that the file may be deleted at any time."""
        try:
            self._make_private()
            with closing(sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level=None)) as database:
                database.executescript(_TABLES)
                yield database
        except (sqlite3.Error, OSError) as error:
            raise UserError(
                f"The cache of features, {self.path}, cannot be used ({error}). Delete it, name another folder with "
                "--feature_cache_dir, or do without by --feature_cache_gb 0."
            ) from error

    def _make_private(self) -> None:
        """Let only the owner read the file, since vectors reveal their texts. SQLite's journal gets the same mode."""
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(0o600)
        elif self.path.stat().st_mode & 0o077:
            self.path.chmod(0o600)
