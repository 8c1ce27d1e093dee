"""The pipeline of semantic roles with predicates that the caller chooses."""

from pathlib import Path

import pytest

import hf_reprlearn
from hf_reprlearn.errors import UserError

TEXT = "Ada thanked Paris. Rain. The envoy met Zoë."


@pytest.fixture
def roles():
    return hf_reprlearn.pipeline(model=Path(__file__).parents[1] / "stored/format-1/RecurrentForSemanticRoles")


def test_exactly_the_given_predicates_are_labelled_in_any_company(roles):
    given = {"text": TEXT, "predicates": [{"start": 35, "end": 38}, [4, 11]]}
    own, found, none = roles([given, TEXT, {"text": TEXT, "predicates": []}])
    assert [(each["word"], each["start"]) for each in own] == [("thanked", 4), ("met", 35)]
    assert all(each["start"] >= 25 for each in own[1]["arguments"])
    assert (found, none) == (roles(TEXT), [])


def test_a_predicate_that_the_model_finds_has_the_same_roles_when_it_is_given(roles):
    roles.model.finder.classifier.bias.data[1] += 100
    found = roles(TEXT)[1::3]
    again = roles({"text": TEXT, "predicates": found})
    assert any(each["arguments"] for each in found)
    assert [each["arguments"] for each in again] == [each["arguments"] for each in found]


@pytest.mark.parametrize("predicates", [[[4, 10]], [[0, 11]], ["thanked"], [1], "thanked"])
def test_a_predicate_is_the_offsets_of_one_word(roles, predicates):
    with pytest.raises(UserError, match="Write each as"):
        roles({"text": TEXT, "predicates": predicates})
