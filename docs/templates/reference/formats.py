"""The page of the file formats that are read, written and refused."""

import pkgutil
from collections import defaultdict
from importlib import import_module
from types import ModuleType

from docs.templates.reference.markdown import Pages, codes, link_to, prose, summary, table
from hf_reprlearn import formats
from hf_reprlearn.formats.kinds import _KINDS
from hf_reprlearn.formats.registry import _BUILT_IN
from hf_reprlearn.tasks.registry import flags_by_task


def pages() -> Pages:
    found = pkgutil.walk_packages(formats.__path__, f"{formats.__name__}.")
    modules = [import_module(each.name) for each in found if not each.ispkg]
    readers = {module.FORMAT.name: module for module in modules if hasattr(module, "FORMAT")}
    registered = [
        (_link(each.name, readers[each.name]), summary(readers[each.name]), codes(each.suffixes))
        for each in reversed(_BUILT_IN)
    ]
    written = defaultdict(list)
    for task, flags in flags_by_task().items():
        for name in flags["formats"]:
            written[name].append(task)
    others = {
        each.__name__.removeprefix(f"{formats.__name__}."): each for each in modules if each not in readers.values()
    }
    blocks = [
        "# Readers and writers",
        "[Supported formats](../formats.md) has a sample of each layout that a task reads. Here are the readers.",
        "## Registered formats",
        "A suffix in this table decides a file's format. Otherwise the formats are asked from top to bottom "
        "whether they recognise the file's name or first lines, and if none does, the task decides. You can "
        "[add a format](../file-formats.md#adding-a-format).",
        table(("Format", "What it is", "Suffixes that decide"), registered),
        "## Output formats",
        "The values of `reprlearn predict --output_format`.",
        table(("Format", "Tasks"), ((f"`{name}`", codes(tasks)) for name, tasks in written.items())),
        "## Files that are refused",
        "These are known by their suffix or their first bytes, so that the message can say what to do.",
        table(
            ("File", "Suffixes", "Advice"),
            ((prose(kind.name), codes(kind.suffixes.split()), prose(kind.advice)) for kind in _KINDS),
        ),
        "## Other readers and their parts",
        "The rest of `hf_reprlearn.formats`: archives, workbooks, annotation tools' layouts, vector files and lists.",
        table(("Module", "What it does"), ((_link(name, each), summary(each)) for name, each in others.items())),
    ]
    return {"formats": blocks}


def _link(text: str, module: ModuleType) -> str:
    return f"[`{text}`]({link_to(str(module.__file__))})"
