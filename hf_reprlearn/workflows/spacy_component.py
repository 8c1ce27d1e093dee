"""A model or an export as a component of a spaCy pipeline. `reprlearn_spacy.py`, beside the package, is its factory."""

import os
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from spacy.pipeline import Pipe
from spacy.tokens import Doc

from hf_reprlearn.errors import INSTALL, UserError, suggestion
from hf_reprlearn.runtime.texts import in_groups
from hf_reprlearn.tasks.exported_predictor import exported_predictor
from hf_reprlearn.tasks.imports import imported, is_deferred
from hf_reprlearn.tasks.registry import flags_by_task
from hf_reprlearn.tasks.spacy_docs.base import DocAnnotator, Placement, annotator_of, register_extensions
from hf_reprlearn.workflows.spacy_files import copied_sources, copy_sources
from reprlearn_spacy import build_component


class ModelComponent(Pipe):
    """Runs a model on the text of each `Doc`, and has the `DocAnnotator` of its task write the result there.

    The model is loaded at its first use, because `spacy.load` builds a component before it says where its files are.

    Args:
        name: The component's name in the pipeline.
        loading: The `model`, `task`, `head_name`, `revision` and `device` of `hf_reprlearn.pipeline`.
        parameters: Those of the model's pipeline.
        placement: The fields of `Placement`.
    """

    def __init__(self, name: str, loading: dict[str, Any], parameters: dict[str, Any], placement: dict[str, Any]):
        _check_parameters(parameters)
        register_extensions()
        self.name, self._arguments, self._process = name, (loading, parameters, placement), os.getpid()
        self._options = {key: value for key, value in loading.items() if value is not None} | parameters
        self._placement = Placement(**placement)
        sources = {key: value for key, value in self._options.items() if key == "model" or key.endswith("_file")}
        self._named = {key: name for key, name in sources.items() if name and isinstance(name, str)}
        paths = {key: Path(name).expanduser().absolute() for key, name in self._named.items()}
        self._paths = {key: str(path) for key, path in paths.items() if path.exists()}

    @cached_property
    def annotator(self) -> DocAnnotator:
        """What annotates with the loaded model. Its `predictor` is the model's pipeline."""
        options = self._options | self._paths
        if (predictor := exported_predictor(**options)) is None:
            if is_deferred():
                raise UserError(
                    f"Without torch and transformers, {options['model']} must be an export, run on the CPU for its own "
                    f"task. For any other model, {INSTALL}."
                )
            predictor = imported("hf_reprlearn.tasks.pipeline_loading", "pipeline")(**options)
        return annotator_of(predictor, self._placement)

    def __call__(self, doc: Doc) -> Doc:
        self._prepared()([doc])
        return doc

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        """Annotate a stream, in order. The model sorts each `batch_size` documents into batches of similar length."""
        annotate = self._prepared()
        for docs in in_groups(stream, batch_size):
            try:
                annotate(docs)
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs

    def _prepared(self) -> DocAnnotator:
        """A worker that `n_process` has forked lacks the threads that torch has started, and would wait for them."""
        if os.getpid() != self._process and (torch := sys.modules.get("torch")):
            torch.set_num_threads(1)
        return self.annotator

    def score(self, examples: Iterable[Any], **options: Any) -> dict[str, Any]:
        """Return spaCy's own scores of what this component sets, for `nlp.evaluate`."""
        return self.annotator.score(list(examples))

    def to_disk(self, path: str | os.PathLike[str], *, exclude: Iterable[str] = ()) -> None:
        """Copy a local model, and the files that the parameters name, into the saved pipeline."""
        self._prepared()  # which refuses what could not be loaded again
        copy_sources(Path(path), self._named, self._paths)

    def from_disk(self, path: str | os.PathLike[str], *, exclude: Iterable[str] = ()) -> "ModelComponent":
        """Take the saved pipeline's copies in place of the originals, and load the model."""
        self._paths |= copied_sources(Path(path), self._named)
        self.__dict__.pop("annotator", None)
        self._prepared()
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle has the place of the model, and not its weights."""
        state = {key: value for key, value in vars(self).items() if key in ("_paths", "error_handler")}
        return build_component, (self.name, *self._arguments), state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)


def _check_parameters(parameters: Iterable[str]) -> None:
    """Refuse what no pipeline takes. A config is saved and passed on, so it may hold no token and trust no code."""
    known = {name for task in flags_by_task().values() for name in (task["parameters"] or {"help": ()})["help"]}
    if unknown := set(parameters) - known:
        name = min(unknown)
        hint = " For a private model, set HF_TOKEN or run `hf auth login`." if name.endswith("token") else ""
        raise UserError(f"`parameters` has {name!r:.60}, which no pipeline takes.{hint or suggestion(name, known)}")
