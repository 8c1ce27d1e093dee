"""Which of transformers' common tests do not apply to which of our classes, and why.

Those that need a GPU, DeepSpeed, flash attention, images or sound skip themselves.
"""

import re

from hf_reprlearn import (
    AutoModelForCoreference,
    AutoModelForMultiTask,
    BidafConfig,
    BowConfig,
    CnnConfig,
    CompositeConfig,
    ElmoConfig,
    FastTextConfig,
    FeatureCrfConfig,
    MlpConfig,
    StaticVectorsConfig,
)
from hf_reprlearn.modeling.stack import StackConfig
from tests.conformance.cases import OBJECTIVES


def is_of(*config_classes):
    return lambda case: issubclass(case.model_class.config_class, config_classes)


def every_class(case):
    return True


is_transformer = is_of(StackConfig, CompositeConfig)

# The names of tests, without "test_"; the classes; and the reason.
EXEMPTIONS = [
    (
        "model_weights_reload_no_missing_tied_weights",
        every_class,
        "We refuse a checkpoint whose weights are missing.",
    ),
    (
        "generation_tester_mixin_inheritance",
        every_class,
        "It is about transformers' own test classes, and their tests of generation are not distributed.",
    ),
    (
        "gradient_checkpointing_enable_disable|training_gradient_checkpointing.*",
        lambda case: not is_of(CompositeConfig)(case),
        "They look for transformers' class of layer. Our blocks are plain torch, and have conformance tests.",
    ),
    (
        "model_get_set_embeddings",
        lambda case: hasattr(case.model_class, "output_layer"),
        "The output layer has a `weight` and a `bias`, but it also computes the loss, and is no `nn.Linear`.",
    ),
    (
        "model_get_set_embeddings|resize_.*|inputs_embeds.*",
        is_of(BowConfig, CnnConfig, ElmoConfig, FeatureCrfConfig, MlpConfig),
        "The model has no table of word vectors.",
    ),
    (
        "resize_.*",
        is_of(*OBJECTIVES),
        "A new word needs a count too, so these models are grown with `inherit_vectors`.",
    ),
    (
        "inputs_embeds.*",
        lambda case: case.is_pair or is_of(BidafConfig)(case),
        "The model finds the two texts of a pair by their ids.",
    ),
    (
        "attention_outputs|hidden_states_output|batching_equivalence",
        lambda case: case.is_pair,
        "The two texts of a pair are encoded apart, so the hidden states have rows of their own.",
    ),
    (
        "hidden_states_output",
        lambda case: not is_transformer(case),
        "It expects layers of one width. Here the embeddings have a width of their own, or there are no layers.",
    ),
    (
        "attention_outputs|hidden_states_output|retain_grad_hidden_states_attentions|eager_matches_sdpa_inference.*",
        lambda case: case.autoencodes,
        "An autoencoder returns codes, and not the outputs of an encoder-decoder.",
    ),
    (
        r"eager_matches_sdpa_inference_\d+_.*pad_left.*",
        lambda case: case.translates,
        "Targets that are padded on the left are refused.",
    ),
    (
        "determinism|retain_grad_hidden_states_attentions|eager_matches_sdpa_inference.*",
        lambda case: case.auto_class is AutoModelForMultiTask,
        "The logits are a dictionary, with an entry for each head.",
    ),
    (
        "batching_equivalence",
        lambda case: case.auto_class is AutoModelForCoreference,
        "An impossible antecedent has the score -inf.",
    ),
    (
        "save_load|determinism|(batching|model_outputs)_equivalence|all_tensors_are_parameter_or_buffer|retain_grad.*",
        is_of(FastTextConfig),
        "A bare config does not say which n-grams each word has, so the model is built with `for_tokenizer`.",
    ),
    (
        "init_weights_can_init_buffers",
        is_of(FastTextConfig, StaticVectorsConfig),
        "The buckets of the n-grams come from a corpus, and are saved with the weights.",
    ),
    (
        "init_weights_can_init_buffers|retain_grad.*",
        lambda case: "performer" in case.name,
        "Performer's features are random and saved, and it forms a matrix of attention only to show it.",
    ),
    (
        "retain_grad.*",
        is_of(BowConfig, CnnConfig, ElmoConfig, MlpConfig),
        "The first hidden state has no gradient, since it is the input, or is made only to be shown.",
    ),
]


def reason_to_skip(test, case):
    reasons = (why for names, applies, why in EXEMPTIONS if re.fullmatch(f"test_({names})", test) and applies(case))
    return next(reasons, None)
