"""What `reprlearn convert` asks of this architecture."""

from pathlib import Path

from hf_reprlearn.errors import UserError
from hf_reprlearn.models.elmo.configuration_elmo import ElmoConfig
from hf_reprlearn.models.elmo.convert_elmo import read_options, read_weights
from hf_reprlearn.models.elmo.modeling_elmo import ElmoModel
from hf_reprlearn.tokenization import WordTokenizer


def is_published(folder: Path) -> bool:
    """Whether a folder holds ELMo's files as AllenNLP published them."""
    has_files = any(folder.glob("*options.json")) or any(folder.glob("*.hdf5"))
    return has_files and not (folder / "config.json").exists()


def from_published(folder: Path) -> tuple[ElmoModel, WordTokenizer]:
    """Read AllenNLP's options and weights."""
    options, weights = (sorted(folder.glob(pattern)) for pattern in ("*options.json", "*weights*.hdf5"))
    if len(options) != 1 or len(weights) != 1:
        raise UserError(
            f"{folder} must be a folder with one *options.json and one *weights.hdf5, but has {len(options)} and "
            f"{len(weights)}."
        )
    shape, word_width = read_options(options[0])
    tokenizer = WordTokenizer.from_words(["<S>", "</S>"], characters=True)  # the encoder reads only characters
    tokenizer.init_kwargs["word_width"] = word_width
    return read_weights(weights[0], ElmoConfig.for_tokenizer(tokenizer, **shape)), tokenizer
