"""The public classes and functions, and the methods of those classes that users call."""

import inspect

import hf_reprlearn
from hf_reprlearn.analysis import plots
from hf_reprlearn.tasks.registry import all_tasks

# The other methods without an underscore are hooks for subclasses and for transformers. Add a name here when the docs
# begin to show it.
USER_METHODS = {
    *("forward", "generate", "__call__", "push_to_hub"),
    *("from_pretrained", "from_config", "from_encoder_pretrained", "from_hub", "from_words"),
    *("for_tokenizer", "for_corpus", "fit_scaling", "inherit_vectors", "single_task"),
    *("with_words", "with_features", "without_features", "heaviest_features", "heaviest_transitions"),
    *("encode", "decode", "reconstruct", "sample", "interpolate"),
    *("log_likelihood", "log_marginals", "marginals", "nbest"),
    *("train", "lookup", "similarity", "most_similar", "score", "best_tags"),
}
# These have such a name, and are steps of the library's own work.
_INTERNAL = {
    "CoreferenceCollator.encode",
    "QuestionAnsweringMixin.encode",
    "BidafForQuestionAnswering.encode",
    "Tagger.decode",
    "WordEmbedding.train",
}


def is_ours(each):
    return getattr(each, "__module__", "").partition(".")[0] == "hf_reprlearn"


def own_bases(cls):
    return [base for base in cls.__mro__ if is_ours(base)]


def methods_of(cls):
    """Yield the user methods that `cls` defines or inherits from a class of ours, without their decorators."""
    for name in USER_METHODS:
        method = inspect.unwrap(getattr(cls, name, None))
        method = getattr(method, "__func__", method)
        if inspect.isfunction(method) and is_ours(method) and method.__qualname__ not in _INTERNAL:
            yield method


def _by_name(objects):
    return sorted(set(objects), key=lambda each: (each.__module__, each.__qualname__))


_LISTED = [
    getattr(module, name) for module in (hf_reprlearn, hf_reprlearn.nn, hf_reprlearn.metrics) for name in module.__all__
]
_OF_TASKS = [task.pipeline_class for task in all_tasks().values()]

CLASSES = _by_name(filter(inspect.isclass, _LISTED))
PIPELINES = _by_name(each for each in _OF_TASKS if is_ours(each) and not each.refusal)
FUNCTIONS = _by_name([*filter(inspect.isfunction, _LISTED), *plots.KINDS.values()])
METHODS = _by_name(method for cls in (*CLASSES, *PIPELINES) for method in methods_of(cls))
