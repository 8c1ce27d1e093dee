"""The `reprlearn` command. It lives beside the package, so that it imports torch only when it has to."""

import argparse
import importlib
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Sequence

COMMANDS = {
    "recipes": ("commands.recipes", "list the recipes, with their recorded score and cost"),
    "train": ("commands.train", "train a model from a recipe"),
    "distill": ("commands.distill", "train a small model on what a large one predicts"),
    "evaluate": ("commands.evaluate", "score a model on a file or a data set"),
    "predict": ("commands.predict", "run a model on texts, a file or standard input"),
    "label": ("tasks.tagging.label_command", "label raw text partly with a list of names, to train a tagger on"),
    "rerank": ("tasks.translation.rerank_command", "choose among another system's translations with a model's scores"),
    "sample": ("tasks.autoencoding.sample_command", "draw texts or vectors from a VAE, or interpolate between two"),
    "imitate": (
        "tasks.field_generation.imitate_command",
        "pair real texts with a generator's, to train a detector",
    ),
    "embed": ("commands.embed", "print the vectors of words or texts, or their nearest words"),
    "compare": (
        "commands.compare",
        "train a ladder of models on your data, and recommend the cheapest that is good enough",
    ),
    "probe": ("commands.probe", "find out what each layer of an encoder knows"),
    "plot": ("commands.plot", "draw attention, alignments, training curves, projections and more"),
    "convert": (
        "commands.convert",
        "turn a word2vec, GloVe or fastText file into a model, or a model into such a file",
    ),
    "export": ("commands.export", "write a model for ONNX or CTranslate2, to run it without torch"),
    "push": ("commands.push", "publish a model on the Hub"),
}
"""The module of each command, within the package, and its summary."""

VARIANTS = dict.fromkeys(
    [("predict", "--submission_dir"), ("predict", "--task_name")], "tasks.classification.submission_command"
)
"""The module that runs a command in place of its own, if this flag is given."""

_HEAVY_PACKAGES = ("hf_reprlearn", "hf_reprlearn.tokenization")


def defer_imports() -> None:
    """Let the modules of these packages be imported without their `__init__.py`, which `heavy_imports` runs later."""
    packages = []
    for name in _HEAVY_PACKAGES:
        if (spec := importlib.util.find_spec(name)) is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        packages.append(sys.modules.setdefault(name, importlib.util.module_from_spec(spec)))
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, packages[-1])
    vars(packages[0])["_deferred"] = packages


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for a user's mistake, 130 after Ctrl-C.

    Without `argv` the process is the command's own, and the library is imported only as far as the command needs it.
    """
    if argv is None and "hf_reprlearn" not in sys.modules:
        defer_imports()
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="reprlearn",
        description="Train, score and run the models of hf_reprlearn.",
        epilog="`reprlearn COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=importlib.metadata.version("hf_reprlearn"))
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    command = parser.parse_args(argv[:1] or ["--help"]).command
    flags = ((command, argument.partition("=")[0]) for argument in argv[1:])
    module = next((VARIANTS[each] for each in flags if each in VARIANTS), COMMANDS[command][0])
    try:
        return importlib.import_module("hf_reprlearn.commands").run(command, f"hf_reprlearn.{module}", argv[1:])
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


if __name__ == "__main__":
    sys.exit(main())
