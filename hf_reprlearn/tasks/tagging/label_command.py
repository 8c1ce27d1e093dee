"""`reprlearn label`."""

import argparse
import logging
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import chain

from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.name_files import read_name_list
from hf_reprlearn.runtime.inputs import Inputs, add_input_arguments
from hf_reprlearn.runtime.texts import check_text
from hf_reprlearn.storage.files import output_files, write_text_atomically
from hf_reprlearn.tasks.flags import check_suffix
from hf_reprlearn.tasks.tagging.partial_labels import OUTSIDE_RULES, label_partly
from hf_reprlearn.text.schemes import OUTSIDE, UNKNOWN_TAG
from hf_reprlearn.text.sentences import SPLIT_RULES
from hf_reprlearn.text.splitting import Splitting

logger = logging.getLogger(__name__)


def main(argv: Sequence[str]) -> None:
    description = "Tag the names of a list in raw text, and write CoNLL columns in which the unknown tags are '?'."
    parser = argparse.ArgumentParser("reprlearn label", description=description, allow_abbrev=False)
    add_input_arguments(parser)
    parser.add_argument("--names_file", required=True, help="a table of names and types, spaCy's patterns, or a folder")
    parser.add_argument(
        "--outside",
        choices=OUTSIDE_RULES,
        default=OUTSIDE_RULES[0],
        help="which other words are O (default: those in lower case or without letters)",
    )
    parser.add_argument("--split_into", choices=SPLIT_RULES, default="sentences", help="what a text is split into")
    parser.add_argument("--output_file", help="write there, to a name that ends in .conll")
    parser.add_argument("--overwrite", action="store_true", help="replace the output file")
    options = vars(parser.parse_intermixed_args(argv))
    inputs, target, source = Inputs.pop_from(options), options["output_file"], options["names_file"]
    check_suffix(target, ".conll")
    counts = Counter[str]()
    with (
        output_files({"output_file": target}, options["overwrite"], [inputs.input_file, source]),
        write_text_atomically(target) if target else nullcontext(sys.stdout) as stream,
    ):
        if (names := read_name_list(source)) is None:
            raise UserError("There is nothing to label with. Name a list in --names_file.")
        texts = map(check_text, chain.from_iterable(inputs.single_texts()))
        for sentence in label_partly(texts, names, Splitting(split_into=options["split_into"]), options["outside"]):
            stream.write("".join(f"{word}\t{tag}\n" for word, tag in sentence) + "\n")
            counts.update(tag[0] for _, tag in sentence)
    found = (f"{counts[prefix]:,}" for prefix in ("B", OUTSIDE, UNKNOWN_TAG))
    logger.info("Names found: %s. Words that are O: %s. Words left unknown: %s.", *found)
