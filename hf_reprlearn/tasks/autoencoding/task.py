"""Learning to write each line of a text again from one vector."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from datasets import Dataset, Features, Value
from transformers import AutoModelForPreTraining, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from hf_reprlearn.data.arrow import iter_blocks, iter_column, sorted_by, write_dataset
from hf_reprlearn.data.splits import Splits
from hf_reprlearn.metrics.translation import bleu_of, bleu_tokenizer
from hf_reprlearn.modeling.autoencoding import TEXT_AUTOENCODING
from hf_reprlearn.options import field_types, option, require_at_least
from hf_reprlearn.runtime.classes import warn_of_cuts
from hf_reprlearn.tasks.autoencoding.card import AutoencodingCard
from hf_reprlearn.tasks.autoencoding.collator import DenoisingCollator, WordNoise
from hf_reprlearn.tasks.autoencoding.pipeline import TextAutoencodingPipeline
from hf_reprlearn.tasks.autoencoding.predictor import TOKENS_AT_ONCE, TextAutoencoder
from hf_reprlearn.tasks.autoencoding.scores import VariationalArguments, final_scores, validation_scores
from hf_reprlearn.tasks.base import Vocabulary
from hf_reprlearn.tasks.language_modeling.pretraining import Pretraining, perplexity
from hf_reprlearn.tasks.language_modeling.task import CausalArguments
from hf_reprlearn.tasks.registry import register_task
from hf_reprlearn.tasks.training_setup import (
    Batch,
    FromScorer,
    TrainingSetup,
)
from hf_reprlearn.text.windows import batches_by_length

logger = logging.getLogger(__name__)

SCORING_NOISE = WordNoise(
    delete_probability=0.1, insert_probability=0.1, substitute_probability=0.1, shuffle_distance=2
)
"""What `corrupted_bleu` is measured under, whatever a model was trained with, so that models compare."""

_FEATURES = Features(text=Value("string"), length=Value("int32"))


@dataclass(kw_only=True)
class TextAutoencodingArguments(VariationalArguments, WordNoise, CausalArguments):
    """The keys of pretraining, of the noise on the input, and of a VAE's training and scoring."""

    start_as_copier: bool = option("Start a new recurrent decoder as the mirror image of its encoder.", False)

    def __post_init__(self) -> None:
        for base in (CausalArguments, WordNoise, VariationalArguments):
            base.__post_init__(self)
        require_at_least(self, block_size=4)


