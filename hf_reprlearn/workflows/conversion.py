"""`convert`: a file of word vectors to a model's folder, a model's vectors to a file, or a whole encoder."""

import logging
import os
from codecs import lookup
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hf_reprlearn.data.seen import SeenExamples
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.vectors.files import write_vectors
from hf_reprlearn.models.static import StaticVectorsModel
from hf_reprlearn.options import convert_all, field_types, fill, option, require_at_least
from hf_reprlearn.storage.contents import model_files, own_files
from hf_reprlearn.storage.files import output_files
from hf_reprlearn.storage.folders import check_not_in_the_way, check_not_source, entries, locked
from hf_reprlearn.tasks.loading import load_config, load_model
from hf_reprlearn.tasks.word_vectors.sources import FileOptions, is_vector_file, load_vectors, read_vector_file
from hf_reprlearn.tasks.word_vectors.space import WordVectors
from hf_reprlearn.tokenization import WordTokenizer
from hf_reprlearn.training.output.checkpoints import checkpoints, is_ours
from hf_reprlearn.training.output.folder import replace_model
from hf_reprlearn.workflows.model_conversion import MODEL_TYPES, convert_model, is_elmo_folder

logger = logging.getLogger(__name__)

_FORMATS = ("word2vec-text", "word2vec-binary")
_OF_ANY_MODEL = ("output_dir", "overwrite", "model_revision")


@dataclass(kw_only=True)
class ConversionArguments(FileOptions):
    """What `convert` writes, and how it reads."""

    output_dir: str | None = option("The model's folder to write.")
    output_file: str | None = option("Or a word2vec file to write, gzipped if it is named *.gz.")
    output_format: str | None = option("That file's format, text or binary. By default binary if it is named *.bin.")
    overwrite: bool = option("Replace the file, or the model in the folder.", False)
    model_type: str | None = option("Convert the whole encoder: to our elmo, bert or gpt, or from those two to stock.")
    head_name: str | None = option("Save this head of a multi-task model, with the encoder, as an ordinary model.")
    model_revision: str | None = option("The branch, tag or commit of a model on the Hub.")

    def __post_init__(self) -> None:
        require_at_least(self, max_words=1)
        if (self.output_dir is None) == (self.output_file is None):
            raise UserError("Give either --output_dir, for a model, or --output_file, for a word2vec file.")
        if self.model_type not in (None, *MODEL_TYPES):
            raise UserError(f"--model_type {self.model_type} is not one of {', '.join(MODEL_TYPES)}.")
        if self.output_format is not None and self.output_file is None:
            raise UserError("--output_format is the format of --output_file. Give that in place of --output_dir.")
        if self.output_file is not None:
            if self.output_file.lower().endswith((".npy", ".npz", ".csv", ".json", ".safetensors", ".zip")):
                raise UserError(f"{self.output_file} would be a word2vec file. Name it *.txt, *.vec or *.bin.")
            named = "binary" if self.output_file.lower().removesuffix(".gz").endswith(".bin") else "text"
            self.output_format = "word2vec-" + (self.output_format or named).removeprefix("word2vec-")
            if self.output_format not in _FORMATS:
                raise UserError("--output_format is either text or binary, the two formats of word2vec.")


def convert(source: str | os.PathLike[str], **options: Any) -> dict[str, Any]:
    """Convert word vectors or an encoder, and return a summary.

    Args:
        source: A word2vec, GloVe or fastText file, a folder with ELMo's files, or a model's folder or Hub id.
        options: The flags of `reprlearn convert`: `output_dir` or `output_file`, `max_words`, and so on.
    """
    arguments = fill(ConversionArguments, convert_all(options, field_types(ConversionArguments)))
    target = Path(arguments.output_dir or arguments.output_file).expanduser()
    source = os.fspath(source)
    if arguments.output_file is not None:
        with output_files({"output_file": arguments.output_file}, arguments.overwrite, [source]):
            return _convert(source, target, arguments, options)
    with locked(target):
        _check_folder(source, target, arguments.overwrite)
        return _convert(source, target, arguments, options)


def _convert(source: str, target: Path, arguments: ConversionArguments, options: dict[str, Any]) -> dict[str, Any]:
    if arguments.head_name is not None:
        if unfit := options.keys() - {*_OF_ANY_MODEL, "head_name"}:
            raise UserError(f"--{min(unfit)} does not go with --head_name. One head goes into an --output_dir.")
        return _convert_head(source, target, arguments)
    if model_type := arguments.model_type or ("elmo" if is_elmo_folder(source) else None):
        if unfit := options.keys() - {*_OF_ANY_MODEL, "model_type"}:
            raise UserError(f"--{min(unfit)} is for word vectors. A whole encoder goes into an --output_dir.")
        return _convert_encoder(source, target, model_type, arguments.model_revision)
    return _convert_vectors(source, target, arguments)


def _convert_head(source: str, target: Path, arguments: ConversionArguments) -> dict[str, Any]:
    task, model, tokenizer = load_model(
        source, device="cpu", head_name=arguments.head_name, revision=arguments.model_revision
    )
    replace_model(target, model, tokenizer, SeenExamples.load(source))
    return {"source": source, "task": task.name, "class": type(model).__name__, "output_dir": str(target)}


def _convert_encoder(source: str, target: Path, model_type: str, revision: str | None) -> dict[str, Any]:
    kind, model, tokenizer = convert_model(source, model_type, revision)
    replace_model(target, model, tokenizer, SeenExamples.load(source))
    made = {"class": type(model).__name__, "parameters": model.num_parameters(), "output_dir": str(target)}
    return {"source": source, "format": kind} | made


def _convert_vectors(source: str, target: Path, arguments: ConversionArguments) -> dict[str, Any]:
    if is_vector_file(source):
        kind, vectors = read_vector_file(source, arguments)
        _explain(source, kind, vectors, arguments)
    else:
        kind, vectors = "model", load_vectors(source, revision=arguments.model_revision)
        if load_config(source, revision=arguments.model_revision).to_dict().get("task_heads"):
            logger.warning("These are the word vectors of %s. To save one of its heads, add --head_name.", source)
    words, has_ngrams = vectors.words[: arguments.max_words], vectors.model.ngrams is not None
    summary = {"source": source, "format": kind, "words": len(words), "dimensions": vectors.size}

    if arguments.output_file is not None:
        if has_ngrams:
            logger.warning("A word2vec file holds no n-grams, so it gives no vectors for unseen words.")
        binary = arguments.output_format == "word2vec-binary"
        write_vectors(target, words, vectors.blocks(arguments.max_words), vectors.size, binary=binary)
        return summary | {"subwords": False, "output_file": str(target), "output_format": arguments.output_format}
    static = _finished(vectors, words) if kind == "model" else vectors
    replace_model(target, static.model, static.tokenizer)
    return summary | {"subwords": has_ngrams, "output_dir": str(target)}


def _check_folder(source: str, folder: Path, overwrite: bool) -> None:
    check_not_source(folder, "the source,", source, (folder / name for name in own_files(folder)))
    check_not_in_the_way(folder, model_files(folder))
    if any(map(is_ours, checkpoints(folder))):
        raise UserError(f"{folder} holds a run's checkpoints, which could still be resumed. Name another folder.")
    if entries(folder) and not overwrite:
        raise UserError(f"{folder} is not empty. Choose another name, or pass --overwrite to replace the model in it.")


def _explain(source: str, kind: str, vectors: WordVectors, arguments: ConversionArguments) -> None:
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


def _finished(vectors: WordVectors, words: list[str]) -> WordVectors:
    """Keep only what gives these words their vectors, and leave behind what training needed."""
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
