"""The parts of a model card that depend on the model's task."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from hf_reprlearn.hub.markdown import code, table
from hf_reprlearn.modeling import token_classification, word_vectors
from hf_reprlearn.modeling.base import ReprlearnConfig

SCORES = ("f1", "precision", "recall", "accuracy", "spearmanr")


class CardParts(NamedTuple):
    """`usage` is Python that may use MODEL. The functions return Markdown paragraphs, or the items of a list."""

    pipeline_tag: str
    usage: str
    summary: Callable[[ReprlearnConfig, dict[str, Any]], list[str]]
    scores: Callable[[dict[str, Any]], list[str]]
    limits: Callable[[ReprlearnConfig, dict[str, Any]], list[str]]


def scored_sets(results: dict[str, Any]) -> Iterator[tuple[str, str | None, dict[str, Any]]]:
    """Yield each split's scores, with the name of their file if that is a test of word vectors."""
    for split, scores in results["metrics"].items():
        if "coverage" in scores:
            yield split, results["data"][split]["source"], scores
        elif scores.keys() & SCORES:
            yield split, None, scores
        else:
            yield from ((split, name, of_file) for name, of_file in scores.items())


def _origin(results: dict[str, Any]) -> str:
    if vectors := results["data"].get("word_vectors"):
        return (
            f"starting from the {'frozen ' * vectors['frozen']}word vectors of {code(vectors['source'])}, which cover "
            f"{vectors['coverage']:.1%} of the training text,"
        )
    return f"starting from {code(results['base_model'])}" if results["base_model"] else "from scratch"


def _tagger_summary(config: ReprlearnConfig, results: dict[str, Any]) -> list[str]:
    return [
        f"A {code(config.model_type)} model with a {code(config.head)} head for {code(config.task)}, trained "
        f"{_origin(results)} with hf_reprlearn. It has {results['parameters']:,} parameters.",
        f"Labels: {', '.join(map(code, config.labels))}.",
    ]


def _tagger_scores(results: dict[str, Any]) -> list[str]:
    split, last = list(results["metrics"].items())[-1]
    names = [name for name in SCORES if name in last]
    rows = [[name, *(f"{scores[score]:.4f}" for score in names)] for name, scores in results["metrics"].items()]
    notes = ["The scores are those of one run. The checkpoint was chosen without the test data."]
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
    if "test" not in results["metrics"]:
        limits.append("There was no test data. The validation scores chose the checkpoint, so they are optimistic.")
    if not config.document_context:
        limits.append("It was trained on single sentences, and is at its best when given those.")
    return limits


def _vectors_summary(config: ReprlearnConfig, results: dict[str, Any]) -> list[str]:
    return [
        f"A {code(config.model_type)} model with vectors of {config.embedding_size} dimensions for "
        f"{config.vocab_size - len(config.special_ids):,} words, trained {_origin(results)} with hf_reprlearn."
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


PARTS = {
    token_classification.TASK: CardParts(
        token_classification.TASK,
        f'model = hf_reprlearn.pipeline("{token_classification.TASK}", model=MODEL)\n'
        'print(model("Angela Merkel visited Lisbon."))',
        _tagger_summary,
        _tagger_scores,
        _tagger_limits,
    ),
    word_vectors.TASK: CardParts(
        "feature-extraction",
        "vectors = hf_reprlearn.load_vectors(MODEL)\nword = vectors.words[len(vectors) // 50]\n"
        "print(word, vectors[word].shape, vectors.most_similar(word))",
        _vectors_summary,
        _vectors_scores,
        _vectors_limits,
    ),
}