@register_task()
class TextAutoencoding(Pretraining):
    """Reconstructs each line of a text from one vector."""

    name = TEXT_AUTOENCODING
    auto_class = AutoModelForPreTraining
    arguments_class = TextAutoencodingArguments
    pipeline_class = TextAutoencodingPipeline
    card_class = AutoencodingCard
    model_type = "seq2seq"

    arguments: TextAutoencodingArguments

    @classmethod
    def defaults(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return super().defaults(values) | {"subwords": bool(values.get("tokenizer_name"))}

    @property
    def vocabulary(self) -> Vocabulary:
        return super().vocabulary._replace(subwords="translation" if self.arguments.subwords else None)

    def collator(
        self, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig, scoring: bool
    ) -> DenoisingCollator:
        noise = {} if scoring else {name: getattr(self.arguments, name) for name in field_types(WordNoise)}
        return DenoisingCollator(tokenizer, self.block_size(tokenizer, config), **noise)

    def examples(
        self, dataset: Dataset, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig, seed: int
    ) -> Dataset:
        collator = self.collator(tokenizer, config, True)
        rows = (
            {"text": text, "length": length}
            for block in iter_blocks(dataset, ["text"])
            for text, length in zip(block["text"], collator.lengths(block["text"]), strict=True)
        )
        examples = write_dataset(rows, _FEATURES)
        cut = sum(length > collator.longest for length in iter_column(examples, "length"))
        warn_of_cuts(cut, len(examples), collator.longest, "See --block_size and --split_sentences")
        return examples

    def training_setup(
        self, splits: Splits, tokenizer: PreTrainedTokenizerBase, model: PreTrainedModel, seed: int
    ) -> TrainingSetup:
        """Validation texts are corrupted as training texts are, but in the same way every time."""
        self.record_settings(model, tokenizer)
        collator = self.collator(tokenizer, model.config, False)
        validation = sorted_by(self.examples(splits.validation, tokenizer, model.config, seed), "length")
        examples = self.examples(splits.train, tokenizer, model.config, seed)
        return TrainingSetup(
            examples=examples,
            collator=collator,
            validation=FromScorer(validation, lambda rows: validation_scores(model, _batches(rows, collator))),
            callbacks=self.arguments.callbacks(),
            initialize=partial(self._initialize, model, tokenizer, examples),
        )

    def _initialize(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, examples: Dataset) -> None:
        self.set_unigram_bias(model, tokenizer, examples)
        if self.arguments.start_as_copier and not model.start_as_copier():
            logger.warning(
                "This model starts from random weights, and will learn to copy slowly. start_as_copier needs a seq2seq "
                "model of one layer, with reverse_source, bidirectional false, pooling first, latent_size null, and "
                "tied word vectors that are narrower than hidden_size. For another shape, try --learning_rate 3e-3."
            )

    def metric_names(self, splits: Splits) -> list[str]:
        return ["loss"]

    def score(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dataset: Dataset) -> dict[str, Any]:
        """A VAE's `perplexity` is that of its importance-weighted likelihood, for each token and end of a line."""
        batches = partial(_batches, collator=self.collator(tokenizer, model.config, True))
        examples = self.examples(dataset, tokenizer, model.config, 0)
        scores = final_scores(model, examples, batches, self.arguments)
        scores["tokens"] = scores.pop("labels")
        if model.config.is_variational:
            for name, nats in (("perplexity", "importance_weighted_nll"), ("elbo_perplexity", "negative_elbo")):
                scores[name] = perplexity(scores[nats] * scores["examples"] / scores["tokens"])
        if model.decodes_slowly:
            return scores
        return scores | self._bleu(
            TextAutoencoder(model, tokenizer, self.block_size(tokenizer, model.config)), examples
        )

    @staticmethod
    def _bleu(runner: TextAutoencoder, examples: Dataset) -> dict[str, float]:
        """Return the BLEU of reconstructions from clean and noisy input, against each text encoded and decoded."""
        corrupter = DenoisingCollator(runner.tokenizer, **asdict(SCORING_NOISE))
        references, found = list[str](), {"bleu": list[str](), "corrupted_bleu": list[str]()}
        for rows in _blocks_with_seeds(examples):
            references += map(runner.spelt, runner.collator(rows)["labels"].tolist())
            for written, texts in zip(
                found.values(), ([row["text"] for row in rows], corrupter.corrupted(rows)), strict=True
            ):
                order = sorted(range(len(rows)), key=lambda at: rows[at]["length"])  # so that a batch ends together
                decoded = dict(zip(order, runner.decode(runner.encode(texts)[0][order]), strict=True))
                written += map(decoded.__getitem__, range(len(rows)))
        bleu = bleu_of("none" if getattr(runner.tokenizer, "is_word_level", False) else bleu_tokenizer(references))
        return {name: bleu.corpus_score(written, [references]).score for name, written in found.items()}


def _blocks_with_seeds(examples: Dataset) -> Iterator[Sequence[dict[str, Any]]]:
    for number, block in enumerate(iter_blocks(examples)):
        pairs = enumerate(zip(block["text"], block["length"], strict=True))
        yield [{"text": text, "length": length, "seed": (number, at)} for at, (text, length) in pairs]


def _batches(examples: Dataset, collator: DenoisingCollator) -> Iterator[Batch]:
    for rows in _blocks_with_seeds(examples):
        for places in batches_by_length([row["length"] for row in rows], TOKENS_AT_ONCE):
            yield collator([rows[at] for at in places])
