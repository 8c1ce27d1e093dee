"""The data for a detector: people's texts, each beside what a generator writes in its place."""

import logging
import os
import random
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from tqdm.auto import tqdm

from hf_reprlearn.data.arrow import iter_column, select_rows
from hf_reprlearn.data.seen import SeenExamples, fingerprints_of
from hf_reprlearn.errors import UserError
from hf_reprlearn.options import convert_all, field_types
from hf_reprlearn.runtime.output import json_line
from hf_reprlearn.runtime.texts import in_groups
from hf_reprlearn.storage.files import output_files, write_text_atomically
from hf_reprlearn.storage.folders import check_writable
from hf_reprlearn.tasks.field_generation.data import FieldArguments, FieldReader
from hf_reprlearn.tasks.field_generation.layout import Layout, saved_settings
from hf_reprlearn.tasks.field_generation.pipeline import FieldPipeline
from hf_reprlearn.tasks.loading import ModelSource
from hf_reprlearn.tasks.pipeline_loading import pipeline

logger = logging.getLogger(__name__)

LABELS = ("human", "machine")

_DATA_KEYS = ("dataset_name", "dataset_config_name", "dataset_revision", "data_dir", "encoding", "field_names")
_SPLITS = ("train", "validation", "test")
_DOCUMENTS_AT_ONCE = 100


def imitate(
    model: ModelSource,
    output_dir: str | os.PathLike[str],
    dataset: Dataset | None = None,
    *,
    input_file: str | os.PathLike[str] | None = None,
    max_samples: int | None = None,
    validation_fraction: float = 0.1,
    test_fraction: float = 0.3,
    max_new_tokens: int = 64,
    seed: int = 42,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, int]:
    """Write train.jsonl, validation.jsonl and test.jsonl, whose `text`s have the `label` "human" or "machine".

    The generator writes a body for each document from its other fields. The real body and the imitation are cut to
    the same number of tokens, have single spaces for white space, and go into the same split. A document is passed over
    if the generator has learnt its body, if an earlier one has the same, or if the cut texts are empty or equal.

    Args:
        model: The generator: a folder, a Hub id or a loaded model.
        output_dir: The folder for the three files.
        dataset: The documents, in memory.
        input_file: Or a table of them. Without either, they are the test split of `dataset_name` or `data_dir`.
        max_samples: Imitate only the first so many.
        validation_fraction: The share of the pairs that go into validation.jsonl.
        test_fraction: The share that go into test.jsonl.
        max_new_tokens: The most tokens to write, 2 or more. The last is not kept.
        seed: Decides the imitations and the splits.
        overwrite: Replace the files if they exist.
        **options: The data keys `dataset_name`, `dataset_config_name`, `dataset_revision`, `data_dir`, `encoding` and
            `field_names`, and the options of `pipeline`, such as `top_p`.

    Returns:
        The number of pairs in each split.

    Examples:
        >>> counts = hf_reprlearn.imitate("my-generator", "detector-data", input_file="news.jsonl", max_new_tokens=8)
        >>> list(counts)
        ['train', 'validation', 'test']
    """
    if not (validation_fraction > 0 and test_fraction > 0 and validation_fraction + test_fraction < 1):
        raise UserError("--validation_fraction and --test_fraction must be above 0, and add up to less than 1.")
    if max_samples is not None and max_samples < len(_SPLITS):
        raise UserError(f"--max_samples {max_samples} is too small. Give {len(_SPLITS)} or more.")
    keys = {key: options.pop(key) for key in _DATA_KEYS if key in options} | {"test_file": input_file}
    if sum(map(bool, (dataset is not None, input_file, keys.get("dataset_name") or keys.get("data_dir")))) != 1:
        raise UserError("Name the documents in one way: with --input_file, or with --dataset_name or --data_dir.")
    arguments = FieldArguments(**convert_all(keys, field_types(FieldArguments)))
    check_writable(folder := Path(output_dir).expanduser())
    paths = {split: folder / f"{split}.jsonl" for split in _SPLITS}
    with ExitStack() as files:
        for path in paths.values():
            files.enter_context(output_files({"output_dir": path}, overwrite, [input_file]))
        run = _open_generator(model, max_new_tokens=max_new_tokens, **options)
        documents = FieldReader(arguments, saved_settings(run.model.config)).load_split("test", dataset)
        documents = _unseen(documents, run.model.name_or_path, max_samples)
        with torch.random.fork_rng():
            torch.manual_seed(seed % 2**63)
            pairs = list(_pairs(run, documents))
        if lost := len(documents) - len(pairs):
            logger.warning(
                "%s of the %s documents are passed over: cut to one length, the body and its imitation are empty or "
                "equal. A higher --max_new_tokens or --min_new_tokens may keep them.",
                f"{lost:,}",
                f"{len(documents):,}",
            )
        splits = _divide(pairs, validation_fraction, test_fraction, seed)
        for split, own in splits.items():
            rows = ({"text": text, "label": label} for pair in own for text, label in zip(pair, LABELS, strict=True))
            files.enter_context(write_text_atomically(paths[split])).writelines(f"{json_line(row)}\n" for row in rows)
    return {split: len(own) for split, own in splits.items()}


