"""What a model card says of a model that has learnt to predict words."""

import math
from typing import Any

from transformers import PreTrainedConfig

from hf_reprlearn.hub.markdown import code, table
from hf_reprlearn.hub.origin import origin, untested
from hf_reprlearn.modeling.language_modeling import BIDIRECTIONAL, CAUSAL, MASKED, SKIP_THOUGHT

PREDICTS = {
    CAUSAL: "each token from those before it",
    MASKED: "masked tokens",
    BIDIRECTIONAL: "each word from its left and from its right",
    SKIP_THOUGHT: "the sentences around a sentence",
}
_EMBED = 'print(hf_reprlearn.embed(MODEL, ["A man is playing a guitar."]).shape)'
USAGES = {
    CAUSAL: f'model = hf_reprlearn.pipeline("{CAUSAL}", model=MODEL)\nprint(model("It was", max_new_tokens=8))',
    MASKED: f'model = hf_reprlearn.pipeline("{MASKED}", model=MODEL)\n'
    'print(model(f"It was {model.tokenizer.mask_token}."))',
    BIDIRECTIONAL: _EMBED,
    SKIP_THOUGHT: _EMBED,
}
_FURTHER = {
    "unknown_share": "Share of unknown words",
    "bits_per_character": "Bits a character",
    "next_sentence_accuracy": "Next-sentence accuracy",
}


def summary(config: PreTrainedConfig, results: dict[str, Any]) -> list[str]:
    return [
        f"A {code(config.model_type)} model that predicts {PREDICTS[results['task']]}, trained {origin(results)} with "
        f"hf_reprlearn. It has {results['parameters']:,} parameters.",
        "Any recipe fine-tunes it through `--model_name_or_path`, or reads its frozen layers through "
        "`--contextual_model`.",
    ]


def scores(results: dict[str, Any]) -> list[str]:
    further = [name for name in _FURTHER if name in results["metrics"]["validation"]]
    rows = []
    for split, each in results["metrics"].items():
        data = results["data"][split]
        figures = [f"{each['perplexity']:.2f}", f"{each['loss']:.3f}", f"{math.exp(data['unigram_loss']):.1f}"]
        rows.append([split, code(data["source"]), *figures, *(f"{each.get(name, math.nan):.3f}" for name in further)])
    return [
        table(
            ["Split", "Source", "Perplexity", "Loss", "Unigram perplexity", *map(_FURTHER.__getitem__, further)], rows
        ),
        "The scores are those of one run, for each token of this model's vocabulary, so they compare only with models "
        "that share it. The unigram model knows how often each token came in training, and nothing else.",
    ]


def limits(config: PreTrainedConfig, results: dict[str, Any]) -> list[str]:
    found = ["It takes on the wording and the biases of its text, and may repeat parts of it."]
    return found + untested(results)
