"""Every sample in the table of formats is a file that its task reads."""

import html
import re
from pathlib import Path

import pytest

from hf_reprlearn import load_corpus

PAGE = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")
ROWS = [line.strip("| ").split(" | ") for line in PAGE.splitlines() if line.startswith("| ") and "`: <code>" in line]


def strings_in(value):
    if isinstance(value, dict | list):
        return [each for item in (value.values() if isinstance(value, dict) else value) for each in strings_in(item)]
    return [value] if isinstance(value, str) else []


@pytest.mark.parametrize(("name", "tasks", "recognised", "sample"), ROWS, ids=[row[0] for row in ROWS])
def test_a_sample_is_read(name, tasks, recognised, sample, tmp_path):
    files = re.findall(r"`([^`]+)`: <code>(.*?)</code>", sample)
    for file, content in files:
        (tmp_path / file).write_text(html.unescape(content.replace("<br>", "\n").replace("⇥", "\t")) + "\n", "utf-8")
    task = "text-classification" if tasks == "any" else tasks.split("`")[1]
    options = dict(re.findall(r"--(source_lang|target_lang) (\w+)", recognised))
    first = load_corpus(tmp_path / files[0][0], task, **options)[0]
    if task == "token-classification":
        assert first["tokens"] in (
            ["Ada", "left"],
            ["Ada", "geht"],
            ["IL-2", "binds"],
            ["Go"],
            ["Ada"],
            ["Hi"],
            ["play", "some", "jazz"],
        )
        assert set(first["tags"]) <= {"O", "B-PER", "B-person", "B-protein", "B-genre", "VERB"}
    elif task == "entity-extraction":
        names = [first["text"][span["start"] : span["end"]] for span in first["entities"]]
        left = [{"head": 0, "tail": 1, "type": "left"}]
        assert (names, first["relations"]) in [(["Graz Zoo", "Graz"], []), (["Ada", "Graz"], left)]
    elif "tree" in first:
        assert first["text"] == "A fine film" and first["tree"] in sample
    elif task.startswith("numeric"):
        assert [1.5, 2] in first.values()
    else:
        texts = [text for key in first.keys() - {"label", "id", "roles"} for text in strings_in(first[key])]
        assert texts and all(text in sample and not {"⇥", "<", '"', "_"} & set(text) for text in texts)
