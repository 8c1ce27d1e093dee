"""What a model card says of an autoencoder, or of a classifier of numbers."""

from typing import Any

from transformers import PreTrainedConfig

from hf_reprlearn.hub.markdown import code, table
from hf_reprlearn.hub.origin import one_run, origin, untested
from hf_reprlearn.modeling.autoencoding import NUMERIC_AUTOENCODING, PLAIN, TEXT_AUTOENCODING
from hf_reprlearn.models.mlp.configuration_mlp import NUMERIC_CLASSIFICATION

_ZEROS = "[0.0] * model.model.config.num_features"
USAGES = {
    task: f'model = hf_reprlearn.pipeline("{task}", model=MODEL)\n{use}'
    for task, use in {
        TEXT_AUTOENCODING: 'print(model("the company said it will sell the unit"))',
        NUMERIC_AUTOENCODING: f'print(model({_ZEROS})["error"])',
        NUMERIC_CLASSIFICATION: f"print(model({_ZEROS}))",
    }.items()
}
_SCORES = {
    "importance_weighted_nll": ("Importance-weighted NLL", ".2f"),
    "negative_elbo": ("Negative ELBO", ".2f"),
    "reconstruction_loss": ("Reconstruction loss", ".2f"),
    "kl": ("KL", ".2f"),
    "mutual_information": ("Mutual information", ".2f"),
    "active_units": ("Active units", "d"),
    "amortization_gap": ("Amortisation gap", ".2f"),
    "perplexity": ("Perplexity, from the importance-weighted NLL", ".1f"),
    "bleu": ("Reconstruction BLEU", ".2f"),
    "corrupted_bleu": ("The same from corrupted input", ".2f"),
    "mse": ("Mean squared error of a scaled feature", ".4g"),
    "corrupted_mse": ("The same from corrupted input", ".4g"),
    "pca_mse": ("That of PCA with as many numbers, from clean input", ".4g"),
}


def summary(config: PreTrainedConfig, results: dict[str, Any]) -> list[str]:
    reads = "a text" if results["task"] == TEXT_AUTOENCODING else f"{config.num_features:,} numbers"
    if results["task"] == NUMERIC_CLASSIFICATION:
        does, more = f"tells the class of a vector of {reads}", [f"Labels: {', '.join(map(code, config.labels))}."]
    else:
        kind = "numbers" if config.latent_type == PLAIN else f"{config.latent_type} variables"
        does, more = f"reconstructs {reads} from a code of {config.latent_size or config.hidden_size} {kind}", []
    if 1 < len(names := getattr(config, "feature_names", None) or ()) <= 100:
        more.append(f"Features, in order: {', '.join(map(code, names))}.")
    return [
        f"A {code(config.model_type)} model that {does}, trained {origin(results)} with hf_reprlearn. It has "
        f"{results['parameters']:,} parameters.",
        *more,
    ]


def scores(results: dict[str, Any]) -> list[str]:
    splits = {split: results["data"][split] | each for split, each in results["metrics"].items()}
    first = splits["validation"]
    rows = [
        [title, *(format(each[name], style) for each in splits.values())]
        for name, (title, style) in _SCORES.items()
        if name in first
    ]
    note = one_run(results)
    if "kl" in first:
        note += (
            f" Losses are in nats for an example, with the KL at full weight and {first['importance_samples']} draws. "
            "The ELBO and the importance-weighted estimate both understate the likelihood."
        )
    return [table(["Score", *splits], rows), note]


def limits(config: PreTrainedConfig, results: dict[str, Any]) -> list[str]:
    found = ["Expect worse results on data of another kind than it learnt from."]
    if results["metrics"]["validation"].get("collapsed"):
        found.append("**Its posterior has collapsed:** the code says next to nothing about the input.")
    return found + untested(results)
