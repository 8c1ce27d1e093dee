"""`reprlearn rerank`."""

from collections.abc import Sequence

from hf_reprlearn.runtime.output import json_line
from hf_reprlearn.runtime.parameters import add_parameter_flags
from hf_reprlearn.runtime.search import one_line
from hf_reprlearn.runtime.translation.aligned import read_side
from hf_reprlearn.runtime.translation.predictor import SourceParameters
from hf_reprlearn.tasks.flags import add_loading_flags, check_paths, command_parser
from hf_reprlearn.tasks.imports import heavy_imports
from hf_reprlearn.tasks.translation.nbest import read_nbest


def main(argv: Sequence[str]) -> None:
    description = "Print a line of JSON for each source: its candidates, best first, by their scores and MODEL's."
    parser = command_parser("rerank", description, "a translator's folder or Hub id, ours or stock")
    parser.add_argument("--source_file", required=True, help="one source a line, or WMT's SGML")
    parser.add_argument(
        "--nbest_file", required=True, help="Moses' n-best list, or what `predict --num_return_sequences` prints"
    )
    parser.add_argument("--weight", type=float, help="the model's share of the score (default: 0.5)")
    parser.add_argument(
        "--length_penalty", type=float, help="divide its score by the length to this power (default: 0)"
    )
    parser.add_argument("--plain", action="store_true", default=False, help="print only the best translation")
    parser.add_argument("--encoding", default=None, help="the files' encoding, if it is not UTF-8")
    add_parameter_flags(parser, SourceParameters, "sources")
    add_loading_flags(parser)
    options = vars(parser.parse_args(argv))
    plain, encoding = options.pop("plain"), options.pop("encoding")
    sources = list(read_side(options.pop("source_file"), encoding))
    nbest = read_nbest(options.pop("nbest_file"), sources, encoding)
    check_paths(options)
    with heavy_imports():
        from hf_reprlearn.tasks.translation.reranking import rerank
    for ranked in rerank(options.pop("model"), sources, nbest, **options):
        best = ranked[0]["translation_text"] if ranked else ""
        print(one_line(best) if plain else json_line(ranked))
