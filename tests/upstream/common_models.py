"""transformers' own common model tests, run on each of our classes. `make test-upstream` fetches and runs them.

They come from transformers' source distribution, in the folder that `TRANSFORMERS_TESTS` names. It lacks the tests of
generation and of export, so those two mixins are empty here.
"""

import copy
import importlib
import os
import sys
import types
import unittest
from dataclasses import dataclass

import pytest
from transformers import AutoModel

from tests.conformance.cases import CASES, Case
from tests.upstream.exemptions import is_transformer, reason_to_skip

TARGETS = {"labels", "start_positions", "end_positions", "is_random_next"}


def load_mixin():
    package = sys.modules["upstream"] = types.ModuleType("upstream")
    package.__path__ = [os.environ["TRANSFORMERS_TESTS"]]
    missing = {"exporters.test_export": "ExportTesterMixin", "generation.test_utils": "GenerationTesterMixin"}
    for name, mixin in missing.items():
        module = sys.modules[f"upstream.{name}"] = types.ModuleType(name)
        setattr(module, mixin, type(mixin, (), {}))
    return importlib.import_module("upstream.test_modeling_common").ModelTesterMixin


@dataclass
class Inputs:
    """What transformers calls a model tester: a tiny config, a batch, and their sizes."""

    case: Case

    def __post_init__(self):
        model, tokenizer = self.case.build()
        self.config, batch = model.config, self.case.batch(tokenizer)
        self.config._attn_implementation = None  # as in a new config
        if self.case.translates and hasattr(self.config, "num_decoder_layers"):
            self.config.num_decoder_layers = self.config.num_hidden_layers  # the tests know one depth
        self.targets = {name: batch.pop(name) for name in TARGETS & batch.keys()}
        if self.case.translates:
            batch["decoder_input_ids"] = model.prepare_decoder_input_ids_from_labels(self.targets["labels"])
            self.decoder_seq_length = batch["decoder_input_ids"].size(1)
        self.batch, self.is_training = batch, self.case.auto_class is not AutoModel
        self.batch_size, self.seq_length = batch[model.main_input_name].shape[:2]
        for name in ("hidden_size", "num_hidden_layers", "num_attention_heads"):
            setattr(self, name, getattr(self.config.get_text_config(), name, None))

    def get_config(self):
        return copy.deepcopy(self.config)

    def prepare_config_and_inputs_for_common(self):
        return self.get_config(), copy.deepcopy(self.batch)


def suite(case, mixin):
    class Suite(mixin, unittest.TestCase):
        all_model_classes = (case.model_class,)
        is_encoder_decoder = case.translates
        has_attentions = is_transformer(case)

        def setUp(self):
            if reason := reason_to_skip(self._testMethodName, case):
                pytest.skip(reason)
            self.model_tester = Inputs(case)

        def _prepare_for_class(self, inputs_dict, model_class, return_labels=False):
            """The mixin makes labels by the names of stock classes."""
            return copy.deepcopy(inputs_dict | (self.model_tester.targets if return_labels else {}))

    Suite.__name__ = Suite.__qualname__ = f"Test{case.model_class.__name__}"
    return Suite


def suites():
    mixin, first_cases = load_mixin(), {case.model_class: case for case in reversed(CASES)}
    return {each.__name__: each for each in (suite(case, mixin) for case in first_cases.values())}


globals().update(suites())
