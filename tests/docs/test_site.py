"""The site's navigation, and its hooks on a small repository. `make site` builds the real one."""

import re
import shutil

import pytest
import yaml
from markdown import markdown
from markdown_it import MarkdownIt
from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort

from tests.docs.examples import PAGES, ROOT, shown_outputs

CONFIG = yaml.safe_load((ROOT / "mkdocs.yml").read_text(encoding="utf-8"))
FILES = {
    "README.md": "# Read me\n\n[Back](docs/index.md#home) and [a recipe](recipes/a.yaml).\n",
    "recipes/a.yaml": "cell: gru\n",
    "recipes/more/b.yaml": "cell: rnn\n",
    "cards/README.md": "---\nlicense: mit\n---\n# Cards\n\n![Digits](digits.png)\n",
    "cards/digits.png": "pixels",
    "hf_reprlearn/__init__.py": 'def f(x: int):\n    """Double.\n\n    Args:\n        x: What is doubled.\n    """\n',
}


def pages_of(nav):
    return [
        page
        for entry in nav
        for each in entry.values()
        for page in (pages_of(each) if isinstance(each, list) else [each])
    ]


def test_every_page_is_once_in_the_four_parts():
    assert [title for entry in CONFIG["nav"] for title in entry] == [
        "Home",
        "Tutorial",
        "Guides",
        "Reference",
        "Explanations",
    ]
    listed = [page for page in pages_of(CONFIG["nav"]) if not page.startswith("repository/")]
    assert sorted(listed) == sorted(path.relative_to(ROOT / "docs").as_posix() for path in ROOT.glob("docs/**/*.md"))


@pytest.mark.parametrize("page", [page for page in pages_of(CONFIG["nav"][2:3]) if "repository/" not in page])
def test_a_guide_opens_with_its_purpose_an_example_and_the_output(page):
    opening = (ROOT / "docs" / page).read_text(encoding="utf-8").split("\n## ")[0]
    assert re.search(r"^# .+\n\n(?!```|\|).+", opening, re.MULTILINE) and shown_outputs(opening)


@pytest.mark.parametrize("name", PAGES)
def test_a_page_has_the_same_lists_and_tables_on_the_site_as_in_a_plain_viewer(name):
    text, blocks = PAGES[name].read_text(encoding="utf-8"), re.compile("<(ul|ol|li|table|tr|pre|h2|h3)[ >]")
    on_site = markdown(text, extensions=["tables", "fenced_code"])
    advice = "Put an empty line before a list, and indent what is inside an item by four spaces."
    assert blocks.findall(on_site) == blocks.findall(MarkdownIt().enable("table").render(text)), advice


def built(folder, home):
    """Build a site of one page with the real configuration, but with a theme that has fewer files."""
    shutil.copytree(ROOT / "docs/hooks", folder / "docs/hooks")
    config = CONFIG | {"nav": ["index.md"], "extra_css": [], "theme": {"name": "readthedocs", "highlightjs": False}}
    for name, text in (FILES | {"docs/index.md": f"# Home\n\n{home}\n", "mkdocs.yml": yaml.safe_dump(config)}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    build(load_config(str(folder / "mkdocs.yml"), strict=True))
    return folder / "build/site/index.html"


def follow(page, text):
    (target,) = set(re.findall(rf'href="([^"#]*)[^"]*">(?:<code>)?{text}<', page.read_text(encoding="utf-8")))
    return (page.parent / target).resolve()


def words_of(page):
    return re.sub("<[^>]*>", "", page.read_text(encoding="utf-8"))


def test_links_out_of_docs_lead_to_pages_and_names_to_their_docstrings(tmp_path):
    links = "[Intro](../README.md), [folder](../recipes), [cards](../cards) and `[code](../absent)`."
    home = built(tmp_path, f'{links}\n\n| Name |\n|---|\n| [`f`](../hf_reprlearn/__init__.py "hf_reprlearn.f") |')
    assert follow(follow(home, "Intro"), "Back") == home.resolve()
    assert "cell: gru" in words_of(follow(follow(home, "Intro"), "a recipe"))
    assert "cell: rnn" in words_of(follow(follow(home, "folder"), "more/b.yaml"))
    cards = follow(home, "cards")
    assert "license" not in words_of(cards) and cards.with_name("digits.png").read_text() == "pixels"
    assert "[code](../absent)" in words_of(home) and "What is doubled." in words_of(home)


@pytest.mark.parametrize(
    ("home", "warning"),
    [
        ("[Gone](../gone.py)", "not in the repository"),
        ("[Intro](../README.md#gone)", "does not contain an anchor"),
        ("![Badge](https://example.org/badge.svg)", "without a network"),
    ],
)
def test_a_broken_link_or_a_remote_picture_fails_the_build(home, warning, tmp_path, caplog):
    with pytest.raises(Abort):
        built(tmp_path, home)
    assert warning in caplog.text
