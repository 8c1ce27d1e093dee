"""Running the examples of a page in order, as a reader would, but with tiny data, recipes and Hub models."""

import contextlib
import io
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import yaml

from hf_reprlearn.training.recipe.catalogue import bundled_recipes, read_recipe
from reprlearn_cli import main
from tests.loopback_hub import USER

ROOT = Path(__file__).parents[2]
PAGES = {"README": ROOT / "README.md"} | {
    path.relative_to(ROOT / "docs").with_suffix("").as_posix(): path
    for path in sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("docs/details/*.md")])
}

_BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_BODY = r"((?:(?!```).*\n)*)"
_WITH_OUTPUT = re.compile(rf"^```(?:sh|python)\n{_BODY}```\n(?:(?!```|#).*\n)*```text\n{_BODY}```$", re.MULTILINE)
_TINY = {
    **dict.fromkeys(("hidden_size", "embedding_size", "intermediate_size", "num_sampled"), 8),
    **{"num_hidden_layers": 1, "num_decoder_layers": 1, "num_attention_heads": 2, "char_num_filters": 4},
    **{"char_filter_counts": [4, 4], "num_buckets": 100, "max_vocab_size": 300, "block_size": 16, "num_beams": 2},
    **{"hidden_sizes": [8], "num_importance_samples": 2, "arc_size": 8, "relation_size": 4},
    **{"integration_size": 8, "input_projection_size": 8},
}


def blocks(page):
    return _BLOCK.findall(page.read_text(encoding="utf-8"))


def shown_outputs(text):
    """Return the output that a page shows after an example, under the example's code."""
    return dict(_WITH_OUTPUT.findall(text))


def write_tiny_recipes(folder):
    for name in bundled_recipes():
        values = read_recipe(name).values
        values = {key: _TINY.get(key, value) if value else value for key, value in values.items()} | {"max_steps": 2}
        values |= {"char_kernel_sizes": [2, 3]} if "char_filter_counts" in values else {}
        if values.get("dataset_name") in ("glue", "mnist", "cifar10"):  # which would come from the Hub
            values["data_dir"] = values["dataset_name"]
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(values), encoding="utf-8")


def run_page(page, files, on_hub):
    """Run the examples, and return what each printed, under its code.

    `files` makes what a page speaks of, when it is first named. `on_hub` runs a command against a loopback Hub.
    """
    names, outputs = {}, {}
    for language, code in blocks(page):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if language == "yaml":  # a whole recipe, or keys to add to one
                Path("both.yaml").write_text(code, encoding="utf-8")
                rest = "--train_file my.conll" * ("feature_templates" in code)
                files.provide(code + rest)
                assert main(["train", "both.yaml", "--dry_run", "--max_steps=2", *rest.split()]) == 0
            elif language == "python":
                files.provide(code)
                exec(compile(code, page.name, "exec"), names)
            else:
                for line in filter(None, code.replace("\\\n", "").splitlines()):
                    _run_line(shlex.split(line, comments=True), files, on_hub)
        outputs[code] = printed.getvalue()
    return outputs


def _run_line(words, files, on_hub):
    if words[0] == "make":
        assert f"\n{words[1]}: " in (ROOT / "Makefile").read_text()
    elif words[0] == "pip":
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        assert set(re.findall(r"\[(\w+)]", " ".join(words))) <= project["optional-dependencies"].keys()
    elif words[0] in ("torchrun", "accelerate") or "..." in words:  # tests/training/test_processes.py has these
        assert all((ROOT / word).is_file() for word in words if word.endswith(".yaml"))
    elif words[0] == "python":
        subprocess.run([sys.executable, *words[1:]], check=True, capture_output=True)
    elif words[:2] == ["reprlearn", "push"]:
        files.provide(words[2])
        status, _, message = on_hub("push", Path(words[2]).resolve(), words[3].replace("your-name", USER), *words[4:])
        assert status == 0, message
    else:
        words, target = (words[:-2], words[-1]) if words[-2] == ">" else (words, None)
        files.provide(re.sub(r"--output_\w+ \S+", "", " ".join(words[2:])))
        if words[1] == "compare":  # whose default recipes name Hub models
            files.provide(" ".join(name for name in bundled_recipes() if name.startswith("ladder/")))
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            assert words[0] == "reprlearn" and main(words[1:]) == 0, shlex.join(words)
        if target:
            Path(target).write_text(printed.getvalue(), encoding="utf-8")
        else:
            print(printed.getvalue(), end="")


class Files:
    """Makes a file or a folder, in the working folder, when an example names it and no earlier one has made it."""

    def __init__(self, makers):
        self.makers = makers

    def provide(self, code):
        words = set(re.findall(r"[\w./-]+", code))
        for recipe in words & bundled_recipes().keys():
            words |= {value for value in read_recipe(recipe).values.values() if isinstance(value, str)}
        for name in sorted(words & self.makers.keys()):
            if not (path := Path(name)).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                maker = self.makers[name]
                shutil.copytree(maker, path) if isinstance(maker, Path) else maker(path)
