"""The pages of public functions and classes.

Each name links to its source, and the link's title is the name's full path. On the site,
`docs/hooks/docstrings.py` replaces such a link by one to the whole docstring.
"""

import inspect
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from transformers.utils import ModelOutput

import hf_reprlearn
from docs.templates.reference.markdown import ROOT, Pages, link_to, summary, table
from hf_reprlearn.analysis import plots
from hf_reprlearn.modeling.registry import ARCHITECTURES, PREFIX
from hf_reprlearn.tasks.registry import all_tasks

Names = dict[str, Any]
"""Objects by the path under which a user imports them."""

_SHOWN_IN = ("README.md", "docs/*.md", "docs/details/*.md", "examples/*.py", "notebooks/*.ipynb")
_IMPORT = re.compile(r"from (hf_reprlearn\.[\w.]+) import (\([^)]+|[\w, ]+)")
_PATH = re.compile(r"hf_reprlearn(?:\.\w+){2,}")


def pages() -> Pages:
    root = _exported(hf_reprlearn)
    modules = {name: _exported(each) for name, each in _where(root, inspect.ismodule).items()}
    modules[plots.__name__] = {f"{plots.__name__}.{draw.__name__}": draw for draw in plots.KINDS.values()}
    models = {
        name.removeprefix(PREFIX): _where(root, (config_class, *models.values()).__contains__)
        for name, (config_class, models) in sorted(ARCHITECTURES.items())
    }
    classes = _without(_where(root, inspect.isclass), *models.values())
    models["Auto classes"] = _where(classes, lambda cls: cls.__name__.startswith("Auto"))
    collators = _where(classes, lambda cls: cls.__name__.endswith("Collator"))
    shown = _without({path: pkgutil.resolve_name(path) for path in sorted(_shown_paths())}, root, *modules.values())
    shown = _where(shown, callable)
    of_tasks = _own(task.pipeline_class for task in all_tasks().values() if task.pipeline_class)
    pipelines = _without(_where(of_tasks, lambda cls: not cls.refusal), root, shown)
    returned = (getattr(each, "__annotations__", {}).get("return") for each in root.values())
    results = _without(_own([*filter(inspect.isclass, returned), *_subclasses(ModelOutput)]), root, shown, pipelines)
    return {
        "functions": _page(
            "Functions",
            "Import these from `hf_reprlearn`. Most [commands](commands.md) have a function of the same name.",
            {
                "All functions": _without(
                    _where(root, lambda each: not inspect.ismodule(each)), classes, *models.values()
                )
            },
        ),
        "models": _page(
            "Models and configs",
            "Import these from `hf_reprlearn`. Each section is a `model_type`. A model takes `forward` from the "
            "mixin of its head, and a config further fields from its [base classes](extending.md#base-classes).",
            models,
        ),
        "classes": _page(
            "Other classes",
            "Import these from `hf_reprlearn`, for example to train with the stock `Trainer`.",
            {"Tokenizing, training and predicting": _without(classes, collators, models["Auto classes"])}
            | {"Collators": collators},
        ),
        "pipelines": _page(
            "Pipelines and results",
            "You need not import these. `hf_reprlearn.pipeline` builds the pipeline of a model's task, and models and "
            "functions return the others.",
            {"Pipelines": pipelines, "Outputs and results": results},
        ),
        "modules": _page(
            "Layers, metrics and plots", "Import these from the module that heads their section.", modules
        ),
        "extending": _page(
            "Extension points",
            "What the guides and examples import from deeper modules, as to [add a model](../adding-a-model.md) or "
            "[a task](../adding-a-task.md), and the classes that the public ones inherit from.",
            {"Used in the guides": shown, "Base classes": _bases(root, shown, pipelines, results, *modules.values())},
            full_paths=True,
        ),
    }


def _exported(module: Any) -> Names:
    return {f"{module.__name__}.{name}": getattr(module, name) for name in sorted(module.__all__)}


def _where(names: Names, test: Callable[[Any], bool]) -> Names:
    return {path: each for path, each in names.items() if test(each)}


def _without(names: Names, *others: Names) -> Names:
    taken = {id(each) for other in others for each in other.values()}
    return _where(names, lambda each: id(each) not in taken)


def _shown_paths() -> Iterator[str]:
    """Yield what the guides, examples and notebooks name below the package's root."""
    for text in (path.read_text("utf-8") for pattern in _SHOWN_IN for path in ROOT.glob(pattern)):
        for module, names in _IMPORT.findall(text):
            yield from (f"{module}.{name}" for name in re.findall(r"(\w+)(?: as \w+)?", names))
        yield from _PATH.findall(text)


def _bases(*groups: Names) -> Names:
    bases = (base for group in groups for cls in group.values() for base in getattr(cls, "__mro__", ()))
    return _without(_own(bases), *groups)


def _subclasses(cls: type) -> list[type]:
    return [each for child in cls.__subclasses__() for each in (child, *_subclasses(child))]


def _own(classes: Iterable[type]) -> Names:
    """Keep the classes that this package defines, in the order of their paths."""
    found = {_defined_as(cls): cls for cls in classes}
    return {path: found[path] for path in sorted(found) if re.match(r"hf_reprlearn\.(?!.*private_api)", path)}


def _defined_as(named: Any) -> str:
    return f"{named.__module__}.{named.__qualname__}"


def _page(title: str, opening: str, sections: dict[str, Names], full_paths: bool = False) -> list[str]:
    blocks = [f"# {title}", opening]
    for heading, names in sections.items():
        rows = [
            (_link(path if full_paths else path.split(".")[-1], each), summary(each)) for path, each in names.items()
        ]
        blocks += [f"## {heading}", table(("Name", "Summary"), rows)]
    return blocks


def _link(text: str, named: Any) -> str:
    return f'[`{text}`]({link_to(inspect.getfile(inspect.unwrap(named)))} "{_defined_as(named)}")'
