"""The options of `probe`."""

from dataclasses import dataclass

from hf_reprlearn.analysis.layers import POOLINGS
from hf_reprlearn.errors import UserError
from hf_reprlearn.options import option, require_at_least

CLUSTERS, SENSES = 8, 3


@dataclass(kw_only=True)
class ProbeArguments:
    """The options of `probe`, apart from those for the data."""

    task: str | None = option("text-classification or token-classification. By default the data shows which.")
    input_file: str | None = option("Data without labels, in place of --train_file: lines, a table, or images.")
    pooling: str = option("How a text's tokens become one vector: mean, max, first or last.", "mean")
    max_vectors: int = option("Draw at most so many words, texts or images from each split.", 20_000)
    control: bool = option("Also probe the same architecture with random weights.", True)
    layer: int | None = option("The layer to cluster. By default the best, or without a probe the top one.")
    num_clusters: int | None = option(f"By default one for each class, {CLUSTERS} without any, or {SENSES} senses.")
    word: str | None = option("In place of the probes, study this word's uses in the text.")
    contexts: list[str] | None = option("Texts that have that word. For each, its nearest uses are listed.")
    neighbors: int = option("How many.", 5)
    seed: int = option("Draws the held-out part, the samples and the random weights.", 42)
    device: str | None = option("Where the model runs, such as cpu or cuda:1. By default the best there is.")
    model_revision: str | None = option("The branch, tag or commit of a model on the Hub.")
    trust_remote_code: bool = option("Run code that comes with a model from the Hub.", False)

    def __post_init__(self) -> None:
        require_at_least(self, max_vectors=2, num_clusters=1, neighbors=1, seed=0)
        if self.pooling not in POOLINGS:
            raise UserError(f"--pooling {self.pooling} is not one of {', '.join(POOLINGS)}.")
        if self.contexts and self.word is None:
            raise UserError("--contexts are texts with one --word. Name it.")
