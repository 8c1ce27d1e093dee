"""What a tagger learns from raw text that a name list has labelled:  python -m benchmarks.partial_labels CONLL2003

The list has the names of the first half of CoNLL-2003's training split, and the raw text is the second half. Any
labelled sentences are from the first. Each model is `quickstart` after three epochs, or 25 of those sentences alone.
It is scored on the validation split, which has no part in its training.
"""

import calendar
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

import hf_reprlearn
from benchmarks.name_list import names_in, write_names
from hf_reprlearn.metrics.tagging import score_tags
from hf_reprlearn.tasks.tagging import label_command

LABELLED = 200


def main(data: Path, folder: Path) -> None:
    train, dev = (hf_reprlearn.load_corpus(next(data.glob(f"eng.{name}*"))) for name in ("train", "testa"))
    rows = train.to_list()
    first, second = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    names = write_names(folder / "names.csv", names_in(first))
    few = "".join(
        "".join(f"{word}\t{tag}\n" for word, tag in zip(row["tokens"], row["tags"], strict=True)) + "\n"
        for row in random.Random(0).sample(first, LABELLED)
    )

    def labelled(texts: list[dict[str, Any]], outside: str) -> str:
        raw, out = folder / "raw.txt", folder / "partly.conll"
        raw.write_text("".join(f"{' '.join(row['tokens'])}\n" for row in texts), encoding="utf-8")
        files = [f"--input_file={raw}", f"--names_file={names}", f"--output_file={out}", "--overwrite"]
        label_command.main([*files, f"--outside={outside}", "--split_into=lines"])
        return out.read_text(encoding="utf-8")

    def report(name: str, conll: str, epochs: int = 3) -> None:
        (file := folder / "train.conll").write_text(conll, encoding="utf-8")
        run: dict[str, Any] = {"num_train_epochs": epochs, "validation_fraction": 0, "overwrite": True}
        model, tokenizer, _ = hf_reprlearn.train("quickstart", train_file=file, output_dir=folder / "out", **run)
        tagged = (hf_reprlearn.Tagger(model, tokenizer, names_file=file)(list(dev["tokens"])) for file in (None, names))
        scores = (score_tags([each.tags for each in own], list(dev["tags"])) for own in tagged)
        print(f"| {name} |", *(f"{100 * own['f1']:.1f} |" for own in scores), flush=True)

    print("| Training data | F1 | F1 with the list |\n|---|---:|---:|")
    report(f"{LABELLED} labelled sentences", few, epochs=25)
    report("`--outside all`", labelled(second, "all"))
    report("`--outside lowercase`", partly := labelled(second, "lowercase"))
    report(f"That and the {LABELLED} sentences", partly + few)
    report(f"`--outside none` and the {LABELLED} sentences", labelled(second, "none") + few)
    write_names(names, names_in(first) | {(word, "O") for word in (*calendar.day_name, *calendar.month_name[1:])})
    report("`--outside lowercase`, with days and months listed as `O`", labelled(second, "lowercase"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
