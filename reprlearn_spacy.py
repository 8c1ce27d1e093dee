"""The factory of the spaCy component "reprlearn".

spaCy imports this module, through an entry point, for every pipeline that anybody builds. So it lives beside the
package, which it imports only once the component is asked for.
"""

import importlib.util
import sys
from typing import Any

from spacy.language import Language

DEFAULT_CONFIG: dict[str, Any] = {
    "task": None,
    "head_name": None,
    "revision": None,
    "device": "cpu",
    "parameters": {},
    "spans_key": None,
    "set_ents": True,
    "overwrite_ents": False,
    "cats_prefix": "",
}


@Language.factory("reprlearn", default_config=DEFAULT_CONFIG, retokenizes=True)
def make_component(
    nlp: Language,
    name: str,
    model: str,
    task: str | None,
    head_name: str | None,
    revision: str | None,
    device: str | int,
    parameters: dict[str, Any],
    spans_key: str | None,
    set_ents: bool,
    overwrite_ents: bool,
    cats_prefix: str,
) -> Any:
    """Build the component. docs/details/spacy.md describes its config."""
    loading = {"model": model, "task": task, "head_name": head_name, "revision": revision, "device": device}
    placement = {"set_ents": set_ents, "overwrite_ents": overwrite_ents, "cats_prefix": cats_prefix}
    return build_component(name, loading, parameters, placement | {"spans_key": spans_key or name})


def build_component(*arguments: Any) -> Any:
    """Return the `ModelComponent` of these arguments. A process that unpickles one calls this too.

    Where torch or transformers is not installed, the package is imported only as far as an export needs it. Elsewhere
    all of it is: spaCy has then imported torch already, and the user's own `import hf_reprlearn` must find it whole.
    """
    if "hf_reprlearn" not in sys.modules and not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        from reprlearn_cli import defer_imports

        defer_imports()
    from hf_reprlearn.workflows.spacy_component import ModelComponent

    return ModelComponent(*arguments)
