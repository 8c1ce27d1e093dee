"""How a model card says what a run started from."""

from typing import Any

from hf_reprlearn.hub.markdown import code


def origin(results: dict[str, Any]) -> str:
    frozen = results["data"].get("contextual_model")
    return _start(results) + (f" on a frozen copy of {code(frozen['source'])}" if frozen else "")


def _start(results: dict[str, Any]) -> str:
    if vectors := results["data"].get("word_vectors"):
        return (
            f"starting from the {'frozen ' * vectors['frozen']}word vectors of {code(vectors['source'])}, which cover "
            f"{vectors['coverage']:.1%} of the training text,"
        )
    return f"starting from {code(results['base_model'])}" if results["base_model"] else "from scratch"
