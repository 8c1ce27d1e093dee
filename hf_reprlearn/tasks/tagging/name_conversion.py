"""Saving a name list with a tagger that is already trained."""

from dataclasses import dataclass
from typing import Any, ClassVar

from hf_reprlearn.modeling.configuration import label_names
from hf_reprlearn.modeling.token_classification import TASK
from hf_reprlearn.options import option
from hf_reprlearn.runtime.name_constraints import listed_tags
from hf_reprlearn.tasks.loading import Loaded, load_config, load_model, load_tokenizer
from hf_reprlearn.tasks.registry import outline_named
from hf_reprlearn.text.name_list import save_names


@dataclass(kw_only=True)
class NameListConversion:
    """The flag of `reprlearn convert` that copies a tagger with a name list. Calling it converts a source."""

    chosen_by: ClassVar[str] = "names_file"
    keeps_weights: ClassVar[bool] = True

    names_file: str | None = option("Copy a tagger, with this list of names in place of any other. 'none' removes it.")

    def __call__(self, source: str, revision: str | None) -> tuple[dict[str, Any], Loaded]:
        """Return a summary, and the model and tokenizer to save. A stock tokenizer stays one."""
        load_config(source, revision=revision)  # which refuses an export
        task, model, words = load_model(source, device="cpu", task=outline_named(TASK), revision=revision)
        tags = listed_tags(self.names_file, label_names(model.config), words)
        tokenizer = load_tokenizer(source, model.config, needs_words=False, revision=revision)
        save_names(tokenizer.init_kwargs, tags.names if tags else None)
        summary = {"listed_names": tags.names.size, "types": tags.names.types} if tags else {"listed_names": 0}
        return summary, Loaded(task, model, tokenizer)
