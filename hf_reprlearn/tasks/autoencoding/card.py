"""What a model card says of an autoencoder."""

from hf_reprlearn.modeling.autoencoding import PLAIN
from hf_reprlearn.tasks.card import TaskCard
from hf_reprlearn.text.markdown import table

OTHER_DATA = "Expect worse results on data of another kind than it learnt from."
_TITLES = {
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


class AutoencodingCard(TaskCard):
    pipeline_tag = "feature-extraction"
    example = '"the company said it will sell the unit"'

    @property
    def reads(self) -> str:
        """What one input is."""
        return "a text"

    def summary(self) -> list[str]:
        kind = "numbers" if self.config.latent_type == PLAIN else f"{self.config.latent_type} variables"
        size = self.config.latent_size or self.config.hidden_size
        return [f"{self.opening(f'that reconstructs {self.reads} from a code of {size} {kind}')} {self.size}"]

    def scores(self) -> list[str]:
        splits = {split: self.results["data"][split] | each for split, each in self.results["metrics"].items()}
        first = next(iter(splits.values()))
        rows = [
            [title, *(format(each[name], style) for each in splits.values())]
            for name, (title, style) in _TITLES.items()
            if name in first
        ]
        note = self.one_run
        if "kl" in first:
            note += (
                f" Losses are in nats for an example, with the KL at full weight and {first['importance_samples']} "
                "draws. The ELBO and the importance-weighted estimate both understate the likelihood."
            )
        return [table(["Score", *splits], rows), note]

    def limits(self) -> list[str]:
        found = [OTHER_DATA]
        if any(scores.get("collapsed") for scores in self.results["metrics"].values()):
            found.append("**Its posterior has collapsed:** the code says next to nothing about the input.")
        return found + self.untested
