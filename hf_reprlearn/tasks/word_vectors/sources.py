"""Loading word vectors from a file, a model of ours, or any encoder's input embeddings."""

import os
from dataclasses import dataclass
from typing import Any

from transformers import AutoModel

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.vectors.files import read_vectors
from hf_reprlearn.formats.vectors.names import is_vector_file
from hf_reprlearn.modeling.word_vectors import VectorsPreTrainedModel
from hf_reprlearn.models.elmo import ElmoConfig
from hf_reprlearn.models.static import StaticVectorsModel
from hf_reprlearn.models.static.convert_static import convert_tables
from hf_reprlearn.options import field_types, option
from hf_reprlearn.storage.home import expand_home
from hf_reprlearn.tasks.loading import ModelSource, TokenizerSource, load_config, load_tokenizer, loading, quiet_loading
from hf_reprlearn.tasks.word_vectors.space import WordVectors
from hf_reprlearn.text.ngrams import NgramRule


@dataclass(kw_only=True)
class FileOptions:
    """How a file of vectors is read."""

    max_words: int | None = option("Keep only the first so many words, which are usually the most frequent.")
    encoding: str | None = option("The words' encoding, if it is not UTF-8.")
    encoding_errors: str = option("For bytes that do not fit: keep, strict, replace, ignore, backslashreplace.", "keep")
    ngram_encoding: str = option("The encoding in which a fastText model's n-grams are hashed.", "utf-8")


def read_vector_file(path: str | os.PathLike[str], options: FileOptions) -> tuple[str, WordVectors]:
    """Return a file's format and its vectors."""
    try:
        "".encode(options.ngram_encoding)
    except LookupError as error:
        raise UserError(f"--ngram_encoding {options.ngram_encoding!r} is not a text encoding. Try utf-8.") from error
    file = read_vectors(path, encoding=options.encoding, errors=options.encoding_errors, max_words=options.max_words)
    if (table := file.ngrams) is None:
        return file.format, WordVectors(*convert_tables(file.words, file.vectors))
    rule = NgramRule(table.min_length, table.max_length, len(table.vectors), options.ngram_encoding)
    return file.format, WordVectors(*convert_tables(file.words, file.vectors, rule, table.vectors))


def load_vectors(source: ModelSource, tokenizer: TokenizerSource | None = None, **options: Any) -> WordVectors:
    """Load the word vectors of a file, a folder, a Hub id or a loaded model. An encoder gives its input embeddings.

    Args:
        source: A word2vec, GloVe or fastText file, or a model.
        tokenizer: A tokenizer, or its folder or Hub id. By default the one saved with the model.
        **options: For a file, `max_words`, `encoding`, `encoding_errors` and `ngram_encoding`. For a model, those of
            `from_pretrained`, such as `revision` and `token`.

    Returns:
        The vectors, as a mapping from words to NumPy arrays.

    Examples:
        >>> vectors = hf_reprlearn.load_vectors("vectors.txt")
        >>> vectors["king"].shape
        (3,)
        >>> [word for word, cosine in vectors.most_similar(["king", "woman"], ["man"], topn=1)]
        ['queen']
    """
    if is_vector_file(source):
        return read_vector_file(source, FileOptions(**options))[1]
    if misplaced := options.keys() & field_types(FileOptions):
        raise UserError(f"`{min(misplaced)}` applies only to a file of vectors, not to a model. Leave it out.")
    model = source = expand_home(source)
    if isinstance(source, str | os.PathLike):
        config = load_config(source, **options)
        with loading(source), quiet_loading():
            model = AutoModel.from_pretrained(source, config=config, use_safetensors=True, **options)
    if isinstance(model.config, ElmoConfig):
        raise UserError("ELMo reads characters, and has no table of word vectors. `reprlearn embed` gives any word's.")
    if tokenizer is None and not model.name_or_path:
        raise UserError("This model was not loaded from a folder or the Hub, so pass its `tokenizer` too.")
    options = options if tokenizer is None else {}
    loaded = load_tokenizer(model.name_or_path if tokenizer is None else tokenizer, model.config, **options)
    if not isinstance(model, VectorsPreTrainedModel):
        model = StaticVectorsModel.from_tables(loaded, model.get_input_embeddings().weight.detach().float())
    return WordVectors(model, loaded)
