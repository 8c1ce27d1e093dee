"""The tagged sentence that every reader yields."""

from dataclasses import dataclass, field

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.files import MAX_EXAMPLE_CHARACTERS


@dataclass(slots=True)
class Sentence:
    """Words and their tags as the source spells them.

    `document` is equal for the consecutive sentences of a document, and None where the source has named none.
    `lines` holds the line (or row) of each word, for messages.
    """

    document: object = None
    tokens: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    characters: int = 0

    def add(self, word: str, tag: str, source: str, line: int) -> None:
        """Append a word, unless that takes the words and the spaces between them past the limit."""
        self.characters += len(word) + bool(self.tokens)
        if self.characters > MAX_EXAMPLE_CHARACTERS:
            raise UserError(
                f"{source}, line {self.lines[0] if self.lines else line}: the sentence that starts here is longer than "
                f"the limit of {MAX_EXAMPLE_CHARACTERS:,} characters. Put an empty line between sentences."
            )
        self.tokens.append(word)
        self.tags.append(tag)
        self.lines.append(line)
