"""Write the pages whose figures come from records:  python docs/templates/render.py [--check]

The records are in `model_cards/`, `benchmarks/records/` and `tests/gpu/`. Each template is a page or a picture of
docs/, or a table of the README.
"""

import json
import math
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
GPU_RECORD = ROOT / "tests/gpu/record.json"

_PAGES = ("included-models", "results", "performance", "gpus", "confidence", "few-shot")
_IN_README = re.compile(r"(<!-- (\w+): `make docs` writes this -->\n).*?(?=<!-- end -->)", re.DOTALL)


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


class Benchmarks:
    """The comparisons by their job, each with the machine that it ran on."""

    def __init__(self) -> None:
        self.by_job: dict[str, dict[str, Any]] = {}
        for path in sorted(ROOT.glob("benchmarks/records/*.json")):
            record = json.loads(path.read_bytes()) | {"module": path.stem}
            if (record["scale"], record["device"]) != (1, "cpu"):
                raise SystemExit(f"{path.name} is not of the usual size on the CPU, which the pages describe.")
            self.by_job |= {each["job"]: record | each for each in record["comparisons"]}

    def ratios(self, job: str, peer: str) -> list[float]:
        sides = self.by_job[job]["sides"]
        return [ours / theirs for ours, theirs in zip(sides["Ours"]["speeds"], sides[peer]["speeds"], strict=True)]

    def machines(self) -> list[dict[str, Any]]:
        """Return each machine with the jobs that it ran. The machine with the most jobs comes first."""
        machines: dict[str, dict[str, Any]] = {}
        for job, record in self.by_job.items():
            machine = {key: record[key] for key in ("cpu", "threads", "versions", "peer_versions")}
            machines.setdefault(json.dumps(machine), machine | {"jobs": []})["jobs"].append(job)
        return sorted(machines.values(), key=lambda machine: -len(machine["jobs"]))


def gpu_run() -> dict[str, Any] | None:
    """Return the record of `make test-gpu`, if it has run on a GPU."""
    if not GPU_RECORD.exists():
        return None
    record = json.loads(GPU_RECORD.read_bytes())
    if record["rehearsal"] or record["partial"] or record["device"] != "cuda":
        raise SystemExit(f"{GPU_RECORD.name} is of a rehearsal or of a part of `make test-gpu`. Remove it.")
    return record


def rounded(number: float) -> str:
    """Three digits, or all before the point."""
    return f"{number:,.{0 if number >= 100 else 1 if number >= 10 else 2}f}"


def pages() -> dict[Path, str]:
    records, benchmarks = Records(), Benchmarks()
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {name: getattr(records, name) for name in ("run", "score", "cost", "not_run")}
    environment.globals["record"] = lambda name: json.loads((CARDS / f"{name}.json").read_bytes())
    environment.globals |= {
        "benchmarks": benchmarks.by_job,
        "ratios": benchmarks.ratios,
        "machines": benchmarks.machines,
    }
    environment.filters |= {"mean": statistics.fmean, "median": statistics.median, "std": statistics.stdev}
    environment.globals["gpu_run"] = gpu_run()
    environment.filters |= {"rounded": rounded, "log10": math.log10}
    environment.filters["over"] = lambda ours, theirs: [own / other for own, other in zip(ours, theirs, strict=True)]
    environment.filters["percent"] = lambda share, digits=2: f"{100 * share:.{digits}f}"
    environment.filters["fixed"] = lambda number, digits=2: f"{number:,.{digits}f}"

    def render(name: str) -> str:
        return environment.get_template(f"{name}.md.jinja").render()

    written = {ROOT / f"docs/{name}.md": render(name) for name in _PAGES}
    written[ROOT / "docs/pictures/taggers.svg"] = environment.get_template("taggers.svg.jinja").render()
    if missing := sorted(records.runs.keys() - records.shown):
        raise SystemExit(f"results.md.jinja does not show {', '.join(missing)}.")
    readme = ROOT / "README.md"
    return written | {readme: _IN_README.sub(lambda found: found[1] + render(found[2]), readme.read_text("utf-8"))}


def main() -> None:
    for path, text in pages().items():
        if sys.argv[1:] != ["--check"]:
            path.write_text(text, encoding="utf-8")
        elif path.read_text("utf-8") != text:
            raise SystemExit(f"{path.name} is not what the records and docs/templates/ give. Run `make docs`.")


if __name__ == "__main__":
    main()
