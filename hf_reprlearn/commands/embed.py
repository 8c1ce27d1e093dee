"""`reprlearn embed`."""

import argparse
import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from hf_reprlearn.commands.inputs import Inputs
from hf_reprlearn.commands.numeric import check_suffix, numeric_groups
from hf_reprlearn.commands.output import json_line, print_group, vector_lines
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.texts import read_texts
from hf_reprlearn.options import require_at_least
from hf_reprlearn.storage.files import output_files
from hf_reprlearn.tasks.numeric.encoder import NumericEncoder
from hf_reprlearn.tasks.numeric.inputs import in_groups
from hf_reprlearn.tasks.word_vectors.sources import is_vector_file
from hf_reprlearn.tasks.word_vectors.space import WordVectors
from hf_reprlearn.workflows.embedding import TEXTS_AT_ONCE, embed_groups, open_vectors, require_words, save_blocks

logger = logging.getLogger(__name__)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="reprlearn embed",
        description="Print one line of JSON for each word or text, in order: its vector, or its nearest words. With no "
        "TEXT and no file, read standard input.",
        allow_abbrev=False,
    )
    parser.add_argument("model", metavar="MODEL", help="word vectors or any encoder: a folder, a Hub id, or a file")
    parser.add_argument("texts", metavar="TEXT", nargs="*", default=[])
    parser.add_argument("--input_file", help="a file with one word or text a line, or a table; plain or gzipped")
    parser.add_argument("--text_column_names", nargs=1, metavar="NAME", help="the table's column of text")
    parser.add_argument("--encoding", help="the input's encoding, if it is not UTF-8")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--output_file", metavar="X.npy", help="save the vectors as one NumPy array instead")
    output.add_argument(
        "--neighbors", type=int, metavar="K", help="print the K nearest words and their cosines instead"
    )
    parser.add_argument("--pooling", help="for an encoder: max, mean, first or last (default: its own, or mean)")
    parser.add_argument("--overwrite", action="store_true", help="replace the output file")
    parser.add_argument("--model_revision", help="the branch, tag or commit of a model on the Hub")
    return parser


def main(argv: Sequence[str]) -> None:
    arguments = _parser().parse_intermixed_args(argv)
    require_at_least(arguments, neighbors=1)
    check_suffix(target := arguments.output_file, ".npy")
    with output_files({"output_file": target}, arguments.overwrite, [arguments.model, arguments.input_file]):
        _embed(arguments, target)


def _embed(arguments: argparse.Namespace, target: str | None) -> None:
    inputs = Inputs(arguments.texts, arguments.input_file, arguments.encoding, arguments.text_column_names)
    groups = inputs.lines()
    if inputs.table is not None:
        groups = _column(inputs.table, inputs.encoding, inputs.columns)
    elif inputs.columns:
        raise UserError("--text_column_names is for an --input_file.")
    options = {} if is_vector_file(arguments.model) else {"revision": arguments.model_revision}
    vectors = open_vectors(arguments.model, pooling=arguments.pooling, **options)
    if isinstance(vectors, NumericEncoder):
        groups = numeric_groups(vectors.model, inputs)

    if target is not None:
        rows = save_blocks(target, embed_groups(vectors, groups), vectors.size)
        logger.info("%s has %d vectors of %d dimensions.", target, rows, vectors.size)
    elif arguments.neighbors is not None:
        _print_neighbors(require_words(vectors), chain.from_iterable(groups), arguments.neighbors, not inputs.texts)
    else:
        for block in embed_groups(vectors, groups):
            print_group(vector_lines(block))


def _print_neighbors(words: WordVectors, texts: Iterable[str], count: int, is_stream: bool) -> None:
    for number, text in enumerate(texts, 1):
        if is_stream and not words.embed([text])[1][0]:  # one line must not end a stream
            logger.warning("Line %d, %.40r, has no vector, and so no neighbours.", number, text)
            nearest = []
        else:
            nearest = words.most_similar(text, topn=count)
        print(json_line([{"word": word, "score": round(score, 6)} for word, score in nearest]), flush=True)


def _column(path: str, encoding: str | None, names: list[str] | None) -> Iterator[list[str]]:
    for group in in_groups(read_texts(path, encoding, names), TEXTS_AT_ONCE):
        if not isinstance(group[0], str):
            raise UserError(f"{path} has several texts in a row. Name one column with --text_column_names.")
        yield list(map(str, group))
