"""The `rename_labels` key, by which a user says what the labels in the data stand for."""

from collections.abc import Sequence

from hf_reprlearn.errors import UserError
from hf_reprlearn.text.messages import abridged

RENAME_HELP = "The class that each of these labels in the data stands for, as in 0=negative 1=positive."

RENAME_ADVICE = "If a classifier's labels differ only in name, --rename_labels OLD=NEW keeps its head."


class Renaming:
    """Gives labels their new names, and remembers which of its pairs were used.

    Args:
        pairs: Each is OLD=NEW. A name may hold "=", as "<=50K" does, so a pair is split only against a label.
    """

    def __init__(self, pairs: Sequence[str] | None = None) -> None:
        self.pairs = list(pairs or ())
        self.used: set[str] = set()
        for pair in self.pairs:
            if "=" not in pair[1:-1]:
                raise UserError(f"--rename_labels {pair} is not LABEL=CLASS. Write pairs, as in 0=negative 1=positive.")

    def names(self, label: str) -> bool:
        """Say whether a pair renames this label, even if only to itself."""
        return any(pair.startswith(f"{label}=") for pair in self.pairs)

    def __call__(self, label: str) -> str:
        """Return a label's new name, or the label if it has none."""
        pairs = {pair for pair in self.pairs if pair.startswith(f"{label}=")}
        if len(pairs) > 1:
            raise UserError(f"--rename_labels has both {min(pairs)} and {max(pairs)}. Keep one.")
        self.used |= pairs
        return pairs.pop().removeprefix(f"{label}=") if pairs else label

    def refuse_unused(self, classes: Sequence[str]) -> None:
        """Raise `UserError` if a pair has matched no label. `classes` are listed in the message."""
        if unused := [pair for pair in self.pairs if pair not in self.used]:
            raise UserError(
                f"--rename_labels {unused[0]} names a label that the data does not have. Its classes are read as "
                f"{abridged(list(classes), 10) or 'none'}. Write the data's label first, with spaces between the pairs."
            )
