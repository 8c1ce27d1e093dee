"""Runs the exported model in this file's folder. It needs only onnxruntime, tokenizers and numpy.

    python predict.py "Angela Merkel visited Lisbon."

It reads and prints what `reprlearn predict` does. `reprlearn export` copies it beside each model.
"""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from hf_reprlearn.commands.inputs import PREDICTS, Inputs, add_text_arguments
from hf_reprlearn.commands.output import explaining_full_disk, json_line, print_group, vector_lines
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import Preferred
from hf_reprlearn.runtime.classes import best_labels, check_parameters, example_of, unit_rows, warn_of_cuts
from hf_reprlearn.runtime.entities import EntityFormat, tag_in_buffers, words_of
from hf_reprlearn.runtime.exported import SIMILARITY, TAGGING, Exported
from hf_reprlearn.runtime.texts import in_buffers


def tag(model: Exported, texts: Iterable[str], **options: Any) -> Iterator[Any]:
    """Stream the entities of each text."""
    entities = EntityFormat(model.labels)
    entities.check(options)
    split = partial(words_of, tokenizer=model.tokenizer, is_split_into_words=options.pop("is_split_into_words", False))
    for found in tag_in_buffers(map(split, texts), lambda held: model.tag([words.words for _, words in held])):
        yield entities(*found, **options)


def rows(model: Exported, items: Iterable[Any], is_pair: bool | None) -> Iterator[Any]:
    """Stream the logits or the vector of each text or pair."""
    seen = cuts = 0
    for held in in_buffers((example_of(item, is_pair) for item in items), lambda example: len(str(example))):
        for _, alike in groupby(held, len):
            found, cut = model.rows(list(alike))
            seen, cuts = seen + len(found), cuts + cut
            yield from found
    warn_of_cuts(cuts, seen, model.tokenizer.model_max_length)


def classify(model: Exported, items: Iterable[Any], **options: Any) -> Iterator[Any]:
    """Stream the best label of each text or pair, or for a sentence encoder the cosine of each pair."""
    check_parameters(options)
    if model.task == SIMILARITY:
        vectors = rows(model, (text for item in items for text in example_of(item, True).values()), False)
        units = (unit_rows(vector[None])[0] for vector in vectors)
        return ({"score": float(first @ second)} for first, second in zip(units, units, strict=True))
    logits = rows(model, items, model.config.get("is_pair"))
    return (best_labels(each, model.labels, model.config["problem_type"], **options) for each in logits)


def run(
    model: Exported,
    texts: list[str],
    input_file: str | None = None,
    encoding: str | None = None,
    text_column_names: list[str] | None = None,
    text_pair: str | None = None,
    embed: bool = False,
    **options: Any,
) -> None:
    inputs = Inputs(texts, input_file, encoding, text_column_names, text_pair)
    if embed and (model.task != SIMILARITY or options):
        raise UserError("--embed is for a sentence encoder, and takes no option of a tagger or a classifier.")
    if model.task == TAGGING:
        for group in inputs.to_tag():
            print_group(map(json_line, tag(model, group, **options)))
        return
    is_pair = not embed if model.task == SIMILARITY else model.config.get("is_pair")
    preferred = Preferred(model.config.get("text_column_names"), model.config.get("label_column_name"))
    for group in inputs.examples(is_pair, preferred, partial(example_of, is_pair=is_pair)):
        if embed:
            print_group(vector_lines(rows(model, group, False)))
        else:
            print_group(map(json_line, classify(model, group, **options)))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=PREDICTS, allow_abbrev=False, argument_default=argparse.SUPPRESS)
    add_text_arguments(parser)
    parser.add_argument("--input_file", help="one text a line, or a table; plain or gzipped")
    parser.add_argument("--top_k", type=int, help="give so many labels")
    parser.add_argument("--embed", action="store_true", help="print a sentence encoder's vectors, not cosines of pairs")
    options = vars(parser.parse_intermixed_args(argv))
    try:
        with explaining_full_disk():
            run(Exported(Path(__file__).resolve().parent), **options)
    except UserError as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0


if __name__ == "__main__":
    sys.exit(main())
