"""Write the pages whose figures come from `model_cards/`:  python docs/templates/render.py [--check]

docs/results.md is results.md.jinja. The README's table of architectures is architectures.md.jinja.
"""

import json
import re
import statistics
import sys
from functools import reduce
from pathlib import Path
from typing import Any

import jinja2

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
CARDS = ROOT / "model_cards"

_IN_README = re.compile(r"(?<=<!-- architectures: `make docs` writes this -->\n).*?(?=<!-- end -->)", re.DOTALL)


class Records:
    """Reads what was recorded, and remembers which of it a page has shown."""

    def __init__(self) -> None:
        self.runs = {path.parent.relative_to(CARDS).as_posix(): path for path in CARDS.rglob("results.json")}
        self.shown: set[str] = set()

    def run(self, name: str) -> dict[str, Any]:
        self.shown.add(name)
        return json.loads(self.runs[name].read_bytes())

    def score(self, name: str, *keys: str, split: str = "test") -> Any:
        return reduce(dict.__getitem__, keys, self.run(name)["metrics"][split])

    def cost(self, name: str) -> str:
        run = self.run(name)
        return f"{run['train_seconds'] / 60:.1f} | {run['peak_memory_mb'] / 1000:.1f}"

    def not_run(self) -> list[str]:
        recipes = (
            path.relative_to(ROOT / "recipes").with_suffix("").as_posix() for path in ROOT.glob("recipes/**/*.yaml")
        )
        recorded = {json.loads(path.read_bytes())["recipe"] for path in self.runs.values()}
        for path in CARDS.glob("comparisons/*.json"):
            recorded |= {model["recipe"] for model in json.loads(path.read_bytes())["models"]}
        return sorted(set(recipes) - recorded)


def pages() -> dict[Path, str]:
    records = Records()
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {name: getattr(records, name) for name in ("run", "score", "cost", "not_run")}
    environment.globals["record"] = lambda name: json.loads((CARDS / f"{name}.json").read_bytes())
    environment.filters |= {"mean": statistics.fmean, "std": statistics.stdev}
    environment.filters["percent"] = lambda share, digits=2: f"{100 * share:.{digits}f}"
    environment.filters["fixed"] = lambda number, digits=2: f"{number:,.{digits}f}"
    results = environment.get_template("results.md.jinja").render()
    if missing := sorted(records.runs.keys() - records.shown):
        raise SystemExit(f"results.md.jinja does not show {', '.join(missing)}.")
    table, readme = environment.get_template("architectures.md.jinja").render(), ROOT / "README.md"
    return {ROOT / "docs/results.md": results, readme: _IN_README.sub(lambda _: table, readme.read_text("utf-8"))}


def main() -> None:
    for path, text in pages().items():
        if sys.argv[1:] != ["--check"]:
            path.write_text(text, encoding="utf-8")
        elif path.read_text("utf-8") != text:
            raise SystemExit(f"{path.name} is not what model_cards/ and docs/templates/ give. Run `make docs`.")


if __name__ == "__main__":
    main()
