"""The parts of a model card that depend on the model's task."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from hf_reprlearn.hub.markdown import code, table
from hf_reprlearn.hub.origin import one_run, origin, untested
from hf_reprlearn.modeling import (
    multi_task,
    question_answering,
    sequence_classification,
    token_classification,
    translation,
    word_vectors,
)
from hf_reprlearn.modeling.base import ReprlearnConfig, label_names
from hf_reprlearn.modeling.language_modeling import CAUSAL, MASKED
from hf_reprlearn.models.mlp.configuration_mlp import NUMERIC_CLASSIFICATION
from hf_reprlearn.tasks.autoencoding import card as autoencoder_card
from hf_reprlearn.tasks.language_modeling import card as pretraining_card
from hf_reprlearn.tasks.multi_task import card as structure_card
from hf_reprlearn.tasks.translation import card as translation_card

SCORES = (
    "f1",
    "precision",
    "recall",
    "accuracy",
    "macro_f1",
    "matthews_correlation",
    "spearmanr",
    "pearson",
    "exact_match",
    "bleu",
    "chrf",
    "perplexity",
)


class CardParts(NamedTuple):
    """`usage` is Python that may use MODEL. The functions return Markdown paragraphs, or the items of a list."""

    pipeline_tag: str
    usage: str
    summary: Callable[[ReprlearnConfig, dict[str, Any]], list[str]]
    scores: Callable[[dict[str, Any]], list[str]]
    limits: Callable[[ReprlearnConfig, dict[str, Any]], list[str]]
    pair_usage: str | None = None


def scored_sets(results: dict[str, Any]) -> Iterator[tuple[str, str | None, dict[str, Any]]]:
    """Yield each split's scores, with the name of their file if that is a test of word vectors."""
    for split, scores in results["metrics"].items():
        if isinstance(scores.get("coverage"), int | float):
            yield split, results["data"][split]["source"], scores
        elif scores.keys() & {*SCORES, "mse"} and results.get("task") != multi_task.TASK:
            yield split, None, scores
        else:
            yield from ((split, name, of_file) for name, of_file in scores.items())


def main_score(scores: dict[str, Any]) -> str:
    """Name the one score that stands for a split."""
    known = {"importance_weighted_nll", *SCORES}
    if "corrupted_mse" in scores:
        known.add("mse")
    return "f1" if "per_type" in scores else next(name for name in scores if name in known)


def _tagger_summary(config: ReprlearnConfig, results: dict[str, Any]) -> list[str]:
    summary = [
        f"A {code(config.model_type)} model with a {code(config.head)} head for {code(config.task)}, trained "
        f"{origin(results)} with hf_reprlearn. It has {results['parameters']:,} parameters.",
        f"Labels: {', '.join(map(code, config.labels))}.",
    ]
    if marks := results["data"].get("segmentation"):
        summary.append(f"It tags characters with the words of its data, which came from {marks}.")
    return summary


def _tagger_scores(results: dict[str, Any]) -> list[str]:
    split, last = list(results["metrics"].items())[-1]
    names = [name for name in SCORES if name in last]
    rows = [[name, *(f"{scores[score]:.4f}" for score in names)] for name, scores in results["metrics"].items()]
    notes = [one_run(results)]
    if "mode" in last:
        notes.append(f"Spans are counted in {last['mode']} mode.")
    if "document_context" in last:
        notes.append(f"Sentences are read {'with their document' if last['document_context'] else 'one at a time'}.")
    sections = [table(["Split", *names], rows), " ".join(notes)]
    if "per_type" in last:
        rows = [
            [code(name), *(f"{scores[score]:.4f}" for score in SCORES[:3]), str(scores["number"])]
            for name, scores in last["per_type"].items()
        ]
        sections.append(table([f"Type ({split})", *SCORES[:3], "spans"], rows))
    return sections


