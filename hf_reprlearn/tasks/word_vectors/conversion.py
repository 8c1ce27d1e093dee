"""Converting word vectors: from a file or a model, to a model or a word2vec file."""

import logging
from codecs import lookup
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.vectors.files import write_vectors
from hf_reprlearn.formats.vectors.names import is_vector_file
from hf_reprlearn.models.static import StaticVectorsModel
from hf_reprlearn.options import option, require_at_least
from hf_reprlearn.tasks.loading import load_config
from hf_reprlearn.tasks.word_vectors.sources import FileOptions, load_vectors, read_vector_file
from hf_reprlearn.tasks.word_vectors.space import WordVectors
from hf_reprlearn.text.stray_bytes import has_stray_bytes
from hf_reprlearn.tokenization import WordTokenizer

logger = logging.getLogger(__name__)

_FORMATS = ("word2vec-text", "word2vec-binary")


@dataclass(kw_only=True)
class VectorConversion(FileOptions):
    """The flags of `reprlearn convert` that are for word vectors. Calling it converts a source."""

    output_file: str | None = option("Write a word2vec file in place of a folder, gzipped if it is named *.gz.")
    output_format: str | None = option("That file's format, text or binary. By default binary if it is named *.bin.")

    def __post_init__(self) -> None:
        require_at_least(self, max_words=1)
        if self.output_format is not None and self.output_file is None:
            raise UserError("--output_format is the format of --output_file. Give that in place of --output_dir.")
        if self.output_file is not None:
            if self.output_file.lower().endswith((".npy", ".npz", ".csv", ".json", ".safetensors", ".zip")):
                raise UserError(f"{self.output_file} would be a word2vec file. Name it *.txt, *.vec or *.bin.")
            named = "binary" if self.output_file.lower().removesuffix(".gz").endswith(".bin") else "text"
            self.output_format = "word2vec-" + (self.output_format or named).removeprefix("word2vec-")
            if self.output_format not in _FORMATS:
                raise UserError("--output_format is either text or binary, the two formats of word2vec.")

    def __call__(self, source: str, revision: str | None) -> tuple[dict[str, Any], WordVectors | None]:
        """Return a summary, and the model and tokenizer to save, or None if `output_file` has been written."""
        if is_vector_file(source):
            kind, vectors = read_vector_file(source, self)
            _warn_of_ngrams(source, kind, vectors, self)
        else:
            kind, vectors = "model", load_vectors(source, revision=revision)
            if load_config(source, revision=revision).to_dict().get("task_heads"):
                logger.warning("These are the word vectors of %s. To save one of its heads, add --head_name.", source)
        words, has_ngrams = vectors.words[: self.max_words], vectors.model.ngrams is not None
        summary = {"format": kind, "words": len(words), "dimensions": vectors.size}
        if undecoded := sum(map(has_stray_bytes, words)):
            summary["undecoded_words"] = undecoded
        if self.output_file is None:
            return summary | {"subwords": has_ngrams}, _static_vectors(vectors, words) if kind == "model" else vectors

        if has_ngrams:
            logger.warning("A word2vec file holds no n-grams, so it gives no vectors for unseen words.")
        target, binary = Path(self.output_file).expanduser(), self.output_format == "word2vec-binary"
        write_vectors(target, words, vectors.blocks(self.max_words), vectors.size, binary=binary)
        return summary | {"subwords": False, "output_file": str(target), "output_format": self.output_format}, None


def _warn_of_ngrams(source: str, kind: str, vectors: WordVectors, arguments: FileOptions) -> None:
    if vectors.model.ngrams is None and (kind == "fasttext-bin" or ".vec" in Path(source).suffixes):
        advice = "" if kind == "fasttext-bin" else " fastText keeps those in its .bin file."
        logger.warning("%s has no subword n-grams, so unseen words get no vector.%s", source, advice)
    elif vectors.model.ngrams is not None and lookup(arguments.encoding or "utf-8") != lookup(arguments.ngram_encoding):
        logger.warning(
            "The n-grams are hashed as %s, which is what gensim does. fastText itself hashed the bytes of its training "
            "text. To get its vectors for words that are not ASCII, add --ngram_encoding %s.",
            arguments.ngram_encoding,
            arguments.encoding or "utf-8",
        )


def _static_vectors(vectors: WordVectors, words: list[str]) -> WordVectors:
    """Return a static model of these words, without the weights that only training needs."""
    old, ngrams = vectors.tokenizer, vectors.model.ngrams
    tokenizer = WordTokenizer.from_words(
        words,
        normalizer=old.backend_tokenizer.normalizer,
        case_fallback=ngrams is None,
        ngrams=old.ngram_rule,
        word_pattern=old.init_kwargs["word_pattern"],
    )
    specials = np.zeros((len(tokenizer) - len(words), vectors.size), np.float32)
    table = torch.from_numpy(np.concatenate([specials, *vectors.blocks(len(words))]))
    if ngrams is None:
        return WordVectors(StaticVectorsModel.from_tables(tokenizer, table), tokenizer)
    model = StaticVectorsModel.from_tables(tokenizer, table, ngrams.weight.detach(), ngrams.buckets)
    return WordVectors(model, tokenizer)
