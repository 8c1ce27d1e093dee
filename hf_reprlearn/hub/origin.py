"""How a model card says what a run started from, and where it stopped."""

from typing import Any

from hf_reprlearn.hub.markdown import code


def origin(results: dict[str, Any]) -> str:
    frozen = results["data"].get("contextual_model")
    return _start(results) + (f" on a frozen copy of {code(frozen['source'])}" if frozen else "")


def _start(results: dict[str, Any]) -> str:
    if vectors := results["data"].get("word_vectors"):
        kind = "frozen word vectors" if vectors["frozen"] else "word vectors"
        return (
            f"starting from the {kind} of {code(vectors['source'])}, which cover {vectors['coverage']:.1%} of the "
            "training text,"
        )
    return f"starting from {code(results['base_model'])}" if results["base_model"] else "from scratch"


def _was_chosen(results: dict[str, Any]) -> bool:
    return results.get("best_step") is not None or bool(results.get("averaging"))


def checkpoint(results: dict[str, Any]) -> str:
    if _was_chosen(results):
        return "The checkpoint was chosen on the validation data alone."
    return "The weights are those of the last step."


def one_run(results: dict[str, Any]) -> str:
    return f"The scores are those of one run. {checkpoint(results)}"


def untested(results: dict[str, Any]) -> list[str]:
    """Return the limit of a run without test data."""
    if "test" in results["metrics"]:
        return []
    optimistic = " The validation scores chose the checkpoint, so they are optimistic." if _was_chosen(results) else ""
    return [f"There was no test data.{optimistic}"]