def _tagger_limits(config: ReprlearnConfig, results: dict[str, Any]) -> list[str]:
    limits = ["Expect lower scores on text of another kind, period or language, and on names that are new to it."]
    limits += untested(results)
    if not config.document_context:
        limits.append("It was trained on single sentences, and is at its best when given those.")
    return limits


def _vectors_summary(config: ReprlearnConfig, results: dict[str, Any]) -> list[str]:
    return [
        f"A {code(config.model_type)} model with vectors of {config.embedding_size} dimensions for "
        f"{config.vocab_size - len(config.special_ids):,} words, trained {origin(results)} with hf_reprlearn."
    ]


def _vectors_scores(results: dict[str, Any]) -> list[str]:
    rows = []
    for split, name, scores in scored_sets(results):
        metric = next(metric for metric in SCORES if metric in scores)
        value = "none" if scores[metric] is None else f"{scores[metric]:.4f}"
        rows.append([code(name), split, metric, value, f"{scores['coverage']:.1%}"])
    if not rows:
        return ["The vectors were not scored. `reprlearn evaluate` scores them on a similarity or analogy file."]
    note = "The scores are those of one run, on the items whose words are all in the vocabulary."
    return [table(["File", "Split", "Score", "Value", "Coverage"], rows), note]


def _vectors_limits(config: ReprlearnConfig, results: dict[str, Any]) -> list[str]:
    return ["A word has one vector for all its senses. The vectors take on the associations and biases of their text."]


def _text_summary(config: ReprlearnConfig, results: dict[str, Any]) -> list[str]:
    head = f"a {code(config.head)} head" if isinstance(config, ReprlearnConfig) else "its stock head"
    summary = [
        f"A {code(config.model_type)} model with {head} for {code(results['task'])}, trained {origin(results)} with "
        f"hf_reprlearn. It reads {'pairs of texts' if config.is_pair else 'single texts'}, and has "
        f"{results['parameters']:,} parameters."
    ]
    if results["task"] == sequence_classification.TASK and config.num_labels > 1:
        summary.append(f"Labels: {', '.join(map(code, label_names(config)))}.")
    return summary


def _text_scores(results: dict[str, Any]) -> list[str]:
    metrics = results["metrics"]
    names = [
        name for name in (*SCORES, "mse", "majority_baseline") if any(name in scores for scores in metrics.values())
    ]
    rows = []
    for split, scores in metrics.items():
        source = results["data"].get(split, {}).get("source", "")
        rows.append([split, code(source), *(f"{scores[name]:.4f}" if name in scores else "" for name in names)])
    sections = [table(["Split", "Source", *names], rows), one_run(results)]
    split = "test" if "test" in metrics else "validation"
    if 0 < len(labels := metrics[split].get("labels", ())) <= 12:
        rows = [
            [code(name), *map(str, row)] for name, row in zip(labels, metrics[split]["confusion_matrix"], strict=True)
        ]
        sections.append(table([f"True label ({split}), and predicted:", *map(code, labels)], rows))
    return sections


def _text_limits(config: ReprlearnConfig, results: dict[str, Any]) -> list[str]:
    limits = ["Expect lower scores on text of another kind, period or language. Text past the window is cut."]
    return limits + untested(results)


def _reader_summary(config: ReprlearnConfig, results: dict[str, Any]) -> list[str]:
    head = "a span head" if isinstance(config, ReprlearnConfig) else "its stock head"
    options = [key for key in ("exact_match_feature", "self_attention") if getattr(config, key, False)]
    summary = [
        f"A {code(config.model_type)} model with {head} for {code(results['task'])}, trained {origin(results)} with "
        f"hf_reprlearn. It has {results['parameters']:,} parameters."
    ]
    if options:
        summary.append(f"Options beyond the paper: {', '.join(map(code, options))}.")
    if decay := results.get("ema_decay"):
        summary.append(f"Its weights are a moving average, with `ema_decay` {decay:g}.")
    train, validation = results["data"]["train"], results["data"]["validation"]
    if published := train.get("sample_of"):
        count = train["sentences"] + (validation["sentences"] if validation["held_out"] else 0)
        summary.append(
            f"The run had {count:,} training questions, which is **{count / published:.0%} of the training set**. "
            "Published scores come from all of it."
        )
    return summary


