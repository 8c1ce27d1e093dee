"""What `reprlearn predict` does with a translator."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hf_reprlearn.commands.inputs import Inputs
from hf_reprlearn.commands.output import json_line, print_group
from hf_reprlearn.errors import UserError
from hf_reprlearn.tasks.translation.aligned import read_side, read_two_files
from hf_reprlearn.tasks.translation.pipeline import TranslationPipeline
from hf_reprlearn.tasks.translation.predictor import one_line

OWN_FLAGS = ("plain", "target_file")
"""Those that the pipeline does not take."""


def add_direction_flags(parser: Any) -> None:
    parser.add_argument("--source_lang", help="the language to translate from, for a model that has several")
    parser.add_argument("--target_lang", help="the language to translate into")
    parser.add_argument("--source_prefix", help="text before every source; T5 gets its instruction without this")


def add_translation_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("translation", "A language model takes the flags of the search too.")
    add_direction_flags(group)
    group.add_argument("--plain", action="store_true", help="print text, not JSON; a tab sets off a score or alignment")
    group.add_argument("--num_beams", type=int, help="the width of the search (default: the model's, or 4)")
    group.add_argument("--length_penalty", type=float, help="above 1 favours longer translations")
    group.add_argument("--num_return_sequences", type=int, help="give an n-best list, with scores")
    group.add_argument("--max_new_tokens", type=int, help="the longest translation (default: 3n + 10 for n tokens)")
    group.add_argument("--return_scores", action="store_true", help="add each translation's log-probability")
    group.add_argument("--return_alignment", action="store_true", help="add which source word each word comes from")
    group.add_argument("--target_file", help="score these translations of --input_file; for one TEXT use --text_pair")


def print_translations(
    model: TranslationPipeline, inputs: Inputs, plain: bool = False, target_file: str | None = None
) -> None:
    """Print one line for each input line, empty ones too."""
    if inputs.columns or inputs.table is not None:
        raise UserError("A translator reads one text a line, and no table. Save the column of texts alone.")
    groups: Iterable[Iterable[Any]]
    if target_file is not None:
        if inputs.path is None:
            raise UserError("--target_file has the translations of an --input_file. Name that too, and give no TEXT.")
        groups = [model.score(list(read_two_files(Path(inputs.path), Path(target_file), inputs.encoding)))]
    elif inputs.second is not None:
        groups = [model.score([(inputs.texts[0], inputs.second)])]
    else:
        groups = map(model.each, inputs.lines(read_side))
    for group in groups:
        print_group(map(_plain if plain else json_line, group))


def _plain(found: Any) -> str:
    if isinstance(found, list):
        raise UserError("--plain prints one translation a line. Leave it out, or --num_return_sequences.")
    text = one_line(found["translation_text"]).replace("\t", " ")
    if "alignment" in found:
        return f"{text}\t{found['alignment']['pharaoh']}"
    return f"{text}\t{found['score']:.4f}" if "score" in found else text
