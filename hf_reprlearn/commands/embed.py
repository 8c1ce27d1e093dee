"""`reprlearn embed`."""

import argparse
import json
import logging
from collections.abc import Iterable, Sequence
from itertools import chain

from hf_reprlearn.options import require_at_least
from hf_reprlearn.runtime.classes import vector_record
from hf_reprlearn.runtime.inputs import Inputs
from hf_reprlearn.runtime.output import flushing_between, json_line
from hf_reprlearn.storage.files import output_files
from hf_reprlearn.tasks.embedder import Embedder, save_vectors
from hf_reprlearn.tasks.flags import check_paths, check_suffix, command_parser
from hf_reprlearn.tasks.imports import heavy_imports

logger = logging.getLogger(__name__)


def _parser() -> argparse.ArgumentParser:
    parser = command_parser(
        "embed",
        "Print one line of JSON for each word or text, in order: its vector, or its nearest words. With no TEXT and no "
        "file, read standard input.",
        "word vectors or any encoder: a folder, a Hub id, or a file",
    )
    parser.add_argument("texts", metavar="TEXT", nargs="*", default=[])
    parser.add_argument("--input_file", help="a file with one word or text a line, a table, or a folder of images")
    parser.add_argument("--text_column_names", nargs=1, metavar="NAME", help="the table's column of text")
    parser.add_argument("--encoding", help="the input's encoding, if it is not UTF-8")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--output_file", metavar="X.npy", help="save the vectors as one NumPy array instead")
    output.add_argument("--neighbors", type=int, metavar="K", help="print the K nearest words and their cosines")
    parser.add_argument("--pooling", help="for an encoder: max, mean, first or last (default: its own, or mean)")
    parser.add_argument(
        "--truncation",
        action="store_true",
        default=False,
        help="cut a long text to the model's window, and print each vector beside whether its text was truncated",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the output file")
    parser.add_argument("--model_revision", help="the branch, tag or commit of a model on the Hub")
    parser.set_defaults(output_file=None, neighbors=None, pooling=None, overwrite=False, model_revision=None)
    return parser


def main(argv: Sequence[str]) -> None:
    arguments = _parser().parse_intermixed_args(argv)
    require_at_least(arguments, neighbors=1)
    check_suffix(target := arguments.output_file, ".npy")
    inputs = Inputs.pop_from(vars(arguments))
    with output_files({"output_file": target}, arguments.overwrite, [arguments.model, inputs.input_file]):
        check_paths({"model": arguments.model, "input_file": inputs.input_file}, takes_vectors=True)
        with heavy_imports():
            from hf_reprlearn.tasks.pipeline_loading import file_opener
            from hf_reprlearn.workflows.embedding import embed_groups, load_embedder, naming_cuts
        options = {} if file_opener(arguments.model) else {"revision": arguments.model_revision}
        embedder = load_embedder(arguments.model, pooling=arguments.pooling, **options)
        groups = flushing_between(embedder.read(inputs))
        if target is not None:
            rows = save_vectors(
                target, naming_cuts(embed_groups(embedder, groups, arguments.truncation)), embedder.size
            )
            logger.info("%s has %d vectors of %d dimensions.", target, rows, embedder.size)
        elif arguments.neighbors is not None:
            _print_neighbors(embedder, chain.from_iterable(groups), arguments.neighbors, not inputs.texts)
        else:
            for block in embed_groups(embedder, groups, arguments.truncation):
                for vector, is_cut in zip(*block, strict=True):
                    print(json.dumps(vector_record(vector, is_cut, arguments.truncation)))


def _print_neighbors(words: Embedder, texts: Iterable[str], count: int, is_stream: bool) -> None:
    for number, text in enumerate(texts, 1):
        if is_stream and not words.embed([text])[1][0]:  # one line must not end a stream
            logger.warning("Line %d, %.40r, has no vector, and so no neighbours.", number, text)
            nearest = []
        else:
            nearest = words.most_similar(text, topn=count)
        print(json_line([{"word": word, "score": round(score, 6)} for word, score in nearest]))