def _reader_limits(config: ReprlearnConfig, results: dict[str, Any]) -> list[str]:
    limits = ["An answer is always a piece of the passage. Expect lower scores on text of another kind or language."]
    if not config.answer_settings.get("handle_impossible_answer"):
        limits.append("It saw no question without an answer, and so answers even where the passage has none.")
    return limits + untested(results)


def _text_parts(task: str, pipeline_tag: str, example: str, pair_example: str | None = None) -> CardParts:
    start = f'model = hf_reprlearn.pipeline("{task}", model=MODEL)\n'
    pair_usage = pair_example and start + pair_example
    return CardParts(pipeline_tag, start + example, _text_summary, _text_scores, _text_limits, pair_usage)


PARTS = {
    sequence_classification.TASK: _text_parts(
        sequence_classification.TASK,
        sequence_classification.TASK,
        'print(model("A warm and funny film."))',
        'print(model({"text": "A man is playing a guitar.", "text_pair": "Someone makes music."}))',
    ),
    sequence_classification.MULTIPLE_CHOICE: _text_parts(
        sequence_classification.MULTIPLE_CHOICE,
        sequence_classification.MULTIPLE_CHOICE,
        'print(model({"text": "She opens the fridge.", "choices": ["She takes out the milk.", "She lands it."]}))',
    ),
    sequence_classification.SIMILARITY: _text_parts(
        sequence_classification.SIMILARITY,
        sequence_classification.SIMILARITY,
        'print(model({"text": "A man is playing a guitar.", "text_pair": "Someone makes music."}))\n'
        'print(hf_reprlearn.embed(MODEL, ["A man is playing a guitar."]).shape)',
    ),
    question_answering.TASK: CardParts(
        question_answering.TASK,
        f'model = hf_reprlearn.pipeline("{question_answering.TASK}", model=MODEL)\n'
        'print(model(question="Where did she go?", context="Angela Merkel visited Lisbon in May."))',
        _reader_summary,
        _text_scores,
        _reader_limits,
    ),
    token_classification.TASK: CardParts(
        token_classification.TASK,
        f'model = hf_reprlearn.pipeline("{token_classification.TASK}", model=MODEL)\n'
        'print(model("Angela Merkel visited Lisbon."))',
        _tagger_summary,
        _tagger_scores,
        _tagger_limits,
    ),
    translation.TASK: CardParts(
        translation.TASK,
        f'model = hf_reprlearn.pipeline("{translation.TASK}", model=MODEL)\nprint(model("A man is playing a guitar."))',
        translation_card.summary,
        translation_card.scores,
        translation_card.limits,
    ),
    **{
        task: CardParts(
            task if task in (CAUSAL, MASKED) else "feature-extraction",
            usage,
            pretraining_card.summary,
            pretraining_card.scores,
            pretraining_card.limits,
        )
        for task, usage in pretraining_card.USAGES.items()
    },
    **{
        task: CardParts(
            "tabular-classification" if task == NUMERIC_CLASSIFICATION else "feature-extraction",
            usage,
            autoencoder_card.summary,
            _text_scores if task == NUMERIC_CLASSIFICATION else autoencoder_card.scores,
            autoencoder_card.limits,
        )
        for task, usage in autoencoder_card.USAGES.items()
    },
    **{
        task: CardParts(
            token_classification.TASK, usage, structure_card.summary, structure_card.scores, structure_card.limits
        )
        for task, usage in structure_card.USAGES.items()
    },
    word_vectors.TASK: CardParts(
        "feature-extraction",
        "vectors = hf_reprlearn.load_vectors(MODEL)\nword = vectors.words[len(vectors) // 50]\n"
        "print(word, vectors[word].shape, vectors.most_similar(word))",
        _vectors_summary,
        _vectors_scores,
        _vectors_limits,
    ),
}
