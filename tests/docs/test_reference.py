"""The reference leaves nothing out. `make lint` checks that it is current, and `make site` that it builds."""

import contextlib
import html
import inspect
import re

import pytest
from markdown import markdown
from markdown_it import MarkdownIt

import hf_reprlearn
from docs.templates.reference.markdown import prose, table
from hf_reprlearn.analysis import plots
from hf_reprlearn.tasks.index import read_index
from reprlearn_cli import COMMANDS, VARIANTS, main
from tests.docs.examples import ROOT

PAGES = {path.stem: path.read_text(encoding="utf-8") for path in ROOT.glob("docs/reference/*.md")}
INDEX = read_index()


def sections(page):
    parts = re.split(r"^## (.*)\n", PAGES[page], flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def in_code(text):
    return set(re.findall(r"`(\w+)`", text))


def test_every_public_name_has_one_entry():
    public = [
        getattr(module, name)
        for module in (hf_reprlearn, hf_reprlearn.nn, hf_reprlearn.metrics)
        for name in module.__all__
    ]
    paths = [
        f"{each.__module__}.{each.__name__}" for each in (*public, *plots.KINDS.values()) if not inspect.ismodule(each)
    ]
    entries = re.findall(r' "(hf_reprlearn\.[\w.]+)"\)', "".join(PAGES.values()))
    assert len(paths) > 150
    assert [path for path in paths if entries.count(path) != 1] == []
    assert {each.__name__ for each in public if inspect.ismodule(each)} <= sections("modules").keys()


def test_pipelines_and_the_result_of_a_run_have_entries():
    for name in ("token-classification", "translation", "question-answering"):
        assert f'"{INDEX["tasks"][name]["classes"]["pipeline"].replace(":", ".")}"' in PAGES["pipelines"]
    assert "Trained" in in_code(PAGES["pipelines"])


@pytest.mark.parametrize("words", [*([name] for name in COMMANDS), *map(list, VARIANTS)], ids=" ".join)
def test_every_flag_that_a_command_prints_is_listed(words, capsys):
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
    printed = capsys.readouterr().out
    section = sections("commands")[words[0]]
    linked = "".join(PAGES[page] for page in ("keys", "tasks") if f"]({page}.md#" in section)
    assert printed.startswith(f"usage: reprlearn {words[0]}")
    flags = set(re.findall(r"^ +--([\w-]+)", printed, re.MULTILINE))
    assert flags - set(re.findall(r"--([\w-]+)", section)) - in_code(linked) == set()


@pytest.mark.parametrize("name", INDEX["tasks"])
def test_every_key_of_a_task_is_in_its_section(name):
    task, listed = INDEX["tasks"][name], in_code(sections("tasks")[name])
    assert task["keys"].keys() - listed == set()
    assert set(task["student_keys"]) - listed - in_code(sections("keys")["Teacher"]) == set()


def test_every_key_of_a_model_or_a_run_has_a_row_with_its_meaning():
    rows = re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", PAGES["keys"] + PAGES["model-types"], re.MULTILINE)
    assert set(INDEX["recipe_keys"]) - {key for key, _ in rows} == set()
    assert [key for key, meaning in rows if not meaning] == []


def test_a_model_type_shows_the_defaults_of_its_own_config():
    for name, config in (("recurrent", hf_reprlearn.RecurrentConfig()), ("bert", hf_reprlearn.PackedBertConfig())):
        assert f"| `hidden_size` | `{config.hidden_size}` |" in sections("model-types")[name]


def test_every_recipe_and_every_module_of_formats_is_linked():
    recipes = list(ROOT.glob("recipes/**/*.yaml"))
    modules = [path for path in ROOT.glob("hf_reprlearn/formats/**/*.py") if path.stem != "__init__"]
    for page, paths in (("recipes", recipes), ("formats", modules)):
        assert len(paths) > 40
        assert [path.name for path in paths if f"/{path.relative_to(ROOT).as_posix()})" not in PAGES[page]] == []


@pytest.mark.parametrize(
    "render",
    [MarkdownIt().enable("table").render, lambda text: markdown(text, extensions=["tables"])],
    ids=["plain", "site"],
)
def test_signs_in_a_help_text_stay_text_in_their_cell(render):
    page = render(
        table(["Meaning", "Key"], [[prose("<Labels>, train.* or dev.*, __label__ | `a|b` [x](y) --top_k"), "k"]])
    )
    cells = [html.unescape(re.sub("</?code>", "", cell)) for cell in re.findall("<td>(.*)</td>", page)]
    assert cells == ["<Labels>, train.* or dev.*, __label__ | a|b [x](y) --top_k", "k"]
    assert "<Labels>" not in page


def test_the_summary_of_every_recipe_is_a_whole_sentence():
    assert [each["name"] for each in hf_reprlearn.recipes() if not each["summary"].endswith(".")] == []
