"""Measure how time and memory grow with the corpus, and print a Markdown table.

    python benchmarks/scaling.py eng.train [--time_factor 10] [--memory_factor 100]

The corpus is repeated, and each job runs as a command in a new process, at one copy and at many. The model is tiny, so
that the handling of data is what shows. Times leave out what a command takes for its imports.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import hf_reprlearn

TINY = "--embedding_size 16 --char_num_filters 0 --hidden_size 16 --per_device_train_batch_size 128 --overwrite"

# Run in the command's process, since a child inherits its parent's peak in `getrusage`.
MEASURED = """
import sys, time, hf_reprlearn.training.sweep, hf_reprlearn.workflows.prediction, reprlearn_cli
def peak(): return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) / 1000
imported, start = peak(), time.perf_counter()
status = reprlearn_cli.main(sys.argv[1:])
print(time.perf_counter() - start, peak(), peak() - imported, file=open("measured", "w"))
sys.exit(status)
"""


def measure(command: str, folder: Path) -> list[float]:
    """Return a command's seconds, its peak memory in MB, and how much of that came after the imports."""
    subprocess.run(
        [sys.executable, "-c", MEASURED, *command.split()], cwd=folder, stdout=subprocess.DEVNULL, check=True
    )
    return [float(number) for number in (folder / "measured").read_text().split()]


def write_copies(corpus: list[dict], copies: int, folder: Path) -> None:
    columns = "".join("".join(map("{} {}\n".format, row["tokens"], row["tags"])) + "\n" for row in corpus)
    text = "".join(" ".join(row["tokens"]) + "\n" for row in corpus)
    for suffix, content in (("conll", columns), ("txt", text)):
        with (folder / f"{copies}.{suffix}").open("w", encoding="utf-8") as file:
            file.writelines(content for _ in range(copies))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure how time and memory grow with the corpus (Linux only).")
    parser.add_argument("train_file", help="a tagged corpus, such as CoNLL-2003's eng.train")
    parser.add_argument("--time_factor", type=int, default=10, help="copies for the jobs that train a whole epoch")
    parser.add_argument("--memory_factor", type=int, default=100, help="copies for streamed reading and for predict")
    arguments = parser.parse_args()
    train = f"train quickstart --train_file {{}}.conll --validation_file validation.conll --output_dir out {TINY}"
    jobs = {
        "`train`, one epoch": (f"{train} --num_train_epochs 1", arguments.time_factor),
        "`train --streaming`, reading and 1,000 steps": (
            f"{train} --streaming --max_steps 1000",
            arguments.memory_factor,
        ),
        "`predict`": ("predict out --input_file {}.txt", arguments.memory_factor),
    }
    corpus = hf_reprlearn.load_corpus(arguments.train_file).to_list()
    print(f"One copy: {len(corpus):,} sentences, {sum(len(row['tokens']) for row in corpus):,} words.\n")
    print("| Job | Copies | Seconds | Peak memory, MB | Above the imports, MB |")
    print("|---|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_copies(corpus[:100], 1, folder)
        (folder / "1.conll").rename(folder / "validation.conll")
        for copies in {1, arguments.time_factor, arguments.memory_factor}:
            write_copies(corpus, copies, folder)
        measure(f"{train} --max_steps 1".format(1), folder)  # compiles the CRF's kernels
        for job, (command, copies) in jobs.items():
            pairs = zip(measure(command.format(1), folder), measure(command.format(copies), folder), strict=True)
            cells = [f"{one:,.1f} → {many:,.1f} ({many / one:.2f}x)" for one, many in pairs]
            print(f"| {job} | 1 → {copies} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
