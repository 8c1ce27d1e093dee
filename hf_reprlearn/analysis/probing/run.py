"""`probe`: linear probes, clusters and word senses, for each layer of a frozen encoder."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from hf_reprlearn.analysis.layers import AnyLayers, Layers, Vectors
from hf_reprlearn.analysis.probing.arguments import CLUSTERS, ProbeArguments
from hf_reprlearn.analysis.probing.clusters import cluster
from hf_reprlearn.analysis.probing.images import IMAGE_KEYS, ImageLayers, Images, reads_images
from hf_reprlearn.analysis.probing.items import PAIR_PARTS, draw_items, features_of
from hf_reprlearn.analysis.probing.linear import are_numbers, baseline, best_unit, fit_probe
from hf_reprlearn.analysis.probing.senses import study_word
from hf_reprlearn.analysis.task_detection import DATA_KEYS, Labelled, load_labelled, recognise_task
from hf_reprlearn.analysis.texts import sample, texts_of
from hf_reprlearn.data.arrow import iter_rows
from hf_reprlearn.data.in_memory import DATASET_KEYS
from hf_reprlearn.data.labels.problems import MULTI_LABEL
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.errors import UserError
from hf_reprlearn.formats.columns import column_names
from hf_reprlearn.options import check_keys, field_types, pop_arguments
from hf_reprlearn.storage.home import expand_home
from hf_reprlearn.tasks.loading import ModelSource, TokenizerSource
from hf_reprlearn.training.output.results import portable

logger = logging.getLogger(__name__)

_NOT_SEARCHED = {"test_file", "test_dataset"}


def probe(model: ModelSource, *, tokenizer: TokenizerSource | None = None, **options: Any) -> dict[str, Any]:
    """Probe every layer of a frozen encoder with a linear model, find its most telling unit, and cluster its vectors.

    Text or images without labels are only clustered. With `word`, that word's uses are compared instead.

    Args:
        model: Any model that reads text, ours or stock, or one of ours that reads images: a folder, a Hub id, or
            loaded.
        tokenizer: A tokenizer, or its folder or Hub id. By default the one saved with the model.
        **options: The flags of `reprlearn probe`. Data in memory goes in `train_dataset`, `eval_dataset` and
            `test_dataset`.

    Returns:
        For labelled data, the probe's scores at each of the `layers`, a `baseline`, the `best_layer`, the `best_unit`
            and the `clusters`. For an `input_file`, the `clusters`. With `word`, its `senses` and `static_neighbors`.

    Examples:
        >>> result = hf_reprlearn.probe("my-tagger", train_file="train.conll", validation_file="test.conll")
        >>> result["metric"], [row["layer"] for row in result["layers"]]
        ('accuracy', [0, 1])
    """
    model = expand_home(model)
    of_data = {key: value for key, value in options.items() if value is not None}
    check_keys(of_data, field_types(ProbeArguments) | DATA_KEYS | IMAGE_KEYS | DATASET_KEYS)
    arguments: ProbeArguments = pop_arguments(ProbeArguments, of_data)
    loading: dict[str, Any] = {"revision": arguments.model_revision, "trust_remote_code": arguments.trust_remote_code}
    result = {"model": portable(str(getattr(model, "name_or_path", model)))}
    if reads_images(model, **loading):
        blocks = ImageLayers.load(model, tokenizer, arguments, device=arguments.device, **loading)
        return result | _of_images(blocks, of_data, arguments)
    data = None
    if arguments.input_file is None:
        data = _labelled(arguments, of_data)
    elif others := sorted(of_data.keys() - {"encoding", "text_column_names"}):
        raise UserError(f"--input_file is text without labels, so leave --{others[0]} out.")
    layers = Layers.load(model, tokenizer, device=arguments.device, **loading)
    layer = layers.number(arguments.layer)
    if arguments.word is not None and (idle := sorted(of_data.keys() & _NOT_SEARCHED)):
        raise UserError(f"--word is looked for in one file, so leave --{idle[0]} out.")
    if data is not None and arguments.word is None:
        scores = _probes(layers, data.splits, draw_items, "words" if data.tags_words else "texts", arguments)
        return result | scores | ({} if data.tags_words else {"pooling": arguments.pooling})

    texts: Iterable[str | Sequence[str]]
    if data is None:
        columns = column_names(of_data.get("text_column_names"))
        texts = texts_of(str(arguments.input_file), of_data.get("encoding"), columns)
    else:
        texts = _all_texts(data)
    if arguments.word is None:
        return result | _clusters(layers, layer, map(str, texts), arguments)
    sentences = (layers.words.split(text).words if isinstance(text, str) else text for text in texts)
    return result | study_word(layers, layer, arguments.word, sentences, arguments)


def _of_images(layers: ImageLayers, of_data: Mapping[str, Any], arguments: ProbeArguments) -> dict[str, Any]:
    layer = layers.number(arguments.layer)
    if arguments.input_file is None:
        _require_validation(splits := layers.labelled_splits(of_data, arguments.seed))
        return _probes(layers, splits, Images.draw, "images", arguments)
    if others := sorted(of_data.keys() - {"encoding", "image_column_name", "skip_bad_rows"}):
        raise UserError(f"--input_file is images without labels, so leave --{others[0]} out.")
    images = layers.unlabelled(arguments.input_file, of_data)
    drawn = Images.draw(images, arguments.max_vectors, arguments.seed)
    vectors = layers.of_images(drawn.dataset)[layer]
    clusters = {"layer": layer} | cluster(vectors, drawn.shown, arguments.num_clusters or CLUSTERS, arguments.seed)
    return {"images": len(images), "images_read": len(vectors), "clusters": clusters}


def _clusters(layers: Layers, layer: int, texts: Iterable[str], arguments: ProbeArguments) -> dict[str, Any]:
    drawn, total = sample(texts, arguments.max_vectors, arguments.seed)
    if not drawn:
        raise UserError(f"{arguments.input_file} has no text.")
    vectors = layers.of_texts(drawn, arguments.pooling, layer)
    clusters = {"layer": layer} | cluster(vectors, drawn, arguments.num_clusters or CLUSTERS, arguments.seed)
    return {"texts": total, "texts_read": len(drawn), "clusters": clusters}


def _labelled(arguments: ProbeArguments, of_data: Mapping[str, Any]) -> Labelled:
    try:
        data = load_labelled(recognise_task(arguments.task, of_data), of_data, arguments.seed)
    except UserError as error:
        if of_data.keys() - {"train_file", "encoding", "text_column_names"}:
            raise
        raise UserError(f"{error} Text without labels goes in --input_file.") from error
    _require_validation(data.splits)
    if not data.tags_words and data.splits.problem.type == MULTI_LABEL and arguments.word is None:
        raise UserError("A probe takes one label for each text, and this data has several. Probe one at a time.")
    return data


def _require_validation(splits: Splits) -> None:
    if splits.validation is None or splits.folds is not None:
        raise UserError(
            "A probe takes a --validation_file or a --validation_fraction above 0, and no --cross_validation."
        )


def _all_texts(data: Labelled) -> Iterator[str | Sequence[str]]:
    for dataset in (data.splits.train, data.splits.validation):
        yield from (row[key] for row in iter_rows(dataset) for key in ("tokens", "text", "text_pair") if key in row)


def _probes(
    layers: AnyLayers, splits: Splits, draw: Callable[..., Any], kind: str, arguments: ProbeArguments
) -> dict[str, Any]:
    """`draw` samples a split as `Items` or `Images`, and `kind` says what those are."""
    named = {split: getattr(splits, split) for split in ("train", "validation", "test")}
    items = {split: draw(rows, arguments.max_vectors, arguments.seed) for split, rows in named.items() if rows}
    labels, training = {split: each.labels for split, each in items.items()}, items["train"]
    if len(set(training.labels.tolist())) < 2 or not all(map(len, labels.values())):
        raise UserError("The sample has a single label, or a split has none. Add data, or raise --max_vectors.")
    rows, units, vectors = [], [], _read(layers, items, arguments.pooling)
    for number, features in enumerate(_by_layer(vectors)):
        rows.append({"layer": number, "width": layers.widths[number]} | fit_probe(features, labels))
        units.append({"layer": number} | best_unit(features, labels))
        logger.info("Layer %d: %.3f on the validation data.", number, rows[-1]["validation"])
    best, unit = max(rows, key=lambda row: row["validation"])["layer"], max(units, key=lambda each: each["train"])
    if training.is_pair:
        part, unit["unit"] = divmod(unit["unit"], layers.widths[unit["layer"]])
        unit["part"] = PAIR_PARTS[part]
    layer = int(best) if arguments.layer is None else layers.number(arguments.layer)
    classes = None if are_numbers(labels) else training.labels
    count = arguments.num_clusters or (CLUSTERS if classes is None else len(set(classes.tolist())))
    clusters = cluster(features_of(vectors["train"][layer]), training.shown, count, arguments.seed, classes)
    del vectors, features
    if arguments.control:
        logger.info("The same again, with random weights.")
        control = _read(layers.control(arguments.seed, training), items, arguments.pooling)
        for row, features in zip(rows, _by_layer(control), strict=True):
            row["random"] = fit_probe(features, labels)  # type: ignore[assignment]
    return {
        "labelled": "pairs" if training.is_pair else kind,
        "metric": "pearson" if classes is None else "accuracy",
        "baseline": baseline(labels),
        "best_layer": best,
        "layers": rows,
        "best_unit": unit,
        "clusters": {"layer": layer} | clusters,
        "vectors": {split: len(each) for split, each in labels.items()},
        "data": splits.description,
    }


def _read(layers: AnyLayers, items: Mapping[str, Any], pooling: str) -> dict[str, list[Vectors]]:
    return {split: each.read(layers, pooling) for split, each in items.items()}


def _by_layer(vectors: Mapping[str, list[Vectors]]) -> Iterator[dict[str, Vectors]]:
    return (dict(zip(vectors, map(features_of, layer), strict=True)) for layer in zip(*vectors.values(), strict=True))