def _open_generator(model: ModelSource, **options: Any) -> FieldPipeline:
    if "field" in options:
        raise UserError("It is always the body, the last field, that is imitated. Leave `field` out.")
    if not isinstance(run := pipeline(model=model, **options), FieldPipeline):
        raise UserError(f"This is a model for {run.task}. Train one that writes fields with grover/generator.")
    if run.parameters().search["max_new_tokens"] < 2:
        raise UserError("--max_new_tokens 1 leaves no text, since the last token is cut off. Give 2 or more.")
    return run


def _unseen(documents: Dataset, source: str, most: int | None) -> Dataset:
    """Keep the first `most` documents that have a body which is new to the generator and to the data."""
    seen = SeenExamples.load(source) if source else None
    if seen is None or not seen.is_complete:
        logger.warning("The generator has no full record of what it has learnt. Be sure that these documents are new.")
    fingerprints = fingerprints_of(documents, FieldReader.columns)
    kept = np.zeros(len(documents), bool)
    kept[np.unique(fingerprints, return_index=True)[1]] = True
    kept &= [bool(fields[-1]) for fields in iter_column(documents, "fields")]
    kept &= ~np.isin(fingerprints, seen.learnt if seen else [])
    note = f"{int((~kept).sum()):,} of the {len(kept):,} documents have no body, or one that is repeated or was learnt"
    if kept.sum() < len(_SPLITS):
        raise UserError(f"{note}, which leaves too few. Give more that the generator was not trained on.")
    if not kept.all():
        logger.warning("%s, and are passed over.", note)
    return select_rows(documents, kept & (kept.cumsum() <= (most or len(kept))))


def _pairs(run: FieldPipeline, documents: Dataset) -> Iterator[tuple[str, str]]:
    """Yield each body beside its imitation, unless one is empty or they are the same once they are cut."""
    parameters = run.parameters()
    layout, most = run.layout(parameters), parameters.search["max_new_tokens"]
    rows = tqdm(iter_column(documents, "fields"), total=len(documents), unit="document", disable=None)
    for group in in_groups(rows, _DOCUMENTS_AT_ONCE):
        written = run.stream(dict(zip(run.names, fields, strict=True)) for fields in group)
        for fields, found in zip(group, written, strict=True):
            human, machine = cut_alike(layout, fields[-1], found["generated_text"], most)
            if human and machine and human != machine:
                yield human, machine


def cut_alike(layout: Layout, human: str, machine: str, most: int) -> tuple[str, str]:
    """Give two texts single spaces and equally many tokens. Neither keeps its last, so both break off."""
    first, second = layout.ids_of([f" {' '.join(text.split())}" for text in (human, machine)])
    count = max(min(len(first), len(second), most + 1) - 1, 0)
    return layout.decode(first[:count]), layout.decode(second[:count])


def _divide(
    pairs: list[tuple[str, str]], validation_fraction: float, test_fraction: float, seed: int
) -> dict[str, list[tuple[str, str]]]:
    random.Random(seed).shuffle(pairs)
    validation, test = (max(round(share * len(pairs)), 1) for share in (validation_fraction, test_fraction))
    if (train := len(pairs) - validation - test) < 1:
        raise UserError(f"The generator gave {len(pairs)} usable texts, too few to divide. Give it more documents.")
    return dict(zip(_SPLITS, (pairs[:train], pairs[train:-test], pairs[-test:]), strict=True))
