"""A change that is not meant to alter a recipe leaves its splits, its losses and its weights as they were."""

import json
import os

import pytest

from tests.docs.examples import write_tiny_recipes
from tests.pinned.runs import BENCHMARKS, EXPECTED, NAMES, run


@pytest.fixture(scope="module")
def tiny_recipes(tmp_path_factory):
    write_tiny_recipes(folder := tmp_path_factory.mktemp("recipes"))
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_a_recipe_does_what_was_pinned(name, tiny_recipes, tmp_path, request):
    expected = json.loads(EXPECTED.read_text(encoding="utf-8"))[name]
    actual = run(name, tiny_recipes, tmp_path, request.getfixturevalue("data_dir") if name in BENCHMARKS else None)
    assert json.loads(json.dumps(actual["exact"])) == _rounded(expected["exact"])
    assert actual["close"] == pytest.approx(expected["close"], rel=2e-3)
    if os.environ.get("REPRLEARN_SAME_MACHINE"):  # as the one that pinned them
        assert actual["weights"] == expected["weights"]


def _rounded(record):
    return json.loads(json.dumps(record), parse_float=lambda number: pytest.approx(float(number), rel=1e-3))
